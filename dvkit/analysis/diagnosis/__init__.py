"""Why a check failed, from its evidence. Start at `diagnose`.

1. `dimensions` chooses the columns to search.
2. `survey` fetches `cubes`: the evidence's cells, grouped by several dimensions at once.
3. `cubes` finds the causes in them, and `sentences` puts those into words.
4. `hours`, `since` and `shape` each add one of the `remarks`.

`reconciliation` adds the steps that apply only where two tables' totals are compared.
"""
