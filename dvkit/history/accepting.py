"""Takes what a check flagged as right."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from math import isclose
from typing import TYPE_CHECKING, Any

from dvkit.errors import DvkitError, suggestion
from dvkit.history import schema
from dvkit.history.keys import digest
from dvkit.history.values import dumps, read

if TYPE_CHECKING:
    from dvkit.history.history import History

_LEARNING = ("trend", "distribution")
SAME_FIGURE = 0.1


def accept(history: "History", name: str, day: date | None) -> list[str]:
    """Without a day, the last one flagged; a schema only if it still differs."""
    store = history.store
    last_run = dict(store.select(schema.results, "name, max(date) AS date", "GROUP BY name"))
    names = set(_matching(history, name, list(last_run)))
    troubled = "AND status IN ('warn', 'fail')" + " AND date = :day" * bool(day)
    found = store.select(schema.results, "date, check_key, name, kind, value, value_type", troubled, day=day)
    flagged = [row for row in found if row.name in names]
    if not day:
        flagged = [row for row in flagged if row.kind in _LEARNING or row.date == last_run[row.name]]
    if not flagged:
        raise DvkitError(
            f"There is nothing to accept: history has no open failure of {name}{f' on {day}' if day else ''}."
        )
    day = max(row.date for row in flagged)
    latest = {row.check_key: row for row in flagged if row.date == day}
    kept = store.select(schema.memos, "check_key, memo", "AND date = :day", day=day)
    memos = {key: memo for key, memo in kept if key in latest}
    rows = [row for row in latest.values() if row.kind in _LEARNING or row.check_key in memos]
    if not rows:
        raise DvkitError(
            f"{name} is judged by the suite file, not by its past. Change its limits or its tolerance there."
        )
    figures: dict[str, list[Any]] = {note_name(row.check_key, day): [] for row in rows}
    for row in (row for row in flagged if row.date == day and row.kind in _LEARNING):
        figures[note_name(row.check_key, day)].append(read(row.value, row.value_type))
    with store.writing() as writer:
        writer.replace(schema.notes, [{"name": n, "note": dumps(x)} for n, x in figures.items() if x])
        now = datetime.now(UTC)
        writer.replace(
            schema.accepted, [{"check_key": r.check_key, "date": day, "accepted_at": now} for r in rows]
        )
        writer.replace(schema.baselines, [{"check_key": key, "memo": memo} for key, memo in memos.items()])
    return [
        f"{row.name}: {day} counts as normal from now on."
        if row.kind in _LEARNING
        else f"{row.name}: what was found on {day} is expected from now on."
        for row in rows
    ]


def note_name(key: str, day: date) -> str:
    """Where the figures are kept that were accepted for the day."""
    return digest(["accepted", key, day])


def is_among(figure: Any, accepted: Sequence[Any]) -> bool:
    """A few late rows do not undo an acceptance, but a reload does."""
    return any(
        figure == each or (None not in (figure, each) and isclose(figure, each, rel_tol=SAME_FIGURE))
        for each in accepted
    )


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
