"""Converts a chart's SVG to a PNG, since mail programs show neither script nor SVG."""

import re
from dataclasses import dataclass, replace

import font_roboto
import resvg_py

from dvkit.views import svg
from dvkit.views.chart_layout import Label, Mark, lay_out
from dvkit.views.chart_spec import ChartSpec

WIDTH = 440
"""Narrower than the mail, so that its text can still be read when a phone shrinks it."""
SCALE = 2
"""Pixels for each one on the page, so that the chart is sharp on a phone."""
# The font is a dependency, since a server may have none.
FONT = "Roboto"
# It has Latin, Greek, Cyrillic, punctuation, currency signs and the minus sign.
_NOT_IN_FONT = re.compile(
    "[^ -\u0377\u0386-\u03ce\u0400-\u052f\u1e00-\u1eff\u2010-\u2027\u20a0-\u20be\u2212]"
)


@dataclass(frozen=True)
class Picture:
    """The title and legend are left to the mail's text, where they show even if pictures are blocked."""

    title: str
    legend: list[tuple[str, str]]
    height: int
    png: bytes
    footnotes: list[str]
    """Labels in a script that the font lacks. The picture has their numbers, from [1]."""


def paint(spec: ChartSpec) -> Picture:
    layout = lay_out(spec)
    footnotes = []
    marks: list[Mark] = []
    for mark in layout.marks:
        if isinstance(mark, Label) and _NOT_IN_FONT.search(mark.text):
            footnotes.append(mark.text)
            marks.append(replace(mark, text=f"[{len(footnotes)}]"))
        else:
            marks.append(mark)

    png = resvg_py.svg_to_bytes(
        svg_string=svg.document(replace(layout, marks=marks), WIDTH, FONT),
        background="white",
        zoom=SCALE,
        skip_system_fonts=True,
        font_files=[font_roboto.font_files[FONT]],
    )
    return Picture(layout.title, layout.legend, layout.height, png, footnotes)
