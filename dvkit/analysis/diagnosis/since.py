"""Since when a figure has been off: marks each earlier period as good or bad, and words the pattern."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress
from statistics import median

from dvkit import formatting
from dvkit.analysis.diagnosis.remarks import Age, Remark
from dvkit.analysis.evidence.base import Cell, Evidence, periods_affordable
from dvkit.errors import DvkitError
from dvkit.tables.layers import Join
from dvkit.tables.window import DAY, Window

Timeline = Mapping[datetime, Cell]

# Without limits of its own, a period is bad once it has gone this part of the way from usual to today,
MIN_PART_OF_TODAY = 1 / 4
# and further than this many times the usual variation.
MIN_VARIATIONS = 6
# Today must be this many times as far off as usual, or all periods count as bad.
MIN_CONTRAST = 1.5
# A fault "comes and goes" if more than this part of the periods before its latest onset were bad.
MAX_BAD_BEFORE_ONSET = 1 / 4


async def fetch_timeline(evidence: Evidence | None, rows: int) -> Timeline:
    """As many periods as can be afforded, where each has about so many rows. Empty if there is no past."""
    if not evidence:
        return {}
    if evidence.knows_past:
        return await evidence.timeline()
    window = evidence.window
    if not window or window.by_load_time:
        return {}
    if evidence.periods_ahead:
        evidence = evidence.during(window.earlier(-evidence.periods_ahead))
    try:
        return await evidence.timeline(periods_affordable(rows) + evidence.periods_ahead)
    except DvkitError:  # An unreadable past is no reason to keep quiet about today.
        return {}


@dataclass(frozen=True)
class _MarkedPeriods:
    """The periods up to the judged one, oldest first, each marked as bad or not."""

    window: Window
    starts: list[datetime]
    cells: list[Cell]
    deviations: list[float]
    bad: list[bool]
    has_limits: bool
    parent: str | None
    """The table in which the rows' keys are looked up, if the check is about those."""

    @property
    def unit(self) -> str:
        return self.window.unit

    @property
    def bad_starts(self) -> frozenset[datetime]:
        return frozenset(compress(self.starts, self.bad))

    def old(self, sentence: str) -> Remark:
        """A remark which says that earlier periods have the fault too."""
        unless = f"{self.parent} has lost keys" if self.parent else "earlier rows have been changed"
        return Remark((sentence,), ages=(Age(sentence, "old", self.bad_starts, unless),))


def since_when(evidence: Evidence, timeline: Timeline, any_miss: bool = False) -> Remark:
    """When the fault began. With `any_miss`, a period is bad however little it is off."""
    periods = _mark_periods(evidence, timeline, any_miss)
    if not periods:
        return Remark()
    if all(periods.bad):
        return _always_bad(periods)

    from dvkit.analysis.onset import onset

    began = onset(periods.deviations, periods.bad)
    if not began:
        return Remark()
    if sum(periods.bad[: began.index]) > max(MAX_BAD_BEFORE_ONSET * began.index, 1):
        how_often = f"{sum(periods.bad)} of the last {len(periods.bad)} {periods.unit}s"
        return periods.old(f"It comes and goes: {how_often} had it.")
    start = periods.starts[began.index]
    remark = _describe_onset(periods, start, is_drift=began.shape == "drift")
    return replace(remark, details={"began": start, "onset": began.shape})


def _mark_periods(evidence: Evidence, timeline: Timeline, any_miss: bool) -> _MarkedPeriods | None:
    """None unless the timeline has the judged period and an earlier one."""
    window = evidence.window
    if not window:
        return None
    now = window.start.replace(tzinfo=None)
    has_limits = now in timeline and not math.isnan(timeline[now].high)
    starts = [start for start in timeline if start <= now]
    if has_limits:
        starts = [start for start in starts if not math.isnan(timeline[start].high)]
    if len(starts) < 2 or starts[-1] != now:
        return None

    cells = [timeline[start] for start in starts]
    if any_miss:
        bad = [bool(cell.miss) for cell in cells]
        deviations = [float(is_bad) for is_bad in bad]
    elif has_limits:
        deviations = [(cell.actual - cell.expected) / (abs(cell.expected) or 1) for cell in cells]
        bad = [cell.outside for cell in cells]
    else:
        deviations = [cell.miss / abs(cell.size) if cell.size else math.nan for cell in cells]
        bad = _resemble_today(deviations)
    lookups = [step for step in evidence.sides[0].steps if isinstance(step, Join) and step.only_marks]
    parent = lookups[0].parent.name if lookups else None
    return _MarkedPeriods(window, starts, cells, deviations, bad, has_limits, parent)


def _resemble_today(deviations: Sequence[float]) -> list[bool]:
    """Which deviations count as bad, where there are no limits. The last is today's."""
    *earlier, today = (abs(deviation) for deviation in deviations)
    known = sorted(deviation for deviation in earlier if not math.isnan(deviation))
    if not known or not today > 0:
        return [False] * len(deviations)
    calmer_half = known[: (len(known) + 1) // 2]
    usual = median(calmer_half)
    if today < MIN_CONTRAST * usual and known[0] < today / 10:
        # The trouble has lasted for most of the timeline, so only the calmest period is usual.
        usual = known[0]
    if today < MIN_CONTRAST * usual:
        return [True] * len(deviations)
    # Where the calm periods vary, the threshold lies higher, though at most half way to today.
    rise = today - usual
    noise = MIN_VARIATIONS * (calmer_half[-1] - usual)
    threshold = usual + max(MIN_PART_OF_TODAY * rise, min(noise, rise / 2))
    return [abs(deviation) > threshold for deviation in deviations]


def _always_bad(periods: _MarkedPeriods) -> Remark:
    earlier = len(periods.bad) - 1
    which = f"the {periods.unit}" if earlier == 1 else f"each of the {earlier} {periods.unit}s"
    if periods.parent:
        # Earlier rows can only be compared with the keys that are there now.
        return periods.old(f"Either {periods.parent} has lost keys, or it is old: {which} before has it too.")
    return periods.old(f"It is not new: {which} before had it too.")


def _describe_onset(periods: _MarkedPeriods, start: datetime, is_drift: bool) -> Remark:
    window = periods.window
    now = periods.starts[-1]
    when = formatting.text(start) if window.whole_days else f"{start:%Y-%m-%d %H:%M}"
    if is_drift:
        return periods.old(f"It has been growing since {when}.")
    duration = window.periods_since(start) + 1
    if duration > 1:
        return periods.old(f"It began suddenly on {when}, and has lasted {duration} {periods.unit}s.")
    if window.step == DAY and {now - 7 * DAY, now - 14 * DAY} <= periods.bad_starts:
        return periods.old("It comes back each week: the same weekday had it in the two weeks before.")
    is_usually_clean = not median(abs(cell.miss) for cell in periods.cells)
    if not periods.has_limits and periods.cells[-2].miss and is_usually_clean:
        return Remark((f"It has jumped: the {periods.unit} before had far less of it.",))
    sentence = f"It is new: the {periods.unit} before did not have it."
    return Remark((sentence,), ages=(Age(sentence, "new"),))
