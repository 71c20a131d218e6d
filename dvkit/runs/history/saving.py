"""Writes a run to history, in one transaction."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date
from decimal import Decimal
from typing import Any

from dvkit.checks.base.finding import WORST_FIRST
from dvkit.runs.history import schema
from dvkit.runs.history.store import Store, Writer
from dvkit.runs.history.values import dumps, spell, storable
from dvkit.runs.result import UNASKED, Result
from dvkit.runs.run import Run

JUDGED = ("pass", "warn", "fail")


def slot_of(result: Result) -> str:
    """Tells apart the windows of one date: the end, in UTC, of one of hours or since the last run."""
    window = result.window
    if not window or (window.whole_days and not window.by_load_time):
        return schema.WHOLE_DAYS
    return f"{window.end.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


def save(store: Store, run: Run, whole: bool) -> None:
    """`whole` says that the run holds all the suite's checks, so that any others are gone from it."""
    # Where a check is given twice, the worse result comes last and stands.
    results = sorted(run, key=lambda result: -WORST_FIRST.index(result.status))
    rows = {(row["date"], row["slot"], row["check_key"]): row for row in (_row(r, run) for r in results)}
    counts = Counter(result.status for result in run)
    with store.writing() as writer:
        if whole:
            store.claim(writer, [key for _, _, key in rows])
        facts = {name: getattr(run, name) for name in ("date", "started", "seconds", "status", "verdict")}
        number = add_run(store, writer, counts=dumps(counts), whole=whole, **facts)
        for day in {day for day, _, _ in rows}:
            new = [row for row in rows.values() if row["date"] == day]
            _clear(writer, day, new, whole and day == run.date)
        writer.insert(schema.results, [row | {"run": number} for row in rows.values()])
        _keep_memos(writer, run)
        _move_on(writer, run)


def add_run(store: Store, writer: Writer, **fields: Any) -> int:
    ((last,),) = writer.select(schema.runs, "max(number) AS number")
    number: int = (last or 0) + 1
    file = store.suite_file and storable(store.suite_file.name)
    writer.insert(schema.runs, [{"number": number, "file": file, **fields}])
    return number


def _row(result: Result, run: Run) -> dict[str, Any]:
    value, value_type = spell(result.value)
    causes = [{"segment": cause.segment, "share": cause.share} for cause in result.causes]
    return {
        "date": result.date or run.date,
        "slot": slot_of(result),
        "check_key": result.key,
        # A day that is judged again has its date in the result's name.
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
        "figures": dumps(figures) if (figures := _figures(result.details)) else None,
        "seconds": result.seconds,
    }


def _figures(details: dict[str, Any]) -> dict[str, Any]:
    """Only numbers and a reconciliation's totals: any other list or mapping might hold rows."""
    return {k: v for k, v in details.items() if isinstance(v, int | float | Decimal) or k == "totals"}


def _clear(writer: Writer, day: date, new: Sequence[dict[str, Any]], whole: bool) -> None:
    """Remove the day's results that the new ones replace, or show to be over."""
    slots = {schema.WHOLE_DAYS, *(row["slot"] for row in new)}
    if whole:
        writer.delete(schema.results, [{"date": day, "slot": slot} for slot in slots], by=("date", "slot"))
        return
    columns = "date, slot, check_key, name, kind, table_name, follows, status"
    old = [
        row for row in writer.select(schema.results, columns, "AND date = :day", day=day) if row.slot in slots
    ]
    keys = {row["check_key"] for row in new}
    # A check that could not be taken apart left its error under the name that its parts' names start with.
    wholes = {row["name"].partition(": ")[0] for row in new if ": " in row["name"]}
    counted = {row["table_name"] for row in new if row["status"] in JUDGED and row["window_end"]}
    stale = {
        row
        for row in old
        if row.check_key in keys
        or (row.status == "error" and row.name in wholes)
        or (row.kind in UNASKED and row.table_name in counted)
    }
    while followers := _followers(old, stale) - stale:
        stale |= followers
    writer.delete(schema.results, [row._asdict() for row in stale])


def _followers(rows: Sequence[Any], leaders: set[Any]) -> set[Any]:
    names = {row.name for row in leaders}
    return {row for row in rows if row.follows in names}


def _keep_memos(writer: Writer, run: Run) -> None:
    """Kept apart from the results, so that a rerun which cannot run takes no past away."""
    memos = {(r.key, r.date or run.date): dumps(r.memo) for r in run if r.memo is not None and r.check}
    for place in _seen_earlier(writer, run):
        memos.pop(place, None)
    if memos:
        writer.replace(schema.memos, [{"check_key": k, "date": d, "memo": m} for (k, d), m in memos.items()])
        seen = {key for (key,) in writer.select(schema.baselines, "check_key")}
        first = {key: memo for (key, _), memo in memos.items() if key not in seen}
        writer.insert(schema.baselines, [{"check_key": key, "memo": memo} for key, memo in first.items()])


def _seen_earlier(writer: Writer, run: Run) -> set[tuple[str, date]]:
    """The memos that a rerun must leave: those of checks without a window, once a later date has one.

    Such a check sees only the present, and later runs would take that for what was there on the old date.
    """
    keys = {result.key for result in run if result.memo is not None and not result.window}
    if not (keys and run.started):
        return set()
    since = "AND date BETWEEN :day AND :today"
    rows = writer.select(schema.memos, "check_key, date", since, day=run.date, today=run.started.date())
    outdated = {key for key, day in rows if key in keys and day > run.date}
    return {(key, day) for key, day in rows if key in outdated and day == run.date}


def _move_on(writer: Writer, run: Run) -> None:
    """Keep how far each `since_last_run` check has come. A run for an earlier time moves nothing."""
    ends = {
        result.key: window.end
        for result in run
        if result.check and result.status in JUDGED and (window := result.window) and window.by_load_time
        # A window that reaches into the future can still get rows, so it is not complete.
        if run.started and window.end <= run.started
    }
    if ends:
        known = dict(
            writer.select(schema.examined, "check_key, max(window_end) AS window_end", "GROUP BY check_key")
        )
        further = {key: end for key, end in ends.items() if key not in known or end > known[key]}
        writer.insert(
            schema.examined, [{"check_key": key, "window_end": end} for key, end in further.items()]
        )
