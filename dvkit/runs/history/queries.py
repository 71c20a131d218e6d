"""Reads history: for checks, for the schedule and for people."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from dvkit.runs.history import schema
from dvkit.runs.history.store import Store
from dvkit.runs.history.values import loads


def memos(store: Store, key: str, before: date, most: int | None) -> dict[date, Any]:
    latest = "AND check_key = :key AND date < :before ORDER BY date DESC"
    rows = store.select(schema.memos, "date, memo", latest, key=key, before=before, most=most)[::-1]
    return dict(zip((day for day, _ in rows), loads(f"[{','.join(memo for _, memo in rows)}]"), strict=True))


def baseline(store: Store, key: str) -> Any:
    rows = store.select(schema.baselines, "memo", "AND check_key = :key", key=key)
    return loads(rows[0].memo) if rows else None


def accepted_days(store: Store) -> dict[str, set[date]]:
    days: dict[str, set[date]] = {}
    for key, day in store.select(schema.accepted, "check_key, date"):
        days.setdefault(key, set()).add(day)
    return days


def failed_days(store: Store, key: str, before: date) -> list[date]:
    """A failure stands until the next pass, also over days without a run."""
    earlier = "AND check_key = :key AND date < :before"
    failures = store.select(schema.results, "date", f"{earlier} AND status = 'fail'", key=key, before=before)
    failed = {day for (day,) in failures}
    if not failed:
        return []
    later = f"{earlier} AND date > :first AND status = 'pass'"
    day = min(failed)
    passed = {
        each for (each,) in store.select(schema.results, "date", later, key=key, before=before, first=day)
    }
    days, is_failing = [], True
    while day < before:
        is_failing = day in failed or (is_failing and day not in passed)
        if is_failing:
            days.append(day)
        day += timedelta(days=1)
    return days


def examined_until(store: Store, key: str, before: datetime | None) -> datetime | None:
    rest = "AND check_key = :key" + " AND window_end < :before" * bool(before)
    rows = store.select(schema.examined, "max(window_end) AS window_end", rest, key=key, before=before)
    return rows[0].window_end if rows else None


def runs(store: Store, since: date | None) -> Sequence[Any]:
    return store.select(schema.runs, "*", "AND date >= :since ORDER BY number", since=since or date.min)


def results(store: Store, columns: Sequence[str], since: date | None, until: date | None) -> Sequence[Any]:
    rest = "AND date BETWEEN :since AND :until ORDER BY date, slot"
    return store.select(
        schema.results, ", ".join(columns), rest, since=since or date.min, until=until or date.max
    )


def notes(store: Store) -> dict[str, Any]:
    return {name: loads(note) for name, note in store.select(schema.notes, "name, note")}


def last_date(store: Store, until: date, table: schema.Layout = schema.runs) -> date | None:
    rows = store.select(table, "max(date) AS date", "AND date <= :until", until=until)
    return rows[0].date if rows else None
