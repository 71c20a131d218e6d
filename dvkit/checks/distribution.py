"""The `distribution` check. The share that moved is the total variation distance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, Self

from pydantic import model_validator

from dvkit import formatting
from dvkit.analysis.evidence.distribution import DistributionEvidence, Move
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.analysis.forecast.shares import Shares, mix_of
from dvkit.checks.base.check import ColumnCheck
from dvkit.checks.base.finding import Finding, Status
from dvkit.checks.base.learned import LearnedCheck, hash_of_moves, measure_text
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import Fraction
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.measure import SAMPLE_ROWS, shown
from dvkit.tables.rows import Rows

# Three shares of 33% are meant as thirds.
MAX_ERROR_OF_STATED_SHARES = Decimal("0.011")
ROUNDING = Decimal("1e-12")
# A value that moved less than this part of the largest move in its direction goes unnamed.
MIN_RELATIVE_MOVE = 1 / 3
MAX_NAMED = 3


class Distribution(LearnedCheck, ColumnCheck):
    """A column's values have their usual shares. The value is the share that moved, from 0 to 1.

    That is half the sum of the absolute changes in share, against the `expected` shares or the table's own
    past. Without a tolerance, the limit is learned from the past too. Too little past is `skip`.

    - {check: distribution, table: sales, column: category, measure: sum(amount)}
    """

    measure: str = "count(*)"
    """What the shares are of: a count or a sum. A value whose sum is negative counts by its size."""
    expected: dict[Any, Fraction] | None = None
    """Each value's share, such as `{EUR: 80%, USD: 20%}`. Any other value is expected to have none."""
    tolerance: Fraction | None = None
    """The share that may move, such as 5% or 0.05."""
    warn_above: Fraction | None = None
    """A lower share, above which the check warns."""

    @model_validator(mode="after")
    def _shares_make_a_whole(self) -> Self:
        if self.expected is not None:
            total = sum(share.of(1) for share in self.expected.values())
            if abs(total - 1) > MAX_ERROR_OF_STATED_SHARES:
                raise ValueError(
                    f"the expected shares add up to {formatting.percent(total)}, and not to 100%"
                )
            if self.baseline:
                raise ValueError("give expected shares or a baseline, not both")
        return self

    @property
    def learns(self) -> bool:
        return not self.expected

    def level(self, rows: Rows) -> LevelEvidence:
        level = super().level(rows)
        if not level.measure.is_amount:
            raise DvkitError(f"{self.measure} has no shares. Use a count or a sum.")
        return level

    async def examine(self, scope: Scope) -> Finding:
        evidence = DistributionEvidence(
            **await self.baseline_fields(scope, self.column),
            stated=self._stated_shares(scope.rows(self.subject)),
        )
        return await self.finalize(self._finding(evidence), evidence, scope)

    def _stated_shares(self, rows: Rows) -> Mapping[Any, float] | None:
        """The `expected` shares, scaled to add up to 1, by values of the column's type."""
        if not self.expected:
            return None
        column = rows.column(self.column[0])
        total = sum(share.of(1) for share in self.expected.values())
        shares = {}
        for written, share in self.expected.items():
            value = None if written in (None, "null", "~") else column.coerce(written)
            shares[value] = float(share.of(1) / total)
        return shares

    def _finding(self, evidence: DistributionEvidence) -> Finding:
        figures = evidence.past.latest.values()
        what = f"{self.measure} of {self.subject.name}"
        if not all(math.isfinite(figure) for figure in figures):
            return Finding("fail", f"{what} is not a finite number", impact=1)
        if not any(figure.exact for figure in figures):
            return Finding("skip", f"{what} is zero or empty, so it has no shares")
        (judged,) = evidence.shares(evidence.past, evidence.outlook)
        if math.isnan(judged.moved + judged.limit):
            return Finding("skip", self.too_little_past(evidence, self.label))

        moves = self._moves(evidence, judged)
        gained = _main_moves(moves, direction=1)
        lost = _main_moves(moves, direction=-1)
        follows_gain = _triangular_distance(gained) >= _triangular_distance(lost)
        evidence = replace(evidence, gained=gained, lost=lost, follows_gain=follows_gain)
        status = self._status(evidence, judged)

        column = evidence.now.rows.column(evidence.by[0])
        listed = [vars(move) | {"category": shown(column, move.category)} for move in moves[:SAMPLE_ROWS]]
        details: dict[str, Any] = {"shares": listed, "categories": len(moves), "limit": judged.limit}
        impact: float = 0
        if status in ("warn", "fail"):
            details["pattern"] = _pattern(evidence)
            impact = judged.moved
        message = self._message(evidence, judged, status)
        finding = Finding(status, message, round(judged.moved, 12), details, impact=impact, evidence=evidence)
        if status == "pass" and judged.unclear:
            return self.inconclusive(finding, evidence)
        largest = moves[0]
        usual_share = formatting.percent(round(largest.expected, 6))
        before = f"before which {evidence.named([largest.category])} had about {usual_share}"
        return self.with_onset(finding, evidence, judged.age, before)

    def _moves(self, evidence: DistributionEvidence, judged: Shares) -> list[Move]:
        """Each value's share beside its expected share, the largest change first."""
        values = [value for (value,) in evidence.past.keys]
        shares = mix_of([float(evidence.past.latest.get((value,), 0)) for value in values]).tolist()
        moves = [Move(*each) for each in zip(values, shares, judged.expected.tolist(), strict=True)]
        seen = set(values)
        stated = evidence.stated or {}
        moves += [Move(value, 0, share) for value, share in stated.items() if value not in seen]
        moves = [move for move in moves if move.share or move.expected > ROUNDING]
        return sorted(moves, key=lambda move: -abs(move.change))

    def _status(self, evidence: DistributionEvidence, judged: Shares) -> Status:
        if judged.age > 0:
            return "fail"
        if not (self.tolerance or evidence.stated):
            if judged.moved > judged.limit:
                return "fail"
            if not self.warn_above:
                return "skip" if judged.limit >= 1 else "pass"
        return self.grade(Decimal(judged.moved), 1, ROUNDING)

    def _message(self, evidence: DistributionEvidence, judged: Shares, status: Status) -> str:
        column = evidence.now.rows.column(evidence.by[0])
        if status == "skip":
            return f"{self.subject.name} has too few rows for any change in {column.name} to show"
        measure = measure_text(self.measure).removeprefix("number of ")
        share = formatting.percent(round(judged.moved, 12))
        message = f"{share} of the {measure} in {self.subject.name} moved to another {column.name}"
        if self.tolerance or not evidence.stated:
            meaning = "accepted" if self.tolerance else "normal"
            message += f", where up to {formatting.percent(judged.limit)} is {meaning}"
        if status == "pass" or not (evidence.gained and evidence.lost):
            return message
        gained = _moves_text(evidence.gained, column)
        lost = _moves_text(evidence.lost, column)
        return f"{message}: {gained} gained, and {lost} lost"

    def default_name(self) -> str:
        return f"{self.label} has its {'expected' if self.expected else 'usual'} shares"


def _main_moves(moves: list[Move], direction: int) -> tuple[Move, ...]:
    """The largest gains, or with a direction of -1 the largest losses."""
    side = [move for move in moves if move.change * direction > ROUNDING]
    return tuple(move for move in side[:SAMPLE_ROWS] if move.change / side[0].change >= MIN_RELATIVE_MOVE)


def _moves_text(moves: Sequence[Move], column: Column) -> str:
    texts = []
    for move in moves:
        value = formatting.text(shown(column, move.category))
        before = formatting.percent(round(move.expected, 6))
        texts.append(f"{value} ({before} to {formatting.percent(move.share)})")
    return formatting.listed(texts, MAX_NAMED)


def _pattern(evidence: DistributionEvidence) -> int:
    """History keeps it, so the values of a sensitive column go in by their position alone."""
    moves = [(move.category, move.change > 0) for move in (*evidence.gained, *evidence.lost)]
    if evidence.now.rows.column(evidence.by[0]).sensitive:
        positions = {value: n for n, (value,) in enumerate(evidence.past.keys)}
        return hash_of_moves((positions.get(value), gained) for value, gained in moves)
    return hash_of_moves(moves)


def _triangular_distance(moves: Sequence[Move]) -> float:
    """A symmetric chi-squared distance, in which a change counts for more the smaller the share."""
    return sum(move.change**2 / (move.share + move.expected) for move in moves)
