"""What a finding rests on, ready to be cut by segment and by period. Start at `base`.

The kinds are `Level` (a bare measure), `Share` (offending rows), `Gap` (totals out of balance), `Differing`
(a diff) and, held against the `Usual` of their `Past`, `Drift` (a level) and `Mix` (shares).
"""
