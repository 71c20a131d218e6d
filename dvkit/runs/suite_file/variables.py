"""`${NAME}` in a suite file: a value from the environment, which may be a secret."""

import os
import re
from urllib.parse import quote

from dvkit.errors import suggestion
from dvkit.redaction import remember, remember_secrets_in

_VARIABLE = re.compile(r"\$(\$)?\{(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile(r"pass|pwd|secret|token|credential|api_?key", re.I)


def substituted(text: str) -> str:
    """Raises ValueError for a variable that is not set and has no default."""

    def value(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if (found := os.environ.get(name) or default or os.environ.get(name, default)) is None:
            near = suggestion(name, os.environ)
            hint = near if near.startswith("Did") else "Set it in the environment."
            raise ValueError(f"the variable {name} is not set. {hint}")
        remember_secrets_in(found)
        if _SECRET_NAME.search(name):
            remember(found)
        return fitted(found, match)

    return _VARIABLE.sub(value, text)


def fitted(value: str, place: re.Match[str]) -> str:
    """The value as it must be spelt at that place: in a URL's login or query, any character stays itself."""
    text, start = place.string, place.start()
    in_url = 0 < text.find("://") < start
    return quote(value, safe="") if in_url and (text.rfind("@") > start or text[start - 1] == "=") else value
