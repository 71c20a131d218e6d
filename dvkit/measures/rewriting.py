"""An expression inside a measure, written so that it means the same on every engine."""

from collections.abc import Iterator

from sqlglot import exp

from dvkit.tables.rows import Rows

ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Paren, exp.Coalesce, exp.Nullif)
EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Like)
OF_ONE_TEXT = (exp.Lower, exp.Upper, exp.Trim, exp.Substring, exp.Left, exp.Right, exp.Paren)
OF_TEXTS = (exp.Concat, exp.DPipe, exp.Coalesce, exp.Nullif)


def rewritten(expression: exp.Expr, rows: Rows) -> str:
    """With its columns spelt as they are stored, exact text, true division, and room for a product."""
    engine, root = rows.engine, exp.paren(expression)
    terms = list(_terms(root))
    # Among anything but numbers an integer may have to stay one, as when it is added to a date.
    widened = set(map(id, terms)) if all(_is_number(term, rows) for term in terms) else set()

    def written(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Query):
            return node
        if isinstance(node, exp.Column):
            column = rows.column(node.name)
            return exp.var(engine.widened(column) if id(node) in widened else column.sql)
        compared = _compared(node)
        exact = set(map(id, compared)) if all(_is_text(each, rows) for each in compared) else set()
        for child in list(node.iter_expressions()):
            new = written(child)
            if id(child) in exact and not isinstance(child, exp.Literal | exp.Null):
                new = exp.var(engine.exact_text(f"({new.sql(engine.sqlglot)})"))
            child.replace(new)
        if isinstance(node, exp.Div):
            node.set("this", exp.Mul(this=node.this, expression=exp.var(engine.exact_one)))
            node.set("expression", exp.Nullif(this=node.expression, expression=exp.Literal.number(0)))
        return node

    return written(root).sql(engine.sqlglot)


def _terms(node: exp.Expr) -> Iterator[exp.Expr]:
    """The operands from which arithmetic makes the node's value."""
    if isinstance(node, exp.Case):
        for outcome in filter(
            None, [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")]
        ):
            yield from _terms(outcome)
    elif isinstance(node, ARITHMETIC):
        for operand in node.iter_expressions():
            yield from _terms(operand)
    else:
        yield node


def _is_number(node: exp.Expr, rows: Rows) -> bool:
    return (
        rows.column(node.name).numeric
        if isinstance(node, exp.Column)
        else node.is_number or node == exp.Null()
    )


def _compared(node: exp.Expr) -> list[exp.Expr]:
    """The operands, if the node tests whether they are equal."""
    if isinstance(node, exp.Case) and node.this:
        return [node.this, *(branch.this for branch in node.args["ifs"])]
    if isinstance(node, exp.In) and node.expressions:
        return [node.this, *node.expressions]
    return [node.this, node.expression] if isinstance(node, EQUALITIES) else []


def _is_text(node: exp.Expr, rows: Rows) -> bool:
    """Whether it is plain text. A user's COLLATE stands, as do the equalities of a UUID, enum or CHAR."""
    if isinstance(node, OF_ONE_TEXT):
        return _is_text(node.this, rows)
    if isinstance(node, OF_TEXTS):
        return all(_is_text(each, rows) for each in node.iter_expressions())
    if not isinstance(node, exp.Column):
        return node.is_string or isinstance(node, exp.Null)
    column = rows.column(node.name)
    has_own_equality = column.padded or column.type.lower().startswith(("uu", "unique", "enum"))
    return column.kind == "text" and not has_own_equality
