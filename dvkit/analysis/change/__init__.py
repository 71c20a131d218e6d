"""What `table.compare` works out, beside the cause search that it shares with the checks.

- `contributions` divides a change among segments, and a ratio's change into mix and within.
- `coverage` finds out whether both periods are fully loaded.
- `drivers` runs the cause search, and makes the steps of a waterfall from it.
- `wording` and `frame` turn all that into sentences and a DataFrame.
"""
