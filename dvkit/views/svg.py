"""Renders a chart spec as SVG, which needs no script and weighs a few kilobytes.

`chart` gives HTML that stretches to the width of the page. `document` gives an image of a fixed width, from
which the mail's PNG is made.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence

from markupsafe import Markup, escape

from dvkit.views.chart_layout import Area, Box, ChartLayout, Dot, Label, Line, Mark, Point, lay_out
from dvkit.views.chart_spec import ChartSpec
from dvkit.views.style import FONT, INK, MUTED

NAMESPACE = "http://www.w3.org/2000/svg"
# The width in which lines and areas are drawn before they are stretched to the page.
VIEW_BOX_WIDTH = 1000

_DATA_URL = "data:image/svg+xml;base64,"
_INLINE_CHART = re.compile(
    r'<svg width="100%" height="(\d+)" role="img" aria-label="([^"]*)".*?</svg>(?=</figure>)', re.S
)
_IMAGE_CHART = re.compile(rf'(?<=</figcaption>)<img [^>]*src="{re.escape(_DATA_URL)}([^"]*)">')
_LEGEND_ENTRY = Markup(
    '<span style="white-space:nowrap;margin-right:10px"><span style="color:{}">■</span> {}</span>'
)
_FIGURE = Markup(
    '<figure class="dv-chart" style="margin:0;font:12px/1.5 {font};color:{muted};background:#fff">'
    '<figcaption style="margin-bottom:4px"><b style="display:block;font-size:13px;color:{ink}">{title}</b>'
    "{legend}</figcaption>{svg}</figure>"
)


def chart(spec: ChartSpec) -> Markup:
    """An HTML figure with a title, a legend and inline SVG. It carries its own styles."""
    layout = lay_out(spec)
    legend = Markup(" ").join(_LEGEND_ENTRY.format(colour, name) for name, colour in layout.legend)
    elements = "".join(_element(mark, layout.height, None) for mark in layout.marks)
    svg = Markup(
        f'<svg width="100%" height="{layout.height}" role="img" aria-label="{escape(layout.title)}" '
        f'xmlns="{NAMESPACE}" style="display:block;font:12px {FONT}">{elements}</svg>'
    )
    return _FIGURE.format(font=FONT, muted=MUTED, ink=INK, title=layout.title, legend=legend, svg=svg)


def document(layout: ChartLayout, width: int, font: str) -> str:
    """The marks alone, as an SVG file that is `width` pixels wide."""
    elements = "".join(_element(mark, layout.height, width) for mark in layout.marks)
    return (
        f'<svg xmlns="{NAMESPACE}" width="{width}" height="{layout.height}" '
        f'font-family="{font}" font-size="12">{elements}</svg>'
    )


def as_images(html: str) -> str:
    """Turn inline charts into `img` elements, since JupyterLab strips SVG from an untrusted notebook."""

    def image(match: re.Match[str]) -> str:
        height, title = match.groups()
        source = b64encode(match[0].encode()).decode()
        return f'<img style="width:100%;height:{height}px" alt="{title}" src="{_DATA_URL}{source}">'

    return _INLINE_CHART.sub(image, html)


def inlined(html: str) -> str:
    """The reverse of `as_images`, for pages, since only inline charts show tooltips."""
    return _IMAGE_CHART.sub(lambda match: b64decode(match[1]).decode(), html)


def _element(mark: Mark, height: int, fixed_width: int | None) -> str:
    match mark:
        case Box(x0, y0, x1, y1, colour, tooltip):
            position = f'x="{x0:.2%}" y="{y0:.1f}" width="{x1 - x0:.2%}" height="{y1 - y0:.1f}"'
            title = f"<title>{escape(tooltip)}</title>" if tooltip else ""
            return f'<rect {position} fill="{colour or "transparent"}">{title}</rect>'
        case Dot(x, y, colour, radius):
            return f'<circle cx="{x:.2%}" cy="{y:.1f}" r="{radius}" fill="{colour}"/>'
        case Label(x, y, text, anchor, colour):
            position = f'x="{x:.2%}" y="{y:.1f}" text-anchor="{anchor}"'
            return f'<text {position} fill="{colour}">{escape(text)}</text>'
        case Area(points, colour):
            return _polyline(points, f'fill="{colour}" fill-opacity=".85"', height, fixed_width)
        case Line(points, colour, width, dashed):
            stroke = f'fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round"'
            if dashed:
                stroke += ' stroke-dasharray="5 4"'
            return _polyline(points, stroke, height, fixed_width)


def _polyline(points: Sequence[Point], paint: str, height: int, fixed_width: int | None) -> str:
    width = fixed_width or VIEW_BOX_WIDTH
    path = " ".join(f"{x * width:.1f},{y:.1f}" for x, y in points)
    if fixed_width:
        return f'<polyline points="{path}" {paint}/>'
    # Points cannot be percentages, so they get a nested SVG element that stretches.
    return (
        f'<svg viewBox="0 0 {width} {height}" preserveAspectRatio="none">'
        f'<polyline points="{path}" {paint} vector-effect="non-scaling-stroke"/></svg>'
    )
