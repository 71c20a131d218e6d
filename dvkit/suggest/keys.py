"""Proposes, from a sample, the columns that may identify a row. The whole table then decides."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, product

from dvkit.query.profile import ColumnProfile, Profile, SampleValues
from dvkit.tables.name_words import ends_with, entity_name, has_word, is_key_like

MAX_COMPOSITE_KEYS = 4
MAX_COLUMNS_COMBINED = 12
MAX_COMBINATIONS = 150
# Columns are a key by design, not by luck, if chance would have made so many pairs of rows agree in them.
MIN_EXPECTED_PAIRS = 5
# In a smaller table, another table's key may be unique by luck.
MIN_ROWS_FOR_ANY_KEY = 1000
MIN_ROWS_FOR_A_BROKEN_KEY = 100
# Up to this share of rows breaking a plain rule is a defect in the data. Beyond it, the rule is a bad guess.
MAX_DEFECT_SHARE = 0.1
SHARE_OF_A_DOUBLED_LOAD = 0.5

_LINE_WORDS = "line|position|pos|seq|sequence|version|(valid|effective) (from|start)"
_COUNTER_WORDS = f"{_LINE_WORDS}|item|year|month|week|day|hour|date|period"


@dataclass(frozen=True)
class KeyCandidate:
    columns: tuple[str, ...]
    max_repeats: float = 0
    """The share of rows that may repeat it while it is still taken for the key."""


def key_candidates(profile: Profile, sample: SampleValues, is_monitored: bool) -> list[KeyCandidate]:
    """The likeliest first. A key with a few repeats comes before any wider one that would hide them."""
    columns = [each for each in profile.columns if _could_identify(profile, each)]
    nearly_unique = [each for each in columns if _distinct(each) >= (1 - MAX_DEFECT_SHARE) * each.rows]
    own = [each for each in nearly_unique if is_own_key(profile.name, each.name)]
    named = [each for each in nearly_unique if _is_named_as_key(profile, each)]

    candidates = [KeyCandidate((each.name,)) for each in [*own, *named] if _distinct(each) == each.rows]
    candidates += islice(_keys_of_lines(profile, columns, sample), MAX_COMPOSITE_KEYS)
    if profile.rows < MIN_ROWS_FOR_A_BROKEN_KEY:
        named = []
    candidates += [KeyCandidate((each.name,), MAX_DEFECT_SHARE) for each in [*own, *named]]
    # A monitor sees repeated rows anyway, so there a combination must also be named like a key.
    combined = [each for each in columns if not is_monitored or _is_key_part(each)]
    candidates += islice(_combined_keys(combined, sample), MAX_COMPOSITE_KEYS)
    return candidates


def doubled_keys(profile: Profile) -> list[KeyCandidate]:
    """The last resort: a column that is named as the table's key, though much was loaded twice."""
    return [
        KeyCandidate((each.name,), SHARE_OF_A_DOUBLED_LOAD)
        for each in profile.columns
        if is_own_key(profile.name, each.name) and _distinct(each) >= SHARE_OF_A_DOUBLED_LOAD * each.rows
    ]


def own_identifiers(profile: Profile) -> list[str]:
    """The columns that are named after the table and seem to identify a row, such as an order's number."""
    return [
        each.name
        for each in profile.columns
        if is_own_key(profile.name, each.name) and each.filled and _distinct(each) == each.rows
    ]


def is_own_key(table: str, column: str) -> bool:
    is_own = entity_name(column) == entity_name(table) or has_word(column, "^(id|key|pk|uuid|guid)$")
    return is_key_like(column) and is_own


def _distinct(profile: ColumnProfile) -> int:
    return profile.distinct or 0


def _could_identify(profile: Profile, each: ColumnProfile) -> bool:
    """Amounts cannot, even where they happen to differ."""
    column = each.column
    if column.kind == "integer" and (each is profile.columns[0] or has_word(each.name, _COUNTER_WORDS)):
        return True
    return column.kind == "text" or column.temporal or (column.numeric and is_key_like(each.name))


def _is_named_as_key(profile: Profile, each: ColumnProfile) -> bool:
    if each is profile.columns[0]:
        return is_key_like(each.name) or (each.column.kind != "timestamp" and _distinct(each) == each.rows)
    return is_key_like(each.name) and profile.rows >= MIN_ROWS_FOR_ANY_KEY


def _is_key_part(each: ColumnProfile) -> bool:
    return is_key_like(each.name) or each.column.temporal or has_word(each.name, _LINE_WORDS)


def _keys_of_lines(
    profile: Profile, columns: list[ColumnProfile], sample: SampleValues
) -> Iterator[KeyCandidate]:
    """A document's key with the number of its line or version."""
    counters = [each for each in columns if has_word(each.name, _LINE_WORDS) and _distinct(each) > 1]
    documents = [each for each in columns if is_key_like(each.name) and each not in counters]
    documents.sort(key=_distinct, reverse=True)
    for document, counter in product(documents, counters):
        pairs = set(zip(sample[document.name], sample[counter.name], strict=True))
        if len(pairs) >= (1 - MAX_DEFECT_SHARE) * profile.sampled:
            yield KeyCandidate((document.name, counter.name), MAX_DEFECT_SHARE)


def _combined_keys(columns: list[ColumnProfile], sample: SampleValues) -> Iterator[KeyCandidate]:
    """Two to four columns that never repeat together, though chance would have made them."""
    order = [each.name for each in columns]
    repeating = [each for each in columns if not each.has_nulls and 1 < _distinct(each) < each.rows]
    repeating.sort(key=lambda each: not (ends_with(each.name, "number|no|line|id") or each.column.temporal))
    counts = {each.name: Counter(sample[each.name]) for each in repeating[:MAX_COLUMNS_COMBINED]}
    if not counts:
        return
    size = repeating[0].rows
    pairs = math.comb(size, 2)
    agreeing = {name: sum(math.comb(n, 2) for n in counts[name].values()) / pairs for name in counts}
    for length in (2, 3, 4):
        expected = {
            names: pairs * math.prod(agreeing[name] for name in names)
            for names in combinations(counts, length)
            if math.prod(len(counts[name]) for name in names) >= size
        }
        for names in sorted(expected, key=expected.__getitem__, reverse=True)[:MAX_COMBINATIONS]:
            if expected[names] >= MIN_EXPECTED_PAIRS and _all_differ([sample[name] for name in names]):
                yield KeyCandidate(tuple(sorted(names, key=order.index)))


def _all_differ(columns: list[tuple[object, ...]]) -> bool:
    size = len(columns[0])
    # Most combinations repeat early, so a short start is tried first.
    return all(len(set(islice(zip(*columns, strict=True), n))) == n for n in (size // 20, size))
