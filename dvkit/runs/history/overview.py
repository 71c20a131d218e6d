"""The last weeks of a suite, summed up for the status page."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from dvkit import formatting
from dvkit.checks.base.finding import WORST_FIRST, Status, worst
from dvkit.runs.history import queries
from dvkit.runs.history.history import History, PastRun
from dvkit.runs.history.values import read
from dvkit.runs.verdict import Outcome, tone, verdict
from dvkit.tables.window import DAY

DAYS_SHOWN = 35
MAX_LISTED = 10
_COLUMNS = ["date", "check_key", "name", "status", "value", "value_type", "message", "seconds"]
_COLUMNS += ["run", "kind", "table_name", "window_end"]
_RANK = {status: rank for rank, status in enumerate(WORST_FIRST)}


@dataclass
class Overview:
    runs: list[PastRun]
    days: list[date] = field(default_factory=list)
    """Ending on the last date that was run, short of any that a slip of the pen put in the future."""
    checks: dict[str, dict[date, Any]] = field(default_factory=dict)
    """For each check, its worst result of each day, oldest first."""
    has_file: bool = True
    """Only of a suite with a file does history know which runs were whole."""

    @classmethod
    def of(cls, history: History) -> "Overview":
        last = queries.last_date(history.store, history.day("today"))
        if not last:
            return cls([])
        days = [last - back * DAY for back in reversed(range(DAYS_SHOWN))]
        checks: dict[str, dict[date, Any]] = {}
        for row in queries.results(history.store, _COLUMNS, days[0], last):
            rows = checks.setdefault(row[1], {})
            if row[0] not in rows or _RANK[row.status] <= _RANK[rows[row[0]].status]:
                rows[row[0]] = row
        return cls(history.runs(days[0]), days, checks, bool(history.suite.path))

    def on(self, day: date) -> list[Any]:
        return [rows[day] for rows in self.checks.values() if day in rows]

    def last_whole_run(self, day: date | None = None) -> PastRun | None:
        """Of that date, or of the latest that has one."""
        runs = (run for run in self.runs if run.whole and day in (None, run.date))
        return max(runs, key=lambda run: (run.date, run.number), default=None)

    def status(self, day: date) -> Status | None:
        if self.death(day):
            return "error"
        return worst(row.status for row in rows) if (rows := self.on(day)) else None

    def is_partial(self, day: date) -> bool:
        return self.has_file and not self.last_whole_run(day)

    def tone(self, day: date) -> str | None:
        """The status whose colour the day takes."""
        status = self.status(day)
        return status and tone(status, self.is_partial(day))

    def verdict(self, day: date) -> str:
        """From the results as they stand, since a rerun of some checks may have changed them."""
        if death := self.death(day):
            return f"The numbers for {day} could not be checked: {death}"
        whole_run = self.last_whole_run(day)
        if whole_run and all(row.run == whole_run.number for row in self.on(day)):
            # Only the run itself knew which tables it covered.
            return whole_run.verdict
        outcomes = [Outcome(r.status, r.kind, r.table_name, r.window_end is not None) for r in self.on(day)]
        omission = "no run covered the whole suite" if self.is_partial(day) else ""
        return verdict(day, outcomes, omission)

    def deciding(self, day: date) -> list[Any]:
        """The results that give the day its status, of the latest run that has any."""
        status = self.status(day)
        rows = [row for row in self.on(day) if row.status == status]
        latest = max((row.run for row in rows), default=None)
        return [row for row in rows if row.run == latest]

    def death(self, day: date) -> str | None:
        """Why the day's last whole run gave no result, if so."""
        run = self.last_whole_run(day)
        return run.verdict if run and not run.counts else None

    def pending(self) -> dict[date, str]:
        """The dates that still wait for data, each with what it waits for."""
        return {day: row.message for day in self.days for row in self.on(day) if row.status == "pending"}

    def slowest(self) -> list[Any]:
        return sorted(self.on(self.days[-1]), key=lambda row: -row.seconds)[:MAX_LISTED]

    def recurring_errors(self) -> list[tuple[str, list[date], list[str]]]:
        """Each error of more than one day, with its days and its checks, the most frequent first."""
        met = [(run.verdict, run.date, "the whole run") for run in self.runs if not run.counts]
        rows = (row for rows in self.checks.values() for row in rows.values() if row.status == "error")
        errors: dict[str, tuple[set[date], Counter[str]]] = {}
        for message, day, name in [*met, *((row.message, row.date, row.name) for row in rows)]:
            days, names = errors.setdefault(message, (set(), Counter()))
            days.add(day)
            names[name] += 1
        found = [(text, sorted(days), list(names)) for text, (days, names) in errors.items() if len(days) > 1]
        return sorted(found, key=lambda error: -len(error[1]))[:MAX_LISTED]

    def calendar(self) -> list[list[Any]]:
        """For each check: its name, a rank and a figure for each day, its last figure and last message."""
        lines = []
        for rows in sorted(self.checks.values(), key=self._urgency):
            last = rows[max(rows)]
            ranks = "".join(str(_RANK[rows[day].status]) if day in rows else " " for day in self.days)
            figures = [_plotted(rows[day]) if day in rows else None for day in self.days]
            shown = formatting.number(read(last.value, last.value_type))
            lines.append([last.name, ranks, figures, shown, formatting.clipped(last.message)])
        return lines

    def _urgency(self, rows: dict[date, Any]) -> tuple[int, int, str]:
        today, last = rows.get(self.days[-1]), rows[max(rows)]
        troubled_days = sum(row.status not in ("pass", "skip") for row in rows.values())
        return min(_RANK[today.status], _RANK["pass"]) if today else len(_RANK), -troubled_days, last.name


def _plotted(row: Any) -> float | None:
    value = read(row.value, row.value_type)
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    return float(f"{value:.12g}") if isinstance(value, float | Decimal) and math.isfinite(value) else None
