"""Checks, suites and history."""

import sqlite3
from contextlib import closing

import duckdb

from benchmarks.common import DVKIT, command, python

DAY = "2026-03-11"
FACTS = f"""
select i as id, date '{DAY}' - (i % 30)::int as day, i % {{customers}} as customer, 'shop ' || i % 50 as shop,
       'A' || i % 997 as code, (i % 9973 / 100)::decimal(12, 2) as amount from range({{rows}}) r(i)"""
VERSIONS = """
select md5((i // 4)::text) as hk, md5(i::text) as diff, 'crm' as record_source,
       date '2020-01-01' + (i % 4)::int as load_date, load_date + 1 as valid_to from range({rows}) r(i)"""
TABLES = """
connections: {dw: dw.duckdb, other: other.sqlite}
tables:
  all: {table: dw.facts, key: id}
  daily: {table: dw.facts, key: id, time: day}
  most: {table: dw.facts, key: id, where: id % 1000 <> 7}
checks:
"""
RULES = [
    "check: not_null, table: all, column: '*'",
    "check: unique, table: all",
    "check: unique, table: all, key: [customer, day]",
    "check: range, table: all, column: amount, max: 99",
    "check: pattern, table: all, column: code, regex: 'A[0-9]{1,2}'",
    "check: references, table: all, key: customer, to: dw.customers, to_key: id",
    "check: metric, table: all, measure: avg(amount), by: shop, min: 1",
]
SUITES = {
    "rules, command: 12 on 1M rows, 3 failing, with causes": RULES,
    "reconcile, command: 1M rows in 50,000 groups": [
        "check: reconcile, source: all, target: most, by: customer, measures: [count(*), sum(amount)]"
    ],
    "references, command: 1M rows to 50,000 keys on another connection": [
        "check: references, table: all, key: customer, to: other.customers, to_key: id"
    ],
    "scd2 and satellite, command: 200,000 versions": [
        "check: scd2, table: dw.versions, key: hk, valid_from: load_date",
        "check: satellite, table: dw.versions, hash_key: hk, parent: dw.hub, hash_diff: diff",
    ],
}
IN_PYTHON = """
import dvkit as dv
result = dv.Range(table=dv.connect("dw.duckdb")["facts"], column="amount", max=90).run()
assert len(result.rows()) == result.value == result.save_rows("rows.csv")
"""


def build(folder, size):
    customers = 50_000 * size
    with duckdb.connect(folder / "dw.duckdb") as database:
        database.execute(f"create table facts as {FACTS.format(customers=customers, rows=1_000_000 * size)}")
        database.execute(f"create table customers as select range as id from range({customers})")
        database.execute(f"create table versions as {VERSIONS.format(rows=200_000 * size)}")
        database.execute("create table hub as select distinct hk from versions")
        database.execute("create table few as from facts limit 1000")
    with closing(sqlite3.connect(folder / "other.sqlite")) as database, database:
        database.execute("create table customers (id integer)")
        database.executemany("insert into customers values (?)", zip(range(customers)))


def cases(folder, size):
    build(folder, size)

    def dvkit(name, checks, *arguments):
        path = folder / f"{name.split()[0].strip(',')}.yml"
        path.write_text(TABLES + "".join(f"  - {{{check}}}\n" for check in checks))
        return {name: command(*DVKIT, arguments[0], path, *arguments[1:], cwd=folder)}

    found = {}
    for name, checks in SUITES.items():
        found |= dvkit(name, checks, "check", "--date", DAY)
    many = [f"check: range, table: dw.few, column: amount, max: {100 + n}" for n in range(2000 * size)]
    daily = [check.replace("table: all", "table: daily") for check in RULES[:1] + RULES[5:]]
    return {
        **found,
        **dvkit(
            "suite, command: 2,000 checks, with JSON and JUnit", many, "check", "--json", "j", "--junit", "x"
        ),
        **dvkit(
            "backfill, command: 30 days of 1M rows", daily, "backfill", "--from", "2026-02-10", "--to", DAY
        ),
        "rows, Python: 100,000 offending, as a DataFrame and a CSV file": python(IN_PYTHON, cwd=folder),
    }
