from collections.abc import Sequence

from pydantic import Field

from dvkit.checks.vault.entity import Entity, Parts, RuleBuilder
from dvkit.models import Names
from dvkit.tables.table import Lookup, Table


class Link(Entity):
    """A Data Vault link: each combination of hub keys occurs once, and each key is in its hub.

    The hash key is unique and filled. A hub key that is not known must be the zero key, never NULL.

    - check: link
      table: dw.link_order
      hash_key: link_hk
      hubs: {order_hk: dw.hub_order, customer_hk: dw.hub_customer}
    """

    hash_key: str
    """The column with the link's hash key, as text, UUID or bytes."""
    hubs: dict[str, Lookup] = Field(min_length=1)
    """For each column its hub, or `{to, to_key}`."""
    transaction_key: Names = ()
    """Of a transactional link, or the dependent child key: with it, a combination may repeat."""

    @property
    def extra_tables(self) -> Sequence[Table]:
        return [hub.to for hub in self.hubs.values()]

    def rules(self, build: RuleBuilder) -> Parts:
        return {
            **build.unique([self.hash_key]),
            **build.filled([self.hash_key], blank=True, with_ghosts=True),
            **build.unique([*self.hubs, *self.transaction_key], with_ghosts=False),
            **build.filled(self.transaction_key, blank=True),
            **build.foreign_keys(self.hubs),
        }
