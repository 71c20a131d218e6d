"""Makes one group's value equal on all sides of a gap, where they store it in different types."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import partial
from typing import Any

from dvkit.engines.column import SINGLE_EPSILON
from dvkit.tables.rows import HOUR, Dimension, Rows

Spelling = Callable[[Any], Any]


def spellings(sides: Sequence[Rows], dimension: Dimension) -> list[Spelling | None]:
    """For each side, the way from its value to the common one; None where they are alike already."""
    if isinstance(dimension, str) and dimension != HOUR and (common := _Common(sides, dimension)).is_needed:
        return [partial(common.spelt, rows) for rows in sides]
    return [None] * len(sides)


class _Common:
    def __init__(self, sides: Sequence[Rows], name: str) -> None:
        columns = [rows.relation.columns.get(name) or rows.column(name) for rows in sides]
        self.kinds = {column.kind for column in columns}
        self.zone = sides[0].relation.catalogue.zone
        self.plain_zones = {rows.relation.zone for rows, c in zip(sides, columns, strict=True) if not c.zoned}
        self.single = any(column.epsilon == SINGLE_EPSILON for column in columns)
        self.numeric = any(column.numeric for column in columns)
        digits = {c.scale or 0 for c in columns if c.kind == "timestamp"}
        self.tick = 10 ** (6 - min([6, *digits]))
        self.is_needed = (
            len({(c.kind, c.zoned) for c in columns}) > 1
            or "float" in self.kinds
            or ("timestamp" in self.kinds and max(len(digits), len(self.plain_zones)) > 1)
        )

    def spelt(self, rows: Rows, value: Any) -> Any:
        if isinstance(value, str) and self.kinds & {"date", "timestamp"}:
            with suppress(ValueError):
                value = datetime.fromisoformat(value)
        if isinstance(value, datetime):
            # Against days, a plain midnight is that day in any zone.
            by_instant = self.kinds <= {"timestamp", "text"}
            value = self._moment(rows.relation.instant(value) if by_instant else value)
        if isinstance(value, date) and not isinstance(value, datetime) and self.numeric:
            value = int(f"{value:%Y%m%d}")
        elif isinstance(value, float):
            value = self._number(value)
        if value is None or "text" not in self.kinds:
            return value
        return str(value).lower() if isinstance(value, bool) else str(value)

    def _moment(self, moment: datetime) -> date:
        """By the clock on the wall. An hour that comes twice is kept apart, if every side can tell which."""
        moment = moment.replace(microsecond=moment.microsecond // self.tick * self.tick)
        # A placeholder in the year 1 or 9999 may have no place in another zone.
        with suppress(OverflowError):
            moment = moment.astimezone(self.zone) if moment.tzinfo else moment
        if moment.fold and not any(moment.astimezone(zone).fold for zone in self.plain_zones):
            return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()))
        return moment.date() if moment.time() == time() else moment.replace(tzinfo=None)

    def _number(self, number: float) -> Any:
        if math.isnan(number):
            # Only the very same NaN is found again in a dict.
            return math.nan
        number = float(f"{number:.7g}") if self.single and not number.is_integer() else number
        return int(number) if number.is_integer() else Decimal(repr(number))
