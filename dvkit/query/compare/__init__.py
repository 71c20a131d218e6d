"""Row-by-row comparison of two tables, behind `diff` and `checksum`.

A `Comparison` says what is compared, and `Differences` runs it in two steps:

1. `prefilter` drops the rows that are identical on both sides, and writes the others to a `spill_file`.
2. `classify` reads that file in a local DuckDB, and finds the missing, extra and changed rows.

`listing` presents the result as a typed table. `digest` sums a whole table into one checksum.
"""
