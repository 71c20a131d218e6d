"""Why a check failed, from its evidence. Start at `diagnose`.

`dimensions` chooses what to cut by, `survey` fetches the `cubes` in which the causes show, and `sentences`
tells them. `hours`, `since`, `shape` and `rejects` each add a remark, and `accounts` joins them.
"""
