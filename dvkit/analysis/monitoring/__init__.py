"""Finds what has changed in a table, from nothing but its own past.

`histograms` counts each period's rows by bins, in the database. `signals` turns the counts into shares,
`scoring` says how unusual each share is, and `problems` groups the alarms and follows them from period
to period. `wording` and `evidence` present a problem.
"""
