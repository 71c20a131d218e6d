"""What a condition says about the rows that pass it, judged from its shape alone."""

import operator
from collections.abc import Callable, Iterator
from decimal import Decimal, InvalidOperation

from sqlglot import exp

COMPARISONS: dict[type[exp.Expr], Callable[[Decimal, Decimal], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
# These give NULL when any of their operands is NULL.
STRICT = (
    *COMPARISONS,
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.DPipe, exp.Paren, exp.Alias, exp.Collate),
    *(exp.Cast, exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Substring, exp.Abs, exp.Round, exp.MD5),
    *(exp.Date, exp.DateTrunc, exp.TimestampTrunc, exp.TsOrDsToDate, exp.Extract, exp.Year, exp.Month),
    *(exp.Like, exp.ILike, exp.RegexpLike, exp.Escape),
)


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    """The parts of `a and b and c`, also when given the whole WHERE, HAVING or QUALIFY clause."""
    parts = []
    pending = [condition] if condition else []
    while pending:
        node = pending.pop()
        if isinstance(node, exp.And):
            pending += [node.right, node.left]
        elif isinstance(node, exp.Paren | exp.Where | exp.Having | exp.Qualify):
            pending.append(node.this)
        else:
            parts.append(node)
    return parts


def own_columns(value: exp.Expr) -> list[exp.Column]:
    """The columns in a value, apart from those in its subqueries."""
    parts = value.walk(prune=lambda node: isinstance(node, exp.Query))
    return [part for part in parts if isinstance(part, exp.Column)]


def strict_columns(value: exp.Expr) -> Iterator[exp.Column]:
    """The columns whose NULL makes the whole value NULL."""
    if isinstance(value, exp.Column):
        yield value
    elif isinstance(value, STRICT):
        for operand in value.iter_expressions():
            yield from strict_columns(operand)
    elif isinstance(value, exp.In | exp.Between):
        yield from strict_columns(value.this)


def rejects_null(condition: exp.Expr, is_null: Callable[[exp.Column], bool]) -> bool:
    """Whether the condition can never hold while the chosen columns are NULL."""

    def never(test: exp.Expr, outcome: bool) -> bool:
        if isinstance(test, exp.Is):
            holds_for_null = isinstance(test.expression, exp.Null) != bool(test.args.get("negate"))
            return holds_for_null != outcome and any(map(is_null, strict_columns(test.this)))
        return any(map(is_null, strict_columns(test)))

    return _never(condition, True, never)


def rejects_zero(condition: exp.Expr, value: exp.Expr, outcome: bool) -> bool:
    """Whether the condition can never have this outcome while the value is 0."""

    def never(test: exp.Expr, outcome: bool) -> bool:
        if isinstance(test, exp.Between) and same(test.this, value):
            low = number(test.args["low"])
            high = number(test.args["high"])
            if low is None or high is None:
                return False
            return (low <= 0 <= high) != outcome
        compare = COMPARISONS.get(type(test))
        if not compare:
            return outcome and same(test, value)
        if _compares_terms_of(test, value):
            return compare(Decimal(0), Decimal(0)) != outcome
        left = _at_zero(test.this, value)
        right = _at_zero(test.expression, value)
        return left is not None and right is not None and compare(left, right) != outcome

    return _never(condition, outcome, never)


def _never(condition: exp.Expr, outcome: bool, never: Callable[[exp.Expr, bool], bool]) -> bool:
    """Whether the condition never has the outcome, given that answer for each test under AND, OR and NOT."""
    if isinstance(condition, exp.Paren):
        return _never(condition.this, outcome, never)
    if isinstance(condition, exp.Not):
        return _never(condition.this, not outcome, never)
    if isinstance(condition, exp.And | exp.Or):
        # One part is enough to keep AND from being true, or OR from being false.
        combine = any if isinstance(condition, exp.And) == outcome else all
        return combine(_never(part, outcome, never) for part in condition.flatten())
    return never(condition, outcome)


def _compares_terms_of(test: exp.Expr, value: exp.Expr) -> bool:
    """Whether the value is `a - b` and the test compares `a` with `b`, which are equal when it is 0."""
    if not isinstance(value, exp.Sub):
        return False
    return {_text(test.this), _text(test.expression)} == {_text(value.left), _text(value.right)}


def _at_zero(node: exp.Expr, value: exp.Expr) -> Decimal | None:
    """What the node comes to while the value is 0, if that is plain to see."""
    while isinstance(node, exp.Abs | exp.Coalesce) and not same(node, value):
        node = node.this
    return Decimal(0) if same(node, value) else number(node)


def number(node: exp.Expr) -> Decimal | None:
    """The value of a numeric literal."""
    try:
        return Decimal(bare(node).sql()) if bare(node).is_number else None
    except InvalidOperation:
        return None


def bare(node: exp.Expr) -> exp.Expr:
    """The value without its alias, brackets and casts."""
    while isinstance(node, exp.Alias | exp.Paren | exp.Cast):
        node = node.this
    return node


def same(one: exp.Expr, other: exp.Expr) -> bool:
    """Whether two values are written alike; `amount` may stand for `o.amount`, but `p.amount` may not."""
    a = bare(one)
    b = bare(other)
    if isinstance(a, exp.Column) or isinstance(b, exp.Column):
        # By far the commonest case, and it needs no text to be made.
        if type(a) is not type(b) or a.name.lower() != b.name.lower():
            return False
    elif _text(a) != _text(b):
        return False
    columns = zip(one.find_all(exp.Column), other.find_all(exp.Column), strict=False)
    return all(not x.table or not y.table or x.table.lower() == y.table.lower() for x, y in columns)


def _text(node: exp.Expr) -> str:
    """The SQL in lower case, without the tables of its columns."""
    plain = bare(node).transform(lambda part: exp.column(part.name) if isinstance(part, exp.Column) else part)
    return plain.sql(comments=False).lower()
