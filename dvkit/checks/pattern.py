from dvkit.checks.core.row_rule import TextRule
from dvkit.engines.column import Column
from dvkit.tables.rows import Rows


class Pattern(TextRule):
    """The whole of each value matches a regular expression, case counting. NULL is left to `not_null`.

    - {check: pattern, table: customers, column: postcode, regex: "[0-9]{5}"}
    """

    regex: str
    r"""It runs in the database. Classes, groups, `|` and counts mean the same on every engine, and `\w` takes
    letters of any alphabet. Only on some does `\d` take other scripts' digits, so `[0-9]` is safer."""

    def offends(self, rows: Rows, column: Column) -> str:
        return f"NOT ({rows.engine.matches(rows.engine.text_of(column), self.regex)})"

    def fault(self) -> str:
        return f"whose {self.column[0]} does not match {self.regex}"

    def default_name(self) -> str:
        return f"{self.label} matches {self.regex}"
