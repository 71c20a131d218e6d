"""How often, and how soon, a failed delivery is tried again."""

from collections.abc import Iterator, Sized
from time import sleep
from typing import NamedTuple

PAUSES = (0, 1, 4)


class Failure(NamedTuple):
    reason: str
    passing: bool = False
    """Whether another attempt may succeed without anything being mended."""


def attempts(while_any: Sized) -> Iterator[None]:
    """A turn for each attempt, until the caller has emptied what is waiting."""
    for pause in PAUSES:
        if len(while_any):
            sleep(pause)
            yield
