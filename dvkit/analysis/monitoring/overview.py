"""A grid of columns by periods that shows what changed when."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from dvkit.analysis.monitoring.problems import ROWS, Watch
from dvkit.analysis.monitoring.scoring import largest_by_group, numbered

State = Literal["unjudged", "usual", "near", "affected", "problem"]
PERIODS_SHOWN = 28
MAX_LINES = 40
# From this score on, a column is shown as near its limit.
NEAR = 0.75


@dataclass(frozen=True)
class Overview:
    times: list[datetime]
    lines: dict[str, list[State]]
    """For the rows as a whole and for each column, the state in each period."""
    left_out: int
    """How many calmer columns a wide table has besides."""


def overview_of(watch: Watch) -> Overview:
    scoring = watch.scoring
    signals = map(scoring.signal_of, range(scoring.volume_channel + 1))
    names = [signal.column.name if signal and signal.column else ROWS for signal in signals]
    periods = range(len(scoring.times))[-PERIODS_SHOWN:]
    scores = largest_by_group(watch.scores[periods], numbered(names))
    lines = {
        name: [_state_of(score) for score in line]
        for name, line in zip(dict.fromkeys(names), scores.T.tolist(), strict=True)
    }
    for position, period in enumerate(periods):
        problems = watch.failing(period)
        for name in (name for problem in problems for name in watch.columns_of(problem)):
            lines[name][position] = "affected"
        for problem in problems:
            lines[problem.name][position] = "problem"

    def calmness(name: str) -> list[bool]:
        return [name != ROWS, *(state not in lines[name] for state in ("problem", "affected", "near"))]

    shown = set(sorted(lines, key=calmness)[:MAX_LINES])
    kept = {name: line for name, line in lines.items() if name in shown}
    return Overview([scoring.times[period] for period in periods], kept, len(lines) - len(kept))


def _state_of(score: float) -> State:
    if np.isnan(score):
        return "unjudged"
    return "near" if score >= NEAR else "usual"
