"""Chooses the dimensions: the columns that are worth searching for a cause.

They are those that the caller or the table names. Otherwise a sample of each column is profiled, and those
that hold labels are kept. Any other column may still count by whether it is filled: see `presence_of`.
"""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from dvkit.analysis.evidence.base import Evidence, with_past
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.measure import count
from dvkit.query.profile import ColumnProfile, profile_first_rows
from dvkit.query.request import together
from dvkit.tables.layers import Derived, Join
from dvkit.tables.rows import HOUR, Rows

PROFILED_ROWS = 20_000
MAX_COLUMNS = 80
MAX_VALUES = 300
MAX_GIVEN_VALUES = 10_000
# A whole number with more values than this is a quantity or a code that nobody would recognise.
MAX_NUMBERS = 60
FEW_VALUES = 30
# The two values of a `presence_of` dimension.
FILLED = "yes"
EMPTY = "no"
_DATE = re.compile(r"\d{4}-\d\d-\d\d|(19|20|99)\d\d[01]\d[0-3]\d$")
_IDENTIFIER = re.compile(r"(?i:(^|[_ ])(id|key|sk|hk|uuid|guid))$|[a-z](Id|ID|Key)$")


@dataclass(frozen=True)
class Choice:
    """The evidence, able to be cut by these dimensions, and about how many values each has."""

    evidence: Evidence
    sizes: dict[str, int]
    """The most telling first."""
    rows: int
    """Those of the largest side."""


def presence_of(column: str) -> str:
    """The name of the dimension that says only whether a column is filled."""
    return f"has {column}"


async def choose(evidence: Evidence, given: Sequence[str] | None = None, optional: int = 0) -> Choice:
    """The dimensions that all sides have, but for the last `optional` ones. It reads a sample of each."""
    # In a comparison, a dimension's "unknown" on one side would set every such row against the other's.
    evidence = evidence.changed(partial(_with_foreign_keys, stated=len(evidence.sides) == 1))
    sides = evidence.sides[: len(evidence.sides) - optional]
    named = _named_dimensions(evidence, sides, given)
    names = searchable_columns(evidence, sides) if named is None else [name for name in named if name != HOUR]
    counts = await together(*map(count, sides))
    by_side = await together(*(_profiles(rows, names, n) for rows, n in zip(sides, counts, strict=True)))
    profiles = {name: [side[name] for side in by_side] for name in names}

    sizes = {}
    presences = {}
    for name in names:
        size = max(profile.groups for profile in profiles[name])
        is_dimension = size <= MAX_GIVEN_VALUES if named else _holds_labels(sides, name, profiles[name])
        if is_dimension:
            sizes[name] = size
            continue
        has_nulls = any(profile.has_nulls for profile in profiles[name])
        # A sample may have missed the empty values.
        is_sampled = any(profile.rows == PROFILED_ROWS for profile in profiles[name])
        if (has_nulls or is_sampled) and all(rows.column(name).name in rows.relation.own for rows in sides):
            presences[name] = 2 if has_nulls else 1
    if not named:
        sizes = _best_first(sides, sizes)

    wants_hours = HOUR in given if given else named != []
    if wants_hours and evidence.can_split_by_hour and all(map(_has_hours, sides)):
        sizes[HOUR] = 24
    sizes |= {presence_of(name): size for name, size in presences.items()}
    return Choice(evidence.changed(lambda rows: _with_presence(rows, list(presences))), sizes, max(counts))


def _best_first(sides: Sequence[Rows], sizes: Mapping[str, int]) -> dict[str, int]:
    """Names before identifiers, the table's own columns before looked-up ones, few values before many."""

    def rank(name: str) -> tuple[bool, bool, bool]:
        return bool(_IDENTIFIER.search(name)), name not in sides[0].relation.own, sizes[name] > FEW_VALUES

    return {name: sizes[name] for name in sorted(sizes, key=rank) if not _has_a_label(sides, name, sizes)}


def _has_a_label(sides: Sequence[Rows], key: str, sizes: Mapping[str, int]) -> bool:
    """Whether a dimension that is looked up by the key tells its values apart, and so says it better."""
    return any(
        sizes.get(label, 0) >= sizes[key]
        for rows in sides
        for step in rows.steps
        if isinstance(step, Join) and rows.column(key).name == step.child_key[0].name
        for label in step.provides
    )


def _with_foreign_keys(rows: Rows, stated: bool) -> Rows:
    """The rows with the columns that their foreign keys lead to."""
    relation = rows.relation
    wider = relation.with_foreign_keys(stated)
    added = wider.rows.steps[len(relation.rows.steps) :]
    return replace(rows, relation=wider, steps=(*rows.steps, *added)) if added else rows


def _with_presence(rows: Rows, names: Sequence[str]) -> Rows:
    """The rows with a `presence_of` column for each of these."""
    relation = copy(rows.relation)
    relation.columns = relation.columns | {
        presence_of(name): Column(
            presence_of(name),
            f"(CASE WHEN {rows.column(name).sql} IS NULL THEN '{EMPTY}' ELSE '{FILLED}' END)",
            "text",
        )
        for name in names
        if usable(rows, name) and not relation.has(presence_of(name))
    }
    return replace(rows, relation=relation)


def usable(rows: Rows, name: str) -> bool:
    """Whether the rows can be grouped by it: not so through a lookup whose key repeats."""
    try:
        rows.source(rows.grouping(name).sql)
        return name == HOUR or not (rows.relation.columns.get(name) or rows.column(name)).sensitive
    except DvkitError:
        return False


def _has_hours(rows: Rows) -> bool:
    return bool(rows.window and rows.window.length > timedelta(hours=1) and usable(rows, HOUR))


def _named_dimensions(
    evidence: Evidence, sides: Sequence[Rows], given: Sequence[str] | None
) -> list[str] | None:
    """The dimensions that the caller or the tables name; None if they leave the choice to the data."""
    if given:
        _require_usable(sides, given)
        names = [sides[0].column(name).name if sides[0].relation.has(name) else name for name in given]
        return list(dict.fromkeys(names))
    if all(rows.relation.table.dimensions is None for rows in sides):
        return None
    read = {column.name.casefold() for column in evidence.reads}
    names = []
    for rows in sides:
        for declared in rows.relation.table.dimensions or ():
            name = _stored_name(rows, declared)
            if name.casefold() not in read and all(usable(side, name) for side in sides):
                names.append(_stored_name(sides[0], name))
    return list(dict.fromkeys(names))


def _stored_name(rows: Rows, name: str) -> str:
    return name if name == HOUR else rows.column(name).name


def _require_usable(sides: Sequence[Rows], names: Sequence[str]) -> None:
    for rows in sides:
        for name in names:
            # This raises the precise error for an unknown column, or a lookup whose key repeats.
            rows.source(rows.grouping(name).sql)
            if not usable(rows, name):
                raise DvkitError(f"{name} is sensitive, so it cannot be named as a cause.")


def searchable_columns(evidence: Evidence, sides: Sequence[Rows]) -> list[str]:
    """The columns that all sides have, and that are not barred."""
    barred = {name for rows in sides for name in barred_columns(rows, evidence.reads)}
    return [
        column.name
        for column in sides[0].relation.columns.values()
        if column.name.casefold() not in barred
        and column.kind not in ("binary", "other")
        and all(rows.relation.has(column.name) and usable(rows, column.name) for rows in sides)
    ][:MAX_COLUMNS]


def barred_columns(rows: Rows, reads: Sequence[Column]) -> set[str]:
    """The key, the time, and what the check reads, with all that would merely say the same again."""
    table = rows.relation.table
    names = rows.engine.lexer.names
    read = {name for column in reads for name in (column.name.casefold(), *names(column.sql))}
    for step in reversed(rows.steps):
        if isinstance(step, Derived) and step.name.casefold() in read:
            read |= names(step.sql)
    for step in rows.steps:
        if read & names(step.sql if isinstance(step, Derived) else step.reads):
            read |= set(map(str.casefold, step.provides))
    key = table.key if len(table.key) == 1 else ()
    return read | {name.casefold() for name in (*key, table.time, table.loaded_at) if name}


async def _profiles(rows: Rows, names: Sequence[str], size: int) -> dict[str, ColumnProfile]:
    if rows.window and size < PROFILED_ROWS / 8:
        # Among few rows, every column looks like an identifier.
        rows = rows.during(with_past(rows.window, 7))
    if size <= PROFILED_ROWS:
        return await profile_first_rows(rows, names, PROFILED_ROWS)
    few, more = await together(
        *(profile_first_rows(rows, names, limit) for limit in (PROFILED_ROWS // 4, PROFILED_ROWS))
    )
    # Where the table is sorted by a column, its first rows show only the first of its values.
    growing = [
        name
        for name in names
        if 0 < _distinct(more[name]) <= MAX_VALUES and 2 * _distinct(few[name]) <= _distinct(more[name]) + 1
    ]
    return {**more, **await profile_first_rows(rows, growing, None)}


def _distinct(profile: ColumnProfile) -> int:
    return profile.distinct or 0


def _holds_labels(sides: Sequence[Rows], name: str, profiles: Sequence[ColumnProfile]) -> bool:
    """Whether the column's values are labels that many rows share, and not amounts or identifiers."""
    values = max(map(_distinct, profiles))
    column = sides[0].column(name)
    whole = column.kind == "integer" or (column.kind == "decimal" and column.scale == 0)
    holds_dates = _DATE.match(str(profiles[0].high))
    if holds_dates or not (whole or column.kind in ("text", "boolean")):
        return False
    coded = bool(_IDENTIFIER.search(name))
    if all(_distinct(profile) > 0.9 * profile.filled for profile in profiles if profile.filled) and values:
        return values <= FEW_VALUES and not (whole or coded)
    return values <= (MAX_NUMBERS if whole else MAX_VALUES)
