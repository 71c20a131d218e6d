"""Draws a lineage as HTML with an SVG diagram, which needs no script. Sizes are in pixels."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from secrets import token_hex

from dvkit.lineage.graph import Lineage, Node, TableLink, reachable
from dvkit.lineage.layout import ROW_HEIGHT, GraphLayout, Slot, lay_out, route
from dvkit.views.markup import environment, stylesheet
from dvkit.views.style import AFFECTED_COLOUR, STATUS_WORDS

MARGIN = 2
COLUMN_GAP = 56
BOX_HEIGHT = 36
BOX_PADDING = 22
MIN_BOX_WIDTH = 118
LETTER_WIDTH = 7.3
MAX_LABEL_LENGTH = 34
ARROW_LENGTH = 6
ARROW_HEAD = "m0 -3l5 3l-5 3z"
# In a larger map the failures are hard to find, so they get a diagram of their own above it.
MAX_TABLES_AT_A_GLANCE = 30


@dataclass
class TableBox:
    name: str
    label: str
    number: int
    node: Node
    x: float
    y: float
    width: float


@dataclass
class Arrow:
    link: TableLink
    ends: tuple[int, int]
    """The numbers of the two boxes, by which the style sheet marks the links of the one under the pointer."""
    tooltip: str
    path: str
    affected: bool


def status_words(node: Node) -> str:
    """What is written under a table's name."""
    if node.affected_by:
        return "Affected"
    if node.status:
        return STATUS_WORDS[node.status]
    return "Read by a check" if node.checks else "No check"


def look_of(node: Node) -> str:
    """The class that gives a table its colour, if any."""
    return "affected" if node.affected_by else node.status or ""


def render_lineage(lineage: Lineage, whole_page: bool) -> str:
    """The diagrams and the coverage, as a page or as a fragment for a notebook."""
    linked = {name for ends in lineage.links for name in ends}
    template = environment(Path(__file__).parent).get_template("lineage.html")
    return template.render(
        whole_page=whole_page,
        lineage=lineage,
        diagrams=_diagrams(lineage),
        alone={name: node for name, node in sorted(lineage.tables.items()) if name not in linked},
        words=status_words,
        look=look_of,
        affected_colour=AFFECTED_COLOUR,
        stylesheet=stylesheet(),
    )


class Diagram:
    """The boxes and arrows of the linked tables. Flows that leave an `affected` table are red."""

    def __init__(self, lineage: Lineage, affected: set[str]) -> None:
        # Several diagrams in one notebook must not share their styles.
        self.id = f"dv-{token_hex(4)}"
        self._layout = lay_out(lineage)
        self._numbers = _box_numbers(self._layout)
        self._widths = self._column_widths()
        self._lefts = [
            MARGIN + sum(self._widths[:column]) + column * COLUMN_GAP for column in range(len(self._widths))
        ]
        self.boxes = [self._box(name, lineage.tables[name]) for name in self._numbers]
        self.lines = [
            self._arrow(start, end, link, link.flows and start in affected)
            for (start, end), link in lineage.links.items()
        ]
        width = self._right_edge(-1) + COLUMN_GAP / 2
        height = max(self._layout.heights.values(), default=0) + ROW_HEIGHT / 2
        self.size = (width, height)

    def _column_widths(self) -> list[float]:
        columns = {name: self._layout.columns[name] for name in self._numbers}
        widths = [0.0] * (max(columns.values(), default=0) + 1)
        for name, column in columns.items():
            needed = BOX_PADDING + LETTER_WIDTH * len(_label(name))
            widths[column] = max(widths[column], MIN_BOX_WIDTH, needed)
        return widths

    def _right_edge(self, column: int) -> float:
        return self._lefts[column] + self._widths[column]

    def _box(self, name: str, node: Node) -> TableBox:
        column = self._layout.columns[name]
        top = self._layout.heights[Slot(name, column)] - BOX_HEIGHT / 2
        return TableBox(
            name, _label(name), self._numbers[name], node, self._lefts[column], top, self._widths[column]
        )

    def _arrow(self, start: str, end: str, link: TableLink, affected: bool) -> Arrow:
        ends = (self._numbers[start], self._numbers[end])
        path = self._path(start, end)
        if not link.flows:
            return Arrow(link, ends, f"{end} refers to {start}, from {link.origin}", path, affected)
        return Arrow(link, ends, f"{start} to {end}, from {link.origin}", path + ARROW_HEAD, affected)

    def _path(self, start: str, end: str) -> str:
        """SVG path data: straight through each column, and a Bezier curve across each gap."""
        heights = self._layout.heights
        slots = route(start, end, self._layout.columns)
        path = f"M{self._right_edge(slots[0].column):.0f} {heights[slots[0]]:.0f}"
        for here, there in pairwise(slots):
            left = self._right_edge(here.column)
            right = self._lefts[there.column] - ARROW_LENGTH
            first_control = f"{left + COLUMN_GAP / 2:.0f} {heights[here]:.0f}"
            second_control = f"{right - COLUMN_GAP / 2:.0f} {heights[there]:.0f}"
            path += f"H{left:.0f}C{first_control} {second_control} {right:.0f} {heights[there]:.0f}"
        return path


def _diagrams(lineage: Lineage) -> dict[str, Diagram]:
    """The diagrams by their titles."""
    troubled = [name for name, node in lineage.tables.items() if node.status in ("fail", "error", "warn")]
    affected = set(reachable(troubled, lineage.neighbours(flows_only=True)))
    diagrams = {}
    if troubled and len(lineage.tables) > MAX_TABLES_AT_A_GLANCE:
        inputs = lineage.neighbours(backward=True)
        nearby = affected.union(*(inputs[name] for name in troubled))
        diagrams["Tables in trouble, what feeds them and what they reach"] = Diagram(
            lineage.only(nearby), affected
        )
    diagrams["All linked tables"] = Diagram(lineage, affected)
    return diagrams


def _box_numbers(layout: GraphLayout) -> dict[str, int]:
    """A number for each table that is drawn."""
    numbers = {}
    for number, (name, column) in enumerate(layout.columns.items()):
        if Slot(name, column) in layout.heights:
            numbers[name] = number
    return numbers


def _label(name: str) -> str:
    """The name, with its middle left out if it is long."""
    if len(name) <= MAX_LABEL_LENGTH:
        return name
    half = MAX_LABEL_LENGTH // 2
    return f"{name[: half - 1]}…{name[-half:]}"
