"""Whether columns identify one row, followed through subqueries and views down to the stored tables."""

import re

from sqlglot import exp

from dvkit.lint.findings import NotKnownError
from dvkit.lint.predicates import bare, conjuncts, number, own_columns, same
from dvkit.lint.sources import NameResolver, QuerySource, branches, cached_per_source, column_names

VERSION_COLUMN = re.compile(r"current|latest|active|valid|effective|expir|primary|version|(^|_)end(_|$)")


def is_unique(source: QuerySource, columns: set[str], by_design: bool = False) -> bool:
    """With `by_design`, rows that only happen to be unique do not count where the table declares its keys."""
    table = source.table
    if any(key <= columns for key in table.keys):
        return True
    if table.query:
        return _query_is_unique(source, frozenset(columns), by_design)
    if not columns or (by_design and table.keys):
        return False
    for column in columns:
        source.require(column)
    repeats = table.rows.have_repeats(frozenset(columns)) if table.rows else None
    if repeats is None and not table.keys:
        raise NotKnownError(
            f"{source.label} declares no key. Declare one, or give a connection that has its rows."
        )
    return repeats is False


@cached_per_source
def matches_once(source: QuerySource) -> bool:
    """Whether each earlier row finds at most one partner in this joined source."""
    join = source.join
    if join and (join.kind in ("SEMI", "ANTI") or join.method == "ASOF"):
        return True
    if not join and not source.feeds_an_update:
        return True
    key: set[str] = set()
    for _, ours in source.key_pairs:
        key |= _key_parts(ours)
    return is_narrowed_to_one(source, key)


@cached_per_source
def is_matched_once(source: QuerySource) -> bool:
    """Whether each row of this joined source finds at most one partner among the earlier rows."""
    wanted: dict[QuerySource, set[str]] = {}
    for theirs, _ in source.key_pairs:
        for partner in source.names.sources_of(theirs):
            wanted.setdefault(partner, set()).update(_key_parts(theirs))
    return any(
        is_narrowed_to_one(partner, columns, by_design=True) and not is_repeated(partner, source.earlier)
        for partner, columns in wanted.items()
    )


def is_repeated(source: QuerySource, joined: list[QuerySource]) -> bool:
    """Whether one row of the source can appear more than once when these sources are joined."""
    if source.key_pairs and not is_matched_once(source):
        return True
    return not all(matches_once(other) for other in source.later if other in joined)


def is_narrowed_to_one(source: QuerySource, columns: set[str], by_design: bool = False) -> bool:
    """Whether the columns, with what the query's conditions fix besides, leave one row of the source."""
    fixed = set(columns)
    filtered: set[str] = set()
    range_bounds = 0
    # After a comma join, the join's conditions are those of WHERE, and must not count twice.
    where = conjuncts(source.statement.args.get("where"))
    conditions = {id(condition): condition for condition in source.conditions + where}
    for condition in conditions.values():
        ours = [column.name.lower() for column in own_columns(condition) if source.owns(column)]
        is_joining = bool(ours) and source.names.sources_of(condition) != {source}
        is_equality = isinstance(condition, exp.EQ)
        if is_joining and is_equality:
            continue
        filtered.update(ours)
        if is_joining:
            range_bounds += len(ours)
        elif is_equality and len(ours) == 1:
            fixed.update(ours)
    # No catalogue can confirm a choice among a row's versions, by a period or by a flag.
    picks_a_version = range_bounds >= 2 or any(VERSION_COLUMN.search(name) for name in filtered)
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
    return [_resolve_alias(key, select) for key in group.expressions] if group else []


@cached_per_source
def _query_is_unique(source: QuerySource, columns: frozenset[str], by_design: bool) -> bool:
    """The same as `is_unique`, for a view, a CTE or a subquery."""
    assert source.table.query
    query = source.table.query.unnest()
    limit = query.args.get("limit")
    if limit and number(limit.args.get("count") or limit.expression or limit) == 1:
        return True
    if isinstance(query, exp.SetOperation) and query.args.get("distinct") and set(source.columns) <= columns:
        return True
    select, *others = branches(query)
    if others:
        raise NotKnownError(f"Whether the branches of {source.label} overlap cannot be told from the SQL.")
    values = []
    for column in columns:
        values += [bare(value) for value in source.definitions(column)]
    if any(_covers(values, key) for key in _implied_keys(source.names, select, values)):
        return True
    return _passes_on_a_key(source.names, select, values, by_design)


def _covers(values: list[exp.Expr], key: list[exp.Expr]) -> bool:
    """Whether every part of the key is among the values."""
    return all(any(same(part, value) for value in values) for part in key)


def _implied_keys(names: NameResolver, select: exp.Expr, values: list[exp.Expr]) -> list[list[exp.Expr]]:
    """The keys that GROUP BY, DISTINCT and ROW_NUMBER give to a SELECT's rows."""
    keys = []
    if is_aggregated(select):
        keys.append(group_keys(select))
    distinct = select.args.get("distinct")
    if distinct and distinct.args.get("on"):
        keys.append([_resolve_alias(key, select) for key in distinct.args["on"].expressions])
    elif distinct:
        keys.append(names.outputs(select))
    fixed_values = list(values)
    for condition in conjuncts(select.args.get("qualify")):
        if isinstance(condition, exp.EQ | exp.LTE) and number(condition.expression) == 1:
            fixed_values.append(bare(_resolve_alias(condition.this, select)))
    for value in fixed_values:
        if isinstance(value, exp.Window) and isinstance(value.this, exp.RowNumber):
            keys.append(value.args.get("partition_by") or [])
    return keys


def _passes_on_a_key(names: NameResolver, select: exp.Expr, values: list[exp.Expr], by_design: bool) -> bool:
    """Whether the values hold a key of one of the SELECT's sources, whose rows its joins do not repeat."""
    sources = names.sources(select)
    if not sources:
        return True  # Without FROM there is one row.
    for source in sources:
        columns: set[str] = set()
        for value in values:
            if names.sources_of(value) == {source}:
                columns |= _key_parts(value)
        is_grouped_by_it = is_aggregated(select) and all(
            names.sources_of(key) <= {source} for key in group_keys(select)
        )
        is_key = (columns or len(sources) == 1) and is_narrowed_to_one(source, columns, by_design)
        if is_key and (is_grouped_by_it or not is_repeated(source, sources)):
            return True
    return False


def _resolve_alias(key: exp.Expr, select: exp.Expr) -> exp.Expr:
    """The output that a position or an alias refers to; otherwise the key itself."""
    outputs: list[exp.Expr] = select.expressions
    if key.is_int and 0 < int(key.name) <= len(outputs):
        return outputs[int(key.name) - 1]
    if isinstance(key, exp.Column) and not key.table:
        for output in outputs:
            if output.alias.lower() == key.name.lower():
                return output
    return key


def _key_parts(value: exp.Expr) -> set[str]:
    return column_names(value.this if isinstance(value, exp.Coalesce) else value)


def _starts_own_rows(node: exp.Expr) -> bool:
    """An aggregate inside a subquery or a window does not group the rows of the SELECT around it."""
    return isinstance(node, exp.Query | exp.Window)
