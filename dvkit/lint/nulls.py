"""Whether a value can be NULL, followed through subqueries and views down to the stored columns."""

from sqlglot import exp

from dvkit.lint.predicates import STRICT, conjuncts, rejects_null
from dvkit.lint.sources import NameResolver, QuerySource, cached_per_source


def can_be_null(names: NameResolver, value: exp.Expr) -> bool:
    """True only where there is a reason to think so: a function that is not understood gives False."""
    if isinstance(value, exp.Null | exp.Nullif | exp.TryCast):
        return True
    if isinstance(value, exp.Column):
        return _column_can_be_null(names.source_of(value), value.name.lower())
    if isinstance(value, exp.Coalesce):
        return all(can_be_null(names, each) for each in reversed([value.this, *value.expressions]))
    if isinstance(value, exp.Case):
        results = [branch.args["true"] for branch in value.args["ifs"]] + [value.args.get("default")]
        # A branch that returns a column is often there to keep that column's NULLs out.
        return any(result is None or isinstance(result, exp.Null) for result in results)
    if isinstance(value, (*STRICT, exp.Min, exp.Max, exp.Sum, exp.Avg)):
        return any(can_be_null(names, operand) for operand in value.iter_expressions())
    return False


def _column_can_be_null(source: QuerySource, column: str) -> bool:
    if is_filtered(source, column, by_join_keys=True):
        return False
    return bool(source.outer_joined_by) or holds_nulls(source, column)


@cached_per_source
def holds_nulls(source: QuerySource, column: str) -> bool:
    """Whether the source itself can deliver a NULL in that column."""
    table = source.table
    if column in table.not_null:
        return False
    definitions = source.definitions(column)
    if definitions:
        return any(can_be_null(source.names, value) for value in definitions)
    # Where nobody wrote NOT NULL on any column, its absence means nothing and the rows decide.
    if table.not_null or not table.rows:
        return True
    return table.rows.have_nulls(column) is not False


def is_filtered(source: QuerySource, column: str, by_join_keys: bool = False) -> bool:
    """Whether WHERE, HAVING or an inner join keeps out the column's NULLs.

    An equality on which tables are joined counts only with `by_join_keys`.
    """
    statement = source.statement
    conditions = conjuncts(statement.args.get("where")) + conjuncts(statement.args.get("having"))
    key_equalities: set[int] = set()
    for joined in source.names.sources(statement):
        if joined.is_inner:
            conditions += joined.conditions
            key_equalities.update(id(theirs.parent) for theirs, _ in joined.key_pairs)
    if not by_join_keys:
        conditions = [condition for condition in conditions if id(condition) not in key_equalities]

    def is_the_column(other: exp.Column) -> bool:
        return other.name.lower() == column and source.owns(other)

    return any(rejects_null(condition, is_the_column) for condition in conditions)
