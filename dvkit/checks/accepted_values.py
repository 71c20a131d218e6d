from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from dvkit import formatting
from dvkit.checks.base.row_rule import ColumnRule
from dvkit.engines.column import Column
from dvkit.models import as_list
from dvkit.tables.rows import Rows


class AcceptedValues(ColumnRule):
    """The column holds only these values, compared exactly. NULL is left to `not_null`.

    - {check: accepted_values, table: sales, column: channel, values: [store, phone, online]}
    """

    values: Annotated[tuple[Any, ...], BeforeValidator(as_list), Field(min_length=1)]
    """They are read in the column's type, so `NO` and `007` stay text in a text column."""

    names_values = True

    def offends(self, rows: Rows, column: Column) -> str:
        known = [value for value in self.values if value is not None]
        return f"NOT {rows.is_among(column.name, known)}" if known else f"{column.sql} IS NOT NULL"

    def fault(self) -> str:
        accepted = formatting.listed(map(formatting.text, self.values), last="or")
        return f"with {self.column[0]} other than {accepted}"

    def default_name(self) -> str:
        return f"{self.label} holds known values"
