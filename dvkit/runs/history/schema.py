"""The stored format. Any change here needs a new VERSION, and must still open every earlier one."""

from typing import NamedTuple

VERSION = 1
WHOLE_DAYS = "-"
"""The slot of a window of days. It is not empty, which some databases take for NULL."""

NAME, KEY, WORD, TEXT = "VARCHAR(255)", "VARCHAR(32)", "VARCHAR(16)", "TEXT"
INTEGER, DOUBLE, BOOLEAN, DATE = "INTEGER", "DOUBLE", "BOOLEAN", "DATE"
INSTANT = "DATETIME"
"""In UTC and without a zone, which every database can sort."""


class Layout(NamedTuple):
    """A table's columns with their types, as SQLite spells those."""

    name: str
    key: dict[str, str]
    others: dict[str, str]

    @property
    def columns(self) -> dict[str, str]:
        return {"suite": NAME, **self.key, **self.others}


FORMAT = "dvkit_format"
"""Its one row holds the `version`. All other tables have the `suite` first in their key."""
runs = Layout(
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
results = Layout(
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
# Were the suite first in it, SQLite would read all of the index to find one date.
INDEX, INDEXED = "dvkit_results_by_check", ("check_key", "suite", "date", "slot", "status")
memos = Layout("dvkit_memos", {"check_key": KEY, "date": DATE}, {"memo": TEXT})
baselines = Layout("dvkit_baselines", {"check_key": KEY}, {"memo": TEXT})
accepted = Layout("dvkit_accepted", {"check_key": KEY, "date": DATE}, {"accepted_at": INSTANT})
examined = Layout("dvkit_examined", {"check_key": KEY, "window_end": INSTANT}, {})
notes = Layout("dvkit_notes", {"name": KEY}, {"note": TEXT})

TABLES = (runs, results, memos, baselines, accepted, examined, notes)
TYPES = {name: kind for table in TABLES for name, kind in table.columns.items()}
