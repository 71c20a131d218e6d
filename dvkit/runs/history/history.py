"""A suite's history, as the rest of dvkit and its users see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any

from dvkit.checks.base.finding import Status
from dvkit.runs.history import queries, schema
from dvkit.runs.history.accepting import accept
from dvkit.runs.history.address import Address
from dvkit.runs.history.keys import Keys
from dvkit.runs.history.owner import Owner
from dvkit.runs.history.saving import add_run
from dvkit.runs.history.store import Store
from dvkit.runs.history.values import dumps, loads, storable
from dvkit.runs.moment import date_and_until

if TYPE_CHECKING:
    import pandas as pd

    from dvkit.runs.suite import Suite


@dataclass(frozen=True)
class PastRun:
    """A run as history keeps it. One that died before any result has no `counts`; `verdict` says why."""

    number: int
    date: date
    started: datetime
    seconds: float
    status: Status
    verdict: str
    counts: dict[Status, int]
    whole: bool
    """Whether it was a run of all the suite's checks."""


class History:
    """What a suite's recorded runs found. Reading creates nothing; any fault is a `DvkitError`."""

    def __init__(self, suite: "Suite") -> None:
        self.suite = suite
        self.address = Address.of(suite.history, suite.folder)
        self.keys = Keys(suite.selected_from or suite.checks, suite.folder, suite.window)
        owner = Owner(suite, self.address, self.keys) if suite.path else None
        self.store = Store(self.address, storable(suite.name), suite.path, owner)

    def frame(self, since: date | str | None = None, until: date | str | None = None) -> "pd.DataFrame":
        """One row for each check and window, oldest first, from `since` to `until`, both included."""
        from dvkit.runs.history.frames import frame

        return frame(self, self.day(since) if since else None, self.day(until) if until else None)

    def runs(self, since: date | None = None) -> list[PastRun]:
        """Every run for a date from `since` on, reruns too, in the order in which they ended."""
        return [
            PastRun(r.number, r.date, r.started, r.seconds, r.status, r.verdict, loads(r.counts), r.whole)
            for r in queries.runs(self.store, since)
        ]

    def record_failure(self, day: date, reason: str, started: datetime | None = None) -> None:
        """Keep that a run died before it had results. Those of an earlier run for the date stay."""
        now = datetime.now(UTC)
        times = {"date": day, "started": started or now, "seconds": (now - (started or now)).total_seconds()}
        with self.store.writing() as writer:
            add_run(
                self.store, writer, status="error", verdict=storable(reason), counts="{}", whole=True, **times
            )

    def notes(self) -> dict[str, Any]:
        """What `keep_notes` was given: for each listener, what they have been told."""
        return queries.notes(self.store)

    def keep_notes(self, notes: Mapping[str, Any]) -> None:
        """Set these notes, all or none."""
        with self.store.writing() as writer:
            writer.replace(schema.notes, [{"name": name, "note": dumps(n)} for name, n in notes.items()])

    def accept(self, name: str, date: date | str | None = None) -> list[str]:
        """Take a check's changed schema, or its flagged day, as right. Says what was accepted."""
        return accept(self, name, self.day(date) if date else None)

    def day(self, given: date | str) -> date:
        """A date as users write it, in the suite's zone."""
        return date_and_until(given, None, self.suite.scope().now)[0]

    def close(self) -> None:
        """Let go of the connection. The next use opens another."""
        self.store.close()

    def __repr__(self) -> str:
        return f"History({self.suite.name}: {self.address})"
