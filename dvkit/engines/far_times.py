"""Times that a database holds and Python's own types do not: `infinity`, years BC and years past 9999."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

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
    """Such a time as text that DuckDB and PostgreSQL both read. It sorts in time, among real dates too."""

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
