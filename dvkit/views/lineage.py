"""A lineage as a diagram, and the flow of a pipeline's invariants. Neither needs a script."""

from itertools import pairwise
from secrets import token_hex
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from dvkit.checks.pipeline import Stretch
from dvkit.checks.reconcile import Reconcile
from dvkit.lineage.graph import Lineage, Node, reached
from dvkit.lineage.layout import ROW, Layout, lay_out, route
from dvkit.runs.run import Run
from dvkit.views.markup import render, stylesheet
from dvkit.views.style import STATUS_WORDS

if TYPE_CHECKING:
    from IPython.display import HTML

GAP, LETTER, LONGEST_NAME = 56, 7.3, 34
MAX_AT_A_GLANCE = 30


def status_words(node: Node) -> str:
    return STATUS_WORDS[node.status] if node.status else "Read by a check" if node.checks else "No check"


def page(lineage: Lineage) -> Markup:
    return render("lineage.html", whole_page=True, **_contents(lineage))


def fragment(lineage: Lineage) -> Markup:
    return render("lineage.html", whole_page=False, **_contents(lineage))


def _contents(lineage: Lineage) -> dict[str, Any]:
    troubled = [name for name, node in lineage.tables.items() if node.status in ("fail", "error", "warn")]
    affected = set(reached(troubled, lineage.neighbours()))
    diagrams = {"All linked tables": _diagram(lineage, affected)}
    if troubled and len(lineage.tables) > MAX_AT_A_GLANCE:
        feeders = lineage.neighbours(backward=True)
        near = lineage.only(affected.union(*(feeders[name] for name in troubled)))
        diagrams = {
            "Tables in trouble, what feeds them and what they reach": _diagram(near, affected)
        } | diagrams
    linked = {name for pair in lineage.links for name in pair}
    alone = {name: node for name, node in sorted(lineage.tables.items()) if name not in linked}
    shared = {"lineage": lineage, "words": status_words, "stylesheet": stylesheet()}
    return {"diagrams": diagrams, "alone": alone, **shared}


def _diagram(lineage: Lineage, affected: set[str]) -> dict[str, Any]:
    layout = lay_out(lineage)
    numbers = {
        name: n for n, name in enumerate(layout.columns) if (name, layout.columns[name]) in layout.heights
    }
    widths = [0.0] * (1 + max((layout.columns[name] for name in numbers), default=0))
    for name in numbers:
        column = layout.columns[name]
        widths[column] = max(widths[column], 118, 22 + LETTER * len(_short(name)))
    lefts = [2 + sum(widths[:n]) + n * GAP for n in range(len(widths))]
    boxes = [
        {"name": name, "label": _short(name), "n": n, "node": lineage.tables[name]}
        | {"x": lefts[column], "y": layout.heights[name, column] - 18, "width": widths[column]}
        for name, n in numbers.items()
        for column in [layout.columns[name]]
    ]
    lines = [
        {"ends": (numbers[a], numbers[b]), "link": link, "told": f"{a} to {b}, from {link.origin}"}
        | {"path": _path(a, b, layout, lefts, widths), "affected": a in affected}
        for (a, b), link in lineage.links.items()
    ]
    size = lefts[-1] + widths[-1] + GAP / 2, max(layout.heights.values(), default=0) + ROW / 2
    # Several diagrams in one notebook must not share their styles.
    return {"id": f"dv-{token_hex(4)}", "boxes": boxes, "lines": lines, "size": size}


def _path(a: str, b: str, layout: Layout, lefts: list[float], widths: list[float]) -> str:
    slots = route(a, b, layout.columns)
    path = f"M{lefts[slots[0][1]] + widths[slots[0][1]]:.0f} {layout.heights[slots[0]]:.0f}"
    for here, there in pairwise(slots):
        start, end = lefts[here[1]] + widths[here[1]], lefts[there[1]] - 6
        y0, y1 = layout.heights[here], layout.heights[there]
        path += f"H{start:.0f}C{start + GAP / 2:.0f} {y0:.0f} {end - GAP / 2:.0f} {y1:.0f} {end:.0f} {y1:.0f}"
    return path + "m0 -3l5 3l-5 3z"


def _short(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def flow(run: Run) -> "HTML":
    """For each invariant, how much of it enters each step, leaves it, is set aside and is lost.

    In a run without steps, each reconciliation stands for one.
    """
    from IPython.display import HTML

    kind = Stretch if any(isinstance(result.check, Stretch) for result in run) else Reconcile
    invariants: dict[str, list[dict[str, Any]]] = {}
    for result in run:
        if not isinstance(check := result.check, kind) or result.date != run.date:
            continue
        first, *others = [step.title for step in check.steps] if isinstance(check, Stretch) else [result.name]
        for name in check.measures:
            totals = result.details.get("totals", {}).get(name, {})
            is_wrong = any(row["measure"] == name for row in result.sample)
            status = result.status if is_wrong or result.status not in ("fail", "warn") else "pass"
            label = f"End to end, up to {result.table}" if others else first
            line = {"step": label, "status": status, "is_whole": bool(others), "bars": _bars(totals)}
            invariants.setdefault(name, []).append(line | totals)
    return HTML(str(stylesheet() + render("flow.html", invariants=invariants)))


def _bars(totals: dict[str, Any]) -> list[float]:
    """What arrived, was set aside and is unaccounted for, as percentages of a bar."""
    if totals.get("gap") is None:
        return []
    arrived, rejects, gap = (float(totals[name]) for name in ("target", "rejects", "gap"))
    sizes = [abs(arrived + min(gap, 0)), abs(rejects), abs(gap)]
    return [100 * size / (sum(sizes) or 1) for size in sizes]
