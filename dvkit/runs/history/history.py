"""A suite's history, as users and the rest of dvkit see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from dvkit.checks.base.finding import Status
from dvkit.runs.history import accepting, queries, schema
from dvkit.runs.history.database import HistoryAddress
from dvkit.runs.history.keys import Keys
from dvkit.runs.history.owner import Owner
from dvkit.runs.history.saving import save_failure
from dvkit.runs.history.store import Store
from dvkit.runs.history.values import decode, dumps, loads, storable
from dvkit.runs.moment import date_and_until, first_date
from dvkit.tables.window import Window

if TYPE_CHECKING:
    import pandas as pd

# Each column of `History.frame`, and the stored column that it comes from.
_FRAME_COLUMNS = {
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


@dataclass(frozen=True)
class PastRun:
    """A run as history keeps it. One that stopped before any result has no `counts`; `verdict` says why."""

    number: int
    date: date
    started: datetime
    seconds: float
    status: Status
    verdict: str
    counts: dict[Status, int]
    """The number of results with each status."""
    whole: bool
    """Whether it was a run of all the suite's checks."""


class History:
    """What a suite's recorded runs found. `Suite.past()` gives it.

    Reading creates nothing, and any fault is a `DvkitError`.

    Example:
        history = dv.Suite.load("dvkit.yml").past()
        history.frame(since="2026-03-01")
        history.accept("Revenue is as usual", date="2026-03-11")
    """

    def __init__(
        self, name: str, address: HistoryAddress, keys: Keys, zone: ZoneInfo, owner: Owner | None = None
    ) -> None:
        """`name` and `zone` are the suite's. Only a suite that was read from a file has an `owner`."""
        self.name = name
        self.address = address
        self.keys = keys
        self.zone = zone
        self.store = Store(address, storable(name), owner)
        self.daily = self
        """The history of the suite's ordinary runs."""
        self._owner = owner

    def of_periods_like(self, period: Window) -> "History":
        """That of the runs for such periods, kept under another name so that none passes for a day's run."""
        kind = period.unit
        if kind == "period":
            kind = f"{period.calendar.months} months" if period.calendar else f"{period.length.days} days"
        history = History(f"{self.name} (by {kind})", self.address, self.keys, self.zone, self._owner)
        history.daily = self
        return history

    def frame(self, since: date | str | None = None, until: date | str | None = None) -> "pd.DataFrame":
        """A DataFrame with one row for each check and window, oldest first.

        Args:
            since: The first date to include, such as "2026-03-01". By default the earliest.
            until: The last date to include. By default the latest.
        """
        import pandas as pd

        first = first_date(since, datetime.now(self.zone)) if since else None
        last = self.parse_date(until) if until else None
        rows = queries.results(self.store, [*_FRAME_COLUMNS.values(), "value_type"], first, last)
        frame = pd.DataFrame([row[:-1] for row in rows], columns=list(_FRAME_COLUMNS))
        return frame.assign(
            date=pd.to_datetime(frame["date"]),
            # As objects, exact counts and decimals do not become floats beside the shares.
            value=pd.Series([decode(row.value, row.value_type) for row in rows], dtype=object),
            causes=pd.Series([loads(row.causes or "[]") for row in rows], dtype=object),
            details=pd.Series([loads(row.figures or "{}") for row in rows], dtype=object),
            start=pd.to_datetime(frame["start"], utc=True).dt.tz_convert(self.zone.key),
            end=pd.to_datetime(frame["end"], utc=True).dt.tz_convert(self.zone.key),
        )

    def runs(self, since: date | None = None) -> list[PastRun]:
        """Every recorded run, reruns too, in the order in which they ended.

        Args:
            since: Leave out the runs for dates before this one.
        """
        return [
            PastRun(
                number=row.number,
                date=row.date,
                started=row.started,
                seconds=row.seconds,
                status=row.status,
                verdict=row.verdict,
                counts=loads(row.counts),
                whole=row.whole,
            )
            for row in queries.runs(self.store, since)
        ]

    def accept(self, name: str, date: date | str | None = None) -> list[str]:
        """Take a check's changed schema, or its flagged day, as right. Returns what was accepted.

        Args:
            name: The check's name or id, or a pattern such as "Revenue*".
            date: The flagged day. By default the last one.
        """
        day = self.parse_date(date) if date else None
        return accepting.accept(self.store, self.keys.checks, name, day, self.zone)

    def record_failure(self, day: date, reason: str, started: datetime | None = None) -> None:
        """Record that a run stopped before it had results. Those of an earlier run for the date stay."""
        now = datetime.now(UTC)
        started = started or now
        save_failure(self.store, day, reason, started, (now - started).total_seconds())

    def notes(self) -> dict[str, Any]:
        """The notes stored by `keep_notes`, such as what each recipient has been told."""
        return queries.notes(self.store)

    def keep_notes(self, notes: Mapping[str, Any]) -> None:
        """Store these notes by name, in one transaction."""
        rows = [{"name": name, "note": dumps(note)} for name, note in notes.items()]
        with self.store.writing() as writer:
            writer.replace(schema.notes, rows)

    def parse_date(self, given: date | str) -> date:
        """A date as users write it, such as `yesterday`, in the suite's zone."""
        day, _ = date_and_until(given, None, datetime.now(self.zone))
        return day

    def close(self) -> None:
        """Close the connection. The next use opens another."""
        self.store.close()
        self.daily.store.close()

    def __repr__(self) -> str:
        return f"History({self.name}: {self.address})"
