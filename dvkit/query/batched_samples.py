"""One scan for several samples: it gathers the rows that any of them wants, and ranks those for each.

A row store reads whole rows for every statement, so ten failed rules would otherwise cost ten scans.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dvkit.engines.base import Row
from dvkit.query.measure import Picked, Sample
from dvkit.tables.rows import Rows, all_of, any_of

# Each sample sorts all the gathered rows. With more, a scan for each is quicker.
MAX_SUSPECTS = 20_000
MAX_SAMPLES_IN_A_STATEMENT = 20


def batches_of(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """The samples in batches that can share a scan. Any other is a batch of one."""
    batches: dict[object, list[Sample]] = defaultdict(list)
    for sample in samples:
        rows = sample.rows
        is_cheap_alone = rows.engine.columnar or rows.relation.is_small
        can_share = rows.conditions and not sample.offset and not is_cheap_alone
        batches[_scanned(rows) if can_share else sample].append(sample)
    for batch in batches.values():
        for start in range(0, len(batch), MAX_SAMPLES_IN_A_STATEMENT):
            yield batch[start : start + MAX_SAMPLES_IN_A_STATEMENT]


def batch_sql(samples: Sequence[Sample]) -> str:
    """A row of its answer holds each sample's count and rank, the number of gathered rows, and the values."""
    rows = _scanned(samples[0].rows)
    shown = _shown_columns(samples)
    orders = [term for sample in samples for term in sample.order]
    read = [column.sql for column in rows.columns_in(" ".join([*shown, *orders]))]

    tests = [f"({all_of([sample.rows.filter, *sample.rows.conditions])})" for sample in samples]
    flags = [f"CASE WHEN {test} THEN 1 ELSE 0 END AS dv_is{n}" for n, test in enumerate(tests)]
    suspects = rows.where(any_of(tests)).select([*read, *flags], limit=MAX_SUSPECTS)

    columns = []
    for n, sample in enumerate(samples):
        order = ", ".join([f"dv_is{n} DESC", *sample.order])
        columns.append(f"sum(dv_is{n}) OVER () AS dv_count{n}")
        columns.append(f"row_number() OVER (ORDER BY {order}) AS dv_rank{n}")
    columns += ["count(*) OVER () AS dv_suspects", *shown]
    ranked = f"SELECT {', '.join(columns)}\nFROM ({suspects}) {rows.relation.alias}"
    wanted = " OR ".join(f"dv_rank{n} <= {sample.limit}" for n, sample in enumerate(samples))
    return f"SELECT * FROM ({ranked}) dv_ranked\nWHERE {wanted}"


def split_batch(samples: Sequence[Sample], found: Sequence[Row]) -> list[Picked] | None:
    """Each sample's part of what `batch_sql` found; None if the rows were too many to gather."""
    if not found:
        return [Picked([], 0) for _ in samples]
    suspects_place = 2 * len(samples)
    if found[0][suspects_place] >= MAX_SUSPECTS:
        return None
    places = {column: place for place, column in enumerate(_shown_columns(samples), suspects_place + 1)}
    picks = []
    for n, sample in enumerate(samples):
        total = int(found[0][2 * n])
        by_rank = {row[2 * n + 1]: row for row in found}
        first_rows = [by_rank[rank + 1] for rank in range(min(total, sample.limit))]
        own_places = [places[column] for column in sample.columns]
        picks.append(Picked([tuple(map(row.__getitem__, own_places)) for row in first_rows], total))
    return picks


def _scanned(rows: Rows) -> Rows:
    return replace(rows, conditions=(), filter=None)


def _shown_columns(samples: Sequence[Sample]) -> list[str]:
    return list(dict.fromkeys(column for sample in samples for column in sample.columns))
