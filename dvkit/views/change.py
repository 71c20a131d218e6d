"""A change between two periods as a waterfall, and as a card in a notebook."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from dvkit import formatting
from dvkit.analysis.change.contributions import Parts, contributions, without_residue
from dvkit.analysis.change.drivers import REST, Step
from dvkit.errors import DvkitError
from dvkit.query.measure import Key
from dvkit.query.value import MetricValue
from dvkit.runs.change import Change
from dvkit.views.chart_spec import BarChart, BarSeries
from dvkit.views.display import bundle, html
from dvkit.views.markup import render
from dvkit.views.style import BLUE, GREY, SKY, VERMILION, sentence

if TYPE_CHECKING:
    from dvkit.views.plots import Chart

MAX_STEPS = 7
# Steps that span less than this part of the totals would be too thin to see on an axis from zero.
MIN_VISIBLE_SPAN = 0.1

Move = tuple[str, float]
"""A step of a waterfall: its label, and what it adds."""


def waterfall(change: Change, by: str | Sequence[str] | None = None) -> BarChart:
    """From the previous figure to the current one: by some columns, else by cause, else as tells most."""
    if change.difference is None or not math.isfinite(change.difference):
        raise DvkitError(" ".join([f"There is no change to draw. {change.message}.", *change.gaps]))
    if by is not None and not change.evidence.is_explainable:
        raise DvkitError(f"The segments of {change.measure} do not add up. Use to_frame(by=...) instead.")

    title = change.evidence.title
    if by is not None:
        breakdown, parts = change.parts(by)
        steps = _by_value(parts)
        title += f", by {formatting.listed(breakdown.names)}"
    elif change.causes and not change.evidence.ratio:
        steps = list(change.drivers.steps)
    elif change.drivers.by:
        steps = _by_value(change.drivers.margin())
        title += f", by {formatting.listed(change.drivers.by)}"
    else:
        steps = []
    moves = _moves(steps, has_ratio=change.evidence.ratio is not None)
    return _bars(change, moves or [("Change", float(change.difference))], title)


def _by_value(parts: Mapping[Key, Parts]) -> list[Step]:
    return [(", ".join(map(formatting.text, key)), each) for key, each in parts.items()]


def _moves(steps: Sequence[Step], has_ratio: bool) -> list[Move]:
    """The largest steps, and the others as one. A ratio's change of mix is a step of its own."""
    effects = contributions(dict(enumerate(parts for _, parts in steps)))
    moves = [(steps[n][0], without_residue(effect.within)) for n, effect in effects.items()]
    moves = [(label, size) for label, size in moves if size]
    moves.sort(key=lambda move: (move[0] == REST, -abs(move[1])))
    if len(moves) > MAX_STEPS + 1:
        others = moves[MAX_STEPS:]
        moves[MAX_STEPS:] = [(f"{len(others):,} others", math.fsum(size for _, size in others))]
    if not (has_ratio and effects):
        return moves
    mix = without_residue(MetricValue.total([effect.mix for effect in effects.values()]))
    return [("Change of mix", mix), *((f"Within {label}", size) for label, size in moves)]


def _bars(change: Change, moves: Sequence[Move], title: str) -> BarChart:
    sizes = [size for _, size in moves]
    levels = list(accumulate(sizes, initial=float(change.previous)))
    origin = _origin(levels)
    if origin:
        title += f" (bars start at {formatting.number(origin)})"
    if not change.complete:
        title = f"Incomplete data: {title}"
    bars = BarSeries(
        values=[levels[0] - origin, *sizes, float(change.current) - origin],
        colours=[GREY, *(VERMILION if size < 0 else SKY for size in sizes), BLUE],
        texts=[
            formatting.number(change.previous),
            *map(formatting.signed, sizes),
            formatting.number(change.current),
        ],
        starts=[0, *(level - origin for level in levels[:-1]), 0],
    )
    labels = [str(change.against), *(label for label, _ in moves), str(change.period)]
    return BarChart(sentence(title), labels, [bars])


def _origin(levels: Sequence[float]) -> float:
    """Zero or, where the steps are small beside the totals, a round number just short of all levels."""
    span = max(levels) - min(levels)
    nearest = min(levels, key=abs)
    if not 0 < span < MIN_VISIBLE_SPAN * abs(nearest):
        return 0
    unit = 10.0 ** math.floor(math.log10(span))
    return math.copysign(math.floor((abs(nearest) - span) / unit) * unit, nearest)


def plot_change(change: Change, by: str | Sequence[str] | None) -> "Chart":
    from dvkit.views.plots import as_chart

    return as_chart(waterfall(change, by))


def change_bundle(change: Change) -> dict[str, Any]:
    """What a notebook shows."""
    return bundle(change)


@html.register
def _card(change: Change) -> Markup:
    """The change in words, its waterfall, and the segments that moved most."""
    has_difference = change.difference is not None and math.isfinite(change.difference)
    parts = change.drivers.margin() if has_difference else {}
    effects = contributions(parts)
    largest = sorted(effects, key=lambda key: -abs(float(effects[key].total)))[:MAX_STEPS]
    lines = []
    for key in largest:
        figures = {
            str(change.against): formatting.number(parts[key].previous.figure.value),
            str(change.period): formatting.number(parts[key].current.figure.value),
        }
        if change.evidence.ratio:
            figures["mix"] = formatting.signed(without_residue(effects[key].mix))
            figures["within"] = formatting.signed(without_residue(effects[key].within))
        else:
            figures["difference"] = formatting.signed(parts[key].difference.value)
        lines.append({"values": key, "figures": figures})
    return render(
        "change.html",
        change=change,
        headline=sentence(change.message),
        chart=waterfall(change) if has_difference else None,
        lines=lines,
        others=len(parts) - len(lines),
    )
