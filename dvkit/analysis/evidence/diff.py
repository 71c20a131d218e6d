"""Evidence that the rows of two tables differ."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, islice, zip_longest
from typing import Any, Self

from dvkit.analysis.evidence.base import Cell, ShareEvidence
from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.compare.comparison import SOURCE, TARGET, Comparison
from dvkit.query.compare.differences import KINDS, Differences
from dvkit.query.formula import COUNT
from dvkit.query.measure import SAMPLE_ROWS, Key, sample
from dvkit.query.request import Task, together
from dvkit.query.scanner import Scanner
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Dimension, Rows

NOTABLE_SHARE = 0.1
USUAL_NAMES = {"_difference": "difference", "_changed": "changed"}


async def run_comparison(comparison: Comparison, moves: bool = False) -> Differences:
    """Run the comparison, and with `moves` look for rows that only changed their day."""
    log: list[str] = []

    def work() -> Differences:
        differences = Differences(comparison, log)
        if moves:
            differences.find_moved()
        return differences

    return await Task(_host(comparison), work, log)


def _host(comparison: Comparison) -> Engine:
    """A connection that is bound to its thread decides where the work runs."""
    return max((rows.engine for rows in comparison.sides), key=lambda engine: engine.thread_bound)


@dataclass(frozen=True)
class DiffEvidence(ShareEvidence):
    differences: Differences
    keyed: bool = True
    changes: tuple[Callable[[Rows], Rows], ...] = ()
    _listings: dict[tuple[str, ...], Rows] = field(default_factory=dict, compare=False)

    chart_kind = "diff"
    labels_differences = True

    @property
    def sides(self) -> Sequence[Rows]:
        return list(map(self._apply, self.differences.comparison.sides))

    @property
    def window(self) -> None:
        return None

    @property
    def reads(self) -> Sequence[Column]:
        """The key, and the columns in which many rows changed. The other compared columns can be causes."""
        found = self.differences
        pairs = [p for p in found.comparison.values if found.changes[p.name] > NOTABLE_SHARE * found.total]
        key = found.comparison.key if self.keyed and len(found.comparison.key) == 1 else ()
        return [column for pair in (*pairs, *key) for column in pair.columns]

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, changes=(*self.changes, change))

    def _apply(self, rows: Rows) -> Rows:
        return reduce(lambda some, change: change(some), self.changes, rows)

    async def _listing(self, by: Sequence[Dimension] = ()) -> Rows:
        """Columns that were not compared are fetched only once a segment or a grouping needs them."""
        plain = await self._listed(None)
        with suppress(DvkitError):
            rows = self._apply(plain)
            for dimension in by:
                rows.grouping(dimension)
            return rows
        return self._apply(await self._listed(self._uncompared()))

    async def _listed(self, more: Comparison | None) -> Rows:
        from dvkit.query.compare.listing import listing

        names = tuple(pair.name for pair in more.values) if more else ()

        def work() -> Rows:
            with self.differences.lock:
                if names not in self._listings:
                    self._listings[names] = listing(self.differences, more)
            return self._listings[names]

        if names in self._listings:
            return self._listings[names]
        return await Task(_host(self.differences.comparison), work)

    def _uncompared(self) -> Comparison | None:
        comparison, sides = self.differences.comparison, self.sides
        run_comparison, pairs = {pair.name for pair in comparison.pairs}, []
        for name, near in sides[SOURCE].relation.columns.items():
            if name not in run_comparison and near.kind not in ("other", "binary"):
                with suppress(DvkitError):
                    far = sides[TARGET].relation.columns.get(name) or sides[TARGET].column(name)
                    for rows, column in zip(sides, (near, far), strict=True):
                        rows.source(column.sql)  # Refuses a lookup whose key repeats.
                    pairs.append(Pair.of(sides, near, far, or_as_text=True))
        # The sides' further lookups are wanted, but not their segment.
        source, target = (
            replace(whole, relation=rows.relation, steps=rows.steps)
            for whole, rows in zip(comparison.sides, sides, strict=True)
        )
        return (
            replace(comparison, sides=(source, target), values=tuple(pairs))
            if pairs and comparison.key
            else None
        )

    async def offending(self) -> Rows:
        return await self._listing()

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        """In each group, the differing rows among the source's and the extra ones."""
        rows = await self._listing(by)
        differing, extra, source = await together(
            COUNT.over(rows, by),
            COUNT.over(rows, by, where=f"{_kind(rows)} = 'extra'"),
            COUNT.over(self.sides[SOURCE], by),
        )
        cells = {}
        for key in source | differing:
            bad, surplus, due = (
                float(each[key].or_zero()) if key in each else 0 for each in (differing, extra, source)
            )
            whole = max(bad, due + surplus)
            cells[key] = Cell(bad, 0, int(whole), whole, whole)
        return cells

    async def sample(self) -> list[dict[str, Any]]:
        """Some rows of each kind of difference."""
        # Apart from the check's own statements, since nobody could run these again.
        return await Task(_host(self.differences.comparison), lambda: Scanner().complete(self._sample()))

    async def _sample(self) -> list[dict[str, Any]]:
        rows = await self._listing()
        columns, order = rows.relation.whole_row(), [column.sql for column in rows.relation.key]
        counts = self.differences.counts | {"moved": self.differences.moved}
        kinds = [kind for kind in (*KINDS, "moved") if counts[kind]]
        found = await together(*(sample(rows.where(f"{_kind(rows)} = '{k}'"), columns, order) for k in kinds))
        # Where a compared column is called `difference` or `changed`, the listing's own had to give way.
        own = rows.relation.own
        names = [name if USUAL_NAMES.get(name, name) in own else USUAL_NAMES[name] for name in own]
        in_turn = islice(filter(None, chain.from_iterable(zip_longest(*found))), SAMPLE_ROWS)
        return [dict(zip(names, row.values(), strict=True)) for row in in_turn]


def _kind(rows: Rows) -> str:
    return rows.relation.whole_row()[0].sql
