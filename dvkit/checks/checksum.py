from collections.abc import Sequence
from typing import Any

from dvkit import formatting
from dvkit.analysis.evidence.diff import DiffEvidence, run_comparison
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.two_tables import TwoTableCheck, both_sides_empty
from dvkit.query.compare.comparison import SIDES, Comparison
from dvkit.query.compare.digest import digest
from dvkit.query.formula import formula
from dvkit.query.measure import count
from dvkit.query.request import settled, together
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Rows


class Checksum(TwoTableCheck):
    """Two tables hold the same rows, in any order. It needs no key.

    Each side gives its row count, the totals of its numbers and a digest of all its rows. Where the digests
    differ, the rows decide, since float noise alone changes a digest. The value is 1 if they differ, else 0.

    - {check: checksum, source: mart.customers, target: dw.stg_customers}
    """

    async def examine(self, scope: Scope) -> Finding:
        sides = self.sides(scope)
        pairs, lacking = self.column_pairs(sides)
        source, target = await together(*(self._figures(sides[side], pairs, side) for side in SIDES))
        details = {"source": source, "target": target, "lacking": lacking}
        if lacking:
            return Finding("fail", self.lacking_message(lacking), 1, details, impact=1)
        size = source["rows"] + target["rows"]
        if not size:
            return both_sides_empty(self)
        comparison = Comparison(sides, (), tuple(pairs), size, self.strategy).keyless()
        equal = comparison.spelt_alike and all(source[each] == target[each] for each in ("rows", "digest"))
        if equal or not (found := await run_comparison(comparison)).total:
            same = (
                f"{formatting.counted(source['rows'], 'row')} and {formatting.counted(len(pairs), 'column')}"
            )
            return Finding("pass", f"{self.target.name} matches {self.source.name} in {same}", 0, details)
        only = [found.counts[kind] + found.counts["changed"] for kind in ("missing", "extra")]
        message = (
            f"{self.target.name} differs from {self.source.name}: it lacks {formatting.number(only[0])} of "
            f"{formatting.counted(source['rows'], 'row')}, and has {formatting.counted(only[1], 'other')}"
        )
        evidence = DiffEvidence(found, keyed=False)
        details |= {"missing": only[0], "extra": only[1]}
        return Finding(
            self.grade(1, 1), message, 1, details, await evidence.sample(), sum(only) / size, evidence
        )

    async def _figures(self, rows: Rows, pairs: Sequence[Pair], side: int) -> dict[str, Any]:
        numbers = {
            p.name: p.columns[side] for p in pairs if all(c.numeric for c in p.columns) and not p.sensitive
        }
        sums = (formula(f"sum({column.sql})", rows).total(rows) for column in numbers.values())
        size, hashed, totals = await together(
            count(rows), digest(rows, [p.columns[side] for p in pairs]), settled(sums)
        )
        # The totals are for people to read. One that overflows is left out, and the digest still decides.
        known = {
            name: t.value for name, t in zip(numbers, totals, strict=True) if not isinstance(t, Exception)
        }
        return {"rows": size, "digest": hashed, "totals": known}

    def default_name(self) -> str:
        return f"{self.target.name} has the checksum of {self.source.name}"
