"""Lines up the groups of a reconciliation whose sides store one value in different ways."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

from dvkit.query.measure import Key
from dvkit.tables.equality import TIMES, Pair
from dvkit.tables.local_keys import canonical_keys, to_copy
from dvkit.tables.rows import HOUR, Dimension, Rows


class SharedGroups:
    """The dimensions by which all sides are grouped."""

    def __init__(self, sides: Sequence[Rows], by: Sequence[Dimension]) -> None:
        self._dimensions = [_SharedDimension(sides, dimension) for dimension in by]

    def by(self, side: int) -> list[Dimension]:
        """What this side is grouped by."""
        return [dimension.names[side] for dimension in self._dimensions]

    def shared_keys(self, found: Sequence[Collection[Key]]) -> Sequence[Collection[Key]]:
        """Each side's keys in their order, changed so that equal groups have one key."""
        for n, dimension in enumerate(self._dimensions):
            if not dimension.alike:
                labels = dimension.labels([{key[n] for key in keys} for keys in found])
                found = [
                    [(*key[:n], own[key[n]], *key[n + 1 :]) for key in keys]
                    for keys, own in zip(found, labels, strict=True)
                ]
        return found


class _SharedDimension:
    """One column, or stretch of time, by which all sides are grouped."""

    def __init__(self, sides: Sequence[Rows], dimension: Dimension) -> None:
        self.names = [dimension] * len(sides)
        """What each side is grouped by."""
        self._pair: Pair | None = None
        self._zone = sides[0].relation.catalogue.zone
        if isinstance(dimension, str) and dimension != HOUR:
            columns = [rows.relation.columns.get(dimension) or rows.column(dimension) for rows in sides]
            self._pair = Pair.of(sides, *columns, or_as_text=True)
            for side, rows in enumerate(sides):
                read = to_copy(self._pair, side, rows)
                if read.name != columns[side].name:
                    self.names[side] = read.name

    @property
    def alike(self) -> bool:
        return self._pair is None or self._pair.alike

    def labels(self, values: Sequence[Collection[Any]]) -> list[dict[Any, Any]]:
        """For each side, its values with the label that equal ones share."""
        pair = self._pair
        assert pair
        keys = canonical_keys(pair, [sorted(own, key=str) for own in values])
        # A label is also used to find the group's rows. Other types can read a text's spelling.
        text_first = sorted(range(len(keys)), key=lambda side: pair.columns[side].kind != "text")
        labels: dict[str | None, Any] = {None: None}
        for side in text_first:
            for value, key in keys[side].items():
                if key not in labels:
                    labels[key] = self._label(pair, value, str(key))
        return [{value: labels[key] for value, key in own.items()} for own in keys]

    def _label(self, pair: Pair, value: Any, key: str) -> Any:
        if pair.kind in TIMES:
            # A placeholder in the year 1 or 9999 may have no place in another zone.
            with suppress(ValueError, OverflowError):
                value = self._moment(pair, datetime.fromisoformat(key))
        elif pair.kind == "float" and isinstance(value, float) and not math.isnan(value):
            value = float(key)
        if all(column.kind != "text" for column in pair.columns):
            return value
        return str(value).lower() if isinstance(value, bool) else str(value)

    def _moment(self, pair: Pair, moment: datetime) -> date | int:
        """By the suite's clock. The second pass of an hour that comes twice keeps its offset."""
        if pair.shifts or any(column.zoned for column in pair.columns):
            moment = moment.replace(tzinfo=ZoneInfo(pair.common_zone)).astimezone(self._zone)
        if moment.fold:
            return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()))
        if moment.time() != time():
            return moment.replace(tzinfo=None)
        return int(f"{moment:%Y%m%d}") if any(column.numeric for column in pair.columns) else moment.date()
