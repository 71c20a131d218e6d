import re
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from dvkit import formatting
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.engines.column import Column
from dvkit.tables.origin import Origin
from dvkit.tables.window import DAY

Type = Literal[
    "integer", "decimal", "float", "text", "boolean", "date", "timestamp", "binary", "other", "any"
]
Sizes = dict[str, int | None]
"""Each column's declared length or precision."""


def _typed(given: Any) -> Any:
    return dict.fromkeys(map(str, given), "any") if isinstance(given, list | tuple) else given


class Schema(TableCheck):
    """No column has gone, come or changed its type. The value is the changes.

    Without `columns`, the table is held to the schema first seen or last taken by `dvkit accept`, in the
    database's own types. The first sight is `skip`. A length or precision that shrinks is a change. Longer
    text, and the order of the columns, are none.

    - {check: schema, table: sales, columns: {order_id: integer, amount: decimal}, allow_added: true}
    """

    columns: Annotated[dict[str, Type], BeforeValidator(_typed), Field(min_length=1)] | None = None
    """Each column with its type, or a list of names."""
    allow_added: bool = False
    """Whether further columns are fine."""

    judges_volume = True
    can_backfill = False

    async def examine(self, scope: Scope) -> Finding:
        table = self.subject.name
        origin = scope.catalogue.relation(self.subject).origin
        columns = {column.name: column for column in origin.columns}
        columns |= {name: Column(name, "", "other", "unknown") for name in origin.unreadable}
        types = {name: _type_to_keep(column, origin) for name, column in columns.items()}
        sizes = self._sizes(origin)
        details = {"columns": types}

        expected: Mapping[str, str]
        if self.columns:
            expected = self.columns
            earlier_sizes: Sizes = {}
            memo = None
        else:
            expected, earlier_sizes = self._baseline(scope)
            memo = {name: [kind, sizes.get(name)] for name, kind in types.items()}
        if not expected:
            message = (
                f"There is no earlier schema of {table} yet; a recorded run keeps this one to compare with"
            )
            return Finding("skip", message, details=details, memo=memo)

        changes = self._changes(origin, columns, sizes, expected, earlier_sizes)
        if changes:
            message = f"The schema of {table} has changed: {formatting.listed(map(_sentence, changes))}"
        else:
            message = f"{table} has the {formatting.counted(len(expected), 'column')} expected"
        status = self.grade(len(changes), len(expected))
        impact = min(1, len(changes) / len(expected))
        return Finding(status, message, len(changes), details, changes, impact, memo=memo)

    def _changes(
        self,
        origin: Origin,
        columns: Mapping[str, Column],
        sizes: Sizes,
        expected: Mapping[str, str],
        earlier_sizes: Sizes,
    ) -> list[dict[str, Any]]:
        unmatched = dict(columns)
        changes = []
        for name, kind in expected.items():
            column = _pop_column(unmatched, name, expected)
            if not column:
                changes.append(_change(name, "gone", kind, None))
            elif not self._fits(column, kind, origin):
                now = column.kind if self.columns else _type_to_keep(column, origin)
                changes.append(_change(name, "retyped", kind, now))
            elif name in earlier_sizes and _is_smaller(sizes.get(column.name), earlier_sizes[name]):
                before = _sized(kind, earlier_sizes[name])
                changes.append(_change(name, "retyped", before, _sized(kind, sizes[column.name])))
        if not self.allow_added:
            for name, column in unmatched.items():
                changes.append(_change(name, "new", None, _type_to_keep(column, origin)))
        return changes

    def _sizes(self, origin: Origin) -> Sizes:
        if self.columns or not origin.entry:
            return {}
        return origin.engine.column_sizes(origin.entry, origin.columns)

    def _baseline(self, scope: Scope) -> tuple[dict[str, str], Sizes]:
        """The columns' types and sizes, which history keeps as a pair for each."""
        baseline = scope.memory.baseline(self) or {}
        if _has_sizes(baseline):
            kinds = {name: kind for name, (kind, _) in baseline.items()}
            return kinds, {name: size for name, (_, size) in baseline.items()}
        # A baseline from before sizes were kept has the types alone. The first sizes seen since then count.
        memos = scope.memory.memos(self, scope.date + DAY).values()
        first: dict[str, Any] = next(filter(_has_sizes, memos), {})
        return baseline, {name: size for name, (_, size) in first.items()}

    def _fits(self, column: Column, kind: str, origin: Origin) -> bool:
        if "unknown" in (kind, column.type) or kind == "any":
            return True
        if not self.columns:
            now = _type_to_keep(column, origin)
            return _unsized(kind) == _unsized(now) if column.kind == "text" else kind == now
        if column.kind == "integer" and kind != "integer":
            # A file's amounts may happen to be whole.
            return origin.engine.integer_booleans if kind == "boolean" else self._is_file_number(kind)
        return kind == column.kind or (column.kind == "decimal" and self._is_file_number(kind))

    def _is_file_number(self, kind: str) -> bool:
        return bool(self.subject.file) and kind in ("decimal", "float")

    def default_name(self) -> str:
        return f"Schema of {self.subject.name}"


def _type_to_keep(column: Column, origin: Origin) -> str:
    """Only a stored table declares its types. Those of a file or a query vary, so a coarser one is kept."""
    if origin.entry or column.type == "unknown":
        return column.type.lower()
    return "number" if column.numeric else column.kind


def _pop_column(columns: dict[str, Column], name: str, expected: Container[str]) -> Column | None:
    """Remove the column of this name, or else one that differs in letter case and is not itself expected."""
    if name in columns:
        return columns.pop(name)
    for other in columns:
        if other.casefold() == name.casefold() and other not in expected:
            return columns.pop(other)
    return None


def _has_sizes(memo: dict[str, Any] | None) -> bool:
    return not any(isinstance(each, str) for each in memo.values()) if memo else False


def _is_smaller(size: int | None, earlier: int | None) -> bool:
    """None is no limit."""
    return size is not None and (earlier is None or size < earlier)


def _unsized(type_name: str) -> str:
    return re.sub(r" ?\(.*\)", "", type_name)


def _sized(type_name: str, size: int | None) -> str:
    return _unsized(type_name) if size is None else f"{_unsized(type_name)}({size})"


def _change(column: str, change: str, expected: str | None, found: str | None) -> dict[str, Any]:
    return {"column": column, "change": change, "expected": expected, "found": found}


def _sentence(change: dict[str, Any]) -> str:
    if change["change"] == "retyped":
        return f"{change['column']} is {change['found']} instead of {change['expected']}"
    return f"{change['column']} is {change['change']}"
