"""A suite: checks that run together, with their tables and settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator

from dvkit.analysis.calendar import holidays_in
from dvkit.checks.base.check import Check, Checks
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.steps import Step, Steps
from dvkit.checks.pipeline import Pipeline
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Duration, Model, Names, Zone, as_list
from dvkit.runs.history import History
from dvkit.runs.history.database import HistoryAddress
from dvkit.runs.history.figures import RunDates, StoredFigures
from dvkit.runs.history.keys import Keys
from dvkit.runs.history.owner import Owner
from dvkit.runs.history.recording import run_with_history
from dvkit.runs.jobs import tables_read_by
from dvkit.runs.listener import current_listener
from dvkit.runs.moment import date_and_until, period_of_run
from dvkit.runs.result import Result
from dvkit.runs.run import Run
from dvkit.runs.runner import Progress, databases_held, run_checks
from dvkit.runs.suite_file.notify import Notify
from dvkit.runs.suite_file.schedule import Schedule, ScheduleLike
from dvkit.shown import Shown
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.connection import Connection
from dvkit.tables.period import PeriodLike, period_text
from dvkit.tables.table import Settings, Table, TableLike
from dvkit.tables.window import Recheck, Span, Window, is_in_hours

if TYPE_CHECKING:
    from dvkit.lineage import Lineage

KEPT_BY_TABLES = ("name", "timezone", "holidays", "window", "sensitive", "causes", "history", "path")
"""The settings that a suite's tables carry, so that a check which runs alone on them has them too."""


class Suite(Model, Shown):
    """Checks that run together and share their scans. `Suite.load` reads one from a file.

    In Python: `dv.Suite(checks=[dv.Unique(table=orders, key="id")], timezone="Europe/Berlin").run()`.
    """

    name: str = "dvkit"
    """History and reports are kept under it. By default the file's, or for `dvkit.yml` its folder's."""
    timezone: Zone = "UTC"
    """Days, deadlines and the schedule are in this zone."""
    holidays: str | None = None
    """A country or a region, such as `DE-BY`."""
    window: Span = "1d"
    """What checks of tables with a time look at: `1d`, `7d`, `6h`, `all` or `since_last_run`."""
    recheck: Recheck | None = None
    """Judges so many days before again, in every check that is read by time."""
    sensitive: Names = ()
    """Columns, or patterns such as `*_name`, whose values are masked everywhere."""
    causes: bool = True
    """Whether failures are explained unasked."""
    history: str = Field(default="sqlite:///.dvkit/history.db", repr=False)
    """A SQLAlchemy URL. A relative path starts at the suite file."""
    retention: Duration | None = None
    """How long reports stay in the archive, such as `90d`. Without it, none is ever deleted."""
    schedule: ScheduleLike | None = None
    """A cron line, such as `0 7 * * *`, or a mapping with `cron`, `timeout`, `retry` and `catch_up`."""
    notify: Notify | None = Field(default=None, repr=False)
    """Who gets the report by mail, and which chat channels get alarms."""
    connections: dict[str, Connection] = Field(default={})
    """The databases, by name."""
    tables: dict[str, TableLike] = Field(default={})
    """The tables, queries and files that checks refer to, by name."""
    etl: dict[str, Names] = Field(default={})
    """For each connection, the SQL files or folders that load it. Lineage is read from them."""
    steps: Steps = ()
    """The pipeline. Steps with `invariants` are reconciled one by one and from end to end."""
    checks: Checks = Field(default=(), validate_default=True)
    """The checks, in the order in which their results are listed."""
    path: Path | None = None
    """The file that it was read from."""
    _all_checks: Checks = PrivateAttr(())
    _has_default_name: bool = PrivateAttr(False)
    _period: Window | None = PrivateAttr(None)

    if TYPE_CHECKING:
        # The fields above are annotated with what they hold. This is what a caller may give.
        def __init__(
            self,
            *,
            name: str = ...,
            timezone: str | ZoneInfo = ...,
            holidays: str | None = ...,
            window: str = ...,
            recheck: timedelta | str | int | None = ...,
            sensitive: str | Iterable[str] = ...,
            causes: bool = ...,
            history: str = ...,
            retention: timedelta | str | None = ...,
            schedule: str | Mapping[str, Any] | Schedule | None = ...,
            notify: Mapping[str, Any] | Notify | None = ...,
            connections: Mapping[str, Connection] = ...,
            tables: Mapping[str, Any] = ...,
            etl: Mapping[str, str | Iterable[str]] = ...,
            steps: Step | Iterable[Step | Mapping[str, Any]] = ...,
            checks: Check | Iterable[Check | Mapping[str, Any]] = ...,
            path: str | Path | None = ...,
        ) -> None: ...

    @field_validator("holidays")
    @classmethod
    def _known_holidays(cls, code: str | None) -> str | None:
        try:
            if code:
                holidays_in(code, date.today().year)
        except DvkitError as error:
            raise ValueError(str(error).removeprefix("holidays: ")) from None
        return code

    @field_validator("checks")
    @classmethod
    def _with_steps(cls, checks: tuple[Check, ...], info: ValidationInfo) -> tuple[Check, ...]:
        steps = info.data.get("steps", ())
        if any(step.invariants for step in steps):
            return (Pipeline(steps=steps), *checks)
        return checks

    @field_validator("checks")
    @classmethod
    def _known_owners(cls, checks: tuple[Check, ...], info: ValidationInfo) -> tuple[Check, ...]:
        notify = info.data.get("notify")
        if notify and notify.email:
            notify.email.require_owners_of(checks)
        return checks

    @classmethod
    def load(cls, path: str | Path = "dvkit.yml") -> "Suite":
        """Read a suite file. Any fault in it is reported with its line.

        Args:
            path: The file, or a folder that holds a `dvkit.yml`.
        """
        from dvkit.runs.suite_file.reading import read_suite

        return read_suite(Path(path))

    @property
    def has_default_name(self) -> bool:
        """Whether its file states no `name`, so that another suite may have been given the same."""
        return self._has_default_name

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self.path.parent if self.path else Path.cwd()

    def table(self, name: str) -> Table:
        """A table with this suite's settings.

        Args:
            name: A name under `tables:`, or `connection.table`.
        """
        declared = {each.casefold(): table for each, table in self.tables.items()}
        if name.casefold() in declared:
            return declared[name.casefold()]
        connection, _, stored_name = name.partition(".")
        if not stored_name or connection not in self.connections:
            hint = suggestion(name, self.tables)
            raise DvkitError(f"{name} is neither a name under tables: nor connection.table. {hint}")
        settings = Settings({field: getattr(self, field) for field in KEPT_BY_TABLES})
        settings.tables = self.all_tables()
        engine = self.connections[connection].engine
        return Table(name=name, connection=engine, table=stored_name, declared=True, settings=settings)

    def all_tables(self) -> list[Table]:
        """Every table that the suite names, those of the selected checks first."""
        checks = [*self.checks, *self.selected_from]
        # The loop reaches what it appends, and so the follow-ups of follow-ups.
        for check in checks:
            checks += check.on_fail
        in_steps = [table for step in self.steps for table in (*step.inputs, *step.written)]
        return [*tables_read_by(checks), *in_steps, *self.tables.values()]

    def unchecked_tables(self) -> tuple[str, ...]:
        """The names under `tables:` that no check reads. A lookup does not count as a check."""
        checked = tables_read_by(self._every_check)
        checked_names = {table.name for table in checked}
        checked_sources = {_source_of(table) for table in checked}

        def is_checked(table: Table) -> bool:
            # Two names for one stored table, such as one with a `where`, are one table.
            shares_source = table.frame is None and _source_of(table) in checked_sources
            return shares_source or table.name in checked_names

        return tuple(name for name, table in self.tables.items() if not is_checked(table))

    def select(
        self, names: str | Sequence[str] = (), tags: str | Sequence[str] = (), kinds: str | Sequence[str] = ()
    ) -> "Suite":
        """The suite with only some of its checks. A check must match each argument that is given.

        Args:
            names: Names or ids of checks, or patterns such as "Revenue*".
            tags: Tags, of which a check must have one.
            kinds: Kinds as a suite file writes them, such as "not_null".

        Example:
            suite.select(tags="finance", kinds=["reconcile", "diff"]).run()
        """
        checks = list(self.checks)
        checks = _matching(checks, "name", names, lambda check: [check.title, check.id or check.title])
        checks = _matching(checks, "tag", tags, lambda check: check.tags)
        checks = _matching(checks, "kind", kinds, lambda check: [check.kind])
        return self.only(checks)

    def only(self, checks: Sequence[Check]) -> "Suite":
        """The suite with just these checks. Recording its run leaves the others' results in history."""
        selection = self.model_copy(update={"checks": tuple(checks)})
        if list(map(id, checks)) != list(map(id, self.checks)):
            selection._all_checks = self._all_checks or self.checks or selection.checks
        return selection

    def for_period(self, period: PeriodLike | None, date: date | str | None = None) -> "Suite":
        """The suite with a period in place of every dated window. Its runs have a history of their own.

        Args:
            period: Such as "2026-W10", "2026-02", "2026-Q1", "2026" or a pair of dates. "month" is the last
                whole month, and so are "week", "quarter" and "year". None changes nothing.
            date: The day up to which the period is read; by default all of it, but no further than yesterday.

        Example:
            suite.for_period("month").past().frame()
        """
        if period is None:
            return self
        suite = self.model_copy()
        now = datetime.now(ZoneInfo(self.timezone))
        suite._period = period_of_run(period, date, now)
        return suite

    @property
    def period(self) -> str | None:
        """The period that `for_period` has set, such as `2026-02`."""
        return period_text(self._period) if self._period else None

    @property
    def selected_from(self) -> Sequence[Check]:
        """All the suite's checks where only some were selected, and otherwise none."""
        return self._all_checks

    @property
    def _every_check(self) -> Sequence[Check]:
        return self._all_checks or self.checks

    @property
    def runs_by_the_hour(self) -> bool:
        """Whether any of its windows ends at `until`, and not with a date."""
        if self._period:
            return False
        spans: set[str | None] = {self.window}
        for check in self._every_check:
            spans.add(check.window)
            spans.update(table.window for table in check.tables)
        return any(is_in_hours(span) or span == "since_last_run" for span in spans if span)

    def lineage(self, run: Run | None = None) -> "Lineage":
        """Which table feeds which, and what no check covers.

        Args:
            run: A run of this suite, whose results colour the tables.
        """
        from dvkit.lineage import lineage_of

        return lineage_of(self, run)

    def downstream_of(self, tables: str | Sequence[str]) -> "Suite":
        """The suite with only the checks that read these tables, or any that depend on them."""
        from dvkit.lineage import checks_downstream

        return self.only(checks_downstream(self, as_list(tables)))

    def past(self) -> History:
        """What the recorded runs found: `past().frame()` is a DataFrame of it."""
        address = HistoryAddress.parse(self.history, self.folder)
        keys = Keys(self._every_check, self.folder, self.window)
        owner = Owner(self.name, self.path, self.has_default_name, address, keys) if self.path else None
        daily = History(self.name, address, keys, ZoneInfo(self.timezone), owner)
        return daily.of_periods_like(self._period) if self._period else daily

    def scope(self, date: date | str | None = None, until: datetime | str | None = None) -> Scope:
        """What checks see of a run. The arguments are as in `run`."""
        catalogue = Catalogue(ZoneInfo(self.timezone), self.sensitive, self.all_tables())
        for check in self._every_check:
            for table in check.tables:
                catalogue.pointers.setdefault(table.name, {}).update(check.pointers)
        now = datetime.now(catalogue.zone)
        if self._period and not date:
            date = self._period.last_day
        run_date, end = date_and_until(date, until, now)
        if self._period and (until or run_date != self._period.last_day):
            raise DvkitError(
                f"The period {self.period} says when the run ends, so give no other date or time."
            )
        return Scope(
            catalogue,
            date=run_date,
            until=end,
            now=now,
            span=self.window,
            holidays=self.holidays,
            recheck=self.recheck,
            period=self._period,
            causes=self.causes,
            # A schedule gives each run by the hour an `until`, and keeps it when it returns for pending data.
            is_replay=bool(until) and not self.runs_by_the_hour,
        )

    def run(
        self,
        date: date | str | None = None,
        *,
        until: datetime | str | None = None,
        period: PeriodLike | None = None,
        record: bool | None = None,
        refresh: bool | None = None,
        progress: Progress | None = None,
    ) -> Run:
        """Run the checks.

        Args:
            date: The date to check, such as "2026-03-11" or "today". By default yesterday.
            until: Where windows of hours and `since_last_run` end, such as "2026-03-11T18:00".
            period: A period such as "2026-02" or a pair of dates, which replaces every dated window.
            record: Whether history keeps the run. By default it keeps only that of a report's own suite.
            refresh: Whether learned checks read all their past again, instead of using the figures that
                history has stored. By default they do unless the run is recorded.
            progress: A function that is given the numbers of finished and of planned statements.

        Example:
            run = suite.run("2026-03-11", record=True)
            run.raise_for_status()
        """
        if period is not None:
            suite = self.for_period(period, date)
            last_day = suite.scope().date
            return suite.run(last_day, until=until, record=record, refresh=refresh, progress=progress)
        if not self.checks:
            raise DvkitError(f"The suite {self.name} has no checks, so there is nothing to trust.")

        def examine(scope: Scope) -> list[Result]:
            results = run_checks(self.checks, scope, progress, selected_from=self.selected_from)
            return self._with_upstream_failures(results, scope)

        listener = current_listener()
        with databases_held(self.checks), closing(self.past()) as history:
            scope = self.scope(date, until)
            if record is None:
                record = listener.should_record(self, scope.date)
            if refresh is None:
                refresh = listener.refresh
            if record or refresh is False:
                dates = RunDates(scope.date, scope.date, scope.now.date())
                scope = replace(scope, series_reader=StoredFigures(history.store, dates, bool(refresh)))
            run = run_in_scope(self, history, scope, examine, record)
        return listener.run_finished(self, run)

    def _with_upstream_failures(self, results: list[Result], scope: Scope) -> list[Result]:
        """Link each failure to the one upstream from which it may follow. Lineage loads only if needed."""
        troubled_tables = {result.table for result in results if result.status in ("fail", "warn")}
        may_blame_sql = self.etl and any("shape" in result.details for result in results)
        if len(troubled_tables) < 2 and not may_blame_sql:
            return results
        from dvkit.lineage import fold_failures

        return fold_failures(self, results, scope.catalogue)

    def __repr__(self) -> str:
        return f"Suite({self.name}: {len(self.checks)} checks)"

    __str__ = __repr__


def _source_of(table: Table) -> object:
    return table.connection, table.table, table.file, table.sql


def _matching(
    checks: list[Check], what: str, patterns: str | Sequence[str], labels_of: Callable[[Check], Sequence[str]]
) -> list[Check]:
    """The checks with a label that matches a pattern. A pattern that matches none is refused."""
    wanted = [str(pattern) for pattern in as_list(patterns)]
    if not wanted:
        return checks
    kept: set[int] = set()
    for pattern in wanted:
        found = [check for check in checks if any(_matches(label, pattern) for label in labels_of(check))]
        if not found:
            hint = suggestion(pattern, (label for check in checks for label in labels_of(check)))
            raise DvkitError(f"No check has the {what} {pattern}. {hint}")
        kept.update(map(id, found))
    return [check for check in checks if id(check) in kept]


def _matches(label: str, pattern: str) -> bool:
    """Whether the pattern names the label, or the check of which it is a repetition."""
    label = label.casefold()
    pattern = pattern.casefold()
    return f"{label}: ".startswith(f"{pattern}: ") or fnmatchcase(label, pattern)


def run_in_scope(
    suite: Suite, history: History, scope: Scope, examine: Callable[[Scope], list[Result]], record: bool
) -> Run:
    """A run of the suite with its history, whose results come from `examine`."""
    selected = set(map(id, suite.checks))
    left_out = tuple(check.title for check in suite.selected_from if id(check) not in selected)

    def make_run(scope: Scope) -> Run:
        started = perf_counter()
        results = examine(scope)
        seconds = perf_counter() - started
        unchecked = suite.unchecked_tables()
        return Run(suite.name, scope.date, results, scope.now, seconds, left_out, unchecked, suite.period)

    # Only a file says what the whole suite is. Another suite built in Python may have the same name.
    whole = bool(suite.path) and not suite.selected_from
    return run_with_history(history, scope, make_run, record=record, whole=whole)


def run_alone(
    check: Check,
    date: date | str | None,
    until: datetime | str | None = None,
    record: bool = False,
    refresh: bool | None = None,
    period: PeriodLike | None = None,
    **settings: Any,
) -> Result:
    """One check's worst result, with any others as `related`. Its tables' suite gives the defaults."""
    inherited = next((table.settings for table in check.tables if table.settings), Settings())
    suite = Suite(**{**inherited, **settings}).only([check])
    run = suite.run(date, until=until, period=period, record=record, refresh=refresh)
    first = next(result for result in run.worst_first() if result.check and not result.after)
    related = tuple(result for result in run if result is not first)
    warnings = [f"{result.message}." for result in related if result.kind == "sensitive"]
    return replace(first, why=(*first.why, *warnings), related=related)
