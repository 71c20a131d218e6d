from dataclasses import replace

from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.analysis.evidence.orphans import copy_locally
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.base.scope import Scope
from dvkit.checks.vault.ghosts import ERROR, ZERO, is_key_of
from dvkit.checks.vault.recipe import Recipe
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.models import SomeNames
from dvkit.query.measure import count
from dvkit.query.request import together
from dvkit.tables.rows import Rows, all_of, any_of


class Hash(RowRule):
    """A stored hash key or hash diff is what its recipe gives. The value is the rows where it is not.

    The hash may be hex in either case, a UUID or bytes. Values become text and upper case as the database
    makes them; for another spelling, `derive` a column. A single row with the zero key, and one with the
    error key, are taken for ghost records.

    - {check: hash, table: dw.hub_customer, column: customer_hk, of: customer_id, recipe: datavault4dbt}
    """

    column: str
    """The stored hash."""
    of: SomeNames
    """The columns that go into it, in order."""
    hash_diff: bool = False
    """Whether it is a hash diff, which recipes treat in their own way."""
    recipe: Recipe
    """`automate_dv` or `datavault4dbt`, or a mapping with a `preset` and the parts that differ."""

    async def offenders(self, scope: Scope) -> FailingRows:
        rows = scope.rows(self.subject)
        kind = rows.column(self.column).kind
        if kind not in ("text", "binary") and await count(rows):
            raise DvkitError(f"{self.column} holds {kind} values. A hash is hex text, a UUID or bytes.")
        is_copy = not rows.engine.digest(self.recipe.algorithm, "''")
        if is_copy:
            rows = await self._copied(rows)
        stored = rows.column(self.column)
        wrong = f"CASE WHEN {self._is_right(rows, stored)} THEN 0 ELSE 1 END = 1"
        ghosts = [is_key_of(rows, stored, digit) for digit in (ZERO, ERROR)]

        def failing_rows(exempt: list[str]) -> FailingRows:
            failure_condition = f"CASE WHEN {any_of(exempt)} THEN 0 WHEN {wrong} THEN 1 END = 1"
            return FailingRows(
                rows, failure_condition, (stored, *map(rows.column, self.of)), timeless=is_copy
            )

        # The usual outcome is asked for at once, so that it comes from the same scan.
        _, *copies = await together(
            failing_rows(ghosts).failing_parts(self.by),
            *(count(rows, f"{ghost} AND {wrong}") for ghost in ghosts),
        )
        # A ghost key is exempt only if a single row has it.
        return failing_rows([ghost for ghost, found in zip(ghosts, copies, strict=True) if found <= 1])

    async def _copied(self, rows: Rows) -> Rows:
        """A local copy, for an engine that cannot hash. That engine still turns the values into text."""
        inputs = {rows.column(name).name for name in self.of}
        columns = []
        for column in rows.relation.columns.values():
            if column.name in inputs:
                as_text = rows.engine.as_text(column.sql)
                column = replace(column, sql=as_text, kind="text", type="text", epsilon=0, zoned=False)
            columns.append(column)
        return await copy_locally(rows, columns)

    def _is_right(self, rows: Rows, stored: Column) -> str:
        """The SQL condition that the stored hash is the one that the recipe gives."""
        engine = rows.engine
        recipe = self.recipe
        names = sorted(self.of, key=str.upper) if self.hash_diff and recipe.sort_diffs else self.of
        values = [recipe.value(engine, engine.as_text(rows.column(name).sql)) for name in names]
        digest = engine.digest(recipe.algorithm, recipe.joined(engine, values, self.hash_diff))
        digits = engine.hex(stored.sql) if stored.kind == "binary" else engine.as_text(stored.sql)
        matches = f"LOWER(REPLACE({digits}, '-', '')) = {digest}"
        all_null = recipe.all_null_diff if self.hash_diff else recipe.all_null_key
        if all_null == "hash":
            return matches
        missing = all_of(f"{value} IS NULL" for value in values)
        stand_in = is_key_of(rows, stored, ZERO) if all_null == "zero" else f"{stored.sql} IS NULL"
        return f"({missing} AND {stand_in}) OR (NOT ({missing}) AND {matches})"

    def fault(self) -> str:
        return f"whose {self.column} is not the hash of {', '.join(self.of)}"

    def default_name(self) -> str:
        return f"{self.subject.name}.{self.column} is the hash of {', '.join(self.of)}"
