"""The base of the checks that compare two tables row by row."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from dvkit import formatting
from dvkit.checks.base.check import Check
from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Names
from dvkit.query.compare.comparison import Strategy
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Rows, require_one_window
from dvkit.tables.table import Table, TableLike


class TwoTableCheck(Check):
    source: TableLike
    """The rows as they should be: a table, a query or a file."""
    target: TableLike
    """The rows that must equal them, on any connection."""
    columns: Names = ()
    """By default all the source's; one that the target lacks then fails the check."""
    ignore: Names = ()
    """Columns, or patterns such as `etl_*`, that are not compared."""
    strategy: Strategy = "auto"
    """`join`, `hash` or `stream`. All give the same answer, and `auto` picks the cheapest."""

    judges_volume = True

    @property
    def tables(self) -> Sequence[Table]:
        return [self.source, self.target]

    def sides(self, scope: Scope) -> tuple[Rows, Rows]:
        sides = scope.rows(self.source), scope.rows(self.target)
        require_one_window(sides)
        return sides

    def paired(self, sides: tuple[Rows, Rows], besides: Sequence[Pair] = ()) -> tuple[list[Pair], list[str]]:
        """The columns to compare, and the names of those that the target lacks."""
        source, target = sides
        unreadable = source.relation.origin.unreadable
        known = [*source.relation.columns, *unreadable, *target.relation.columns]
        for pattern in self.ignore:
            if not any(_matches(name, pattern) for name in known):
                raise DvkitError(f"There is no column {pattern} to ignore. {suggestion(pattern, known)}")
        names = self.columns or dict.fromkeys([*source.relation.own, *unreadable])
        pairs, lacking = {pair.name: pair for pair in besides}, []
        for name in names:
            if any(_matches(name, pattern) for pattern in self.ignore):
                continue
            if self.columns or name in unreadable:
                near = source.column(name)
            else:
                near = source.relation.columns[name]
            if near.name in pairs:
                continue
            if self.columns or target.relation.has(name) or name in target.relation.origin.unreadable:
                far = target.relation.columns[name] if name in target.relation.own else target.column(name)
                pairs[near.name] = Pair.of(sides, near, far)
            else:
                lacking.append(name)
        if not pairs:
            raise DvkitError(
                f"{source.name} and {target.name} have no column to compare. Name them alike with derive."
            )
        return list(pairs.values())[len(besides) :], lacking

    def nothing_to_compare(self) -> str:
        return "Neither side has rows" + f" where {self.where}" * bool(self.where)

    def lacks(self, names: Sequence[str]) -> str:
        return f"{self.target.name} lacks the column{'s' * (len(names) > 1)} {formatting.listed(names)}"


def _matches(name: str, pattern: str) -> bool:
    return name.casefold() == pattern.casefold() or fnmatchcase(name.casefold(), pattern.casefold())
