"""`table.compare` with its causes, and `table.aggregate`, each against one hand-written GROUP BY."""

import argparse
import time

import pandas as pd

import dvkit as dv
from benchmarks.common import Timing, load, race, ratio, scratch_databases

DIMENSIONS = {"channel": 3, "payment": 4, "region": 5, "category": 12, "country": 25}
FAULT = {"payment": "payment 1", "country": "country 7"}
BOTH_MONTHS = "sold >= date '2026-01-01' and sold < date '2026-03-01'"
FEBRUARY = "sold >= date '2026-02-01' and sold < date '2026-03-01'"


def sales(rows, days):
    """A query for rows in the order of their days, up to February, in which one segment's amounts halve."""
    labels = (f"'{name} ' || hash('{name}' || id) % {n} as {name}" for name, n in DIMENSIONS.items())
    faulty = " and ".join(f"{name} = '{value}'" for name, value in FAULT.items())
    return f"""
        select id, date '2026-03-01' - {days} + (id * {days} // {rows})::int as sold, {", ".join(labels)},
            ((10 + hash(id) % 9000 / 100) * if({faulty} and {FEBRUARY}, 0.5, 1))::decimal(12, 2) as amount
        from range({rows}) t(id)"""


def timed(clock, work):
    def run():
        start = clock()
        work()
        return Timing(clock() - start)

    return run


def measure(databases, engine, rows, days, clock):
    url = databases.on(engine)
    load(databases, url, "sales", sales(rows, days))
    table = dv.connect(url).table("sales", time="sold", key="id")

    def against(title, ours, sql, at_most):
        def by_hand():
            return pd.DataFrame(table.connection.fetch(sql))

        times = race({"dvkit": timed(clock, ours), "by hand": timed(clock, by_hand)}, rounds=5)
        ratio(
            f"{title}, {rows:,} rows of {days} days on {engine}", times, "dvkit", "by hand", at_most=at_most
        )

    def compare(text):
        (cause,) = table.compare(text, "2026-02").causes
        assert cause.segment == FAULT, cause

    keys = f"{FEBRUARY}, {', '.join(DIMENSIONS)}"
    cube = f"select {keys}, sum(amount), count(*) from sales where {BOTH_MONTHS} group by {keys}"
    against("compare a sum", lambda: compare("sum(amount)"), cube, 3)
    against("compare an average", lambda: compare("avg(amount)"), cube, 3)

    measures = {"revenue": "sum(amount)", "orders": "count(*)"}
    month = "extract(year from sold), extract(month from sold)"
    for title, by, keys, period, where in [
        ("aggregate", ["region", "channel"], "region, channel", None, "true"),
        ("aggregate a month", ["region", "channel"], "region, channel", "2026-02", FEBRUARY),
        ("aggregate by month", ["month", "region"], f"{month}, region", None, "true"),
        ("aggregate by week", "week", "date_trunc('week', sold)", None, "true"),
        ("aggregate into 18,000 groups", list(DIMENSIONS), ", ".join(DIMENSIONS), None, "true"),
    ]:
        sql = f"select {keys}, sum(amount), count(*) from sales where {where} group by {keys} order by {keys}"
        against(title, lambda by=by, period=period: table.aggregate(measures, by, period), sql, 1.2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6_000_000)
    parser.add_argument("--days", type=int, nargs="+", default=[59, 730], help="59 are just the two months")
    parser.add_argument(
        "--engine", nargs="+", default=["duckdb"], choices=["duckdb", "postgresql", "mariadb"]
    )
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for DuckDB on a busy machine")
    options = parser.parse_args()
    with scratch_databases() as databases:
        for engine in options.engine:
            for days in options.days:
                clock = time.process_time if options.cpu else time.perf_counter
                measure(databases, engine, options.rows, days, clock)
