"""Inserts that put values in the wrong columns, or rows in twice.

A rule returns the message of its finding, or None. Its name is the one that users see.
"""

from sqlglot import exp

from dvkit.lint.catalogue import TableName, may_be_same, name_of
from dvkit.lint.context import RuleContext, Write
from dvkit.lint.findings import NotKnownError
from dvkit.lint.predicates import bare
from dvkit.lint.sources import branches
from dvkit.tables.mentions import cte_of


def insert_without_columns(insert: exp.Insert, context: RuleContext) -> str | None:
    """An insert without a column list."""
    if _listed_columns(insert) or insert.args.get("by_name") or not insert.expression:
        return None
    return (
        f"The insert into {_label(insert)} names no columns, so values shift when either side changes. "
        "List the columns."
    )


def insert_column_count(insert: exp.Insert, context: RuleContext) -> str | None:
    """An insert whose select has more or fewer values than it has columns."""
    for columns, values in pairings(insert, context):
        if len(values) != len(columns):
            return (
                f"{_label(insert)} is given {len(values)} values for {len(columns)} columns. Make them agree."
            )
    return None


def insert_column_order(insert: exp.Insert, context: RuleContext) -> str | None:
    """An insert whose select has its values in another order."""
    for columns, values in pairings(insert, context):
        names = [_name(value) for value in values]
        misplaced = []
        for column, name, value in zip(columns, names, values, strict=False):
            names_another_column = name != column and name in columns
            # `id` may rightly feed `parent_id`, unless the two have changed places.
            if names_another_column and (column in names or isinstance(value, exp.Alias)):
                misplaced.append(f"{name} goes into {column}")
        if misplaced and len(values) == len(columns):
            return (
                f"In {_label(insert)}, {' and '.join(misplaced)}. Put the values in the columns' order or, "
                "if this is meant, name each with AS after its column."
            )
    return None


def append_doubles(insert: exp.Insert, context: RuleContext) -> str | None:
    """An append that adds the same rows again when it is run again."""
    target = _target(insert)
    read = [
        name_of(table) for table in insert.find_all(exp.Table) if not cte_of(table) and not _is_target(table)
    ]
    replaces = insert.args.get("overwrite") or insert.args.get("where") or isinstance(insert.parent, exp.When)
    if not read or not target or replaces:
        return None
    if any(may_be_same(table, target) for table in read):
        return None  # It looks at what is already there.
    write = context.writes.of(insert)
    if _is_cleared_first(write, context) or _advances_its_source(write, read, context):
        return None
    if _meets_a_key(insert, context):
        return None
    return (
        f"Run again, this adds the same rows to {_label(insert)} a second time. "
        "Delete the period first, leave out the rows that are already there, or use MERGE."
    )


def pairings(insert: exp.Insert, context: RuleContext) -> list[tuple[list[str], list[exp.Expr]]]:
    """The target's columns beside the values of each SELECT or row that fills them."""
    query = insert.expression
    if not query or insert.args.get("by_name") or _is_partitioned(insert):
        return []
    columns = _listed_columns(insert)
    if not columns:
        table = context.catalogue.table(_target(insert))
        if not table or table.query:
            raise NotKnownError(f"The columns of {_label(insert)} are not known. List them in the insert.")
        columns = table.columns
    if isinstance(query, exp.Values | exp.Tuple):
        rows = query.expressions if isinstance(query, exp.Values) else [query]
        return [(columns, row.expressions if isinstance(row, exp.Tuple) else [row]) for row in rows]
    selects = branches(query)
    if query.args.get("by_name"):
        selects = selects[:1]  # In UNION BY NAME, the first branch sets the order.
    return [(columns, context.outputs(select)) for select in selects]


def _meets_a_key(insert: exp.Insert, context: RuleContext) -> bool:
    """Whether a row that comes again collides with its earlier copy. Without a key, nothing conflicts."""
    table = context.catalogue.table(_target(insert))
    conflict = insert.args.get("conflict")
    if conflict and (conflict.args.get("conflict_keys") or conflict.args.get("constraint")):
        return True
    if conflict or insert.args.get("ignore") or insert.args.get("alternative"):
        return not table or bool(table.keys)
    if not table:
        return False
    columns = _listed_columns(insert) or table.columns
    query = insert.expression
    by_position = isinstance(query, exp.Select) and not (query.is_star or insert.args.get("by_name"))
    values = query.selects if by_position else ()
    generated = {column for column, value in zip(columns, values, strict=False) if _is_generated(value)}
    return any(key <= set(columns) - generated for key in table.keys)


def _is_generated(value: exp.Expr) -> bool:
    """Whether it comes from a sequence or is a UUID, and so is new in every run."""
    is_next = any(call.name.lower() == "nextval" for call in value.find_all(exp.Anonymous))
    return is_next or bool(value.find(exp.Uuid, exp.NextValueFor))


def _is_cleared_first(insert: Write, context: RuleContext) -> bool:
    removals = context.writes.removals_from(insert.table)
    earlier = (removal for removal in reversed(removals) if removal.order < insert.order)
    return any(_clears(removal, insert, context) for removal in earlier)


def _clears(removal: Write, insert: Write, context: RuleContext) -> bool:
    """Whether the earlier statement removes what the last run inserted."""
    if removal.script is insert.script:
        return True
    # A file that refills the table itself is another load, not the preparation for this one.
    refills = (each for each in context.writes.to(insert.table) if isinstance(each.statement, exp.Insert))
    deletes = isinstance(removal.statement, exp.Delete | exp.TruncateTable)
    return deletes and not any(each.script is removal.script for each in refills)


def _advances_its_source(insert: Write, read: list[TableName], context: RuleContext) -> bool:
    """Whether the file goes on to empty the queue, or to move the watermark, that the insert read."""
    for table in read:
        for write in context.writes.to(table):
            if write.script is insert.script and write.order > insert.order:
                return True
    return False


def _listed_columns(insert: exp.Insert) -> list[str]:
    target = insert.this
    if isinstance(target, exp.Schema | exp.Tuple):
        return [column.name.lower() for column in target.expressions]
    return [name.lower() for name in target.alias_column_names] if target else []


def _is_partitioned(insert: exp.Insert) -> bool:
    return bool(insert.args.get("partition") or (insert.this and insert.this.find(exp.Partition)))


def _target(insert: exp.Insert) -> TableName:
    merge = insert.find_ancestor(exp.Merge)
    return name_of((merge or insert).this)


def _is_target(table: exp.Table) -> bool:
    place = table.parent if isinstance(table.parent, exp.Schema) else table
    return isinstance(place.parent, exp.Insert) and place.arg_key == "this"


def _label(insert: exp.Insert) -> str:
    return ".".join(_target(insert))


def _name(value: exp.Expr) -> str:
    """The value's alias or, for a plain column, its name."""
    if value.alias:
        return value.alias.lower()
    column = bare(value)
    return column.name.lower() if isinstance(column, exp.Column) else ""
