"""How many statements a run sends, and what happens when one goes wrong."""

import os
import signal
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvkit as dv
from dvkit.query import batched_samples, scanner
from dvkit.tables import relation

T = {
    "columns": {"id": "int", "kind": "text", "v": "int"},
    "rows": [[n, "ab"[n % 2], n % 5] for n in range(50)],
}
ENDLESS = {
    "sqlite": "with recursive r(n) as (select 1 union all select n + 1 from r where n) select n from r",
    "duckdb": "select range as n from range(1000000000000) where hash(range) = 1",
    "postgresql": "select 1 as n from pg_sleep(50)",
    "trino": "select orderkey as n from tpch.sf100000.orders where comment = ''",
    "mariadb": "select a.id as n from information_schema.collations a"
    + "".join(f", information_schema.collations {name}" for name in "bcde")
    + " where crc32(a.id + b.id + c.id + d.id + e.id) = 1",
    "clickhouse": "select number as n from system.numbers where cityHash64(number) = 1",
    "spark": "select id as n from range(1000000000000) where xxhash64(id) = 1",
}


def statements(run):
    return {statement for result in run for statement in result.sql}


def rules(table):
    return [
        dv.NotNull(table=table, column=["id", "kind"]),
        dv.Range(table=table, column="v", min=0, max=4, where="kind = 'a'"),
        dv.AcceptedValues(table=table, column="kind", values=["a", "b"]),
        dv.Pattern(table=table, column="kind", regex="[ab]"),
        dv.Rule(table=table, expression="id >= v"),
        dv.RowCount(table=table),
        dv.Metric(table=table, measure="avg(v)", equals=2),
        dv.UnknownRatio(table=table, column="v"),
        dv.Reconcile(source=table, target=table, measures={"v": "sum(v)"}),
    ]


def test_the_measures_of_a_table_share_one_statement(database):
    run = dv.Suite(checks=rules(dv.connect(database(t=T))["t"])).run()
    assert run.status == "pass"
    (statement,) = statements(run)
    assert statement.count("count(*),") == 1


def test_results_hold_sql_that_runs_as_it_is(database):
    url = database(t=T)
    result = dv.Rule(table=dv.connect(url)["t"], expression="id >= 0").run()
    assert database.execute(url, str(result.sql)) == [(0, 50)]


def test_a_thousand_columns_are_split_over_a_few_statements(databases):
    names = [f"c{n}" for n in range(1000)]
    url = databases.on("postgresql", t={"columns": dict.fromkeys(names, "int"), "rows": [[1] * 1000]})
    run = dv.Suite(checks=[dv.NotNull(table=dv.connect(url)["t"], column=names)]).run()
    assert (run.status, len(run), len(statements(run))) == ("pass", 1000, 6)


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_a_tally_gives_the_same_answers_and_respects_a_guarding_filter(databases, engine, monkeypatch):
    monkeypatch.setattr(relation, "SMALL_TABLE_ROWS", 0)
    url = databases.on(engine, t=T)
    databases.execute(url, "analyze")
    table = dv.connect(url)["t"]
    run = dv.Suite(checks=rules(table)).run()
    assert run.status == "pass" and "GROUP BY" in "".join(statements(run))
    guarded = [dv.Rule(table=table, expression=f"id / v >= {n}", where="v <> 0") for n in (0, 1)]
    assert dv.Suite(checks=guarded).run().status == "pass"


def test_too_many_groups_are_refused(database, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_GROUPS", 10)
    result = dv.Metric(table=dv.connect(database(t=T))["t"], measure="sum(v)", by="id", min=0).run()
    assert result.status == "error" and "more than 10 groups by id" in result.message


def endless(db, engine):
    return dv.RowCount(table=db.query(ENDLESS[engine]))


def test_a_timeout_stops_one_statement_only(database, engine):
    db = dv.connect(database(t=T), timeout=3)
    slow, quick = dv.Suite(checks=[endless(db, engine), dv.RowCount(table=db["t"])]).run()
    assert slow.status == "error" and "timeout of 3s" in slow.message
    assert quick.status == "pass"


def test_ctrl_c_cancels_the_queries(database, engine):
    db = dv.connect(database(t=T))
    fetch = db.engine.fetch

    def interrupted(sql):
        if "count(" in sql:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            db.engine.fetch = fetch
        return fetch(sql)

    db.engine.fetch = interrupted
    # A shell ignores Ctrl-C in a background job, where the query would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        endless(db, engine).run()
    # The run returns only once its lanes have, so the statement has really ended.
    assert dv.RowCount(table=db["t"]).run().status == "pass"


def test_a_session_killed_in_mid_query_is_an_error_and_the_next_run_connects_again(databases):
    url = databases.on("postgresql", t=T)
    others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"

    def kill():
        while not databases.execute(url, f"select 1 {others} and wait_event = 'PgSleep'"):
            time.sleep(0.05)
        databases.execute(url, f"select pg_terminate_backend(pid) {others}")

    threading.Thread(target=kill, daemon=True).start()
    db = dv.connect(url)
    result = endless(db, "postgresql").run()
    assert result.status == "error" and "was lost" in result.message
    assert dv.RowCount(table=db["t"]).run().status == "pass"


def test_a_locked_duckdb_file_is_named(databases):
    path = databases[databases.on("duckdb", t=T)].path
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        result = dv.RowCount(table=dv.connect(path)["t"]).run()
        holder.communicate(b"\n")
    assert result.status == "error" and "Try again" in result.message


@pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
def test_a_function_that_writes_is_refused(database, engine):
    url = database(t=T)
    body = {
        "postgresql": "language sql as 'delete from t; select 1'",
        "mariadb": "begin delete from t; return 1; end",
    }
    database.execute(url, f"create function wipe() returns int {body[engine]}")
    assert (
        dv.RowCount(table=dv.connect(url).query("select wipe() as n"), where="n = 1").run().status == "error"
    )
    assert database.execute(url, "select count(*) from t") == [(50,)]


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_a_tally_keeps_apart_what_a_collation_would_merge(databases, engine, monkeypatch):
    monkeypatch.setattr(relation, "SMALL_TABLE_ROWS", 0)
    url = databases.on(engine)
    if engine == "postgresql":
        blind = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        databases.execute(url, f"create collation nocase ({blind})")
    databases.execute(
        url,
        "create table t (s text collate nocase)",
        "insert into t select case when n < 99 then 'a' else 'A' end from generate_series(1, 99) g(n)",
        "analyze",
    )
    table = dv.connect(url)["t"]
    checks = [dv.AcceptedValues(table=table, column="s", values=["a", other]) for other in "bc"]
    assert [result.value for result in dv.Suite(checks=checks).run()] == [1, 1]


def test_postgresql_gets_no_select_distinct_which_can_stall_on_large_tables(databases, monkeypatch):
    monkeypatch.setattr(relation, "SMALL_TABLE_ROWS", 0)
    table = dv.connect(databases.on("postgresql", t=T))["t"]
    checks = [
        dv.Unique(table=table, key=["kind", "v"]),
        dv.References(table=table, key="id", to=table, to_key="v"),
    ]
    run = dv.Suite(checks=checks, causes=False).run()
    assert [result.value for result in run] == [40, 45]
    assert "SELECT DISTINCT" not in "".join(statements(run))


def failing_rules(table):
    return [
        dv.Range(table=table, column="id", min=3, max=44),
        dv.Range(table=table, column="v", max=0),
        dv.Range(table=table, column="id", max=40, where="kind = 'a'"),
        dv.Rule(table=table, expression="id / v < 20", where="v <> 0"),
        dv.AcceptedValues(table=table, column="kind", values=["a"]),
    ]


@pytest.mark.parametrize("most", [1000, 30], ids=["few suspects", "too many"])
def test_samples_are_the_same_from_one_scan_as_from_a_scan_each(database, monkeypatch, most):
    db = dv.connect(database(t=T))
    suite = dv.Suite(checks=failing_rules(db.table("t", key="id", where="id <> 7")), causes=False)
    monkeypatch.setattr(relation, "SMALL_TABLE_ROWS", 10**9)
    monkeypatch.setattr(batched_samples, "MAX_SAMPLES_IN_A_STATEMENT", 1)
    singly = suite.run()
    monkeypatch.setattr(relation, "SMALL_TABLE_ROWS", -1)
    monkeypatch.setattr(batched_samples, "MAX_SAMPLES_IN_A_STATEMENT", 20)
    monkeypatch.setattr(batched_samples, "MAX_SUSPECTS", most)
    together = suite.run()
    assert [result.value for result in together] == [8, 39, 4, 8, 24]
    assert [(r.value, r.sample) for r in together] == [(r.value, r.sample) for r in singly]
    if most > 50 and not db.engine.columnar:
        assert sum("ORDER BY" in statement for statement in statements(together)) == 1


def test_keys_whose_fingerprints_collide_are_still_unique(database, monkeypatch):
    monkeypatch.setattr(relation, "SMALL_TABLE_ROWS", -1)
    rows = [[1, 0, "a|", "b"], [0, 2**32, "a", "|b"], [None, 5, None, "c"], [-1, 5, "", "c"]]
    columns = {"a": "bigint", "b": "bigint", "s": "text", "t": "text"}
    table = dv.connect(database(t={"columns": columns, "rows": rows}))["t"]
    assert [dv.Unique(table=table, key=list(key)).run().status for key in ("ab", "st")] == ["pass", "pass"]


def test_a_tally_keeps_apart_paddings_that_are_stored(databases, monkeypatch):
    monkeypatch.setattr(relation, "SMALL_TABLE_ROWS", 0)
    url = databases.on("postgresql")
    values = "select case when n = 1 then 'a' else 'a ' end::bpchar as s from generate_series(1, 100) n"
    databases.execute(url, f"create table t as {values}", "analyze")
    assert dv.Rule(table=dv.connect(url)["t"], expression="s ~ '^a$'").run().value == 99


PARTS = st.sampled_from([None, -128, -1, 0, 1, 2, 127, 10**9, -(2**63), 2**63 - 1])


@given(st.lists(st.tuples(PARTS, PARTS, st.sampled_from([None, -128, 0, 127])), min_size=1, max_size=6))
def test_a_bitmap_finds_the_repeats_that_python_does(rows):
    frame = pd.DataFrame(rows, columns=list("abc"), dtype=object).astype(
        {"a": "Int64", "b": "Int64", "c": "Int8"}
    )
    keys = ["a", "c", "ab", "ca", "abc"]
    run = dv.Suite(
        checks=[dv.Unique(table=dv.table(frame), key=list(key), causes=False) for key in keys]
    ).run()
    for key, result in zip(keys, run, strict=True):
        found = [tuple(row["abc".index(name)] for name in key) for row in rows]
        filled = [each for each in found if set(each) != {None}]
        assert result.value == len(filled) - len(set(filled))
    assert "bitstring_agg" in str(run[1].sql)


def test_tables_are_described_together_and_an_unreadable_one_fails_alone(databases):
    url = databases.on("postgresql", a=T, b={"columns": {"id": "text"}, "rows": [["x"]]}, c=T)
    db = dv.connect(url)
    checks = [dv.NotNull(table=db["*"], column="id"), dv.Metric(table=db["b"], measure="sum(id)", min=0)]
    assert [result.status for result in dv.Suite(checks=checks).run()] == ["pass", "pass", "pass", "error"]
    databases.execute(url, "create materialized view d as select * from a with no data")
    assert [result.status for result in dv.Suite(checks=checks[:1]).run()] == ["pass"] * 3 + ["error"]
