"""The `diff` check. It picks the key and the columns, and `query.compare` finds the differing rows."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from dvkit import formatting
from dvkit.analysis.evidence.diff import DiffEvidence, run_comparison
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import Amount
from dvkit.checks.base.two_tables import TwoTableCheck, both_sides_empty
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Names
from dvkit.query.compare.comparison import Comparison
from dvkit.query.compare.differences import Differences
from dvkit.query.compare.prefilter import FEW_ROWS
from dvkit.query.measure import count
from dvkit.query.request import together
from dvkit.tables.equality import NUMBERS, Pair
from dvkit.tables.rows import Rows

MAX_COLUMNS_NAMED = 3


class Diff(TwoTableCheck):
    """Two tables, on any connections, hold the same rows; if not, which are missing, extra or changed.

    The value is the number of differing rows, and a percentage is of the source's rows. A surplus copy
    of a row is missing or extra. `result.rows()` gives every difference, with both sides' values.

    - check: diff
      source: orders
      target: sales
      key: order_id
      columns: [amount, channel]
      tolerances: {amount: 0.01}
    """

    key: Names = ()
    """By default the tables' keys, else a primary key. With none, rows are only missing or extra."""
    tolerances: dict[str, Amount] = Field(default={})
    """How far a column's values may differ: an amount, a percentage of the source's value, or seconds."""

    async def examine(self, scope: Scope) -> Finding:
        sides = self.sides(scope)
        key = self._key(sides)
        values, lacking = self.column_pairs(sides, key)
        size = sum(await together(*map(_rough_count, sides)))
        comparison = Comparison(sides, key, self._with_tolerances(sides, values), size, self.strategy)
        if not size:
            return self._without_rows(lacking)
        found = await run_comparison(comparison if key else comparison.keyless(), moves=bool(key))
        source_rows, target_rows = found.sizes or await together(*map(count, sides))
        if not source_rows and not target_rows:
            # The rough count was a stale estimate.
            return self._without_rows(lacking)

        details = {
            **found.counts,
            "moved": found.moved,
            "same": max(0, source_rows - found.counts["missing"] - found.counts["changed"]),
            "source_rows": source_rows,
            "target_rows": target_rows,
            "key": [pair.name for pair in found.comparison.key],
            "columns": found.changes,
            "lacking": lacking,
            "strategy": found.strategy,
        }
        status = "fail" if lacking else self.grade(found.total, source_rows)
        message = self._message(found, source_rows)
        if lacking:
            message = f"{self.lacking_message(lacking)}; in the others, {message}"
        elif found.total and status == "pass":
            message += ", within the tolerance"
        impact = 1 if lacking else found.total / max(found.total, source_rows + found.counts["extra"])
        evidence = DiffEvidence(found, keyed=bool(key)) if found.total else None
        sample = await evidence.sample() if evidence else []
        return Finding(status, message, found.total, details, sample, impact, evidence)

    def _key(self, sides: tuple[Rows, Rows]) -> tuple[Pair, ...]:
        """The check's key, else a table's that both sides have, else each table's own, else a primary key."""
        source, target = sides

        def by_name(names: Sequence[str]) -> tuple[Pair, ...]:
            distinct = dict.fromkeys(names)
            return tuple(Pair.of(sides, source.column(name), target.column(name)) for name in distinct)

        def on_both_sides(names: Sequence[str]) -> bool:
            return bool(names) and all(rows.relation.has(name) for rows in sides for name in names)

        if self.key:
            return by_name(self.key)
        for rows in sides:
            if on_both_sides(rows.relation.table.key):
                return by_name(rows.relation.table.key)
        source_key = source.relation.key
        target_key = target.relation.key
        if source_key and len(source_key) == len(target_key):
            return tuple(Pair.of(sides, *columns) for columns in zip(source_key, target_key, strict=True))
        for rows in sides:
            entry = rows.relation.origin.entry
            primary_key = rows.engine.primary_key(entry) if entry else ()
            if on_both_sides(primary_key):
                return by_name(primary_key)
        return ()

    def _with_tolerances(self, sides: tuple[Rows, Rows], values: Sequence[Pair]) -> tuple[Pair, ...]:
        pairs = {pair.name: pair for pair in values}
        for name, tolerance in self.tolerances.items():
            in_any_case = [pair for pair in values if pair.name.casefold() == name.casefold()]
            if not in_any_case:
                raise DvkitError(
                    f"{name} has a tolerance, but is no compared value. {suggestion(name, pairs)}"
                )
            pair = pairs.get(name, in_any_case[0])
            # A tolerance says that a file's values are amounts, whatever the other side's type.
            columns = [
                rows.relation.columns[column.name] for rows, column in zip(sides, pair.columns, strict=True)
            ]
            pair = Pair.of(sides, *columns, as_written=False)
            is_number = pair.kind in NUMBERS and any(column.numeric for column in pair.columns)
            if not is_number and (tolerance.percent or pair.kind != "timestamp"):
                raise DvkitError(
                    f"{name} cannot have this tolerance: numbers take any, and timestamps seconds."
                )
            pairs[pair.name] = replace(pair, tolerance=tolerance.of(1), relative=tolerance.percent)
        return tuple(pairs.values())

    def _message(self, found: Differences, source_rows: int) -> str:
        if not found.total:
            return self.match_message(source_rows, len(found.comparison.pairs))
        differing = formatting.counted(found.total, "row")
        message = f"{self.target.name} differs from {self.source.name} in {differing}"
        if found.total <= source_rows:
            message += f" ({formatting.percent(found.total / source_rows)})"
        if found.moved == found.total:
            return f"{message}, which only moved to another day"

        kinds = [kind for kind in ("missing", "extra", "changed") if found.counts[kind]]
        message += ": " + ", ".join(f"{formatting.number(found.counts[kind])} {kind}" for kind in kinds)
        if "changed" in kinds:
            columns = [name for name, changes in found.changes.items() if changes]
            columns.sort(key=lambda name: -found.changes[name])
            message += f" in {formatting.listed(columns, MAX_COLUMNS_NAMED)}"
        if found.moved:
            message += f"; {formatting.number(found.moved)} of them only moved to another day"
        return message

    def _without_rows(self, lacking: Sequence[str]) -> Finding:
        return Finding("fail", self.lacking_message(lacking)) if lacking else both_sides_empty(self)

    def default_name(self) -> str:
        return f"{self.target.name} has the rows of {self.source.name}"


async def _rough_count(rows: Rows) -> int:
    """The database's estimate of a whole large table, which spares it a scan."""
    entry = rows.relation.origin.entry
    estimate = (entry.rows or 0) if entry and not rows.condition() else 0
    return estimate if estimate > FEW_ROWS else await count(rows)
