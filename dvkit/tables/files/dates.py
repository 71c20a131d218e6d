"""Dates as people write them, and the SQL that turns a column of them into dates or timestamps.

The patterns serve both Python and DuckDB. A `Spelling` is one format, learnt from an example. `DateColumn`
finds a column's formats and the order of its day and month.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from dvkit.tables.files.names import literal

if TYPE_CHECKING:
    from dvkit.tables.files.columns import TextColumn

MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)(?:s?day|nesday|rsday|urday)?"
_TWO = "[0-9]{1,2}"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_DAY = f"{_TWO}(?:st|nd|rd|th)?"
_DATE = (
    f"[0-9]{{4}}(?:-{_TWO}-|/{_TWO}/|[.]{_TWO}[.]){_TWO}|[0-9]{{4}}年{_TWO}月{_TWO}日"
    f"|{_TWO}/{_TWO}/{_YEAR}|{_TWO}-{_TWO}-[0-9]{{4}}|{_TWO}[.] ?{_TWO}[.] ?[0-9]{{4}}"
    "|[0-9]{2}(?:[.][0-9]{2}[.]|-[0-9]{2}-)[0-9]{2}"
    f"|{_DAY}[-/. ]*{MONTH}[-/., ]*{_YEAR}|{MONTH}[-/. ]+{_DAY}[-/, ]+{_YEAR}"
)
_TIME = f"{_TWO}:[0-9]{{2}}(?::[0-9]{{2}}(?:[.,][0-9]{{1,9}})?)?(?:[ \u202f]?[ap]m)?"
_ZONE = " ?(?:z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)"

ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
ISO_TIME = ISO_DAY + "[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.][0-9]{1,9})?"
DATE = f"(?i:(?:{_WEEKDAY},? )?(?:{_DATE})(?:(?:,? +|t){_TIME}(?:{_ZONE})?)?)"

_TOKEN = re.compile(f"[0-9]+|{MONTH}|{_WEEKDAY}|[ap]m|.", re.IGNORECASE)
_PARTS = re.compile(f"(.*?)(?:({_TIME})({_ZONE})?)?", re.IGNORECASE)
ORDERS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y-%m-%d"}


def order_of(time_format: str) -> str:
    """The order of day, month and year in a strftime format, such as `dmy`."""
    return "".join(re.findall("%-?([dmybB])", time_format.replace("%Y", "%y"))).lower().replace("b", "m")


class Spelling:
    """One way to write a date, learnt from an example."""

    def __init__(self, example: str) -> None:
        parts = _PARTS.fullmatch(example)
        assert parts
        self.day, self.time, self.zone = parts.groups("")
        self.pattern = "".join(map(_pattern, _TOKEN.findall(self.day + self.time)))
        if self.zone:
            self.pattern += re.sub("[0-9]", "[0-9]", re.escape(self.zone))
        # The year and the month's name give their places away; three short numbers do not.
        self.is_ambiguous = bool(re.match(f"(?i:{_WEEKDAY},? )?{_TWO}[-/. ]+{_TWO}[-/. ]", self.day))
        self.may_start_with_year = bool(re.match("[0-9]{2}-[0-9]{2}-[0-9]{2}(?![0-9])", self.day))

    def sql(self, cell: str, order: str) -> str:
        """SQL that reads the cell, NULL if it is no real date in that order."""
        if re.search(MONTH, self.day, re.IGNORECASE):
            order = "dy"
        elif not self.is_ambiguous:
            order = "ymd"
        time_fields = "IMSf" if self.time.lower().endswith("m") else "HMSf"
        written = _format(self.day, order) + _format(self.time, time_fields)
        if re.search("[0-9]{7}", self.time):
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


SPELT = {"bare date", "date"}
DATES = {"bare day", "bare time", *SPELT}
MAX_SPELLINGS = 40


def formatted_sql(column: TextColumn, time_format: str) -> str | None:
    """SQL that reads the column in the user's format, if every value is written in it."""
    read = f"try_strptime({column.value}, {literal(time_format)})"
    # %Y would take 26 for the year 26, and %Y%m%d any six digits for a date.
    is_false = f"year({read}) < 100"
    if "bare whole" in column.kinds:
        is_false += f" OR strlen({column.value}) + 1 < strlen(strftime({read}, {literal(time_format)}))"
    if not column.kinds or column.first(f"{column.value} NOT NULL AND coalesce({is_false}, true)"):
        return None
    has_time = any(f"%{field}" in time_format.replace("%-", "%") for field in "HITXc")
    return read if has_time else f"{read}::DATE"


def _find_spellings(column: TextColumn) -> list[Spelling]:
    """The column's formats, each learnt from the first date that no earlier one reads."""
    spellings: list[Spelling] = []
    while column.kinds & SPELT and len(spellings) < MAX_SPELLINGS:
        is_known = column.matches("|".join(spelling.pattern for spelling in spellings))
        found = column.first(f"CASE WHEN NOT {is_known} THEN {column.is_a('date')} END")
        if not found:
            break
        spellings.append(Spelling(found[0]))
    return spellings


class DateColumn:
    """A column of dates: its spellings and, where they leave it open, the `orders` that suit it best."""

    def __init__(self, column: TextColumn) -> None:
        self.column = column
        self.spellings = _find_spellings(column)
        self.ambiguous = [spelling for spelling in self.spellings if spelling.is_ambiguous]
        self.orders = self._best_orders() if self.ambiguous else []

    def _best_orders(self) -> list[str]:
        """The orders in which the most values are real dates."""
        orders = ["dmy", "mdy"]
        if all(spelling.may_start_with_year for spelling in self.ambiguous):
            orders.append("ymd")
        counts = ", ".join(f"count({self._read(order)})" for order in orders)
        query = f"SELECT {counts} FROM (SELECT DISTINCT {self.column.cell} FROM cells)"
        real = self.column.connection.execute(query).fetchall()[0]
        return [order for order, count in zip(orders, real, strict=True) if count == max(real)]

    def sql(self, time_format: str | None, usual_order: str | None) -> str:
        """SQL for the dates. `usual_order` is what the table's other columns prove."""
        column = self.column
        orders = self.orders or ["ymd"]
        given = order_of(time_format or "")
        if self.ambiguous and given in ORDERS:
            orders = [given]
        elif usual_order in orders:
            orders = [usual_order]
        elif "dmy" in orders and all("." in spelling.day for spelling in self.ambiguous):
            orders = ["dmy"]  # where dates have dots, the day comes first
        read = self._read(orders[0])
        stray = f"{column.value} NOT NULL AND {read} IS NULL"
        if column.kinds - DATES:
            stray = f"NOT {column.is_a('date', 'missing')}"
        column.refuse(stray, "is not a date like the other values. Mend it, set time_format")
        formats = " or ".join(f"'{ORDERS[order]}'" for order in orders)
        for other in orders[1:]:
            problem = f"does not show which is the day and which the month. Set time_format to {formats}"
            column.refuse(f"{read} <> {self._read(other)}", problem)
        zoned = [spelling.pattern for spelling in self.spellings if spelling.zone]
        if 0 < len(zoned) < len(self.spellings):
            problem = "has a time zone, and other values have none. Give all or none a zone"
            column.refuse(column.matches("|".join(zoned)), problem)
        has_time = "bare time" in column.kinds or any(spelling.time for spelling in self.spellings)
        return read if has_time else f"({read})::DATE"

    def _read(self, order: str) -> str:
        column = self.column
        if not self.spellings:
            return f"try_cast({column.value} AS TIMESTAMP)"
        if len(self.spellings) == 1:
            return self.spellings[0].sql(column.value, order)
        cases = (
            f"WHEN {column.matches(each.pattern)} THEN {each.sql(column.value, order)}"
            for each in self.spellings
        )
        return f"CASE {' '.join(cases)} END"
