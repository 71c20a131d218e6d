"""Whether columns identify one row, followed through subqueries and views down to the stored tables."""

import re

from sqlglot import exp

from dvkit.lint.findings import NotKnown
from dvkit.lint.predicates import bare, conjuncts, number, own_columns, same
from dvkit.lint.sources import Source, branches, column_names, remembered

VERSION_COLUMN = re.compile(r"current|latest|active|valid|effective|expir|primary|version|(^|_)end(_|$)")


def is_unique(source: Source, columns: set[str], by_design: bool = False) -> bool:
    """With `by_design`, rows that only happen to be unique do not count where the table declares its keys."""
    table = source.table
    if any(key <= columns for key in table.keys):
        return True
    if table.query:
        return _query_is_unique(source, frozenset(columns), by_design)
    if not columns or (by_design and table.keys):
        return False
    for column in columns:
        source.position(column)
    repeats = table.rows.have_repeats(frozenset(columns)) if table.rows else None
    if repeats is None and not table.keys:
        raise NotKnown(
            f"{source.label} declares no key. Declare one, or give a connection that has its rows."
        )
    return repeats is False


@remembered
def matches_once(source: Source) -> bool:
    """Whether each earlier row finds at most one partner in this joined source."""
    join = source.join
    if (join.kind in ("SEMI", "ANTI") or join.method == "ASOF") if join else not source.feeds_an_update:
        return True
    return is_narrowed_to_one(source, {name for _, ours in source.key_pairs for name in _key_parts(ours)})


@remembered
def is_matched_once(source: Source) -> bool:
    """Whether each row of this joined source finds at most one partner among the earlier rows."""
    wanted: dict[Source, set[str]] = {}
    for theirs, _ in source.key_pairs:
        for partner in source.names.sources_of(theirs):
            wanted.setdefault(partner, set()).update(_key_parts(theirs))
    return any(
        is_narrowed_to_one(partner, columns, by_design=True) and not is_repeated(partner, source.earlier)
        for partner, columns in wanted.items()
    )


def is_repeated(source: Source, joined: list[Source]) -> bool:
    """Whether one row of the source can appear more than once when these sources are joined."""
    if source.key_pairs and not is_matched_once(source):
        return True
    return not all(matches_once(other) for other in source.later if other in joined)


def is_narrowed_to_one(source: Source, columns: set[str], by_design: bool = False) -> bool:
    """Whether the columns, with what the query's conditions fix besides, leave one row of the source."""
    fixed, filtered, bounds = set(columns), set(), 0
    conditions = {id(each): each for each in source.conditions + conjuncts(source.reader.args.get("where"))}
    for condition in conditions.values():
        ours = [column.name.lower() for column in own_columns(condition) if source.owns(column)]
        is_joining = bool(ours) and source.names.sources_of(condition) != {source}
        if not isinstance(condition, exp.EQ):
            bounds += len(ours) * is_joining
        elif is_joining:
            continue
        elif len(ours) == 1:
            fixed.update(ours)
        filtered.update(ours)
    # No catalogue can confirm a choice among a row's versions, by a period or by a flag.
    picks_a_version = bounds >= 2 or any(map(VERSION_COLUMN.search, filtered))
    return (picks_a_version and not by_design) or is_unique(source, fixed, by_design)


def is_aggregated(select: exp.Expr) -> bool:
    """Whether the SELECT returns groups."""
    parts = (part for value in select.expressions for part in value.walk(prune=_starts_own_rows))
    return bool(select.args.get("group")) or any(isinstance(part, exp.AggFunc) for part in parts)


def group_keys(select: exp.Expr) -> list[exp.Expr]:
    """What the SELECT groups by, with positions, aliases and ALL spelt out."""
    group = select.args.get("group")
    if group and group.args.get("all"):
        return [value for value in select.expressions if not value.find(exp.AggFunc)]
    return [_spelt_out(key, select) for key in group.expressions] if group else []


@remembered
def _query_is_unique(source: Source, columns: frozenset[str], by_design: bool) -> bool:
    assert source.table.query
    query, names = source.table.query.unnest(), source.names
    limit = query.args.get("limit")
    if limit and number(limit.args.get("count") or limit.expression or limit) == 1:
        return True
    if isinstance(query, exp.SetOperation) and query.args.get("distinct") and set(source.columns) <= columns:
        return True
    select, *others = branches(query)
    if others:
        raise NotKnown(f"Whether the branches of {source.label} overlap cannot be told from the SQL.")
    values = [bare(value) for column in columns for value in source.definitions(column)]
    keys = _declared_by_shape(select, values)
    if (distinct := select.args.get("distinct")) and not distinct.args.get("on"):
        keys.append(names.outputs(select))
    if any(all(any(same(part, value) for value in values) for part in key) for key in keys):
        return True
    readers = names.sources(select)
    for inner in readers:
        own = {name for value in values if names.sources_of(value) == {inner} for name in _key_parts(value)}
        is_grouped_by_it = is_aggregated(select) and all(
            names.sources_of(key) <= {inner} for key in group_keys(select)
        )
        is_key = (own or len(readers) == 1) and is_narrowed_to_one(inner, own, by_design)
        if is_key and (is_grouped_by_it or not is_repeated(inner, readers)):
            return True
    return not readers


def _declared_by_shape(select: exp.Expr, values: list[exp.Expr]) -> list[list[exp.Expr]]:
    """The keys that GROUP BY, DISTINCT ON and ROW_NUMBER give to a SELECT's rows."""
    keys = [group_keys(select)] if is_aggregated(select) else []
    if (distinct := select.args.get("distinct")) and (on := distinct.args.get("on")):
        keys.append([_spelt_out(key, select) for key in on.expressions])
    qualified = [
        bare(_spelt_out(condition.this, select))
        for condition in conjuncts(select.args.get("qualify"))
        if isinstance(condition, exp.EQ | exp.LTE) and number(condition.expression) == 1
    ]
    windows = [value for value in values + qualified if isinstance(value, exp.Window)]
    return keys + [
        each.args.get("partition_by") or [] for each in windows if isinstance(each.this, exp.RowNumber)
    ]


def _spelt_out(key: exp.Expr, select: exp.Expr) -> exp.Expr:
    values: list[exp.Expr] = select.expressions
    if key.is_int and 0 < int(key.name) <= len(values):
        return values[int(key.name) - 1]
    is_alias = isinstance(key, exp.Column) and not key.table
    return next((value for value in values if is_alias and value.alias.lower() == key.name.lower()), key)


def _key_parts(value: exp.Expr) -> set[str]:
    return column_names(value.this if isinstance(value, exp.Coalesce) else value)


def _starts_own_rows(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query | exp.Window)
