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
from dvkit.shown import Shown
from dvkit.tables.rows import Rows
from dvkit.tables.window import Window

if TYPE_CHECKING:
    import datetime as dt
    from pathlib import Path

    import pandas as pd
    from plotly.graph_objects import Figure

    from dvkit.analysis.causes import Cause
    from dvkit.views.explorer.result_explorer import Explorer

T = TypeVar("T")
NOT_OK = ("fail", "error")
UNASKED = ("has_rows", "dated", "sensitive", "restated")
"""The kinds of result that a run adds by itself, without a check that asks for them."""


class Statements(list[str]):
    """SQL statements, which print as a script for any client."""

    def __str__(self) -> str:
        return "\n\n".join(f"{statement};" for statement in self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Finding, Shown):
    """What one check found. It is true unless the check failed or could not run.

    Attributes:
        status: `pass`, `warn`, `fail`, `error`, `pending` or `skip`.
        message: What was found, in a sentence.
        value: The figure that was judged.
        details: Further figures, which depend on the kind of check.
        sample: A few of the rows at fault.
        causes: The segments that account for a failure, best first.
        why: The causes, since when, and what the fault looks like, in sentences.
        sql: The statements that were run.
        change: `new`, `still`, `recovered` or `accepted`, against the earlier runs in history.

    Look further with `explain()`, `rows()`, `plot()` and `explore()`.

    Example:
        result = dv.NotNull(table=orders, column="customer_id").run("2026-03-11")
        if not result:
            print(result.message)
            result.rows(limit=100)
    """

    name: str
    kind: str
    """The check's name in YAML or, if it came unasked, `has_rows`, `dated`, `sensitive` or `restated`."""
    table: str | None = None
    check: Check | None = None
    window: Window | None = None
    causes: tuple["Cause", ...] = ()
    why: tuple[str, ...] = ()
    """Plain sentences: the causes, since when, and what the fault looks like."""
    ages: tuple[Age, ...] = ()
    """The sentences of `why` that date the fault, as data."""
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
    change: Literal["new", "still", "recovered", "accepted"] | None = None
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
        """What a verdict needs to know of this result."""
        return Outcome(self.status, self.kind, self.table, self.window is not None)

    @property
    def start(self) -> "dt.datetime | None":
        """Where the window starts, or None if the whole table was examined."""
        return self.window.start if self.window else None

    @property
    def end(self) -> "dt.datetime | None":
        """The first moment after the window."""
        return self.window.end if self.window else None

    @property
    def tags(self) -> tuple[str, ...]:
        return self.check.tags if self.check else ()

    @property
    def news(self) -> str | None:
        """`new`, `still failing since Tuesday 2026-03-10`, `recovered` or `accepted`."""
        if self.change == "new" and any(age.kind == "old" for age in self.ages):
            # History sees it for the first time, but the data show that it is older.
            return None
        if self.change != "still":
            return self.change
        doing = {"warn": "warning", "error": "unable to run"}.get(self.status, "failing")
        return f"still {doing} since {self.since:%A %Y-%m-%d}"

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
        """The segments that account for the result, best first; none where no segment stands out.

        Args:
            dimensions: The columns to search. By default they are chosen for you.
        """
        if not self.evidence or (self.causes and not dimensions):
            return list(self.causes)
        return list(self.ask(diagnose(self.evidence, dimensions)).causes)

    def rows(self, limit: int | None = None) -> "pd.DataFrame":
        """The rows at fault as a DataFrame, with sensitive columns masked.

        Args:
            limit: The most rows to fetch. By default all.
        """
        from dvkit.query.frames import frame

        return frame(self._offending(limit), limit)

    def save_rows(self, path: "str | Path") -> int:
        """Write all that `rows()` gives to a `.parquet` or `.csv` file, and count the rows."""
        from dvkit.engines.workspace import workspace
        from dvkit.query.export import refuse_inputs, save_rows

        inputs = [*self.check.tables, *self.check.extra_tables] if self.check else []
        refuse_inputs(path, inputs)
        return workspace().spilling_early(lambda: save_rows(self._offending(), path))

    def _offending(self, limit: int | None = None) -> Rows | None:
        if not self.evidence and self.status == "pass":
            return None
        evidence = self.require_evidence()
        return self.ask(evidence.offending() if limit is None else evidence.first_offending(limit))

    def plot(self) -> "Figure":
        """The result's chart, as a plotly figure."""
        from dvkit.views.plots import plot

        return plot(self)

    def explore(self) -> "Explorer":
        """Drill down with widgets, from a day to a segment to its rows."""
        from dvkit.views.explorer.result_explorer import Explorer

        return Explorer(self)

    def raise_for_status(self) -> None:
        """Raise `ChecksFailed` if this result, or a related one, failed or could not run."""
        raise_for([self, *self.related])

    def to_record(self) -> ResultRecord:
        """What was found, as plain data without the check and its evidence."""
        causes = [
            {
                "segment": cause.segment,
                "share": cause.share,
                "equivalent": cause.equivalent,
                "measures": cause.measures,
            }
            for cause in self.causes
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
    """Raise `ChecksFailed` with the results that failed or could not run, if there are any."""
    problems = [result for result in results if result.status in NOT_OK]
    if problems:
        raise ChecksFailed("\n".join(map(repr, problems)))
