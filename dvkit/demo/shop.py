"""Builds the sample shop: its database, the warehouse loaded from it, finance's export, and the suite.

`world.sql` generates the data. The suite and the ETL scripts in `project/` are copied for the user to edit.
"""

import csv
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb

from dvkit.demo.folder import SUITE, open_demo_folder
from dvkit.errors import DvkitError

HERE = Path(__file__).parent
PROJECT = HERE / "project"
TIMEZONE = "Europe/Berlin"
ETL = sorted(f"etl/{script.name}" for script in PROJECT.glob("etl/*.sql"))
DATA = ["shop.sqlite", "warehouse.duckdb", "exports/finance.csv"]
GERMAN_NUMBERS = str.maketrans(",.", ".,")


def build(folder: str | Path | None = None, last_day: date | None = None) -> Path:
    """Build the demo in `folder`, with data up to `last_day` (yesterday), and return its suite file.

    The data is made again only when the day or an ETL script has changed. Edits to the suite and to the
    scripts are kept, and a file that the demo did not write is never replaced. Without a folder, a
    temporary one lasts as long as the process.
    """
    last_day = last_day or datetime.now(ZoneInfo(TIMEZONE)).date() - timedelta(days=1)
    with open_demo_folder(folder, ".dvkit-demo.json") as demo:
        demo.refuse_foreign_files([SUITE, *ETL, *DATA])
        demo.copy(PROJECT, [SUITE, *ETL])
        etl = [demo.folder / name for name in ETL]
        scripts = [HERE / "world.sql", HERE / "shop.sql", *etl]
        demo.rebuild_if_stale(DATA, last_day, scripts, partial(_make_data, etl=etl, last_day=last_day))
        return demo.folder / SUITE


def _make_data(shop: Path, warehouse: Path, export: Path, *, etl: Iterable[Path], last_day: date) -> None:
    """Write the three files. The first ETL script creates the tables, and the others load them."""
    with duckdb.connect(warehouse) as db:
        db.execute("attach ':memory:' as world; use world")
        db.execute("set variable last_day = ?::date", [last_day.isoformat()])
        db.execute((HERE / "world.sql").read_text("utf-8"))
        db.execute(f"use {warehouse.stem}")
        _write_shop(db, shop)
        create_tables, *loads = etl
        _run(db, create_tables)
        _fill_staging(db)
        for script in loads:
            _run(db, script)
        _write_export(db, export, last_day)


def _run(db: duckdb.DuckDBPyConnection, script: Path) -> None:
    try:
        db.execute(script.read_text("utf-8-sig"))
    except (duckdb.Error, UnicodeError) as error:
        raise DvkitError(
            f"{script} failed. Mend it, or delete it to get the original back. {error}"
        ) from None


def _write_shop(db: duckdb.DuckDBPyConnection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as shop, shop:
        shop.executescript((HERE / "shop.sql").read_text("utf-8"))
        for table in ("products", "salespeople", "orders"):
            # Text spares Python the making of dates and decimals; SQLite converts to each column's type.
            rows = db.execute(f"select columns(*)::text from world.{table}").fetchall()
            placeholders = ", ".join("?" for _ in rows[0])
            shop.executemany(f"insert into {table} values ({placeholders})", rows)


def _fill_staging(db: duckdb.DuckDBPyConnection) -> None:
    for (table,) in db.execute("show tables from world").fetchall():
        wanted = db.execute(f"select column_name from duckdb_columns where table_name = 'stg_{table}'")
        columns = ", ".join(name for (name,) in wanted.fetchall())
        if columns:
            db.execute(f"insert into stg_{table} by name select {columns} from world.{table}")


def _write_export(db: duckdb.DuckDBPyConnection, path: Path, last_day: date) -> None:
    """Write the CSV file as a German Excel saves it, with a title above the header."""
    rows = db.execute("select day, region, orders, revenue from mart_daily_sales order by all").fetchall()
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        sheet = csv.writer(file, delimiter=";")
        sheet.writerow([f"Revenue by region up to {last_day:%d.%m.%Y}", "", "", ""])
        sheet.writerow(["", "", "", ""])
        sheet.writerow(["Day", "Region", "Orders", "Revenue"])
        for day, region, orders, revenue in rows:
            sheet.writerow([f"{day:%d.%m.%Y}", region, orders, f"{revenue:,}".translate(GERMAN_NUMBERS)])
