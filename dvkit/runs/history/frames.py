"""History as a DataFrame."""

from datetime import date
from typing import TYPE_CHECKING

import pandas as pd

from dvkit.runs.history import queries
from dvkit.runs.history.values import loads, read

if TYPE_CHECKING:
    from dvkit.runs.history.history import History

_STORED_AS = {
    "date": "date",
    "name": "name",
    "check": "kind",
    "table": "table_name",
    "status": "status",
    "value": "value",
    "message": "message",
    "why": "why",
    "causes": "causes",
    "details": "figures",
    "start": "window_start",
    "end": "window_end",
    "seconds": "seconds",
    "key": "check_key",
}


def frame(history: "History", since: date | None, until: date | None) -> pd.DataFrame:
    rows = queries.results(history.store, [*_STORED_AS.values(), "value_type"], since, until)
    found = pd.DataFrame([row[:-1] for row in rows], columns=list(_STORED_AS))
    return found.assign(
        date=pd.to_datetime(found["date"]),
        # As objects, exact counts and decimals do not become floats beside the shares.
        value=pd.Series([read(row.value, row.value_type) for row in rows], dtype=object),
        causes=pd.Series([loads(row.causes or "[]") for row in rows], dtype=object),
        details=pd.Series([loads(row.figures or "{}") for row in rows], dtype=object),
        **{
            c: pd.to_datetime(found[c], utc=True).dt.tz_convert(history.suite.timezone)
            for c in ("start", "end")
        },
    )
