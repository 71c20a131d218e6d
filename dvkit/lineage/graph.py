"""Tables and the links between them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dvkit import formatting
from dvkit.checks.base.finding import Status
from dvkit.errors import DvkitError, suggestion
from dvkit.shown import forward


@dataclass
class Node:
    """A table, view, query or file."""

    aliases: set[str] = field(default_factory=set)
    """What the suite calls it."""
    checks: set[str] = field(default_factory=set)
    """The names of the checks that read it."""
    status: Status | None = None
    """The worst of its own results in the run."""


class Link(NamedTuple):
    origin: str
    """The step, check, view or file that shows it."""
    flows: bool = True
    """Whether rows move along it; otherwise the later table only points at the earlier."""


class Coverage(NamedTuple):
    unchecked_tables: list[str]
    unchecked_steps: list[str]
    """Without invariants, and with no check on any table that they fill."""
    unused_tables: list[str]
    """Neither read nor filled by any step, comparison, view or SQL file."""

    def sections(self) -> dict[str, list[str]]:
        titles = ["Tables that no check touches", "Steps that no check touches", "Tables that no step uses"]
        return dict(zip(titles, self, strict=True))

    def __repr__(self) -> str:
        return "\n".join(f"{title}: {', '.join(names) or 'none'}" for title, names in self.sections().items())


def reached(starts: Iterable[str], neighbours: Mapping[str, Iterable[str]]) -> list[str]:
    """The starts and all that they lead to, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for name in found:
        found += (fresh := [other for other in neighbours.get(name, ()) if other not in seen])
        seen.update(fresh)
    return found


@dataclass(repr=False)
class Lineage:
    """The map of a suite's tables. In a notebook it shows as a diagram."""

    title: str
    tables: dict[str, Node] = field(default_factory=dict)
    links: dict[tuple[str, str], Link] = field(default_factory=dict)
    """By the earlier table and the later one."""
    unchecked_steps: list[str] = field(default_factory=list)
    unused_tables: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What could not be read, so that links may be missing."""

    def find(self, table: str) -> str:
        """The full name of a table that is given by that, by its name in the suite, or by its last part."""
        if table in self.tables:
            return table
        wanted = table.casefold()
        found = [name for name, node in self.tables.items() if wanted in map(str.casefold, node.aliases)]
        found = found or [name for name in self.tables if f".{name}".casefold().endswith(f".{wanted}")]
        if found[1:]:
            raise DvkitError(f"{table} could be {formatting.listed(found, last='or')}. Give the full name.")
        if not found:
            known = [each for name, node in self.tables.items() for each in (name, *node.aliases)]
            raise DvkitError(f"The lineage has no table {table}. {suggestion(table, known)}")
        return found[0]

    def neighbours(self, backward: bool = False, flowing: bool = False) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in self.tables}
        for pair, link in self.links.items():
            if link.flows or not flowing:
                found[pair[backward]].append(pair[not backward])
        return found

    def downstream(self, table: str) -> list[str]:
        """The tables that a fault in this one can reach, nearest first."""
        return reached([self.find(table)], self.neighbours())[1:]

    def upstream(self, table: str) -> list[str]:
        """The tables on which this one depends, nearest first."""
        return reached([self.find(table)], self.neighbours(backward=True))[1:]

    def around(self, table: str) -> "Lineage":
        """The part of the map that leads to this table or follows from it."""
        return self.only([self.find(table), *self.upstream(table), *self.downstream(table)])

    def only(self, names: Iterable[str]) -> "Lineage":
        kept = set(names)
        return replace(
            self,
            tables={name: node for name, node in self.tables.items() if name in kept},
            links={pair: link for pair, link in self.links.items() if kept.issuperset(pair)},
            unused_tables=[name for name in self.unused_tables if name in kept],
        )

    def coverage(self) -> Coverage:
        """The tables and steps that no check touches, and the tables that no step uses."""
        unchecked = sorted(name for name, node in self.tables.items() if not node.checks)
        return Coverage(unchecked, self.unchecked_steps, self.unused_tables)

    def to_html(self) -> str:
        """A page with the diagram, which needs no network and no script."""
        return str(forward("views.lineage").page(self))

    def to_mermaid(self) -> str:
        return str(forward("lineage.export").mermaid(self))

    def to_graphml(self) -> str:
        return str(forward("lineage.export").graphml(self))

    def _repr_html_(self) -> str:
        return str(forward("views.lineage").fragment(self))

    def __repr__(self) -> str:
        feeders = self.neighbours(backward=True)
        lines = [f"{name} <- {', '.join(sorted(some))}" for name, some in sorted(feeders.items()) if some]
        size = (
            f"{formatting.counted(len(self.tables), 'table')}, {formatting.counted(len(self.links), 'link')}"
        )
        size += f"; incomplete, with {formatting.counted(len(self.problems), 'problem')}" * bool(
            self.problems
        )
        return "\n".join([f"{self.title}: {size}", *lines])
