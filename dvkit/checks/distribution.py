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
from dvkit.errors import DvkitError
from dvkit.query.measure import SAMPLE_ROWS, shown
from dvkit.tables.rows import Rows

# Three shares of 33% are meant as thirds.
SLACK_OF_STATED_SHARES = Decimal("0.011")
ROUNDING = Decimal("1e-12")
# A value that moved less than this part of the largest move in its direction goes unnamed.
MINOR = 1 / 3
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
            if abs(total - 1) > SLACK_OF_STATED_SHARES:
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
        mix = DistributionEvidence(
            **await self.baseline_fields(scope, self.column), stated=self._stated(scope.rows(self.subject))
        )
        return await self.finalize(self._finding(mix), mix, scope)

    def _stated(self, rows: Rows) -> Mapping[Any, float] | None:
        if not self.expected:
            return None
        column, total = rows.column(self.column[0]), sum(share.of(1) for share in self.expected.values())
        return {
            None if value in (None, "null", "~") else column.coerce(value): float(share.of(1) / total)
            for value, share in self.expected.items()
        }

    def _finding(self, mix: DistributionEvidence) -> Finding:
        if any(not math.isfinite(figure) for figure in mix.past.latest.values()):
            return Finding("fail", f"{self.measure} of {self.subject.name} is not a finite number", impact=1)
        if not any(figure.exact for figure in mix.past.latest.values()):
            return Finding(
                "skip", f"{self.measure} of {self.subject.name} is zero or empty, so it has no shares"
            )
        (judged,) = mix.shares(mix.past, mix.outlook)
        if math.isnan(judged.moved + judged.limit):
            return Finding("skip", self.too_little_past(mix, self.label))
        moves = self._moves(mix, judged)
        column = mix.now.rows.column(mix.by[0])
        listed = [vars(move) | {"category": shown(column, move.category)} for move in moves[:SAMPLE_ROWS]]
        details: dict[str, Any] = {"shares": listed, "categories": len(moves), "limit": judged.limit}
        gained, lost = (_main(moves, sign) for sign in (1, -1))
        mix = replace(mix, gained=gained, lost=lost, follows_gain=_surprise(gained) >= _surprise(lost))

        status = self._status(mix, judged)
        if status == "skip":
            message = f"{self.subject.name} has too few rows for any change in {column.name} to show"
        else:
            message = self._told(mix, judged, status)
        impact = 0 if status in ("pass", "skip") else judged.moved
        if status in ("warn", "fail"):
            details["pattern"] = _pattern(mix)
        finding = Finding(status, message, round(judged.moved, 12), details, impact=impact, evidence=mix)
        if status == "pass" and judged.unclear:
            return self.inconclusive(finding, mix)
        main = moves[0]
        usual_share = formatting.percent(round(main.expected, 6))
        before = f"before which {mix.named([main.category])} had about {usual_share}"
        return self.with_onset(finding, mix, judged.age, before)

    def _moves(self, mix: DistributionEvidence, judged: Shares) -> list[Move]:
        values = [value for (value,) in mix.past.keys]
        shares = mix_of([float(mix.past.latest.get((value,), 0)) for value in values]).tolist()
        moves = [Move(*each) for each in zip(values, shares, judged.expected.tolist(), strict=True)]
        seen = set(values)
        moves += [Move(value, 0, share) for value, share in (mix.stated or {}).items() if value not in seen]
        return sorted((x for x in moves if x.share or x.expected > ROUNDING), key=lambda x: -abs(x.change))

    def _status(self, mix: DistributionEvidence, judged: Shares) -> Status:
        if judged.age > 0:
            return "fail"
        if not (self.tolerance or mix.stated):
            if judged.moved > judged.limit:
                return "fail"
            if not self.warn_above:
                return "skip" if judged.limit >= 1 else "pass"
        return self.grade(Decimal(judged.moved), 1, ROUNDING)

    def _told(self, mix: DistributionEvidence, judged: Shares, status: Status) -> str:
        column = mix.now.rows.column(mix.by[0])
        of = "the " + measure_text(self.measure).removeprefix("number of ")
        share = formatting.percent(round(judged.moved, 12))
        message = f"{share} of {of} in {self.subject.name} moved to another {column.name}"
        limit = formatting.percent(judged.limit)
        if self.tolerance or not mix.stated:
            message += f", where up to {limit} is {'accepted' if self.tolerance else 'normal'}"
        if status == "pass" or not (mix.gained and mix.lost):
            return message

        def named(side: Sequence[Move]) -> str:
            return formatting.listed(
                (
                    f"{formatting.text(shown(column, x.category))} "
                    f"({formatting.percent(round(x.expected, 6))} to {formatting.percent(x.share)})"
                    for x in side
                ),
                MAX_NAMED,
            )

        return f"{message}: {named(mix.gained)} gained, and {named(mix.lost)} lost"

    def default_name(self) -> str:
        return f"{self.label} has its {'expected' if self.expected else 'usual'} shares"


def _main(moves: list[Move], sign: int) -> tuple[Move, ...]:
    side = [move for move in moves if move.change * sign > ROUNDING]
    return tuple(move for move in side[:SAMPLE_ROWS] if move.change / side[0].change >= MINOR)


def _pattern(mix: DistributionEvidence) -> int:
    """History keeps it, so the values of a sensitive column go in by their position alone."""
    moves = [(move.category, move.change > 0) for move in (*mix.gained, *mix.lost)]
    if mix.now.rows.column(mix.by[0]).sensitive:
        positions = {value: n for n, (value,) in enumerate(mix.past.keys)}
        return hash_of_moves((positions.get(value), gained) for value, gained in moves)
    return hash_of_moves(moves)


def _surprise(moves: Sequence[Move]) -> float:
    """The same change tells more of a small share than of a large one."""
    return sum(move.change**2 / (move.share + move.expected) for move in moves)
