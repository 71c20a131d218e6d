"""Memory for the rows of a reconciliation in which every key is off: `python -m benchmarks.rows [ROWS]`."""

import sys
import tempfile

from benchmarks.common import python, scratch_databases

TABLE = """
create table {name} as
select n as id, 'customer ' || n % 1000 as customer, md5(n::text) as note, date '2026-01-01' + n % 60 as day,
       (n % 500 + {added})::numeric(12, 2) as amount
from generate_series(1, {rows}) n"""
SCRIPT = """
import sys
import pandas, pyarrow.parquet, duckdb
import dvkit as dv

db = dv.connect(sys.argv[1])
source, target = (db.table(name, key="id") for name in ("source", "target"))
result = dv.Reconcile(source=source, target=target, measures={"amount": "sum(amount)"}, causes=False).run()
assert result.status == "fail"
"""
STEPS = {
    "the check alone": "",
    "rows(limit=10)": "assert len(result.rows(limit=10)) == 10",
    "save_rows": "assert result.save_rows('rows.parquet') == int(sys.argv[2])",
}


def main(rows=2_000_000):
    with scratch_databases() as databases, tempfile.TemporaryDirectory() as folder:
        for size in (rows // 2, rows):
            url = databases.on("postgresql")
            sides = {"source": 0, "target": 1}
            tables = [TABLE.format(name=name, added=added, rows=size) for name, added in sides.items()]
            databases.execute(url, *tables, "analyze")
            for title, step in STEPS.items():
                timing = python(SCRIPT + step, url, size, cwd=folder)()
                print(
                    f"{size:,} rows, {title}: {timing.megabytes:.0f} MB, {timing.seconds:.1f} s", flush=True
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
