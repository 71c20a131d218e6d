"""The base classes of all checks.

A check is a model whose fields are both its Python signature and its YAML schema. To run it, the runner first
asks for its `parts`, such as one check for each table of a list. It then awaits `examine` of each check that
has no parts, which gives a `Finding`.

`TableCheck` adds a `table` field, and `ColumnCheck` a `column` field. Both expand lists and patterns.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, PlainSerializer, model_validator

from dvkit import formatting
from dvkit.checks.base.counting import note_grade
from dvkit.checks.base.finding import Finding, Status
from dvkit.checks.base.registry import built_in_kinds, check_class, kind_of
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import ZERO_TOLERANCE, Amount, Tolerance
from dvkit.engines.column import Column
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Model, Names, SomeNames, as_list
from dvkit.query.value import ZERO
from dvkit.shown import Shown
from dvkit.tables.period import PeriodLike
from dvkit.tables.table import Lookup, Table, Tables
from dvkit.tables.window import Recheck, Span

if TYPE_CHECKING:
    from dvkit.runs.result import Result

ColumnType = Literal["number", "integer", "decimal", "float", "text", "boolean", "date", "timestamp"]
INHERITED_FIELDS = (
    "where",
    "window",
    "tags",
    "severity",
    "causes",
    "owner",
    "recheck",
    "tolerance",
    "warn_above",
)


def _as_check(given: Any) -> Any:
    """Turn a mapping such as `{check: not_null, ...}` into a check."""
    if not isinstance(given, dict):
        return given
    if "check" not in given:
        raise ValueError("say which check this is, such as check: not_null")
    check_type = check_class(str(given["check"]))
    if not (isinstance(check_type, type) and issubclass(check_type, Check)):
        raise ValueError(f"{given['check']} is not a subclass of dvkit.Check")
    return check_type.model_validate({field: value for field, value in given.items() if field != "check"})


Checks = Annotated[
    tuple[Annotated["Check", BeforeValidator(_as_check)], ...],
    BeforeValidator(as_list),
    PlainSerializer(lambda checks: [check.definition() for check in checks]),
]


class Check(Model, Shown):
    """A question about data. A subclass declares its fields and answers in `examine`."""

    name: str | None = None
    """What results call it, best in the words of the business."""
    id: str | None = None
    """Keeps the check's history when it is renamed."""
    where: str | None = None
    """A SQL condition that filters every side of the check."""
    window: Span | None = None
    """`1d`, `7d`, `6h`, `all` or `since_last_run`; by default the table's, else the suite's."""
    recheck: Recheck | None = None
    """Judges so many days before again, each on its own, for facts that arrive late."""
    tolerance: Amount | None = None
    """How much is accepted, inclusive: a number or a percentage."""
    warn_above: Amount | None = None
    """A lower level, above which the check warns. Without a tolerance, the check only warns."""
    severity: Literal["fail", "warn"] = "fail"
    """`fail`, or `warn` for a check that never fails a run."""
    tags: Names = ()
    """Labels for choosing checks with `--tag`."""
    owner: Names = ()
    """Who gets a mail when this check is in trouble."""
    causes: bool = True
    """Whether a failure is explained unasked."""
    on_fail: Checks = ()
    """Checks that run only when this one fails."""

    judges_volume: ClassVar[bool] = False
    """Whether it has something to say about an empty table."""
    learns_from_past: ClassVar[bool] = False
    """Whether its limits come from earlier periods, so that a day that it flagged can be accepted."""
    can_backfill: ClassVar[bool] = True
    """False if it sees only the present state of a table, which must not be recorded as the past."""

    @model_validator(mode="after")
    def _validate_warn_above(self) -> Self:
        warn = self.warn_above
        fail = self.tolerance
        if warn and fail and warn.percent == fail.percent and warn.amount > fail.amount:
            raise ValueError("warn_above must not be above the tolerance")
        return self

    @abstractmethod
    async def examine(self, scope: Scope) -> Finding:
        """Await the measures that are needed, on `scope.rows(...)`, and judge them."""

    @property
    def tables(self) -> Sequence[Table]:
        """The tables that must have rows. The last one names the result."""
        return ()

    @property
    def pointers(self) -> dict[str, Lookup]:
        """The foreign keys that it declares, along which any check of its table may look for causes."""
        return {}

    @property
    def extra_tables(self) -> Sequence[Table]:
        """Any other tables that are read, which may be empty."""
        return ()

    @property
    def reads_rows(self) -> bool:
        """Whether it matters that its tables have rows."""
        return True

    @property
    def value_is_a_count(self) -> bool:
        """Whether the result's value counts what is wrong, and so may show when its figures are masked."""
        return False

    @property
    def follow_ups(self) -> Sequence["Check"]:
        """The checks that run when this one fails."""
        return self.on_fail

    def parts(self, scope: Scope) -> Mapping[str, "Check"]:
        """The smaller checks, by label, that run in place of this one; none if it runs itself."""
        return {}

    def due(self, scope: Scope) -> datetime | None:
        """When the window's rows are due. Until then, a table without them is pending in all its checks."""
        return None

    def default_name(self) -> str:
        """What results call it when it has no `name`."""
        return f"{self.kind} of {self.tables[-1].name}" if self.tables else self.kind

    @property
    def kind(self) -> str:
        """The check's name in YAML."""
        return kind_of(type(self).__name__)

    @property
    def title(self) -> str:
        """What results call it."""
        return self.name or self.default_name()

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed.

        Example:
            check.replace(tolerance="1%")
        """
        fields = {field: getattr(self, field) for field in self.model_fields_set}
        return type(self)(**(fields | changes))

    def inherited(self) -> dict[str, Any]:
        """The fields that a check passes to those into which it expands."""
        return {field: getattr(self, field) for field in INHERITED_FIELDS}

    def grade(
        self,
        excess: Decimal | int,
        whole: Decimal | int,
        noise: Decimal = ZERO,
        tolerance: Tolerance | None = None,
    ) -> Status:
        """The status for an amount that should be none. Percentages are of `whole`.

        `noise` is the rounding error of floats, which is always accepted. `tolerance` replaces the check's.
        """
        tolerance = tolerance or self.tolerance
        if not tolerance and not self.warn_above:
            tolerance = ZERO_TOLERANCE
        is_finite = not isinstance(excess, Decimal) or (excess.is_finite() and Decimal(whole).is_finite())
        status: Status = "pass"
        if not is_finite or (tolerance and excess > tolerance.of(whole) + noise):
            status = "fail"
        elif self.warn_above and excess > self.warn_above.of(whole) + noise:
            status = "warn"
        note_grade(excess, status)
        return status

    def run(
        self,
        date: date | str | None = None,
        *,
        until: datetime | str | None = None,
        period: PeriodLike | None = None,
        record: bool = False,
        refresh: bool | None = None,
        timezone: str | ZoneInfo | None = None,
        holidays: str | None = None,
        sensitive: str | Sequence[str] | None = None,
        causes: bool | None = None,
        history: str | None = None,
    ) -> "Result":
        """Run this check alone. Where it gives several results, this is the worst, with the others `related`.

        Options:
            date: The day to check, such as "2026-03-11"; by default yesterday.
            until: Where windows of hours end.
            period: A period such as "2026-02" or a pair of dates, which replaces the window.
            record: Whether history keeps the run.
            refresh: Whether all the past is read again, not taken from history. By default, unless recorded.
            timezone: The zone of days and deadlines, such as "Europe/Berlin".
            holidays: A country or a region, such as "DE-BY".
            sensitive: Columns, or patterns such as "*_name", whose values are masked.
            causes: Whether a failure is explained unasked.
            history: A SQLAlchemy URL, where runs are recorded and earlier ones are read.

        The last five default to those of the suite that the check's table comes from, if there is one.
        """
        from dvkit.runs.suite import run_alone

        settings = {
            "timezone": timezone,
            "holidays": holidays,
            "sensitive": sensitive,
            "causes": causes,
            "history": history,
        }
        given = {name: value for name, value in settings.items() if value is not None}
        return run_alone(self, date, until=until, period=period, record=record, refresh=refresh, **given)

    def definition(self) -> dict[str, Any]:
        """The check as a suite file holds it: its name, its kind, its own fields, then the common ones."""
        fields = self.model_dump(exclude_defaults=True)
        module = type(self).__module__
        is_built_in = self.kind in built_in_kinds() and module.startswith("dvkit.")
        kind = self.kind if is_built_in else f"{module}:{type(self).__name__}"
        naming: dict[str, Any] = {name: fields[name] for name in ("name", "id") if name in fields}
        own_fields = {name: value for name, value in fields.items() if name not in Check.model_fields}
        return {**naming, "check": kind, **own_fields, **fields}

    def to_yaml(self) -> str:
        """The check as an item for the `checks:` of a suite file."""
        from dvkit.runs.suite_file.writing import dump

        return dump([self.definition()])

    def __repr__(self) -> str:
        return self.to_yaml()

    __str__ = __repr__


class TableCheck(Check):
    """A check of one table. A list of tables, or a pattern, gives a result for each."""

    table: Tables
    """A table, a list of tables, or a pattern such as `dw.stg_*`. In YAML a table is a name under
    `tables:`, or `connection.table`."""

    @property
    def tables(self) -> Sequence[Table]:
        return self.table

    @property
    def subject(self) -> Table:
        """The one table, once lists and patterns have been expanded."""
        return self.table[0]

    def default_name(self) -> str:
        return f"{self.kind} of {self.subject.name}"

    def parts(self, scope: Scope) -> Mapping[str, Check]:
        if len(self.table) > 1:
            tables = list(self.table)
        elif self.subject.is_pattern:
            tables = scope.catalogue.matching(self.subject)
        else:
            return {}
        parts = {table.name: self.model_copy(update={"table": (table,)}) for table in tables}
        if len(parts) < len(tables):
            raise DvkitError("Two of the check's tables have the same name. Give each its own.")
        return parts


class ColumnCheck(TableCheck):
    """A check of one column. A list of columns gives a result for each."""

    column: SomeNames
    """A name, a list, or a pattern such as `*_id`. Each column gives a result."""
    column_type: ColumnType | None = None
    """Narrows a pattern to the columns of this type."""

    @property
    def label(self) -> str:
        """`table.column`, for messages."""
        return f"{self.subject.name}.{', '.join(self.column)}"

    def parts(self, scope: Scope) -> Mapping[str, Check]:
        """A check for each table, or else for each column. A pattern must match in at least one table."""
        by_table = super().parts(scope)
        if not self.column_type and not any(map(_is_pattern, self.column)):
            if by_table or len(self.column) == 1:
                return by_table
            return self._for_each_column(self.column)
        if by_table:
            return self._tables_with_matches(by_table, scope)
        matches = self._matching_columns(scope)
        self._require_matches([matches], scope)
        names = [name for found in matches.values() for name in found]
        if names == [self.column[0]] and not self.column_type:
            # What looked like a pattern is the name of a column.
            return {}
        return self._for_each_column(names)

    def _for_each_column(self, names: Sequence[str]) -> dict[str, Check]:
        return {name: self.model_copy(update={"column": (name,), "column_type": None}) for name in names}

    def _tables_with_matches(self, by_table: Mapping[str, Check], scope: Scope) -> dict[str, Check]:
        """Each table's check, left with the patterns that match in that table."""
        parts: dict[str, Check] = {}
        all_matches = []
        for label, part in by_table.items():
            assert isinstance(part, ColumnCheck)
            try:
                matches = part._matching_columns(scope)
            except DvkitError:
                # Keep the part. It raises the error again when it runs, and so gets a result of its own.
                matches = {pattern: [pattern] for pattern in self.column}
            all_matches.append(matches)
            patterns = tuple(pattern for pattern, names in matches.items() if names)
            if patterns:
                parts[label] = part.model_copy(update={"column": patterns})
        self._require_matches(all_matches, scope)
        return parts

    def _matching_columns(self, scope: Scope) -> dict[str, list[str]]:
        """For each name or pattern in `column`, the columns that it stands for."""
        relations = [scope.catalogue.relation(table) for table in scope.catalogue.matching(self.subject)]
        columns = [relation.columns[name] for relation in relations for name in relation.own]
        of_type = [column.name for column in columns if self._has_column_type(column)]
        # A file's column that cannot be read is chosen too, so that it is an error and is not passed over.
        unreadable = [name for relation in relations for name in relation.origin.unreadable]
        candidates = dict.fromkeys([*of_type, *unreadable])
        matches = {}
        for pattern in self.column:
            if _is_pattern(pattern) and not relations[0].has(pattern):
                glob = pattern.casefold().replace("[", "[[]")
                matches[pattern] = [name for name in candidates if fnmatchcase(name.casefold(), glob)]
            else:
                matches[pattern] = [pattern]
        return matches

    def _has_column_type(self, column: Column) -> bool:
        return self.column_type in (None, column.kind) or (self.column_type == "number" and column.numeric)

    def _require_matches(self, matches_by_table: list[dict[str, list[str]]], scope: Scope) -> None:
        for pattern in self.column:
            if not any(matches[pattern] for matches in matches_by_table):
                known = scope.catalogue.relation(scope.catalogue.matching(self.subject)[0]).own
                kind = f"{self.column_type} column" if self.column_type else "column"
                tables = formatting.listed((table.name for table in self.table), last="or")
                raise DvkitError(f"No {kind} of {tables} matches {pattern}. {suggestion(pattern, known)}")


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name
