import re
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
        name, origin = self.subject.name, scope.catalogue.relation(self.subject).origin
        found = {column.name: column for column in origin.columns}
        found |= {unread: Column(unread, "", "other", "unknown") for unread in origin.unreadable}
        memo = {column.name: _remembered(column, origin) for column in found.values()}
        sizes = self._sizes(origin)
        kept = None if self.columns else {name: [kind, sizes.get(name)] for name, kind in memo.items()}
        expected, earlier_sizes = (self.columns, {}) if self.columns else self._baseline(scope)
        if not expected:
            message = (
                f"There is no earlier schema of {name} yet; a recorded run keeps this one to compare with"
            )
            return Finding("skip", message, details={"columns": memo}, memo=kept)
        changes = []
        for wanted, kind in expected.items():
            spelt = (each for each in found if each.casefold() == wanted.casefold() and each not in expected)
            column = found.pop(wanted, None) or found.pop(next(spelt, wanted), None)
            if not column:
                changes.append(_change(wanted, "gone", kind, None))
            elif not self._fits(column, kind, origin):
                now = column.kind if self.columns else memo[column.name]
                changes.append(_change(wanted, "retyped", kind, now))
            elif wanted in earlier_sizes and _is_smaller(sizes.get(column.name), earlier_sizes[wanted]):
                before = _sized(kind, earlier_sizes[wanted])
                changes.append(_change(wanted, "retyped", before, _sized(kind, sizes[column.name])))
        changes += [_change(added, "new", None, memo[added]) for added in found if not self.allow_added]
        message = f"{name} has the {formatting.counted(len(expected), 'column')} expected"
        if changes:
            message = f"The schema of {name} has changed: {formatting.listed(map(_sentence, changes))}"
        status, impact = self.grade(len(changes), len(expected)), min(1, len(changes) / len(expected))
        return Finding(status, message, len(changes), {"columns": memo}, changes, impact, memo=kept)

    def _sizes(self, origin: Origin) -> dict[str, int | None]:
        if self.columns or not origin.entry:
            return {}
        return origin.engine.column_sizes(origin.entry, origin.columns)

    def _baseline(self, scope: Scope) -> tuple[dict[str, str], dict[str, int | None]]:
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
            now = _remembered(column, origin)
            return _unsized(kind) == _unsized(now) if column.kind == "text" else kind == now
        if column.kind == "integer" and kind != "integer":
            # A file's amounts may happen to be whole.
            return origin.engine.integer_booleans if kind == "boolean" else self._is_file_number(kind)
        return kind == column.kind or (column.kind == "decimal" and self._is_file_number(kind))

    def _is_file_number(self, kind: str) -> bool:
        return bool(self.subject.file) and kind in ("decimal", "float")

    def default_name(self) -> str:
        return f"Schema of {self.subject.name}"


def _remembered(column: Column, origin: Origin) -> str:
    """Only a stored table declares its types. Others' may follow the day's values, so less counts."""
    if origin.entry or column.type == "unknown":
        return column.type.lower()
    return "number" if column.numeric else column.kind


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
    ending = "{found} instead of {expected}" if change["change"] == "retyped" else "{change}"
    return f"{change['column']} is {ending.format(**change)}"
