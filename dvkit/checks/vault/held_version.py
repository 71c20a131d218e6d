"""The rule that a point-in-time row points at the version that held at its snapshot."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.analysis.evidence.orphans import copy_locally
from dvkit.checks.base.foreign_keys import key_pairs
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.stored_times import DAY_SECONDS, instant, timestamp
from dvkit.checks.vault.ghosts import is_key_of
from dvkit.engines.column import Column
from dvkit.models import SomeNames
from dvkit.query.request import together
from dvkit.tables.equality import Pair
from dvkit.tables.layers import Join
from dvkit.tables.rows import Rows, any_of
from dvkit.tables.table import Table, TableLike
from dvkit.tables.time_column import EARLIEST


class HeldVersion(RowRule):
    """Pointers that are empty, or name a version that does not exist, are left to the table's other rules."""

    hash_key: str
    snapshot: str
    pointer: SomeNames
    """The columns with the version's hash key and load date."""
    to: TableLike
    to_key: SomeNames
    ghost_keys: tuple[Any, ...] = ()

    @property
    def extra_tables(self) -> Sequence[Table]:
        return [self.to]

    async def offenders(self, scope: Scope) -> FailingRows:
        versions = scope.whole(self.to)
        satellite_key, satellite_date = map(versions.column, self.to_key)
        counterparts = [
            (self.hash_key, satellite_key),
            (self.pointer[0], satellite_key),
            (self.pointer[1], satellite_date),
        ]
        sensitive = [name for name, column in counterparts if column.sensitive]
        rows = scope.rows(scope.catalogue.hiding(self.subject, sensitive))
        is_copied = not rows.can_join(self._version_key(rows, versions), versions)
        if is_copied:
            rows, versions = await together(
                copy_locally(rows, list(rows.relation.columns.values())),
                copy_locally(versions, [satellite_key, satellite_date], distinct=True),
            )
        names = dict.fromkeys([self.hash_key, self.snapshot, *self.pointer])
        shown = tuple(map(rows.column, names))
        return FailingRows(
            self._with_load_dates(rows, versions),
            self._failure_condition(rows, versions),
            shown,
            timeless=is_copied,
        )

    def _version_key(self, rows: Rows, versions: Rows) -> tuple[Pair, ...]:
        satellite_key = list(map(versions.column, self.to_key))
        return tuple(key_pairs(rows, [self.hash_key, self.pointer[1]], versions, satellite_key))

    def _time(self, column: Column, rows: Rows, versions: Rows) -> str:
        """A snapshot or a load date, in a form in which the two can be compared."""
        are_numbers = rows.column(self.snapshot).numeric and versions.column(self.to_key[1]).numeric
        return instant(rows, column) if are_numbers else timestamp(rows, column)

    def _with_load_dates(self, rows: Rows, versions: Rows) -> Rows:
        """With the load dates of the version pointed at, of the one after it, and of the key's first."""
        quote = rows.engine.quote
        satellite_key, satellite_date = map(versions.column, self.to_key)
        key = rows.engine.exact(satellite_key)
        loaded = self._time(satellite_date, rows, versions)
        dated = versions.where(f"{satellite_date.sql} IS NOT NULL")
        # A multi-active version has several rows, of which only the last is with_next by the next version.
        next_load = f"lead({dated.engine.nullable(loaded)}) OVER (PARTITION BY {key} ORDER BY {loaded})"
        with_next = dated.adding("dv_lead", next_load)
        with_next = with_next.adding(
            "dv_then", f"max({quote('dv_lead')}) OVER (PARTITION BY {key}, {loaded})"
        )
        with_first = dated.adding("dv_begun", f"min({loaded}) OVER (PARTITION BY {key})")
        version = self._version_key(rows, versions)
        pointed_at = Join(version, with_next, (("dv_loaded", loaded), ("dv_next", quote("dv_then"))))
        first = Join(version[:1], with_first, (("dv_first", quote("dv_begun")),))
        return replace(rows, steps=(*rows.steps, pointed_at, first))

    def _failure_condition(self, rows: Rows, versions: Rows) -> str:
        engine = rows.engine
        loaded, next_loaded, first = map(engine.quote, ("dv_loaded", "dv_next", "dv_first"))
        columns = [rows.column(name) for name in (self.hash_key, self.snapshot, *self.pointer)]
        own_key, snapshot, pointer_key, _ = columns
        snapshot_time = self._time(snapshot, rows, versions)
        is_loaded = f"{loaded} <= {snapshot_time}"
        if snapshot.kind != "timestamp" and not versions.column(self.to_key[1]).numeric:
            # A date does not tell whether the snapshot was snapshot_time as its day began or as it ended.
            is_date = f"LENGTH({engine.as_text(snapshot.sql)}) <= 10"
            same_day = f"{engine.epoch(loaded)} - {engine.epoch(snapshot_time)} < {DAY_SECONDS}"
            is_loaded = f"({is_loaded} OR ({is_date} AND {same_day}))"
        is_own = f"{engine.text_of(pointer_key)} = {engine.text_of(own_key)}"
        # The first condition that a row meets decides: 1 offends, 0 does not.
        outcomes = {
            # Left to the rule that the columns are filled.
            any_of(f"{column.sql} IS NULL" for column in columns): 0,
            # The snapshot is no time.
            f"{snapshot_time} IS NULL": 1,
            # Left to the rule that the version exists.
            f"{is_own} AND {loaded} IS NULL": 0,
            # A later version had been loaded by then.
            f"{is_own} AND {next_loaded} > {loaded} AND {next_loaded} <= {snapshot_time}": 1,
            f"{is_own} AND {is_loaded}": 0,
            # Its version had not been loaded yet, or it points elsewhere although the key had a version.
            f"{is_own} OR {first} <= {snapshot_time}": 1,
            self._points_at_ghost(rows): 0,
        }
        cases = " ".join(f"WHEN {condition} THEN {offends}" for condition, offends in outcomes.items())
        return f"CASE {cases} ELSE 1 END = 1"

    def _points_at_ghost(self, rows: Rows) -> str:
        key, load_date = map(rows.column, self.pointer)
        if self.ghost_keys:
            return rows.is_among(key.name, self.ghost_keys)
        undated = None
        if load_date.temporal:
            undated = f"{load_date.sql} < {rows.engine.literal_for(load_date, EARLIEST)}"
        return any_of([is_key_of(rows, key), undated])

    def fault(self) -> str:
        return f"pointing at another version of {self.to.name} than the one that held at its {self.snapshot}"
