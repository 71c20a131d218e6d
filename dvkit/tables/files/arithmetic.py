"""Which figures of a column are the sum, the mean or the count of others, and the odds against chance.

Odds are rough: 1 is what any file may show by coincidence, and 1,000 is taken as proof.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import gcd

ASK_ODDS = 10
CERTAIN_ODDS = 1000
UNPROVEN_ODDS = 500
"""The most for a sum that data often hold by design, such as net, tax and gross."""
PLACES = 8
ONE: int = 10**PLACES
"""Figures are held as whole multiples of 1 / ONE, so that their sums are exact."""
TOLERANCE = ONE // 10**4
"""Absorbs the rounding of a spreadsheet's endless fractions."""
SMALL = 20 * ONE
"""Whole figures up to this size add up by chance all the time."""
MAX_INNER_TOTALS = 200
MANY_ROWS = 20
"""Below so many rows, a record is seldom anywhere near their sum."""


@dataclass(frozen=True)
class LastFigure:
    """A column's last figure, and what is known of those above it."""

    figure: int
    seen: Sequence[int]
    """Those above it, in their order. Of a long file, only those near its ends."""
    total: int
    count: int

    def is_near_sum(self, is_marked: bool) -> bool:
        """Whether it could be a total of rows that were since rounded, changed, lost or added to."""
        parts = [each for each in self.seen if each]
        if len(parts) < 3 or abs(self.figure) <= SMALL or self.figure in parts:
            return False
        # With subtotals among the parts, their sum is twice the total.
        sums = [self.total, self.total / 2] if len(parts) >= 6 else [self.total]
        error = min(abs(each - self.figure) for each in sums)
        rounding = gcd(ONE, *parts) * self.count / 2
        if error <= rounding < abs(self.figure) / UNPROVEN_ODDS:
            return True
        # The more rows there are, and the further it stands above them all, the less a near miss is chance.
        leeway = (len(parts) / MANY_ROWS) ** 2 * (10 if is_marked else 1)
        lead = abs(self.figure) - max(map(abs, parts))
        return lead > abs(self.figure) / 3 and error <= lead * min(leeway, 0.5)

    def odds_of_mean(self) -> float:
        """0 unless it is their mean, to its own last digit."""
        if len(self.seen) < 3:
            return 0
        is_mean = abs(self.total / self.count - self.figure) <= gcd(ONE, self.figure) / 2 + TOLERANCE
        return self.odds_of_any_figure() if is_mean else 0

    def odds_of_any_figure(self) -> float:
        """Against a record's having just this figure: how many lie between the least and the greatest."""
        step = max(gcd(ONE, self.figure), gcd(self.figure, *self.seen))
        return (max(self.seen) - min(self.seen)) / step

    def is_unlikely(self) -> bool:
        if not self.seen or not min(self.seen) <= self.figure <= max(self.seen):
            return True
        return self.odds_of_any_figure() >= ASK_ODDS

    def is_next_number(self) -> bool:
        return bool(self.seen) and self.figure == self.seen[-1] + ONE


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


def sections_of(column: Sequence[int], order: range) -> Iterator[dict[int, list[int]]]:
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


def odds_of_sum(parts: Sequence[int], total: int) -> float:
    """How unlikely it is that the parts add up to this total by chance. 1, 2 and 3 get odds of 1."""
    parts = [part for part in parts if part]
    if len(parts) < 2 or not total or total in parts:
        return 1
    steps = abs(total) // gcd(*parts)
    small = SMALL if len(parts) < 5 else 9 * ONE
    if (total % ONE == 0 and abs(total) <= small) or (len(parts) == 2 and steps <= 3):
        return 1
    if abs(total) < max(map(abs, parts)):
        return min(max(steps / 10, 1), UNPROVEN_ODDS)  # Credits and debits add up to anything.
    if len(parts) == 2 and total % ONE == 0 and abs(total) < 100 * ONE:
        return max(steps / 10, 1)
    if len(parts) == 2:
        return min(max(steps, ASK_ODDS), UNPROVEN_ODDS)
    return min(steps * (len(parts) - 1) ** 2, CERTAIN_ODDS**3)
