"""Row-by-row comparison of two tables, behind `diff` and `checksum`.

A `Comparison` says what is compared, and `Differences` runs it in two steps:

1. `prefilter` drops the rows that are identical on both sides, and writes the others to a `spill_file`.
   Where it streams both sides, `matching` also pairs the changed rows.
2. `classify` reads the spill in a local DuckDB, and finds the missing, extra and changed rows.

`listing` presents the result as a typed table.
"""
