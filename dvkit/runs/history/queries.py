"""The queries that read history. Each takes the store of one suite."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from dvkit.runs.history import schema
from dvkit.runs.history.database import Row
from dvkit.runs.history.store import Store
from dvkit.runs.history.values import loads


def runs(store: Store, since: date | None) -> list[Row]:
    """The runs for dates from `since` on, in the order in which they ended."""
    return store.select(schema.runs, "*", "AND date >= :since ORDER BY number", since=since or date.min)


def results(store: Store, columns: Sequence[str], since: date | None, until: date | None) -> list[Row]:
    """The results from `since` to `until`, both included, oldest first."""
    clauses = "AND date BETWEEN :since AND :until ORDER BY date, slot"
    return store.select(
        schema.results, ", ".join(columns), clauses, since=since or date.min, until=until or date.max
    )


def last_date(store: Store, table: schema.HistoryTable, until: date) -> date | None:
    """The latest date, up to `until`, for which the table has a row."""
    rows = store.select(table, "max(date) AS date", "AND date <= :until", until=until)
    return rows[0].date if rows else None


def notes(store: Store) -> dict[str, Any]:
    """All notes, by name."""
    return {row.name: loads(row.note) for row in store.select(schema.notes, "name, note")}


def memos(store: Store, key: str, before: date, limit: int | None) -> dict[date, Any]:
    """A check's last memos before the date, oldest first."""
    clauses = "AND check_key = :key AND date < :before ORDER BY date DESC"
    rows = store.select(schema.memos, "date, memo", clauses, limit, key=key, before=before)
    rows.reverse()
    # One JSON array is parsed faster than hundreds of small documents.
    parsed = loads(f"[{','.join(row.memo for row in rows)}]")
    return dict(zip((row.date for row in rows), parsed, strict=True))


def baseline(store: Store, key: str) -> Any:
    """A check's first memo, or the one last accepted. None if it has neither."""
    rows = store.select(schema.baselines, "memo", "AND check_key = :key", key=key)
    return loads(rows[0].memo) if rows else None


def accepted_days(store: Store) -> dict[str, set[date]]:
    """For each check's key, the days that a user has accepted."""
    days: dict[str, set[date]] = {}
    for row in store.select(schema.accepted, "check_key, date"):
        days.setdefault(row.check_key, set()).add(row.date)
    return days


def failed_days(store: Store, key: str, before: date) -> list[date]:
    """The earlier days on which a check was failing. A failure lasts until a pass, also without runs."""

    def days_with(status: str, since: date) -> set[date]:
        clauses = "AND check_key = :key AND date >= :since AND date < :before AND status = :status"
        rows = store.select(
            schema.results, "date", clauses, key=key, since=since, before=before, status=status
        )
        return {row.date for row in rows}

    failed = days_with("fail", date.min)
    if not failed:
        return []
    day = min(failed)
    passed = days_with("pass", day)
    days = []
    is_failing = True
    while day < before:
        is_failing = day in failed or (is_failing and day not in passed)
        if is_failing:
            days.append(day)
        day += timedelta(days=1)
    return days


def examined_until(store: Store, key: str, before: datetime | None) -> datetime | None:
    """The end of a check's last judged `since_last_run` window, among those that end before `before`."""
    clauses = "AND check_key = :key"
    if before:
        clauses += " AND window_end < :before"
    rows = store.select(schema.examined, "max(window_end) AS window_end", clauses, key=key, before=before)
    return rows[0].window_end if rows else None


def details_of_window(store: Store, key: str, end: datetime) -> dict[str, Any]:
    """The stored details of a check's latest result for the window with this end."""
    clauses = "AND check_key = :key AND window_end = :window_end ORDER BY run DESC"
    rows = store.select(schema.results, "figures", clauses, 1, key=key, window_end=end)
    return loads(rows[0].figures) if rows and rows[0].figures else {}
