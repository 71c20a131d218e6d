from collections.abc import Sequence

from pydantic import Field

from dvkit.checks.vault.entity import Entity, Parts, RuleBuilder
from dvkit.models import Names
from dvkit.tables.table import Lookup, Table


class Bridge(Entity):
    """A bridge table: each path occurs once in a snapshot, and every hub and link on it exists.

    A key that is not known must be the zero key, never NULL. A load date and a record source are checked
    where the table has them.

    - check: bridge
      table: dw.bridge_orders
      snapshot: snapshot_date
      references: {customer_hk: dw.hub_customer, link_hk: dw.link_order}
    """

    references: dict[str, Lookup] = Field(min_length=1)
    """For each column its hub or link, or `{to, to_key}`."""
    snapshot: str | None = None
    """The column with the point in time."""
    key: Names = ()
    """What is unique in a snapshot; by default all the references together."""

    is_derived = True

    @property
    def extra_tables(self) -> Sequence[Table]:
        return [reference.to for reference in self.references.values()]

    def rules(self, build: RuleBuilder) -> Parts:
        snapshot = [self.snapshot] if self.snapshot else []
        return {
            **build.unique([*(self.key or self.references), *snapshot]),
            **build.filled([*self.key, *snapshot], blank=True),
            **build.foreign_keys(self.references),
        }
