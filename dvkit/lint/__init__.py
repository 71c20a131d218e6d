"""Static review of ETL SQL: finds the statements that lose, repeat or misplace rows.

`reviewer` is the entry point. It parses the files with `scripts` and applies the rules of `join_rules`,
`insert_rules` and `value_rules`. The rules ask `sources` what a name refers to, `keys` whether columns are
unique, `nulls` whether a value can be NULL, and `predicates` what a condition implies. What is known of
tables comes from the files' own CREATE statements (`catalogue`) or from a connection (`database`).
"""

from dvkit.lint.findings import LintFinding, Review
from dvkit.lint.reviewer import RULES, review

__all__ = ["RULES", "LintFinding", "Review", "review"]
