"""Resolves the names in a statement: the tables that a query reads, and where each column comes from.

`sqlglot.optimizer.scope` does not serve here. It leaves out the target of UPDATE, DELETE and MERGE, and it
needs `qualify` to rewrite the statement first, whereas findings quote the SQL as it was written.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from sqlglot import exp

from dvkit.lint.catalogue import SchemaProvider, TableSchema, name_of
from dvkit.lint.findings import NotKnownError
from dvkit.lint.predicates import conjuncts, own_columns, strict_columns
from dvkit.tables.mentions import ancestors, cte_of

READING_STATEMENTS = (exp.Select, exp.Update, exp.Delete, exp.Merge)
Function = TypeVar("Function", bound=Callable[..., Any])


def cached_per_source(function: Function) -> Function:
    """Caches on the source, or queries that are built on each other would double the work at every step."""

    @wraps(function)
    def cached(source: "QuerySource", *args: Any, **kwargs: Any) -> Any:
        key = (function, *args, *kwargs.items())
        if key not in source.cache:
            source.cache[key] = function(source, *args, **kwargs)
        return source.cache[key]

    return cast(Function, cached)


def branches(query: exp.Expr) -> list[exp.Expr]:
    """The SELECTs whose rows a query can return."""
    found = []
    pending = [query]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Union):
            pending += [node.expression, node.this]
        elif isinstance(node, exp.SetOperation | exp.Subquery | exp.Paren):
            pending.append(node.this)
        else:
            found.append(node)
    return found


def column_at(place: exp.Expr, name: str, table: str) -> exp.Column:
    """A column that the SQL only implies, by `*` or USING, resolved as if it stood at that place."""
    column = exp.column(name, table=table or None)
    column.parent = place
    return column


@dataclass(eq=False)
class QuerySource:
    """One entry of a FROM clause: a stored table, a view, a CTE or a subquery."""

    names: "NameResolver"
    statement: exp.Expr
    """The SELECT, UPDATE, DELETE or MERGE that reads it."""
    node: exp.Expr
    join: exp.Join | None
    """None for the first entry."""
    cache: dict[object, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def alias(self) -> str:
        return self.node.alias_or_name.lower()

    @property
    def label(self) -> str:
        """What messages call it."""
        name = self.node.name if isinstance(self.node, exp.Table) else self.node.alias
        return name or "the subquery"

    @property
    def earlier(self) -> list["QuerySource"]:
        sources = self.names.sources(self.statement)
        return sources[: sources.index(self)]

    @property
    def later(self) -> list["QuerySource"]:
        return self.names.sources(self.statement)[len(self.earlier) + 1 :]

    @property
    def is_inner(self) -> bool:
        return bool(self.join and not self.join.side and self.join.kind not in ("SEMI", "ANTI"))

    @property
    def feeds_an_update(self) -> bool:
        """Whether it is what MERGE is USING, or UPDATE is FROM, and so is joined to the target."""
        return isinstance(self.statement, exp.Merge | exp.Update) and not self.join and bool(self.earlier)

    @cached_property
    def outer_joined_by(self) -> "QuerySource | None":
        """The source whose outer join keeps rows that have no partner in this one."""
        if self.join and self.join.side in ("LEFT", "FULL") and self.join.kind not in ("SEMI", "ANTI"):
            return self
        return next((each for each in self.later if each.join and each.join.side in ("RIGHT", "FULL")), None)

    @cached_property
    def table(self) -> TableSchema:
        if isinstance(self.node, exp.Subquery) and isinstance(self.node.this, exp.Query):
            return TableSchema(_lower(self.node.alias_column_names), query=self.node.this)
        if not isinstance(self.node, exp.Table) or not self.node.name:
            raise NotKnownError(
                f"The rows of {self.label} are computed in a way that the review cannot follow."
            )
        cte = cte_of(self.node)
        if cte:
            table: TableSchema | None = TableSchema(_lower(cte.alias_column_names), query=cte.this)
        else:
            table = self.names.catalogue.table(name_of(self.node))
        if not table:
            raise NotKnownError(
                f"Table {self.label} is not known. Add its CREATE TABLE, or give a connection."
            )
        if any(ancestor is table.query for ancestor in ancestors(self.node)):
            raise NotKnownError(f"{self.label} is defined in terms of itself.")
        return table

    @cached_property
    def columns(self) -> list[str]:
        if not self.table.query:
            return self.table.columns
        outputs = [each.alias_or_name.lower() for each in self.names.outputs(branches(self.table.query)[0])]
        return self.table.columns + outputs[len(self.table.columns) :]

    @cached_per_source
    def definitions(self, column: str) -> list[exp.Expr]:
        """How each branch of the source's query computes the column; nothing for a stored table."""
        if not self.table.query:
            self.require(column)
            return []
        selects = branches(self.table.query)
        if len(selects) == 1 and not self.table.columns:
            return [self._output(selects[0], column)]
        self.require(column)
        position = self.columns.index(column)
        definitions = []
        for select in selects:
            outputs = self.names.outputs(select)
            if position < len(outputs):
                definitions.append(outputs[position])
        return definitions

    def _output(self, select: exp.Expr, name: str) -> exp.Expr:
        """The value of that name. Where it is spelt out, the tables behind a `*` need not be known."""
        if name in self._listed_outputs:
            return self._listed_outputs[name]
        for value in self.names.outputs(select):
            if value.alias_or_name.lower() == name:
                return value
        raise NotKnownError(f"The subquery has no column {name}.")

    @cached_property
    def _listed_outputs(self) -> dict[str, exp.Expr]:
        values = branches(self.table.query)[0].expressions if self.table.query else []
        return {value.alias_or_name.lower(): value for value in reversed(values)}

    def require(self, column: str) -> None:
        if column not in self.columns:
            raise NotKnownError(f"{self.label} has no column {column}.")

    def owns(self, column: exp.Column) -> bool:
        """Whether the column comes from this source."""
        if column.table and column.table.lower() != self.alias:
            return False
        return self.names.source_of(column) is self

    @cached_property
    def conditions(self) -> list[exp.Expr]:
        """The parts of the join's condition: from ON, from USING or, after a comma, from WHERE."""
        if not self.join:
            clause = self.statement.args.get("on") or self.statement.args.get("where")
            return conjuncts(clause) if self.feeds_an_update else []
        shared = _lower([name.name for name in self.join.args.get("using") or []])
        if self.join.method == "NATURAL":
            shared = [name for name in self.columns if any(name in each.columns for each in self.earlier)]
        if shared:
            return [self._equality(name) for name in shared]
        on = self.join.args.get("on")
        if on and not isinstance(on, exp.Boolean):
            return conjuncts(on)
        return conjuncts(self.statement.args.get("where")) if self.is_inner else []

    @cached_property
    def key_pairs(self) -> list[tuple[exp.Expr, exp.Expr]]:
        """Each equality of the join, as (a value of the earlier sources, a value of this one)."""
        pairs = []
        for condition in self.conditions:
            if not isinstance(condition, exp.EQ | exp.NullSafeEQ):
                continue
            for theirs, ours in [(condition.left, condition.right), (condition.right, condition.left)]:
                partners = self.names.sources_of(theirs)
                if partners and partners <= set(self.earlier) and self.names.sources_of(ours) == {self}:
                    pairs.append((theirs, ours))
        return pairs

    def _equality(self, name: str) -> exp.Expr:
        """The condition that USING or NATURAL implies for one column."""
        assert self.join
        partner = self.names.owner(name, self.earlier) or self.earlier[0]
        equality = exp.EQ(this=exp.column(name, partner.alias), expression=exp.column(name, self.alias))
        equality.parent = self.join
        return equality


class NameResolver:
    """Resolves names against one catalogue."""

    def __init__(self, catalogue: SchemaProvider) -> None:
        self.catalogue = catalogue
        self._sources: dict[int, list[QuerySource]] = {}
        self._outputs: dict[int, list[exp.Expr]] = {}

    def sources(self, statement: exp.Expr) -> list[QuerySource]:
        """What a SELECT, UPDATE, DELETE or MERGE reads, in the order of its joins."""
        if id(statement) not in self._sources:
            self._sources[id(statement)] = [
                QuerySource(self, statement, *entry) for entry in _entries(statement)
            ]
        return self._sources[id(statement)]

    def source_of(self, column: exp.Column) -> QuerySource:
        """The source that the column comes from, in its own query or in one around it."""
        for statement in ancestors(column):
            if not isinstance(statement, READING_STATEMENTS):
                continue
            sources = self.sources(statement)
            if column.table:
                found = next((source for source in sources if source.alias == column.table.lower()), None)
            else:
                found = self.owner(column.name.lower(), sources)
            if found:
                return found
        raise NotKnownError(f"No table here has the column {column.sql()}.")

    def sources_of(self, value: exp.Expr) -> set[QuerySource]:
        return set(map(self.source_of, own_columns(value)))

    def owner(self, column: str, sources: list[QuerySource]) -> QuerySource | None:
        """The source that has the column; failing that, the only one whose columns are not known."""
        unknown = {}
        for source in sources:
            try:
                if column in source.columns:
                    return source
            except NotKnownError as reason:
                unknown[source] = reason
        if len(unknown) > 1:
            raise next(iter(unknown.values()))
        return next(iter(unknown), None)

    def outputs(self, select: exp.Expr) -> list[exp.Expr]:
        """The values that a SELECT returns, with each `*` spelt out."""
        if id(select) not in self._outputs:
            if not isinstance(select, exp.Select) or select.find(exp.Columns, exp.Pivot):
                raise NotKnownError(
                    "The query's columns are computed in a way that the review cannot follow."
                )
            values = [each for value in select.expressions for each in self._expand(value, select)]
            self._outputs[id(select)] = values
        return self._outputs[id(select)]

    def _expand(self, value: exp.Expr, select: exp.Select) -> Iterator[exp.Expr]:
        star = value.this if isinstance(value, exp.Column) else value
        if not isinstance(star, exp.Star):
            yield value
            return
        hidden = _lower([column.name for column in star.args.get("except_") or []])
        replaced = {each.alias.lower(): each for each in star.args.get("replace") or []}
        is_qualified = star is not value
        sources = self.sources_of(value) if is_qualified else self.sources(select)
        for source in sources:
            merged = [] if is_qualified else _merged_columns(source)
            for name in source.columns:
                if name not in hidden and name not in merged:
                    yield replaced.get(name) or column_at(select, name, source.alias)


def column_names(value: exp.Expr) -> set[str]:
    """The names of the columns that a value merely converts or tidies."""
    return {column.name.lower() for column in strict_columns(value)}


def _merged_columns(source: QuerySource) -> list[str]:
    """The columns that USING or NATURAL merges with those of an earlier source, so that `*` omits them."""
    if not source.join or source.join.args.get("on"):
        return []
    # An implied condition has the join as its parent without being one of its arguments.
    implied = [each for each in source.conditions if isinstance(each.parent, exp.Join) and not each.arg_key]
    return [equality.expression.name for equality in implied]


def _entries(statement: exp.Expr) -> list[tuple[exp.Expr, exp.Join | None]]:
    """The statement's target and the entries of its FROM and USING, each with the join that adds it."""
    target = statement.this
    from_clause = statement.args.get("from_")
    using = statement.args.get("using") or []
    starts = [target] if target else []
    if from_clause and from_clause.this:
        starts.append(from_clause.this)
    starts += using if isinstance(using, list) else [using]
    entries = [entry for start in starts for entry in _chain(start)]
    # In `update o ... from orders as o`, the target only points at an entry of FROM.
    if target and any(node.alias_or_name == target.alias_or_name for node, _ in entries[1:]):
        del entries[0]
    return entries + [(join.this, join) for join in statement.args.get("joins") or []]


def _chain(node: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Join | None]]:
    """`from (a join b on ...) join c` is the same without its brackets."""
    if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table | exp.Subquery) and not node.alias:
        yield from _chain(node.this)
    else:
        yield node, None
    yield from ((join.this, join) for join in node.args.get("joins") or [])


def _lower(names: list[str]) -> list[str]:
    return [name.lower() for name in names]
