"""The last weeks of a suite's history, summed up for the status page."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from dvkit import formatting
from dvkit.checks.base.finding import WORST_FIRST, Status, worst
from dvkit.runs.history import queries, schema
from dvkit.runs.history.database import Row
from dvkit.runs.history.history import History, PastRun
from dvkit.runs.history.values import decode, loads
from dvkit.runs.key_figure import KeyFigure, key_figure
from dvkit.runs.verdict import Outcome, tone, verdict
from dvkit.tables.window import DAY

DAYS_SHOWN = 35
MAX_LISTED = 10
_COLUMNS = (
    "date",
    "check_key",
    "name",
    "status",
    "value",
    "value_type",
    "message",
    "seconds",
    "run",
    "kind",
    "table_name",
    "window_end",
    "figures",
)
_TROUBLE_WORDS = {"error": "Unable to run", "fail": "Failing", "warn": "Warning"}
# The worst status has rank 0.
_RANK = {status: rank for rank, status in enumerate(WORST_FIRST)}


@dataclass
class HistoryOverview:
    """A suite's recent runs and results."""

    runs: list[PastRun]
    days: list[date] = field(default_factory=list)
    """Oldest first, ending on the last date that was run. Runs for future dates are ignored."""
    checks: dict[str, dict[date, Row]] = field(default_factory=dict)
    """For each check's key, its worst result of each day, oldest first."""
    has_file: bool = True
    """Whether the suite has a file. Only then does history know which runs were whole."""

    @classmethod
    def of(cls, history: History) -> "HistoryOverview":
        """Read the overview from a suite's history."""
        last_day = queries.last_date(history.store, schema.runs, history.parse_date("today"))
        if not last_day:
            return cls([])
        days = [last_day - back * DAY for back in reversed(range(DAYS_SHOWN))]
        checks: dict[str, dict[date, Row]] = {}
        for row in queries.results(history.store, _COLUMNS, days[0], last_day):
            by_day = checks.setdefault(row.check_key, {})
            if row.date not in by_day or _RANK[row.status] <= _RANK[by_day[row.date].status]:
                by_day[row.date] = row
        return cls(history.runs(days[0]), days, checks, has_file=bool(history.store.suite_file))

    def on(self, day: date) -> list[Row]:
        """Each check's worst result of the day."""
        return [by_day[day] for by_day in self.checks.values() if day in by_day]

    def last_whole_run(self, day: date | None = None) -> PastRun | None:
        """The last run of all the checks for that date, or for the latest date that has one."""
        runs = (run for run in self.runs if run.whole and day in (None, run.date))
        return max(runs, key=lambda run: (run.date, run.number), default=None)

    def run_error(self, day: date) -> str | None:
        """Why the day's last whole run gave no result, if it gave none."""
        run = self.last_whole_run(day)
        return run.verdict if run and not run.counts else None

    def status(self, day: date) -> Status | None:
        """The day's worst status, or None if it was not run."""
        if self.run_error(day):
            return "error"
        rows = self.on(day)
        return worst(row.status for row in rows) if rows else None

    def is_partial(self, day: date) -> bool:
        """Whether no run for the day had all the suite's checks."""
        return self.has_file and not self.last_whole_run(day)

    def tone(self, day: date) -> str | None:
        """The status whose colour the day takes."""
        status = self.status(day)
        return tone(status, self.is_partial(day)) if status else None

    def verdict(self, day: date) -> str:
        """The verdict on the results as they stand, since a rerun of some checks may have changed them."""
        error = self.run_error(day)
        if error:
            return f"The numbers for {day} could not be checked: {error}"
        rows = self.on(day)
        whole_run = self.last_whole_run(day)
        if whole_run and all(row.run == whole_run.number for row in rows):
            # Only the run itself knew which tables it covered.
            return whole_run.verdict
        outcomes = [Outcome(row.status, row.kind, row.table_name, row.window_end is not None) for row in rows]
        omission = "no run covered the whole suite" if self.is_partial(day) else ""
        return verdict(day, outcomes, omission)

    def deciding(self, day: date) -> list[Row]:
        """The results that give the day its status, from the latest run that has any."""
        status = self.status(day)
        rows = [row for row in self.on(day) if row.status == status]
        latest_run = max((row.run for row in rows), default=None)
        return [row for row in rows if row.run == latest_run]

    def pending(self) -> dict[date, str]:
        """The dates that still wait for data, each with what it waits for."""
        return {day: row.message for day in self.days for row in self.on(day) if row.status == "pending"}

    def slowest(self) -> list[Row]:
        """The results of the last day that took longest."""
        return sorted(self.on(self.days[-1]), key=lambda row: -row.seconds)[:MAX_LISTED]

    def recurring_errors(self) -> list[tuple[str, list[date], list[str]]]:
        """Each error of more than one day, with its days and its checks, the most frequent first."""
        occurrences = [(run.verdict, run.date, "the whole run") for run in self.runs if not run.counts]
        for by_day in self.checks.values():
            errors = [row for row in by_day.values() if row.status == "error"]
            occurrences += [(row.message, row.date, row.name) for row in errors]

        days: dict[str, set[date]] = {}
        names: dict[str, Counter[str]] = {}
        for message, day, name in occurrences:
            days.setdefault(message, set()).add(day)
            names.setdefault(message, Counter())[name] += 1
        recurring = [message for message in days if len(days[message]) > 1]
        recurring.sort(key=lambda message: -len(days[message]))
        return [(message, sorted(days[message]), list(names[message])) for message in recurring[:MAX_LISTED]]

    def calendar(self) -> list[dict[str, Any]]:
        """The data for the page's script: one line for each check, the most urgent first."""
        return [self._calendar_line(by_day) for by_day in sorted(self.checks.values(), key=self._urgency)]

    def _calendar_line(self, by_day: dict[date, Row]) -> dict[str, Any]:
        """The check's name and key, and for each day a rank, a figure, its text and a message."""
        last = by_day[max(by_day)]
        rows = [by_day.get(day) for day in self.days]
        figures = [_key_figure(row) if row else KeyFigure(None, "") for row in rows]
        return {
            "name": last.name,
            "key": last.check_key,
            "ranks": "".join(str(_RANK[row.status]) if row else " " for row in rows),
            "figures": [_plottable(figure.value) for figure in figures],
            "texts": [figure.text for figure in figures],
            "messages": [_message(row, is_last=row is last) for row in rows],
            "last": self.days.index(last.date),
            "since": self._trouble_since(by_day),
        }

    def _trouble_since(self, by_day: dict[date, Row]) -> str:
        """`Failing since 2026-03-09` while the check is in trouble. Only a pass ends trouble."""
        last = by_day[max(by_day)]
        if last.status not in _TROUBLE_WORDS:
            return ""
        last_pass = max((day for day, row in by_day.items() if row.status == "pass"), default=date.min)
        first = min(day for day, row in by_day.items() if day > last_pass and row.status in _TROUBLE_WORDS)
        may_be_older = first == self.days[0]
        return f"{_TROUBLE_WORDS[last.status]} since {first}{' or before' if may_be_older else ''}"

    def _urgency(self, by_day: dict[date, Row]) -> tuple[int, int, str]:
        """A sort key: the status on the last day, then the number of days in trouble, then the name."""
        current = by_day.get(self.days[-1])
        rank = min(_RANK[current.status], _RANK["pass"]) if current else len(_RANK)
        troubled_days = sum(row.status not in ("pass", "skip") for row in by_day.values())
        return rank, -troubled_days, by_day[max(by_day)].name


def _key_figure(row: Row) -> KeyFigure:
    # Parsing every row's figures would be slow, and only a reconciliation needs them.
    has_totals = row.figures and '"totals"' in row.figures
    totals = loads(row.figures).get("totals", {}) if has_totals else {}
    return key_figure(row.kind, row.status, decode(row.value, row.value_type), totals)


def _message(row: Row | None, is_last: bool) -> str:
    """Earlier passes go without, which keeps the page small."""
    if row and (is_last or row.status != "pass"):
        return formatting.clipped(row.message)
    return ""


def _plottable(value: Any) -> float | None:
    """The value if it is a finite number, with no more digits than a chart needs."""
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    if isinstance(value, float | Decimal) and math.isfinite(value):
        return float(f"{value:.12g}")
    return None
