"""The options that a user passes to a driver, whose values dvkit never shows."""

import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from hashlib import sha256
from os import PathLike
from typing import Any

from dvkit.redaction import SECRET_NAME, redact, remember, remember_secrets_in


class ConnectArgs:
    """Keywords for the driver's `connect`.

    Any value is masked in what its driver says. A password or the like is masked in every message. Others
    are not, since `schema: sales` would then hide that word wherever it stands.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        # A suite file has decimals where drivers expect floats.
        self.keywords = {
            name: float(value) if isinstance(value, Decimal) else value for name, value in given.items()
        }
        self._texts = []
        for name, value in _leaves(self.keywords):
            is_secret = SECRET_NAME.search(name) and not isinstance(value, bool | None)
            if is_secret or isinstance(value, str | bytes | PathLike):
                text = str(value)
                # Drivers quote a value as it is or by `repr`, and messages are put on one line.
                spellings = [text, repr(text)[1:-1], " ".join(text.split())]
                self._texts += spellings
                remember_secrets_in(text)
                if is_secret:
                    for spelling in spellings:
                        remember(spelling)

    def __bool__(self) -> bool:
        return bool(self.keywords)

    def __repr__(self) -> str:
        return f"ConnectArgs({', '.join(self.keywords)})"

    def redact(self, message: str) -> str:
        """The message with every value masked."""
        return redact(message, self._texts)

    def digest(self) -> str | None:
        """Equal for equal options, whatever their passwords. None if one is an object, such as a client."""
        public = {name: value for name, value in _leaves(self.keywords) if not SECRET_NAME.search(name)}
        try:
            return sha256(json.dumps(public, sort_keys=True).encode()).hexdigest()
        except TypeError:
            return None


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each single value, with the names and positions that lead to it."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}")
    elif isinstance(value, list | tuple):
        yield from _leaves(dict(enumerate(value)), name)
    else:
        yield name, value
