"""The lineage graph: tables as nodes, the links between them, and the questions that it answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dvkit import formatting
from dvkit.checks.base.finding import TROUBLE, Status
from dvkit.errors import DvkitError, suggestion


@dataclass
class Node:
    """A table, view, query or file."""

    aliases: set[str] = field(default_factory=set)
    """What the suite calls it."""
    checks: set[str] = field(default_factory=set)
    """The names of the checks that read it."""
    status: Status | None = None
    """The worst of its own results in the run."""
    affected_by: list[str] = field(default_factory=list)
    """If it has no trouble of its own: the failed tables whose rows flow into it."""


class TableLink(NamedTuple):
    """An edge from an upstream table to a downstream one."""

    origin: str
    """The step, check, view or file that shows it."""
    flows: bool = True
    """Whether rows move along it; otherwise the downstream table only refers to the upstream one."""


class Coverage(NamedTuple):
    """What the suite leaves unchecked."""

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


def reachable(starts: Iterable[str], neighbours: Mapping[str, Iterable[str]]) -> list[str]:
    """Breadth-first search: the starts and all that they lead to, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for name in found:  # The list is also the queue, so it grows during the loop.
        for neighbour in neighbours.get(name, ()):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found


@dataclass(repr=False)
class Lineage:
    """The map of a suite's tables. In a notebook it shows as a diagram."""

    title: str
    tables: dict[str, Node] = field(default_factory=dict)
    links: dict[tuple[str, str], TableLink] = field(default_factory=dict)
    """By the names of the upstream table and the downstream one."""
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
        if not found:
            found = [name for name in self.tables if f".{name}".casefold().endswith(f".{wanted}")]
        if len(found) > 1:
            raise DvkitError(f"{table} could be {formatting.listed(found, last='or')}. Give the full name.")
        if not found:
            known = [each for name, node in self.tables.items() for each in (name, *node.aliases)]
            raise DvkitError(f"The lineage has no table {table}. {suggestion(table, known)}")
        return found[0]

    def neighbours(self, backward: bool = False, flows_only: bool = False) -> dict[str, list[str]]:
        """For each table, those directly downstream of it or, with `backward`, directly upstream."""
        found: dict[str, list[str]] = {name: [] for name in self.tables}
        for (upstream, downstream), link in self.links.items():
            if flows_only and not link.flows:
                continue
            if backward:
                found[downstream].append(upstream)
            else:
                found[upstream].append(downstream)
        return found

    def references(self) -> dict[str, list[str]]:
        """For each table, those to which it refers without taking their rows."""
        found: dict[str, list[str]] = {name: [] for name in self.tables}
        for (referred, referring), link in self.links.items():
            if not link.flows:
                found[referring].append(referred)
        return found

    def downstream(self, table: str) -> list[str]:
        """The tables into which this one's rows flow, nearest first."""
        return reachable([self.find(table)], self.neighbours(flows_only=True))[1:]

    def upstream(self, table: str) -> list[str]:
        """The tables whose rows flow into this one, nearest first."""
        return reachable([self.find(table)], self.neighbours(backward=True, flows_only=True))[1:]

    def referring_to(self, table: str) -> list[str]:
        """The tables that look this one up, or hold its keys, without taking its rows."""
        name = self.find(table)
        return [end for (start, end), link in self.links.items() if start == name and not link.flows]

    def mark_affected(self) -> None:
        """Mark the tables that inherit a failure: one that agrees with a wrong table is just as wrong."""
        failed = [name for name, node in self.tables.items() if node.status == "fail"]
        outputs = self.neighbours(flows_only=True)
        for name in failed:
            for reached in reachable([name], outputs):
                if self.tables[reached].status not in TROUBLE:
                    self.tables[reached].affected_by.append(name)

    def around(self, table: str) -> "Lineage":
        """The part of the map that leads to this table or follows from it, by flows or references."""
        start = [self.find(table)]
        before = reachable(start, self.neighbours(backward=True))
        return self.only([*before, *reachable(start, self.neighbours())])

    def only(self, names: Iterable[str]) -> "Lineage":
        """The part of the map with just these tables."""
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
        from dvkit.lineage.diagram import render_lineage

        return render_lineage(self, whole_page=True)

    def to_mermaid(self) -> str:
        """The text of a Mermaid flowchart."""
        from dvkit.lineage.export import mermaid

        return mermaid(self)

    def to_graphml(self) -> str:
        """A GraphML document, for graph editors."""
        from dvkit.lineage.export import graphml

        return graphml(self)

    def _repr_html_(self) -> str:
        from dvkit.lineage.diagram import render_lineage

        return render_lineage(self, whole_page=False)

    def __repr__(self) -> str:
        size = (
            f"{formatting.counted(len(self.tables), 'table')}, {formatting.counted(len(self.links), 'link')}"
        )
        if self.problems:
            size += f"; incomplete, with {formatting.counted(len(self.problems), 'problem')}"
        lines = [f"{self.title}: {size}"]
        inputs = self.neighbours(backward=True, flows_only=True)
        references = self.references()
        for name in sorted(self.tables):
            if inputs[name]:
                lines.append(f"{name} <- {', '.join(sorted(inputs[name]))}")
            if references[name]:
                lines.append(f"{name} refers to {', '.join(sorted(references[name]))}")
        return "\n".join(lines)
