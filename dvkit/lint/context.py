"""What a rule may consult besides the node that it judges."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from sqlglot import exp

from dvkit.lint.catalogue import Catalogue, Name, may_be_same, name_of
from dvkit.lint.scripts import Script
from dvkit.lint.sources import Names

WRITERS = (exp.Insert, exp.Update, exp.Merge, exp.Delete, exp.TruncateTable, exp.Drop, exp.Create)


class Write(NamedTuple):
    """A statement that changes a table; `order` counts through all the files."""

    order: int
    script: Script
    statement: exp.Expr
    table: Name


class Writes:
    """Every statement that changes a table, to be looked up by that table."""

    def __init__(self, scripts: Iterable[Script]) -> None:
        self._by_last_part: dict[str, list[Write]] = defaultdict(list)
        self._by_statement: dict[int, Write] = {}
        statements = ((script, node) for script in scripts for node in script.find(*WRITERS))
        for order, (script, node) in enumerate(statements):
            for name in filter(None, map(name_of, _targets(node))):
                self._by_statement[id(node)] = write = Write(order, script, node, name)
                self._by_last_part[name[-1]].append(write)
        self.to = cache(self._to)

    def of(self, statement: exp.Expr) -> Write:
        return self._by_statement[id(statement)]

    def _to(self, table: Name, removing: bool = False) -> list[Write]:
        """With `removing`, only those that can take rows out of it."""
        namesakes = self._by_last_part[table[-1]] if table else []
        return [
            w for w in namesakes if may_be_same(w.table, table) and (not removing or _removes(w.statement))
        ]


class Context(Names):
    """The names as one file sees them, and the writes of all the files."""

    def __init__(self, catalogue: Catalogue, writes: Writes) -> None:
        super().__init__(catalogue)
        self.writes = writes
        self.never_zero: dict[int, bool] = {}


def _targets(statement: exp.Expr) -> list[exp.Expr]:
    if isinstance(statement, exp.TruncateTable):
        return statement.expressions
    if isinstance(statement, exp.Drop):
        return statement.args.get("tables") or []
    return [statement.this] if statement.this else statement.args.get("tables") or []


def _removes(statement: exp.Expr) -> bool:
    if isinstance(statement, exp.Create):
        return bool(statement.args.get("replace") or statement.find(exp.TemporaryProperty))
    return isinstance(statement, exp.Delete | exp.TruncateTable | exp.Drop) or bool(
        statement.args.get("overwrite")
    )
