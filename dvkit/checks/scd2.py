from typing import Literal

from dvkit import formatting
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.stored_times import DAY_SECONDS, instant, is_text
from dvkit.checks.base.uniqueness import is_filled
from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.models import Names
from dvkit.query.measure import count
from dvkit.query.request import together
from dvkit.tables.rows import Rows, any_of

QUARTER_SECONDS = 900
CONVENTIONS = {"exclusive": "where", "day": "a day before", "second": "just before"}


class Scd2(TableCheck):
    """Each key's versions follow one another: at most one current row, no overlap, no gap.

    The value is the offending keys. The table is read whole. A current row ends in NULL or in the far
    future. Times are dates, timestamps, ISO text or numbers such as 20260311.

    - {check: scd2, table: customers, key: customer_id, valid_from: valid_from, valid_to: valid_to}
    """

    key: Names = ()
    """The business key; by default the table's key, less `valid_from`."""
    valid_from: str = "valid_from"
    """The column at which a version starts."""
    valid_to: str = "valid_to"
    """The column at which it ends."""
    ends: Literal["exclusive", "inclusive"] | None = None
    """`exclusive`: a version ends where the next starts. `inclusive`: on the date before, or up to a second
    before. By default all versions are held to what most of them do."""

    async def examine(self, scope: Scope) -> Finding:
        rows = scope.rows(self.subject)
        rows = rows if self.subject.snapshot else rows.during(None)
        first, last = rows.column(self.valid_from), rows.column(self.valid_to)
        key = [rows.column(name) for name in self.key] or [c for c in rows.relation.key if c != first]
        if not key:
            raise DvkitError(f"Which columns of {rows.name} name what has versions? Give the check a key.")
        engine, start, end = rows.engine, instant(rows, first), instant(rows, last)
        same = f"PARTITION BY {', '.join(map(engine.exact, key))}"
        order = f"CASE WHEN {start} IS NULL THEN 0 ELSE 1 END, {start}, "
        order += f"CASE WHEN {end} IS NULL THEN 1 ELSE 0 END, {end}"
        # Numbered once, so that equal versions keep one order in every later step.
        in_turn = f"OVER ({same} ORDER BY {engine.quote('dv_nth')})"
        versions = (
            rows.where(is_filled(key))
            .adding("dv_nth", f"row_number() OVER ({same} ORDER BY {order})")
            .adding("dv_next", f"lead({start}) {in_turn}")
            .adding("dv_more", f"lead(1) {in_turn}")
        )
        following, more, faulty = map(engine.quote, ("dv_next", "dv_more", "dv_faulty"))
        pause = f"{_seconds(engine, first, following)} - {_seconds(engine, last, end)}"
        # An end stands for its whole day only at midnight, which in some zone is any quarter of an hour.
        is_local = last.temporal and not (last.zoned or self.subject.timezone)
        midnights = DAY_SECONDS if is_local else QUARTER_SECONDS
        past_midnight = engine.remainder(_seconds(engine, last, end), midnights)
        joints = {
            "exclusive": f"{following} = {end}",
            # An end at infinity has no remainder, and must not be asked for one.
            "day": f"CASE WHEN {pause} = {DAY_SECONDS} THEN {past_midnight} END = 0",
            "second": f"{following} > {end} AND {pause} <= 1",
        }
        convention = await self._convention(versions, joints)
        faults = {
            "a time that is no date": any_of(_unreadable(rows, column) for column in (first, last)),
            "an end before its start": f"{end} < {start}",
            "overlapping versions": f"{more} = 1 AND ({end} IS NULL OR {following} IS NULL OR "
            f"{end} {'>' if convention == 'exclusive' else '>='} {following})",
            "a gap": f"{more} = 1 AND CASE WHEN {joints[convention]} THEN 0 ELSE 1 END = 1",
        }
        named = " ".join(f"WHEN {sql} THEN {engine.string(name)}" for name, sql in faults.items())
        label = Column("fault", engine.quote("dv_fault"), "text")
        marked = (
            versions.adding("dv_fault", f"CASE {named} END")
            .adding("dv_faulty", f"count({label.sql}) OVER ({same})")
            .adding("dv_before", f"lag({label.sql}) {in_turn}")
        )
        share = FailingRows(
            marked,
            f"{more} IS NULL AND {faulty} > 0",
            (*key, first, last, label),
            worst_first=", ".join([f"{faulty} DESC", *(column.sql for column in key), order]),
            related_rows=f"COALESCE({label.sql}, {engine.quote('dv_before')}) IS NOT NULL",
            counted=f"{more} IS NULL",
        )
        keys, offending, *each = await together(
            count(marked, share.counted),
            count(marked, share.failure_condition),
            *(count(marked, f"{label.sql} = {engine.string(name)}") for name in faults),
        )
        return await self._finding(share, keys, offending, dict(zip(faults, each, strict=True)), convention)

    async def _convention(self, versions: Rows, joints: dict[str, str]) -> str:
        allowed = [
            name
            for name in joints
            if self.ends in (None, "exclusive" if name == "exclusive" else "inclusive")
        ]
        votes = await together(*(count(versions, joints[name]) for name in allowed)) if allowed[1:] else [0]
        return allowed[votes.index(max(votes))]

    async def _finding(
        self, share: FailingRows, keys: int, offending: int, faults: dict[str, int], convention: str
    ) -> Finding:
        name, ending = self.subject.name, f"each version ending {CONVENTIONS[convention]} the next starts"
        if not keys:
            return Finding(
                "skip", f"No row of {name} has a key" + f" and meets {self.where}" * bool(self.where)
            )
        details = {"keys": keys, "ends": "exclusive" if convention == "exclusive" else "inclusive"}
        if not offending:
            message = f"{name} has an unbroken history for {formatting.counted(keys, 'key')}, {ending}"
            return Finding("pass", message, 0, details, evidence=share)
        found = formatting.listed(f"{fault} ({times:,})" for fault, times in faults.items() if times)
        message = (
            f"{name} has {offending:,} of {formatting.counted(keys, 'key')} with {found}, going by {ending}"
        )
        status = self.grade(offending, keys)
        return Finding(status, message, offending, details, await share.sample(), offending / keys, share)

    def default_name(self) -> str:
        return f"History of {self.subject.name} is unbroken"


def _unreadable(rows: Rows, column: Column) -> str | None:
    return f"{column.sql} <> '' AND {instant(rows, column)} IS NULL" if is_text(rows, column) else None


def _seconds(engine: Engine, column: Column, sql: str) -> str:
    if not column.numeric:
        return engine.epoch(sql)
    # Counts the days of a number such as 20260311; the formula holds from 1901 to 2099.
    year, months = engine.floor(f"{sql} / 10000"), engine.floor(f"{sql} / 100")
    month = engine.remainder(months, 100)
    leaps = engine.floor(f"7 * ({year} + {engine.floor(f'({month} + 9) / 12')}) / 4")
    days = f"367 * {year} - {leaps} + {engine.floor(f'275 * ({month}) / 9')} + {engine.remainder(sql, 100)}"
    return f"CASE WHEN {sql} BETWEEN 19000101 AND 99991231 THEN ({days}) * {DAY_SECONDS}.0 ELSE {sql} END"
