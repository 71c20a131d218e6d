"""Three strategies that drop the rows which are identical on both sides, and spill the others to a file.

A strategy only ever drops a row together with an identical one. Whatever else it lets through, `classify`
gives the same answer, so the choice is one of cost alone.
"""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic

from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.progress import Advance
from dvkit.query.compare.comparison import SIDES, SOURCE, TARGET, Comparison, Strategy
from dvkit.query.compare.spill_file import SpillFile
from dvkit.query.executor import side_by_side

# Up to this size, reading all rows is quicker than hashing them first.
FEW_ROWS = 20_000
ROWS_IN_A_BUCKET = 512
MAX_BUCKETS = 2**16
# With more unequal buckets than a statement can well list, all rows are read.
MAX_BUCKETS_NAMED = 30_000
# What the stream strategy holds in memory for each side.
MAX_WAITING_LINES = 100_000
MAX_WAITING_BYTES = 2**24
# A stream that is slower than this after its first seconds gives way to hashing.
TRIAL_SECONDS = 3
MIN_BYTES_PER_SECOND = 5e6


@dataclass
class Prefilter:
    """Picks a strategy for one comparison, and runs it."""

    comparison: Comparison
    spill: SpillFile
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
            finished = self.stream(self.comparison, on_trial=self._may_choose_hash)
            if finished:
                return "stream"
        self.hash()
        return "hash"

    def _choose(self) -> Strategy:
        wanted = self.comparison.strategy
        if wanted == "join" and not self._can_join:
            raise DvkitError("The join strategy needs one connection, and the same types on both sides.")
        if wanted == "hash" and not self._can_hash:
            raise DvkitError("The hash strategy needs engines that can hash rows, and one time zone.")
        if wanted != "auto":
            return wanted
        source, target = self._engines
        if self._can_join and source.joins_well:
            return "join"
        hashing_is_cheaper = self._can_use_own_hash or not (source.streams_well and target.streams_well)
        return "hash" if self._may_choose_hash and hashing_is_cheaper else "stream"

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

    def stream(self, comparison: Comparison, on_trial: bool = False) -> bool:
        """Both sides are read in step, in any order. A line waits a while for its match, then is spilled.

        On trial, it gives up and answers False where the link proves slow.
        """
        waiting: list[set[bytes]] = [set(), set()]
        lines_read = [0, 0]
        bytes_read = 0
        started = monotonic()
        with closing(self._blocks_in_step(comparison, waiting)) as blocks:
            for side, block in blocks:
                lines_read[side] += len(block)
                total = sum(lines_read)
                # An estimate, since adding up every line's length would slow the loop.
                bytes_read += len(block) * len(block[0])
                if comparison.same_time_zones:
                    max_waiting = min(MAX_WAITING_LINES, MAX_WAITING_BYTES * total // bytes_read)
                    self._match(block, side, waiting, max_waiting)
                else:
                    self.spill.add(side, block)
                self.advance(description="Reading rows", completed=total)

                seconds = monotonic() - started
                if on_trial and seconds > TRIAL_SECONDS:
                    on_trial = False
                    if bytes_read / seconds < MIN_BYTES_PER_SECOND and total < comparison.size / 3:
                        self.spill.clear()
                        return False
        for side in SIDES:
            self.spill.add(side, waiting[side])
        self.sizes = lines_read
        return True

    def _blocks_in_step(
        self, comparison: Comparison, waiting: list[set[bytes]]
    ) -> Generator[tuple[int, list[bytes]]]:
        """The blocks of both sides. The side with fewer lines waiting is behind, and is read next."""
        with (
            closing(comparison.lines(SOURCE, self.log)) as source,
            closing(comparison.lines(TARGET, self.log)) as target,
        ):
            streams = {SOURCE: filter(None, source), TARGET: filter(None, target)}
            side = TARGET
            while streams:
                # On a tie the sides take turns.
                side = min(streams, key=lambda each: (len(waiting[each]), each == side))
                block = next(streams[side], None)
                if block:
                    yield side, block
                else:
                    del streams[side]

    def _match(self, block: list[bytes], side: int, waiting: list[set[bytes]], max_waiting: int) -> None:
        """Drop the block's lines that the other side has waiting, and let the others wait in turn."""
        own = waiting[side]
        other = waiting[1 - side]
        distinct = set(block)
        # A set holds a line only once, so every further copy is spilled.
        if len(distinct) < len(block):
            repeats = Counter(block) - Counter(distinct)
            self.spill.add(side, list(repeats.elements()))
        unmatched = distinct - other
        other -= distinct
        self.spill.add(side, unmatched & own)
        own |= unmatched
        if len(own) > max_waiting:
            self.spill.add(side, own)
            own.clear()


def _groupable(engine: Engine, column: Column) -> str:
    """The column in a form that GROUP BY accepts, and in which only identical values are equal."""
    if column.temporal:
        # Times stay as stored: where they are text, their zone is for `classify` to read.
        return column.sql
    if column.kind != "other":
        return engine.exact(column)
    return engine.exact_text(engine.spelt(column)) if engine.spells else engine.text_of(column)
