"""What one part of a diagnosis has to say."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal


@dataclass(frozen=True)
class Age:
    """What one sentence of a diagnosis says of the fault's age, for history to agree with or contradict."""

    sentence: str
    kind: Literal["new", "old"]
    """Whether the fault began in the judged period, or the data show it in earlier ones too."""
    periods: frozenset[datetime] = frozenset()
    """The starts of those that show it."""
    unless: str = ""
    """What would make a new fault show in them."""


@dataclass(frozen=True)
class Remark:
    """Sentences for the reader, and the same for a program."""

    why: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    ages: tuple[Age, ...] = ()
