"""How `dvkit init` grows: with ten times the tables, and against one run of the suite that it writes.

python -m benchmarks.init [--tables 200] [--rows 5000] [--engine postgresql]
"""

import argparse
import tempfile
from pathlib import Path

import sqlalchemy as sa

from benchmarks.common import DVKIT, command, race, ratio, scratch_databases

TABLE = """
create table orders_{n} as
select i as id, 1 + i % 100 as customer_id, 'SO' || i as code,
    (array['open', 'paid', 'sent'])[1 + i % 3] as status, current_date - 1 - i % 50 as order_date,
    (1 + i * 37 % 997 / 10.0)::decimal(8, 2) as amount, 1 + i % 7 as quantity
from generate_series(1, {rows}) g(i)"""
CUSTOMERS = "create table customers as select i as customer_id from generate_series(1, 100) g(i)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--engine", choices=["postgresql", "duckdb"], default="postgresql")
    options = parser.parse_args()
    with scratch_databases() as databases, tempfile.TemporaryDirectory() as folder:
        contestants = {}
        for name, tables in {"a tenth": options.tables // 10, "init": options.tables}.items():
            url = databases.on(options.engine)
            databases.execute(
                url, CUSTOMERS, *(TABLE.format(n=n, rows=options.rows) for n in range(tables)), "analyze"
            )
            contestants[name] = command(*DVKIT, "init", url, "--out", Path(folder, f"{name}.yml"), exits=(0,))
        parts = sa.make_url(url)
        password = {f"{parts.database.upper()}_PASSWORD": parts.password} if parts.password else {}
        contestants["check"] = command(
            *DVKIT, "check", Path(folder, "init.yml"), "--strict", env=password, exits=(0,)
        )
        times = race(contestants, rounds=1, warm_up=False)
    title = f"init of {options.tables} tables of {options.rows:,} rows on {options.engine}"
    ratio(title, times, "init", "a tenth", at_most=10)
    ratio(title, times, "init", "a tenth", of="megabytes")
    ratio(title, times, "init", "check")


if __name__ == "__main__":
    main()
