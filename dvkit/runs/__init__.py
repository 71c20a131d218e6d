"""Suites, their runs and their results.

A `suite.Suite` comes from Python or from `suite_file`. Running it goes like this:

1. `moment` turns the given date into the run's date and the end of its windows.
2. `jobs` expands the checks into jobs, one for each table, column and date.
3. `runner` examines the jobs together, seeks causes and starts follow-ups. `presence` decides whether a
   table has rows to judge, `message_notes` completes the messages, and `masking` hides what is sensitive.
4. `history` compares the results with earlier ones and saves them. `backfill` does so for many dates.

The outcome is a `run.Run` of `result.Result`s with a `verdict`. `record` holds the same as plain data, and
`formats` writes JSON and JUnit XML.
"""
