"""Places the tables of a lineage so that links run from left to right and seldom cross.

This is Sugiyama's layered method. Each table gets a column, a link that skips columns gets a narrow lane in
each of them, and the barycentre heuristic then orders and places the contents of each column.
"""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from dvkit.lineage.graph import Lineage, reachable

ROW_HEIGHT = 46
LANE_HEIGHT = 7
GROUP_GAP = ROW_HEIGHT * 0.8
# The number is odd, so that the last sweep runs from left to right.
SWEEPS = 13

Neighbours = dict[str, list[str]]


class Slot(NamedTuple):
    """A table's box or, in a column after the table's own, the lane by which its links pass."""

    table: str
    column: int


@dataclass
class GraphLayout:
    columns: dict[str, int]
    heights: dict[Slot, float]
    """The middle of each slot, in pixels from the top."""


def lay_out(lineage: Lineage) -> GraphLayout:
    """Tables without links are left out. Groups that have no link between them stand one below the other."""
    outputs = lineage.neighbours()
    inputs = lineage.neighbours(backward=True)
    layout = GraphLayout(_assign_columns(outputs, inputs), {})
    linked = {name: outputs[name] + inputs[name] for name in sorted(outputs)}
    top = 0.0
    for name in linked:
        is_placed = Slot(name, layout.columns[name]) in layout.heights
        if is_placed or not linked[name]:
            continue
        group = reachable([name], linked)
        heights = _assign_heights(group, outputs, layout.columns)
        shift = top + ROW_HEIGHT / 2 - min(heights.values())
        layout.heights |= {slot: height + shift for slot, height in heights.items()}
        top = max(heights.values()) + shift + GROUP_GAP
    return layout


def route(start: str, end: str, columns: dict[str, int]) -> list[Slot]:
    """The slots through which a link passes, with the boxes at its two ends."""
    lanes = [Slot(start, column) for column in range(columns[start] + 1, columns[end])]
    return [Slot(start, columns[start]), *lanes, Slot(end, columns[end])]


def _assign_columns(outputs: Neighbours, inputs: Neighbours) -> dict[str, int]:
    """Longest-path layering: in topological order, each table goes to the right of all its inputs."""
    columns: dict[str, int] = {}
    unplaced_inputs = {name: len(names) for name, names in inputs.items()}
    while unplaced_inputs:
        ready = [name for name, count in unplaced_inputs.items() if count == 0]
        if not ready:
            # SQL may fill tables from each other. Such a cycle is broken where the fewest inputs are missing.
            ready = [min(unplaced_inputs, key=lambda name: unplaced_inputs[name])]
        for name in ready:
            input_columns = [columns[other] for other in inputs[name] if other in columns]
            columns[name] = max(input_columns, default=-1) + 1
            del unplaced_inputs[name]
            for other in unplaced_inputs.keys() & outputs[name]:
                unplaced_inputs[other] -= 1
    # A table without inputs moves up to its first reader, which shortens its links.
    for name in columns:
        if outputs[name] and not inputs[name]:
            columns[name] = min(columns[other] for other in outputs[name]) - 1
    return columns


def _assign_heights(group: list[str], outputs: Neighbours, columns: dict[str, int]) -> dict[Slot, float]:
    """Sweep across the columns and back, moving each slot towards its neighbours in the previous column."""
    on_left, on_right = _adjacent_slots(group, outputs, columns)
    by_column: dict[int, list[Slot]] = {}
    for slot in sorted(on_left, key=lambda slot: slot.column):
        by_column.setdefault(slot.column, []).append(slot)
    stacks = list(by_column.values())
    heights = dict.fromkeys(on_left, 0.0)
    behind = on_left
    ahead = on_right
    for _ in range(SWEEPS):
        for stack in stacks:
            targets = {slot: _barycentre(slot, heights, behind, ahead) for slot in stack}
            stack.sort(key=targets.__getitem__)
            sizes = [ROW_HEIGHT if columns[slot.table] == slot.column else LANE_HEIGHT for slot in stack]
            placed = _without_overlap([targets[slot] for slot in stack], sizes)
            heights.update(zip(stack, placed, strict=True))
        stacks.reverse()
        behind, ahead = ahead, behind
    return heights


def _adjacent_slots(
    group: list[str], outputs: Neighbours, columns: dict[str, int]
) -> tuple[dict[Slot, set[Slot]], dict[Slot, set[Slot]]]:
    """For each slot of the group, those linked to it on its left, and those on its right."""
    boxes = [Slot(name, columns[name]) for name in group]
    on_left: dict[Slot, set[Slot]] = {box: set() for box in boxes}
    on_right: dict[Slot, set[Slot]] = {box: set() for box in boxes}
    for start in group:
        for end in outputs[start]:
            for left, right in pairwise(route(start, end, columns)):
                on_right.setdefault(left, set()).add(right)
                on_left.setdefault(right, set()).add(left)
    return on_left, on_right


def _barycentre(
    slot: Slot, heights: dict[Slot, float], behind: dict[Slot, set[Slot]], ahead: dict[Slot, set[Slot]]
) -> float:
    """The weighted mean height of the slot's neighbours in the column that the sweep has just left."""
    neighbours = sorted(behind[slot]) or [slot]
    # A dimension that many tables share must not pull them all out of their own neighbourhoods.
    link_counts = [len(ahead[neighbour]) or 1 for neighbour in neighbours]
    weights = [count**-2 for count in link_counts]
    return fmean([heights[neighbour] for neighbour in neighbours], weights)


def _without_overlap(targets: list[float], sizes: list[int]) -> list[float]:
    """The heights nearest to the targets at which nothing overlaps, by pooling adjacent violators."""
    offsets = [0.0]
    for above, below in pairwise(sizes):
        offsets.append(offsets[-1] + (above + below) / 2)
    # Slots that collide form a block, which moves as one to the mean of their targets.
    blocks: list[tuple[float, int]] = []
    for target, offset in zip(targets, offsets, strict=True):
        total = target - offset
        count = 1
        while blocks:
            previous_total, previous_count = blocks[-1]
            if previous_total / previous_count <= total / count:
                break
            blocks.pop()
            total += previous_total
            count += previous_count
        blocks.append((total, count))
    starts = []
    for total, count in blocks:
        starts += [total / count] * count
    return [start + offset for start, offset in zip(starts, offsets, strict=True)]
