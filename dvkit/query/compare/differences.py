"""The outcome of a comparison. The differing rows stay in a temporary file for as long as it lives."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

from dvkit.atomic_files import scratch_folder
from dvkit.errors import DvkitError
from dvkit.progress import delayed_bar
from dvkit.query.compare.classify import (
    MANY_COLUMNS,
    canonical_rows,
    classify,
    read_folder,
    scratch_database,
    with_best_rounding,
    write_parquet,
)
from dvkit.query.compare.comparison import SIDES, SOURCE, TARGET, Comparison
from dvkit.query.compare.prefilter import Prefilter
from dvkit.query.compare.spill_file import Spill, quoted
from dvkit.tables.equality import Pair
from dvkit.tables.window import DAY, Window

KINDS = ("missing", "changed", "extra")
# Up to this many keys are listed in a statement, to read their rows alone.
MAX_KEYS_NAMED = 10_000
# With more keys than that, moved rows are sought this far around the window.
NEARBY = 7 * DAY


class Differences:
    """The missing, changed and extra rows of a comparison, in the columns that `classify` describes."""

    def __init__(self, comparison: Comparison, log: list[str]) -> None:
        """Runs the comparison, and adds its statements to `log`."""
        self.comparison = comparison
        self.counts = dict.fromkeys(KINDS, 0)
        """How many rows there are of each kind."""
        self.changes = dict.fromkeys((pair.name for pair in comparison.values), 0)
        """For each column, how many rows changed in it."""
        self.moved = 0
        """How many of them `find_moved` has marked."""
        self.lock = Lock()
        self._moved_test = "false"
        spill = Spill()
        with delayed_bar("Comparing in the database", comparison.size) as advance:
            prefilter = Prefilter(comparison, spill, log, advance)
            self.strategy = prefilter.run()
            self.sizes = prefilter.sizes
            if spill.lines:
                advance(description="Judging the differences", completed=comparison.size)
                self.comparison = with_best_rounding(comparison, spill)
                classify(self.comparison, spill, self.folder / "found")
                self._count()

    @cached_property
    def folder(self) -> Path:
        return scratch_folder(self)

    @property
    def stored(self) -> str:
        """What follows FROM for the rows that `classify` wrote."""
        return read_folder(self.folder / "found")

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def with_moved(self) -> str:
        """`stored`, with the column `moved`."""
        return f"(SELECT *, {self._moved_test} AS moved FROM {self.stored} d)"

    def fetch(self, sql: str) -> list[Any]:
        """The few rows of a query on `stored`."""
        from dvkit.engines.workspace import workspace

        # Opening a database takes longer than most such queries, but many columns need its settings.
        if len(self.comparison.pairs) <= MANY_COLUMNS:
            return workspace().fetch(sql)
        with scratch_database(self.folder, self.comparison.pairs) as database:
            return list(database.execute(sql).fetchall())

    def _count(self) -> None:
        tests = [f"difference = '{kind}'" for kind in KINDS]
        tests += [f"c{n}" for n in range(len(self.changes))]
        # With FILTER, the time would grow with the square of the columns.
        counts = ", ".join(f"count(nullif({test}, false))" for test in tests)
        (found,) = self.fetch(f"SELECT {counts} FROM {self.stored}")
        self.counts = dict(zip(KINDS, found, strict=False))
        self.changes = dict(zip(self.changes, found[len(KINDS) :], strict=True))

    def same_key(self, left: str, right: str) -> str:
        """The join condition for two aliases."""
        parts = range(len(self.comparison.key))
        return " AND ".join(f"{left}.k{n} IS NOT DISTINCT FROM {right}.k{n}" for n in parts)

    def find_moved(self) -> None:
        """Mark the rows that are equal on both sides but for their day."""
        comparison = self.comparison
        tables = [rows.relation.table for rows in comparison.sides]
        has_time = all(table.time and not table.snapshot for table in tables)
        if not (self.total and comparison.key and has_time):
            return
        tests = self._tests_for_a_changed_day()
        window = comparison.sides[SOURCE].window
        has_unmatched_rows = self.total > self.counts["changed"]
        if window and has_unmatched_rows and not any(map(self._is_time, comparison.key)):
            tests.append(self._test_for_a_match_outside(window))
        if tests:
            self._moved_test = f"({' OR '.join(tests)}) IS TRUE"
            self.moved = self.fetch(f"SELECT count(*) FROM {self.with_moved} WHERE moved")[0][0]

    def _is_time(self, pair: Pair) -> bool:
        """Whether the pair holds the time column of either table."""
        names = [rows.relation.time_column().column.name for rows in self.comparison.sides]
        return any(column.name in names for column in pair.columns)

    def _tests_for_a_changed_day(self) -> list[str]:
        """For each time column, the test that its day changed and no other column did."""
        values = self.comparison.values
        rest_is_equal = "".join(f" AND NOT c{n}" for n, pair in enumerate(values) if not self._is_time(pair))
        return [
            f"c{n} AND left(s{n}, 10) <> left(t{n}, 10){rest_is_equal}"
            for n, pair in enumerate(values)
            if self._is_time(pair) and self.changes[pair.name]
        ]

    def _test_for_a_match_outside(self, window: Window) -> str:
        """A row that is missing in the window, but not when times are ignored, is on another day."""
        unmatched = "difference <> 'changed'"
        by_key = self._restricted_to_keys(self.comparison, unmatched)
        if by_key:
            wider = by_key.map_sides(lambda rows: rows.during(None))
        else:
            days = Window(window.start - NEARBY, window.end + NEARBY, window.by_load_time)
            wider = self.comparison.map_sides(lambda rows: rows.during(days))
        values = tuple(pair for pair in self.comparison.values if not self._is_time(pair))
        # Kept as an attribute, since its file lasts only as long as it does.
        self._without_time = Differences(replace(wider, values=values, strategy="auto"), [])
        if not self._without_time.total:
            return unmatched
        still_differs = f"FROM {self._without_time.stored} e WHERE {self.same_key('d', 'e')}"
        return f"{unmatched} AND NOT EXISTS ({still_differs})"

    def _restricted_to_keys(self, comparison: Comparison, where: str) -> Comparison | None:
        """The comparison of at least the keys of these differences; None if they cannot be listed."""
        for n, pair in enumerate(comparison.key):
            if not pair.can_name_keys:
                continue
            query = f"SELECT DISTINCT k{n} FROM {self.stored} WHERE {where} LIMIT {MAX_KEYS_NAMED + 1}"
            values = [value for (value,) in self.fetch(query)]
            if len(values) > MAX_KEYS_NAMED:
                continue
            # A key of one side may not fit the other side's type.
            with suppress(DvkitError):
                source, target = (
                    rows.where(rows.is_one_of(column, values))
                    for rows, column in zip(comparison.sides, pair.columns, strict=True)
                )
                return replace(comparison, sides=(source, target), size=0)
        return None

    def with_more_values(self, more: Comparison) -> str:
        """`with_moved`, and further values as `x0`, `x1`...: the source's, or an extra row's own."""
        wanted = self._restricted_to_keys(more, "true") or more
        spill = Spill()
        rows_needed = {SOURCE: self.total - self.counts["extra"], TARGET: self.counts["extra"]}
        for side in SIDES:
            if rows_needed[side]:
                for block in wanted.lines(side, []):
                    spill.add(side, block)

        key = ", ".join(f"k{n}" for n in range(len(wanted.key)))
        values = ", ".join(f"min(v{n}) AS x{n}" for n in range(len(more.values)))
        same_key = self.same_key("d", "e")
        relevant = f"({canonical_rows(wanted, spill)}) e SEMI JOIN {self.stored} d ON {same_key}"
        query = (
            f"SELECT d.*, COLUMNS('^x') FROM {self.with_moved} d LEFT JOIN "
            f"(SELECT side, {key}, {values} FROM {relevant} GROUP BY ALL) e "
            f"ON {same_key} AND side = CAST(difference = 'extra' AS TINYINT)"
        )
        file = self.folder / f"{uuid4().hex}.parquet"
        with scratch_database(self.folder, wanted.pairs + self.comparison.pairs) as database:
            write_parquet(database, query, file)
        spill.clear()
        return f"read_parquet({quoted(file)}, hive_partitioning = false)"
