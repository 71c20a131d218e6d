"""Results outlive a history that cannot be written; history outlives crowds and kills."""

import json
import random
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

FILLED = "name: filled, check: not_null, table: t, column: a"
RESULTS = 300
# Records a run for one date after another, and says so each time.
RECORDER = f"""
import sys
from datetime import date
import dvkit as dv
from dvkit.runs.history.saving import save
history = dv.Suite.load(sys.argv[1]).past()
results = [dv.Result("pass", "m", n, name=str(n), kind="x", key=str(n), memo=n) for n in range({RESULTS})]
print(flush=True)
input()
for day in map(date.fromordinal, range(700_000, 700_000 + int(sys.argv[2]))):
    save(history.store, dv.Run("shop", day, results), whole=True)
    print(day, flush=True)
"""


class UnheardOf(PGDialect_psycopg):
    name = "unheardof"
    supports_statement_cache = True


@pytest.fixture
def failing(project):
    project.data("a,b", ",1", "1,1")
    project.define(FILLED)
    return project


def assert_shown_but_not_recorded(project, reason):
    done = project.command("check", "--json", "-")
    results = json.loads(done.stdout)["results"]
    assert (done.exit_code, [r["status"] for r in results]) == (2, ["fail", "error"])
    assert "not recorded" in results[1]["message"] and reason in results[1]["message"]
    return done.output


def test_a_folder_that_cannot_be_made(failing):
    (failing.folder / ".dvkit").write_text("a file in the way")
    assert_shown_but_not_recorded(failing, "cannot be written")


def test_a_file_that_is_no_database_is_left_as_it_is(failing):
    failing.history = "t.csv"
    failing.define(FILLED)
    assert_shown_but_not_recorded(failing, "not a database")
    assert (failing.folder / "t.csv").read_text() == "a,b\n,1\n1,1\n"
    assert failing.suite.run().status == "fail"


def test_a_dead_server(failing):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        failing.history = f"postgresql://me:hunter2-hunter2@127.0.0.1:{unheard.getsockname()[1]}/history"
        failing.define(FILLED)
        assert "hunter2" not in assert_shown_but_not_recorded(failing, "refused")
        failing.define("check: schema, table: t")
        assert failing.suite.run().status == "error"


def test_a_database_that_dvkit_knows_nothing_of(failing, databases):
    registry.register("unheardof", __name__, UnheardOf.__name__)
    failing.history = databases.on("postgresql").replace("postgresql:", "unheardof:")
    failing.define(FILLED)
    assert [failing.run(day)[0].change for day in (2, 3, 3)] == ["new", "still", "still"]
    assert failing.stored("status") == [("fail",), ("fail",)]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("mysql://127.0.0.1/h?connect_timeout=soon", "option"),
        ("nosuch://db/history", "Install its driver"),
        ("sqlite://", "keeps nothing"),
        ("a://b:c@d@e/f", "%40"),
    ],
)
def test_a_url_that_cannot_hold_a_history(failing, url, reason):
    failing.history = url
    failing.define(FILLED)
    assert_shown_but_not_recorded(failing, reason)


def test_a_full_disk_keeps_what_was_recorded(failing):
    failing.run(2)
    failing.define(*(f"{FILLED}, id: n{n}" for n in range(200)))
    size = (failing.folder / ".dvkit/history.db").stat().st_size
    limited = (
        f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({size}, {size})); import dvkit.__main__ as m"
    )
    arguments = ["check", str(failing.path), "--date", "2026-03-02", "--json", "-"]
    done = subprocess.run([sys.executable, "-c", f"{limited}; m.main()", *arguments], capture_output=True)
    assert Counter(r["status"] for r in json.loads(done.stdout)["results"]) == {"fail": 200, "error": 1}
    assert failing.stored("name") == [("filled",)]


def test_a_newer_format_is_refused_and_left_alone(failing):
    failing.run(2)
    path = failing.folder / ".dvkit/history.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("update dvkit_format set version = 99")
    before = path.read_bytes()
    assert "Upgrade dvkit" in assert_shown_but_not_recorded(failing, "format 99")
    assert path.read_bytes() == before


def started_together(project, count, days):
    command = [sys.executable, "-c", RECORDER, str(project.path), str(days)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    recorders = [subprocess.Popen(command, **pipes) for _ in range(count)]
    for recorder in recorders:
        recorder.stdout.readline()
    for recorder in recorders:
        print(file=recorder.stdin, flush=True)
    return recorders


def results_by_day(project):
    return Counter(f"{day:%Y-%m-%d}" for (day,) in project.stored("date"))


def test_runs_at_once_also_create_the_tables_at_once(anywhere):
    anywhere.define(FILLED)
    for recorder in started_together(anywhere, 4, days=3):
        recorder.communicate()
        assert recorder.returncode == 0
    assert list(results_by_day(anywhere).values()) == [RESULTS] * 3
    assert [run.number for run in anywhere.suite.past().runs()] == list(range(1, 13))


def test_a_kill_loses_nothing_recorded_and_leaves_no_half_run(anywhere):
    anywhere.define(FILLED)
    moments, confirmed = random.Random(1), set()
    for _ in range(3):
        (recorder,) = started_together(anywhere, 1, days=10_000)
        confirmed.add(recorder.stdout.readline().strip())
        time.sleep(moments.uniform(0, 0.1))
        recorder.kill()
        confirmed.update(recorder.communicate()[0].split())
        found = results_by_day(anywhere)
        assert set(found.values()) == {RESULTS} and confirmed <= set(found)
        assert set(found) == {str(run.date) for run in anywhere.suite.past().runs()}
