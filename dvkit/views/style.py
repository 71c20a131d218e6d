"""The colours, font and wording that all views share.

The hues are Okabe and Ito's, which colour-blind readers can tell apart.
"""

import re

BLUE = "#0072b2"
SKY = "#56b4e9"
ORANGE = "#e69f00"
VERMILION = "#d55e00"
PURPLE = "#cc79a7"
GREY = "#aab3be"
PALETTE = (BLUE, ORANGE, SKY, VERMILION, PURPLE, GREY)
TRACK = "#f3f5f7"
BAND = "#dcebf5"
GRID = "#e6e9ee"
INK = "#1c2530"
MUTED = "#5b6673"
FONT = "system-ui, -apple-system, Segoe UI, Roboto, Helvetica, Arial, sans-serif"

STATUS_WORDS = {
    "error": "Could not run",
    "fail": "Failed",
    "warn": "Warning",
    "pending": "Waiting for data",
    "pass": "Passed",
    "skip": "Not judged",
}
# Dark enough to be read as text on white, and to carry white text.
STATUS_COLOURS = {
    "error": "#8a3a78",
    "fail": "#b8400a",
    "warn": "#8a6100",
    "pending": "#00659e",
    "pass": "#00755a",
    "skip": MUTED,
}
# For a table that inherits a failure.
AFFECTED_COLOUR = "#a85400"

MAX_LABEL_LENGTH = 80
MAX_HEAT = 0.6


def sentence(text: str) -> str:
    """The text with a capital, unless it starts with a name such as `geography_key` or `sum(amount)`."""
    return re.sub(r"^[a-z]{2,}(?= )", lambda word: word[0].capitalize(), text)


def short_label(label: str, most: int = MAX_LABEL_LENGTH) -> str:
    """The label of a chart's row, cut short if it is very long."""
    if len(label) <= most:
        return label
    return label[: most - 1] + "…"


def printable(text: str) -> str:
    """The text with spaces for control characters, which SVG does not allow."""
    return "".join(character if character.isprintable() else " " for character in text)


def heat_colour(shade: float) -> str:
    """From vermilion at -1 through white to blue at 1. All are light enough to carry dark text."""
    hue = bytes.fromhex((BLUE if shade > 0 else VERMILION).removeprefix("#"))
    strength = MAX_HEAT * abs(shade)
    return "#" + bytes(round(255 + (channel - 255) * strength) for channel in hue).hex()
