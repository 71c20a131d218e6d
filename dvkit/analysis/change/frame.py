"""A change by segment, as the DataFrame that `change.to_frame` gives."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from dvkit.analysis.change.contributions import Parts, contributions, weight, without_residue
from dvkit.errors import DvkitError
from dvkit.query.breakdown import Breakdown, frame_column
from dvkit.query.measure import Key

COLUMNS = ["previous", "current", "difference", "change"]
RATIO_COLUMNS = ["previous_weight", "current_weight", "mix", "within", "contribution"]


def change_frame(breakdown: Breakdown, parts: Mapping[Key, Parts], has_ratio: bool) -> pd.DataFrame:
    """A line for each segment, the one that adds or takes most first."""
    lines = {key: _figures(each) for key, each in parts.items()}
    if has_ratio:
        whole = Parts.total(list(parts.values()))
        for key, effect in contributions(parts).items():
            lines[key] |= {
                "previous_weight": float(weight(parts[key].previous, whole.previous)),
                "current_weight": float(weight(parts[key].current, whole.current)),
                "mix": without_residue(effect.mix),
                "within": without_residue(effect.within),
                "contribution": without_residue(effect.total),
            }
    ranked_by = "contribution" if has_ratio else "difference"
    keys = sorted(lines, key=lambda key: -abs(lines[key].get(ranked_by) or 0))

    columns = breakdown.columns(keys)
    for name in COLUMNS + RATIO_COLUMNS if has_ratio else COLUMNS:
        if name in columns:
            raise DvkitError(f"The frame has its own column {name}. Give yours another name with derive.")
        columns[name] = frame_column([lines[key].get(name) for key in keys])
    return pd.DataFrame(columns)


def _figures(parts: Parts) -> dict[str, Any]:
    previous = parts.previous.figure
    return {
        "previous": previous.value,
        "current": parts.current.figure.value,
        "difference": parts.difference.value,
        "change": float(parts.difference) / (abs(float(previous)) or math.nan),
    }
