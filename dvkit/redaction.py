"""Keeps passwords and sensitive values out of everything that dvkit shows or stores."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote

MASK = "***"

_IN_URL = re.compile(r"://[^:/@]*:(.+)@|(?:password|passwd|pwd|token|secret|key)(?:=|%3D)([^&;]+)", re.I)
_QUOTED = re.compile(r"""(?<!\w)'(?:[^'\\]|\\.)+'|(?<!\w)"[^"]*'[^"]*["]""")  # As `repr` quotes.
# Numbers, and what follows a colon, unless that ends the name of the error.
_UNQUOTED = re.compile(r"(?<!Error): .*|(?<!\w)-?\d[\w.:+-]*")
_secrets: set[str] = set()

READS_SENSITIVE = " /* has sensitive columns */"
"""Follows a table in a statement, whose errors then quote no data."""
_OPENING, _CLOSING = "/* sensitive */ ", " /* end of sensitive */"
_CONCEALED = re.compile(f"{re.escape(_OPENING)}.*?{re.escape(_CLOSING)}", re.S)


def concealed(sql: str) -> str:
    """Literals that the database must see, and that `masked_sql` hides from everyone else."""
    return f"{_OPENING}{sql}{_CLOSING}"


def masked_sql(sql: str) -> str:
    return _CONCEALED.sub(f"'{MASK}'", sql).replace(READS_SENSITIVE, "")


def remember(secret: str) -> None:
    """From now on, `redact` masks this text, also as a URL would spell it."""
    _secrets.update({secret, unquote(secret), quote(secret, safe="")} - {""})


def remember_secrets_in(url: str) -> None:
    for match in _IN_URL.finditer(url):
        remember(match[1] or match[2])


def redact(message: str) -> str:
    for secret in sorted(filter(message.__contains__, tuple(_secrets)), key=len, reverse=True):
        # A short password would otherwise be masked inside ordinary words.
        edge = r"(?<!\w){}(?!\w)" if len(secret) < 8 else "{}"
        message = re.sub(edge.format(re.escape(secret)), MASK, message)
    return message


def is_sensitive(name: str, patterns: Iterable[str]) -> bool:
    # A list without its brackets, `email, phone`, must not turn masking off.
    parts = (
        part for each in map(str.casefold, patterns) for part in {each, *map(str.strip, each.split(","))}
    )
    folded = name.casefold()
    return any(folded == each or fnmatchcase(folded, each) for each in parts)


def without_quoted(message: str) -> str:
    """One of dvkit's own messages, less the data that it quotes."""
    return _QUOTED.sub(MASK, message)


def without_values(message: str) -> str:
    """A database's complaint, less the data in it. Some repeat a value, unquoted, after their last quote."""
    words, quote, _ = re.split(r"""((?<!\w)["']|$)""", message, maxsplit=1)
    return _UNQUOTED.sub(lambda found: ": " * found[0].startswith(":") + MASK, words + MASK * bool(quote))
