"""Finds the columns that identify a row. The sample proposes, and the whole table decides."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, islice, product

from dvkit.checks.unique import Unique
from dvkit.suggest.names import ends_with, is_key_like, says, thing
from dvkit.suggest.profile import ColumnProfile, Profile, Sample
from dvkit.tables.rows import Rows

MOST_TRIED_IN_FULL = 8
MOST_COLUMNS_COMBINED = 12
MOST_COMBINATIONS = 150
# Columns are a key by design, not by luck, if chance would have made so many pairs of rows agree in them.
LEAST_EXPECTED_PAIRS = 5
NEARLY_ALL = 0.98
ROWS_FOR_TRUST = 1000
_LINES = "line|position|pos|seq|sequence|version"
_COUNTERS = f"{_LINES}|item|year|month|week|day|hour|date|period"


async def find_key(rows: Rows, profile: Profile, sample: Sample) -> tuple[str, ...]:
    """No columns if there is none. One that is plainly meant as the key may have a few repeats or gaps."""
    entry = rows.relation.origin.entry
    if declared := entry and rows.engine.primary_key(entry):
        return declared
    filled = [
        each for each in profile.columns if each.filled == profile.rows and _could_identify(profile, each)
    ]
    for names in islice(_candidates(profile, filled, sample), MOST_TRIED_IN_FULL):
        if await Unique(table=(rows.relation.table,), key=names).shortcut(rows):
            return names
    for each in profile.columns:
        if _is_own_key(profile, each) and (each.distinct or 0) >= NEARLY_ALL * profile.sampled:
            return (each.name,)
    return ()


def other_keys(profile: Profile) -> list[str]:
    """The columns that seem to identify a row as well, such as an order's number beside its id."""
    return [
        each.name
        for each in profile.columns
        if profile.rows >= ROWS_FOR_TRUST and each.distinct == profile.sampled and _is_own_key(profile, each)
    ]


def _could_identify(profile: Profile, each: ColumnProfile) -> bool:
    """Amounts cannot, even where they happen to differ."""
    if each.column.kind == "integer" and (each is profile.columns[0] or says(each.name, _COUNTERS)):
        return True
    return (
        each.column.kind == "text" or each.column.temporal or (each.column.numeric and is_key_like(each.name))
    )


def _is_own_key(profile: Profile, each: ColumnProfile) -> bool:
    own = thing(each.name) == thing(profile.name) or says(each.name, "^(id|key|pk|uuid|guid)$")
    return is_key_like(each.name) and own


def _candidates(profile: Profile, filled: list[ColumnProfile], sample: Sample) -> Iterator[tuple[str, ...]]:
    """The likeliest first."""
    distinct = [each for each in filled if each.distinct == profile.sampled]
    yield from ((each.name,) for each in distinct if _is_own_key(profile, each))
    for each in distinct:
        # In a small table, another table's key may be unique by luck.
        trusted = each is profile.columns[0] or profile.rows >= ROWS_FOR_TRUST
        named = is_key_like(each.name) or (each is profile.columns[0] and each.column.kind != "timestamp")
        if trusted and named and not _is_own_key(profile, each):
            yield (each.name,)
    repeating = [
        each for each in filled if each.name in sample and 1 < (each.distinct or 0) < profile.sampled
    ]
    repeating.sort(key=lambda each: not (ends_with(each.name, "number|no|line|id") or each.column.temporal))
    order = [each.name for each in profile.columns]
    for names in _combinations([each.name for each in repeating[:MOST_COLUMNS_COMBINED]], sample):
        yield tuple(sorted(names, key=order.index))
    if profile.sampled < profile.rows:
        # Where the lines of an order lie far apart, the sample holds too few of them to tell.
        rare = [x.name for x in filled if is_key_like(x.name) and (x.distinct or 0) > profile.sampled / 2]
        yield from product(rare, [each.name for each in repeating if says(each.name, _LINES)])


def _combinations(names: list[str], sample: Sample) -> Iterator[tuple[str, ...]]:
    if not names:
        return
    size = len(sample[names[0]])
    pairs = math.comb(size, 2)
    counts = {name: Counter(sample[name]) for name in names}
    agree = {name: sum(math.comb(n, 2) for n in counts[name].values()) / pairs for name in names}
    for length in (2, 3, 4):
        expected = {
            some: pairs * math.prod(map(agree.__getitem__, some))
            for some in combinations(names, length)
            if math.prod(len(counts[name]) for name in some) >= size
        }
        for some in sorted(expected, key=expected.__getitem__, reverse=True)[:MOST_COMBINATIONS]:
            if expected[some] >= LEAST_EXPECTED_PAIRS and _all_differ([sample[name] for name in some]):
                yield some


def _all_differ(columns: list[tuple[object, ...]]) -> bool:
    # Most combinations repeat early.
    return all(
        len(set(islice(zip(*columns, strict=True), n))) == n for n in (len(columns[0]) // 20, len(columns[0]))
    )
