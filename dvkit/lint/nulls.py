"""Whether a value can be NULL, followed through subqueries and views down to the stored columns."""

from sqlglot import exp

from dvkit.lint.predicates import STRICT, conjuncts, rejects_null
from dvkit.lint.sources import Names, Source, remembered


def can_be_null(names: Names, value: exp.Expr) -> bool:
    """True only where there is a reason to think so: a function that is not understood gives False."""
    if isinstance(value, exp.Null | exp.Nullif | exp.TryCast):
        return True
    if isinstance(value, exp.Column):
        source = names.source_of(value)
        if is_filtered(source, value.name.lower(), joins=True):
            return False
        return bool(source.optional_from) or holds_nulls(source, value.name.lower())
    if isinstance(value, exp.Coalesce):
        return all(can_be_null(names, each) for each in reversed([value.this, *value.expressions]))
    if isinstance(value, exp.Case):
        results = [branch.args["true"] for branch in value.args["ifs"]] + [value.args.get("default")]
        # A branch that returns a column is often there to keep that column's NULLs out.
        return any(result is None or isinstance(result, exp.Null) for result in results)
    if isinstance(value, (*STRICT, exp.Min, exp.Max, exp.Sum, exp.Avg)):
        return any(can_be_null(names, operand) for operand in value.iter_expressions())
    return False


@remembered
def holds_nulls(source: Source, column: str) -> bool:
    """Whether the source itself can deliver a NULL in that column."""
    table = source.table
    if column in table.not_null:
        return False
    if definitions := source.definitions(column):
        return any(can_be_null(source.names, value) for value in definitions)
    # Where nobody wrote NOT NULL on any column, its absence means nothing and the rows decide.
    return bool(table.not_null) or not table.rows or table.rows.have_nulls(column) is not False


def is_filtered(source: Source, column: str, joins: bool = False) -> bool:
    """Whether WHERE or HAVING, and with `joins` any inner join, keeps out the column's NULLs."""
    inner = [each for each in source.names.sources(source.reader) if each.is_inner]
    equalities = {id(theirs.parent) for each in inner for theirs, _ in each.key_pairs}
    filters = [part for clause in ("where", "having") for part in conjuncts(source.reader.args.get(clause))]
    conditions = filters + [part for each in inner for part in each.conditions]
    return any(
        rejects_null(condition, lambda other: other.name.lower() == column and source.owns(other))
        for condition in conditions
        if joins or id(condition) not in equalities
    )
