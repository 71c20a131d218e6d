"""The data behind a finding, ready to be split by segment and by period. Start at `base`.

| module | class | for |
|---|---|---|
| `failing_rows` | `FailingRows` | rows that break a rule |
| `level` | `LevelEvidence` | a measure with nothing to compare it with |
| `reconcile` | `ReconcileEvidence` | totals that must balance; `matching` and `unbalanced` go key by key |
| `diff` | `DiffEvidence` | rows that differ between two tables |
| `trend` | `TrendEvidence` | a measure against its own `past`, through `baseline` |
| `distribution` | `DistributionEvidence` | shares against their own `past`, through `baseline` |
| `masked` | `MaskedEvidence` | any of these whose figures are sensitive |
"""
