"""The sample shop's folder: its suite, its ETL scripts and its data."""

from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from dvkit.demo.data import make_data
from dvkit.demo.ledger import SUITE, opened

HERE = Path(__file__).parent
PROJECT = HERE / "project"
TIMEZONE = "Europe/Berlin"
ETL = sorted(f"etl/{script.name}" for script in PROJECT.glob("etl/*.sql"))
DATA = ["shop.sqlite", "warehouse.duckdb", "exports/finance.csv"]


def build(folder: str | Path | None = None, last_day: date | None = None) -> Path:
    """Build the demo in `folder`, with data up to `last_day` (yesterday), and return its suite file.

    The data is made again only when the day or an ETL script has changed. Edits to the suite and to the
    scripts are kept, and a file that the demo did not write is never replaced. Without a folder, a
    temporary one lasts as long as the process.
    """
    last_day = last_day or datetime.now(ZoneInfo(TIMEZONE)).date() - timedelta(days=1)
    with opened(folder, ".dvkit-demo.json") as ledger:
        ledger.refuse_strangers([SUITE, *ETL, *DATA])
        ledger.copy(PROJECT, [SUITE, *ETL])
        etl = [ledger.folder / name for name in ETL]
        scripts = [HERE / "world.sql", HERE / "shop.sql", *etl]
        ledger.renew(DATA, last_day, scripts, partial(make_data, etl=etl, last_day=last_day))
        return ledger.folder / SUITE
