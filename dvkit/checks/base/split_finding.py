"""Several results from one examination."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding


@dataclass(frozen=True)
class SplitFinding(Finding):
    """Stands for its parts, each of which becomes a result with a name and a history of its own."""

    parts: Mapping[str | None, Finding] = field(default_factory=dict)
    """By label. The part without a label is about the check as a whole."""


def part_of(check: Check, label: str | None) -> Check:
    """The check under which a part's result is named and kept."""
    if label is None:
        return check
    identity = {"name": f"{check.title}: {label}", "id": check.id and f"{check.id}: {label}"}
    return check.model_copy(update=identity)
