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
    format_1 = layout(".dvkit/history.db")
    assert schema.VERSION == 2
    assert sorted(layout("new.db") - format_1) == [
        "CREATETABLEdvkit_figures(suiteVARCHAR(255)NOTNULL,seriesVARCHAR(32)NOTNULL,dateDATENOTNULL,"
        "read_onDATE,figuresTEXT,PRIMARYKEY(suite,series,date))",
        "CREATETABLEdvkit_series(suiteVARCHAR(255)NOTNULL,seriesVARCHAR(32)NOTNULL,dateDATE,"
        "noteTEXT,PRIMARYKEY(suite,series))",
    ]
    suite.past().keep_notes({})
    assert layout(".dvkit/history.db") == layout("new.db") > format_1


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb"])
def test_format_1_is_read_as_it_is_and_upgraded_by_the_first_recorded_run(suite, tmp_path, databases, kind):
    url = databases.on(kind)
    history = databases[url]
    copy = suite.model_copy(update={"history": url})
    # The tables of format 1 are those of today, less the new ones.
    copy.past().keep_notes({})
    history.execute("drop table dvkit_series", "drop table dvkit_figures", "delete from dvkit_notes")
    history.execute("update dvkit_format set version = 1")
    old_tables = [table for table in schema.TABLES if table.since == 1]
    with closing(sqlite3.connect(tmp_path / ".dvkit/history.db")) as stored:
        for table in old_tables:
            for row in stored.execute(f"select * from {table.name}"):
                values = ", ".join(history.literal(value, "text") for value in row)
                history.execute(f"insert into {table.name} values ({values})")
    before = {table.name: history.execute(f"select * from {table.name}") for table in old_tables}

    sales = {"columns": {"day": "date"}, "rows": [["2026-03-03"], ["2026-03-04"]]}
    trend = dv.Trend(table=dv.connect(databases.on("sqlite", sales=sales)).table("sales", time="day"))
    copy = copy.only([trend])
    assert copy.run("2026-03-04", refresh=False).status == "skip"
    assert len(copy.past().frame()) == 16
    assert history.execute("select version from dvkit_format") == [(1,)]

    assert copy.run("2026-03-04", record=True).status == "skip"
    assert history.execute("select version from dvkit_format") == [(2,)]
    assert history.execute("select count(*) from dvkit_figures") == [(801,)]
    for name, rows in before.items():
        assert set(rows) <= set(history.execute(f"select * from {name}"))
