"""The base of every check. Its fields are at once its Python signature and its YAML schema."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, PlainSerializer, model_validator

from dvkit.checks.base.column_choice import ColumnType, column_parts
from dvkit.checks.base.finding import Finding, Status
from dvkit.checks.base.registry import built_in_kinds, check_class, kind_of
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import NONE, Amount, Tolerance
from dvkit.errors import DvkitError
from dvkit.models import Model, Names, SomeNames, as_list
from dvkit.query.value import ZERO
from dvkit.shown import Shown, forward
from dvkit.tables.table import Lookup, Table, Tables
from dvkit.tables.window import Recheck, Span

if TYPE_CHECKING:
    from dvkit.runs.result import Result

INHERITED = ("where", "window", "tags", "severity", "causes", "owner", "recheck")


def _as_check(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    if "check" not in given:
        raise ValueError("say which check this is, such as check: not_null")
    found = check_class(str(given["check"]))
    if not (isinstance(found, type) and issubclass(found, Check)):
        raise ValueError(f"{given['check']} is not a subclass of dvkit.Check")
    return found.model_validate({field: value for field, value in given.items() if field != "check"})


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
    """Filters every side of the check."""
    window: Span | None = None
    """`1d`, `7d`, `6h`, `all` or `since_last_run`; by default the table's, else the suite's."""
    recheck: Recheck | None = None
    """Judges so many days before again, each on its own, for facts that arrive late."""
    tolerance: Amount | None = None
    """How much is accepted, inclusive: a number or a percentage."""
    warn_above: Amount | None = None
    """A lower level, above which the check warns. Without a tolerance, the check only warns."""
    severity: Literal["fail", "warn"] = "fail"
    """`warn` never fails a run."""
    tags: Names = ()
    """For choosing checks with `--tag`."""
    owner: Names = ()
    """Who gets a mail when this check is in trouble."""
    causes: bool = True
    """Whether a failure is explained unasked."""
    on_fail: Checks = ()
    """Checks that run only when this one fails."""

    judges_volume: ClassVar[bool] = False
    """Whether it has something to say about an empty table."""

    @model_validator(mode="after")
    def _levels_make_sense(self) -> Self:
        low, high = self.warn_above, self.tolerance
        if low and high and low.percent == high.percent and low.amount > high.amount:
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
        """The foreign keys that it states, along which any check of its table may seek causes."""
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
        return " of ".join([self.kind, *(table.name for table in self.tables[-1:])])

    @property
    def kind(self) -> str:
        """The check's name in YAML."""
        return kind_of(type(self).__name__)

    @property
    def title(self) -> str:
        return self.name or self.default_name()

    def inherited(self) -> dict[str, Any]:
        """The fields that a check passes to those into which it expands."""
        return {field: getattr(self, field) for field in INHERITED}

    def grade(
        self,
        excess: Decimal | int,
        whole: Decimal | int,
        noise: Decimal = ZERO,
        tolerance: Tolerance | None = None,
    ) -> Status:
        """The status for an amount that should be none. Percentages are of `whole`."""
        tolerance = tolerance or self.tolerance or (None if self.warn_above else NONE)
        if isinstance(excess, Decimal) and not (excess.is_finite() and Decimal(whole).is_finite()):
            return "fail"
        if tolerance and excess > tolerance.of(whole) + noise:
            return "fail"
        return "warn" if self.warn_above and excess > self.warn_above.of(whole) + noise else "pass"

    def run(self, date: date | str | None = None, **options: Any) -> "Result":
        """Run this check alone, for yesterday or the given date.

        Also takes `until`, `record`, and a suite's `timezone`, `holidays` and `sensitive`. Where the check
        gives several results, this is the worst, and `related` holds the others.
        """
        result: Result = forward("runs.suite").run_alone(self, date, **options)
        return result

    def definition(self) -> dict[str, Any]:
        """The check as a suite file holds it."""
        fields = self.model_dump(exclude_defaults=True)
        own = self.kind in built_in_kinds() and type(self).__module__.startswith("dvkit.")
        kind = self.kind if own else f"{type(self).__module__}:{type(self).__name__}"
        particular = {field: fields.pop(field) for field in list(fields) if field not in Check.model_fields}
        return {key: fields.pop(key) for key in ("name", "id") if key in fields} | {
            "check": kind,
            **particular,
            **fields,
        }

    def to_yaml(self) -> str:
        """The check as an item for the `checks:` of a suite file."""
        return str(forward("runs.suite_file.writing").dump([self.definition()]))

    def __repr__(self) -> str:
        return self.to_yaml()

    __str__ = __repr__


class TableCheck(Check):
    """A check of one table. A list of tables, or a pattern, gives a result for each."""

    table: Tables
    """A name under `tables:`, `connection.table`, a list of those, or a pattern such as `dw.stg_*`."""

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

    def parts(self, scope: Scope) -> Mapping[str, Check]:
        return column_parts(self, super().parts(scope), scope)

    @property
    def label(self) -> str:
        return f"{self.subject.name}.{', '.join(self.column)}"
