"""A column of text, and the kinds of value in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dvkit.errors import DvkitError
from dvkit.tables.files import dates, numbers
from dvkit.tables.files.names import identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Any fraction but the likes of 1.234.
_FRACTION = "-?(?:0_[0-9]+|[1-9][0-9]*_(?:[0-9]{1,2}|[0-9]{4,})|[1-9][0-9]{3,}_[0-9]{3})"
# The first that matches counts. Bare forms come first: most cells have them, and they need no cleaning.
BARE = {
    "bare whole": "-?[1-9][0-9]*|0",
    "bare .": _FRACTION.replace("_", "[.]"),
    "bare ,": _FRACTION.replace("_", ","),
    "bare day": dates.ISO_DAY,
    "bare time": dates.ISO_TIME,
    "bare date": dates.DATE,
}
WRITTEN = {
    **numbers.KINDS,
    "date": dates.DATE,
    "boolean": "(?i:true|false)",
    "missing": numbers.MISSING,
    "error": "#(?:DIV/0!|REF!|VALUE!|NUM!|NULL!|SPILL!|CALC!|NAME[?])",
}


class UnreadableColumnError(DvkitError):
    """A column that cannot be typed without a guess."""


def _kind(cell: str) -> str:
    return next((kind for kind, each in (BARE | WRITTEN).items() if re.fullmatch(each, cell)), "text")


@dataclass
class TextColumn:
    """A column of the table `cells`, whose column `file` numbers the files that it came from."""

    connection: DuckDBPyConnection
    cell: str
    name: str
    files: Sequence[str]
    sample: Sequence[str | None]

    @cached_property
    def _counts(self) -> dict[str, int]:
        tests = {kind: self.matches(pattern, padded=False) for kind, pattern in BARE.items()}
        tests["text"] = f"NOT {self.is_a(*WRITTEN)}"
        tests |= {kind: self.is_a(kind) for kind in WRITTEN}

        # Where values repeat, it is cheaper to tally them and to test each once.
        values = list(dict.fromkeys(filter(None, self.sample)))
        tally = (
            "count(*) AS n FROM cells GROUP BY 1"
            if len(values) < 0.9 * len(self.sample)
            else "1 AS n FROM cells"
        )

        def count(kinds: Iterable[str]) -> dict[str, int]:
            cases = " ".join(f"WHEN {tests[kind]} THEN '{kind}'" for kind in kinds)
            select = f"SELECT CASE {cases} ELSE 'other' END, sum(n) FROM (SELECT {self.cell}, {tally})"
            return dict(self.connection.execute(f"{select} WHERE {self.cell} NOT NULL GROUP BY 1").fetchall())

        # Most columns hold only what their first cells do, which spares compiling and trying every pattern.
        likely = set(map(_kind, values[:20])) - numbers.KINDS.keys()
        if likely:
            counts = count(kind for kind in tests if kind in likely)
            if "other" not in counts:
                return counts
        return count(sorted(tests, key=lambda kind: kind not in likely))

    @property
    def is_empty(self) -> bool:
        return not self._counts

    @property
    def kinds(self) -> set[str]:
        """The kinds of value that occur, keys of BARE and WRITTEN or `text`."""
        return self._counts.keys() - {"missing"}

    @property
    def is_bare(self) -> bool:
        """Whether no value has padding, a unit or a thousands separator."""
        return self.kinds <= BARE.keys()

    @property
    def value(self) -> str:
        """SQL for a cell without its padding, and NULL for the likes of n/a."""
        if self._counts.keys() <= BARE.keys():
            return self.cell
        bare = f"trim({self.cell}, {literal(numbers.SPACE[1:-1])})"
        bare = f"CASE WHEN {self.matches('[!-~](?:.*[!-~])?', padded=False)} THEN {self.cell} ELSE {bare} END"
        return f"CASE WHEN NOT {self.is_a('missing')} THEN {bare} END" if "missing" in self._counts else bare

    def count(self, kinds: set[str]) -> int:
        return sum(self._counts.get(kind, 0) for kind in kinds)

    def is_mostly(self, kinds: set[str]) -> bool:
        return self.count(kinds) * 2 >= max(self.count(self.kinds), 1)

    def matches(self, pattern: str, padded: bool = True) -> str:
        """SQL for whether a whole cell matches."""
        padding = f"{numbers.SPACE}*" if padded else ""
        return f"regexp_full_match({self.cell}, {literal(f'{padding}(?:{pattern}){padding}')})"

    def is_a(self, *kinds: str) -> str:
        return self.matches("|".join(WRITTEN[kind] for kind in kinds))

    def one(self, select: str, clause: str = "") -> Any:
        return self.connection.execute(f"SELECT {select} FROM cells {clause}").fetchone()

    def first(self, condition: str) -> Any:
        """The first value that meets the condition and the number of its file, or None."""
        return self.one(f"{self.value}, file", f"WHERE {condition} LIMIT 1")

    def refuse(self, condition: str, problem: str) -> None:
        """Raise if any value meets the condition."""
        found = self.first(condition)
        if found:
            raise UnreadableColumnError(
                f"{self.files[found[1]]}, column {self.name}: {found[0][:60]!r} {problem}, "
                f"or keep the column as written with text: [{identifier(self.name)}]."
            )
