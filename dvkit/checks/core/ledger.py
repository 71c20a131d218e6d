"""The judged totals of a reconciliation, summed up as a finding."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

from dvkit import wording
from dvkit.checks.core.distinctness import keys_differ
from dvkit.checks.core.finding import WORST_FIRST, Finding, Status, worst
from dvkit.evidence.gap import ROLES, Balance, Gap
from dvkit.evidence.strays import Strays, strays
from dvkit.measures.figure import Figure
from dvkit.measures.measure import SAMPLE_ROWS, Key, segment
from dvkit.measures.request import together


@dataclass(slots=True)
class Line:
    key: Key
    balance: Balance
    status: Status
    gap: Any
    """None where the sides cannot be subtracted, as dates cannot."""

    @property
    def size(self) -> float:
        return math.inf if self.gap is None or math.isnan(self.gap) else abs(float(self.gap))


@dataclass(frozen=True)
class Ledger:
    evidence: Gap
    by: Sequence[str]
    lines: Mapping[str, Sequence[Line]]
    """For each measure, a line for each group."""

    @cached_property
    def wrong(self) -> dict[str, list[Line]]:
        """The measures that are out of balance, furthest first, each with its lines, worst first."""
        found = {
            name: [line for line in lines if line.status != "pass"] for name, lines in self.lines.items()
        }
        wrong = {
            name: sorted(lines, key=lambda line: (WORST_FIRST.index(line.status), -line.size))
            for name, lines in found.items()
            if lines
        }
        return {name: wrong[name] for name in sorted(wrong, key=lambda name: self._rank(name, wrong[name]))}

    def _rank(self, name: str, lines: Sequence[Line]) -> tuple[int, bool, float]:
        """Failures before warnings, sums and counts before the rest, and then by the part that is off."""
        is_amount = self.evidence.ends[0].measures[name].is_amount
        share = self._share(name, sum(line.size for line in lines)) or 1
        # Parts that read alike keep the order in which the measures were written.
        return WORST_FIRST.index(lines[0].status), not is_amount, -float(f"{share:.2g}")

    @cached_property
    def totals(self) -> dict[str, Balance]:
        """Each measure over all groups, where that means something."""
        return {
            name: lines[0].balance
            if len(lines) == 1
            else Balance(*(Figure.total([getattr(x.balance, role) for x in lines]) for role in ROLES))
            for name, lines in self.lines.items()
            if len(lines) == 1 or self.evidence.ends[0].measures[name].is_amount
        }

    async def with_doubled_rows(self, grade: Callable[[str, int, int], Status]) -> Finding:
        """The finding, in which doubled rows do not make up for lost ones.

        `grade` judges so many stray rows of a measure, out of so many.
        """
        finding, gap = self.finding(), self.evidence
        name = next(filter(gap.counts_rows, self.lines), None)
        if not name or not await _has_repeated_key(gap):
            return finding
        found = await strays(gap)
        if not found or not (found.lost and found.doubled):
            return finding
        sent = int(self.totals[name].source.or_zero().exact)
        size = max(found.lost, found.doubled + found.extra)
        status = grade(name, size, sent)
        if status == "pass":
            return finding
        return self._with_strays(finding, name, found, status, min(1, size / sent))

    def _with_strays(
        self, finding: Finding, name: str, found: Strays, status: Status, stake: float
    ) -> Finding:
        off = tuple(dict.fromkeys([*self.wrong, name]))
        if self.wrong:
            message = f"{finding.message}. Key by key, {found}"
        else:
            message = f"{self._tables('target')} differs from {self._tables('source')} key by key: {found}"
        return replace(
            finding,
            status=worst([finding.status, status]),
            message=message,
            value=finding.value + len(off) - len(self.wrong),
            details=finding.details | {"rows": found.counts()},
            stake=max(finding.stake, stake),
            evidence=replace(self.evidence, measure=off[0], off=off),
        )

    def finding(self) -> Finding:
        status = worst({line.status for lines in self.lines.values() for line in lines})
        # Measures have different units, so each gives its next worst group in turn.
        listed = self.wrong or self.lines
        rows = [
            [self._row(name, x) for x in listed[name][:SAMPLE_ROWS]] for name in self.lines if name in listed
        ]
        sample = list(
            islice(filter(None, chain.from_iterable(zip_longest(*rows))), max(SAMPLE_ROWS, len(rows)))
        )
        details = {
            "totals": {name: _values(total) for name, total in self.totals.items()},
            "groups": max(map(len, self.lines.values())),
        }
        return Finding(
            status,
            self._disagreement() if self.wrong else self._agreement(),
            sum(map(len, self.wrong.values())),
            details,
            sample,
            max(
                (
                    min(1, self._share(name, sum(x.size for x in lines)) or 1)
                    for name, lines in self.wrong.items()
                ),
                default=0,
            ),
            replace(self.evidence, measure=next(iter(self.wrong or self.lines)), off=tuple(self.wrong)),
        )

    def _row(self, name: str, line: Line) -> dict[str, Any]:
        group = segment(self.evidence.sides[0], self.by, line.key)
        return {"measure": name, "group": group, **_values(line.balance), "gap": line.gap}

    def _tables(self, role: str) -> str:
        return " + ".join(side.rows.name for side in self.evidence.ends if side.role == role)

    def _share(self, name: str, size: float) -> float | None:
        whole = abs(float(self.totals[name].source)) if name in self.totals else 0
        return size / whole if whole > 0 else None

    def _agreement(self) -> str:
        amounts = [
            _amount(self.totals[name].source.value, name) if name in self.totals else name
            for name in self.lines
        ]
        tolerated = any(line.gap for lines in self.lines.values() for line in lines)
        within = ", within the tolerance" if tolerated else ""
        source, target = self._tables("source"), self._tables("target")
        return f"{target} agrees with {source} on {wording.listed(amounts)}{within}"

    def _disagreement(self) -> str:
        source = self._tables("source")
        short, over, other = f"is short of {source} by", f"exceeds {source} by", f"differs from {source} in"
        furthest = next(iter(self.wrong.values()))[0]
        has_surplus = math.isfinite(furthest.size) and furthest.gap < 0
        verbs = (over, short, other) if has_surplus else (short, over, other)
        amounts: dict[str, list[str]] = {verb: [] for verb in verbs}
        for name, lines in self.wrong.items():
            if math.isinf(lines[0].size) or not self.evidence.ends[0].measures[name].is_amount:
                both = (wording.number(f.value) for f in (lines[0].balance.target, lines[0].balance.source))
                amounts[other].append(f"{name} ({' against '.join(both)})")
                continue
            for verb, sign in ((short, 1), (over, -1)):
                if size := Figure.total([Figure.of(abs(x.gap)) for x in lines if x.gap * sign > 0]).value:
                    share = None if amounts[verb] else self._share(name, float(size))
                    amounts[verb].append(
                        _amount(size, name) + (f" ({wording.percent(share)})" if share else "")
                    )
        clauses = (f"{verb} {wording.listed(parts)}" for verb, parts in amounts.items() if parts)
        message = f"{self._tables('target')} {', and '.join(clauses)}"
        if not self.by:
            return message
        groups = len({line.key for lines in self.wrong.values() for line in lines})
        first = segment(self.evidence.sides[0], self.by, next(iter(self.wrong.values()))[0].key)
        among = f" in {groups:,} groups, most" if groups > 1 else ""
        return f"{message},{among} where {wording.segment(first)}"


async def _has_repeated_key(gap: Gap) -> bool:
    """Whether a target may have a key twice. Only then is it worth matching the sides key by key."""
    if not (keys := gap.shared_key):
        return False
    targets = [(side.rows, key) for side, key in zip(gap.ends, keys, strict=True) if side.role == "target"]
    proofs = (keys_differ(rows, list(rows.relation.key) or key, rows) for rows, key in targets)
    return not all(await together(*proofs))


def _amount(size: Any, name: str) -> str:
    is_plural = name.endswith("s") and not name.endswith(("ss", "us", "ies"))
    return (
        f"{'no' if size is None else wording.number(size)} {name[:-1] if size == 1 and is_plural else name}"
    )


def _values(balance: Balance) -> dict[str, Any]:
    """The figures of a balance, with nothing as 0 beside numbers."""
    figures = {role: getattr(balance, role) for role in ROLES}
    if any(figure.exact is not None and not figure.is_number for figure in figures.values()):
        return {role: figure.value for role, figure in figures.items()} | {"gap": None}
    return {role: figure.or_zero().value for role, figure in figures.items()} | {"gap": balance.gap.value}
