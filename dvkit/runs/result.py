"""One check's outcome, with a handle on the evidence for more."""

from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from dvkit.analysis.diagnosis.diagnose import diagnose
from dvkit.analysis.diagnosis.remarks import Age
from dvkit.analysis.evidence.base import Evidence
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.errors import ChecksFailed, DvkitError
from dvkit.query.scanner import Scanner
from dvkit.runs.record import ResultRecord
from dvkit.runs.verdict import Outcome
from dvkit.shown import Shown, forward
from dvkit.tables.rows import Rows
from dvkit.tables.window import Window

if TYPE_CHECKING:
    import datetime as dt
    from pathlib import Path

    import pandas as pd
    from plotly.graph_objects import Figure

    from dvkit.analysis.causes import Cause

T = TypeVar("T")
NOT_OK = ("fail", "error")
UNASKED = ("has_rows", "dated", "sensitive")


class Statements(list[str]):
    """SQL statements, which print as a script for any client."""

    def __str__(self) -> str:
        return "\n\n".join(f"{statement};" for statement in self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Finding, Shown):
    """What one check found: `status`, `message`, `value`, `details`, `sample`, `causes` and `sql`.

    Look further with `explain()`, `rows()`, `plot()` and `explore()`.
    """

    name: str
    kind: str
    """The check's name in YAML, or `has_rows`, `dated` or `sensitive` for the results that come unasked."""
    table: str | None = None
    check: Check | None = None
    window: Window | None = None
    causes: tuple["Cause", ...] = ()
    why: tuple[str, ...] = ()
    """Plain sentences: the causes, since when, and what the fault looks like."""
    ages: tuple[Age, ...] = ()
    """What those of them that date the fault say of it."""
    sql: Statements = field(default_factory=Statements)
    seconds: float = 0
    after: str | None = None
    """The name of the check whose failure made this one run."""
    upstream: str | None = None
    """The name of a failure earlier in the pipeline, from which this one may follow."""
    date: "dt.date | None" = None
    """The date that was judged: the run's, or with `recheck` an earlier one."""
    key: str | None = None
    """The same for this check in every run; history keeps it under this key."""
    change: Literal["new", "still", "recovered"] | None = None
    """Against the check's earlier windows in history."""
    since: "dt.date | None" = None
    """The first date of the trouble, where it is new or still there."""
    related: tuple["Result", ...] = ()
    """The other results of `check.run()`: further parts, follow-ups and those that came unasked."""
    scanner: Scanner = field(default_factory=Scanner)
    """Holds what has been fetched for this result, so that a second look costs no query."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def ok(self) -> bool:
        """False if this result, or a related one, failed or could not run. `bool(result)` is the same."""
        return not any(result.status in NOT_OK for result in (self, *self.related))

    def __bool__(self) -> bool:
        return self.ok

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.status, self.kind, self.table, self.window is not None)

    @property
    def start(self) -> "dt.datetime | None":
        return self.window.start if self.window else None

    @property
    def end(self) -> "dt.datetime | None":
        return self.window.end if self.window else None

    @property
    def tags(self) -> tuple[str, ...]:
        return self.check.tags if self.check else ()

    @property
    def news(self) -> str | None:
        """`new`, `still failing since Tuesday 2026-03-10` or `recovered`."""
        if self.change == "new" and any(age.kind == "old" for age in self.ages):
            # History sees it for the first time, but the data show that it is older.
            return None
        doing = {"warn": "warning", "error": "unable to run"}.get(self.status, "failing")
        return f"still {doing} since {self.since:%A %Y-%m-%d}" if self.change == "still" else self.change

    def ask(self, job: Awaitable[T]) -> T:
        """Run a coroutine of the evidence, such as `result.evidence.timeline()`."""
        return self.scanner.complete(job)

    @property
    def lacks_evidence(self) -> bool:
        """Whether a user's own check judged its data, but gave no evidence to look into."""
        if self.evidence or not self.check or self.status not in ("pass", "warn", "fail"):
            return False
        return not type(self.check).__module__.startswith("dvkit.")

    def require_evidence(self) -> Evidence:
        if self.lacks_evidence:
            raise DvkitError(
                f"{type(self.check).__name__} gives no evidence, so it has no causes, rows or chart. Add it "
                'to the finding: dv.Finding(..., evidence=dv.FailingRows(rows, "the SQL for a bad row")).'
            )
        if not self.evidence:
            raise DvkitError(f"There is nothing more to look at: {self.message}")
        return self.evidence

    def explain(self, dimensions: list[str] | None = None) -> list["Cause"]:
        """The segments that account for the result, best first; none where no segment stands out."""
        if self.lacks_evidence and self.status != "pass":
            self.require_evidence()
        if not self.evidence or (self.causes and not dimensions):
            return list(self.causes)
        return list(self.ask(diagnose(self.evidence, dimensions)).causes)

    def rows(self, limit: int | None = None) -> "pd.DataFrame":
        """All the offending rows, or the first `limit`, with sensitive columns masked."""
        from dvkit.query.frames import frame

        return frame(self._offending(), limit)

    def save_rows(self, path: "str | Path") -> int:
        """Write all that `rows()` gives to a `.parquet` or `.csv` file, and count the rows."""
        from dvkit.query.export import refuse_inputs, save_rows

        refuse_inputs(path, [*self.check.tables, *self.check.extra_tables] if self.check else ())
        return save_rows(self._offending(), path)

    def _offending(self) -> Rows | None:
        if not self.evidence and self.status == "pass":
            return None
        return self.ask(self.require_evidence().offending())

    def plot(self) -> "Figure":
        """The result's chart, as a plotly figure."""
        return forward("views.plots").plot(self)

    def explore(self) -> Any:
        """Drill down with widgets, from a day to a segment to its rows."""
        return forward("views.explorer").explore(self)

    def raise_for_status(self) -> None:
        """Raise `ChecksFailed` if this result, or a related one, failed or could not run."""
        raise_for([self, *self.related])

    def to_record(self) -> ResultRecord:
        """What was found, as plain data without the check and its evidence."""
        causes = [
            {"segment": c.segment, "share": c.share, "equivalent": c.equivalent, "measures": c.measures}
            for c in self.causes
        ]
        return ResultRecord(
            name=self.name,
            kind=self.kind,
            table=self.table,
            date=self.date,
            start=self.start,
            end=self.end,
            whole_table=self.outcome.is_of_whole_table,
            status=self.status,
            value=self.value,
            message=self.message,
            why=list(self.why),
            details=self.details,
            sample=self.sample,
            causes=causes,
            after=self.after,
            upstream=self.upstream,
            key=self.key,
            change=self.change,
            since=self.since,
            news=self.news,
            tags=list(self.tags),
            owner=list(self.check.owner) if self.check else [],
            impact=self.impact,
            seconds=round(self.seconds, 4),
            sql=list(self.sql),
        )

    def to_dict(self) -> dict[str, Any]:
        """The result as the JSON holds it."""
        return self.to_record().to_dict()

    def __repr__(self) -> str:
        return " ".join([f"{self.status.upper()} {self.name}: {self.message.rstrip('.')}.", *self.why])


def raise_for(results: list[Result]) -> None:
    if bad := [result for result in results if result.status in NOT_OK]:
        raise ChecksFailed("\n".join(map(repr, bad)))
