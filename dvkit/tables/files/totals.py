"""Finds the rows that sum up other rows, by their arithmetic and by their shape."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate
from math import prod

from dvkit.tables.files import numbers
from dvkit.tables.files.arithmetic import (
    ASK_ODDS,
    CERTAIN_ODDS,
    ONE,
    PLACES,
    TOLERANCE,
    UNPROVEN_ODDS,
    LastFigure,
    odds_of_sum,
    sections_of,
)
from dvkit.tables.files.grid import Grid
from dvkit.tables.files.layout import Row, filled, kind
from dvkit.tables.files.names import literal
from dvkit.tables.files.sample import RowSample, is_missing, opening

RECORD_CELL_ODDS = 30.0
"""Against a total, for each cell that only a record would fill, such as an id or a second name."""
MAX_COLUMNS = 12
LAST_ROWS = 4
"""A total is among so many last rows: an average or the like may follow it."""
MIDDLE = -1
"""The place of the row that stands for all the rows between a long file's ends."""
# The only word that is known. It never leaves out a row that does not add up: it gets that row asked about.
TOTAL_LABEL = re.compile(r"(?i)\W*(grand\W?|sub\W?)?total\b\W*")


@dataclass(frozen=True)
class TotalRows:
    """Rows that may be totals, by their place."""

    rows: dict[int, Row]
    odds: float

    @property
    def are_certain(self) -> bool:
        return self.odds >= CERTAIN_ODDS


NO_TOTALS = TotalRows({}, 0)


def find_totals(grid: Grid, sample: RowSample) -> TotalRows:
    """The likeliest totals of a file, if they are likely enough to ask about.

    A long file is judged by its ends and the sum of the rest, and is read whole only if it has subtotals.
    """
    figures = Figures(sample.rows, sample, grid.usual_mark)
    if sample.is_whole:
        return figures.totals()
    has_subtotals = figures.shows_subtotals()
    outsized = figures.outsized_ends()
    if not has_subtotals and (outsized or figures.has_marked_end() or figures.may_end_in_summary()):
        figures.add_middle(grid)
        totals = figures.totals()
        if outsized <= totals.rows.keys():
            return totals
    if has_subtotals or outsized:
        return Figures(grid.fetch("ORDER BY rowid"), sample, grid.usual_mark).totals()
    return NO_TOTALS


class Figures:
    """The rows that hold numbers. A row is addressed by its index among them."""

    def __init__(self, rows: dict[int, Row], sample: RowSample, usual_mark: str | None) -> None:
        self.sample = sample
        self.marks = {
            at: _decimal_mark(row[at] for row in sample.rows.values()) or usual_mark or "."
            for at in sample.number_columns[-MAX_COLUMNS:]
        }
        self.places = [
            place for place, row in rows.items() if any(kind(row[at]) == "number" for at in self.marks)
        ]
        self.rows = [rows[place] for place in self.places]
        self.columns = {at: [_parse(row[at], mark) for row in self.rows] for at, mark in self.marks.items()}
        self.figures_in_middle: dict[int, int] = {}
        """For each column, how many figures the row `MIDDLE` stands for."""
        self.places_of_cells: dict[tuple[int, str], set[int]] = defaultdict(set)
        for place, row in zip(self.places, self.rows, strict=True):
            for at, cell in enumerate(row):
                if kind(cell) == "text":
                    self.places_of_cells[at, cell].add(place)

    def totals(self) -> TotalRows:
        """The likeliest reading, with the totals below or above their rows."""
        downward = range(len(self.rows))
        readings = [self._doubtful_last_row()]
        for column in self.columns.values():
            for order in (downward, downward[::-1]):
                readings += [self._weigh(sections, order) for sections in sections_of(column, order)]
        best = max(readings, key=lambda each: (each.odds, len(each.rows)))
        return best if best.odds >= ASK_ODDS else NO_TOTALS

    def _weigh(self, sections: dict[int, list[int]], order: range) -> TotalRows:
        """The odds that these rows are totals. `sections` gives the rows that each adds up."""
        rows = {self.places[index]: self.rows[index] for index in sorted(sections)}
        each_odds = {self._weigh_row(index, addends, rows.keys()) for index, addends in sections.items()}
        # Equal odds count once, since they come from figures that repeat.
        odds = prod(sorted(each_odds, reverse=True)[:5])

        labels = {tuple(self._labels(row, rows.keys())) for row in rows.values()}
        several = {tuple(self.rows[index]) for index, addends in sections.items() if len(addends) > 1}
        if () not in labels and len(labels) < len(several):
            odds *= 10  # One label closes several sections, each with other figures.

        is_marked = all(self._is_marked(row, rows.keys()) for row in rows.values())
        rows_after = len(order) - 1 - max(map(order.index, sections))
        if order.step < 0 and not is_marked:
            odds /= 10  # Rows that are sorted by size open with a large one.
        if rows_after and not is_marked:
            odds /= 100  # Any row in mid-file had its chance to add up.
        if rows_after or (() in labels and not is_marked):
            odds = min(odds, UNPROVEN_ODDS)
        return TotalRows(rows, odds)

    def _weigh_row(self, index: int, addends: Sequence[int], totals: Set[int]) -> float:
        """The odds that one row is a total, from its sums and its shape. `totals` are places."""
        row = self.rows[index]
        sums = {}
        for at, column in self.columns.items():
            parts = [column[each] for each in addends]
            if kind(row[at]) == "number" and abs(sum(parts) - column[index]) <= TOLERANCE:
                sums[at] = odds_of_sum(parts, column[index])
        odds: float = prod(set(sums.values()))

        labels = self._labels(row, totals)
        if self._is_called_total(row, totals):
            odds *= CERTAIN_ODDS
        elif self.sample.opens_with_misfit(row, totals):
            odds *= 100
        # A gap or an empty row above adds weight to a sum, but makes none of a coincidence.
        if odds > 1 and self.sample.has_gap(row, totals):
            odds *= 10
        if odds > 1 and self.sample.is_set_apart(self.places[index]):
            odds *= 10

        # Beside its sums a total has one label, and a subtotal may repeat the keys of its section.
        keys = self.rows[addends[-1]] if addends and len(totals) > 1 else [""] * len(row)
        other_cells = [
            at for at, cell in enumerate(row) if at not in sums and cell != keys[at] and not is_missing(cell)
        ]
        record_cells = len(other_cells) - 1 if labels and other_cells else len(other_cells)
        if self._is_marked(row, totals):
            return odds / RECORD_CELL_ODDS ** min(record_cells, 3)
        if not labels:
            record_cells += 1
        odds /= RECORD_CELL_ODDS ** min(record_cells, 3)
        has_own_key = any(
            kind(row[at]) == "date" or (at == 0 and kind(row[0]) == "number") for at in other_cells
        )
        return min(odds, ASK_ODDS) if has_own_key else odds

    def _doubtful_last_row(self) -> TotalRows:
        """The last row, if it may be an average, a count, or a total that the rows above do not add up to."""
        if not self.may_end_in_summary():
            return NO_TOTALS
        place = self.places[-1]
        row = self.rows[-1]
        figures = [self._last_figure(at) for at in self.columns if kind(row[at]) == "number"]
        is_doubtful = (
            self._is_called_total(row, {place})
            or self.sample.opens_with_misfit(row, {place})
            or self._is_like_a_total(place, row, figures)
            or self._is_like_an_average(figures)
            or self._is_like_a_count(place, row, figures)
        )
        return TotalRows({place: row}, ASK_ODDS) if is_doubtful else NO_TOTALS

    def may_end_in_summary(self) -> bool:
        """Whether the last row has a label of its own or a gap, and besides only figures."""
        if len(self.rows) < 2:
            return False
        row = self.rows[-1]
        others = {self.places[-1]}
        words = [cell for cell in row if kind(cell) in ("text", "date") and not is_missing(cell)]
        if not words:
            return self.sample.has_gap(row, others)
        return len(words) == 1 and words[0] in self._labels(row, others)

    def _last_figure(self, at: int) -> LastFigure:
        *above, last = self.columns[at]
        seen = [figure for figure, row in zip(above, self.rows, strict=False) if kind(row[at]) == "number"]
        return LastFigure(last, seen, sum(above), len(seen) + self.figures_in_middle.get(at, 0))

    def _is_like_a_total(self, place: int, row: Row, figures: Sequence[LastFigure]) -> bool:
        has_gap = self.sample.has_gap(row, {place})
        is_marked = has_gap or self.sample.is_set_apart(place)
        # As `Total (net)` may be, but not the firm `Total Care` with an everyday figure.
        opens_with_total = has_gap and TOTAL_LABEL.match(row[opening(row)])
        if opens_with_total and any(each.figure >= each.total > 0 for each in figures):
            return True
        has_own_number = kind(row[0]) == "number" and not figures[0].is_near_sum(is_marked)
        return not has_own_number and any(each.is_near_sum(is_marked) for each in figures)

    def _is_like_an_average(self, figures: Sequence[LastFigure]) -> bool:
        odds = list(filter(None, (each.odds_of_mean() for each in figures)))
        return 2 * len(odds) > len(figures) and prod(odds) >= CERTAIN_ODDS

    def _is_like_a_count(self, place: int, row: Row, figures: Sequence[LastFigure]) -> bool:
        """Whether its only figure is the number of rows, or stands as no record's would."""
        last, *more = figures
        if more or last.is_next_number() or not self.sample.has_gap(row, {place}):
            return False
        counts_rows = last.figure == self.sample.rows_above(place) * ONE
        if len(filled(row)) > 1:
            return counts_rows and last.is_unlikely()
        return counts_rows or not last.seen or self.sample.is_short(place, {place})

    def _labels(self, row: Row, totals: Set[int]) -> list[str]:
        """The row's text that no row of data has in the same column."""
        return [
            cell
            for at, cell in enumerate(row)
            if kind(cell) == "text" and self.places_of_cells[at, cell] <= totals
        ]

    def _is_called_total(self, row: Row, totals: Set[int]) -> bool:
        labels = filter(TOTAL_LABEL.fullmatch, self._labels(row, totals))
        return any(kind(cell) == "number" for label in labels for cell in row[row.index(label) :])

    def _is_marked(self, row: Row, totals: Set[int]) -> bool:
        """Whether the row stands out from the data, whatever its figures."""
        return (
            self.sample.has_gap(row, totals)
            or self.sample.opens_with_misfit(row, totals)
            or self._is_called_total(row, totals)
        )

    # A long file, of which these rows are the two ends

    def _ends(self) -> list[int]:
        indexes = list(range(len(self.rows)))
        return indexes[:1] + indexes[-LAST_ROWS:]

    def has_marked_end(self) -> bool:
        return any(self._is_marked(self.rows[index], {self.places[index]}) for index in self._ends())

    def outsized_ends(self) -> set[int]:
        """The places of the first and last rows that have a figure as large as a sum of many rows."""
        ends = self._ends()
        outsized = set()
        for column in self.columns.values():
            inner = column[1:-LAST_ROWS]
            limit = max(abs(sum(inner)) // 2, max(map(abs, inner), default=0))
            outsized |= {self.places[index] for index in ends if abs(column[index]) > limit > 0}
        return {place for place in outsized if self._may_be_a_total(place)}

    def _may_be_a_total(self, place: int) -> bool:
        row = self.sample.rows[place]
        has_key = kind(row[0]) == "number" or "date" in map(kind, row)
        return self._is_marked(row, {place}) or not has_key

    def shows_subtotals(self) -> bool:
        """Whether the file opens or closes with a section and its total, beyond chance."""
        downward = range(len(self.rows))
        for column in self.columns.values():
            # The first is a total below the opening rows, the second a total above the closing ones.
            for order in (downward, downward[::-1]):
                if any(self._weigh(each, order).odds >= ASK_ODDS for each in sections_of(column, order)):
                    return True
            for index in downward[-LAST_ROWS:]:
                sums_upward = list(accumulate(reversed(column[:index])))
                if column[index] in sums_upward:
                    addends = range(index - 1 - sums_upward.index(column[index]), index)
                    if self._weigh_row(index, addends, {self.places[index]}) >= CERTAIN_ODDS:
                        return True
        return False

    def add_middle(self, grid: Grid) -> None:
        """Put one row between the two ends, with the sums of all the rows there."""
        last_of_head = max(self.sample.head)
        figures = ", ".join(f"{_figure_sql(f'c{at}', mark)} AS c{at}" for at, mark in self.marks.items())
        between = f"rowid > {last_of_head} AND rowid < {min(self.sample.tail)}"
        tallies = ", ".join(f"(fsum(c{at}), count(c{at}))" for at in self.marks)
        query = f"SELECT {tallies} FROM (SELECT {figures} FROM {grid.table} WHERE {between})"
        found = grid.connection.execute(query).fetchall()[0]
        index = sum(place <= last_of_head for place in self.places)
        self.places.insert(index, MIDDLE)
        self.rows.insert(index, [""] * len(grid.cells))
        for at, (total, count) in zip(self.columns, found, strict=True):
            self.columns[at].insert(index, round((total or 0) * ONE))
            self.figures_in_middle[at] = count


def _figure_sql(cell: str, mark: str) -> str:
    """SQL for a cell's number, if it has one. Most are bare, and are spared the slower patterns."""
    is_bare = f"regexp_full_match({cell}, '-?[0-9]{{1,20}}([{mark}][0-9]+)?')"
    is_number = f"regexp_full_match(trim({cell}), {literal(numbers.NUMBER)}) AND strlen({cell}) <= 40"
    return (
        f"try_cast(CASE WHEN {is_bare} THEN replace({cell}, ',', '.') "
        f"WHEN {is_number} THEN {numbers.plain(cell, mark)} END AS DOUBLE)"
    )


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """The first decimal mark that a cell proves."""
    for cell in cells:
        for mark in ".,":
            is_fit = ("." in cell or "," in cell) and re.fullmatch(numbers.KINDS[mark], cell)
            if is_fit and not re.fullmatch(numbers.KINDS["either"], cell):
                return mark
    return None


def _parse(cell: str, mark: str) -> int:
    """A cell's number, in the units of ONE. Anything else counts as 0."""
    if kind(cell) != "number" or len(cell) > 40:
        return 0
    whole, _, fraction = re.sub(f"[^0-9{mark}]", "", cell).partition(mark)
    figure = int(whole + fraction.replace(mark, "")[:PLACES].ljust(PLACES, "0"))
    return -figure if re.search(f"{numbers.MINUS}|[(]", cell) else figure
