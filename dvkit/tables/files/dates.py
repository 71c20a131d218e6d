"""Dates as people write them. The patterns serve both Python and DuckDB."""

import re

from dvkit.tables.files.names import literal

MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)(?:s?day|nesday|rsday|urday)?"
_TWO, _YEAR = "[0-9]{1,2}", "(?:[0-9]{4}|[0-9]{2})"
_DAY = f"{_TWO}(?:st|nd|rd|th)?"
_DATE = (
    f"[0-9]{{4}}(?:-{_TWO}-|/{_TWO}/|[.]{_TWO}[.]){_TWO}|[0-9]{{4}}年{_TWO}月{_TWO}日"
    f"|{_TWO}/{_TWO}/{_YEAR}|{_TWO}-{_TWO}-[0-9]{{4}}|{_TWO}[.] ?{_TWO}[.] ?[0-9]{{4}}"
    "|[0-9]{2}(?:[.][0-9]{2}[.]|-[0-9]{2}-)[0-9]{2}"
    f"|{_DAY}[-/. ]*{MONTH}[-/., ]*{_YEAR}|{MONTH}[-/. ]+{_DAY}[-/, ]+{_YEAR}"
)
_CLOCK = f"{_TWO}:[0-9]{{2}}(?::[0-9]{{2}}(?:[.,][0-9]{{1,9}})?)?(?:[ \u202f]?[ap]m)?"
_ZONE = " ?(?:z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)"

ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
ISO_TIME = ISO_DAY + "[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.][0-9]{1,9})?"
DATE = f"(?i:(?:{_WEEKDAY},? )?(?:{_DATE})(?:(?:,? +|t){_CLOCK}(?:{_ZONE})?)?)"

_TOKEN = re.compile(f"[0-9]+|{MONTH}|{_WEEKDAY}|[ap]m|.", re.IGNORECASE)
_PARTS = re.compile(f"(.*?)(?:({_CLOCK})({_ZONE})?)?", re.IGNORECASE)
ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y-%m-%d"}


def order_of(time_format: str) -> str:
    """The order of day, month and year in a strftime format, such as `dmy`."""
    return "".join(re.findall("%-?([dmybB])", time_format.replace("%Y", "%y"))).lower().replace("b", "m")


class Spelling:
    """One way to write a date, learnt from an example."""

    def __init__(self, example: str) -> None:
        parts = _PARTS.fullmatch(example)
        assert parts
        self.day, self.clock, self.zone = parts.groups("")
        self.pattern = "".join(map(_pattern, _TOKEN.findall(self.day + self.clock)))
        if self.zone:
            self.pattern += re.sub("[0-9]", "[0-9]", re.escape(self.zone))
        # The year and the month's name give their places away; three short numbers do not.
        self.is_open = bool(re.match(f"(?i:{_WEEKDAY},? )?{_TWO}[-/. ]+{_TWO}[-/. ]", self.day))
        self.may_start_with_year = bool(re.match("[0-9]{2}-[0-9]{2}-[0-9]{2}(?![0-9])", self.day))

    def sql(self, cell: str, order: str) -> str:
        """SQL that reads the cell, NULL if it is no real date in that order."""
        if re.search(MONTH, self.day, re.IGNORECASE):
            order = "dy"
        elif not self.is_open:
            order = "ymd"
        clock = "IMSf" if self.clock.lower().endswith("m") else "HMSf"
        written = _format(self.day, order) + _format(self.clock, clock)
        if re.search("[0-9]{7}", self.clock):
            cell = rf"regexp_replace({cell}, '([.,][0-9]{{6}})[0-9]+', '\1')"
        if not self.zone:
            return f"try_strptime({cell}, {literal(written)})::TIMESTAMP"
        if self.zone[-1].isdigit():
            offset = " %z" if self.zone[0] == " " else "%z"
            return f"try_strptime({cell}, {literal(written + offset)})"
        return f"timezone('UTC', try_strptime({cell}, {literal(written + self.zone)})::TIMESTAMP)"


def _pattern(token: str) -> str:
    if token.isdigit():
        return _TWO if len(token) <= 2 else f"[0-9]{{{len(token)}}}"
    if token.lower() in ("am", "pm"):
        return "(?i:[ap]m)"
    if len(token) == 3:
        return "[A-Za-z]{3}"
    if len(token) > 3 and token.lower() != "sept":
        return "(?i:[a-z]{5,}|june|july)"
    return token if not token.isascii() else re.escape(token)


def _format(text: str, fields: str) -> str:
    """The strftime format of a text whose numbers are these fields, in turn."""
    remaining = iter(fields)

    def directive(found: re.Match[str]) -> str:
        token = found[0].lower()
        if token.isdigit():
            field = next(remaining)
            return "%Y" if field == "y" and len(token) == 4 else f"%{field}"
        if len(token) == 1:
            return found[0]
        if len(token) == 2:
            return "%p"
        if token == "sept":
            return "%b" + found[0][-1]
        short = "%b" if re.fullmatch(MONTH, token) else "%a"
        return short if len(token) == 3 else short.upper()

    return _TOKEN.sub(directive, text)
