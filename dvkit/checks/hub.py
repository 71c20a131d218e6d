from collections.abc import Sequence

from dvkit.checks.vault.entity import Entity, Parts, RuleBuilder
from dvkit.models import SomeNames


class Hub(Entity):
    """A Data Vault hub: its hash key and its business key are each unique and filled.

    Without a `hash_key` it is a reference hub. Ghost records are exempt from the rules on the business key
    and the record source.

    - {check: hub, table: dw.hub_customer, hash_key: customer_hk, business_key: customer_id}
    """

    business_key: SomeNames
    """The column or columns of the business key. One of several may be empty, but not all."""

    @property
    def entity_key(self) -> Sequence[str]:
        return super().entity_key or self.business_key

    def rules(self, build: RuleBuilder) -> Parts:
        parts: Parts = {}
        if self.hash_key:
            parts = build.unique([self.hash_key]) | build.filled(
                [self.hash_key], blank=True, with_ghosts=True
            )
        return (
            parts
            | build.unique(self.business_key, with_ghosts=False)
            | build.partly_filled(self.business_key)
        )
