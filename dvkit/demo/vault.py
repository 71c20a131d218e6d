"""A small Data Vault with its staging area, and five faults planted in the last day's load."""

from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

import duckdb

from dvkit.demo.folder import SUITE, open_demo_folder

PROJECT = Path(__file__).with_name("vault_project")
LOAD = PROJECT / "load.sql"
DATABASE = "vault.duckdb"


def build(folder: str | Path | None = None, last_day: date | None = None) -> Path:
    """Build the vault in `folder`, loaded up to `last_day` (yesterday), and return its suite file.

    No file that you put or changed there is replaced.
    """
    last_day = last_day or datetime.now(UTC).date() - timedelta(days=1)
    with open_demo_folder(folder, ".dvkit-demo-vault.json") as demo:
        demo.refuse_foreign_files([SUITE, DATABASE])
        demo.copy(PROJECT, [SUITE])
        demo.rebuild_if_stale([DATABASE], last_day, [LOAD], partial(_load, last_day=last_day))
        return demo.folder / SUITE


def _load(path: Path, last_day: date) -> None:
    with duckdb.connect(path) as db:
        db.execute(f"create temp macro last_day() as date '{last_day}'")
        db.execute(LOAD.read_text("utf-8"))
