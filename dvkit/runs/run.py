"""The results of one run of a suite."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from dvkit.checks.base.finding import WORST_FIRST, Status, worst
from dvkit.errors import DvkitError, suggestion
from dvkit.runs.formats import to_json, to_junit
from dvkit.runs.jobs import tables_read_by
from dvkit.runs.record import RunRecord, exit_status_of
from dvkit.runs.result import Result, raise_for
from dvkit.runs.verdict import TableCoverage, omission_of, tone, verdict
from dvkit.shown import Shown

if TYPE_CHECKING:
    import pandas as pd

    from dvkit.views.explorer.run_explorer import RunExplorer

FRAME_COLUMNS = ["name", "check", "table", "status", "value", "message", "why", "start", "end", "seconds"]


@dataclass(frozen=True, repr=False, eq=False)
class Run(Shown):
    """The results of one run of a suite, in the suite's order. `run["name"]` or `run[0]` gives one.

    Attributes:
        verdict: One sentence that says whether the data can be trusted.
        status: The worst status among the results.
        ok: False if a check failed or could not run.
        results: One `Result` for each check, or for each of its parts.
        suite: The suite's name.
        date: The date that was checked; of a period, the last.
        period: The period that the run was asked for, such as `2026-02`, if any.
        started: When the run began.
        seconds: How long it took.
        left_out: The names of the checks that were not selected.
        unchecked_tables: The names under `tables:` that no check reads.

    Example:
        run = dv.Suite.load("dvkit.yml").run("2026-03-11")
        print(run.verdict)
        run.worst_first()[0].rows()
        run.raise_for_status()
    """

    suite: str
    date: date
    results: list[Result] = field(default_factory=list)
    started: datetime | None = None
    seconds: float = 0
    left_out: tuple[str, ...] = ()
    """The names of the suite's checks that were not run, where only some were selected."""
    unchecked_tables: tuple[str, ...] = ()
    """The names under `tables:` that no check of the suite reads."""
    period: str | None = None

    @property
    def ok(self) -> bool:
        """False if a check failed or could not run. `bool(run)` is the same."""
        return all(result.ok for result in self.results)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def status(self) -> Status:
        """The worst among the results."""
        return worst(result.status for result in self.results)

    @property
    def verdict(self) -> str:
        """One sentence that says whether the data can be trusted."""
        outcomes = [result.outcome for result in self.results]
        coverage = TableCoverage(len(self.examined_tables), self.unchecked_tables)
        return verdict(self._time_judged, outcomes, omission_of(self.left_out), coverage)

    @property
    def _time_judged(self) -> str:
        """The run's date, unless all its dated results are of one calendar period."""
        of_date = [result for result in self.results if result.date in (None, self.date)]
        windows = [result.window for result in of_date if result.window]
        if windows and all(window.calendar and window == windows[0] for window in windows):
            return self.period or str(windows[0])
        return self.period or str(self.date)

    @property
    def examined_tables(self) -> tuple[str, ...]:
        """The names of the tables that the run's checks looked at."""
        names = {result.table for result in self.results if result.table}
        checks = {id(result.check): result.check for result in self.results if result.check}
        names.update(table.name for table in tables_read_by(checks.values()))
        return tuple(sorted(names))

    @property
    def tone(self) -> str:
        """The status whose colour the verdict takes."""
        return tone(self.status, bool(self.left_out))

    def worst_first(self) -> list[Result]:
        """The results sorted by status, and then by how much of the data is affected."""
        return sorted(self.results, key=lambda result: (WORST_FIRST.index(result.status), -result.impact))

    def exit_status(self, strict: bool = False) -> int:
        """0 if nothing failed, 1 if a check did, 2 if something could not run.

        Args:
            strict: Count a warning, and a skipped or pending check, as a failure.
        """
        return exit_status_of((result.status for result in self.results), strict)

    def raise_for_status(self) -> None:
        """Raise `ChecksFailed` if a check failed or could not run."""
        raise_for(self.results)

    def to_record(self) -> RunRecord:
        """What was found, as plain data without the checks and their evidence."""
        return RunRecord(
            suite=self.suite,
            date=self.date,
            period=self.period,
            status=self.status,
            verdict=self.verdict,
            left_out=list(self.left_out),
            unchecked_tables=list(self.unchecked_tables),
            results=[result.to_record() for result in self.results],
        )

    def to_dict(self) -> dict[str, Any]:
        """The run as the JSON holds it."""
        return self.to_record().to_dict()

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame with one row for each result."""
        import pandas as pd

        rows = [result.to_dict() | {"why": " ".join(result.why)} for result in self.results]
        frame = pd.DataFrame(rows, columns=FRAME_COLUMNS)
        # As objects, exact counts and decimals do not become floats beside the shares.
        return frame.assign(value=pd.Series([result.value for result in self.results], dtype=object))

    def to_json(self) -> str:
        """The run as JSON, in which decimals keep every digit."""
        return to_json(self.to_dict())

    def to_junit(self, strict: bool = False) -> str:
        """The run as JUnit XML, with one test case for each result.

        Args:
            strict: Count a warning, and a skipped or pending check, as a failure.
        """
        return to_junit(self.suite, self.results, self.seconds, strict)

    def explore(self) -> "RunExplorer":
        """Browse the results with widgets, and drill into any of them."""
        from dvkit.views.explorer.run_explorer import RunExplorer

        return RunExplorer(self)

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, which: int | str) -> Result:
        """The result at a position, or of a name. For a check with several parts, the worst of them."""
        if not isinstance(which, str):
            return self.results[which]
        results = self.worst_first()
        exact = [result for result in results if result.name == which]
        found = exact or [result for result in results if result.name.startswith(f"{which}: ")]
        if not found:
            hint = suggestion(which, [result.name for result in self.results])
            raise DvkitError(f"No result is named {which}. {hint}")
        return found[0]

    def _ipython_key_completions_(self) -> list[str]:
        return [result.name for result in self.results]

    def __repr__(self) -> str:
        problems = [repr(result) for result in self.worst_first() if result.status != "pass"]
        return "\n".join([self.verdict, *problems])
