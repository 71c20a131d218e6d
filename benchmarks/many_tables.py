"""Ten checks on each of many small tables: `python -m benchmarks.many_tables [TABLES]`."""

import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.checks import contest
from benchmarks.common import DVKIT, command, race, ratio, scratch_databases

ROWS = """
select n as id, 'c' || n % 7 as code, (n % 500)::numeric(12, 2) as amount, n % 9 + 1 as quantity,
       date '2026-01-01' + n % 60 as day
from generate_series(1, 1000) n"""
CHECKS = [
    {"check": "row_count", "min": 1000},
    {"check": "not_null", "column": "id"},
    {"check": "not_null", "column": "code"},
    {"check": "not_null", "column": "day"},
    {"check": "unique", "key": "id"},
    {"check": "accepted_values", "column": "code", "values": [f"c{n}" for n in range(7)]},
    {"check": "range", "column": "amount", "min": 0, "max": 500},
    {"check": "range", "column": "quantity", "min": 1, "max": 9},
    {"check": "metric", "measure": "avg(amount)", "min": 100},
    {"check": "metric", "measure": "sum(quantity)", "min": 1000},
]


def suite_of(tables):
    checks = [
        {"table": f"db.t{n}", **check} for n in range(tables) for check in yaml.safe_load(yaml.dump(CHECKS))
    ]
    return {"connections": {"db": "${BENCH_URL}"}, "checks": checks}


def main(tables=200):
    with scratch_databases() as databases, tempfile.TemporaryDirectory() as folder:
        url = databases.on("postgresql")
        databases.execute(url, *(f"create table t{n} as {ROWS}" for n in range(tables)), "analyze")
        contest(f"{tables} tables", suite_of(tables), url, 1 / 6)

        databases.execute(
            url, *(f"create table t{n} as {ROWS}" for n in range(tables, 10 * tables)), "analyze"
        )
        contestants = {}
        for size in (tables, 10 * tables):
            path = Path(folder, f"{size}.yml")
            path.write_text(yaml.safe_dump(suite_of(size), default_flow_style=None))
            contestants[f"{size} tables"] = command(*DVKIT, "check", path, env={"BENCH_URL": url})
        times = race(contestants)
        for of in ("seconds", "megabytes"):
            ratio("Ten times the tables", times, *reversed(contestants), at_most=10, of=of)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
