"""A set of checks that run together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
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
from dvkit.runs.history.recording import remembered_run
from dvkit.runs.listener import current_listener
from dvkit.runs.moment import date_and_until
from dvkit.runs.result import Result
from dvkit.runs.run import Run
from dvkit.runs.runner import Progress, databases_held, run_checks
from dvkit.runs.suite_file.notify import Notify
from dvkit.runs.suite_file.schedule import ScheduleLike
from dvkit.shown import Shown
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.connection import Connection
from dvkit.tables.table import Settings, Table, TableLike
from dvkit.tables.window import Recheck, Span

if TYPE_CHECKING:
    from dvkit.lineage import Lineage

KEPT_BY_TABLES = ("name", "timezone", "holidays", "window", "sensitive", "causes", "history", "path")


class Suite(Model, Shown):
    """Checks that run together and share their scans. `Suite.load` reads one from a file."""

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
    tables: dict[str, TableLike] = Field(default={})
    etl: dict[str, Names] = Field(default={})
    """For each connection, the SQL files or folders that load it. Lineage is read from them."""
    steps: Steps = ()
    """The pipeline. Steps with `invariants` are reconciled one by one and from end to end."""
    checks: Checks = Field(default=(), validate_default=True)
    path: Path | None = None
    """The file that it was read from."""
    _all_checks: Checks = PrivateAttr(())
    _has_default_name: bool = PrivateAttr(False)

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
            schedule: Any = ...,
            notify: Any = ...,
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
        return (Pipeline(steps=steps), *checks) if any(step.invariants for step in steps) else checks

    @field_validator("checks")
    @classmethod
    def _known_owners(cls, checks: tuple[Check, ...], info: ValidationInfo) -> tuple[Check, ...]:
        if (notify := info.data.get("notify")) and notify.email:
            notify.email.require_owners_of(checks)
        return checks

    @classmethod
    def load(cls, path: str | Path = "dvkit.yml") -> "Suite":
        """Read a suite file. Any fault in it is reported with its line."""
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
        """A table under `tables:`, or `connection.table`, with this suite's settings."""
        known = {each.casefold(): table for each, table in self.tables.items()}
        connection, _, stored = name.partition(".")
        if name.casefold() not in known and stored and connection in self.connections:
            settings = Settings({field: getattr(self, field) for field in KEPT_BY_TABLES})
            settings.tables = self.all_tables()
            return self.connections[connection].table(stored, name=name, declared=True, settings=settings)
        if name.casefold() not in known:
            hint = suggestion(name, self.tables)
            raise DvkitError(f"{name} is neither a name under tables: nor connection.table. {hint}")
        return known[name.casefold()]

    def all_tables(self) -> list[Table]:
        """Every table that the suite names, those of the selected checks first."""
        checks = [*self.checks, *self.selected_from]
        for check in checks:
            checks += check.on_fail
        read = [table for check in checks for table in (*check.tables, *check.extra_tables)]
        moved = [table for step in self.steps for table in (*step.inputs, *step.written)]
        return [*read, *moved, *self.tables.values()]

    def unchecked_tables(self) -> tuple[str, ...]:
        """The names under `tables:` that no check reads. A lookup is no check."""
        checks = self.selected_from or self.checks
        checked = [table for check in checks for table in (*check.tables, *check.extra_tables)]
        names = {table.name for table in checked}
        # Two names for one stored table, such as one with a `where`, are one table.
        stored = {(table.connection, table.table, table.file, table.sql) for table in checked}
        return tuple(
            name
            for name, table in self.tables.items()
            if table.name not in names
            and (
                table.frame is not None
                or (table.connection, table.table, table.file, table.sql) not in stored
            )
        )

    def select(
        self, names: str | Sequence[str] = (), tags: str | Sequence[str] = (), kinds: str | Sequence[str] = ()
    ) -> "Suite":
        """The suite with only the checks of these names, ids or patterns, and of these tags and kinds."""
        checks = list(self.checks)
        for what, wanted, labels in [
            ("name", names, lambda check: [check.title, check.id or check.title]),
            ("tag", tags, lambda check: check.tags),
            ("kind", kinds, lambda check: [check.kind]),
        ]:
            kept = set()
            for pattern in map(str, as_list(wanted)):
                if not (found := {id(c) for c in checks if any(_is(label, pattern) for label in labels(c))}):
                    hint = suggestion(pattern, (label for check in checks for label in labels(check)))
                    raise DvkitError(f"No check has the {what} {pattern}. {hint}")
                kept |= found
            checks = [check for check in checks if id(check) in kept or not wanted]
        return self.only(checks)

    def only(self, checks: Sequence[Check]) -> "Suite":
        """The suite with just these checks. Recording its run leaves the others' results in history."""
        some = self.model_copy(update={"checks": tuple(checks)})
        if list(map(id, checks)) != list(map(id, self.checks)):
            some._all_checks = self._all_checks or self.checks or some.checks
        return some

    @property
    def selected_from(self) -> Sequence[Check]:
        """All the suite's checks, where only some were selected."""
        return self._all_checks

    @property
    def runs_by_the_hour(self) -> bool:
        """Whether any of its windows ends at `until`, and not with a date."""
        checks = self.selected_from or self.checks
        spans = {self.window, *(check.window for check in checks)}
        spans |= {table.window for check in checks for table in check.tables}
        return any(span and (span.endswith("h") or span == "since_last_run") for span in spans)

    def lineage(self, run: Run | None = None) -> "Lineage":
        """Which table feeds which, and what no check covers. A run colours it."""
        from dvkit.lineage import lineage_of

        return lineage_of(self, run)

    def downstream_of(self, tables: str | Sequence[str]) -> "Suite":
        """The suite with only the checks that read these tables, or any that depend on them."""
        from dvkit.lineage import checks_downstream

        return self.only(checks_downstream(self, as_list(tables)))

    def past(self) -> History:
        """What the recorded runs found: `past().frame()` is a DataFrame of it."""
        return History(self)

    def scope(self, date: date | str | None = None, until: datetime | str | None = None) -> Scope:
        """What checks see of a run on that date."""
        catalogue = Catalogue(ZoneInfo(self.timezone), self.sensitive, self.all_tables())
        for check in self.selected_from or self.checks:
            for table in check.tables:
                catalogue.pointers.setdefault(table.name, {}).update(check.pointers)
        now = datetime.now(catalogue.zone)
        return Scope(
            catalogue,
            *date_and_until(date, until, now),
            now,
            self.window,
            self.holidays,
            self.recheck,
            self.causes,
            # A schedule gives each run by the hour an `until`, and keeps it when it returns for pending data.
            is_replay=bool(until) and not self.runs_by_the_hour,
        )

    def run(
        self,
        date: date | str | None = None,
        *,
        until: datetime | str | None = None,
        record: bool | None = None,
        progress: Progress | None = None,
    ) -> Run:
        """Run the checks for yesterday or the given date.

        History keeps the run with `record=True`. By default it keeps only the run of a report's own suite.
        """
        if not self.checks:
            raise DvkitError(f"The suite {self.name} has no checks, so there is nothing to trust.")

        def examine(scope: Scope) -> list[Result]:
            results = run_checks(self.checks, scope, progress, selected_from=self.selected_from)
            troubled = {result.table for result in results if result.status in ("fail", "warn")}
            if len(troubled) < 2:
                return results
            from dvkit.lineage import fold_failures

            return fold_failures(self, results, scope.catalogue)

        listener = current_listener()
        with databases_held(self.checks):
            scope = self.scope(date, until)
            if record is None:
                record = listener.should_record(self, scope.date)
            run = remembered_run(self, scope, examine, record)
        return listener.run_finished(self, run)

    def __repr__(self) -> str:
        return f"Suite({self.name}: {len(self.checks)} checks)"

    __str__ = __repr__


def _is(label: str, pattern: str) -> bool:
    """Whether the pattern names the label, or the check of which it is a repetition."""
    label, pattern = label.casefold(), pattern.casefold()
    return f"{label}: ".startswith(f"{pattern}: ") or fnmatchcase(label, pattern)


def run_alone(
    check: Check,
    date: date | str | None,
    until: datetime | str | None = None,
    record: bool = False,
    **settings: Any,
) -> Result:
    """One check's worst result, with any others as `related`. Its tables' suite gives the defaults."""
    inherited = next((table.settings for table in check.tables if table.settings), Settings())
    run = Suite(**{**inherited, **settings}).only([check]).run(date, until=until, record=record)
    first = next(result for result in run.worst_first() if result.check and not result.after)
    related = tuple(result for result in run if result is not first)
    warnings = [f"{result.message}." for result in related if result.kind == "sensitive"]
    return replace(first, why=(*first.why, *warnings), related=related)
