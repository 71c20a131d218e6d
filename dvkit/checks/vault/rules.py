"""Variants of the plain checks, as parts of a vault check. Their fields are part of their history keys."""

from pydantic import Field

from dvkit import formatting
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.not_null import NotNull
from dvkit.checks.rule import Rule
from dvkit.checks.vault.ghosts import is_real
from dvkit.engines.column import Column
from dvkit.query.measure import count
from dvkit.tables.rows import Rows


class Filled(NotNull):
    """A `not_null` that exempts ghost records. That test is slow, so only rows without a value get it."""

    ghost: str | None = Field(exclude=True)

    @property
    def kind(self) -> str:
        return "not_null"

    def offends(self, rows: Rows, column: Column) -> str:
        empty = super().offends(rows, column)
        return f"CASE WHEN {empty} THEN {is_real(self.ghost)} END = 1" if self.ghost else empty


class WordedRule(Rule):
    """A rule whose message says what is wrong in words, and not in SQL."""

    offence: str = Field(exclude=True)

    @property
    def kind(self) -> str:
        return "rule"

    def fault(self) -> str:
        return self.offence


class HasGhost(TableCheck):
    """The table has a row that meets the SQL condition `ghost`."""

    ghost: str

    judges_volume = True

    async def examine(self, scope: Scope) -> Finding:
        found = await count(scope.rows(self.subject), self.ghost)
        has = formatting.counted(found, "ghost record") if found else "no ghost record"
        return Finding("pass" if found else "fail", f"{self.subject.name} has {has} with the zero key", found)
