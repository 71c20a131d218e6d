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
        comparison = Comparison(sides, key, self._tolerant(sides, values), size, self.strategy)
        if not size:
            return self._without_rows(lacking)
        found = await run_comparison(comparison if key else comparison.keyless(), moves=bool(key))
        sizes = found.sizes or await together(*map(count, sides))
        if not any(sizes):  # An estimate may be stale.
            return self._without_rows(lacking)
        evidence = DiffEvidence(found, keyed=bool(key)) if found.total else None
        details = {
            **found.counts,
            "moved": found.moved,
            "same": max(0, sizes[0] - found.counts["missing"] - found.counts["changed"]),
            "source_rows": sizes[0],
            "target_rows": sizes[1],
            "key": [pair.name for pair in found.comparison.key],
            "columns": found.changes,
            "lacking": lacking,
            "strategy": found.strategy,
        }
        status = "fail" if lacking else self.grade(found.total, sizes[0])
        message = self._told(found, sizes[0]) + ", within the tolerance" * bool(
            found.total and status == "pass"
        )
        return Finding(
            status,
            f"{self.lacking_message(lacking)}; in the others, {message}" if lacking else message,
            found.total,
            details,
            await evidence.sample() if evidence else [],
            1 if lacking else found.total / max(found.total, sizes[0] + found.counts["extra"]),
            evidence,
        )

    def _key(self, sides: tuple[Rows, Rows]) -> tuple[Pair, ...]:
        source, target = sides

        def named(names: Sequence[str]) -> tuple[Pair, ...]:
            return tuple(Pair.of(sides, source.column(n), target.column(n)) for n in dict.fromkeys(names))

        def on_both(names: Sequence[str]) -> bool:
            return bool(names) and all(rows.relation.has(name) for rows in sides for name in names)

        if self.key:
            return named(self.key)
        for rows in sides:
            if on_both(rows.relation.table.key):
                return named(rows.relation.table.key)
        near, far = source.relation.key, target.relation.key
        if len(near) == len(far) > 0:
            return tuple(Pair.of(sides, a, b) for a, b in zip(near, far, strict=True))
        for rows in sides:
            entry = rows.relation.origin.entry
            if entry and on_both(names := rows.engine.primary_key(entry)):
                return named(names)
        return ()

    def _tolerant(self, sides: tuple[Rows, Rows], values: Sequence[Pair]) -> tuple[Pair, ...]:
        pairs = {pair.name: pair for pair in values}
        for given, tolerance in self.tolerances.items():
            pair = pairs.get(given) or next(
                (p for p in values if p.name.casefold() == given.casefold()), None
            )
            if not pair:
                raise DvkitError(
                    f"{given} has a tolerance, but is no compared value. {suggestion(given, pairs)}"
                )
            # A tolerance says that a file's values are amounts, whatever the other side's type.
            columns = (rows.relation.columns[c.name] for rows, c in zip(sides, pair.columns, strict=True))
            pair = Pair.of(sides, *columns, as_written=False)
            is_number = pair.kind in NUMBERS and any(column.numeric for column in pair.columns)
            if not is_number and (tolerance.percent or pair.kind != "timestamp"):
                raise DvkitError(
                    f"{given} cannot have this tolerance: numbers take any, and timestamps seconds."
                )
            pairs[pair.name] = replace(pair, tolerance=tolerance.of(1), relative=tolerance.percent)
        return tuple(pairs.values())

    def _told(self, found: Differences, rows: int) -> str:
        source, target = self.source.name, self.target.name
        if not found.total:
            width = formatting.counted(len(found.comparison.pairs), "column")
            return f"{target} matches {source} in {formatting.counted(rows, 'row')} and {width}"
        share = f" ({formatting.percent(found.total / rows)})" if found.total <= rows else ""
        start = f"{target} differs from {source} in {formatting.counted(found.total, 'row')}{share}"
        if found.moved == found.total:
            return f"{start}, which only moved to another day"
        columns = sorted(filter(found.changes.get, found.changes), key=lambda name: -found.changes[name])
        where = {"changed": f" in {formatting.listed(columns, 3)}"}
        parts = [
            f"{formatting.number(found.counts[kind])} {kind}{where.get(kind, '')}"
            for kind in ("missing", "extra", "changed")
            if found.counts[kind]
        ]
        moved = f"; {formatting.number(found.moved)} of them only moved to another day" * bool(found.moved)
        return f"{start}: {', '.join(parts)}{moved}"

    def _without_rows(self, lacking: Sequence[str]) -> Finding:
        return Finding("fail", self.lacking_message(lacking)) if lacking else both_sides_empty(self)

    def default_name(self) -> str:
        return f"{self.target.name} has the rows of {self.source.name}"


async def _rough_count(rows: Rows) -> int:
    """The database's estimate of a whole large table, which spares it a scan."""
    entry = rows.relation.origin.entry
    estimate = (entry.rows or 0) if entry and not rows.condition() else 0
    return estimate if estimate > FEW_ROWS else await count(rows)
