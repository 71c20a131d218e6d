"""Whole runs: real processes and kernels, a real mail server and a real webhook."""

import logging
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from threading import Event
from zoneinfo import ZoneInfo

import nbformat
import psutil
import pytest
from click.testing import CliRunner

from dvkit.cli.main import cli
from dvkit.reports.notify import retry
from dvkit.reports.schedule import report_process
from dvkit.reports.schedule.scheduler import SuiteScheduler
from dvkit.reports.schedule.state import ScheduleState, StateFile
from dvkit.runs.suite import Suite
from tests.support import listeners

HANG = "import os, pathlib, time; pathlib.Path({!r}).write_text(str(os.getpid())); time.sleep(600)"


class Shop:
    """A suite that is due every day at midnight, and was last attended to a day ago."""

    def __init__(self, folder, server, hook):
        self.folder, self.server, self.hook = folder, server, hook
        self.path, self.now = folder / "shop.yml", datetime.now(UTC)
        # A zone in which it is about noon, so that no date or deadline passes during a test.
        self.zone = ZoneInfo(f"Etc/GMT{self.now.hour - 12:+}")
        self.day = self.now.astimezone(self.zone).date() - timedelta(days=1)
        self.state_file = StateFile(self.path)
        self.state_file.write(ScheduleState(self.now - timedelta(days=1)))
        self.execute("create table sales (day date, amount integer)")
        self.execute("insert into sales values ('2020-01-01', 1)")

    def execute(self, sql):
        with closing(sqlite3.connect(self.folder / "dw.db")) as database, database:
            database.execute(sql)

    def write(self, check="not_null, column: amount", schedule="", dw="dw.db", smtp=None, cell=None):
        if cell:
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
            notebook.cells.insert(0, nbformat.v4.new_code_cell("suite = None\ndate = None"))
            notebook.cells[0].metadata["tags"] = ["parameters"]
            nbformat.write(notebook, self.folder / "own.ipynb")
            schedule += ", template: own.ipynb"
        self.path.write_text(
            f"timezone: {self.zone}\n"
            f"connections: {{dw: '{dw}'}}\n"
            "tables: {sales: {table: dw.sales, time: day}}\n"
            f"checks: [{{table: sales, check: {check}}}]\n"
            f"schedule: {{cron: '@daily'{schedule}}}\n"
            f"notify:\n  urls: {self.hook.url}\n"
            f"  email: {{smtp: '{smtp or self.server.url}', from: a@example.com, to: b@example.com}}\n"
        )
        return self

    def hang(self, **settings):
        return self.write(cell=HANG.format(str(self.folder / "kernel")), **settings)

    def kernel(self):
        file = self.folder / "kernel"
        for _ in range(1200):
            if file.exists() and file.read_text():
                return psutil.Process(int(file.read_text()))
            time.sleep(0.05)
        raise AssertionError("The kernel never started")

    def scheduler(self):
        return SuiteScheduler(self.path, Event())

    def command(self):
        return subprocess.Popen(
            [sys.executable, "-m", "dvkit", "schedule", self.path], stderr=subprocess.PIPE, text=True
        )

    @property
    def jobs(self):
        return self.state_file.read()[0].jobs

    @property
    def told(self):
        return [mail.get_body(["plain"]).get_content() for mail in self.server.mails]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", (0, 0))
    with listeners.mail_server() as server, listeners.webhook() as hook:
        yield Shop(tmp_path, server, hook)


def test_a_pending_date_is_returned_to_until_its_rows_come(shop):
    scheduler = shop.write("freshness, deadline: '23:59'").scheduler()
    scheduler.tick(shop.now)
    assert scheduler.tick(shop.now) > 0, "nothing is due before the wait is over"
    scheduler.tick(shop.jobs[0].due)
    shop.execute(f"insert into sales values ('{shop.day}', 1)")
    scheduler.tick(shop.jobs[0].due)
    assert [mail["Subject"].split()[0] for mail in shop.server.mails] == ["[PENDING]", "[PASS]"]
    assert not (shop.jobs or shop.hook.posts)


def test_a_monthly_close_is_reported_and_mailed_apart_from_the_day(shop):
    last_day = (shop.day + timedelta(days=1)).replace(day=1) - timedelta(days=1)
    month = f"{last_day:%Y-%m}"
    shop.execute(f"insert into sales values ('{month}-02', null)")
    shop.write(schedule=", period: month").scheduler().tick(shop.now)
    (mail,) = shop.server.mails
    assert mail["Subject"].startswith(f"[FAIL] shop: The numbers for {month} cannot be trusted")
    (page,) = (shop.folder / "reports").glob("shop-*.html")
    assert page.name == f"shop-period-{month}.html"
    assert f"shop, {month}, Data report</title>" in page.read_text()
    suite = Suite.load(shop.path)
    assert (len(suite.past().runs()), len(suite.for_period("month").past().runs())) == (0, 1)
    again = CliRunner().invoke(cli, ["send", str(shop.path), "--period", month])
    assert "has this report already" in again.output


def test_a_dead_database_is_told_once_a_dead_mail_server_is_back(shop):
    with listeners.dead_port() as database:
        with listeners.dead_port() as port:
            dw = f"postgresql://me:hunter2!@127.0.0.1:{database}/dw"
            scheduler = shop.write(dw=dw, smtp=f"smtp://127.0.0.1:{port}").scheduler()
            scheduler.tick(shop.now)
        with listeners.mail_server(port=port) as shop.server:
            scheduler.tick(shop.jobs[0].due)
    assert "COULD NOT RUN" in shop.told[0] and "hunter2" not in shop.told[0]
    assert len(shop.hook.posts) == 1


def test_a_report_that_could_not_be_mailed_is_offered_again_without_a_new_run(shop):
    with listeners.dead_port() as port:
        scheduler = shop.write(smtp=f"smtp://127.0.0.1:{port}").scheduler()
        scheduler.tick(shop.now)
    (page,) = shop.folder.glob("reports/shop-*.html")
    written = page.stat().st_mtime_ns
    with listeners.mail_server(port=port) as shop.server:
        scheduler.tick(shop.jobs[0].due)
    assert len(shop.told) == len(shop.hook.posts) == 1
    assert not shop.jobs and page.stat().st_mtime_ns == written


def test_a_run_that_broke_is_made_again_and_told_once_even_while_history_is_down(shop):
    with listeners.dead_port() as port:
        shop.write("not_null, column: price")
        history = f"history: postgresql://me@127.0.0.1:{port}/history\n"
        shop.path.write_text(history + shop.path.read_text())
        scheduler = shop.scheduler()
        scheduler.tick(shop.now)
        scheduler.tick(shop.jobs[0].due)
    shop.execute(f"insert into sales values ('{shop.day}', 1)")
    shop.write()
    scheduler.tick(shop.jobs[0].due)
    assert [mail["Subject"].split()[0] for mail in shop.server.mails] == ["[ERROR]", "[PASS]"]
    assert not shop.jobs


def test_a_dead_kernel_is_told_and_can_be_sent_again(shop):
    with listeners.dead_port() as port:
        shop.write(cell="import os; os.kill(os.getpid(), 9)", smtp=f"smtp://127.0.0.1:{port}")
        arguments = ["report", str(shop.path), "--template", "own.ipynb", "--send"]
        first = CliRunner().invoke(cli, arguments)
        assert first.exit_code == 2 and "No mail reached b@example.com" in first.stderr
        (page,) = shop.folder.glob("reports/shop-*.html")
        again = ["send", str(shop.path), "--report", str(page)]
        assert CliRunner().invoke(cli, again).exit_code == 2
    shop.write()
    assert CliRunner().invoke(cli, again).exit_code == 0
    assert "kernel" in shop.told[0] and len(shop.hook.posts) == 1


def test_a_hung_run_is_ended_with_its_kernel_and_told(shop, monkeypatch):
    started = shop.folder / "kernel"

    def has_hung():
        return started.exists() and bool(started.read_text())

    # The hour is up as soon as the kernel hangs, however slow the machine.
    monkeypatch.setattr(report_process, "monotonic", lambda: time.monotonic() + 3600 * has_hung())
    shop.hang().scheduler().tick(shop.now)
    assert "ended after 1h" in shop.told[0] and "ended after 1h" in shop.hook.posts[0]["message"]
    assert not psutil.pid_exists(pid := int(started.read_text())) or not report_process.is_alive(
        psutil.Process(pid)
    )
    assert Suite.load(shop.path).past().runs(shop.day)[-1].status == "error"
    (page,) = shop.folder.glob("reports/shop-*.html")
    assert CliRunner().invoke(cli, ["send", str(shop.path), "--report", str(page), "--again"]).exit_code == 0
    assert "ended after 1h" in shop.told[1] and "ended after 1h" in page.read_text()


def test_a_suite_that_breaks_is_told_by_its_last_sound_version(shop):
    scheduler = shop.write().scheduler()
    shop.path.write_text("checks: [")
    scheduler.tick(shop.now)
    assert "not valid YAML" in shop.told[0]


def test_people_hear_once_when_nothing_can_be_written(shop):
    scheduler = shop.write().scheduler()
    (shop.folder / "reports").write_text("A file where a folder should be")
    # A name that leaves no room for the temporary file's suffix fails as a full disk does.
    scheduler.state_file.path = shop.folder / ".dvkit" / f"{'long' * 60}.json"
    scheduler.state_file.write(ScheduleState(shop.now - timedelta(days=1)))
    assert scheduler.tick(shop.now) == 0 and scheduler.tick(shop.now) > 0
    (told,) = shop.told
    assert "Cannot write" in told
    scheduler.had_error = False
    assert not scheduler.serve(once=True), "an agenda that is not on disk is a fault in itself"


def test_an_edited_schedule_takes_effect(shop):
    shop.state_file.write(ScheduleState(noon := shop.now.replace(minute=0, second=0, microsecond=0)))
    scheduler = shop.write().scheduler()
    assert scheduler.tick(noon) == 12 * 3600
    shop.path.write_text(shop.path.read_text().replace("@daily", "0 13 * * *"))
    assert scheduler.tick(noon) == 3600


def test_sigterm_ends_the_run_cleanly_and_a_second_scheduler_never_overlaps(shop, caplog):
    caplog.set_level(logging.INFO)
    with shop.hang().command() as scheduler:
        try:
            kernel = shop.kernel()
            assert shop.scheduler().tick(shop.now) > 0 and "Another scheduler" in caplog.text
        finally:
            scheduler.send_signal(signal.SIGTERM)
        log = scheduler.communicate(timeout=30)[1]
    assert scheduler.returncode == 0 and not report_process.is_alive(kernel)
    assert f"shop: Checking {shop.day}" in log and "made again at the next start" in log
    assert len(shop.jobs) == 1 and not shop.told


def test_after_kill_9_the_stray_run_is_ended_and_made_again(shop):
    with shop.hang().command() as scheduler:
        try:
            kernel = shop.kernel()
        finally:
            scheduler.kill()
    shop.execute(f"insert into sales values ('{shop.day}', null)")
    shop.write().scheduler().tick(shop.now)
    assert not report_process.is_alive(kernel) and not shop.jobs
    (mail,) = shop.server.mails
    assert mail["Subject"].startswith(f"[FAIL] shop: The numbers for {shop.day} cannot be trusted")
    assert "image/png" in [part.get_content_type() for part in mail.walk()]


@pytest.mark.parametrize(("text", "said"), [("name: a", "has no schedule"), ("schedule: soon", "line 1")])
def test_a_suite_that_cannot_be_scheduled_is_refused_at_once(tmp_path, text, said):
    (tmp_path / "dvkit.yml").write_text(text)
    done = CliRunner().invoke(cli, ["schedule", str(tmp_path)])
    assert done.exit_code == 2 and said in done.stderr


def test_a_notify_that_names_nobody_is_warned_of_at_the_start(tmp_path, caplog):
    (tmp_path / "dvkit.yml").write_text("schedule: '@daily'\nnotify: {link: 'https://example.com'}")
    SuiteScheduler(tmp_path / "dvkit.yml", Event())
    assert "nobody will hear" in caplog.text
