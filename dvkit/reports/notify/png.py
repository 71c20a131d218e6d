"""Paints a chart as a PNG, since mail programs show neither script nor SVG."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import pairwise
from math import dist

from PIL import Image, ImageDraw, ImageFont

from dvkit.views.figures import Figure
from dvkit.views.sketch import Area, Box, Dot, Label, Line, Mark, Point, sketch

WIDTH = 440
"""Narrower than the mail, so that its type can still be read when a phone shrinks it."""
SCALE = 2
"""Pixels for each one on the page, so that the chart is sharp on a phone."""
FONTS = ("arial.ttf", "Arial.ttf", "LiberationSans-Regular.ttf", "DejaVuSans.ttf")
DASH, GAP = 5 * SCALE, 4 * SCALE
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_NO_CHARACTER = "\U0010fffd"


@dataclass(frozen=True)
class Picture:
    """The title and legend are left to the mail's text, where they show even if pictures are blocked."""

    title: str
    legend: list[tuple[str, str]]
    height: int
    png: bytes
    footnotes: list[str]
    """Labels in a script that the font lacks. The picture has their numbers, from [1]."""


def paint(figure: Figure) -> Picture:
    drawn = sketch(figure)
    canvas = _Canvas(drawn.height)
    for mark in drawn.marks:
        canvas.add(mark)
    png = BytesIO()
    canvas.image.save(png, "PNG", compress_level=3)
    return Picture(drawn.title, drawn.legend, drawn.height, png.getvalue(), canvas.footnotes)


class _Canvas:
    def __init__(self, height: int) -> None:
        self.image = Image.new("RGB", (WIDTH * SCALE, max(height, 1) * SCALE), "white")
        self.draw = ImageDraw.Draw(self.image)
        self.footnotes: list[str] = []

    def add(self, mark: Mark) -> None:
        match mark:
            case Box(x0, y0, x1, y1, colour) if colour:
                self.draw.rectangle([_at((x0, y0)), _at((x1, y1))], colour)
            case Area(points, colour) if len(points) > 2:
                self.draw.polygon(list(map(_at, points)), colour)
            case Dot(x, y, colour, radius):
                self.draw.circle(_at((x, y)), radius * SCALE, colour)
            case Line(points, colour, width, dashed):
                line = list(map(_at, points))
                for stroke in _dashes(line) if dashed else [line]:
                    self.draw.line(stroke, colour, round(width * SCALE), joint="curve")
            case Label(x, y, text, anchor, colour):
                self.draw.text(_at((x, y)), self._legible(text), colour, _font(), _ANCHORS[anchor])

    def _legible(self, text: str) -> str:
        text = " ".join(text.split()).replace("\N{MINUS SIGN}", "-")
        if all(map(_has_glyph, text)) and _font().getlength(text) < WIDTH * SCALE * 0.6:
            return text
        self.footnotes.append(text)
        return f"[{len(self.footnotes)}]"


def _at(point: Point) -> Point:
    return point[0] * (WIDTH * SCALE - 1), point[1] * SCALE


def _dashes(line: list[Point]) -> list[list[Point]]:
    dashes: list[list[Point]] = []
    travelled = 0
    for (x0, y0), (x1, y1) in pairwise(line):
        steps = max(1, round(dist((x0, y0), (x1, y1))))
        for step in range(steps):
            if (phase := (travelled + step) % (DASH + GAP)) == 0:
                dashes.append([])
            if phase < DASH:
                dashes[-1].append((x0 + (x1 - x0) * step / steps, y0 + (y1 - y0) * step / steps))
        travelled += steps
    return dashes


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font is always there, but has little beyond ASCII."""
    for name in FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, 12 * SCALE)
    return ImageFont.load_default(12 * SCALE)


@cache
def _has_glyph(character: str) -> bool:
    # Right-to-left and Indic scripts need a layout engine that Pillow may have been built without.
    if character.isascii() or "\u0590" <= character <= "\u109f":
        return character.isascii()
    return bytes(_font().getmask(character)) != bytes(_font().getmask(_NO_CHARACTER))
