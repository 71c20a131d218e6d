"""The rules that one table's own shape suggests. Keys and volumes fail; what is merely usual warns."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from dvkit.suggest.keys import other_keys
from dvkit.suggest.names import STAGING, ends_with, is_key_like, says, thing
from dvkit.suggest.personal import EMAIL
from dvkit.suggest.profile import ColumnProfile
from dvkit.suggest.survey import Suggestion, Survey

WARN = {"severity": "warn"}
ROWS_FOR_A_HABIT = 50
MOST_LISTED_VALUES = 12
LEAST_ROWS_OF_A_VALUE = 5
MOST_COLUMNS_LISTED = 8
_OPTIONAL = (
    "notes?|comments?|remarks?|description|middle|end|until|to$|"
    "closed|deleted|cancell?ed|shipped|delivered|paid"
)
_CLOSED_SETS = "status|state|type|kind|class|channel|method|mode|flag|currency|priority|tier|unit|payment"
_GROUPINGS = "category|segment|region|group|level|line|style|colou?r|size|department|plan|stage"
_OPEN_SETS = (
    "name|city|country|brand|version|year|month|week|period|file|source|batch|campaign|reason|description"
)
_STARTS, _ENDS = (
    r"order\w*|created|start\w*|from|opened|placed",
    r"ship\w*|due|end\w*|to|deliver\w*|closed|paid",
)
_RUNS = {"9": "[0-9]+", "A": "[A-Z]+", "a": "[a-z]+"}


def identity(survey: Survey) -> Iterator[Suggestion]:
    """What catches a doubled load."""
    if key := survey.key:
        yield Suggestion(survey, "unique", {}, is_meant=True)
        yield from (Suggestion(survey, "not_null", {"column": name}, is_meant=True) for name in key)
        others = [name for name in other_keys(survey.profile) if (name,) != key]
        yield from (
            Suggestion(survey, "unique", {"key": name, **WARN}) for name in others if not _span(survey)
        )
    elif whole := [
        each.name for each in survey.profile.columns if each.column.kind not in ("other", "binary")
    ]:
        yield Suggestion(survey, "unique", {"key": whole}, "No key was found, so whole rows must differ.")


def volume(survey: Survey, is_pointed_at: bool) -> Iterator[Suggestion]:
    """What catches a short or late load. An empty table fails unasked."""
    rhythm, rows = survey.rhythm, survey.profile.rows
    if rows >= ROWS_FOR_A_HABIT and not says(survey.name, STAGING) and (is_pointed_at or not survey.daily):
        yield Suggestion(survey, "row_count", {"min": rounded(rows / 2, math.floor), **WARN})
    if daily := survey.daily:
        yield Suggestion(survey, "trend", {})
        yield Suggestion(survey, "freshness", {"max_age": f"{daily.longest_wait + 1}d"})
    elif rhythm:
        fields = {"column": rhythm.column, "max_age": f"{2 * rhythm.longest_wait + 1}d", **WARN}
        yield Suggestion(survey, "freshness", fields)


def ceiling(survey: Survey) -> Suggestion:
    """For a table in which nothing else would catch a doubled load."""
    most = max(rounded(survey.profile.rows * 1.7, math.floor), survey.profile.rows)
    return Suggestion(
        survey, "row_count", {"max": most}, "Rows repeat, so only the size shows a doubled load."
    )


def rounded(number: float, way: Callable[[float], int]) -> int:
    """To two digits."""
    unit: int = 10 ** max(len(str(int(number))) - 2, 0)
    return way(number / unit) * unit


def habits(survey: Survey, pointers: set[str]) -> Iterator[Suggestion]:
    """What all rows have done so far. `pointers` are the columns that a relation covers."""
    if survey.profile.rows < ROWS_FOR_A_HABIT:
        return
    yield from _filled(survey, pointers)
    for each in survey.profile.columns:
        if each.filled >= ROWS_FOR_A_HABIT and each.name not in pointers:
            rules = {
                "accepted_values": _enumeration(each, survey),
                "pattern": _pattern(each),
                "date_format": _date_format(each),
            }
            for kind, fields in rules.items():
                if fields:
                    yield Suggestion(survey, kind, {"column": each.name, **fields, **WARN})
    yield from _dates_in_order(survey)


def _filled(survey: Survey, pointers: set[str]) -> Iterator[Suggestion]:
    profile, known = survey.profile, {*survey.key, survey.table.time}
    filled = [x.name for x in profile.columns if x.filled == profile.rows and not says(x.name, _OPTIONAL)]
    is_all = len(filled) == len(profile.columns) + len(profile.unreadable)
    filled = [name for name in filled if name not in known]
    yield from (Suggestion(survey, "not_null", {"column": name}) for name in filled if name in pointers)
    others = [name for name in filled if name not in pointers]
    for name in ["*"] if is_all and len(others) > MOST_COLUMNS_LISTED else others:
        yield Suggestion(survey, "not_null", {"column": name, **WARN})
    for each in profile.columns if survey.daily else ():
        is_wanted = each.name in pointers or not (each.name in known or says(each.name, _OPTIONAL))
        missing = 1 - each.filled / profile.rows
        if is_wanted and missing and (tolerance := allowance(missing, survey)):
            yield Suggestion(survey, "not_null", {"column": each.name, "tolerance": tolerance, **WARN})


def _date_format(each: ColumnProfile) -> dict[str, Any] | None:
    formats = {"9-9-9": "%Y-%m-%d", "9-9-9 9:9:9": "%Y-%m-%d %H:%M:%S", "9.9.9": "%d.%m.%Y"}
    found = formats.get(next(iter(each.formats))) if len(each.formats) == 1 else None
    return {"format": found} if found else None


def _enumeration(each: ColumnProfile, survey: Survey) -> dict[str, Any] | None:
    values, closed = list(each.top), says(each.name, _CLOSED_SETS) and not ends_with(each.name, "id|key|name")
    if not 1 < len(values) <= MOST_LISTED_VALUES or len(values) != each.distinct:
        return None
    # Where some value is rare, others are yet to be seen.
    if min(each.top.values()) * survey.profile.sampled < LEAST_ROWS_OF_A_VALUE:
        return None
    if each.column.kind == "integer" and closed:
        return {"values": sorted(values)} if all(isinstance(value, int) for value in values) else None
    if each.column.kind != "text" or not all(isinstance(v, str) and len(v) <= 30 for v in values):
        return None
    if closed:
        return {"values": sorted(values)}
    may_be_people = any(re.match(r"[^\W\d_]{3}", value) and value.istitle() for value in values)
    if may_be_people and not says(each.name, _GROUPINGS):
        return None
    if says(each.name, _OPEN_SETS) or re.search(r"\d", "".join(values)):
        return None
    # A set that may grow: a newcomer starts small, and a broken mapping does not.
    tolerance = allowance(0.05, survey)
    return {"values": sorted(values), "tolerance": tolerance} if tolerance else None


def allowance(share: float, survey: Survey) -> str | None:
    """A tolerance for twice the usual share and a day's chance; none where it would let through most rows."""
    rows = survey.daily.rows_a_day if survey.daily else survey.profile.rows
    limit = max(2 * share, share + 4 * math.sqrt(share / rows) + 2 / rows)
    return f"{5 * math.ceil(round(limit * 20, 6))}%" if limit <= 0.5 else None


def _pattern(each: ColumnProfile) -> dict[str, Any] | None:
    """The form of a code, with runs of any length so that numbers may grow."""
    if each.formats and all("@" in form for form in each.formats):
        return {"regex": EMAIL}
    is_code = is_key_like(each.name) and not each.sensitive and (each.distinct or 0) > 2 * MOST_LISTED_VALUES
    if len(each.formats) != 1 or not is_code:
        return None
    (form,) = each.formats
    if "9" not in form or not re.fullmatch("[9Aa_/-]{1,9}", form):
        return None
    return {"regex": "".join(_RUNS.get(sign, sign) for sign in form)}


def _dates_in_order(survey: Survey) -> Iterator[Suggestion]:
    dates = [
        each for each in survey.profile.columns if each.column.temporal and each.filled and not each.sensitive
    ]
    starts = [each for each in dates if says(each.name, _STARTS) and each.filled == survey.profile.rows]
    for start in starts[:1]:
        ends = [
            x for x in dates if x is not start and x.column.kind == start.column.kind and says(x.name, _ENDS)
        ]
        for end in ends[:2] if not _span(survey) else ():
            holds = f"{end.column.sql} >= {start.column.sql}"
            if end.filled < survey.profile.rows or says(end.name, _OPTIONAL):
                holds += f" or {end.column.sql} is null"
            yield Suggestion(survey, "rule", {"expression": holds, **WARN})


def _span(survey: Survey) -> dict[str, str]:
    ends = {"valid_from": "(valid|effective) (from|start)", "valid_to": "(valid|effective) (to|until|end)"}
    found = {end: each.name for end in ends for each in survey.profile.columns if says(each.name, ends[end])}
    return found if len(found) == len(ends) else {}


def history(survey: Survey) -> Iterator[Suggestion]:
    """For a dimension that keeps versions."""
    if not (span := _span(survey)):
        return
    key = list(survey.key)
    if span["valid_from"] in key and key[1:]:
        key.remove(span["valid_from"])
    else:
        named = (x.name for x in survey.profile.columns if is_key_like(x.name) and x.name not in key)
        key = [name for name in named if thing(name) == thing(survey.name)][:1]
    if key:
        yield Suggestion(survey, "scd2", {"key": key, **{f: name for f, name in span.items() if f != name}})
