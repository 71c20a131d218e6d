"""Three ways to set aside the rows that are identical on both sides, and to spool the others.

A strategy only ever drops a row together with its exact twin. Whatever else it lets through, `judging`
gives the same answer, so the choice is one of cost alone.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic

from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.progress import Advance
from dvkit.query.compare.comparison import SIDES, SOURCE, TARGET, Comparison
from dvkit.query.compare.spill_file import SpillFile
from dvkit.query.executor import side_by_side

FEW_ROWS = 20_000
ROWS_IN_A_BUCKET = 512
MAX_BUCKETS = 2**16
MAX_BUCKETS_NAMED = 30_000
MAX_WAITING_LINES = 100_000
MAX_WAITING_BYTES = 2**24
TRIAL_SECONDS = 3
SLOW_BYTES_A_SECOND = 5e6


@dataclass
class Prefilter:
    comparison: Comparison
    spool: SpillFile
    log: list[str]
    advance: Advance
    sizes: list[int] | None = None
    """The rows of each side, once a strategy that sees them all has run."""

    def run(self) -> str:
        """Fill the spool, and name the strategy that did."""
        comparison, wanted = self.comparison, self.comparison.strategy
        source, target = (rows.engine for rows in comparison.sides)
        can_hash = source.spells and target.spells and comparison.same_time_zones
        can_join = (
            source is target and comparison.same_time_zones and all(p.same_type for p in comparison.pairs)
        )
        if wanted == "join" and not can_join:
            raise DvkitError("The join strategy needs one connection, and the same types on both sides.")
        if wanted == "hash" and not can_hash:
            raise DvkitError("The hash strategy needs engines that can hash rows, and one time zone.")
        auto = wanted == "auto"
        if wanted == "join" or (auto and can_join and source.joins_well):
            self.join()
            return "join"
        may_hash = auto and can_hash and comparison.size > FEW_ROWS
        cheaper = self._own_hashes or not (source.streams_well and target.streams_well)
        if wanted != "hash" and not (may_hash and cheaper) and self.stream(comparison, on_trial=may_hash):
            return "stream"
        self.hash()
        return "hash"

    @property
    def _own_hashes(self) -> bool:
        source, target = (rows.engine.title for rows in self.comparison.sides)
        return source == target and all(len({c.type for c in p.columns}) == 1 for p in self.comparison.pairs)

    def join(self) -> None:
        """Both sides meet inside their one database, and only the rows without a twin leave it."""
        engine = self.comparison.sides[SOURCE].engine

        def groupable(column: Column) -> str:
            # Times stay as stored: where they are text, their zone is for `judging` to read.
            if column.kind != "other":
                return column.sql if column.temporal else engine.exact(column)
            return engine.exact_text(engine.spelt(column)) if engine.spells else engine.text_of(column)

        def half(side: int) -> str:
            values = map(groupable, self.comparison.columns(side))
            named = [f"{sql} AS dv_{n}" for n, sql in enumerate(values)]
            return self.comparison.sides[side].select([*named, f"{1 - 2 * side} AS dv_sign"])

        columns = [replace(c, sql=f"dv_{n}") for n, c in enumerate(self.comparison.columns(SOURCE))]
        columns = [replace(c, kind="text", type="text") if c.kind == "other" else c for c in columns]
        names = ", ".join(column.sql for column in columns)

        def select(expressions: Sequence[str]) -> str:
            self.log.append(
                f"SELECT {', '.join(expressions)} FROM (\nSELECT {names}, sum(dv_sign) AS dv_surplus FROM (\n"
                f"{half(SOURCE)}\nUNION ALL\n{half(TARGET)}\n) dv_both\n"
                f"GROUP BY {names} HAVING sum(dv_sign) <> 0) dv_unmatched"
            )
            return self.log[-1]

        for block in engine.lines(select, [Column("surplus", "dv_surplus", "integer"), *columns]):
            parted = [(int(surplus), line) for surplus, line in (each.split(b",", 1) for each in block)]
            for side, sign in zip(SIDES, (1, -1), strict=True):
                self.spool.add(side, [line for surplus, line in parted for _ in range(surplus * sign)])

    def hash(self) -> None:
        """Each side sums its rows' hashes by bucket of the key, and only the unequal buckets are read."""
        comparison = self.comparison
        count = min(MAX_BUCKETS, comparison.size // ROWS_IN_A_BUCKET + 1)
        sums: list[set[tuple[int, ...]]] = [set(), set()]

        def hashed(side: int, columns: Sequence[Column]) -> str:
            engine = comparison.sides[side].engine
            return engine.own_hash(columns) if self._own_hashes else engine.hashed(engine.line(columns))

        def bucket(side: int) -> str:
            key = comparison.columns(side)[: len(comparison.key) or None]
            return f"abs({comparison.sides[side].engine.remainder(f'({hashed(side, key)})', count)})"

        def scan(side: int) -> None:
            rows, whole_row = comparison.sides[side], hashed(side, comparison.columns(side))
            self.log.append(sql := rows.engine.bucket_sums(rows.select, bucket(side), whole_row))
            sums[side] = {tuple(map(int, row)) for row in rows.engine.fetch(sql)}

        side_by_side((comparison.sides[side].engine, partial(scan, side)) for side in SIDES)
        unequal = sorted({row[0] for row in sums[SOURCE] ^ sums[TARGET]})
        if len(unequal) > min(MAX_BUCKETS_NAMED, max(count // 2, 100)):
            self.stream(comparison)
        elif unequal:
            among = ", ".join(map(str, unequal))
            source, target = (comparison.sides[s].where(f"{bucket(s)} IN ({among})") for s in SIDES)
            self.stream(replace(comparison, sides=(source, target)))
        self.sizes = [sum(size for _, size, _ in each) for each in sums]

    def stream(self, comparison: Comparison, on_trial: bool = False) -> bool:
        """Both sides are read in step, in any order. A line waits a while for its twin, then is spooled.

        On trial, it gives up and answers False where the link proves slow.
        """
        waiting: list[set[bytes]] = [set(), set()]
        read, size = [0, 0], 0
        started, cancels = monotonic(), comparison.same_time_zones
        with (
            closing(comparison.lines(SOURCE, self.log)) as source,
            closing(comparison.lines(TARGET, self.log)) as target,
        ):
            streams, side = {SOURCE: source, TARGET: target}, TARGET
            while streams:
                # The side with fewer lines waiting is behind, and catches up.
                side = min(streams, key=lambda each: (len(waiting[each]), each == side))
                if not (block := next(filter(None, streams[side]), None)):
                    del streams[side]
                    continue
                read[side] += len(block)
                lines, size = sum(read), size + len(block) * len(block[0])
                if cancels:
                    self._cancel(
                        block, side, waiting, min(MAX_WAITING_LINES, MAX_WAITING_BYTES * lines // size)
                    )
                else:
                    self.spool.add(side, block)
                self.advance(description="Reading rows", completed=lines)
                if on_trial and (seconds := monotonic() - started) > TRIAL_SECONDS:
                    on_trial = False
                    if size / seconds < SLOW_BYTES_A_SECOND and lines < comparison.size / 3:
                        self.spool.clear()
                        return False
        for side in SIDES:
            self.spool.add(side, waiting[side])
        self.sizes = read
        return True

    def _cancel(self, block: list[bytes], side: int, waiting: list[set[bytes]], most: int) -> None:
        mine, theirs, fresh = waiting[side], waiting[1 - side], set(block)
        if len(fresh) < len(block):
            self.spool.add(side, list((Counter(block) - Counter(fresh)).elements()))
        single = fresh - theirs
        theirs -= fresh
        self.spool.add(side, single & mine)
        mine |= single
        if len(mine) > most:
            self.spool.add(side, mine)
            mine.clear()
