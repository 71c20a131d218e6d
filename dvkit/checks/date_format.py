"""A strftime format as a regular expression that only real dates match.

Each engine parses dates in its own lenient way, but all agree on so plain an expression.
"""

import re
from collections.abc import Iterable

from pydantic import field_validator

from dvkit.checks.base.row_rule import TextRule
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.tables.rows import Rows

MONTHS = "January February March April May June July August September October November December"
SHORT_FORMS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}
_DIRECTIVE = re.compile(r"(%[-:]?.?)", re.S)
_MULTIPLE_OF_4 = "(?:0[48]|[2468][048]|[13579][26])"
_ANY_YEAR = {
    "%Y": "[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9]",
    "%y": "[0-9]{2}",
    "%j": "00[1-9]|0[1-9][0-9]|[12][0-9]{2}|3[0-5][0-9]|36[0-5]",
}
_LEAP_DAY = {
    "%Y": f"[0-9]{{2}}{_MULTIPLE_OF_4}|{_MULTIPLE_OF_4}00",
    "%y": f"{_MULTIPLE_OF_4}|00",
    "%j": "366",
}
_TIME = {
    "%H": "[01][0-9]|2[0-3]",
    "%-H": "1?[0-9]|2[0-3]",
    "%I": "0[1-9]|1[0-2]",
    "%-I": "[1-9]|1[0-2]",
    "%p": "[AaPp][Mm]",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
    "%f": "[0-9]{1,6}",
    "%z": "Z|[+-](?:[01][0-9]|2[0-3]):?[0-5][0-9]",
    "%%": "%",
}


def date_regex(format: str) -> str:
    """Raises ValueError for a format that it cannot hold text to."""
    # Plain text and directives take turns.
    pieces = _DIRECTIVE.split(_DIRECTIVE.sub(lambda match: SHORT_FORMS.get(match[0], match[0]), format))
    every_month = range(1, 13)
    but_february = [1, *range(3, 13)]
    # A real date is one of these four cases. Each gives a pattern for every directive.
    cases = [
        _ANY_YEAR | _days(every_month, "0[1-9]|1[0-9]|2[0-8]"),
        _ANY_YEAR | _days(but_february, "29|30"),
        _ANY_YEAR | _days([1, 3, 5, 7, 8, 10, 12], "31"),
        _LEAP_DAY | _days([2], "29"),
    ]
    directives = set(pieces[1::2])
    known = [*cases[0], *_TIME, *SHORT_FORMS]
    unknown = directives.difference(known)
    if unknown:
        raise ValueError(f"{min(unknown)} is not supported. Use {' '.join(known)}")
    if not directives - {"%%"}:
        raise ValueError("give a strftime format, such as %Y-%m-%d")
    alternatives = [_regex_of(pieces, case | _TIME) for case in cases]
    return "|".join(dict.fromkeys(alternatives))


def _regex_of(pieces: list[str], patterns: dict[str, str]) -> str:
    regex = ""
    for position, piece in enumerate(pieces):
        if position % 2:
            regex += f"(?:{patterns[piece]})"
        else:
            # Escape only the characters that are special on every engine.
            regex += re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", piece)
    return regex


def _days(months: Iterable[int], days: str) -> dict[str, str]:
    names = {month: MONTHS.split()[month - 1] for month in months}
    return {
        "%d": days,
        "%-d": days.removeprefix("0"),
        "%m": "|".join(f"{month:02}" for month in names),
        "%-m": "|".join(map(str, names)),
        "%b": "|".join(_in_any_case(name[:3]) for name in names.values()),
        "%B": "|".join(map(_in_any_case, names.values())),
    }


def _in_any_case(word: str) -> str:
    return "".join(f"[{letter.upper()}{letter.lower()}]" for letter in word)


class DateFormat(TextRule):
    """Each text is a real date in a strftime format. NULL is left to `not_null`.

    30 February offends, and so does `2026-3-1` under `%Y-%m-%d`: write `%-m` and `%-d` for numbers without
    a leading zero. Names of months are English, in any letter case. The value is the offending rows.

    - {check: date_format, table: customers, column: born, format: "%d.%m.%Y"}
    """

    format: str
    """Made of `%Y %y %m %-m %b %B %d %-d %j %H %-H %I %-I %p %M %S %f %z %F %T %R %D` and plain text."""

    @field_validator("format")
    @classmethod
    def _is_supported(cls, format: str) -> str:
        date_regex(format)
        return format

    def offends(self, rows: Rows, column: Column) -> str:
        if column.temporal and rows.engine.native_times:
            raise DvkitError(f"{self.label} holds {column.kind}s, which have no format. Check it with range.")
        return f"NOT ({rows.engine.matches(rows.engine.text_of(column), date_regex(self.format))})"

    def fault(self) -> str:
        return f"whose {self.column[0]} is not a real date in the format {self.format}"

    def default_name(self) -> str:
        return f"{self.label} is a date as {self.format}"
