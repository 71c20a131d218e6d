"""Stores the daily figures of learned checks, so that a later run reads few days again.

A run reads the days that it judges, those that are not stored, those that may still get late rows, those on
which a check failed, and a sample of the others. If an old one has changed, it reads them all. `restating`
says what the changes mean. Weeks and months are added up from their days.

A day is open while it may still get late rows, and closed after that. Its age counts back from the run's
date. Start at `StoredFigures.read`; `_StoredSeries` decides which days of one series to read.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from dvkit.engines.base import Row, UnavailableError
from dvkit.errors import DvkitError
from dvkit.query.request import Batched
from dvkit.query.series import ByPeriod, Series, SeriesReader
from dvkit.runs.history import schema
from dvkit.runs.history.keys import digest
from dvkit.runs.history.restating import Rereading, Restatement, consecutive, delay_seen, usual_delay
from dvkit.runs.history.store import Store, Writer
from dvkit.runs.history.values import dumps, loads
from dvkit.tables.identity import identity
from dvkit.tables.relation import Relation
from dvkit.tables.rows import Rows
from dvkit.tables.window import DAY, Window

RECENT_DAYS = 7
# Up to each age, a day is reread whenever its age is a multiple of the stride. So the next run notices a
# change to any week of the last month, any month of the last half year, or any quarter. No stride is a
# multiple of 7, so that a suite which skips weekends still reaches every day.
STRIDES = {35: 5, 190: 27}
OLDEST_STRIDE = 89
# A backfill reads so many of its coming dates in one statement.
DAYS_AHEAD = 92
DELAYS_KEPT = 28
# A series is deleted once no run has used it for this long, as after a change to its definition.
UNUSED_TIME = 45 * DAY
# A day with more JSON than this is read anew in each run. Servers limit the size of a statement.
MAX_STORED_LENGTH = 2_000_000
# The values of groups that history gives back as they were.
_STORABLE = (type(None), str, bool, int, float, Decimal, date, datetime)


@dataclass(frozen=True)
class RunDates:
    """The date of a run, or the dates of a backfill."""

    first: date
    last: date
    today: date

    @property
    def read_on(self) -> date:
        """The date from which the ages of new readings count. A day that is not over is not complete."""
        return min(self.last, self.today - DAY)


class _Reading(NamedTuple):
    read_on: date
    groups: list[Row]


class _StoredSeries:
    """One series as history has it, and what this run has read of it."""

    def __init__(
        self,
        series: Series,
        stored: dict[date, _Reading],
        note: dict[str, Any],
        failed: Collection[date],
        dates: RunDates,
        refresh: bool,
    ) -> None:
        self.series = series
        self.is_usable = True
        self._stored = stored
        self._dates = dates
        self._refresh = refresh
        self._failed = failed
        self._days_kept: int = note.get("days", 0)
        # For each run's date, how many days back that run saw changes.
        self._delays: dict[str, int] = note.get("delays", {})
        # The last run's date and restatement, if it found one.
        self._last_restatement: dict[str, Any] | None = note.get("told")
        # What a backfill or a run for an old date found. Few read those, so the next morning tells it too.
        self._unreported: dict[str, Any] | None = note.get("unreported")
        # How many days before its own date the run judges again.
        self._recheck_days = 0
        self._read_now: dict[date, list[Row]] = {}
        self._unsaved: set[date] = set()
        self._rereadings: dict[date, Rereading] = {}

    def plan(self, requests: list[Series]) -> list[set[date]]:
        """The days to read now. All requests get the same, so that rechecked dates share a statement."""
        for request in requests:
            days = request.window.days()
            self._recheck_days = max(self._recheck_days, (self._dates.first - days[-1]).days)
            self._days_kept = max(self._days_kept, (self._dates.first - days[0]).days + 1)
        due = {day for request in requests for day in self._days_to_read(request)}
        return [due] * len(requests)

    def _days_to_read(self, request: Series) -> set[date]:
        wanted = request.window.days()
        unread = {day for day in wanted if day not in self._read_now}
        if wanted[-1] in unread:
            days_ahead = min((self._dates.last - wanted[-1]).days, DAYS_AHEAD) if self._is_backfill else 0
            coming = {wanted[-1] + ahead * DAY for ahead in range(1, days_ahead + 1)}
            unread |= coming - self._read_now.keys()
        open_days = self._open_days()
        # The oldest of the open days borders on those that are not read, so a change there may go on.
        edge = open_days - 2
        has_old_change = any(each.has_changed and each.stored_age >= edge for each in self._compared)
        if self._refresh or has_old_change:
            return unread
        return {day for day in unread if day in self._failed or self._may_be_stale(day, open_days)}

    @property
    def _is_backfill(self) -> bool:
        return self._dates.first < self._dates.last

    @property
    def _is_about_the_past(self) -> bool:
        """Whether this is a backfill, or a run for an earlier date than that of another."""
        read_on = self._dates.read_on
        return self._is_backfill or any(reading.read_on > read_on for reading in self._stored.values())

    @property
    def _compared(self) -> Collection[Rereading]:
        return self._rereadings.values()

    def _earlier_delays(self) -> list[int]:
        return [delay for day, delay in self._delays.items() if day != str(self._dates.last)]

    def _open_days(self) -> int:
        """How many days every run reads: a week, or the table's delay and one closed day beyond it."""
        delay = max(self._recheck_days, usual_delay(self._earlier_delays()))
        # One more for the run's own date, and one for the closed day.
        return max(RECENT_DAYS, delay + 2)

    def _may_be_stale(self, day: date, open_days: int) -> bool:
        reading = self._stored.get(day)
        age = (self._dates.first - day).days
        if not reading or age < open_days:
            return True
        # After a pause in the runs, a day may be old and yet have been read only while it was open.
        if (reading.read_on - day).days < open_days - 1:
            return True
        return _is_sampled(age)

    def add(self, days: Collection[date], found: ByPeriod) -> None:
        """Take what was read for these days."""
        if self.series.rows.relation.catalogue.dry_run:
            # It has read no rows, and plans for a past that has not changed.
            found = {_start(day): self._stored[day].groups for day in self._stored.keys() & days}
        if not _can_be_stored(found):
            self.is_usable = False
            return
        for day in set(days) - self._read_now.keys():
            self._read_now[day] = found.get(_start(day), [])
            self._unsaved.add(day)
            if day in self._stored:
                read_on, groups = self._stored[day]
                self._rereadings[day] = Rereading.of(day, (read_on - day).days, groups, self._read_now[day])

    def answer(self, request: Series) -> ByPeriod:
        """The request's days, each as this run read it or else as it is stored."""
        found: ByPeriod = {}
        for day in request.window.days():
            groups = self._read_now[day] if day in self._read_now else self._stored[day].groups
            if groups:
                found[_start(day)] = groups
        return found

    def restatement(self) -> Restatement | None:
        """The changes to closed days, other than those that this run judges.

        A rerun replaces its date's results and report, so it repeats what was found for that date.
        """
        if self.series.rows.relation.table.restated == "ignore":
            return None
        usual = usual_delay(self._earlier_delays(), self._compared)
        delay = max(self._recheck_days, usual)
        first_judged = self._dates.first - self._recheck_days * DAY
        changed = []
        for day, rereading in sorted(self._rereadings.items()):
            was_closed = day < first_judged and rereading.stored_age >= delay
            if rereading.has_changed and was_closed and day in self._unsaved:
                changed.append(rereading)
        if usual and all(each.has_only_stragglers for each in changed):
            changed = []
        parts = [Restatement.of(self.series, changed)] if changed else []
        last = self._last_restatement
        if last and last["date"] == self._dates.first and not self._is_backfill:
            parts.insert(0, Restatement(**last["restatement"]))
        if self._unreported and not self._is_about_the_past:
            parts.insert(0, Restatement(**self._unreported))
        return Restatement.merged(parts) if parts else None

    def save(self, writer: Writer, key: str) -> None:
        """Write what was read, and delete the days that have left the lookback."""
        restatement = self.restatement()
        if restatement:
            self._last_restatement = {"date": self._dates.first, "restatement": asdict(restatement)}
        elif self._last_restatement and self._last_restatement["date"] < self._dates.first:
            self._last_restatement = None
        if not self._is_about_the_past:
            self._unreported = None
        elif restatement:
            earlier = [Restatement(**self._unreported)] if self._unreported else []
            self._unreported = asdict(Restatement.merged([*earlier, restatement]))

        read_on = self._dates.read_on
        latest = max([read_on, *(reading.read_on for reading in self._stored.values())])
        delay = delay_seen(self._compared)
        if delay is not None and read_on == latest and not self._is_backfill:
            run_date = str(self._dates.last)
            self._delays[run_date] = max(delay, self._delays.get(run_date, 0))

        # A huge lookback must not reach back before the year 1.
        days_kept = min(self._days_kept, (latest - date.min).days)
        oldest = latest - days_kept * DAY
        rows = [self._row(key, day) for day in self._unsaved if day >= oldest]
        writer.delete(schema.figures, rows)
        writer.insert(schema.figures, [row for row in rows if len(row["figures"]) <= MAX_STORED_LENGTH])
        writer.delete_where(schema.figures, "AND series = :series AND date < :day", series=key, day=oldest)
        self._unsaved = set()

        note = {
            "table": self.series.rows.name,
            "columns": [column.name for column in self.series.shows],
            "days": self._days_kept,
            "delays": dict(sorted(self._delays.items())[-DELAYS_KEPT:]),
            "told": self._last_restatement,
            "unreported": self._unreported,
        }
        writer.replace(schema.series, [{"series": key, "date": self._dates.today, "note": dumps(note)}])

    def _row(self, key: str, day: date) -> dict[str, Any]:
        read_on = self._dates.read_on
        if day in self._stored:
            # A run for an earlier date must not make the stored reading look older.
            read_on = max(read_on, self._stored[day].read_on)
        groups = [[*group, float(figure), int(rows)] for *group, figure, rows in self._read_now[day]]
        return {"series": key, "date": day, "read_on": read_on, "figures": dumps(groups)}


class StoredFigures(SeriesReader):
    """The stored series of a suite, for one run or one backfill. With `refresh`, every day is reread."""

    def __init__(self, store: Store, dates: RunDates, refresh: bool = False) -> None:
        self._store = store
        self._dates = dates
        self._refresh = refresh
        self._series: dict[str, _StoredSeries] = {}
        self._relations: dict[str, Relation] = {}
        # The days on which a check failed, by table. All series of the table reread them, since a repair
        # changes them all. That also keeps them on the same days, so that they share a scan.
        self._failed: dict[str, set[date]] = defaultdict(set)

    def stores(self, series: Series) -> bool:
        return self._find(series) is not None

    async def read(self, series: Series) -> ByPeriod:
        stored = self._find(series)
        if not stored:
            return await super().read(series)
        periods = series.periods()
        failed = set(series.failed)
        for period in periods:
            if period.last_day in failed:
                self._failed[series.rows.name].update(period.days())

        await _bring_up_to_date(stored, series)
        if not stored.is_usable:
            return await super().read(series)
        by_day = stored.answer(series)
        if series.step == DAY:
            return by_day
        # The judged period has days that are stored, and must not rest on those.
        by_period = series.added_up(by_day)
        by_period.pop(_start(periods[-1].start.date()), None)
        return by_period | await series.read(series.rows.during(periods[-1]), series.step)

    def _find(self, series: Series) -> _StoredSeries | None:
        self._relations[series.rows.name] = series.rows.relation
        key = _key(series)
        if not key:
            return None
        if key not in self._series:
            note = self._notes.get(key, {})
            readings = self._load(key) if note else {}
            self._series[key] = _StoredSeries(
                series, readings, note, self._failed[series.rows.name], self._dates, self._refresh
            )
        return self._series[key] if self._series[key].is_usable else None

    @cached_property
    def _notes(self) -> dict[str, Any]:
        return {row.series: loads(row.note) for row in self._store.select(schema.series, "series, note")}

    def _load(self, key: str) -> dict[date, _Reading]:
        rows = self._store.select(schema.figures, "date, read_on, figures", "AND series = :key", key=key)
        return {row.date: _Reading(row.read_on, list(map(tuple, loads(row.figures)))) for row in rows}

    def restatements(self) -> list[Restatement]:
        found = [stored.restatement() for stored in self._series.values() if stored.is_usable]
        return [restatement for restatement in found if restatement]

    def save(self, writer: Writer) -> None:
        """Write what was read, and delete the series that must not or need not be kept."""
        for key, stored in self._series.items():
            if stored.is_usable:
                stored.save(writer, key)
        obsolete = [
            {"series": row.series}
            for row in writer.select(schema.series, "series, date, note")
            if row.date < self._dates.today - UNUSED_TIME or self._has_become_sensitive(loads(row.note))
        ]
        writer.delete(schema.figures, obsolete, by=["series"])
        writer.delete(schema.series, obsolete)

    def _has_become_sensitive(self, note: dict[str, Any]) -> bool:
        relation = self._relations.get(note["table"])
        columns = relation.columns if relation else {}
        return any(columns[name].sensitive for name in note["columns"] if name in columns)


async def _bring_up_to_date(stored: _StoredSeries, series: Series) -> None:
    """Read the days that are due. What they show may make more of them due."""
    while stored.is_usable:
        days: set[date] = await Batched(stored.plan, series)
        if not days:
            return
        try:
            stored.add(days, await series.read(_rows_of(series, days), DAY))
        except UnavailableError:
            raise
        except DvkitError:
            # The fault may lie in a day that only another date needs, so each reads its own.
            stored.is_usable = False


def _key(series: Series) -> str | None:
    """The hash under which the days of a series are stored. None if they may not be."""
    if series.is_sensitive or any(column.sensitive for column in series.shows):
        return None
    # A row's load time moves when it is loaded again.
    if series.window.by_load_time or not series.window.whole_days:
        return None
    # Of a snapshot table only one day in each period is wanted.
    if series.step != DAY and (not series.is_additive or series.rows.relation.table.snapshot):
        return None
    definition = identity(series.rows, series.expressions)
    if not definition:
        return None
    return digest([series.rows.name, definition, series.method, [column.type for column in series.shows]])


def _can_be_stored(found: ByPeriod) -> bool:
    """Whether every row has a real date, and history would give each group's values back as they are."""
    if None in found:
        return False
    values = (value for groups in found.values() for row in groups for value in row[:-2])
    # NaN is not equal to itself, so its group would never be found again.
    return all(type(value) in _STORABLE and value == value for value in values)


def _is_sampled(age: int) -> bool:
    """Whether a closed day of this age is among those that are reread to notice changes."""
    stride = next((stride for oldest, stride in STRIDES.items() if age <= oldest), OLDEST_STRIDE)
    return age % stride == 0


def _start(day: date) -> datetime:
    return datetime.combine(day, time())


def _rows_of(series: Series, days: Collection[date]) -> Rows:
    """The rows of just these days."""
    zone = series.window.start.tzinfo
    stretches = [
        Window(datetime.combine(first, time(), zone), datetime.combine(last + DAY, time(), zone))
        for first, last in consecutive(days)
    ]
    return series.rows.during_each(stretches)
