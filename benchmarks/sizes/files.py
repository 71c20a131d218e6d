"""Reading files and DataFrames, profiling, `dvkit init` and `dvkit dbt`."""

import json

import duckdb
import openpyxl

from benchmarks.common import DVKIT, command, python
from benchmarks.read_files import GERMAN, ORDERS

CHECK_A_FILE = """
import sys, dvkit as dv
assert dv.NotNull(table=dv.table(sys.argv[1]), column="*").run().status == "pass"
"""
CHECK_A_FRAME = """
import sys, dvkit as dv, pandas as pd
assert dv.NotNull(table=dv.table(pd.read_parquet(sys.argv[1])), column="*").run().status == "pass"
"""
PROFILE = "import sys, dvkit as dv; dv.table(sys.argv[1]).profile()._repr_html_()"
# The suite must not be there yet, also in a second round.
DBT = """
import sys, tempfile, dvkit.__main__
sys.argv += ["--out", tempfile.mkdtemp(dir=".")]
dvkit.__main__.main()
"""


def checked(folder, name, file):
    suite = folder / f"{name}.yml"
    suite.write_text(
        f"tables: {{t: {{file: '{file}'}}}}\nchecks: [{{check: not_null, table: t, column: '*'}}]"
    )
    return command(*DVKIT, "check", suite, exits=(0,))


def write_workbook(path, rows):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [rows.columns, *rows.fetchall()]:
        sheet.append(row)
    book.save(path)


def write_manifest(path, models):
    nodes = {}
    for n in range(models):
        key = f"model.shop.m{n}"
        place = {"name": f"m{n}", "database": "shop", "schema": "main", "config": {}}
        parents = [f"model.shop.m{n // 2}"] if n else []
        nodes[key] = {**place, "resource_type": "model", "depends_on": {"nodes": parents}}
        for kind in ("unique", "not_null"):
            nodes[f"test.shop.{kind}_{n}"] = {
                "name": f"{kind}_{n}",
                "resource_type": "test",
                "config": {},
                "attached_node": key,
                "depends_on": {"macros": [f"macro.dbt.test_{kind}"]},
                "test_metadata": {"name": kind, "kwargs": {"column_name": "id"}},
            }
    metadata = {"dbt_schema_version": "/manifest/v12.json"}
    path.write_text(json.dumps({"metadata": metadata, "nodes": nodes, "sources": {}}))


def cases(folder, size):
    def orders(rows):
        return duckdb.sql(ORDERS.format(rows=rows))

    clean, parquet = folder / "clean.csv", folder / "orders.parquet"
    orders(100_000 * size).write_csv(str(clean))
    orders(100_000 * size).write_parquet(str(parquet))
    german = GERMAN.format(orders=ORDERS.format(rows=100_000 * size))
    duckdb.sql(f"select customer, * exclude customer from ({german})").write_csv(
        str(folder / "report.csv"), sep=";"
    )
    total = duckdb.sql(f"select sum(amount)::text from '{parquet}'").fetchall()[0][0].replace(".", ",")
    text = (folder / "report.csv").read_text()
    (folder / "report.csv").write_text(f"Aufträge\n\n{text}Summe;;;;{total}\n", "cp1252")
    orders(200).write_csv(str(folder / "day.csv"))
    for day in range(30 * size):
        (folder / f"day-{day}.csv").write_text((folder / "day.csv").read_text())
    columns = ", ".join(f"i * {n} as c{n}" for n in range(50 * size))
    duckdb.sql(f"select {columns} from range(1000) numbers(i)").write_csv(str(folder / "wide.csv"))
    write_workbook(folder / "book.xlsx", orders(5_000 * size))
    with duckdb.connect(folder / "many.duckdb") as database:
        for n in range(10 * size):
            database.execute(f"create table orders_{n} as {ORDERS.format(rows=3_000)}")
    write_manifest(folder / "manifest.json", 200 * size)

    init = (*DVKIT, "init", "--date", "2026-06-30", "--out", "-")
    return {
        "CSV, command: 100,000 rows": checked(folder, "clean", clean),
        "CSV, Python: 100,000 rows": python(CHECK_A_FILE, clean),
        "CSV with title, total and decimal commas, command: 100,000 rows": checked(
            folder, "report", "report.csv"
        ),
        "CSV glob, command: 30 files": checked(folder, "days", "day-*.csv"),
        "CSV, command: 50 columns": checked(folder, "wide", "wide.csv"),
        "workbook, command: 5,000 rows": checked(folder, "book", "book.xlsx"),
        "Parquet, command: 100,000 rows": checked(folder, "parquet", parquet),
        "DataFrame, Python: 100,000 rows": python(CHECK_A_FRAME, parquet),
        "profile, Python: 100,000 rows": python(PROFILE, parquet),
        "init, command: 100,000 rows": command(*init, parquet, exits=(0,)),
        "init, command: 10 tables": command(*init, folder / "many.duckdb", exits=(0,)),
        "dbt, command: 200 models": python(
            DBT, "dbt", "manifest.json", "--connection", "many.duckdb", cwd=folder
        ),
    }
