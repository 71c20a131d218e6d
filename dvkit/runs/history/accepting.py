"""`dvkit accept`: takes what a check flagged as right.

For a check that learns its limits, the flagged day and its figures are stored, and count as normal from then
on. For one that compares with a baseline, such as `schema`, that day's memo becomes the baseline.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from math import isclose
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from dvkit.checks.base.check import Check
from dvkit.checks.base.registry import built_in_kinds, check_class
from dvkit.errors import DvkitError, suggestion
from dvkit.redaction import MASK
from dvkit.runs.history import queries, schema
from dvkit.runs.history.database import Row
from dvkit.runs.history.keys import digest
from dvkit.runs.history.store import Store
from dvkit.runs.history.values import decode, dumps, loads

# A few late rows do not undo the acceptance of a figure, but a reload does.
MAX_RELATIVE_DRIFT = 0.1


class AcceptedFigures(NamedTuple):
    """What a learned check flagged on one day. It is stored as a JSON list in this order."""

    value: Any
    groups: int
    """How many groups were outside their limits."""
    pattern: int | None = None
    """A hash of which groups or values moved, and which way. Earlier releases kept none."""

    @classmethod
    def of(cls, value: Any, details: Mapping[str, Any]) -> "AcceptedFigures":
        """From a result's value and details."""
        if details.get("masked"):
            value = MASK
        return cls(value, details.get("outside", 1), details.get("pattern"))

    def covers(self, later: "AcceptedFigures") -> bool:
        """Whether a rerun of the day found what was accepted, and nothing more."""
        if later.groups > self.groups or self.pattern not in (None, later.pattern):
            return False
        # History has no figure of a sensitive measure. Among several groups the value is the worst one's,
        # and that may be another group each time.
        if self.value == MASK or self.groups > 1:
            return True
        if str(self.value) == str(later.value):
            return True
        if self.value is None or later.value is None:
            return False
        return isclose(self.value, later.value, rel_tol=MAX_RELATIVE_DRIFT)


def _learns_from_past(kind: str) -> bool:
    """History holds only the kind of a check, which may no longer be in the suite."""
    return kind in built_in_kinds() and check_class(kind).learns_from_past


def note_name(key: str, day: date) -> str:
    """The name of the note that holds the figures accepted for a check and a day."""
    return digest(["accepted", key, day])


def accept(store: Store, checks: Sequence[Check], name: str, day: date | None, zone: ZoneInfo) -> list[str]:
    """Accept what the named checks flagged on the day, or else last. Returns a sentence for each."""
    flagged = _flagged_results(store, checks, name, day)
    day = flagged[0].date
    by_key = {row.check_key: row for row in flagged}
    memos = store.select(schema.memos, "check_key, memo", "AND date = :day", day=day)
    baselines = {row.check_key: row.memo for row in memos if row.check_key in by_key}
    accepted = [row for row in by_key.values() if _learns_from_past(row.kind) or row.check_key in baselines]
    if not accepted:
        raise DvkitError(
            f"{name} is judged by the suite file, not by its past. Change its limits or its tolerance there."
        )

    figures = _figures_by_key_and_day(flagged, zone)
    keys_and_days = {(row.check_key, day) for row in accepted} | figures.keys()
    _save(store, keys_and_days, figures, baselines)
    return [_confirmation(row) for row in accepted]


def _flagged_results(store: Store, checks: Sequence[Check], name: str, day: date | None) -> list[Row]:
    """The failures and warnings of the named checks on the day, or on the last day that has any open."""
    last_dates = dict(store.select(schema.results, "name, max(date) AS date", "GROUP BY name"))
    if not last_dates:
        raise DvkitError(f"No run of {store.name} is recorded in {store.address}. Run dvkit check first.")
    names = _matching_names(name, list(last_dates), checks)

    clauses = "AND status IN ('warn', 'fail')"
    if day:
        clauses += " AND date = :day"
    columns = "date, slot, check_key, name, kind, window_end, value, value_type, figures"
    rows = [row for row in store.select(schema.results, columns, clauses, day=day) if row.name in names]
    if not day:
        # A changed schema is open only while it still differs.
        rows = [row for row in rows if _learns_from_past(row.kind) or row.date == last_dates[row.name]]
    if not rows:
        on_day = f" on {day}" if day else ""
        raise DvkitError(f"There is nothing to accept: history has no open failure of {name}{on_day}.")
    last_day = max(row.date for row in rows)
    return [row for row in rows if row.date == last_day]


def _matching_names(name: str, recorded: Sequence[str], checks: Sequence[Check]) -> set[str]:
    """The recorded names that a name, an id or a pattern means, with those of its parts."""
    titles = [name, *(check.title for check in checks if check.id == name)]
    prefixes = tuple(f"{title.casefold()}: " for title in titles)
    found = set()
    for recorded_name in recorded:
        folded = recorded_name.casefold()
        # A part is named "title: label". With ": " added, the whole check matches its prefix too.
        is_check_or_part = f"{folded}: ".startswith(prefixes)
        if is_check_or_part or fnmatchcase(folded, name.casefold()):
            found.add(recorded_name)
    if not found:
        raise DvkitError(f"No recorded check is named {name}. {suggestion(name, recorded)}")
    return found


def _figures_by_key_and_day(
    flagged: Sequence[Row], zone: ZoneInfo
) -> dict[tuple[str, date], list[AcceptedFigures]]:
    """What the learned checks flagged. A day has several figures where its windows are of hours."""
    figures: dict[tuple[str, date], list[AcceptedFigures]] = {}
    for row in flagged:
        if not _learns_from_past(row.kind):
            continue
        found = AcceptedFigures.of(decode(row.value, row.value_type), loads(row.figures or "{}"))
        for day in {row.date, _judged_day(row, zone)}:
            figures.setdefault((row.check_key, day), []).append(found)
    return figures


def _judged_day(row: Row, zone: ZoneInfo) -> date:
    """A window of hours is kept under the run's date, but judged as a part of the day on which it ends."""
    day: date = row.date
    if row.slot != schema.WHOLE_DAYS:
        day = (row.window_end.astimezone(zone) - timedelta.resolution).date()
    return day


def _save(
    store: Store,
    keys_and_days: Collection[tuple[str, date]],
    figures: Mapping[tuple[str, date], list[AcceptedFigures]],
    baselines: Mapping[str, str],
) -> None:
    now = datetime.now(UTC)
    accepted_rows = [{"check_key": key, "date": day, "accepted_at": now} for key, day in keys_and_days]
    baseline_rows = [{"check_key": key, "memo": memo} for key, memo in baselines.items()]
    stored_notes = queries.notes(store)
    note_rows = []
    for (key, day), new_figures in figures.items():
        name = note_name(key, day)
        note_rows.append({"name": name, "note": dumps([*stored_notes.get(name, []), *new_figures])})
    with store.writing() as writer:
        writer.replace(schema.accepted, accepted_rows)
        writer.replace(schema.notes, note_rows)
        writer.replace(schema.baselines, baseline_rows)


def _confirmation(row: Row) -> str:
    if _learns_from_past(row.kind):
        return f"{row.name}: {row.date} counts as normal from now on."
    return f"{row.name}: what was found on {row.date} is expected from now on."
