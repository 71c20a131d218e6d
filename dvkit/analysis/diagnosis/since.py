"""Since when a figure has been off."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from itertools import compress
from statistics import median

from dvkit import formatting
from dvkit.analysis.diagnosis.remarks import Age, Remark
from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.tables.layers import Join
from dvkit.tables.window import DAY

# Without limits of its own, a period is bad once it has gone this part of the way from usual to today.
ONSET = 1 / 4
STANDS_OUT = 1.5
WOBBLES = 6


def since_when(evidence: Evidence, line: Mapping[datetime, Cell], any_miss: bool = False) -> Remark:
    """From a timeline that reaches the window. With `any_miss`, a period is bad however little it is off."""
    if not (window := evidence.window):
        return Remark()
    now = window.start.replace(tzinfo=None)
    limited = now in line and not math.isnan(line[now].high)
    starts = [start for start in line if start <= now and not (limited and math.isnan(line[start].high))]
    if len(starts) < 2 or starts[-1] != now:
        return Remark()
    cells, unit = [line[start] for start in starts], "day" if window.length == DAY else "period"
    if any_miss:
        bad = [bool(cell.miss) for cell in cells]
        deviations = list(map(float, bad))
    elif not limited:
        deviations = [cell.miss / abs(cell.size) if cell.size else math.nan for cell in cells]
        bad = _bad(deviations)
    else:
        deviations = [(cell.actual - cell.expected) / (abs(cell.expected) or 1) for cell in cells]
        bad = [cell.outside for cell in cells]
    far = next((s.far.name for s in evidence.sides[0].steps if isinstance(s, Join) and s.only_marks), None)

    unless = f"{far} has lost keys" if far else "earlier rows have been changed"

    def old(sentence: str) -> Remark:
        return Remark((sentence,), ages=(Age(sentence, "old", frozenset(compress(starts, bad)), unless),))

    if all(bad):
        before = f"the {unit}" if len(bad) == 2 else f"each of the {len(bad) - 1} {unit}s"
        if far:
            # Earlier rows can only be held against the keys that are there now.
            return old(f"Either {far} has lost keys, or it is old: {before} before has it too.")
        return old(f"It is not new: {before} before had it too.")

    from dvkit.analysis.onset import onset

    if not (began := onset(deviations, bad)):
        return Remark()
    if sum(bad[: began.index]) > max(ONSET * began.index, 1):
        return old(f"It comes and goes: {sum(bad)} of the last {len(bad)} {unit}s had it.")
    start, lasted = starts[began.index], (now - starts[began.index]) // window.length + 1
    when = formatting.text(start) if window.whole_days else f"{start:%Y-%m-%d %H:%M}"
    if began.shape == "drift":
        remark = old(f"It has been growing since {when}.")
    elif lasted > 1:
        remark = old(f"It began suddenly on {when}, and has lasted {lasted} {unit}s.")
    elif window.length == DAY and {now - 7 * DAY, now - 14 * DAY} <= set(compress(starts, bad)):
        remark = old("It comes back each week: the same weekday had it in the two weeks before.")
    elif not limited and cells[-2].miss and not median(abs(cell.miss) for cell in cells):
        remark = Remark((f"It has jumped: the {unit} before had far less of it.",))
    else:
        sentence = f"It is new: the {unit} before did not have it."
        remark = Remark((sentence,), ages=(Age(sentence, "new"),))
    return replace(remark, details={"began": start, "onset": began.shape})


def _bad(deviations: list[float]) -> list[bool]:
    *earlier, today = (abs(each) for each in deviations)
    known = sorted(each for each in earlier if not math.isnan(each))
    if not known or not today > 0:
        return [False] * len(deviations)
    # The calmer half stands for what is usual, unless the trouble has lasted longer than that.
    usual = median(known[: (len(known) + 1) // 2])
    if today < STANDS_OUT * usual and known[0] < today / 10:
        usual = known[0]
    if today < STANDS_OUT * usual:
        return [True] * len(deviations)
    # Where the calm periods wobble, the line lies higher, though at most half way.
    wobble = WOBBLES * (known[(len(known) - 1) // 2] - usual)
    line = usual + max(ONSET * (today - usual), min(wobble, (today - usual) / 2))
    return [abs(each) > line for each in deviations]
