"""Finds from a time column's type and values which clock reads it."""

import re
from collections.abc import Callable
from datetime import UTC, date, tzinfo
from typing import Any

from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.tables.clock import Clock, Days, EpochTimes, Timestamps
from dvkit.tables.text_times import MixedTimes, TextTimes, has_offset

DAY_FORMATS = {r"\d{8}": "%Y%m%d", r"\d{4}-\d\d-\d\d": "%Y-%m-%d", r"\d{4}/\d\d/\d\d": "%Y/%m/%d"}
ISO_TIMESTAMP = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(?P<offset>Z|[+-]\d\d(:?\d\d)?)?)?"


def clock_for(engine: Engine, column: Column, zone: tzinfo, find: Callable[[str], Any]) -> Clock:
    """`find` gives a value of the column that meets a condition, which tells how times are spelt."""
    if column.temporal and engine.native_times:
        native = Days if column.kind == "date" else Timestamps
        return native(engine, column, UTC if column.zoned else zone)
    if not (column.numeric or column.temporal or column.kind == "text" or column.type == "unknown"):
        raise DvkitError(f"The time column {column.name} holds {column.kind} values, not dates.")
    text = engine.as_text(column.sql)
    plausible = f"{column.sql} >= 19000102" if column.numeric else f"{text} >= '1' AND {text} < '3'"
    example = find(plausible)
    if example is None and (other := find(f"{column.sql} IS NOT NULL AND {text} NOT IN ('', '0', '-1')")):
        example = None if str(other).startswith(("0001", "9999", "-", "1900")) else other
    if example is None:
        # With no time to go by, the table is empty in every window, however it is read.
        return Days(engine, column, zone, "%Y%m%d") if column.numeric else TextTimes(engine, column, zone)
    if not isinstance(example, str) and not isinstance(example, date):
        column = Column.typed(column.name, column.sql, "integer")
        for per_second in (1, 1000, 1_000_000):
            if 1e8 < example / per_second < 2e9:
                return EpochTimes(engine, column, UTC, per_second)
        example = int(example)
    for pattern, day_format in DAY_FORMATS.items():
        if re.fullmatch(pattern, str(example).rstrip()) and column.kind != "timestamp":
            return Days(engine, column, zone, day_format)
    if match := re.fullmatch(ISO_TIMESTAMP, str(example)):
        zoned = bool(match["offset"])
        # One table may have two writers, or have changed its habit.
        if find(f"{'NOT ' * zoned}{has_offset(column)} AND {plausible}") is not None:
            return MixedTimes(engine, column, zone)
        return TextTimes(engine, column, UTC if zoned else zone, offsets=zoned)
    shown = "values" if column.sensitive else f"values such as {str(example)[:40]}"
    raise DvkitError(
        f"The time column {column.name} holds {shown}, which are not dates as dvkit reads them "
        "(2026-03-11, 20260311, an ISO timestamp or Unix time). Make a date of it with derive."
    )
