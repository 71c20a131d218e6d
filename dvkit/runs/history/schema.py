"""The stored format. Any change here needs a new VERSION, and must still open every earlier one."""

from typing import NamedTuple

VERSION = 2
WHOLE_DAYS = "-"
"""The slot of a window of days. It is not empty, which some databases take for NULL."""

# The types of the columns, as SQLite writes them.
NAME = "VARCHAR(255)"
KEY = "VARCHAR(32)"
WORD = "VARCHAR(16)"
TEXT = "TEXT"
INTEGER = "INTEGER"
DOUBLE = "DOUBLE"
BOOLEAN = "BOOLEAN"
DATE = "DATE"
INSTANT = "DATETIME"
"""In UTC and without a zone, which every database can sort."""


class HistoryTable(NamedTuple):
    """A stored table: the columns of its primary key after `suite`, and its others, with their types."""

    name: str
    key: dict[str, str]
    others: dict[str, str]
    since: int = 1
    """The first format that has it."""

    @property
    def columns(self) -> dict[str, str]:
        return {"suite": NAME, **self.key, **self.others}


FORMAT = "dvkit_format"
"""Its one row holds the `version`. All other tables have the `suite` first in their key."""
runs = HistoryTable(
    "dvkit_runs",
    {"number": INTEGER},
    {
        "date": DATE,
        "started": INSTANT,
        "seconds": DOUBLE,
        "status": WORD,
        "verdict": TEXT,
        "counts": TEXT,
        "whole": BOOLEAN,
        "file": TEXT,
    },
)
# The key starts with the date so that a run appends; the index serves the look back along one check.
results = HistoryTable(
    "dvkit_results",
    {"date": DATE, "slot": KEY, "check_key": KEY},
    {
        "run": INTEGER,
        "name": TEXT,
        "kind": TEXT,
        "table_name": TEXT,
        "follows": TEXT,
        "window_start": INSTANT,
        "window_end": INSTANT,
        "status": WORD,
        "value": TEXT,
        "value_type": WORD,
        "message": TEXT,
        "why": TEXT,
        "causes": TEXT,
        "figures": TEXT,
        "seconds": DOUBLE,
    },
)
INDEX = "dvkit_results_by_check"
# If the suite came first, SQLite would read the whole index to find one date.
INDEXED = ("check_key", "suite", "date", "slot", "status")
memos = HistoryTable("dvkit_memos", {"check_key": KEY, "date": DATE}, {"memo": TEXT})
baselines = HistoryTable("dvkit_baselines", {"check_key": KEY}, {"memo": TEXT})
accepted = HistoryTable("dvkit_accepted", {"check_key": KEY, "date": DATE}, {"accepted_at": INSTANT})
examined = HistoryTable("dvkit_examined", {"check_key": KEY, "window_end": INSTANT}, {})
notes = HistoryTable("dvkit_notes", {"name": KEY}, {"note": TEXT})
series = HistoryTable("dvkit_series", {"series": KEY}, {"date": DATE, "note": TEXT}, since=2)
figures = HistoryTable(
    "dvkit_figures", {"series": KEY, "date": DATE}, {"read_on": DATE, "figures": TEXT}, since=2
)

TABLES = (runs, results, memos, baselines, accepted, examined, notes, series, figures)
TYPES = {name: kind for table in TABLES for name, kind in table.columns.items()}
