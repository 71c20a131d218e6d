"""The one figure of a result that a reader looks for, with its unit.

A result's `value` is often not that: a reconciliation's is the number of totals that are out of balance.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dvkit import formatting

RECONCILIATIONS = ("reconcile", "pipeline")
_SHARES = {"unknown_ratio": "unknown", "distribution": "moved", "dominance": "in the largest"}


class KeyFigure(NamedTuple):
    """A figure to plot, and the words for it."""

    value: Any
    text: str


def key_figure(kind: str, status: str, value: Any, totals: Mapping[str, Mapping[str, Any]]) -> KeyFigure:
    """The figure of a result, fresh or from history. `totals` are those in a reconciliation's details."""
    if value is None:
        return KeyFigure(None, "")
    # A user's own check may keep anything under the name `totals`.
    gaps = gaps_in(totals) if kind in RECONCILIATIONS else {}
    if gaps and status == "pass":
        name = next(iter(gaps))
        return KeyFigure(gaps[name], f"{formatting.amount(totals[name]['target'], name)} arrived")
    for name, gap in gaps.items():
        if gap:
            return KeyFigure(gap, gap_text(gap, name))
    if kind in RECONCILIATIONS and value:
        return KeyFigure(None, f"{formatting.counted(value, 'total')} off")
    if kind in _SHARES and formatting.is_number(value):
        return KeyFigure(value, f"{formatting.percent(value)} {_SHARES[kind]}")
    if kind == "monitor" and isinstance(value, float):
        return KeyFigure(value, f"{formatting.percent(value)} of the rows")
    if kind == "monitor" and isinstance(value, int):
        return KeyFigure(value, formatting.counted(value, "row"))
    if kind == "diff" and value:
        return KeyFigure(value, f"{formatting.counted(value, 'row')} off")
    return KeyFigure(value, formatting.number(value))


def gaps_in(totals: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The gap of each measure that has one in numbers, be it zero."""
    return {name: total["gap"] for name, total in totals.items() if formatting.is_finite(total["gap"])}


def gap_text(gap: Any, measure: str) -> str:
    """`240 orders missing`, or `3 rows too many`."""
    return f"{formatting.amount(abs(gap), measure)} {'missing' if gap > 0 else 'too many'}"
