"""The base of the checks that compare two tables row by row."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from dvkit import formatting
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Names
from dvkit.query.compare.comparison import Strategy
from dvkit.tables.equality import Pair
from dvkit.tables.rows import Rows, require_one_window
from dvkit.tables.table import Table, TableLike


class TwoTableCheck(Check):
    """A comparison of a target with its source. It pairs their columns by name."""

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
        """The rows of the source and of the target."""
        sides = scope.rows(self.source), scope.rows(self.target)
        require_one_window(sides)
        return sides

    def column_pairs(
        self, sides: tuple[Rows, Rows], key: Sequence[Pair] = ()
    ) -> tuple[list[Pair], list[str]]:
        """The columns to compare apart from the `key`, and the names of those that the target lacks."""
        source, target = sides
        self._require_ignored_columns(source, target)
        unreadable = source.relation.origin.unreadable
        pairs = {pair.name: pair for pair in key}
        lacking = []
        for name in self.columns or dict.fromkeys([*source.relation.own, *unreadable]):
            if any(matches_name(name, pattern) for pattern in self.ignore):
                continue
            # `Rows.column` ignores letter case, and raises a clear error for an unknown or unreadable column.
            needs_lookup = self.columns or name in unreadable
            source_column = source.column(name) if needs_lookup else source.relation.columns[name]
            if source_column.name in pairs:
                continue
            if self.columns or target.relation.has(name) or name in target.relation.origin.unreadable:
                is_exact_name = name in target.relation.own
                target_column = target.relation.columns[name] if is_exact_name else target.column(name)
                pairs[source_column.name] = Pair.of(sides, source_column, target_column)
            else:
                lacking.append(name)
        if not pairs:
            raise DvkitError(
                f"{source.name} and {target.name} have no column to compare. Name them alike with derive."
            )
        return list(pairs.values())[len(key) :], lacking

    def _require_ignored_columns(self, source: Rows, target: Rows) -> None:
        known = [*source.relation.columns, *source.relation.origin.unreadable, *target.relation.columns]
        for pattern in self.ignore:
            if not any(matches_name(name, pattern) for name in known):
                raise DvkitError(f"There is no column {pattern} to ignore. {suggestion(pattern, known)}")

    def match_message(self, rows: int, columns: int) -> str:
        size = f"{formatting.counted(rows, 'row')} and {formatting.counted(columns, 'column')}"
        return f"{self.target.name} matches {self.source.name} in {size}"

    def lacking_message(self, names: Sequence[str]) -> str:
        noun = "columns" if len(names) > 1 else "column"
        return f"{self.target.name} lacks the {noun} {formatting.listed(names)}"


def both_sides_empty(check: Check) -> Finding:
    """The finding of a comparison that had no rows to compare."""
    condition = f" where {check.where}" if check.where else ""
    return Finding("skip", f"Neither side has rows{condition}")


def matches_name(name: str, pattern: str) -> bool:
    """Whether a name, or a pattern such as `etl_*`, means this name in any letter case."""
    return name.casefold() == pattern.casefold() or fnmatchcase(name.casefold(), pattern.casefold())
