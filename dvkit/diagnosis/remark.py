"""What one part of a diagnosis has to say."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


class New(str):
    """A sentence which says that the fault began in the judged period."""


class Old(str):
    """A sentence which says that the data show the fault in earlier periods too."""

    periods: frozenset[datetime] = frozenset()
    """Their starts, for history to contradict."""
    unless = ""
    """What would make a new fault show in them."""


@dataclass(frozen=True)
class Remark:
    """Sentences for the reader, and the same for a program."""

    why: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
