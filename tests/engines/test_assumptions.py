"""An unknown engine that breaks a rule of SQL gives errors, never passes, and its timeout holds."""

import sqlite3
from threading import Event

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import registry

import dvkit as dv

TABLES = {
    "child": {
        "columns": {"id": "int", "name": "text", "at": "timestamp"},
        "rows": [[1, "a\\b", "2026-03-11 00:30:00"], [2, " \u3000\t", "2026-03-11 08:00:00"]],
    },
    "parent": {"columns": {"id": "int"}, "rows": [[1]]},
}


class Unknown(registry.load("sqlite")):
    name = "unknown"
    supports_statement_cache = False

    def __init__(self, **options):
        super().__init__(**options)
        self.identifier_preparer = self.preparer(self, initial_quote="`")


@pytest.fixture
def connect(databases, monkeypatch):
    """Connects to a SQLite under another name, whose driver passes each statement through `quirk`."""
    monkeypatch.setitem(registry.impls, "unknown", lambda: Unknown)
    path = databases[databases.on("sqlite", **TABLES)].path

    def connect(quirk=str, **options):
        class Cursor(sqlite3.Cursor):
            def execute(self, sql, *parameters):
                return super().execute(quirk(sql), *parameters)

        class Connection(sqlite3.Connection):
            def cursor(self):
                return super().cursor(Cursor)

        def creator():
            return sqlite3.connect(path, check_same_thread=False, factory=Connection)

        return dv.connect(sa.create_engine(f"unknown:///{path}", creator=creator), **options)

    return connect


def orphans(db):
    return dv.References(table=db["child"], key="id", to=db["parent"], to_key="id")


def names(db):
    return dv.AcceptedValues(table=db["child"], column="name", values=["a\\b"])


def total(db):
    return dv.Metric(table=db["child"], measure="sum(id)", max=2)


@pytest.mark.parametrize(
    ("check", "standard", "quirk", "says"),
    [
        (orphans, "dv_parent FROM", "COALESCE(dv_parent, 0) FROM", "LEFT JOIN gives NULL"),
        (names, "\\\\", "\\", "backslash"),
        (names, "'e' = 'E'", "'e' = 'E' COLLATE NOCASE", "differ in case"),
        (total, "sum(", "total(", "no rows are NULL"),
    ],
)
def test_a_broken_assumption_is_an_error_for_the_checks_that_need_it(connect, check, standard, quirk, says):
    assert check(connect()).run().status == "fail"
    db = connect(lambda sql: sql.replace(standard, quirk))
    result = check(db).run()
    assert result.status == "error" and says in result.message
    assert dv.NotNull(table=db["child"], column="id").run().status == "pass"


@pytest.mark.parametrize(("zone", "holds"), [("+0 hours", True), ("-1 hours", False)])
def test_time_arithmetic_must_not_depend_on_the_sessions_zone(connect, zone, holds):
    db = connect(
        lambda sql: sql.replace("EXTRACT(EPOCH FROM TIMESTAMP", "unixepoch(").replace(
            ":00')", f":00', '{zone}')"
        )
    )
    if holds:
        assert db.engine.epoch("at") == "EXTRACT(EPOCH FROM at)"
    else:
        with pytest.raises(dv.DvkitError, match=r"seconds from 1970 in UTC, but .* does not keep"):
            db.engine.epoch("at")


def test_each_assumption_is_tested_once(connect):
    sent = []
    db = connect(lambda sql: sent.append(sql) or sql)
    assert [orphans(db).run().value for _ in range(2)] == [1, 1]
    assert sum("dv_parent" in sql for sql in sent) == 1


def test_blanks_and_checksums_need_no_dialect_of_their_own(connect):
    child = connect()["child"]
    assert dv.NotNull(table=child, column="name", blank=True).run().value == 1
    assert dv.Checksum(source=child, target=child).run().details["source"]["totals"] == {"id": 3}


@pytest.mark.parametrize("stalls_on", ["count(", "sqlite_master", "RTRIM"])
def test_the_timeout_holds_though_the_driver_cannot_cancel(connect, monkeypatch, stalls_on):
    monkeypatch.setattr("dvkit.engines.watchdog.GRACE_SECONDS", 0.1)
    released = Event()

    def stall(sql):
        if stalls_on in sql:
            released.wait()
        return sql

    db = connect(stall, timeout=1)
    monkeypatch.setattr(db.engine, "plain", lambda column: f"RTRIM({column.sql})")
    try:
        result = dv.Checksum(source=db["parent"], target=db["parent"]).run()
    finally:
        released.set()
    assert result.status == "error" and "timeout of 1s" in result.message
