"""What a check found."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from dvkit.analysis.evidence.base import Evidence

Status = Literal["error", "fail", "warn", "pending", "pass", "skip"]
WORST_FIRST: tuple[Status, ...] = ("error", "fail", "warn", "pending", "pass", "skip")
TROUBLE = WORST_FIRST[:3]


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=WORST_FIRST.index, default="skip")


@dataclass(frozen=True)
class Finding:
    """What `Check.examine` returns. The runner adds the causes and the history, to make a `Result`."""

    status: Status
    message: str
    """One plain sentence, in the words of the business."""
    value: Any = None
    """The one figure that history keeps and plots, such as the number of offending rows."""
    details: dict[str, Any] = field(default_factory=dict)
    """Any further figures, by name."""
    sample: list[dict[str, Any]] = field(default_factory=list)
    """A few of the rows or groups at fault."""
    impact: float = 0
    """The part of the data that is affected, from 0 to 1. Reports put the largest first."""
    evidence: Evidence | None = field(default=None, repr=False)
    memo: Any = None
    """Plain JSON data for history to keep, which later runs of this check get back from `Memory`."""
