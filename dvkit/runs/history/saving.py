"""Writes a run to history, in one transaction. A rerun replaces the results of the same windows."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from dvkit.checks.base.finding import WORST_FIRST
from dvkit.runs.history import schema
from dvkit.runs.history.database import Row
from dvkit.runs.history.figures import StoredFigures
from dvkit.runs.history.store import Store, Writer
from dvkit.runs.history.values import dumps, encode, storable
from dvkit.runs.late_rows import ROWS_FROM
from dvkit.runs.result import UNASKED, Result
from dvkit.runs.run import Run

JUDGED = ("pass", "warn", "fail")


def slot_of(result: Result) -> str:
    """What tells apart the windows of one date: for one of hours or since the last run, its end in UTC."""
    window = result.window
    if not window or (window.whole_days and not window.by_load_time):
        return schema.WHOLE_DAYS
    return f"{window.end.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


def save(store: Store, run: Run, whole: bool, figures: StoredFigures | None = None) -> None:
    """Write the run. `whole` says that it holds all the suite's checks, so that any others were removed."""
    rows = _result_rows(run)
    with store.writing() as writer:
        if whole:
            store.claim(writer, [row["check_key"] for row in rows])
        number = _insert_run(
            store,
            writer,
            date=run.date,
            started=run.started,
            seconds=run.seconds,
            status=run.status,
            verdict=run.verdict,
            counts=dumps(Counter(result.status for result in run)),
            whole=whole,
        )
        for day in {row["date"] for row in rows}:
            rows_of_day = [row for row in rows if row["date"] == day]
            _delete_replaced(writer, day, rows_of_day, whole and day == run.date)
        writer.insert(schema.results, [row | {"run": number} for row in rows])
        _save_memos(writer, run)
        _save_watermarks(writer, run)
        if figures:
            figures.save(writer)


def save_failure(store: Store, day: date, reason: str, started: datetime, seconds: float) -> None:
    """Write a run that stopped before it had any result."""
    with store.writing() as writer:
        _insert_run(
            store,
            writer,
            date=day,
            started=started,
            seconds=seconds,
            status="error",
            verdict=storable(reason),
            counts="{}",
            whole=True,
        )


def _insert_run(store: Store, writer: Writer, **columns: Any) -> int:
    """Add a row to the table of runs, and return its number."""
    last = writer.select(schema.runs, "max(number) AS number")[0].number
    number: int = (last or 0) + 1
    file = storable(store.suite_file.name) if store.suite_file else None
    writer.insert(schema.runs, [{"number": number, "file": file, **columns}])
    return number


def _result_rows(run: Run) -> list[dict[str, Any]]:
    """One row for each check and window. Where a check is given twice, its worse result is kept."""
    rows = {}
    for result in sorted(run, key=lambda result: -WORST_FIRST.index(result.status)):
        row = _result_row(result, run.date)
        rows[row["date"], row["slot"], row["check_key"]] = row
    return list(rows.values())


def _result_row(result: Result, run_date: date) -> dict[str, Any]:
    value, value_type = encode(result.value)
    causes = [{"segment": cause.segment, "share": cause.share} for cause in result.causes]
    figures = _figures(result.details)
    return {
        "date": result.date or run_date,
        "slot": slot_of(result),
        "check_key": result.key,
        # A day that is judged again has its date in the result's name, but not in the check's title.
        "name": storable(result.check.title if result.check else result.name),
        "kind": result.kind,
        "table_name": result.table and storable(result.table),
        "follows": result.after and storable(result.after.removesuffix(f": {result.date}")),
        "window_start": result.start,
        "window_end": result.end,
        "status": result.status,
        "value": value,
        "value_type": value_type,
        "message": storable(result.message),
        "why": storable(" ".join(result.why)) if result.why else None,
        "causes": dumps(causes) if causes else None,
        "figures": dumps(figures) if figures else None,
        "seconds": result.seconds,
    }


def _figures(details: dict[str, Any]) -> dict[str, Any]:
    """Only numbers, a reconciliation's totals and counts of rows: any other mapping might hold rows."""
    return {
        name: value
        for name, value in details.items()
        if isinstance(value, int | float | Decimal) or name in ("totals", ROWS_FROM)
    }


def _delete_replaced(writer: Writer, day: date, new_rows: Sequence[dict[str, Any]], whole: bool) -> None:
    """Delete the day's stored results that the new ones make stale. After a `whole` run, that is all."""
    slots = {schema.WHOLE_DAYS} | {row["slot"] for row in new_rows}
    if whole:
        writer.delete(schema.results, [{"date": day, "slot": slot} for slot in slots], by=("date", "slot"))
        return
    columns = "date, slot, check_key, name, kind, table_name, follows, status"
    stored = writer.select(schema.results, columns, "AND date = :day", day=day)
    old_rows = [row for row in stored if row.slot in slots]
    writer.delete(schema.results, [row._asdict() for row in _stale_rows(old_rows, new_rows)])


def _stale_rows(old_rows: Sequence[Row], new_rows: Sequence[dict[str, Any]]) -> set[Row]:
    """The results that a run of only some checks replaces, with their follow-ups."""
    keys = {row["check_key"] for row in new_rows}
    # A check that could not be expanded left its error under the name that its parts' names start with.
    expanded = {row["name"].partition(": ")[0] for row in new_rows if ": " in row["name"]}
    # These tables' rows were counted again, so an earlier `has rows` or `rows are dated` is out of date.
    counted = {row["table_name"] for row in new_rows if row["status"] in JUDGED and row["window_end"]}
    found = set()
    for row in old_rows:
        is_old_error = row.status == "error" and row.name in expanded
        is_recounted = row.kind in UNASKED and row.kind != "restated" and row.table_name in counted
        if row.check_key in keys or is_old_error or is_recounted:
            found.add(row)

    # Follow-ups go with the result that they followed, and so do their own.
    stale: set[Row] = set()
    while found:
        stale |= found
        names = {row.name for row in found}
        found = {row for row in old_rows if row.follows in names} - stale
    return stale


def _save_memos(writer: Writer, run: Run) -> None:
    """Memos are kept apart from the results, so that a rerun which ends in an error takes no past away."""
    memos = {}
    for result in run:
        if result.check and result.memo is not None:
            memos[result.key, result.date or run.date] = dumps(result.memo)
    for key in _keys_with_final_memo(writer, run):
        memos.pop((key, run.date), None)
    if not memos:
        return
    rows = [{"check_key": key, "date": day, "memo": memo} for (key, day), memo in memos.items()]
    writer.replace(schema.memos, rows)

    # A check's first memo becomes its baseline.
    with_baseline = {row.check_key for row in writer.select(schema.baselines, "check_key")}
    baselines = {key: memo for (key, _), memo in memos.items() if key not in with_baseline}
    writer.insert(schema.baselines, [{"check_key": key, "memo": memo} for key, memo in baselines.items()])


def _keys_with_final_memo(writer: Writer, run: Run) -> set[str]:
    """The checks whose memo of the run's date must stay: those without a window, once a later date has one.

    Such a check sees only the present, and later runs would take that for what was there on the old date.
    """
    keys = {result.key for result in run if result.memo is not None and not result.window}
    if not keys or not run.started:
        return set()
    between = "AND date BETWEEN :day AND :today"
    rows = writer.select(schema.memos, "check_key, date", between, day=run.date, today=run.started.date())
    on_date = {row.check_key for row in rows if row.date == run.date}
    later = {row.check_key for row in rows if row.date > run.date}
    return on_date & later & keys


def _save_watermarks(writer: Writer, run: Run) -> None:
    """Store how far each `since_last_run` check has read. A run for an earlier time changes nothing."""
    ends = {}
    for result in run:
        window = result.window
        if not (result.check and result.status in JUDGED and window and window.by_load_time):
            continue
        # A window that reaches into the future can still get rows, so it is not complete.
        if run.started and window.end <= run.started:
            ends[result.key] = window.end
    if not ends:
        return
    columns = "check_key, max(window_end) AS window_end"
    stored = dict(writer.select(schema.examined, columns, "GROUP BY check_key"))
    rows = [
        {"check_key": key, "window_end": end}
        for key, end in ends.items()
        if key not in stored or end > stored[key]
    ]
    writer.insert(schema.examined, rows)
