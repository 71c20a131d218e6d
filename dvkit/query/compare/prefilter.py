"""Three strategies that drop the rows which are identical on both sides, and spill the others to a file.

A strategy only ever drops a row together with an identical one. Whatever else it lets through, `classify`
gives the same answer, so the choice is one of cost alone.
"""

from collections.abc import Iterator, Sequence, Sized
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from time import monotonic

from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.progress import Advance
from dvkit.query.compare.comparison import SIDES, SOURCE, TARGET, Blocks, Comparison, Strategy
from dvkit.query.compare.matching import LineMatcher
from dvkit.query.compare.spill_file import Spill
from dvkit.query.executor import side_by_side

# Up to this size, reading all rows is quicker than hashing them first.
FEW_ROWS = 20_000
ROWS_IN_A_BUCKET = 512
MAX_BUCKETS = 2**16
# With more unequal buckets than a statement can well list, all rows are read.
MAX_BUCKETS_NAMED = 30_000
# Where a stream is slower than this after its first seconds, even MD5 hashes cost less than the rows.
TRIAL_SECONDS = 3
MIN_BYTES_PER_SECOND = 5e6


@dataclass
class Prefilter:
    """Picks a strategy for one comparison, and runs it."""

    comparison: Comparison
    spill: Spill
    """Receives the rows that may differ."""
    log: list[str]
    """Receives the statements that are sent."""
    advance: Advance
    """Reports progress."""
    sizes: list[int] | None = None
    """The rows of each side, once a strategy that sees them all has run."""

    def run(self) -> str:
        """Fill the spill file, and name the strategy that did."""
        strategy = self._choose()
        if strategy == "join":
            self.join()
            return "join"
        if strategy == "stream":
            try:
                self.stream(self.comparison, on_trial=self._may_choose_hash)
                return "stream"
            except _HashingIsCheaperError:
                self.spill.clear()
        self.hash()
        return "hash"

    def _choose(self) -> Strategy:
        wanted = self.comparison.strategy
        if wanted == "join" and not self._can_join:
            raise DvkitError("The join strategy needs one connection, and the same types on both sides.")
        if wanted == "hash" and not self._can_hash:
            raise DvkitError(
                "The hash strategy needs engines that can hash rows, and one time zone. Leave out strategy."
            )
        if wanted != "auto":
            return wanted
        source, target = self._engines
        if self._can_join and source.joins_well:
            return "join"
        streams_well = source.streams_well and target.streams_well
        return "hash" if self._may_choose_hash and not streams_well else "stream"

    @property
    def _engines(self) -> list[Engine]:
        return [rows.engine for rows in self.comparison.sides]

    @property
    def _can_join(self) -> bool:
        source, target = self._engines
        same_types = all(pair.same_type for pair in self.comparison.pairs)
        return source is target and self.comparison.same_time_zones and same_types

    @property
    def _can_hash(self) -> bool:
        return self.comparison.same_time_zones and all(engine.spells for engine in self._engines)

    @property
    def _may_choose_hash(self) -> bool:
        return self.comparison.strategy == "auto" and self.comparison.size > FEW_ROWS and self._can_hash

    @property
    def _can_use_own_hash(self) -> bool:
        """An engine's native hash is only comparable on the same kind of engine, over the same types."""
        source, target = self._engines
        same_types = all(
            pair.columns[SOURCE].type == pair.columns[TARGET].type for pair in self.comparison.pairs
        )
        return source.title == target.title and same_types

    def join(self) -> None:
        """Both sides are grouped together inside their one database, and only unmatched rows leave it."""
        engine = self._engines[SOURCE]
        columns = [Column("surplus", "dv_surplus", "integer")]
        for n, column in enumerate(self.comparison.columns(SOURCE)):
            grouped = replace(column, sql=f"dv_{n}")
            columns.append(replace(grouped, kind="text", type="text") if column.kind == "other" else grouped)
        names = ", ".join(column.sql for column in columns[1:])

        def select(expressions: Sequence[str]) -> str:
            sql = (
                f"SELECT {', '.join(expressions)} FROM (\nSELECT {names}, sum(dv_sign) AS dv_surplus FROM (\n"
                f"{self._signed_rows(SOURCE)}\nUNION ALL\n{self._signed_rows(TARGET)}\n) dv_both\n"
                f"GROUP BY {names} HAVING sum(dv_sign) <> 0) dv_unmatched"
            )
            self.log.append(sql)
            return sql

        for block in engine.lines(select, columns):
            unmatched: list[list[bytes]] = [[], []]
            for counted_line in block:
                count, line = counted_line.split(b",", 1)
                surplus = int(count)
                unmatched[SOURCE if surplus > 0 else TARGET] += [line] * abs(surplus)
            for side in SIDES:
                self.spill.add(side, unmatched[side])

    def _signed_rows(self, side: int) -> str:
        """The query for one side's rows, with a `dv_sign` of 1 for the source and -1 for the target."""
        rows = self.comparison.sides[side]
        columns = self.comparison.columns(side)
        named = [f"{_groupable(rows.engine, column)} AS dv_{n}" for n, column in enumerate(columns)]
        sign = 1 if side == SOURCE else -1
        return rows.select([*named, f"{sign} AS dv_sign"])

    def hash(self) -> None:
        """Each side sums its rows' hashes by bucket of the key, and only the unequal buckets are read."""
        comparison = self.comparison
        buckets = min(MAX_BUCKETS, comparison.size // ROWS_IN_A_BUCKET + 1)
        sums: list[set[tuple[int, ...]]] = [set(), set()]

        def scan(side: int) -> None:
            rows = comparison.sides[side]
            row_hash = self._hash_sql(side, comparison.columns(side))
            sql = rows.engine.bucket_sums(rows.select, self._bucket_sql(side, buckets), row_hash)
            self.log.append(sql)
            sums[side] = {tuple(map(int, row)) for row in rows.engine.fetch(sql)}

        side_by_side((self._engines[side], partial(scan, side)) for side in SIDES)
        unequal = sorted({bucket for bucket, _, _ in sums[SOURCE] ^ sums[TARGET]})
        if len(unequal) > min(MAX_BUCKETS_NAMED, max(buckets // 2, 100)):
            self.stream(comparison)
        elif unequal:
            listed = ", ".join(map(str, unequal))
            source, target = (
                comparison.sides[side].where(f"{self._bucket_sql(side, buckets)} IN ({listed})")
                for side in SIDES
            )
            self.stream(replace(comparison, sides=(source, target)))
        self.sizes = [sum(count for _, count, _ in sums[side]) for side in SIDES]

    def _hash_sql(self, side: int, columns: Sequence[Column]) -> str:
        engine = self._engines[side]
        return engine.own_hash(columns) if self._can_use_own_hash else engine.hashed(engine.line(columns))

    def _bucket_sql(self, side: int, buckets: int) -> str:
        """A row's bucket: by its key, or without one by all its columns."""
        pairs = self.comparison.key or self.comparison.pairs
        key_hash = self._hash_sql(side, [pair.columns[side] for pair in pairs])
        return f"abs({self._engines[side].remainder(f'({key_hash})', buckets)})"

    def stream(self, comparison: Comparison, on_trial: bool = False) -> None:
        """Both sides are read in step, in any order, and equal lines cancel out.

        On trial, it may end with `_HashingIsCheaperError`.
        """
        meter = _Meter()
        matcher = LineMatcher(comparison, self.spill)

        def lines(side: int, blocks: Blocks) -> Iterator[list[bytes]]:
            for block in filter(None, blocks):
                meter.add(side, block)
                matcher.make_room(meter.bytes // meter.lines)
                self.advance(description="Reading rows", completed=meter.lines)
                if on_trial and self._should_give_way(meter):
                    raise _HashingIsCheaperError
                yield block

        with (
            closing(comparison.lines(SOURCE, self.log)) as source,
            closing(comparison.lines(TARGET, self.log)) as target,
        ):
            sides = [lines(SOURCE, source), lines(TARGET, target)]
            if comparison.same_time_zones:
                matcher.match(*map(chain.from_iterable, sides))
            else:
                for side in SIDES:
                    for block in sides[side]:
                        self.spill.add(side, block)
        self.sizes = meter.sizes

    def _should_give_way(self, meter: "_Meter") -> bool:
        """Whether hashing from the start is likely to be quicker than reading the rest."""
        is_early = meter.lines < self.comparison.size / 3
        is_slow = meter.seconds > TRIAL_SECONDS and meter.bytes < MIN_BYTES_PER_SECOND * meter.seconds
        hash_is_quick = meter.lines > FEW_ROWS and self._can_use_own_hash
        # If most buckets differ, all rows are read in the end. Only pairs are proof of that, since a line
        # without a partner may just be stored in another place.
        few_differ = 2 * self.spill.pairs.lines * ROWS_IN_A_BUCKET < meter.lines
        return is_early and few_differ and (is_slow or hash_is_quick)


class _HashingIsCheaperError(Exception):
    """Ends a stream that was on trial."""


@dataclass
class _Meter:
    """How much of a stream has arrived, and how fast."""

    sizes: list[int] = field(default_factory=lambda: [0, 0])
    """The lines of each side."""
    bytes: int = 0
    """An estimate, since adding up every line's length would slow the stream."""
    started: float = 0
    """When the later side began to send. Hashing would have to wait for a slow view just as long."""

    def add(self, side: int, block: Sequence[Sized]) -> None:
        if not all(self.sizes):
            self.started = monotonic()
        self.sizes[side] += len(block)
        self.bytes += len(block) * len(block[0])

    @property
    def lines(self) -> int:
        return sum(self.sizes)

    @property
    def seconds(self) -> float:
        return monotonic() - self.started


def _groupable(engine: Engine, column: Column) -> str:
    """The column in a form that GROUP BY accepts, and in which only identical values are equal."""
    if column.temporal:
        # Times stay as stored: where they are text, their zone is for `classify` to read.
        return column.sql
    if column.kind != "other":
        return engine.exact(column)
    return engine.exact_text(engine.spelt(column)) if engine.spells else engine.text_of(column)
