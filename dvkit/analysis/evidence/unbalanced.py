"""The rows behind a gap: each key whose totals do not balance, as lost, extra, doubled or changed."""

from collections.abc import Sequence

from dvkit import formatting
from dvkit.analysis.evidence.matching import Keys, Matching
from dvkit.analysis.evidence.orphans import copy_locally
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.engines.workspace import workspace
from dvkit.errors import DvkitError
from dvkit.query.compare.listing import local_rows
from dvkit.query.request import Query, settled, together
from dvkit.tables.origin import Origin
from dvkit.tables.rows import Rows

ROUNDINGS = 8
# Beyond this many keys, a side's rows are all fetched instead of being asked for by key.
MAX_KEYS_NAMED = 20_000


async def unbalanced(gap: ReconcileEvidence) -> Rows:
    """One row for each key, largest gap first: its totals on each side, then its other columns."""
    keys = gap.shared_key or await _segments(gap)
    taken = {column.name for column in keys[0]}
    keys = [
        key + [rows.column(name) for name in gap.by if gap.sides[0].column(name).name not in taken]
        for rows, key in zip(gap.sides, keys, strict=True)
    ]
    matching = Matching(gap, keys)
    unequal = await matching.unequal()
    faulty, figures = _faulty(matching, unequal)
    beside = await _other_columns(matching, faulty)
    quote, key = workspace().quote, [column.name for column in keys[0]]
    named = {"difference": "difference", **{name: f"k{n}" for n, name in enumerate(key)}, **figures}
    others = {name.casefold(): name for rows in beside for name in rows.relation.columns}
    wanted = [name for folded, name in others.items() if folded not in map(str.casefold, named)]
    columns = [f"k.{sql} AS {quote(name)}" for name, sql in named.items()] + [f"r.{quote(n)}" for n in wanted]
    parts, described = range(len(key)), _described(beside, matching, unequal, wanted)
    sql = (
        f"SELECT {', '.join(columns)} FROM ({faulty}) k LEFT JOIN ({described}) r "
        f"ON {' AND '.join(f'k.k{n} IS NOT DISTINCT FROM r.dv_k{n}' for n in parts)} "
        f"ORDER BY k.size DESC, {', '.join(f'k.k{n}' for n in parts)}"
    )
    return local_rows(sql, gap.sides[0], key, _sensitive(gap, keys), owner=(unequal, beside))


def _described(copies: Sequence[Rows], matching: Matching, unequal: Origin, names: Sequence[str]) -> str:
    """Each key's columns on the first side that has it. Of several lines, only what they share is shown."""
    quote, keys, each_side = workspace().quote, matching.keys, []
    for place, (rows, key) in enumerate(zip(copies, keys, strict=True)):
        parts = matching.common_key(place, rows.relation.origin, [column.name for column in key])
        columns = [f"{sql} AS dv_k{n}" for n, sql in enumerate(parts)]
        present = map(quote, filter(rows.relation.has, names))
        columns += [f"if(min({x}) = max({x}), min({x}), NULL) AS {x}" for x in present]
        same = " AND ".join(
            f"{sql} IS NOT DISTINCT FROM dv_keys.dv_unequal{n}" for n, sql in enumerate(parts)
        )
        wanted = ", ".join(f"k{n} AS dv_unequal{n}" for n in range(len(key)))
        source = (
            f"(FROM {rows.base}) dv_rows SEMI JOIN (SELECT {wanted} FROM {unequal.sql}) dv_keys ON {same}"
        )
        each_side.append(f"SELECT {place} AS dv_place, {', '.join(columns)} FROM {source} GROUP BY ALL")
    first = f"min(dv_place) OVER (PARTITION BY {', '.join(f'dv_k{n}' for n in range(len(keys[0])))})"
    return f"FROM ({' UNION ALL BY NAME '.join(each_side)}) QUALIFY dv_place = {first}"


def _sensitive(gap: ReconcileEvidence, keys: Keys) -> list[str]:
    """A single key's total would give away a sensitive column that it sums."""
    names = [c.name for rows in gap.sides for c in rows.relation.columns.values() if c.sensitive]
    names += [keys[0][n].name for key in keys for n, column in enumerate(key) if column.sensitive]
    for side in gap.ends:
        for name, measure in side.measures.items():
            if measure.is_sensitive:
                # The other side may hold the same amounts under another name.
                names += [c.name for each in gap.ends for c in each.measures[name].reads(each.rows)]
                names += [f"{name}_{role}" for role in ("source", "target", "rejects", "gap")]
    return names


async def _segments(gap: ReconcileEvidence) -> Keys:
    """Without a key: the shared columns that mean the same on all sides, as some value of theirs balances."""
    read = {column.name.casefold() for column in gap.reads}
    names = [
        name
        for name, column in gap.sides[0].relation.columns.items()
        if name.casefold() not in read
        and column.kind in ("integer", "text", "boolean", "date")
        and all(rows.relation.has(name) for rows in gap.sides)
    ]
    found = await settled(gap.balances(gap.measure, [name]) for name in names)
    telling = [
        name
        for name, balances in zip(names, found, strict=True)
        if isinstance(balances, dict) and any(each.holds for each in balances.values())
    ]
    if not (telling or gap.by):
        tables = formatting.listed(dict.fromkeys(rows.name for rows in gap.sides))
        raise DvkitError(f"To find the rows behind the gap, give {tables} a key that they share.")
    return [[rows.column(name) for name in telling] for rows in gap.sides]


def _faulty(matching: Matching, unequal: Origin) -> tuple[str, dict[str, str]]:
    """The query for the keys out of balance, and its columns of figures under the names that people see."""
    gap, roles = matching.gap, matching.roles
    figures: dict[str, str] = {}
    columns, faults, size, multiple = ["*"], [], "0", "false"
    for n, (name, stored) in enumerate(matching.measured.items()):
        figures |= {f"{name}_{role}": f"m{n}_{role}" for role in roles}
        if not all(column.numeric for column in stored):
            faults.append(f"m{n}_source IS DISTINCT FROM m{n}_target")
            continue
        read = [c for side in gap.ends for c in side.measures[name].reads(side.rows)]
        epsilon = max(c.epsilon for c in stored) and max(c.epsilon for c in [*stored, *read])
        noise = f"{ROUNDINGS * epsilon!r} * abs(m{n}_source)"
        columns.append(f"{' - '.join(f'm{n}_{role}' for role in roles)} AS m{n}_gap")
        figures[f"{name}_gap"] = f"m{n}_gap"
        faults.append(f"(abs(m{n}_gap) > {noise} OR isnan(m{n}_gap))")
        if name == gap.measure:
            size, times = f"abs(m{n}_gap)", f"(-m{n}_gap / nullif(m{n}_source, 0))"
            multiple = f"round({times}) >= 1 AND abs({times} - round({times})) < 1e-9"
    kind = (
        "CASE WHEN arrived = 0 THEN 'lost' WHEN sent = 0 THEN 'extra' "
        f"WHEN arrived > sent AND {multiple} THEN 'doubled' ELSE 'changed' END"
    )
    gaps = f"SELECT {', '.join(columns)} FROM {unequal.sql}"
    return (
        f"SELECT *, {kind} AS difference, {size} AS size FROM ({gaps}) WHERE {' OR '.join(faults)}",
        figures,
    )


async def _other_columns(matching: Matching, faulty: str) -> list[Rows]:
    """Local copies of the rows that describe the keys: the source's, and for extra keys the other sides'."""
    listings = (
        f"SELECT DISTINCT k0 FROM ({faulty}) WHERE {which} LIMIT {MAX_KEYS_NAMED + 1}"
        for which in ("sent > 0", "sent = 0")
    )
    sent, extra = await together(*(Query(workspace(), sql) for sql in listings))
    nameable = matching.pairs[0].can_name_keys
    copies = []
    for side, key in zip(matching.gap.ends, matching.keys, strict=True):
        rows, values = side.rows, [value for (value,) in (sent if side.role == "source" else extra)]
        if not values or (nameable and len(values) <= MAX_KEYS_NAMED):
            rows = rows.where(rows.is_one_of(key[0], values))
        own = (rows.relation.columns[name] for name in rows.relation.own)
        copies.append(copy_locally(rows, list({column.name: column for column in (*key, *own)}.values())))
    found: list[Rows] = await together(*copies)
    return found
