"""Keeps passwords and sensitive values out of everything that dvkit shows or stores.

Secrets, such as the password in a URL, are registered with `remember` and masked by `redact`. The values of
sensitive columns are masked in SQL by `masked_sql`, and in errors by `without_quoted` and `without_values`.
"""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote

MASK = "***"
# A shorter secret is masked only as a whole word, since it may also occur inside ordinary ones.
MIN_LENGTH_MASKED_ANYWHERE = 8

SECRET_NAME = re.compile(r"pass|pwd|secret|token|credential|api_?key|private_?key", re.I)
"""Finds the variables and options whose values are secrets."""
_IN_URL = re.compile(r"://[^:/@]*:(.+)@|(?:password|passwd|pwd|token|secret|key)(?:=|%3D)([^&;]+)", re.I)
_QUOTED = re.compile(r"""(?<!\w)'(?:[^'\\]|\\.)+'|(?<!\w)"[^"]*'[^"]*["]""")  # As `repr` quotes.
# Numbers, and what follows a colon, unless that ends the name of the error.
_UNQUOTED = re.compile(r"(?<!Error): .*|(?<!\w)-?\d[\w.:+-]*")
_secrets: set[str] = set()

READS_SENSITIVE = " /* has sensitive columns */"
"""Follows a table in a statement, whose errors then quote no data."""
_OPENING = "/* sensitive */ "
_CLOSING = " /* end of sensitive */"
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


def without_secrets(option: str) -> str:
    """A URL's `name=value`, less any secret in it. Unlike `redact`, it gives the same in every process."""
    return _IN_URL.sub("", option)


def redact(message: str, more: Iterable[str] = ()) -> str:
    """The message with every remembered secret masked, and these further ones."""
    # The copy lets another thread remember a secret meanwhile.
    present = [secret for secret in (*_secrets, *more) if secret and secret in message]
    for secret in sorted(present, key=len, reverse=True):
        pattern = re.escape(secret)
        if len(secret) < MIN_LENGTH_MASKED_ANYWHERE:
            pattern = rf"(?<!\w){pattern}(?!\w)"
        message = re.sub(pattern, MASK, message)
    return message


def is_sensitive(name: str, patterns: Iterable[str]) -> bool:
    """Whether a column's name matches any of the names or globs, in any letter case."""
    folded = name.casefold()
    for pattern in map(str.casefold, patterns):
        # A list without its brackets, `email, phone`, must not turn masking off.
        parts = [pattern, *map(str.strip, pattern.split(","))]
        if any(folded == part or fnmatchcase(folded, part) for part in parts):
            return True
    return False


def without_quoted(message: str) -> str:
    """One of dvkit's own messages, less the data that it quotes."""
    return _QUOTED.sub(MASK, message)


def without_values(message: str) -> str:
    """A database's error, less the data in it. Some repeat a value, unquoted, after their last quote."""
    first_quote = re.search(r"""(?<!\w)["']""", message)
    if first_quote:
        message = message[: first_quote.start()] + MASK
    return _UNQUOTED.sub(_masked_value, message.removesuffix("\n"))


def _masked_value(found: re.Match[str]) -> str:
    return f": {MASK}" if found[0].startswith(":") else MASK
