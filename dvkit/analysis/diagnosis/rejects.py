"""A reconciliation's rejects: what they were for, and how to search without them."""

import re
from collections.abc import Mapping
from dataclasses import replace

from dvkit import formatting
from dvkit.analysis.diagnosis.cubes import total
from dvkit.analysis.diagnosis.remarks import Remark
from dvkit.analysis.evidence.base import Cell
from dvkit.analysis.evidence.reconcile import ReconcileEvidence, Side
from dvkit.query.measure import Key, count, query, shown
from dvkit.query.request import together

MAX_REASONS = 5
MAX_REJECTED_KEYS = 2000
_REASONS = [
    re.compile(pattern, re.I) for pattern in ("reason|why", "cause|error|rule", "message|code|status")
]


def sides(gap: ReconcileEvidence) -> list[Side]:
    return [side for side in gap.ends if side.role == "rejects"]


async def taken_out(gap: ReconcileEvidence) -> ReconcileEvidence | None:
    """The same gap between source and target alone, for rejects that lack the others' columns.

    None if the rejects can neither be found in the source by their key, nor be neglected.
    """
    rejects = sides(gap)
    rest = replace(gap, ends=tuple(side for side in gap.ends if side.role != "rejects"))
    source = gap.ends[0].rows
    balances, *counts = await together(gap.balances(gap.measure), *(count(side.rows) for side in rejects))
    balance = balances[()]
    keyed = all(len(rows.relation.key) == 1 for rows in (source, *(side.rows for side in rejects)))
    if keyed and 0 < sum(counts) <= MAX_REJECTED_KEYS:
        lists = await together(*(query(s.rows, s.rows.select([s.rows.relation.key[0].sql])) for s in rejects))
        key, keys = source.relation.key[0], [value for found in lists for (value,) in found]
        if not key.sensitive and {s.rows.relation.key[0].kind for s in rejects} == {key.kind}:
            kept = source.where(f"CASE WHEN {source.is_among(key.name, keys)} THEN 1 ELSE 0 END = 0")
            return replace(rest, ends=(replace(rest.ends[0], rows=kept), *rest.ends[1:]))
    return rest if abs(float(balance.rejects.or_zero())) <= abs(float(balance.gap)) / 10 else None


async def neglected(gap: ReconcileEvidence, cells: Mapping[Key, Cell]) -> float:
    """How much of what the cells lack was in fact set aside, since they were fetched without the rejects."""
    if not sides(gap):
        return 0
    whole = (await gap.cells())[()]
    return abs(total(cells).miss - whole.miss)


async def reasons(gap: ReconcileEvidence) -> Remark:
    """The commonest reasons for which rows were set aside."""
    why, listed = [], []
    for rows in (side.rows for side in sides(gap)):
        columns = [c for c in rows.relation.columns.values() if c.kind in ("text", "integer")]
        column = next(
            (c for each in _REASONS for c in columns if each.search(c.name) and not c.sensitive), None
        )
        if not column:
            continue
        value = rows.engine.exact(column)
        sql = rows.select([value, "count(*)"], by=[value], order=["count(*) DESC", value], limit=MAX_REASONS)
        found, rejected = await together(query(rows, sql), count(rows))
        # Free text differs from row to row, and may quote the rows themselves.
        if not found or (found[0][1] == 1 and rejected > MAX_REASONS):
            continue
        listed += [{"reason": shown(column, reason), "rows": rows} for reason, rows in found]
        parts = [f"{formatting.text(reason)} ({formatting.number(rows)})" for reason, rows in found]
        if others := rejected - sum(rows for _, rows in found):
            parts.append(f"other reasons ({formatting.number(others)})")
        told = formatting.text(found[0][0]) if len(parts) == 1 else formatting.listed(parts, MAX_REASONS + 1)
        were = "was" if rejected == 1 else "were"
        why.append(f"Apart from that, {formatting.counted(rejected, 'row')} {were} set aside: {told}.")
    return Remark(tuple(why), {"rejects": listed} if listed else {})
