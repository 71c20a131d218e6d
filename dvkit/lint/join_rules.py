"""Joins that repeat rows or lose them. Each rule judges one joined source.

A rule returns the message of its finding, or None. Its name is the one that users see.
"""

from contextlib import suppress

from sqlglot import exp

from dvkit.lint.findings import NotKnownError
from dvkit.lint.keys import is_aggregated, is_matched_once, is_narrowed_to_one, matches_once
from dvkit.lint.nulls import holds_nulls, is_filtered
from dvkit.lint.predicates import conjuncts, rejects_null, strict_columns
from dvkit.lint.sources import QuerySource, column_names


def join_not_unique(source: QuerySource) -> str | None:
    """A join on a key that is not unique."""
    for test in source.conditions:
        if isinstance(test, exp.EQ) and isinstance(test.left, exp.Column) and test.left == test.right:
            return f"`{test.sql(comments=False)}` compares a column with itself, so it matches any row."
    if _ignores_repeats(source) or not source.key_pairs:
        return None
    if matches_once(source):
        return _header_counted_twice(source)
    return _partners_repeat_rows(source)


def _header_counted_twice(source: QuerySource) -> str | None:
    """The source is unique on the key, but its figures are added up once for each of its lines."""
    if not _is_header(source):
        return None
    total = _total_of([source])
    # `sum(case when ... then 1 end)` counts the lines, and rightly so.
    if not total or isinstance(total.this, exp.Case | exp.If) or is_matched_once(source):
        return None
    return (
        f"A row of {source.label} is joined to each of its lines, so {total.sql()} counts it more "
        "than once. Add up the lines first, or leave them out."
    )


def _partners_repeat_rows(source: QuerySource) -> str | None:
    """The source is not unique on the key, and that does harm here."""
    key = ", ".join(sorted(_join_key(source)))
    fault = f"{source.label} can hold several rows for one {key or 'value of the key'}"
    cure = "Join on its whole key, or reduce it to one row for each key first."
    if source.feeds_an_update:
        return f"{fault}, so the target takes any one of them, or the load stops. {cure}"
    if not is_matched_once(source):
        return f"{fault}, so this join repeats rows. {cure}"
    # One-to-many is how a header meets its lines; it goes wrong when the header's figures are added up.
    total = _total_of(source.earlier)
    if total:
        return f"{fault}, so {total.sql()} counts some rows more than once. {cure}"
    return None


def inner_join_nullable(source: QuerySource) -> str | None:
    """An inner join on a key that can be NULL."""
    if not source.is_inner or _is_only_a_test(source.statement):
        return None
    for theirs, ours in source.key_pairs:
        if isinstance(theirs.parent, exp.NullSafeEQ):
            continue
        for column in [*strict_columns(theirs), *strict_columns(ours)]:
            owner = source.names.source_of(column)
            name = column.name.lower()
            if is_filtered(owner, name) or not holds_nulls(owner, name):
                continue
            # A lookup table's row with a NULL key is merely never found; nothing is lost.
            if owner is not source or (is_matched_once(source) and not is_narrowed_to_one(source, {name})):
                return (
                    f"{owner.label}.{column.name} can be NULL, and this inner join drops those rows. "
                    f"Use an outer join, or say `{column.sql()} is not null` if they should go."
                )
    return None


def outer_join_undone(source: QuerySource) -> str | None:
    """An outer join whose unmatched rows a later condition throws away."""
    outer = source.outer_joined_by
    if not outer:
        return None
    filters = conjuncts(source.statement.args.get("where"))
    joins = [condition for later in outer.later if later.is_inner for condition in later.conditions]
    for condition in filters + joins:
        if rejects_null(condition, source.owns):
            is_filter = any(condition is each for each in filters)
            cure = "Move it into the outer join's ON" if is_filter else "Make that join an outer join too"
            return (
                f"`{condition.sql(comments=False)}` throws away the rows without a match in {source.label}, "
                f"which the outer join was to keep. {cure}, or use an inner join."
            )
    return None


def _join_key(source: QuerySource) -> set[str]:
    """The source's columns on which it is joined."""
    return {name for _, ours in source.key_pairs for name in column_names(ours)}


def _ignores_repeats(source: QuerySource) -> bool:
    """Whether the statement gives the same result however often the join repeats a row."""
    select = source.statement
    if not isinstance(select, exp.Select) or _is_only_a_test(select):
        return not (isinstance(select, exp.Update) or _merge_updates(select))
    if is_aggregated(select):
        return not any(_counts_rows(total) for total in _own_aggregates(select))
    return bool(select.args.get("distinct") or select.args.get("qualify")) or _keeps_only_unmatched(source)


def _total_of(sources: list[QuerySource]) -> exp.AggFunc | None:
    """A sum or average of figures that come from these sources alone."""
    for total in _own_aggregates(sources[0].statement):
        is_total = isinstance(total, exp.Sum | exp.Avg) and not isinstance(total.this, exp.Distinct)
        if not is_total:
            continue
        used = sources[0].names.sources_of(total)
        if used and used <= set(sources):
            return total
    return None


def _is_header(source: QuerySource) -> bool:
    """Whether it is joined to its lines: a table whose composite key starts with the join's column.

    A lookup table is no header, and its figures may well be added up for each use.
    """
    with suppress(NotKnownError):
        for theirs, _ in source.key_pairs:
            for column in strict_columns(theirs):
                lines = source.names.source_of(column).table
                name = column.name.lower()
                if lines.columns[:1] == [name] and any(name in key and len(key) > 1 for key in lines.keys):
                    return True
    return False


def _merge_updates(statement: exp.Expr) -> bool:
    """A MERGE that only inserts or deletes may well take several rows for one key."""
    return isinstance(statement, exp.Merge) and bool(statement.find(exp.Update))


def _own_aggregates(select: exp.Expr) -> list[exp.AggFunc]:
    return [total for total in select.find_all(exp.AggFunc) if total.parent_select is select]


def _counts_rows(total: exp.AggFunc) -> bool:
    picks_one = isinstance(total, exp.Min | exp.Max | exp.AnyValue)
    return not picks_one and not isinstance(total.this, exp.Distinct)


def _keeps_only_unmatched(source: QuerySource) -> bool:
    """Whether it is an anti-join: an outer join, then IS NULL on a column that a partner always fills."""
    key = _join_key(source)
    if source.outer_joined_by is not source:
        return False
    for condition in conjuncts(source.statement.args.get("where")):
        if not isinstance(condition, exp.Is) or rejects_null(condition, source.owns):
            continue
        for column in strict_columns(condition.this):
            name = column.name.lower()
            if source.owns(column) and (name in key or not holds_nulls(source, name)):
                return True
    return False


def _is_only_a_test(select: exp.Expr) -> bool:
    """Within EXISTS or IN, a join is meant to filter."""
    parent = select.parent
    if isinstance(parent, exp.Subquery):
        parent = parent.parent
    return isinstance(parent, exp.Exists | exp.In)
