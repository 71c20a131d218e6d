"""Forty checks on ClickHouse and Spark, against hand-written SQL: `python -m benchmarks.engines [SCALE]`.

`make bench-engines` installs both and runs this. Contestants keep their connections from round to round.
"""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clickhouse_connect
import sqlalchemy as sa
import yaml

import dvkit as dv
from benchmarks import rivals
from benchmarks.common import call, race, ratio, scratch_databases, tpch_file
from tests.support import clickhouse, spark

SUITE = Path(__file__).with_name("suites") / "orders.yml"
GOAL = 1.25
# The hand-written statements are sent this many at a time, and the quickest way counts.
LANES = (1, 2, 5)
LOAD = {
    "clickhouse": "create table {} engine = MergeTree order by tuple() as select * from file('{}')",
    "spark": "create table {} using parquet as select * from parquet.`{}`",
}
# From the SQL that is written for PostgreSQL to each engine's own.
RESPELLINGS = {
    "clickhouse": {
        r" offset 0": "",
        r"bool_or": "max",
        r"(\w+) ~ ('.*?')": r"match(\1, \2)",
        r"not exists \(select 1 from (\w+) p where p\.(\w+) = (\S+)\)": r"\3 not in (select \2 from \1)",
    },
    "spark": {r" offset 0": "", r" ~ ": " rlike "},
}


def bare_driver(database):
    """A function that gives a statement's only row."""
    if isinstance(database, clickhouse.ClickHouse):
        login = sa.make_url(database.url).translate_connect_args()
        client = clickhouse_connect.get_client(**login, autogenerate_session_id=False)
        return lambda sql: client.query(sql).first_row
    return lambda sql: database.session.sql(sql).collect()[0]


def respelt(sql, engine):
    for pattern, replacement in RESPELLINGS[engine].items():
        sql = re.sub(pattern, replacement, sql)
    return sql


def failing(first_row, statements, lanes):
    with ThreadPoolExecutor(lanes) as pool:
        rows = pool.map(first_row, statements)
    verdicts = (
        zip(numbers, row, strict=True) for numbers, row in zip(statements.values(), rows, strict=True)
    )
    return sorted(number for verdict in verdicts for number, is_bad in verdict if is_bad)


def in_session(suite, session):
    """The suite on a session that stays open, as in a notebook. With an address, each run opens its own."""
    engine = dv.connect(session).engine
    checks = []
    for check in suite.checks:
        moved = {"table": check.subject.replace(connection=engine)}
        if check.kind == "references":
            moved["to"] = check.to.replace(connection=engine)
        checks.append(check.replace(**moved))
    return dv.Suite(checks=checks)


def contest(databases, engine, scale):
    url = databases.on(engine)
    for table in ("orders", "customer"):
        databases.execute(url, LOAD[engine].format(table, tpch_file(table, scale)))
    os.environ["BENCH_URL"] = url
    suite = dv.Suite.load(SUITE)
    written = rivals.statements_by_hand(yaml.safe_load(SUITE.read_text()), url)
    statements = {respelt(sql, engine): numbers for sql, numbers in written}
    first_row = bare_driver(databases[url])

    suites = {"dvkit": suite}
    if engine == "spark":
        suites = {"dvkit": in_session(suite, databases[url].session), "dvkit with a new session": suite}

    theirs = failing(first_row, statements, 1)
    for run in (each.run() for each in suites.values()):
        ours = [number for number, result in enumerate(run) if result.status == "fail"]
        if ours != theirs or any(result.status == "error" for result in run):
            sys.exit(f"{engine}: the answers differ: {ours} against {theirs}\n{run}")

    by_hand = {f"by hand, {lanes} at a time": call(failing, first_row, statements, lanes) for lanes in LANES}
    # Each has its own race, since new sessions push the others' compiled code out of Spark's cache.
    for name, each in suites.items():
        times = race({name: call(each.run), **by_hand}, rounds=5)
        quickest = min(by_hand, key=lambda hand: times[hand].seconds)
        ratio(f"orders, {engine}, warm", times, name, quickest, at_most=GOAL)


def main(scale=1.0, engines=tuple(LOAD)):
    # Spark's own defaults, and not those for the tests' tiny tables.
    spark.Server.tuning = {}
    for engine in engines:
        with scratch_databases() as databases:
            contest(databases, engine, scale)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
