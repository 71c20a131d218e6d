"""Lists the rows behind a gap: each key whose totals do not balance, as lost, extra, doubled or changed.

The keys come from `Matching`. Their other columns are then fetched from the sides, and joined on locally.
"""

from collections.abc import Sequence

from dvkit import formatting
from dvkit.analysis.evidence.base import ROUNDING
from dvkit.analysis.evidence.matching import Keys, Matching
from dvkit.analysis.evidence.orphans import copy_locally
from dvkit.analysis.evidence.reconcile import ROLES, ReconcileEvidence
from dvkit.engines.workspace import workspace
from dvkit.errors import DvkitError
from dvkit.query.compare.listing import local_rows
from dvkit.query.request import Query, settled, together
from dvkit.tables.origin import Origin
from dvkit.tables.rows import Rows

# A key's float totals may differ by so many rounding errors.
MAX_ROUNDING_ERRORS = 8
# Beyond this many keys, a side's rows are all fetched instead of being asked for by key.
MAX_KEYS_NAMED = 20_000


async def unbalanced(evidence: ReconcileEvidence, limit: int | None = None) -> Rows:
    """One row for each key, largest gap first: its totals on each side, then its other columns.

    With a `limit`, the keys after the first so many may be missing, and their rows are not fetched.
    """
    keys = await _keys_to_match(evidence)
    matching = Matching(evidence, keys, limit)
    unequal = await matching.unequal_keys()
    faulty_keys, figures = _faulty_keys_query(matching, unequal)
    if limit is not None:
        counts = f"SELECT (SELECT count(*) FROM {unequal.sql}), count(*) FROM ({faulty_keys})"
        ((fetched, faulty),) = await Query(workspace(), counts)
        if faulty < fetched == limit:
            # Some of the largest gaps are only rounding, so a smaller one may be a fault.
            return await unbalanced(evidence)
    copies = await _copy_rows_of_keys(matching, faulty_keys)

    key = [column.name for column in keys[0]]
    leading = {"difference": "difference", **dict(zip(key, matching.key_names, strict=True)), **figures}
    taken = {name.casefold() for name in leading}
    available = {name.casefold(): name for rows in copies for name in rows.relation.columns}
    others = [name for folded, name in available.items() if folded not in taken]

    quote = workspace().quote
    columns = [f"k.{stored} AS {quote(name)}" for name, stored in leading.items()]
    columns += [f"r.{quote(name)}" for name in others]
    other_columns = _other_columns_query(copies, matching, unequal, others)
    same_key = " AND ".join(f"k.{name} IS NOT DISTINCT FROM r.dv_{name}" for name in matching.key_names)
    key_order = ", ".join(f"k.{name}" for name in matching.key_names)
    sql = (
        f"SELECT {', '.join(columns)} FROM ({faulty_keys}) k LEFT JOIN ({other_columns}) r "
        f"ON {same_key} ORDER BY k.size DESC, {key_order}"
    )
    return local_rows(sql, evidence.sides[0], key, _sensitive_names(evidence, keys), owner=(unequal, copies))


async def _keys_to_match(evidence: ReconcileEvidence) -> Keys:
    """The sides' shared key, or else the columns that they share; and the check's own groups."""
    keys = evidence.shared_key or await _shared_columns(evidence)
    taken = {column.name for column in keys[0]}
    groups = [name for name in evidence.by if evidence.sides[0].column(name).name not in taken]
    return [[*key, *map(rows.column, groups)] for rows, key in zip(evidence.sides, keys, strict=True)]


async def _shared_columns(evidence: ReconcileEvidence) -> Keys:
    """The columns that mean the same on all sides, which shows in that some value of theirs balances."""
    read = {column.name.casefold() for column in evidence.reads}
    names = [
        name
        for name, column in evidence.sides[0].relation.columns.items()
        if name.casefold() not in read
        and column.kind in ("integer", "text", "boolean", "date")
        and all(rows.relation.has(name) for rows in evidence.sides)
    ]
    answers = await settled(evidence.balances(evidence.measure, [name]) for name in names)
    comparable = [
        name
        for name, balances in zip(names, answers, strict=True)
        if isinstance(balances, dict) and any(balance.holds for balance in balances.values())
    ]
    if not (comparable or evidence.by):
        tables = formatting.listed(dict.fromkeys(rows.name for rows in evidence.sides))
        raise DvkitError(f"To find the rows behind the gap, give {tables} a key that they share.")
    return [[rows.column(name) for name in comparable] for rows in evidence.sides]


def _faulty_keys_query(matching: Matching, unequal: Origin) -> tuple[str, dict[str, str]]:
    """The query for the keys out of balance, and its columns of figures by the names that people see."""
    evidence = matching.evidence
    figures: dict[str, str] = {}
    columns = ["*"]
    faults = []
    size = "0"
    is_multiple = "false"
    for name, by_side in matching.measures.items():
        stored = by_side[0].name
        totals = {f"{name}_{role}": f"{stored}_{role}" for role in evidence.roles}
        figures |= totals
        if not all(column.numeric for column in by_side):
            faults.append(f"{stored}_source IS DISTINCT FROM {stored}_target")
            continue
        gap = f"{stored}_gap"
        figures[f"{name}_gap"] = gap
        columns.append(f"{' - '.join(totals.values())} AS {gap}")
        noise = f"{MAX_ROUNDING_ERRORS * _epsilon(matching, name)!r} * abs({stored}_source)"
        faults.append(f"(abs({gap}) > {noise} OR isnan({gap}))")
        if name == evidence.measure:
            size = f"abs({gap})"
            surplus = f"(-{gap} / nullif({stored}_source, 0))"
            is_multiple = f"round({surplus}) >= 1 AND abs({surplus} - round({surplus})) < {ROUNDING}"
    kind = (
        "CASE WHEN arrived = 0 THEN 'lost' WHEN sent = 0 THEN 'extra' "
        f"WHEN arrived > sent AND {is_multiple} THEN 'doubled' ELSE 'changed' END"
    )
    gaps = f"SELECT {', '.join(columns)} FROM {unequal.sql}"
    sql = f"SELECT *, {kind} AS difference, {size} AS size FROM ({gaps}) WHERE {' OR '.join(faults)}"
    return sql, figures


def _epsilon(matching: Matching, measure: str) -> float:
    """The relative rounding error of a measure: none if its totals are exact, else its coarsest column's."""
    columns = list(matching.measures[measure])
    if not any(column.epsilon for column in columns):
        return 0
    for side in matching.evidence.ends:
        columns += side.measures[measure].reads(side.rows)
    return max(column.epsilon for column in columns)


async def _copy_rows_of_keys(matching: Matching, faulty_keys: str) -> list[Rows]:
    """Local copies of the rows that describe the keys: the source's, and for extra keys the other sides'."""

    def first_parts(condition: str) -> Query:
        sql = f"SELECT DISTINCT k0 FROM ({faulty_keys}) WHERE {condition} LIMIT {MAX_KEYS_NAMED + 1}"
        return Query(workspace(), sql)

    sent, extra = await together(first_parts("sent > 0"), first_parts("sent = 0"))
    requests = []
    for side, key in zip(matching.evidence.ends, matching.keys, strict=True):
        wanted = sent if side.role == "source" else extra
        values = [value for (value,) in wanted]
        rows = side.rows
        if not values or (matching.pairs[0].can_name_keys and len(values) <= MAX_KEYS_NAMED):
            rows = rows.where(rows.is_one_of(key[0], values))
        own = [rows.relation.columns[name] for name in rows.relation.own]
        columns = {column.name: column for column in (*key, *own)}
        requests.append(copy_locally(rows, list(columns.values())))
    copies: list[Rows] = await together(*requests)
    return copies


def _other_columns_query(
    copies: Sequence[Rows], matching: Matching, unequal: Origin, names: Sequence[str]
) -> str:
    """Each key's columns on the first side that has it. Of several rows, only what they share is shown."""
    selects = [
        select
        for side, rows in enumerate(copies)
        for select in _selects_of_side(side, rows, matching, unequal, names)
    ]
    partition = ", ".join(f"dv_{name}" for name in matching.key_names)
    stacked = " UNION ALL BY NAME ".join(selects)
    return f"FROM ({stacked}) QUALIFY dv_side = min(dv_side) OVER (PARTITION BY {partition})"


def _selects_of_side(
    side: int, rows: Rows, matching: Matching, unequal: Origin, names: Sequence[str]
) -> list[str]:
    """A query for the unequal keys that have one row on this side, and one for those that may have more.

    Only the second needs aggregates of text, which DuckDB cannot move to disk.
    """
    copied_names = [column.name for column in matching.keys[side]]
    parts = matching.common_key(side, rows.relation.origin, copied_names)
    key = dict(zip(matching.key_names, parts, strict=True))
    wanted_keys = ", ".join(f"{name} AS dv_unequal_{name}" for name in key)
    same_key = " AND ".join(
        f"{sql} IS NOT DISTINCT FROM dv_keys.dv_unequal_{name}" for name, sql in key.items()
    )

    def select(values: Sequence[str], which_keys: str) -> str:
        columns = [f"{side} AS dv_side", *(f"{sql} AS dv_{name}" for name, sql in key.items()), *values]
        return (
            f"SELECT {', '.join(columns)} FROM (FROM {rows.base}) dv_rows "
            f"SEMI JOIN (SELECT {wanted_keys} FROM {unequal.sql} WHERE {which_keys}) dv_keys ON {same_key}"
        )

    own = [workspace().quote(name) for name in names if rows.relation.has(name)]
    as_they_are = [f"{column} AS {column}" for column in own]
    shared = [f"if(min({column}) = max({column}), min({column}), NULL) AS {column}" for column in own]
    count = "sent" if matching.evidence.ends[side].role == "source" else "arrived"
    # Without any aggregate, GROUP BY ALL would not merge a key's rows.
    by_key = ", ".join(key.values())
    return [select(as_they_are, f"{count} = 1"), select(shared, f"{count} > 1") + f" GROUP BY {by_key}"]


def _sensitive_names(evidence: ReconcileEvidence, keys: Keys) -> list[str]:
    """The listing's columns that must be masked."""
    names = []
    for rows, key in zip(evidence.sides, keys, strict=True):
        names += [column.name for column in rows.relation.columns.values() if column.sensitive]
        names += [listed.name for listed, column in zip(keys[0], key, strict=True) if column.sensitive]
    for measure in evidence.measure_names:
        if any(side.measures[measure].is_sensitive for side in evidence.ends):
            # A single key's total would give away the column that it sums.
            names += [f"{measure}_{suffix}" for suffix in (*ROLES, "gap")]
            # Another side may hold the same amounts under another name.
            for side in evidence.ends:
                names += [column.name for column in side.measures[measure].reads(side.rows)]
    return names
