"""What lets an engineer confirm a failure: SQL to paste into a client, and rows to download.

The statements that a check sent are of little use for that, since they are fused with those of other checks
and may read local copies. These are written anew, each for one database, and select no sensitive column.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dvkit import formatting
from dvkit.analysis.evidence.base import Evidence
from dvkit.analysis.evidence.diff import DiffEvidence
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.analysis.evidence.matching import is_cheap_to_match, measure_sql
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.analysis.monitoring.evidence import MonitorEvidence
from dvkit.analysis.monitoring.wording import Description
from dvkit.checks.base.learned import measure_text
from dvkit.engines.column import Column
from dvkit.engines.workspace import workspace
from dvkit.query.formula import Formula, formula
from dvkit.query.measure import count, query, sample
from dvkit.query.request import together
from dvkit.redaction import MASK, masked_sql, redact
from dvkit.runs.result import Result
from dvkit.tables.rows import Rows, all_of, any_of
from dvkit.views.cells import RecordTable

# A statement that names more keys is no longer one to read.
MAX_KEYS_NAMED = 500
_IN_SOURCE = ("lost", "missing", "changed", "moved")


class Statement(NamedTuple):
    """SQL that runs as it is."""

    connection: str
    purpose: str
    sql: str


@dataclass(frozen=True)
class Proof:
    """The rows or figures behind one result, and the statements that give them."""

    grid: RecordTable
    extent: str
    """What the grid holds, such as `20 of 241 rows`."""
    statements: list[Statement] = field(default_factory=list)


async def proof_of(result: Result) -> Proof:
    """The proof of a failure, fetched from its evidence."""
    evidence = result.evidence
    if isinstance(evidence, FailingRows):
        return await _of_failing_rows(result, evidence)
    if isinstance(evidence, DiffEvidence):
        return await _of_diff(result, evidence)
    if isinstance(evidence, ReconcileEvidence):
        return await _of_gap(result, evidence)
    if isinstance(evidence, MonitorEvidence) and evidence.description:
        return await _of_monitor(result, evidence, evidence.description)
    known = known_proof(result)
    if not evidence:
        return Proof(known.grid, known.extent, _as_sent(result))
    return Proof(known.grid, known.extent, _figure_statements(result, evidence))


def known_proof(result: Result) -> Proof:
    """What the result itself holds: its sample, or else its figures. It costs no query."""
    if result.sample:
        grid = RecordTable(result.sample, is_diff=result.kind == "diff")
        if result.evidence and result.evidence.compares_totals:
            return Proof(grid, "the totals")
        return Proof(grid, f"a sample of {formatting.counted(len(result.sample), 'row')}")
    if result.causes:
        return Proof(RecordTable([_cause_row(cause) for cause in result.causes]), "the figures of each cause")
    if result.details.get("shares"):
        return Proof(RecordTable(result.details["shares"]), "the shares")
    figures = {name: value for name, value in result.details.items() if formatting.is_number(value)}
    return Proof(RecordTable([{"date": result.date, "value": result.value, **figures}]), "the figures")


def _cause_row(cause: Any) -> dict[str, Any]:
    figures = {"found": cause.actual, "expected": cause.expected, "share of the problem": cause.share}
    rounded = {name: float(f"{figure:.10g}") for name, figure in figures.items()}
    return {"segment": cause.segment, **rounded}


async def _of_failing_rows(result: Result, evidence: FailingRows) -> Proof:
    rows = await evidence.offending()
    columns = _telling_columns(result, rows, evidence.reads)
    order = [column.sql for column in rows.relation.key]
    if evidence.worst_first:
        order.insert(0, evidence.worst_first)
    records, total = await together(sample(rows, columns, order), count(rows))
    statements = _selecting(rows, columns, f"The {formatting.counted(total, 'row')} at fault")
    return Proof(RecordTable(records), _extent(records, total), statements)


async def _of_monitor(result: Result, evidence: MonitorEvidence, description: Description) -> Proof:
    """The rows that have become more common. Of those that are gone, there are only figures."""
    today = evidence.line[-1]
    if not today.actual > today.expected:
        known = known_proof(result)
        return Proof(known.grid, known.extent, _figure_statements(result, evidence))
    rows = evidence.now.rows.where(description.condition)
    columns = _telling_columns(result, rows, _columns_named(rows, result.details.get("columns", ())))
    order = [column.sql for column in rows.relation.key]
    records, total = await together(sample(rows, columns, order), count(rows))
    purpose = f"{description.clause.removesuffix(',')}: {formatting.counted(total, 'row')}"
    return Proof(RecordTable(records), _extent(records, total), _selecting(rows, columns, purpose))


async def _of_diff(result: Result, evidence: DiffEvidence) -> Proof:
    plain = await evidence.offending()
    records = result.sample
    blamed = [name for name in _blamed(result) if all(side.relation.has(name) for side in evidence.sides)]
    if blamed:
        listing = await evidence.listing(blamed)
        columns = [listing.relation.columns[name] for name in plain.relation.own]
        columns += [listing.column(name) for name in blamed]
        records = await sample(listing, columns, [column.sql for column in listing.relation.key])
    source, target = evidence.sides
    statements = await _by_keys(result, plain, source, target) if evidence.keyed else []
    return Proof(RecordTable(records, is_diff=True), _extent(records, await count(plain)), statements)


async def _of_gap(result: Result, evidence: ReconcileEvidence) -> Proof:
    """The keys that are out of balance or, where the sides cannot be matched, the totals."""
    known = known_proof(result)
    if not evidence.shared_key or not await is_cheap_to_match(evidence):
        return Proof(known.grid, known.extent, _totals_statements(result, evidence))
    listing = await evidence.offending()
    names = ["difference", *(column.name for column in listing.relation.key), *_blamed(result)]
    names += [f"{name}_{role}" for name in evidence.measure_names for role in ("source", "target")]
    columns = _columns_named(listing, names)
    order = [evidence.offending_order(listing), *(column.sql for column in listing.relation.key)]
    records, total = await together(sample(listing, columns, list(filter(None, order))), count(listing))
    if not total:
        return Proof(known.grid, known.extent, _totals_statements(result, evidence))

    sources = evidence.rows_in_role("source")
    targets = evidence.rows_in_role("target")
    statements = []
    if len(sources) == len(targets) == 1:
        statements = await _by_keys(result, listing, sources[0], targets[0])
    return Proof(
        RecordTable(records), _extent(records, total), statements or _totals_statements(result, evidence)
    )


async def _by_keys(result: Result, listing: Rows, source: Rows, target: Rows) -> list[Statement]:
    """For the commonest kind of difference, a statement that names the keys on the side that has them."""
    kind_sql = listing.relation.whole_row()[0].sql
    kinds = await query(listing, listing.select([kind_sql, "count(*)"], by=[kind_sql], order=["2 DESC", "1"]))
    if not kinds:
        return []
    kind, total = kinds[0]
    side = source if kind in _IN_SOURCE else target
    listed_key = listing.relation.key
    key = _columns_named(side, [column.name for column in listed_key])
    if not key or len(key) != len(listed_key) or any(column.sensitive for column in (*key, *listed_key)):
        return []

    of_kind = listing.where(f"{kind_sql} = '{kind}'")
    order = [column.sql for column in listed_key]
    keys = await query(listing, of_kind.select(order, order=order, limit=MAX_KEYS_NAMED // len(key)))
    rows = side.where(_has_one_of(side, key, keys))
    # The listing may spell a key otherwise than this side does.
    if await count(rows) < len(keys):
        return []
    which = f"The {total:,}" if total == len(keys) else f"{len(keys):,} of the {total:,}"
    purpose = f"{which} {kind} {'key' if total == 1 else 'keys'}, as {side.name} has them"
    reads = [column.name for column in result.require_evidence().reads]
    columns = _telling_columns(result, side, [*key, *_columns_named(side, reads)])
    return _selecting(rows, columns, purpose)


def _has_one_of(rows: Rows, key: Sequence[Column], keys: Sequence[Sequence[Any]]) -> str:
    if len(key) == 1:
        condition = rows.is_one_of(key[0], [value for (value,) in keys])
        # Only between numbers can a line be broken without the risk of changing a literal.
        return textwrap.fill(condition, 100, break_on_hyphens=False) if "'" not in condition else condition
    tests = []
    for values in keys:
        tests.append(all_of(rows.is_one_of(part, [value]) for part, value in zip(key, values, strict=True)))
    return any_of(tests)


def _totals_statements(result: Result, evidence: ReconcileEvidence) -> list[Statement]:
    groups = [*evidence.by, *_blamed(result)]
    statements = []
    for side in evidence.ends:
        purpose = f"The totals of {side.rows.name} ({side.role})"
        statements += _measuring(side.rows, dict(side.measures), groups, purpose)
    return statements


def _figure_statements(result: Result, evidence: Evidence) -> list[Statement]:
    """The check's measure for each blamed value or, if it has no measure to show, the rows it examined."""
    rows = evidence.sides[0]
    measure = getattr(result.check, "measure", None)
    if isinstance(measure, str) and not result.details.get("masked"):
        groups = [*evidence.groups, *getattr(result.check, "by", ()), *_blamed(result)]
        return _measuring(rows, {"figure": formula(measure, rows)}, groups, f"The {measure_text(measure)}")
    watched = _columns_named(rows, result.details.get("columns", ()))
    columns = _telling_columns(result, rows, [*evidence.reads, *watched])
    return _selecting(rows, columns, "The rows that were examined")


def _as_sent(result: Result) -> list[Statement]:
    """Without evidence there are only the check's own statements, whose database is known if it has one."""
    tables = [*result.check.tables, *result.check.extra_tables] if result.check else []
    engines = {table.connection for table in tables}
    engine = engines.pop() if len(engines) == 1 else None
    if not engine:
        return []
    return [Statement(engine.name, "Sent by the check", f"{sql};") for sql in result.sql]


def _measuring(rows: Rows, measures: dict[str, Formula], by: Sequence[str], purpose: str) -> list[Statement]:
    groups = [column for column in _columns_named(rows, by) if not column.sensitive]
    if groups:
        purpose += f", by {formatting.listed(column.name for column in groups)}"
    engine = rows.engine
    grouping = [column.sql for column in groups]
    figures = [f"{measure_sql(engine, each)} AS {engine.quote(name)}" for name, each in measures.items()]
    return _statement(rows, purpose, rows.select([*grouping, *figures], by=grouping, order=grouping))


def _selecting(rows: Rows, columns: Sequence[Column], purpose: str) -> list[Statement]:
    shown = [column.sql for column in columns if not column.sensitive]
    return _statement(rows, purpose, rows.select(shown or ["count(*)"]))


def _statement(rows: Rows, purpose: str, sql: str) -> list[Statement]:
    """No statement for a file, a DataFrame or a local copy, since no client can reach those."""
    if rows.engine is workspace():
        return []
    if masked_sql(sql).count(MASK) > sql.count(MASK):
        purpose += "; put the masked values back in place of ***"
    return [Statement(rows.engine.name, purpose, f"{redact(masked_sql(sql))};")]


def _blamed(result: Result) -> list[str]:
    """The columns that the explanation names."""
    names = [name for cause in result.causes for name in cause.segment]
    return list(dict.fromkeys([*names, *result.details.get("empty", ())]))


def _telling_columns(result: Result, rows: Rows, checked: Sequence[Column]) -> list[Column]:
    """The key, the time, the checked columns and the blamed ones."""
    columns = [*rows.relation.key_and_time(), *checked, *_columns_named(rows, _blamed(result))]
    return list({column.name: column for column in columns}.values())


def _columns_named(rows: Rows, names: Sequence[str]) -> list[Column]:
    """Each column once, without those that the rows lack."""
    columns = [rows.column(name) for name in names if rows.relation.has(name)]
    return list({column.name: column for column in columns}.values())


def _extent(records: Sequence[object], total: int) -> str:
    rows = formatting.counted(total, "row")
    return rows if len(records) == total else f"{len(records):,} of {rows}"
