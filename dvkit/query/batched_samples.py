"""One scan for several samples: it gathers the rows that any of them wants, and ranks those for each.

A row store reads whole rows for every statement, so ten failed rules would otherwise cost ten scans.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dvkit.engines.base import Row
from dvkit.query.measure import Picked, Sample
from dvkit.tables.rows import Rows, all_of, any_of

MAX_SUSPECTS = 20_000
"""Each sample sorts them all. With more, a scan for each is quicker."""
MAX_SAMPLES_IN_A_STATEMENT = 20


def sharing_a_scan(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    sets: dict[object, list[Sample]] = {}
    for sample in samples:
        rows = sample.rows
        shares = rows.conditions and not (sample.offset or rows.engine.columnar or rows.relation.is_small)
        sets.setdefault(_scanned(rows) if shares else sample, []).append(sample)
    for alike in sets.values():
        for start in range(0, len(alike), MAX_SAMPLES_IN_A_STATEMENT):
            yield alike[start : start + MAX_SAMPLES_IN_A_STATEMENT]


def suspects_sql(samples: Sequence[Sample]) -> str:
    rows, shown = _scanned(samples[0].rows), _shown(samples)
    tests = [f"({all_of([sample.rows.filter, *sample.rows.conditions])})" for sample in samples]
    read = rows.columns_in(" ".join([*shown, *(term for sample in samples for term in sample.order)]))
    flags = [f"CASE WHEN {test} THEN 1 ELSE 0 END AS dv_is{n}" for n, test in enumerate(tests)]
    suspects = rows.where(any_of(tests)).select([*(c.sql for c in read), *flags], limit=MAX_SUSPECTS)
    figures = [
        f"sum(dv_is{n}) OVER () AS dv_count{n}, "
        f"row_number() OVER (ORDER BY {', '.join([f'dv_is{n} DESC', *sample.order])}) AS dv_rank{n}"
        for n, sample in enumerate(samples)
    ]
    ranked = f"SELECT {', '.join([*figures, 'count(*) OVER () AS dv_suspects', *shown])}"
    wanted = " OR ".join(f"dv_rank{n} <= {sample.limit}" for n, sample in enumerate(samples))
    return (
        f"SELECT * FROM ({ranked}\nFROM ({suspects}) {rows.relation.origin.alias}) dv_ranked\nWHERE {wanted}"
    )


def dealt_out(samples: Sequence[Sample], found: Sequence[Row]) -> list[Picked] | None:
    """Each sample's part of what `suspects_sql` found; None if the suspects were too many to gather."""
    suspects_at = 2 * len(samples)
    if found and found[0][suspects_at] >= MAX_SUSPECTS:
        return None
    place = {column: at for at, column in enumerate(_shown(samples), suspects_at + 1)}
    picks = []
    for n, sample in enumerate(samples):
        total, by_rank = int(found[0][2 * n]) if found else 0, {row[2 * n + 1]: row for row in found}
        first = (by_rank[rank + 1] for rank in range(min(total, sample.limit)))
        picks.append(Picked([tuple(row[place[c]] for c in sample.columns) for row in first], total))
    return picks


def _scanned(rows: Rows) -> Rows:
    return replace(rows, conditions=(), filter=None)


def _shown(samples: Sequence[Sample]) -> list[str]:
    return list(dict.fromkeys(column for sample in samples for column in sample.columns))
