"""Time a monitor's scan of one day against a hand-written aggregate. The goal is at most twice the time.

The aggregate is what one would write to watch the same columns: the rows and the distinct rows, and for
each column its empty and distinct values, with the mean, spread and range of numbers and of text lengths.
"""

import argparse
from datetime import date

import dvkit as dv
from benchmarks.common import call, load, race, ratio, scratch_databases
from dvkit.analysis.monitoring.histograms import Aspect, choose_binnings, read_histograms
from dvkit.query.scanner import Scanner
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.window import DAY, Window

JUDGED = date(2026, 3, 11)
NUMBERS = ("customer", "quantity", "amount", "discount")
CATEGORIES = ("channel", "region", "product")
TEXTS = ("code",)
ROWS = """
SELECT TIMESTAMP '2026-03-10' + INTERVAL (i * 86400 // {rows}) SECOND AS sold_at,
    CAST(hash(i, 1) % 100000 AS BIGINT) AS customer, CAST(1 + hash(i, 2) % 9 AS BIGINT) AS quantity,
    hash(i, 3) % 50000 / 100 AS amount,
    CASE WHEN hash(i, 4) % 5 = 0 THEN hash(i, 5) % 900 / 100 END AS discount,
    'channel ' || hash(i, 6) % 3 AS channel, 'region ' || hash(i, 7) % 16 AS region,
    'product ' || hash(i, 8) % 200 AS product, 'AB' || hash(i, 9) % 10000000 AS code
FROM range(2 * {rows}) numbers(i)
"""


def by_hand(rows):
    figures = ["count(*)", f"count(DISTINCT {rows.engine.joined(list(rows.relation.columns.values()))})"]
    if rows.engine.title == "DuckDB":
        figures[1] = f"count(DISTINCT hash({', '.join(rows.relation.columns)}))"
    for value in (*NUMBERS, *(f"length({name})" for name in TEXTS)):
        figures += [f"{function}({value})" for function in ("count", "avg", "stddev_pop", "min", "max")]
    for name in CATEGORIES:
        figures += [f"count({name})", f"count(DISTINCT {name})"]
    return call(rows.engine.fetch, rows.select(figures))


def by_monitor(rows):
    columns = [rows.column(name) for name in (*NUMBERS, *CATEGORIES, *TEXTS)]
    binnings = Scanner().complete(choose_binnings(rows, columns))
    assert sum(each.aspect is Aspect.VALUE for each in binnings) == len(CATEGORIES) + 1
    starts = [rows.window.start.replace(tzinfo=None)]
    return call(lambda: Scanner().complete(read_histograms(rows, binnings, starts, DAY)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in a day")
    parser.add_argument("--engines", nargs="+", default=["duckdb", "postgresql", "mariadb"])
    given = parser.parse_args()
    with scratch_databases() as databases:
        for engine in given.engines:
            url = databases.on(engine)
            load(databases, url, "sales", ROWS.format(rows=given.rows))
            table = dv.connect(url).table("sales", time="sold_at")
            catalogue = Catalogue.of(table)
            day = catalogue.relation(table).rows.during(Window.of_day(JUDGED, catalogue.zone))
            timings = race({"monitor": by_monitor(day), "by hand": by_hand(day)})
            ratio(f"A day of {given.rows:,} rows in {engine}", timings, "monitor", "by hand", at_most=2)
