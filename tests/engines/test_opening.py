"""Connecting disturbs nothing, and works whatever the server's settings."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest
import sqlalchemy as sa

import dvkit as dv

WRITE = "import sys, {0}; {0}.connect(sys.argv[1], {1}).execute('create table other (a int)')"


@pytest.mark.parametrize(
    ("driver", "name"), [(duckdb, "a.duckdb"), (duckdb, "a.db"), (sqlite3, "a.sqlite"), (sqlite3, "a.db")]
)
def test_the_users_own_connection_keeps_its_lock_on_the_file(tmp_path, driver, name):
    path = str(tmp_path / name)
    with closing(driver.connect(path)) as mine:
        mine.execute("create table t as select 1 as a")
        mine.execute("begin")
        mine.execute("insert into t values (2)")
        assert dv.RowCount(table=dv.connect(path)["t"]).run().value == 1
        write = WRITE.format(driver.__name__, "timeout=0" if driver is sqlite3 else "")
        other = subprocess.run(
            [sys.executable, "-c", write, path], capture_output=True, text=True, check=False
        )
        assert "lock" in other.stderr


@pytest.mark.parametrize("engine", ["postgresql"])
def test_another_date_style_and_client_encoding(database):
    url = database(t={"columns": {"at": "timestamptz", "s": "text"}, "rows": [["2026-03-11 08:00+00", "é"]]})
    settings = "DateStyle = 'SQL, DMY'", "client_encoding = 'SQL_ASCII'"
    database.execute(url, *(f"alter database {sa.make_url(url).database} set {each}" for each in settings))
    result = dv.Rule(table=dv.connect(url)["t"], expression="at::date <> '11/03/2026' or s = ''").run()
    assert [(row["at"].day, row["s"]) for row in result.sample] == [(11, "é")]


def test_the_users_own_duckdb_is_read_as_they_see_it_or_not_at_all():
    with closing(duckdb.connect()) as mine:
        mine.execute("create table t as from range(1); create schema s; create table s.t as from range(2)")
        check = dv.RowCount(table=dv.connect(mine)["t"])
        mine.execute("use s")
        assert check.run().value == 2
        mine.execute("begin; insert into t values (5)")
        assert "open transaction" in check.run().message
        mine.execute("commit")
        assert check.run().value == 3
        mine.execute("create temporary table t as from range(4)")
        assert "cannot see the temporary t" in check.run().message
