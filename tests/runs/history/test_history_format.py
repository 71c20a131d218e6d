"""A history that was stored in format 1 opens whole, and runs go on from it."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

import dvkit as dv
from dvkit.runs.history import schema
from dvkit.runs.history.recording import HistoryMemory

STORED = Path(__file__).with_name("format_1")


def execute(path, script):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.fixture
def suite(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    execute(tmp_path / ".dvkit/history.db", (STORED / "history.sql").read_text())
    execute(
        tmp_path / "dw.sqlite",
        "create table shops (id integer, name text); insert into shops values (1, 'a')",
    )
    return dv.Suite.load(tmp_path)


def test_all_that_was_stored_is_read(suite):
    history = suite.past()
    assert [(run.date.day, run.status) for run in history.runs()] == [(1, "error"), (2, "pass"), (3, "fail")]
    assert history.notes() == {"told": {"Agrees": "fail"}}
    frame = history.frame().set_index("name")
    assert len(frame) == 16
    assert list(map(str, frame.loc["Revenue", "value"])) == ["20.20", "14.50"]
    assert frame.loc["Agrees", "details"].iloc[1]["totals"]["revenue"]["gap"] == Decimal("7.00")
    assert frame.loc["Agrees", "start"].iloc[0].isoformat() == "2026-03-02T00:00:00+01:00"


def test_every_check_finds_its_past(suite):
    stored = set(suite.past().frame()["key"])
    run = suite.run("2026-03-04", record=True)
    assert {result.key for result in run} == stored
    assert (run[1].change, run[1].since, run["Agrees"].change) == ("still", date(2026, 3, 3), "recovered")
    assert run[4].details["rows"] == 2 and run["Shape"].status == "pass"
    memory = HistoryMemory(suite.past())
    assert memory.accepted_days(run["Shape"].check) == {date(2026, 3, 3)}
    assert len(memory.memos(run["Size"].check, run.date)) == 2


def test_the_tables_change_only_with_the_version(suite, tmp_path):
    def layout(name):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            return {"".join(sql.split()) for (sql,) in db.execute("select sql from sqlite_master") if sql}

    suite.model_copy(update={"history": "new.db"}).past().keep_notes({})
    assert (layout("new.db") == layout(".dvkit/history.db")) == (schema.VERSION == 1)
