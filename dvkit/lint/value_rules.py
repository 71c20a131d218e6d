"""Expressions that give a wrong figure, or none.

A rule returns the message of its finding, or None. Its name is the one that users see.
"""

from collections.abc import Iterator
from contextlib import suppress

from sqlglot import exp

from dvkit.lint.catalogue import name_of
from dvkit.lint.context import RuleContext
from dvkit.lint.findings import NotKnownError
from dvkit.lint.insert_rules import pairings
from dvkit.lint.keys import group_keys, is_unique
from dvkit.lint.nulls import can_be_null
from dvkit.lint.predicates import bare, conjuncts, number, own_columns, rejects_zero, same
from dvkit.lint.sources import READING_STATEMENTS, branches
from dvkit.tables.mentions import cte_of

NEVER_ZERO = (exp.Null, exp.Exp, exp.Pi, exp.Interval, exp.RowNumber, exp.Day)
NEVER_NEGATIVE = (exp.Count, exp.Abs, exp.Exp, exp.Length, exp.Sqrt)
ZERO_ONLY_FROM_ZERO = (exp.Mul, exp.Div, exp.Coalesce, exp.Neg, exp.Abs, exp.Sqrt, exp.Min, exp.Max)


def not_in_nullable(test: exp.In | exp.All, context: RuleContext) -> str | None:
    """NOT IN over a column that can be NULL."""
    if isinstance(test, exp.In):
        parent = test.parent
        while isinstance(parent, exp.Paren):
            parent = parent.parent
        is_negated = isinstance(parent, exp.Not) != bool(test.args.get("negate"))
        query = test.args.get("query")
    else:
        is_negated = isinstance(test.parent, exp.NEQ)
        query = test.this
    if not is_negated:
        return None
    if any(isinstance(value, exp.Null) for value in test.expressions):
        return "NOT IN is never true when its list holds NULL, so no row passes. Take NULL out of the list."
    if not isinstance(query, exp.Query):
        return None
    for select in branches(query):
        for value in context.outputs(select):
            if can_be_null(context, value):
                return (
                    f"{value.unalias().sql(comments=False)} can be NULL, and a single NULL makes NOT IN "
                    "reject every row. Use NOT EXISTS."
                )
    return None


def sum_of_distinct_counts(total: exp.Sum, context: RuleContext) -> str | None:
    """A sum of distinct counts."""
    for count in _origins(total.this, context, set()):
        is_distinct = isinstance(count, exp.ApproxDistinct) or isinstance(count.this, exp.Distinct)
        if is_distinct and not _falls_in_one_group(count, context):
            return (
                f"{total.sql(comments=False)} adds up {count.sql(comments=False)}, so whatever is in two "
                "groups counts twice. Count the distinct values again from the rows."
            )
    return None


def unguarded_division(division: exp.Div | exp.IntDiv | exp.Mod, context: RuleContext) -> str | None:
    """A division by something that can be zero."""
    # Snowflake's DIV0 is read as a guarded division, which the file does not spell out.
    is_implied = isinstance(division.parent, exp.If) and _is_div0(division.parent.this, division)
    if is_implied or division.find_ancestor(exp.Try) or _is_never_zero(division.expression, context):
        return None
    value = division.expression
    divisor = (value if isinstance(value, exp.Subquery) else value.unnest()).sql(comments=False)
    return (
        f"Nothing keeps {divisor} from being 0, which stops the load or gives NULL or infinity, "
        f"depending on the database. Divide by nullif({divisor}, 0)."
    )


def _is_div0(condition: exp.Expr, division: exp.Expr) -> bool:
    return same(condition, division.expression.eq(0).and_(division.this.is_(exp.null()).not_()))


def _origins(
    value: exp.Expr, context: RuleContext, seen: set[int]
) -> Iterator[exp.Count | exp.ApproxDistinct]:
    """The counts that the value passes on, through subqueries, views and the tables that the files load."""
    if id(value) in seen:
        return
    seen.add(id(value))
    value = bare(value)
    if isinstance(value, exp.Count | exp.ApproxDistinct):
        yield value
    elif isinstance(value, exp.Coalesce | exp.Filter):
        yield from _origins(value.this, context, seen)
    elif isinstance(value, exp.Column):
        for definition in _definitions(value, context) + _inserted_values(value, context):
            yield from _origins(definition, context, seen)


def _definitions(column: exp.Column, context: RuleContext) -> list[exp.Expr]:
    """No catalogue says what a stored column means, so an unknown table withholds nothing here."""
    with suppress(NotKnownError):
        return context.source_of(column).definitions(column.name.lower())
    return []


def _inserted_values(column: exp.Column, context: RuleContext) -> list[exp.Expr]:
    """The values that the files insert into the stored column."""
    values = []
    with suppress(NotKnownError):
        table = context.source_of(column).node
        if not isinstance(table, exp.Table) or cte_of(table):
            return []
        for write in context.writes.to(name_of(table)):
            if not isinstance(write.statement, exp.Insert):
                continue
            for names, row in pairings(write.statement, context):
                pairs = zip(names, row, strict=False)
                values += [value for name, value in pairs if name == column.name.lower()]
    return values


def _counted(count: exp.Expr) -> list[exp.Expr]:
    return count.this.expressions if isinstance(count.this, exp.Distinct) else [count.this]


def _falls_in_one_group(count: exp.Expr, context: RuleContext) -> bool:
    """Counts of a group's own key, or of the key of the rows being grouped, do add up."""
    select = count.parent_select
    counted = _counted(count)
    keys = group_keys(select) if select else []
    if keys and all(any(same(key, value) for value in counted) for key in keys):
        return True
    with suppress(NotKnownError):
        sources = {source for value in [*counted, *keys] for source in context.sources_of(value)}
        if keys and len(sources) == 1:
            return is_unique(sources.pop(), {value.name.lower() for value in counted}, by_design=True)
    return False


def _is_never_zero(node: exp.Expr, context: RuleContext) -> bool:
    """Whether a guard around the node, or its own form, keeps it from being 0."""
    value = bare(node)
    constant = number(value)
    if constant is not None:
        return constant != 0
    if any(rejects_zero(condition, value, outcome) for condition, outcome in _guards(node)):
        return True
    if isinstance(value, exp.Column):
        definitions = _definitions(value, context) or _earlier_outputs(value)
        return bool(definitions) and all(_is_defined_never_zero(each, context) for each in definitions)
    parts = _parts_that_decide_zero(value)
    if parts is not None:
        return all(_is_never_zero(part, context) for part in parts)
    return _is_nonzero_by_form(value, context)


def _parts_that_decide_zero(value: exp.Expr) -> list[exp.Expr] | None:
    """For a value that is 0 only if one of its parts is, those parts."""
    if isinstance(value, ZERO_ONLY_FROM_ZERO):
        return list(value.iter_expressions())
    if isinstance(value, exp.Pow):
        return [value.this]
    if isinstance(value, exp.Case | exp.If):
        arms = value.args.get("ifs") or [value]
        results = [arm.args["true"] for arm in arms]
        results += [value.args.get("default"), value.args.get("false")]
        return [result for result in results if result]
    if isinstance(value, exp.Subquery):
        return [output for select in branches(value) for output in select.expressions]
    return None


def _is_nonzero_by_form(value: exp.Expr, context: RuleContext) -> bool:
    match value:
        case exp.Nullif():
            return number(value.expression) == 0
        case exp.Greatest():
            return any((number(each) or 0) > 0 for each in value.iter_expressions())
        case exp.Add():
            bounds = [_lower_bound(value.left), _lower_bound(value.right)]
            return None not in bounds and any(bounds)
        case exp.Count():
            return _counts_a_row(value, context)
        case exp.Window():
            return not value.args.get("spec") and _counts_a_row(value.this, context)
    return isinstance(value, NEVER_ZERO)


def _is_defined_never_zero(definition: exp.Expr, context: RuleContext) -> bool:
    """Each definition is judged once, by however many ways it is reached."""
    if id(definition) not in context.never_zero:
        context.never_zero[id(definition)] = _is_never_zero(definition, context)
    return context.never_zero[id(definition)]


def _lower_bound(value: exp.Expr) -> float | None:
    """A lower bound that is not negative, where one is plain to see."""
    constant = number(value)
    if constant is not None:
        return float(constant) if constant >= 0 else None
    return 0 if isinstance(bare(value), NEVER_NEGATIVE) else None


def _counts_a_row(count: exp.Expr, context: RuleContext) -> bool:
    """A group and a window hold at least one row, but a whole table may hold none."""
    select = count.parent_select
    has_rows = isinstance(count.parent, exp.Window) or (select and select.args.get("group"))
    if not isinstance(count, exp.Count) or not has_rows:
        return False
    return not any(isinstance(each, exp.If) or can_be_null(context, each) for each in _counted(count) if each)


def _earlier_outputs(column: exp.Column) -> list[exp.Expr]:
    """Some engines let a value use the alias of one that stands before it."""
    values = column.parent_select.expressions if column.parent_select and not column.table else []
    named = [value for value in values if value.alias.lower() == column.name.lower()]
    return [value for value in named if all(part.name != column.name for part in value.find_all(exp.Column))]


def _guards(node: exp.Expr) -> Iterator[tuple[exp.Expr, bool]]:
    """Each condition that is decided before the node is computed, with the outcome that it had."""
    while node.parent:
        parent = node.parent
        if isinstance(parent, READING_STATEMENTS):
            for condition in _row_filters(parent):
                yield condition, True
            return
        yield from _branch_guards(parent, node)
        node = parent


def _branch_guards(parent: exp.Expr, node: exp.Expr) -> Iterator[tuple[exp.Expr, bool]]:
    """The same, where the node is a branch of IF, CASE or DECODE, or an aggregate with FILTER."""
    if isinstance(parent, exp.If) and node.arg_key != "this":
        yield _condition(parent), node.arg_key == "true"
    elif isinstance(parent, exp.Case) and node.arg_key != "this":
        arms = parent.args["ifs"]
        earlier_arms = arms[: node.index] if node.arg_key == "ifs" else arms
        for arm in earlier_arms:
            yield _condition(arm), False
    elif isinstance(parent, exp.DecodeCase) and node.index:
        # After the subject, the arguments are pairs of a value and its result.
        subject, *arguments = parent.expressions[: node.index]
        for value in arguments[:-1:2]:
            yield subject.eq(value), False
    elif isinstance(parent, exp.Filter) and node.arg_key == "this":
        yield parent.expression.this, True


def _row_filters(statement: exp.Expr) -> list[exp.Expr]:
    """The conditions that every row of the statement has passed."""
    conditions = conjuncts(statement.args.get("where")) + conjuncts(statement.args.get("having"))
    for join in statement.args.get("joins") or []:
        conditions += [each for each in conjuncts(join.args.get("on")) if _filters(each, join)]
    return conditions


def _filters(condition: exp.Expr, join: exp.Join) -> bool:
    """An outer join keeps the rows of its preserved side, whatever its condition says of them."""
    joined = join.this.alias_or_name.lower()
    tables = {column.table.lower() for column in own_columns(condition) if column.table}
    sides = {"RIGHT" if table == joined else "LEFT" for table in tables}
    return join.side != "FULL" and join.side not in sides


def _condition(arm: exp.If) -> exp.Expr:
    """`case x when 0` is `case when x = 0`."""
    subject = arm.parent.this if isinstance(arm.parent, exp.Case) and arm.arg_key == "ifs" else None
    return exp.EQ(this=subject.copy(), expression=arm.this.copy()) if subject else arm.this
