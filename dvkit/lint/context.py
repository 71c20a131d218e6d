"""What a rule may consult besides the node that it judges."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from dvkit.lint.catalogue import SchemaProvider, TableName, may_be_same, name_of
from dvkit.lint.scripts import Script
from dvkit.lint.sources import NameResolver

WRITING_STATEMENTS = (exp.Insert, exp.Update, exp.Merge, exp.Delete, exp.TruncateTable, exp.Drop, exp.Create)


class Write(NamedTuple):
    """A statement that changes a table; `order` counts through all the files."""

    order: int
    script: Script
    statement: exp.Expr
    table: TableName


class Writes:
    """Every statement that changes a table, to be looked up by that table."""

    def __init__(self, scripts: Iterable[Script]) -> None:
        self._by_last_part: dict[str, list[Write]] = defaultdict(list)
        self._by_statement: dict[int, Write] = {}
        order = count()
        for script in scripts:
            for statement in script.find(*WRITING_STATEMENTS):
                self._add(next(order), script, statement)
        self.to = cache(self._writes_to)
        """The writes to a table, in their order."""
        self.removals_from = cache(self._removals_from)
        """Those that can take rows out of it."""

    def of(self, statement: exp.Expr) -> Write:
        return self._by_statement[id(statement)]

    def _add(self, order: int, script: Script, statement: exp.Expr) -> None:
        for target in _targets(statement):
            name = name_of(target)
            if name:
                write = Write(order, script, statement, name)
                self._by_statement[id(statement)] = write
                self._by_last_part[name[-1]].append(write)

    def _writes_to(self, table: TableName) -> list[Write]:
        namesakes = self._by_last_part[table[-1]] if table else []
        return [write for write in namesakes if may_be_same(write.table, table)]

    def _removals_from(self, table: TableName) -> list[Write]:
        return [write for write in self.to(table) if _removes_rows(write.statement)]


class RuleContext(NameResolver):
    """The names as one file sees them, and the writes of all the files."""

    def __init__(self, catalogue: SchemaProvider, writes: Writes) -> None:
        super().__init__(catalogue)
        self.writes = writes
        self.never_zero: dict[int, bool] = {}
        """A cache for the rule on division, by the id of a column's definition."""


def _targets(statement: exp.Expr) -> list[exp.Expr]:
    if isinstance(statement, exp.TruncateTable):
        return statement.expressions
    if isinstance(statement, exp.Drop):
        return statement.args.get("tables") or []
    return [statement.this] if statement.this else statement.args.get("tables") or []


def _removes_rows(statement: exp.Expr) -> bool:
    if isinstance(statement, exp.Create):
        return bool(statement.args.get("replace") or statement.find(exp.TemporaryProperty))
    if isinstance(statement, exp.Delete | exp.TruncateTable | exp.Drop):
        return True
    return bool(statement.args.get("overwrite"))
