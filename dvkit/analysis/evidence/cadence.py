"""Tells a table that is filled once a month or week, which windows of days cut at random."""

from dataclasses import replace
from datetime import timedelta
from itertools import compress, pairwise
from statistics import median_low
from typing import Literal

from dvkit.analysis.evidence.base import with_past
from dvkit.analysis.evidence.baseline import BaselineEvidence
from dvkit.analysis.forecast.seasons import WEEK
from dvkit.query.formula import COUNT
from dvkit.tables.window import DAY

DAYS_READ = 130
MIN_DATES = 3
# The last working day of a month comes this long after the one before.
SHORTEST_MONTH = timedelta(days=25)
LONGEST_MONTH = timedelta(days=35)


async def missed_cadence(evidence: BaselineEvidence) -> Literal["month", "week"] | None:
    """How often rows come, if the evidence's periods do not each hold the same number of such loads."""
    period = evidence.period
    rows = evidence.source.rows
    if not rows.window or period.length < DAY:
        return None
    if period.length == DAY:
        past = evidence.past
        dates = list(compress(past.times[-DAYS_READ:], past.rows[-DAYS_READ:].sum(axis=1).tolist()))
    else:
        last_day = replace(period, start=period.end - DAY)
        recent = rows.during(with_past(last_day, DAYS_READ))
        dates = sorted(day for (day,) in await COUNT.over(recent, [DAY]) if day is not None)
    if len(dates) < MIN_DATES:
        return None
    gaps = [later - earlier for earlier, later in pairwise(dates)]
    if min(gaps) >= SHORTEST_MONTH and median_low(gaps) <= LONGEST_MONTH:
        return "month"
    if median_low(gaps) == WEEK and not any(gap % WEEK for gap in gaps) and period.length % WEEK:
        return "week"
    return None
