"""How often, and how soon, a failed delivery is tried again."""

from collections.abc import Iterator
from time import sleep
from typing import NamedTuple

PAUSES = (0, 1, 4)
"""The seconds to wait before each attempt."""


class DeliveryFailure(NamedTuple):
    reason: str
    is_temporary: bool = False
    """Whether another attempt may succeed without anything being changed."""


def attempts() -> Iterator[None]:
    """Yield once for each attempt, after its pause. The caller breaks out when it is done."""
    for pause in PAUSES:
        sleep(pause)
        yield
