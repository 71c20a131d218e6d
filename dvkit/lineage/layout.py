"""Places the tables of a lineage in columns, so that links run from left to right and seldom cross."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from dvkit.lineage.graph import Lineage, reached

ROW, LANE, SWEEPS = 46, 7, 6
Slot = tuple[str, int]
"""A table and a column. In columns after its own, it is the lane by which its links pass between others."""


@dataclass
class Layout:
    columns: dict[str, int]
    heights: dict[Slot, float]


def lay_out(lineage: Lineage) -> Layout:
    """Tables without links are left out. Groups that have no link between them stand one below the other."""
    later, earlier = lineage.neighbours(), lineage.neighbours(backward=True)
    layout = Layout(_columns(later, earlier), {})
    linked = {name: later[name] + earlier[name] for name in sorted(later) if later[name] or earlier[name]}
    top = 0.0
    for name in linked:
        if (name, layout.columns[name]) not in layout.heights:
            heights = _heights(reached([name], linked), later, layout.columns)
            shift = top + ROW / 2 - min(heights.values())
            layout.heights |= {slot: height + shift for slot, height in heights.items()}
            top = max(heights.values()) + shift + ROW * 0.8
    return layout


def route(earlier: str, later: str, columns: dict[str, int]) -> list[Slot]:
    lanes = range(columns[earlier] + 1, columns[later])
    return [(earlier, columns[earlier]), *((earlier, column) for column in lanes), (later, columns[later])]


def _columns(later: dict[str, list[str]], earlier: dict[str, list[str]]) -> dict[str, int]:
    columns: dict[str, int] = {}
    waiting = {name: len(feeders) for name, feeders in earlier.items()}
    while waiting:
        # SQL may fill tables from each other. Such a circle is opened where the least is missing.
        ready = [name for name in waiting if not waiting[name]] or [min(waiting, key=waiting.__getitem__)]
        for name in ready:
            columns[name] = 1 + max((columns.get(feeder, -1) for feeder in earlier[name]), default=-1)
            del waiting[name]
            for other in waiting.keys() & later[name]:
                waiting[other] -= 1
    for name in (name for name in columns if later[name] and not earlier[name]):
        columns[name] = min(columns[other] for other in later[name]) - 1
    return columns


def _heights(group: list[str], later: dict[str, list[str]], columns: dict[str, int]) -> dict[Slot, float]:
    """Each slot moves, again and again, towards the middle of its neighbours on one side."""
    sides: dict[Slot, tuple[set[Slot], set[Slot]]] = {(n, columns[n]): (set(), set()) for n in group}
    for left, right in (pair for a in group for b in later[a] for pair in pairwise(route(a, b, columns))):
        sides.setdefault(left, (set(), set()))[1].add(right)
        sides.setdefault(right, (set(), set()))[0].add(left)
    stacks: dict[int, list[Slot]] = {}
    for slot in sorted(sides, key=lambda slot: slot[1]):
        stacks.setdefault(slot[1], []).append(slot)
    heights = dict.fromkeys(sides, 0.0)

    def wish(slot: Slot, side: int) -> float:
        # A dimension that many tables share must not pull them all out of their own neighbourhoods.
        near = sorted(sides[slot][side]) or [slot]
        return fmean(
            [heights[each] for each in near], [(len(sides[each][1 - side]) or 1) ** -2 for each in near]
        )

    for sweep in range(2 * SWEEPS + 1):
        for stack in list(stacks.values())[:: -1 if sweep % 2 else 1]:
            wishes = {slot: wish(slot, sweep % 2) for slot in stack}
            stack.sort(key=wishes.__getitem__)
            sizes = [ROW if columns[name] == column else LANE for name, column in stack]
            heights.update(zip(stack, _apart([wishes[slot] for slot in stack], sizes), strict=True))
    return heights


def _apart(wishes: list[float], sizes: list[int]) -> list[float]:
    """The places nearest to the wishes at which nothing overlaps: those that collide move as one block."""
    offsets = [0.0]
    for above, below in pairwise(sizes):
        offsets.append(offsets[-1] + (above + below) / 2)
    blocks: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        total, count = wish - offset, 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            last = blocks.pop()
            total, count = total + last[0], count + last[1]
        blocks.append((total, count))
    starts = (total / count for total, count in blocks for _ in range(count))
    return [start + offset for start, offset in zip(starts, offsets, strict=True)]
