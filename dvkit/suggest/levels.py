"""What catches a load that brings its rows, but with amounts in the wrong unit or a segment lost."""

import math
from collections.abc import Collection, Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from dvkit.suggest.keys import ROWS_FOR_TRUST
from dvkit.suggest.names import is_key_like, says
from dvkit.suggest.profile import ColumnProfile
from dvkit.suggest.rules import MOST_LISTED_VALUES, ROWS_FOR_A_HABIT, WARN
from dvkit.suggest.survey import Suggestion, Survey

MOST_AMOUNTS_FOLLOWED = 8
# Each amount is one more chance of a false alarm, and a wrong unit lies far outside any limits.
SENSITIVITY = 0.5
HEADROOM = 5
_MONEY = r"amount|amt|revenue|\w*total\w*|\w*price|\w*cost|cents|fee|tax|freight"
_POSITIVE = f"{_MONEY}|qty|quantity|count|weight|duration"
_SIGNED = r"balance|delta|profit|margin|change|diff\w*|net|adjust\w*|temp\w*|offset|growth|score|variance"
_CALENDAR = "year|quarter|semester|month|week|day|hour|date|status"
_SEGMENTS = (
    "channel|source|region|country|territory|store|shop|segment|category|platform|currency|method|type"
)


def levels(survey: Survey, pointers: Collection[str]) -> Iterator[Suggestion]:
    """`pointers` are the columns that a relation covers."""
    columns = [each for each in survey.profile.columns if each.filled >= ROWS_FOR_A_HABIT]
    known = {*pointers, *survey.key, survey.table.time}
    others = [each for each in columns if each.name not in known]
    followed = _followed(others, survey.profile.rows) if survey.daily else []
    for each in followed:
        measure = f"avg({each.name if each.name.isidentifier() else each.column.sql})"
        yield Suggestion(survey, "trend", {"measure": measure, "sensitivity": SENSITIVITY})
    for each in others:
        if bounds := _bounds(each, is_followed=each in followed):
            yield Suggestion(survey, "range", {"column": each.name, **bounds, **WARN})
    few = [x.name for x in columns if survey.daily and x.top and 1 < (x.distinct or 0) <= MOST_LISTED_VALUES]
    named, keys = [x for x in few if says(x, _SEGMENTS)], [x for x in few if x in pointers]
    for segment in dict.fromkeys(named[:1] + keys[:1]):
        yield Suggestion(survey, "distribution", {"column": segment, **WARN})


def _followed(columns: list[ColumnProfile], rows: int) -> list[ColumnProfile]:
    """The amounts whose daily average is steady. That of one seldom given, such as a discount, leaps."""
    steady = [x for x in columns if _is_amount(x) and x.filled / rows - x.top.get(0, 0) > 0.5]
    return sorted(steady, key=lambda each: not says(each.name, _MONEY))[:MOST_AMOUNTS_FOLLOWED]


def _is_figure(each: ColumnProfile) -> bool:
    # SQLite keeps any text in a column of numbers, and a sensitive column shows no extremes.
    has_extremes = all(
        isinstance(x, int | float | Decimal) and math.isfinite(x) for x in (each.low, each.high)
    )
    return each.column.numeric and has_extremes and not is_key_like(each.name)


def _is_amount(each: ColumnProfile) -> bool:
    """By its name or, in any language, by its fractions."""
    has_fractions = each.column.kind != "integer" and each.column.scale != 0
    is_meant = says(each.name, _POSITIVE) or (has_fractions and not says(each.name, _CALENDAR))
    return _is_figure(each) and is_meant and each.low < each.high


def _bounds(each: ColumnProfile, is_followed: bool) -> dict[str, Any]:
    if isinstance(each.low, date):
        # Placeholders such as 1900 or 1970, and misread years, lie further back.
        return next(({"min": date(year, 1, 1)} for year in (2000, 1980) if each.low.year > year), {})
    if not _is_figure(each):
        return {}
    low, high, bounds = float(each.low), float(each.high), dict[str, Any]()
    if low >= 0 and not says(each.name, f"{_SIGNED}|{_CALENDAR}"):
        if says(each.name, "pct|percent|percentage|share|probability") and 0 < high <= 100:
            return {"min": 0, "max": 1 if high <= 1 and each.column.kind != "integer" else 100}
        if says(each.name, _POSITIVE) or each.filled >= ROWS_FOR_TRUST:
            # Learned limits often reach down to nothing, and then miss amounts that have shrunk.
            has_floor = _is_amount(each) and each.filled >= ROWS_FOR_TRUST and each.column.kind != "integer"
            bounds["min"] = _one_digit(low / HEADROOM) if has_floor else 0
    if _is_amount(each) and not is_followed and high > 0:
        bounds["max"] = _one_digit(high * HEADROOM)
    return bounds


def _one_digit(number: float) -> Decimal | int:
    rough = Decimal(f"{number:.0e}")
    return rough if 0 < rough < 1 or rough > 10**15 else int(rough)
