"""Resolves the names in a statement: the tables that a query reads, and where each column comes from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from sqlglot import exp

from dvkit.lint.catalogue import Catalogue, Table, name_of
from dvkit.lint.findings import NotKnown
from dvkit.lint.predicates import conjuncts, own_columns, strict_columns
from dvkit.tables.mentions import ancestors, cte_of

READERS = (exp.Select, exp.Update, exp.Delete, exp.Merge)
Question = TypeVar("Question", bound=Callable[..., Any])


def remembered(question: Question) -> Question:
    """Answered once for each source: queries built on each other would double the work at every step."""

    @wraps(question)
    def ask(source: "Source", *given: Any, **named: Any) -> Any:
        if (key := (question, *given, *named.items())) not in source.answers:
            source.answers[key] = question(source, *given, **named)
        return source.answers[key]

    return cast(Question, ask)


def branches(query: exp.Expr) -> list[exp.Expr]:
    """The SELECTs whose rows a query can return."""
    found, pending = [], [query]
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
class Source:
    """One entry of a FROM clause: a stored table, a view, a CTE or a subquery."""

    names: "Names"
    reader: exp.Expr
    node: exp.Expr
    join: exp.Join | None
    answers: dict[object, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def alias(self) -> str:
        return self.node.alias_or_name.lower()

    @property
    def label(self) -> str:
        return (self.node.name if isinstance(self.node, exp.Table) else self.node.alias) or "the subquery"

    @property
    def earlier(self) -> list["Source"]:
        sources = self.names.sources(self.reader)
        return sources[: sources.index(self)]

    @property
    def later(self) -> list["Source"]:
        return self.names.sources(self.reader)[len(self.earlier) + 1 :]

    @property
    def is_inner(self) -> bool:
        return bool(self.join and not self.join.side and self.join.kind not in ("SEMI", "ANTI"))

    @property
    def feeds_an_update(self) -> bool:
        """Whether it is what MERGE is USING, or UPDATE is FROM, and so is joined to the target."""
        return isinstance(self.reader, exp.Merge | exp.Update) and not self.join and bool(self.earlier)

    @cached_property
    def optional_from(self) -> "Source | None":
        """The source whose outer join keeps rows that have no partner in this one."""
        if self.join and self.join.side in ("LEFT", "FULL") and self.join.kind not in ("SEMI", "ANTI"):
            return self
        return next((each for each in self.later if each.join and each.join.side in ("RIGHT", "FULL")), None)

    @cached_property
    def table(self) -> Table:
        if isinstance(self.node, exp.Subquery) and isinstance(self.node.this, exp.Query):
            return Table(_lower(self.node.alias_column_names), query=self.node.this)
        if not isinstance(self.node, exp.Table) or not self.node.name:
            raise NotKnown(f"The rows of {self.label} are computed in a way that the review cannot follow.")
        if cte := cte_of(self.node):
            table: Table | None = Table(_lower(cte.alias_column_names), query=cte.this)
        else:
            table = self.names.catalogue.table(name_of(self.node))
        if not table:
            raise NotKnown(f"Table {self.label} is not known. Add its CREATE TABLE, or give a connection.")
        if any(ancestor is table.query for ancestor in ancestors(self.node)):
            raise NotKnown(f"{self.label} is defined in terms of itself.")
        return table

    @cached_property
    def columns(self) -> list[str]:
        if not self.table.query:
            return self.table.columns
        outputs = [each.alias_or_name.lower() for each in self.names.outputs(branches(self.table.query)[0])]
        return self.table.columns + outputs[len(self.table.columns) :]

    @remembered
    def definitions(self, column: str) -> list[exp.Expr]:
        """How each branch of the source's query computes the column; nothing for a stored table."""
        if not self.table.query:
            self.position(column)
            return []
        selects = branches(self.table.query)
        if len(selects) == 1 and not self.table.columns:
            return [self._output(selects[0], column)]
        at = self.position(column)
        return [value for select in selects for value in self.names.outputs(select)[at : at + 1]]

    def _output(self, select: exp.Expr, name: str) -> exp.Expr:
        """The value of that name. Where it is spelt out, the tables behind a `*` need not be known."""
        if name in self._spelt_out:
            return self._spelt_out[name]
        for value in self.names.outputs(select):
            if value.alias_or_name.lower() == name:
                return value
        raise NotKnown(f"The subquery has no column {name}.")

    @cached_property
    def _spelt_out(self) -> dict[str, exp.Expr]:
        values = branches(self.table.query)[0].expressions if self.table.query else []
        return {value.alias_or_name.lower(): value for value in reversed(values)}

    def position(self, column: str) -> int:
        if column not in self.columns:
            raise NotKnown(f"{self.label} has no column {column}.")
        return self.columns.index(column)

    def owns(self, column: exp.Column) -> bool:
        if column.table and column.table.lower() != self.alias:
            return False
        return self.names.source_of(column) is self

    @cached_property
    def conditions(self) -> list[exp.Expr]:
        """The parts of the join's condition: from ON, from USING or, after a comma, from WHERE."""
        if not self.join:
            clause = self.reader.args.get("on") or self.reader.args.get("where")
            return conjuncts(clause) if self.feeds_an_update else []
        shared = _lower([name.name for name in self.join.args.get("using") or []])
        if self.join.method == "NATURAL":
            shared = [name for name in self.columns if any(name in each.columns for each in self.earlier)]
        if shared:
            return [self._equality(name) for name in shared]
        on = self.join.args.get("on")
        if on and not isinstance(on, exp.Boolean):
            return conjuncts(on)
        return conjuncts(self.reader.args.get("where")) if self.is_inner else []

    @cached_property
    def key_pairs(self) -> list[tuple[exp.Expr, exp.Expr]]:
        """Each equality of the join, as (a value of the earlier sources, a value of this one)."""
        pairs = []
        for condition in self.conditions:
            if isinstance(condition, exp.EQ | exp.NullSafeEQ):
                for theirs, ours in [(condition.left, condition.right), (condition.right, condition.left)]:
                    readers = self.names.sources_of(theirs)
                    if readers and readers <= set(self.earlier) and self.names.sources_of(ours) == {self}:
                        pairs.append((theirs, ours))
        return pairs

    def _equality(self, name: str) -> exp.Expr:
        assert self.join
        partner = self.names.owner(name, self.earlier) or self.earlier[0]
        equality = exp.EQ(this=exp.column(name, partner.alias), expression=exp.column(name, self.alias))
        equality.parent = self.join
        return equality


class Names:
    """Resolves names against one catalogue."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._sources: dict[int, list[Source]] = {}
        self._outputs: dict[int, list[exp.Expr]] = {}

    def sources(self, reader: exp.Expr) -> list[Source]:
        """What a SELECT, UPDATE, DELETE or MERGE reads, in the order of its joins."""
        if id(reader) not in self._sources:
            self._sources[id(reader)] = [Source(self, reader, *entry) for entry in _entries(reader)]
        return self._sources[id(reader)]

    def source_of(self, column: exp.Column) -> Source:
        for reader in ancestors(column):
            sources = self.sources(reader) if isinstance(reader, READERS) else []
            if column.table:
                found = next((source for source in sources if source.alias == column.table.lower()), None)
            else:
                found = self.owner(column.name.lower(), sources)
            if found:
                return found
        raise NotKnown(f"No table here has the column {column.sql()}.")

    def sources_of(self, value: exp.Expr) -> set[Source]:
        return set(map(self.source_of, own_columns(value)))

    def owner(self, column: str, sources: list[Source]) -> Source | None:
        """The source that has the column; failing that, the only one whose columns are not known."""
        unknown = {}
        for source in sources:
            try:
                if column in source.columns:
                    return source
            except NotKnown as reason:
                unknown[source] = reason
        if len(unknown) > 1:
            raise next(iter(unknown.values()))
        return next(iter(unknown), None)

    def outputs(self, select: exp.Expr) -> list[exp.Expr]:
        """The values that a SELECT returns, with each `*` spelt out."""
        if id(select) not in self._outputs:
            if not isinstance(select, exp.Select) or select.find(exp.Columns, exp.Pivot):
                raise NotKnown("The query's columns are computed in a way that the review cannot follow.")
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
        for source in self.sources(select) if star is value else self.sources_of(value):
            is_merged = star is value and source.join and not source.join.args.get("on")
            merged = [part.expression.name for part in source.conditions if is_merged and _is_implied(part)]
            for name in source.columns:
                if name not in hidden + merged:
                    yield replaced.get(name) or column_at(select, name, source.alias)


def column_names(value: exp.Expr) -> set[str]:
    """The names of the columns that a value merely converts or tidies."""
    return {column.name.lower() for column in strict_columns(value)}


def _is_implied(condition: exp.Expr) -> bool:
    return isinstance(condition.parent, exp.Join) and not condition.arg_key


def _entries(reader: exp.Expr) -> list[tuple[exp.Expr, exp.Join | None]]:
    clause, using = reader.args.get("from_"), reader.args.get("using") or []
    firsts = [reader.this, clause and clause.this, *(using if isinstance(using, list) else [using])]
    entries = [entry for first in filter(None, firsts) for entry in _chain(first)]
    # In `update o ... from orders as o`, the target only points at an entry of FROM.
    if reader.this and any(node.alias_or_name == reader.this.alias_or_name for node, _ in entries[1:]):
        del entries[0]
    return entries + [(join.this, join) for join in reader.args.get("joins") or []]


def _chain(node: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Join | None]]:
    """`from (a join b on ...) join c` is the same without its brackets."""
    if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table | exp.Subquery) and not node.alias:
        yield from _chain(node.this)
    else:
        yield node, None
    yield from ((join.this, join) for join in node.args.get("joins") or [])


def _lower(names: list[str]) -> list[str]:
    return [name.lower() for name in names]
