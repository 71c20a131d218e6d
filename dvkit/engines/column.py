"""Columns, and their values as the same Python types from every engine.

`FarTime` stands for the times that a database holds and Python's own types do not: `infinity`, years
BC and years past 9999.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any, Literal

from dvkit.errors import DvkitError

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
MICROSECONDS_IN_A_DAY = timedelta(days=1) // MICROSECOND
# The calendar repeats itself, so any time can be worked with as its twin in the years from 2000.
CYCLE_YEARS = 400
CYCLE_MICROSECONDS = 146_097 * MICROSECONDS_IN_A_DAY
TWIN_YEAR = 2000
# As DuckDB stores them.
INFINITE_DAYS = 2**31 - 1
INFINITE_MICROSECONDS = 2**63 - 1
INFINITIES = {"infinity": 1, "-infinity": -1}
SPELLING = re.compile(r"(?P<year>\d{4,})(?P<day>-\d\d-\d\d)(?P<bc> \(BC\))?(?P<time>.*?)(?P<late_bc> BC)?")


class FarTime(str):
    """A time outside Python's range, as text that DuckDB and PostgreSQL both read. It sorts among dates."""

    @property
    def microseconds(self) -> int:
        """Since 1970."""
        if self in INFINITIES:
            return INFINITIES[self] * INFINITE_MICROSECONDS
        twin, cycles = _twin(self)
        return microseconds_of(twin) + cycles * CYCLE_MICROSECONDS

    @property
    def days(self) -> int:
        """Since 1970."""
        if self in INFINITIES:
            return INFINITIES[self] * INFINITE_DAYS
        return self.microseconds // MICROSECONDS_IN_A_DAY

    def __lt__(self, other: Any) -> bool:
        if not isinstance(other, date | FarTime):
            return NotImplemented
        return self.microseconds < microseconds_of(other)

    def __gt__(self, other: Any) -> bool:
        if not isinstance(other, date | FarTime):
            return NotImplemented
        return self.microseconds > microseconds_of(other)

    def __le__(self, other: Any) -> bool:
        return bool(self == other or self < other)

    def __ge__(self, other: Any) -> bool:
        return bool(self == other or self > other)


def microseconds_of(moment: date | FarTime) -> int:
    """Since 1970. A time without a zone counts as UTC."""
    if isinstance(moment, FarTime):
        return moment.microseconds
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment - EPOCH.replace(tzinfo=moment.tzinfo and UTC)) // MICROSECOND


def read_time(text: str) -> date | FarTime:
    """Any time in ISO form, as a datetime where Python has one for it. Other text is a ValueError."""
    try:
        # Python would take the bracket of `(BC)` for the start of a time of day.
        return _far_time(text) if "BC" in text else datetime.fromisoformat(text)
    except ValueError:
        return _far_time(text)


def _far_time(text: str) -> date | FarTime:
    if text.lower() in INFINITIES:
        return FarTime(text.lower())
    twin, cycles = _twin(text)
    if twin.tzinfo:
        twin = twin.astimezone(UTC)
    year = twin.year + cycles * CYCLE_YEARS
    if date.min.year <= year <= date.max.year:
        return twin.replace(year=year)
    day = f"{year}-{twin:%m-%d}" if year > 0 else f"{1 - year:04}-{twin:%m-%d} (BC)"
    if twin.time() == time() and not twin.tzinfo:
        return FarTime(day)
    return FarTime(f"{day} {twin.timetz()}")


def _twin(text: str) -> tuple[datetime, int]:
    """The same time in a year that Python knows, and by how many cycles the true one is later."""
    match = SPELLING.fullmatch(text)
    if not match or not int(match["year"]):
        raise ValueError("not a time in ISO form")
    year = int(match["year"])
    if match["bc"] or match["late_bc"]:
        year = 1 - year
    cycles, years_on = divmod(year - TWIN_YEAR, CYCLE_YEARS)
    return datetime.fromisoformat(f"{TWIN_YEAR + years_on}{match['day']}{match['time']}"), cycles


Kind = Literal["integer", "decimal", "float", "text", "boolean", "date", "timestamp", "binary", "other"]
DOUBLE_EPSILON = 2.0**-52
SINGLE_EPSILON = 2.0**-23

_NESTED = r".*[\]>]$|(struct|tuple|map|row|array|union|jsonb?|xml|variant)\b"
_KINDS: dict[Kind, str] = {
    "other": rf"{_NESTED}|interval\b",
    "boolean": r"bool",
    "integer": r"(unsigned )?u?(tiny|small|medium|big ?|huge)?int(eger|\d*)\b|year",
    "decimal": r"dec|(big)?num|(small)?money",
    "float": r"float|double|real",
    "timestamp": r"timestamp|(small)?datetime",
    "date": r"date$",
    "text": r".*(char|text|clob|string)|enum|uuid|uniqueidentifier|name$",
    "binary": r".*(blob|binary)|bytea|bytes",
}
TRUE_WORDS = ("true", "t", "yes", "y", "1")
FALSE_WORDS = ("false", "f", "no", "n", "0")
_TRUTH = dict.fromkeys(TRUE_WORDS, True) | dict.fromkeys(FALSE_WORDS, False)


@cache
def _kind_of(type_name: str) -> Kind:
    return next((kind for kind, pattern in _KINDS.items() if re.match(pattern, type_name)), "other")


@dataclass(frozen=True)
class Column:
    """A column of a table or query."""

    name: str
    sql: str
    """The expression that reads it."""
    kind: Kind
    """Its type, in the terms that all engines share."""
    type: str = ""
    """The database's own name for the type."""
    scale: int | None = None
    """Digits after the point, of a decimal or of a timestamp's seconds."""
    epsilon: float = 0
    """The relative rounding noise of a stored number; 0 where it is exact."""
    zoned: bool = False
    """Whether its timestamps are instants, and not times on a wall clock."""
    sensitive: bool = False
    """Whether its values are masked wherever they are shown."""
    uuid: bool = False
    """Whether its text is a UUID."""

    @classmethod
    def typed(cls, name: str, sql: str, type_name: str) -> "Column":
        """The column that a database's name for a type describes."""
        spelt = type_name.lower()
        kind = _kind_of(spelt)
        digits = re.search(r"(\d+)\)", spelt) if kind == "timestamp" else re.search(r", ?(\d+)\)", spelt)
        epsilon = SINGLE_EPSILON if spelt in ("real", "float", "float4") else DOUBLE_EPSILON
        return cls(
            name,
            sql,
            kind,
            type_name,
            scale=int(digits[1]) if digits else None,
            epsilon=epsilon if kind == "float" else 0,
            zoned=kind == "timestamp" and bool(re.search(r"tz|with time zone|offset", spelt)),
            uuid=spelt in ("uuid", "uniqueidentifier"),
        )

    @property
    def numeric(self) -> bool:
        return self.kind in ("integer", "decimal", "float")

    @property
    def temporal(self) -> bool:
        return self.kind in ("date", "timestamp")

    @property
    def nested(self) -> bool:
        """Whether it holds arrays, structures or documents, which are grouped as their text."""
        return self.kind == "other" and bool(re.match(_NESTED, self.type.lower()))

    @property
    def padded(self) -> bool:
        """Whether it is a CHAR, whose trailing spaces mean nothing."""
        return bool(re.fullmatch(r"(n|bp)?char(acter)? ?(\(\d+\))?", self.type.lower()))

    def decode(self, value: Any) -> Any:
        """A driver's value in its canonical type. What does not fit the column is left as it came."""
        if value is None or self.kind == "integer":
            return int.from_bytes(value) if isinstance(value, bytes) and self.type == "bit" else value
        if isinstance(value, memoryview | bytearray):
            return bytes(value)
        if self.kind == "text":
            return value if isinstance(value, str | bytes) else str(value)
        return self._decode_other(value) if self.kind == "other" else self._decode_scalar(value)

    def _decode_other(self, value: Any) -> Any:
        if isinstance(value, timedelta) and self.type == "time" and not value.days:
            return (datetime.min + value).time()
        return str(value) if isinstance(value, list | dict) else value

    def _decode_scalar(self, value: Any) -> Any:
        if value != value:
            # Only the very same NaN is found again in a dict.
            return math.nan
        with suppress(DvkitError):
            value = self.coerce(value)
        if self.zoned and isinstance(value, datetime) and not value.tzinfo:
            return value.replace(tzinfo=UTC)
        return value

    def coerce(self, value: Any) -> Any:
        """A value that a user gave, in this column's type: `007` is text or a number as the column is."""
        try:
            return self._converted(value)
        except (ValueError, ArithmeticError, KeyError, TypeError):
            raise DvkitError(f"{self.name} holds {self.kind} values, and {value!r} is not one.") from None

    def _converted(self, value: Any) -> Any:
        if self.kind == "text":
            return str(value).lower() if isinstance(value, bool) else str(value)
        if self.kind == "boolean":
            return _TRUTH[str(value).lower()]
        if self.numeric:
            return self._to_number(value)
        if self.temporal:
            return self._to_time(value)
        return bytes.fromhex(value) if self.kind == "binary" and isinstance(value, str) else value

    def _to_number(self, value: Any) -> int | float | Decimal:
        if self.kind == "float":
            return float(value)
        text = str(value)
        exact = Decimal({"true": "1", "false": "0"}.get(text.lower(), text))
        is_whole = self.kind == "integer" and exact.is_finite() and exact == int(exact)
        return int(exact) if is_whole else exact

    def _to_time(self, value: Any) -> date | FarTime:
        moment = value if isinstance(value, date) else read_time(str(value))
        if isinstance(moment, FarTime):
            return moment
        if not isinstance(moment, datetime):
            return moment if self.kind == "date" else datetime.combine(moment, time())
        return moment.date() if self.kind == "date" and moment.time() == time() else moment
