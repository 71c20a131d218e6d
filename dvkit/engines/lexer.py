"""The pieces of SQL that users write: what they mention, and how to embed them unharmed."""

import re
from collections.abc import Iterator
from functools import cache

from dvkit.errors import DvkitError

STANDARD_STRING = r"'(?:[^']|'')*'"
BACKSLASH_STRING = r"'(?:[^'\\]|''|\\.)*'"


@cache
def _pattern(string: str, comment: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<string>{string})|(?P<comment>{comment}|/\*(?!\+).*?\*/)"
        r"""|(?P<name>"(?:[^"]|"")*"|`(?:[^`]|``)*`)|(?P<word>[^\W\d][\w$]*)|(?P<other>\s+|.)""",
        re.S,
    )


class Lexer:
    """Tells strings and comments from the rest, which is all that embedding needs."""

    def __init__(self, string: str = STANDARD_STRING, comment: str = r"--[^\n]*") -> None:
        self.spelling = string, comment

    def tokens(self, sql: str) -> Iterator[tuple[str | None, str]]:
        return ((match.lastgroup, match[0]) for match in _pattern(*self.spelling).finditer(sql))

    def names(self, sql: str) -> set[str]:
        """Every word that could be a column, in folded case."""
        found = {name.casefold() for name in re.findall(r"\[([^\]]+)\]", sql)}
        for kind, token in self.tokens(sql):
            if kind in ("word", "name"):
                found.add((token if kind == "word" else unquoted(token)).casefold())
        return found

    def embeddable(self, sql: str) -> str:
        """The SQL less comments and a closing semicolon, sure to stay inside the brackets put around it."""
        bare = "".join(" " if kind == "comment" else token for kind, token in self.tokens(sql))
        bare = bare.strip().rstrip("; \t\r\n")
        depth = 0
        for _, token in self.tokens(bare):
            depth += (token == "(") - (token == ")")
            if token == ";":
                raise DvkitError(f"Give one expression or query, not several statements: {bare}")
            if token in ("'", '"', "`"):
                raise DvkitError(f"A quote is not closed in: {bare}")
            if depth < 0:
                break
        if depth or not bare:
            raise DvkitError(f"The brackets do not match in: {bare}" if bare else "The SQL is empty.")
        return bare


def unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0])
