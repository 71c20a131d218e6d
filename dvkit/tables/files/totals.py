"""Finds the rows that add up other rows, and weighs the odds that they do not do so by chance.

Odds are rough: 1 is what any file may show by coincidence, and 1,000 is taken as proof.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate, islice
from math import gcd, prod

from dvkit.tables.files import numbers
from dvkit.tables.files.grid import Grid
from dvkit.tables.files.layout import Row, kind
from dvkit.tables.files.names import literal
from dvkit.tables.files.sample import RowSample, is_missing, opening

ASK_ODDS = 10
CERTAIN_ODDS = 1000
UNPROVEN_ODDS = 500
"""The most for a sum that data often hold by design, such as net, tax and gross."""
RECORD_CELL_ODDS = 30.0
"""Against a total, for each cell that only a record would fill, such as an id or a second name."""
MAX_COLUMNS = 12
MAX_INNER_TOTALS = 200
LAST_ROWS = 4
"""A total is among so many last rows: an average or the like may follow it."""
PLACES = 8
ONE: int = 10**PLACES
"""Figures are held as whole multiples of 1 / ONE, so that their sums are exact."""
TOLERANCE = ONE // 10**4
"""Absorbs the rounding of a spreadsheet's endless fractions."""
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
    if not has_subtotals and (outsized or figures.has_marked_end()):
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
        self.places_of_cells: dict[tuple[int, str], set[int]] = defaultdict(set)
        for place, row in zip(self.places, self.rows, strict=True):
            for at, cell in enumerate(row):
                if kind(cell) == "text":
                    self.places_of_cells[at, cell].add(place)

    def totals(self) -> TotalRows:
        """The likeliest reading, with the totals below or above their rows."""
        downward = range(len(self.rows))
        readings = [self._inexact_total()]
        for column in self.columns.values():
            for order in (downward, downward[::-1]):
                readings += [self._weigh(sections, order) for sections in _sections(column, order)]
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
                sums[at] = _odds_of_sum(parts, column[index])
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

    def _inexact_total(self) -> TotalRows:
        """The last row, if it looks like a total though the rows above do not add up to it."""
        if len(self.rows) < 2:
            return NO_TOTALS
        place = self.places[-1]
        row = self.rows[-1]
        words = [cell for cell in row if kind(cell) in ("text", "date") and not is_missing(cell)]
        if len(words) > 1 or not set(words) <= set(self._labels(row, {place})):
            return NO_TOTALS
        has_gap = self.sample.has_gap(row, {place})
        nearly_adds_up = (has_gap or words) and any(
            self._is_near_sum(column, has_gap) for column in self.columns.values()
        )
        is_called_total = self._is_called_total(row, {place})
        if has_gap and TOTAL_LABEL.match(row[opening(row)]):
            # As `Total (net)` may be, but not the firm `Total Care` with an everyday figure.
            is_called_total |= any(column[-1] >= sum(column[:-1]) > 0 for column in self.columns.values())
        if nearly_adds_up or is_called_total or self.sample.opens_with_misfit(row, {place}):
            return TotalRows({place: row}, ASK_ODDS)
        return NO_TOTALS

    def _is_near_sum(self, column: Sequence[int], has_gap: bool) -> bool:
        """Whether the last figure is about the sum of the others, as when these were rounded or changed."""
        total = column[-1]
        parts = [figure for figure in column[:-1] if figure]
        if len(parts) < 3 or abs(total) <= 20 * ONE or total in parts:
            return False
        # With subtotals among the parts, their sum is twice the total.
        sums = [sum(parts), sum(parts) / 2] if len(parts) >= 6 else [sum(parts)]
        error = min(abs(each - total) for each in sums)
        rounding = gcd(ONE, *parts) * len(parts) / 2
        if error <= rounding < abs(total) / 500:
            return True
        largest = max(
            figure for place, figure in zip(self.places, column[:-1], strict=False) if place != MIDDLE
        )
        is_outsized = len(parts) >= 4 and total > 1.5 * largest
        return is_outsized and error <= total * (0.1 if has_gap else 0.01)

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
                if any(self._weigh(each, order).odds >= ASK_ODDS for each in _sections(column, order)):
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
        sums = ", ".join(_sum_sql(f"c{at}", mark) for at, mark in self.marks.items())
        between = f"rowid > {last_of_head} AND rowid < {min(self.sample.tail)}"
        found = grid.connection.execute(f"SELECT {sums} FROM {grid.table} WHERE {between}").fetchall()[0]
        index = sum(place <= last_of_head for place in self.places)
        self.places.insert(index, MIDDLE)
        self.rows.insert(index, [""] * len(grid.cells))
        for column, total in zip(self.columns.values(), found, strict=True):
            column.insert(index, round((total or 0) * ONE))


@dataclass(frozen=True)
class Chain:
    """One reading of a column's first values as sections, each closed by its total."""

    index: int = -1
    """Of the last total."""
    start: int = 0
    """The index of the first value that the last total adds up."""
    earlier: "Chain | None" = None
    length: int = 0
    repeated: int = 0
    """The sum of all its totals, which a grand total does not count again."""

    def links(self) -> Iterator["Chain"]:
        """Its totals, from the last to the first."""
        link = self
        while link.earlier:
            yield link
            link = link.earlier


def _sections(column: Sequence[int], order: range) -> Iterator[dict[int, list[int]]]:
    """Ways to cut a column, read in this order, into sections. Each gives the rows that its totals add up."""
    chains = _chains([column[index] for index in order])
    farthest = sorted(chains, key=lambda chain: (chain.index, chain.length))[-3:]
    # A chain that reaches farther by chance must not hide a single total.
    single = [chain for chain in chains if chain.length == 1][-3:]
    for chain in farthest + single:
        totals = {link.index for link in chain.links()}
        yield {
            order[link.index]: [order[each] for each in range(link.start, link.index) if each not in totals]
            for link in chain.links()
        }


def _chains(values: Sequence[int]) -> list[Chain]:
    """Every total that can be reached from the first value, in one pass."""
    empty = Chain()
    by_running_sum = {0: empty}
    by_repeated = {0: empty}
    chains: list[Chain] = []
    just_closed: list[Chain] = []
    running_sum = 0
    for index, value in enumerate(values):
        before = _rounded(running_sum - value)
        closed: list[tuple[Chain, int]] = []
        if value:
            # It may add up all the data so far, the last few totals, or the rows since the last total.
            if before in by_repeated:
                closed.append((by_repeated[before], 0))
            for chain in just_closed:
                closed += [(chain, start) for start in _starts_of_outer_sections(chain, values, value)]
            if before in by_running_sum:
                closed.append((by_running_sum[before], by_running_sum[before].index + 1))
        running_sum += value
        starts = {id(earlier): (earlier, start) for earlier, start in closed[:3]}
        just_closed = [
            Chain(index, start, earlier, earlier.length + 1, earlier.repeated + value)
            for earlier, start in starts.values()
        ]
        for chain in just_closed:
            by_running_sum[_rounded(running_sum)] = chain
            by_repeated[_rounded(chain.repeated)] = chain
        chains += just_closed
    return chains


def _starts_of_outer_sections(chain: Chain, values: Sequence[int], total: int) -> Iterator[int]:
    """Where a section would start whose total adds up the chain's last totals."""
    start = chain.index + 1
    inner_sum = 0
    for link in islice(chain.links(), MAX_INNER_TOTALS):
        if link.index < start:  # Otherwise a later total has counted it already.
            start = link.start
            inner_sum += values[link.index]
            if abs(inner_sum - total) <= TOLERANCE:
                yield start
                return


def _rounded(figure: int) -> int:
    return (figure + TOLERANCE // 2) // TOLERANCE


def _odds_of_sum(parts: Sequence[int], total: int) -> float:
    """How unlikely it is that the parts add up to this total by chance. 1, 2 and 3 get odds of 1."""
    parts = [part for part in parts if part]
    if len(parts) < 2 or not total or total in parts:
        return 1
    steps = abs(total) // gcd(*parts)
    small = 20 if len(parts) < 5 else 9
    if (total % ONE == 0 and abs(total) <= small * ONE) or (len(parts) == 2 and steps <= 3):
        return 1
    if abs(total) < max(map(abs, parts)):
        return min(max(steps / 10, 1), UNPROVEN_ODDS)  # Credits and debits add up to anything.
    if len(parts) == 2 and total % ONE == 0 and abs(total) < 100 * ONE:
        return max(steps / 10, 1)
    if len(parts) == 2:
        return min(max(steps, ASK_ODDS), UNPROVEN_ODDS)
    return min(steps * (len(parts) - 1) ** 2, CERTAIN_ODDS**3)


def _sum_sql(cell: str, mark: str) -> str:
    """SQL for the sum of a column's numbers. Most are bare, and are spared the slower patterns."""
    is_bare = f"regexp_full_match({cell}, '-?[0-9]{{1,20}}([{mark}][0-9]+)?')"
    is_number = f"regexp_full_match(trim({cell}), {literal(numbers.NUMBER)}) AND strlen({cell}) <= 40"
    return (
        f"fsum(try_cast(CASE WHEN {is_bare} THEN replace({cell}, ',', '.') "
        f"WHEN {is_number} THEN {numbers.plain(cell, mark)} END AS DOUBLE))"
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
