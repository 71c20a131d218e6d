"""The `scd2` check.

Window functions put each version beside the next one of its key. The check then finds the table's
convention for the end of a version, labels each version that breaks it, and counts the keys that have one.
"""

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

QUARTER_HOUR_SECONDS = 900
# Where a version may end in relation to the start of the next, with the words for it.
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
        if not self.subject.snapshot:
            rows = rows.during(None)
        engine = rows.engine
        period = (rows.column(self.valid_from), rows.column(self.valid_to))
        key = self._key(rows)
        start = instant(rows, period[0])
        end = instant(rows, period[1])
        same_key = f"PARTITION BY {', '.join(map(engine.exact, key))}"
        # A NULL start sorts first and a NULL end last, on every engine.
        order = f"CASE WHEN {start} IS NULL THEN 0 ELSE 1 END, {start}, "
        order += f"CASE WHEN {end} IS NULL THEN 1 ELSE 0 END, {end}"
        # Numbered once, so that equal versions keep one order in every later step.
        in_order = f"OVER ({same_key} ORDER BY {engine.quote('dv_nth')})"
        versions = (
            rows.where(is_filled(key))
            .adding("dv_nth", f"row_number() OVER ({same_key} ORDER BY {order})")
            .adding("dv_next", f"lead({engine.nullable(start)}) {in_order}")
            .adding("dv_more", f"lead({engine.nullable('1')}) {in_order}")
        )
        adjacency = self._adjacency_conditions(rows)
        convention = await self._convention(versions, adjacency)
        faults = self._fault_conditions(rows, convention, adjacency[convention])

        cases = " ".join(f"WHEN {sql} THEN {engine.string(name)}" for name, sql in faults.items())
        label = Column("fault", engine.quote("dv_fault"), "text")
        labelled = (
            versions.adding("dv_fault", f"CASE {cases} END")
            .adding("dv_faulty", f"count({label.sql}) OVER ({same_key})")
            .adding("dv_before", f"lag({engine.nullable(label.sql)}) {in_order}")
        )
        # Each key is counted once, by its last version.
        is_last = f"{engine.quote('dv_more')} IS NULL"
        faults_of_key = engine.quote("dv_faulty")
        failing = FailingRows(
            labelled,
            f"{is_last} AND {faults_of_key} > 0",
            (*key, *period, label),
            worst_first=", ".join([f"{faults_of_key} DESC", *(column.sql for column in key), order]),
            related_rows=f"COALESCE({label.sql}, {engine.quote('dv_before')}) IS NOT NULL",
            counted=is_last,
        )
        return await self._finding(failing, label, list(faults), convention)

    def _key(self, rows: Rows) -> list[Column]:
        valid_from = rows.column(self.valid_from)
        key = [rows.column(name) for name in self.key]
        key = key or [column for column in rows.relation.key if column != valid_from]
        if not key:
            raise DvkitError(f"Which columns of {rows.name} name what has versions? Give the check a key.")
        return key

    def _adjacency_conditions(self, rows: Rows) -> dict[str, str]:
        """For each convention, the SQL condition that the next version follows without a gap."""
        engine = rows.engine
        valid_to = rows.column(self.valid_to)
        end = instant(rows, valid_to)
        next_start = engine.quote("dv_next")
        end_seconds = _seconds(engine, valid_to, end)
        pause = f"{_seconds(engine, rows.column(self.valid_from), next_start)} - {end_seconds}"
        # An end stands for its whole day only at midnight, which in some zone is any quarter of an hour.
        is_local = valid_to.temporal and not (valid_to.zoned or self.subject.timezone)
        past_midnight = engine.remainder(end_seconds, DAY_SECONDS if is_local else QUARTER_HOUR_SECONDS)
        return {
            "exclusive": f"{next_start} = {end}",
            # An end at infinity has no remainder, and must not be asked for one.
            "day": f"CASE WHEN {pause} = {DAY_SECONDS} THEN {past_midnight} END = 0",
            "second": f"{next_start} > {end} AND {pause} <= 1",
        }

    async def _convention(self, versions: Rows, adjacency: dict[str, str]) -> str:
        """Of the conventions that `ends` allows, the one that most versions follow."""
        if self.ends == "exclusive":
            return "exclusive"
        allowed = ["day", "second"] if self.ends == "inclusive" else list(adjacency)
        counts = await together(*(count(versions, adjacency[name]) for name in allowed))
        return allowed[counts.index(max(counts))]

    def _fault_conditions(self, rows: Rows, convention: str, is_adjacent: str) -> dict[str, str]:
        """The SQL condition of each fault, by its words. A version is labelled with the first that it has."""
        period = (rows.column(self.valid_from), rows.column(self.valid_to))
        start = instant(rows, period[0])
        end = instant(rows, period[1])
        next_start = rows.engine.quote("dv_next")
        has_next = f"{rows.engine.quote('dv_more')} = 1"
        is_after = ">" if convention == "exclusive" else ">="
        overlaps = f"{end} IS NULL OR {next_start} IS NULL OR {end} {is_after} {next_start}"
        return {
            "a time that is no date": any_of(_unreadable(rows, column) for column in period),
            "an end before its start": f"{end} < {start}",
            "overlapping versions": f"{has_next} AND ({overlaps})",
            "a gap": f"{has_next} AND CASE WHEN {is_adjacent} THEN 0 ELSE 1 END = 1",
        }

    async def _finding(
        self, failing: FailingRows, label: Column, faults: list[str], convention: str
    ) -> Finding:
        rows = failing.rows
        keys, offending, *fault_counts = await together(
            count(rows, failing.counted),
            count(rows, failing.failure_condition),
            *(count(rows, f"{label.sql} = {rows.engine.string(fault)}") for fault in faults),
        )
        name = self.subject.name
        if not keys:
            condition = f" and meets {self.where}" if self.where else ""
            return Finding("skip", f"No row of {name} has a key{condition}")
        ending = f"each version ending {CONVENTIONS[convention]} the next starts"
        details = {"keys": keys, "ends": "exclusive" if convention == "exclusive" else "inclusive"}
        if not offending:
            message = f"{name} has an unbroken history for {formatting.counted(keys, 'key')}, {ending}"
            return Finding("pass", message, 0, details, evidence=failing)
        found = formatting.listed(
            f"{fault} ({times:,})" for fault, times in zip(faults, fault_counts, strict=True) if times
        )
        message = (
            f"{name} has {offending:,} of {formatting.counted(keys, 'key')} with {found}, going by {ending}"
        )
        status = self.grade(offending, keys)
        return Finding(status, message, offending, details, await failing.sample(), offending / keys, failing)

    def default_name(self) -> str:
        return f"History of {self.subject.name} is unbroken"


def _unreadable(rows: Rows, column: Column) -> str | None:
    return f"{column.sql} <> '' AND {instant(rows, column)} IS NULL" if is_text(rows, column) else None


def _seconds(engine: Engine, column: Column, sql: str) -> str:
    """The SQL for a time of the column's type in seconds, so that two can be subtracted."""
    if not column.numeric:
        return engine.epoch(sql)
    # The Julian day formula for a number such as 20260311. It holds from 1901 to 2099.
    year = engine.floor(f"{sql} / 10000")
    month = engine.remainder(engine.floor(f"{sql} / 100"), 100)
    leaps = engine.floor(f"7 * ({year} + {engine.floor(f'({month} + 9) / 12')}) / 4")
    days = f"367 * {year} - {leaps} + {engine.floor(f'275 * ({month}) / 9')} + {engine.remainder(sql, 100)}"
    return f"CASE WHEN {sql} BETWEEN 19000101 AND 99991231 THEN ({days}) * {DAY_SECONDS}.0 ELSE {sql} END"
