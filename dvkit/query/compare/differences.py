"""The outcome of a comparison. The differing rows stay in a temporary file for as long as it lives."""

from contextlib import suppress
from dataclasses import replace
from threading import Lock
from typing import Any
from uuid import uuid4

from dvkit.atomic_files import scratch_folder
from dvkit.errors import DvkitError
from dvkit.progress import delayed_bar
from dvkit.query.compare.classify import canonical, judge, scratch, stored, with_best_rounding, write
from dvkit.query.compare.comparison import SIDES, SOURCE, TARGET, Comparison
from dvkit.query.compare.prefilter import Prefilter
from dvkit.query.compare.spill_file import SpillFile, quoted
from dvkit.tables.equality import Pair
from dvkit.tables.window import DAY, Window

KINDS = ("missing", "changed", "extra")
MAX_KEYS_NAMED = 10_000
NEARBY = 7 * DAY


class Differences:
    def __init__(self, comparison: Comparison, log: list[str]) -> None:
        """Runs the comparison, and adds its statements to `log`."""
        self.comparison = comparison
        self.folder = scratch_folder(self)
        self.stored = stored(self.folder / "found")
        """What follows FROM for the rows that `judge` wrote."""
        self.counts = dict.fromkeys(KINDS, 0)
        self.changes = dict.fromkeys((pair.name for pair in comparison.values), 0)
        """For each column, how many rows changed in it."""
        self.moved = 0
        self.lock = Lock()
        self._moved_test = "false"
        spool = SpillFile(self.folder / "lines.csv")
        with delayed_bar("Comparing in the database", comparison.size) as advance:
            narrowing = Prefilter(comparison, spool, log, advance)
            self.strategy, self.sizes = narrowing.run(), narrowing.sizes
            if spool.lines:
                advance(description="Judging the differences", completed=comparison.size)
                self.comparison = with_best_rounding(comparison, spool)
                judge(self.comparison, spool, self.folder / "found")
                self._count()

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def marked(self) -> str:
        """`stored`, with the column `moved`."""
        return f"(SELECT *, {self._moved_test} AS moved FROM {self.stored} d)"

    def ask(self, sql: str) -> list[Any]:
        with scratch(self.folder, self.comparison.pairs) as database:
            return list(database.execute(sql).fetchall())

    def _count(self) -> None:
        tests = [f"difference = '{kind}'" for kind in KINDS] + [f"c{n}" for n in range(len(self.changes))]
        # With FILTER, the time would grow with the square of the columns.
        (found,) = self.ask(
            f"SELECT {', '.join(f'count(nullif({t}, false))' for t in tests)} FROM {self.stored}"
        )
        self.counts = dict(zip(KINDS, found, strict=False))
        self.changes = dict(zip(self.changes, found[len(KINDS) :], strict=True))

    def same_key(self, a: str, b: str) -> str:
        return " AND ".join(
            f"{a}.k{n} IS NOT DISTINCT FROM {b}.k{n}" for n in range(len(self.comparison.key))
        )

    def find_moved(self) -> None:
        """Mark the rows that are alike on both sides but for their day."""
        comparison = self.comparison
        tables = [rows.relation.table for rows in comparison.sides]
        if not (self.total and comparison.key and all(t.time and not t.snapshot for t in tables)):
            return
        clocks = [rows.relation.clock().column.name for rows in comparison.sides]

        def is_time(pair: Pair) -> bool:
            return any(column.name in clocks for column in pair.columns)

        tests = []
        for n, pair in enumerate(comparison.values):
            if is_time(pair) and self.changes[pair.name]:
                others = "".join(f" AND NOT c{m}" for m, p in enumerate(comparison.values) if not is_time(p))
                tests.append(f"c{n} AND left(s{n}, 10) <> left(t{n}, 10){others}")
        window = comparison.sides[SOURCE].window
        if window and self.total > self.counts["changed"] and not any(map(is_time, comparison.key)):
            # A row that is missing today, but not when the days are ignored, is on another day.
            keys = self._narrowed(comparison, "difference <> 'changed'")
            days = None if keys else Window(window.start - NEARBY, window.end + NEARBY, window.by_load_time)
            wider = (keys or comparison).changed(lambda rows: rows.during(days))
            values = tuple(pair for pair in comparison.values if not is_time(pair))
            self._timeless = Differences(replace(wider, values=values, strategy="auto"), [])
            still = f"FROM {self._timeless.stored} e WHERE {self.same_key('d', 'e')}"
            tests.append(
                "difference <> 'changed'" + f" AND NOT EXISTS ({still})" * bool(self._timeless.total)
            )
        if tests:
            self._moved_test = f"({' OR '.join(tests)}) IS TRUE"
            ((self.moved,),) = self.ask(f"SELECT count(*) FROM {self.marked} WHERE moved")

    def _narrowed(self, comparison: Comparison, where: str) -> Comparison | None:
        """The comparison of at least the keys of these differences, if few enough can be named."""
        for n, pair in enumerate(comparison.key):
            if pair.can_name_keys:
                listing = f"SELECT DISTINCT k{n} FROM {self.stored} WHERE {where} LIMIT {MAX_KEYS_NAMED + 1}"
                values = [value for (value,) in self.ask(listing)]
                if len(values) <= MAX_KEYS_NAMED:
                    with suppress(DvkitError):
                        source, target = (
                            rows.where(rows.is_one_of(column, values))
                            for rows, column in zip(comparison.sides, pair.columns, strict=True)
                        )
                        return replace(comparison, sides=(source, target), size=0)
        return None

    def looked_up(self, more: Comparison) -> str:
        """`marked`, with further values as `x0`, `x1`...: the source's, or an extra row's own."""
        wanted, pairs = self._narrowed(more, "true") or more, more.values
        stem = self.folder / uuid4().hex
        spool, file = SpillFile(stem.with_suffix(".csv")), stem.with_suffix(".parquet")
        for side in SIDES:
            if self.counts["extra"] if side == TARGET else self.total > self.counts["extra"]:
                for block in wanted.lines(side, []):
                    spool.add(side, block)
        key = ", ".join(f"k{n}" for n in range(len(wanted.key)))
        values = ", ".join(f"min(v{n}) AS x{n}" for n in range(len(pairs)))
        rows = canonical(wanted, spool)
        relevant = f"({rows}) e SEMI JOIN {self.stored} d ON {self.same_key('d', 'e')}"
        with scratch(self.folder, wanted.pairs + self.comparison.pairs) as database:
            write(
                database,
                f"SELECT d.*, COLUMNS('^x') FROM {self.marked} d LEFT JOIN "
                f"(SELECT side, {key}, {values} FROM {relevant} GROUP BY ALL) e "
                f"ON {self.same_key('d', 'e')} AND side = CAST(difference = 'extra' AS TINYINT)",
                file,
            )
        spool.clear()
        return f"read_parquet({quoted(file)}, hive_partitioning = false)"
