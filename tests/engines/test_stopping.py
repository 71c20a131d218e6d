"""A time limit or a signal ends the query and the process, even if the server no longer answers."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import psutil
import pytest

import dvkit as dv
from dvkit.reports.schedule.state import ScheduleState, StateFile
from tests.support.listeners import mail_server
from tests.support.proxy import link_to

pytestmark = pytest.mark.parametrize("engine", ["postgresql", "mariadb"])

TABLE = {"columns": {"id": "int"}, "rows": [[1]]}
SLEEP = {"postgresql": "pg_sleep(300) is not null", "mariadb": "sleep(300) = 0"}
SLEEPERS = {
    "postgresql": "select 1 from pg_stat_activity "
    "where wait_event = 'PgSleep' and datname = current_database()",
    "mariadb": "select 1 from information_schema.processlist where state = 'User sleep' and db = database()",
}
# Only a hang comes near this.
PATIENCE = 90


def suite_file(folder, connection, expression="id <> 4711", **settings):
    check = {"check": "rule", "table": "db.t", "expression": expression}
    path = folder / "shop.yml"
    path.write_text(json.dumps({"connections": {"db": connection}, "checks": [check], **settings}))
    return path


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "dvkit", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("moment", ["connecting", "greeting", "query"])
def test_a_timeout_ends_the_command_on_a_silent_link(database, engine, tmp_path, moment):
    with link_to(database(t=TABLE)) as link:
        if moment == "connecting":
            link.silent.set()
        # PostgreSQL is asked nothing on connecting but to log in.
        greeting = {"postgresql": b"application_name", "mariadb": b"VERSION()"}[engine]
        link.last_words = greeting if moment == "greeting" else b"4711"
        with started(
            "check", suite_file(tmp_path, {"url": link.url + plain(engine), "timeout": "2s"})
        ) as run:
            said = " ".join(run.communicate(timeout=PATIENCE)[0].split())
    assert link.silent.is_set() and run.returncode == 2
    assert ("timeout of 2s" if moment == "query" else "Cannot connect to db") in said


def plain(engine):
    """Without TLS, so that the link can see what is said."""
    return {"postgresql": "?sslmode=disable", "mariadb": "?ssl_disabled=true"}[engine]


def test_an_idle_connection_that_went_silent_is_replaced(database, engine, monkeypatch):
    monkeypatch.setattr("dvkit.engines.alchemy.IDLE_SECONDS_BEFORE_PING", 0)
    with link_to(database(t=TABLE)) as link:
        check = dv.RowCount(table=dv.connect(link.url, timeout=2)["t"])
        assert check.run().status == "pass"
        link.silent.set()
        assert check.run().status == "error"
        link.silent.clear()
        assert check.run().status == "pass"


def test_reading_the_keys_ends_on_a_silent_link(database, engine):
    with link_to(database(t=TABLE)) as link:
        db = dv.connect(link.url + plain(engine), timeout=2).engine
        (entry,) = (entry for entry in db.entries() if entry.name == "t")
        link.last_words = {"postgresql": b"pg_constraint", "mariadb": b"SHOW CREATE"}[engine]
        with pytest.raises(dv.DvkitError, match="timeout of 2s"):
            db.primary_key(entry)


@pytest.mark.parametrize("last_words", [None, b"FROM dvkit_results", b"INSERT INTO dvkit_results"])
def test_a_silent_history_costs_the_record_but_not_the_results(
    database, engine, tmp_path, monkeypatch, last_words
):
    monkeypatch.setattr("dvkit.runs.history.server.ANSWER_SECONDS", 4)
    with link_to(database()) as link:
        history = f"{link.url}{plain(engine)}&connect_timeout=2"
        suite = dv.Suite.load(suite_file(tmp_path, database.on("sqlite", t=TABLE), history=history))
        assert suite.run("2026-03-01", record=True).status == "pass"
        link.last_words = last_words
        if not last_words:
            link.silent.set()
        checked, kept = suite.run("2026-03-02", record=True)
    assert checked.status == "pass"
    assert kept.status == "error" and "was not recorded" in kept.message


@pytest.mark.parametrize(
    ("command", "whole_family"),
    [("check", False), ("diff", False), ("report", False), ("schedule", False), ("schedule", True)],
)
def test_sigterm_cancels_the_query(database, engine, tmp_path, command, whole_family):
    url = database(t=TABLE)
    path = suite_file(tmp_path, url, SLEEP[engine], schedule="@daily")
    StateFile(path).write(ScheduleState(datetime.now(UTC) - timedelta(days=1)))
    arguments = [path]
    if command == "diff":
        database.execute(url, f"create view slow as select id from t where {SLEEP[engine]}")
        arguments = [f"{url}#slow", f"{url}#t", "--key", "id"]
    with started(command, *arguments) as run:
        wait_until(lambda: database.execute(url, SLEEPERS[engine]) or run.poll() is not None)
        assert run.poll() is None, run.stdout.read()
        # A service manager signals every process of the service.
        for process in psutil.Process(run.pid).children(recursive=True) if whole_family else ():
            process.terminate()
        run.terminate()
        said = run.communicate(timeout=PATIENCE)[0]
    assert run.returncode == (0 if command == "schedule" else -signal.SIGTERM)
    assert "Traceback" not in said
    wait_until(lambda: not database.execute(url, SLEEPERS[engine]))


def test_people_hear_of_a_report_that_sigterm_ended(database, engine, tmp_path):
    url = database(t=TABLE)
    path = tmp_path / "shop.yml"
    with mail_server() as server:
        path.write_text(
            f"connections: {{db: '{url}'}}\n"
            f"checks: [{{check: rule, table: db.t, expression: '{SLEEP[engine]}'}}]\n"
            f"notify:\n  email: {{smtp: '{server.url}', from: a@example.com, to: b@example.com}}\n"
        )
        with started("report", path, "--send", "--date=2026-03-11") as run:
            wait_until(lambda: database.execute(url, SLEEPERS[engine]))
            run.terminate()
            run.communicate(timeout=PATIENCE)
    (mail,) = server.mails
    assert mail["Subject"].startswith("[ERROR] shop: The report for 2026-03-11 could not be finished")


def test_sigterm_ends_the_command_on_a_silent_link(database, engine, tmp_path):
    with link_to(database(t=TABLE)) as link:
        link.last_words = b"4711"
        with started("check", suite_file(tmp_path, link.url + plain(engine))) as run:
            assert link.silent.wait(PATIENCE)
            run.terminate()
            assert "Interrupted" in run.communicate(timeout=PATIENCE)[0]
