"""How many rows of a reconciliation are lost, doubled or extra. Totals show only what is left on balance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

from dvkit import formatting
from dvkit.analysis.evidence.base import ROUNDING
from dvkit.analysis.evidence.matching import Matching
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.engines.workspace import workspace
from dvkit.query.formula import COUNT
from dvkit.query.request import Task, together


@dataclass(frozen=True)
class Strays:
    lost: int
    doubled: int
    """The copies too many of keys that the source has."""
    extra: int
    """The rows of keys that the source lacks."""
    in_values: tuple[str, ...] = ()
    """The measures whose gap lies mostly in keys that arrived just as often as they were sent."""
    are_copies: bool = False
    """Whether keys with more or fewer rows have as much more or less. Not so an order's lines."""

    def counts(self) -> dict[str, int]:
        """The kinds that occur."""
        kinds = {"lost": self.lost, "doubled": self.doubled, "extra": self.extra}
        return {kind: rows for kind, rows in kinds.items() if rows}

    def __str__(self) -> str:
        """`417 rows are lost and 389 are doubled`."""
        parts: list[str] = []
        for kind, rows in self.counts().items():
            amount = formatting.number(rows) if parts else formatting.counted(rows, "row")
            parts.append(f"{amount} {'is' if rows == 1 else 'are'} {kind}")
        return formatting.listed(parts)


async def strays(gap: ReconcileEvidence, amounts: Sequence[str] = ()) -> Strays | None:
    """The rows and these sums, matched by key. None where the sides share no key, or no value of it."""
    if not (keys := gap.shared_key):
        return None
    ends = []
    for side in gap.ends:
        measures = {f"m{n}": side.measures[name] for n, name in enumerate(amounts)}
        ends.append(replace(side, measures=measures | {"rows": COUNT}))
    matching = Matching(replace(gap, ends=tuple(ends)), keys)
    unequal, totals = await together(matching.unequal(), gap.balances(None))
    figures = [
        "COALESCE(sum(sent - arrived) FILTER (sent > arrived), 0)",
        "COALESCE(sum(arrived - sent) FILTER (arrived > sent AND sent > 0), 0)",
        "COALESCE(sum(arrived) FILTER (sent = 0), 0)",
    ]
    for n in range(len(amounts)):
        figures += _signs(f"m{n}", matching.roles)
    sql = f"SELECT {', '.join(figures)} FROM {unequal.sql}"
    ((lost, doubled, extra, *signs),) = await Task(workspace(), lambda: workspace().fetch(sql))
    # If not one key arrived, each side numbers its rows in its own way.
    if extra and lost == totals[()].source.exact:
        return None
    return Strays(int(lost), int(doubled), int(extra), tuple(compress(amounts, signs[::2])), any(signs[1::2]))


def _signs(measure: str, roles: Sequence[str]) -> list[str]:
    """The aggregates that test one measure for `in_values` and for `are_copies`."""
    sent, *ends = (f"CAST({measure}_{role} AS DOUBLE)" for role in roles)
    arrived = f"({' + '.join(ends)})"
    size = f"abs({sent} - {arrived})"
    recounted = "sent > 0 AND arrived > 0 AND sent <> arrived"
    in_step = f"abs({arrived} * sent - {sent} * arrived) <= {ROUNDING} * abs({sent} * arrived)"
    return [
        f"2 * sum({size}) FILTER (sent = arrived) > sum({size})",
        f"2 * count(*) FILTER ({recounted} AND {in_step}) > count(*) FILTER ({recounted})",
    ]
