"""Evidence that the rows of two tables differ."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from typing import Any, Self, TypeVar

from dvkit.analysis.evidence.base import Cell, ShareEvidence
from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.compare.comparison import SOURCE, TARGET, Comparison
from dvkit.query.compare.differences import KINDS, Differences
from dvkit.query.formula import COUNT, Figures
from dvkit.query.measure import SAMPLE_ROWS, Key, sample
from dvkit.query.request import Task, together
from dvkit.query.scanner import Scanner
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Dimension, Rows, all_of

T = TypeVar("T")
# A column that changed in more than this part of the differing rows is the fault, and cannot be its cause.
NOTABLE_SHARE = 0.1
# The listing's own columns take an underscore where a compared column has their name.
USUAL_NAMES = {"_difference": "difference", "_changed": "changed"}


async def run_comparison(comparison: Comparison, moves: bool = False) -> Differences:
    """Run the comparison, and with `moves` look for rows that only changed their day."""
    log: list[str] = []

    def work() -> Differences:
        differences = Differences(comparison, log)
        if moves:
            differences.find_moved()
        return differences

    return await Task(_task_engine(comparison), work, log)


async def run_beside(differences: Differences, work: Callable[[], T]) -> T:
    """Do local work on the differences, side by side with other checks' statements."""
    return await Task(_task_engine(differences.comparison), work)


def _task_engine(comparison: Comparison) -> Engine:
    """A connection that is bound to its thread decides where the work runs."""
    return max((rows.engine for rows in comparison.sides), key=lambda engine: engine.thread_bound)


@dataclass(frozen=True)
class DiffEvidence(ShareEvidence):
    """Its cells and rows come from a local listing of the differences, which is made when first needed."""

    differences: Differences
    keyed: bool = True
    allowed: tuple[str, ...] = ()
    """The kinds of difference that are listed, but are no fault and so have no cause."""
    changes: tuple[Callable[[Rows], Rows], ...] = ()
    """What `changed` was given, to be applied to the sides and to the listing alike."""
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
        comparison = self.differences.comparison
        notable = NOTABLE_SHARE * self.differences.total
        pairs = [pair for pair in comparison.values if self.differences.changes[pair.name] > notable]
        if self.keyed and len(comparison.key) == 1:
            pairs += comparison.key
        return [column for pair in pairs for column in pair.columns]

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, changes=(*self.changes, change))

    def _apply(self, rows: Rows) -> Rows:
        for change in self.changes:
            rows = change(rows)
        return rows

    async def listing(self, by: Sequence[Dimension] = ()) -> Rows:
        """Columns that were not compared are fetched only once a segment or a grouping needs them."""
        plain = await self._cached_listing(None)
        with suppress(DvkitError):
            rows = self._apply(plain)
            for dimension in by:
                rows.grouping(dimension)
            return rows
        return self._apply(await self._cached_listing(self._uncompared()))

    async def _cached_listing(self, more: Comparison | None) -> Rows:
        from dvkit.query.compare.listing import listing

        names = tuple(pair.name for pair in more.values) if more else ()

        def work() -> Rows:
            with self.differences.lock:
                if names not in self._listings:
                    self._listings[names] = listing(self.differences, more)
            return self._listings[names]

        if names in self._listings:
            return self._listings[names]
        return await run_beside(self.differences, work)

    def _uncompared(self) -> Comparison | None:
        """A comparison of the other columns that both sides have, by which the listing can be widened."""
        comparison = self.differences.comparison
        compared = {pair.name for pair in comparison.pairs}
        sides = self.sides
        source, target = sides
        pairs = []
        for name, source_column in source.relation.columns.items():
            if name in compared or source_column.kind in ("other", "binary"):
                continue
            with suppress(DvkitError):
                target_column = target.relation.columns.get(name) or target.column(name)
                # These refuse a lookup whose key repeats.
                source.source(source_column.sql)
                target.source(target_column.sql)
                pairs.append(Pair.of(sides, source_column, target_column, or_as_text=True))
        if not (pairs and comparison.key):
            return None
        # The sides' further lookups are wanted, but not their segment.
        whole_source = replace(comparison.sides[SOURCE], relation=source.relation, steps=source.steps)
        whole_target = replace(comparison.sides[TARGET], relation=target.relation, steps=target.steps)
        return replace(comparison, sides=(whole_source, whole_target), values=tuple(pairs))

    async def offending(self) -> Rows:
        return await self.listing()

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        """In each group, the differing rows among the source's and the extra ones."""
        rows = await self.listing(by)
        is_counted = all_of(f"{_kind_sql(rows)} <> '{kind}'" for kind in self.allowed)
        differing, extra, source = await together(
            COUNT.over(rows, by, where=is_counted),
            COUNT.over(rows, by, where=f"{_kind_sql(rows)} = 'extra'"),
            COUNT.over(self.sides[SOURCE], by),
        )
        cells = {}
        for key in source | differing:
            part = _count_in(differing, key)
            whole = max(part, _count_in(source, key) + _count_in(extra, key))
            cells[key] = Cell(part, 0, int(whole), whole, whole)
        return cells

    async def sample(self) -> list[dict[str, Any]]:
        """Some rows of each kind of difference."""
        # Apart from the check's own statements, since nobody could run these again.
        return await run_beside(self.differences, lambda: Scanner().complete(self._sample()))

    async def _sample(self) -> list[dict[str, Any]]:
        rows = await self.listing()
        columns = rows.relation.whole_row()
        order = [column.sql for column in rows.relation.key]
        counts = self.differences.counts | {"moved": self.differences.moved}
        kinds = [kind for kind in (*KINDS, "moved") if counts[kind]]
        of_each_kind = [rows.where(f"{_kind_sql(rows)} = '{kind}'") for kind in kinds]
        found = await together(*(sample(some, columns, order) for some in of_each_kind))
        # Where a compared column is called `difference` or `changed`, the listing's own had to give way.
        own = rows.relation.own
        names = [name if USUAL_NAMES.get(name, name) in own else USUAL_NAMES[name] for name in own]
        interleaved = islice(filter(None, chain.from_iterable(zip_longest(*found))), SAMPLE_ROWS)
        return [dict(zip(names, row.values(), strict=True)) for row in interleaved]


def _count_in(counts: Figures, key: Key) -> float:
    return float(counts[key].or_zero()) if key in counts else 0


def _kind_sql(rows: Rows) -> str:
    """The listing's column that says how a row differs."""
    return rows.relation.whole_row()[0].sql
