"""The charts, as plotly figure dicts made from plain lists, which needs neither plotly nor pandas.

There are two shapes, bars in rows and figures over time, so that `sketch` can draw them all.
"""

import html
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from typing import Any

from dvkit import formatting
from dvkit.views.style import BAND, BLUE, GREY, GRID, MUTED, ORANGE, SKY, VERMILION, layout

Figure = dict[str, Any]
Numbers = Sequence[Any]
Times = Sequence[date]
Wording = Callable[[Any], str]
EXTREME = 100
"""Powers of ten beyond this would overflow an axis."""
FLOAT_NOISE = 1e-13
MAX_CATEGORIES = 8
LONGEST_LABEL = 80


def waterfall(
    sources: Mapping[str, Any], targets: Mapping[str, Any], rejects: Mapping[str, Any], title: str
) -> Figure:
    sides = [
        {name: Decimal(str(each)) for name, each in side.items()} for side in (sources, targets, rejects)
    ]
    source, target, rejected = (sum(side.values()) for side in sides)
    gap = source - target - rejected
    steps: list[tuple[str, Any, str]] = [
        (f"Source: {name}", amount, GREY) for name, amount in sides[0].items()
    ]
    steps += [(f"Set aside: {name}", -amount, ORANGE) for name, amount in sides[2].items()]
    if not math.isclose(source, target + rejected, rel_tol=FLOAT_NOISE):
        steps.append(("Missing" if gap > 0 else "Surplus", -gap, VERMILION))
    steps += [(f"Target: {name}", amount, BLUE) for name, amount in sides[1].items()]
    labels, amounts, colours = zip(*steps, strict=True)
    labels = tuple(label.removesuffix(": ") for label in labels)
    flowing = len(steps) - len(targets)
    bases = [sum(amounts[0 if n < flowing else flowing : n]) for n in range(len(steps))]
    texts = [
        _signed(amount) if len(sources) <= n < flowing else formatting.number(amount)
        for n, amount in enumerate(amounts)
    ]
    return _rows(title, labels, [_bars("", amounts, list(colours), texts) | {"base": _plain(bases)}])


def shares(actual: Mapping[Any, Any], usual: Mapping[Any, Any], title: str, against: str = "Usual") -> Figure:
    """Both hold amounts or shares. The categories that moved most come first."""
    now, before = _as_shares(actual), _as_shares(usual)
    names = sorted(now | before, key=lambda name: -abs(now.get(name, 0) - before.get(name, 0)))
    groups = [[name] for name in names]
    if len(names) > MAX_CATEGORIES + 1:
        groups[MAX_CATEGORIES:] = [names[MAX_CATEGORIES:]]
    labels = [formatting.text(group[0]) if len(group) == 1 else f"{len(group):,} others" for group in groups]
    traces = []
    for name, side, colour in (("Found", now, BLUE), (against, before, GREY)):
        parts = [sum(side.get(each, 0) for each in group) for group in groups]
        traces.append(_bars(name, parts, colour, list(map(formatting.percent, parts))))
    return _rows(title, labels, traces, whole=1)


def causes(found: Sequence[Any], title: str = "Where the deviation lies") -> Figure:
    labels, parts = [formatting.segment(cause.segment) for cause in found], [cause.share for cause in found]
    colours, parts = [VERMILION] * len(parts) + [GREY], [*parts, round(max(0, 1 - sum(parts)), 4)]
    bars = _bars("", parts, colours, list(map(formatting.percent, parts)))
    return _rows(title, [*labels, "Everything else"], [bars], whole=1)


def segments(
    labels: Sequence[str],
    blame: Sequence[float],
    actual: Numbers,
    expected: Numbers,
    worded: Wording,
    title: str,
) -> Figure:
    """The first segments are the causes, and `blame` holds their shares of the deviation."""
    labels = [
        f"{label[: LONGEST_LABEL // 2]} \N{EM DASH} {formatting.percent(blame[n])} of the problem"
        if n < len(blame)
        else label
        for n, label in enumerate(labels)
    ]
    if not expected:
        colours = [VERMILION if n < len(blame) else BLUE for n in range(len(labels))]
        traces = [_bars("", actual, colours, list(map(worded, actual)))]
    else:
        sides = (("Found", actual, BLUE), ("Expected", expected, GREY))
        traces = [_bars(name, each, hue, list(map(worded, each))) for name, each, hue in sides]
    are_shares = worded is formatting.percent and all(
        0 <= (x or 0) <= 1 for each in traces for x in each["x"]
    )
    return _rows(title, labels, traces, whole=1 if are_shares else None)


def differences(missing: int, changed: int, extra: int, title: str) -> Figure:
    counts = [missing, changed, extra]
    bars = _bars("", counts, [VERMILION, ORANGE, SKY], list(map(formatting.number, counts)))
    return _rows(title, ["Missing from the target", "Changed", "Extra in the target"], [bars])


def strays(counts: Mapping[str, int], title: str) -> Figure:
    colours = [VERMILION if kind == "lost" else ORANGE for kind in counts]
    bars = _bars("", list(counts.values()), colours, list(map(formatting.number, counts.values())))
    return _rows(title, [kind.capitalize() for kind in counts], [bars])


def offending(part: float, whole: float, title: str) -> Figure:
    amounts = [part, whole - part]
    texts = [f"{formatting.number(amount)} ({formatting.percent(amount / whole)})" for amount in amounts]
    return _rows(
        title,
        ["Affected", "Fine"],
        [_bars("", amounts, [VERMILION, BLUE], texts)],
        whole if min(amounts) >= 0 else None,
    )


def alarms(counts: Mapping[float, int], judged: int, title: str) -> Figure:
    texts = [f"{count:,} of {judged:,}" for count in counts.values()]
    labels = [f"Sensitivity {sensitivity:g}" for sensitivity in counts]
    return _rows(title, labels, [_bars("", list(counts.values()), BLUE, texts)])


def group_gaps(amounts: Mapping[str, Any], title: str) -> Figure:
    labels, sizes = list(amounts)[:MAX_CATEGORIES], list(amounts.values())[:MAX_CATEGORIES]
    return _rows(title, labels, [_bars("", sizes, _by_sign(sizes), list(map(_signed, sizes)))])


def gaps(times: Times, amounts: Numbers, title: str) -> Figure:
    """The amounts are target less source, so that a loss points down."""
    bars = {"type": "bar", "marker": {"color": _by_sign(amounts)}, **_series("", times, amounts, _signed)}
    return _over_time(title, [bars], rangemode="tozero")


def clean_rows(times: Times, rows: Numbers, title: str) -> Figure:
    """What was examined, where a chart of the faults would be blank."""
    bars = {"type": "bar", "marker": {"color": BLUE}, **_series("", times, rows, formatting.number)}
    return _over_time(title, [bars], rangemode="tozero")


def share_over_time(times: Times, parts: Numbers, limit: float | Numbers | None, title: str) -> Figure:
    """The limit is one tolerance, or each period's own."""
    limits = _plain(limit if isinstance(limit, Sequence) else [limit] * len(times))
    over = (most is not None and (part or 0) > most for part, most in zip(_plain(parts), limits, strict=True))
    colours = [VERMILION if is_over else BLUE for is_over in over]
    traces = [{"type": "bar", "marker": {"color": colours}, **_series("", times, parts, formatting.percent)}]
    if any(limits):
        name = "Limit" if isinstance(limit, Sequence) else f"Tolerance, {formatting.percent(limit or 0)}"
        traces.append(_line(name, times, limits, MUTED, "dash") | {"hoverinfo": "skip"})
    return _over_time(title, traces, rangemode="tozero", tickformat=".2~%")


def trend(
    times: Times, values: Numbers, title: str, expected: Numbers = (), low: Numbers = (), high: Numbers = ()
) -> Figure:
    """A limit that is missing on one side is no limit."""
    values, low, high = (_plain(each) or [None] * len(times) for each in (values, low, high))
    points = list(zip(times, values, low, high, strict=True))
    traces = []
    for banded, stretch in groupby(points, lambda point: None not in point[2:]):
        if banded:
            at, _, lows, highs = zip(*stretch, strict=True)
            band = _line("Expected range", [*at, *at[::-1]], [*highs, *lows[::-1]], BAND)
            traces.append(band | {"fill": "toself", "fillcolor": BAND, "hoverinfo": "skip"})
            traces[-1]["showlegend"] = len(traces) == 1
    if not traces:
        limits = {"Least accepted": low, "Most accepted": high}
        traces = [_line(n, times, each, MUTED, "dash") for n, each in limits.items() if _any(each)]
    if _any(expected):
        traces.append(_line("Expected", times, expected, GREY, "dash"))
    traces.append(_line("Found", times, values, BLUE) | {"showlegend": bool(traces)})
    if len(times) == 1:
        traces[-1] |= {"mode": "markers", "marker": {"color": BLUE, "size": 8}}
    outside = {
        time: value
        for time, value, least, most in points
        if value is not None
        and ((least is not None and value < least) or (most is not None and value > most))
    }
    if outside:
        dots = _series("Outside the range", list(outside), list(outside.values()), formatting.number)
        traces.append(
            {"type": "scatter", "mode": "markers", "marker": {"color": VERMILION, "size": 9}} | dots
        )
    return _over_time(title, traces)


def _rows(title: str, labels: Sequence[str], traces: list[Figure], whole: float | None = None) -> Figure:
    """Where the bars are parts of a `whole`, that is the full width."""
    # Rows are placed by number, since plotly would merge equal labels and read some as dates.
    places = list(range(len(labels)))
    short = [label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…" for label in labels]
    rows = {"tickvals": places, "ticktext": list(map(_text, short)), "autorange": "reversed"}
    hovers = [[f"{_text(a)}: {b}" for a, b in zip(labels, each["text"], strict=True)] for each in traces]
    return {
        "data": [each | {"y": places, "hovertext": tips} for each, tips in zip(traces, hovers, strict=True)],
        "layout": layout(
            _text(title),
            110 + len(labels) * (16 + 18 * len(traces)),
            xaxis={"visible": False} | ({"range": [0, whole]} if whole else {}),
            yaxis=rows | {"automargin": True, "showgrid": False, "zeroline": False, "ticklabelstandoff": 8},
        ),
    }


def _bars(name: str, amounts: Numbers, colour: str | list[str], texts: Sequence[str]) -> Figure:
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "showlegend": bool(name),
        "x": _plain(amounts),
        "marker": {"color": colour},
        "text": list(map(_text, texts)),
        "textposition": ["auto" if amount else "outside" for amount in amounts],
        "cliponaxis": False,
        "hoverinfo": "text",
    }


def _over_time(title: str, traces: list[Figure], **scale: Any) -> Figure:
    yaxis = {"gridcolor": GRID, "zerolinecolor": GREY, "automargin": True, **scale}
    xaxis = {"type": "date", "showgrid": False, "automargin": True}
    return {"data": traces, "layout": layout(_text(title), 320, xaxis=xaxis, yaxis=yaxis)}


def _line(name: str, times: Times, values: Numbers, colour: str, dash: str = "solid") -> Figure:
    line = {"color": colour, "dash": dash, "width": 2 if dash == "solid" else 1.5}
    return {
        "type": "scatter",
        "mode": "lines",
        "line": line,
        **_series(name, times, values, formatting.number),
    }


def _series(name: str, times: Times, values: Numbers, worded: Wording) -> Figure:
    local = [
        formatting.text(time.replace(tzinfo=None) if isinstance(time, datetime) else time) for time in times
    ]
    return {
        "name": name,
        "showlegend": bool(name),
        "x": local,
        "y": (values := _plain(values)),
        "hovertext": [f"{name} {formatting.DASH if v is None else worded(v)}".strip() for v in values],
        "hoverinfo": "x+text",
    }


def _plain(values: Numbers) -> list[float | None]:
    """Strict JSON has no NaN, and plotly leaves a gap for null."""
    figures = (math.nan if value is None else float(value) for value in values)
    return [round(figure, EXTREME) if abs(figure) < 10.0**EXTREME else None for figure in figures]


def _any(values: Numbers) -> bool:
    return any(value is not None for value in _plain(values))


def _as_shares(amounts: Mapping[Any, Any]) -> dict[Any, float]:
    sizes = {name: abs(size or 0) for name, size in zip(amounts, _plain(list(amounts.values())), strict=True)}
    whole = sum(sizes.values()) or 1
    return {name: size / whole for name, size in sizes.items()}


def _by_sign(amounts: Numbers) -> list[str]:
    return [VERMILION if (amount or 0) < 0 else ORANGE for amount in _plain(amounts)]


def _signed(amount: Any) -> str:
    return ("+" if amount > 0 else "\N{MINUS SIGN}" if amount < 0 else "") + formatting.number(abs(amount))


def _text(text: str) -> str:
    """plotly reads some HTML in labels, and LaTeX between dollar signs. SVG allows no control characters."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return html.escape(printable, quote=False).replace("$", "&#36;")
