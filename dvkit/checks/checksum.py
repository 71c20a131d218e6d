from collections.abc import Sequence
from typing import Any

from dvkit import formatting
from dvkit.analysis.evidence.diff import DiffEvidence, run_comparison
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.two_tables import TwoTableCheck, both_sides_empty
from dvkit.engines.column import Column
from dvkit.engines.lines import hash_of
from dvkit.query.compare.comparison import SIDES, Comparison
from dvkit.query.formula import aggregate_of
from dvkit.query.measure import aggregate, count
from dvkit.query.request import Task, settled, together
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
        match = Finding("pass", self.match_message(source["rows"], len(pairs)), 0, details)
        digests_agree = source["rows"] == target["rows"] and source["digest"] == target["digest"]
        if comparison.same_time_zones and digests_agree:
            return match
        found = await run_comparison(comparison)
        if not found.total:
            return match

        # Without a key, a changed row is one that is missing and one that is extra.
        missing = found.counts["missing"] + found.counts["changed"]
        extra = found.counts["extra"] + found.counts["changed"]
        message = (
            f"{self.target.name} differs from {self.source.name}: it lacks {formatting.number(missing)} of "
            f"{formatting.counted(source['rows'], 'row')}, and has {formatting.counted(extra, 'other')}"
        )
        details |= {"missing": missing, "extra": extra}
        evidence = DiffEvidence(found, keyed=False)
        impact = (missing + extra) / size
        return Finding(self.grade(1, 1), message, 1, details, await evidence.sample(), impact, evidence)

    async def _figures(self, rows: Rows, pairs: Sequence[Pair], side: int) -> dict[str, Any]:
        """One side's row count, digest and totals."""
        numbers = [
            pair for pair in pairs if all(column.numeric for column in pair.columns) and not pair.sensitive
        ]
        sums = (aggregate_of(rows, "sum", pair.columns[side]).total(rows) for pair in numbers)
        columns = [pair.columns[side] for pair in pairs]
        row_count, row_digest, outcomes = await together(count(rows), _digest(rows, columns), settled(sums))
        # The totals are for people to read. One that overflows is left out, and the digest still decides.
        totals = {
            pair.name: total.value
            for pair, total in zip(numbers, outcomes, strict=True)
            if not isinstance(total, Exception)
        }
        return {"rows": row_count, "digest": row_digest, "totals": totals}

    def default_name(self) -> str:
        return f"{self.target.name} has the checksum of {self.source.name}"


async def _digest(rows: Rows, columns: Sequence[Column]) -> str:
    """The sum of the rows' MD5 hashes. Unlike XOR, a sum sees a row that was added twice."""
    engine = rows.engine
    if engine.spells:
        total = (await aggregate(rows, "sum", engine.hashed(engine.line(columns))))[()]
    else:
        blocks = engine.lines(rows.select, columns)
        total = await Task(engine, lambda: sum(sum(map(hash_of, block)) for block in blocks))
    return f"{int(total or 0) % 2**64:016x}"
