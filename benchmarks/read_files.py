"""Loading a CSV file, against DuckDB's own read_csv.

python -m benchmarks.read_files [--rows 1000000]
"""

import argparse
import tempfile
from pathlib import Path

import duckdb

from benchmarks.common import call, race, ratio
from dvkit.tables.files import FileOptions, load

ORDERS = """
select i as id, date '2026-01-01' + (i % 300)::int as day,
    timestamp '2026-01-01' + to_seconds(i * 7) as placed,
    (hash(i) % 1000000 / 100)::decimal(12, 2) as amount, 'Customer ' || i % 1000 as customer,
    ['DE', 'FR', 'NA'][i % 3 + 1] as country, i % 17 as quantity
from range({rows}) numbers(i)
"""
GERMAN = """
select * replace (strftime(day, '%d.%m.%Y') as day, replace(amount::text, '.', ',') as amount) from ({orders})
"""


def with_dvkit(path):
    with duckdb.connect() as connection:
        assert not load(connection, "orders", path, FileOptions())


def with_duckdb(path, settings):
    with duckdb.connect() as connection:
        connection.execute(f"create table orders as from read_csv('{path}' {settings})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    orders = ORDERS.format(rows=parser.parse_args().rows)
    with tempfile.TemporaryDirectory() as folder:
        clean, german, report = (Path(folder, f"{name}.csv") for name in ("clean", "german", "report"))
        duckdb.sql(orders).write_csv(str(clean))
        duckdb.sql(GERMAN.format(orders=orders)).write_csv(str(german), sep=";")
        ((total,),) = duckdb.sql(f"select sum(amount) from ({orders})").fetchall()
        report.write_text(f"Orders\n\n{clean.read_text()}Total,,,{total}\n")
        # DuckDB cannot read the report unaided, so it gets the same rows clean.
        for title, ours, theirs, settings in [
            ("Clean file", clean, clean, ""),
            ("Decimal commas, dotted dates", german, german, ", decimal_separator = ','"),
            ("Title and ragged total", report, clean, ""),
        ]:
            times = race({"dvkit": call(with_dvkit, ours), "read_csv": call(with_duckdb, theirs, settings)})
            ratio(title, times, "dvkit", "read_csv")


if __name__ == "__main__":
    main()
