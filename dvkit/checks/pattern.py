from dvkit.checks.base.row_rule import TextRule
from dvkit.engines.column import Column
from dvkit.engines.dialect import REGEX_PART, with_classes
from dvkit.tables.rows import Rows


class Pattern(TextRule):
    """The whole of each value matches a regular expression, case counting. NULL is left to `not_null`.

    - {check: pattern, table: customers, column: postcode, regex: "[0-9]{5}"}
    """

    regex: str
    r"""It runs in the database. Classes, groups, `|` and counts mean the same on every engine, `\w` takes
    letters of any alphabet, and `\d` only 0 to 9."""

    def offends(self, rows: Rows, column: Column) -> str:
        # Some engines would take the digits of other scripts too.
        regex = with_classes(self.regex, {r"\d": "0-9"})
        regex = REGEX_PART.sub(lambda part: "[^0-9]" if part[0] == r"\D" else part[0], regex)
        return f"NOT ({rows.engine.matches(rows.engine.text_of(column), regex)})"

    def fault(self) -> str:
        return f"whose {self.column[0]} does not match {self.regex}"

    def default_name(self) -> str:
        return f"{self.label} matches {self.regex}"
