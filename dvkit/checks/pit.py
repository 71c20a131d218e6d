from collections.abc import Sequence

from pydantic import Field

from dvkit.checks.vault.entity import Entity, Parts, RuleBuilder
from dvkit.checks.vault.held_version import HeldVersion
from dvkit.models import Model, Names
from dvkit.tables.table import Table, TableLike


class Pointer(Model):
    """The two columns of a point-in-time table that pick a satellite's version."""

    to: TableLike
    """The satellite."""
    load_date: str
    """The column with the version's load date."""
    hash_key: str | None = None
    """By default the table's own hash key."""
    to_key: Names = ()
    """The satellite's hash key and load date; by default the table's `hash_key` and `load_date` names."""


class Pit(Entity):
    """A point-in-time table: one row for each key and snapshot, pointing at the versions that held then.

    Where a satellite has no version yet, the row must point at its ghost record, never at NULL. A load date
    and a record source are checked where the table has them. Where the snapshot is a date, a version loaded
    in the course of that day may count or not.

    - check: pit
      table: dw.pit_customer
      hash_key: customer_hk
      satellites: [{to: dw.sat_customer, hash_key: sat_customer_hk, load_date: sat_customer_ldts}]
    """

    hash_key: str
    """The column with the hash key of the hub or link."""
    snapshot: str = "snapshot_date"
    """The column with the point in time."""
    satellites: tuple[Pointer, ...] = Field(min_length=1)
    """Each is `{to, load_date, hash_key, to_key}`."""
    parent: TableLike | None = None
    """The hub or link, in which each hash key must exist."""
    parent_key: Names = ()
    """By default the parent's key, else the column of the same name, else its primary key."""

    is_derived = True

    @property
    def extra_tables(self) -> Sequence[Table]:
        satellites = [pointer.to for pointer in self.satellites]
        return [self.parent, *satellites] if self.parent else satellites

    def rules(self, build: RuleBuilder) -> Parts:
        key = [self.hash_key, self.snapshot]
        parts = build.unique(key) | build.filled(key, blank=True, with_ghosts=True)
        if self.parent:
            parts |= build.exists([self.hash_key], self.parent, self.parent_key)
        for pointer in self.satellites:
            pair = [pointer.hash_key or self.hash_key, pointer.load_date]
            to_key = pointer.to_key or [self.hash_key, self.load_date or "load_date"]
            parts |= build.filled(pair, blank=True) | build.exists(pair, pointer.to, to_key)
            parts[f"{', '.join(pair)} held in {pointer.to.name}"] = build.part(
                HeldVersion,
                hash_key=self.hash_key,
                snapshot=self.snapshot,
                pointer=pair,
                to=pointer.to,
                to_key=to_key,
                ghost_keys=self.ghost_keys,
            )
        return parts
