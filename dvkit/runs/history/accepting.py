"""Takes what a check flagged as right."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from math import isclose
from typing import TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo

from dvkit.checks.base.registry import built_in_kinds, check_class
from dvkit.errors import DvkitError, suggestion
from dvkit.redaction import MASK
from dvkit.runs.history import queries, schema
from dvkit.runs.history.keys import digest
from dvkit.runs.history.values import dumps, loads, read

if TYPE_CHECKING:
    from dvkit.runs.history.history import History

SAME_FIGURE = 0.1


class Figures(NamedTuple):
    """What was flagged. A few late rows do not undo its acceptance, but a reload does."""

    value: Any
    groups: int
    pattern: int | None = None
    """Stands for which groups or values moved, and which way. Earlier versions kept none."""

    @classmethod
    def of(cls, value: Any, details: Mapping[str, Any]) -> "Figures":
        if details.get("masked"):
            value = MASK
        return cls(value, details.get("outside", 1), details.get("pattern"))

    def covers(self, later: "Figures") -> bool:
        # History has no figure of a sensitive measure, so only its groups can be compared.
        if self.value == MASK:
            later = later._replace(value=MASK)
        a, b = self.value, later.value
        # The value is the worst group's, and among several that may be another each time.
        is_close = (
            self.groups > 1 or str(a) == str(b) or (None not in (a, b) and isclose(a, b, rel_tol=SAME_FIGURE))
        )
        return is_close and later.groups <= self.groups and self.pattern in (None, later.pattern)


def accept(history: "History", name: str, day: date | None) -> list[str]:
    """Without a day, the last one flagged; a schema only if it still differs."""
    store = history.store
    last_run = dict(store.select(schema.results, "name, max(date) AS date", "GROUP BY name"))
    names = set(_matching(history, name, list(last_run)))
    troubled = "AND status IN ('warn', 'fail')" + " AND date = :day" * bool(day)
    columns = "date, slot, check_key, name, kind, window_end, value, value_type, figures"
    found = store.select(schema.results, columns, troubled, day=day)
    flagged = [row for row in found if row.name in names]
    if not day:
        flagged = [row for row in flagged if _learns_from_past(row.kind) or row.date == last_run[row.name]]
    if not flagged:
        raise DvkitError(
            f"There is nothing to accept: history has no open failure of {name}{f' on {day}' if day else ''}."
        )
    day = max(row.date for row in flagged)
    latest = {row.check_key: row for row in flagged if row.date == day}
    kept = store.select(schema.memos, "check_key, memo", "AND date = :day", day=day)
    memos = {key: memo for key, memo in kept if key in latest}
    rows = [row for row in latest.values() if _learns_from_past(row.kind) or row.check_key in memos]
    if not rows:
        raise DvkitError(
            f"{name} is judged by the suite file, not by its past. Change its limits or its tolerance there."
        )
    days, notes = {(row.check_key, day) for row in rows}, queries.notes(store)
    for row in (row for row in flagged if row.date == day and _learns_from_past(row.kind)):
        for each in {day, _last_day(row, history.suite.timezone)}:
            days.add((row.check_key, each))
            figures = Figures.of(read(row.value, row.value_type), loads(row.figures or "{}"))
            notes.setdefault(note_name(row.check_key, each), []).append(figures)
    with store.writing() as writer:
        now, names = datetime.now(UTC), {note_name(*each) for each in days} & notes.keys()
        writer.replace(
            schema.accepted, [{"check_key": key, "date": d, "accepted_at": now} for key, d in days]
        )
        writer.replace(schema.notes, [{"name": name, "note": dumps(notes[name])} for name in names])
        writer.replace(schema.baselines, [{"check_key": key, "memo": memo} for key, memo in memos.items()])
    return [
        f"{row.name}: {day} counts as normal from now on."
        if _learns_from_past(row.kind)
        else f"{row.name}: what was found on {day} is expected from now on."
        for row in rows
    ]


def _learns_from_past(kind: str) -> bool:
    """History holds only the kind of a check, which may no longer be in the suite."""
    return kind in built_in_kinds() and check_class(kind).learns_from_past


def note_name(key: str, day: date) -> str:
    """Where the figures are kept that were accepted for the day."""
    return digest(["accepted", key, day])


def _last_day(row: Any, zone: str) -> date:
    """A window of hours is kept under the run's date, but judged as a part of the day on which it ends."""
    end = row.window_end and row.window_end.replace(tzinfo=UTC).astimezone(ZoneInfo(zone))
    last: date = row.date if row.slot == schema.WHOLE_DAYS else (end - timedelta.resolution).date()
    return last


def _matching(history: "History", name: str, known: list[str]) -> list[str]:
    """The recorded names that a name, an id or a pattern means, with those of its parts."""
    if not known:
        raise DvkitError(
            f"No run of {history.suite.name} is recorded in {history.address}. Run dvkit check first."
        )
    meant = [name.casefold(), *(check.title.casefold() for check in history.suite.checks if check.id == name)]
    found = [
        each
        for each in known
        if fnmatchcase(folded := each.casefold(), meant[0])
        or any(f"{folded}: ".startswith(f"{m}: ") for m in meant)
    ]
    if not found:
        raise DvkitError(f"No recorded check is named {name}. {suggestion(name, known)}")
    return found
