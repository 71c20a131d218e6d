"""The `diff` check. It picks the key and the columns, and `query.compare` finds the differing rows.

Of two patterns or folders, it expands into a `PairedDiff` for each pair of tables.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from dvkit import formatting
from dvkit.analysis.evidence.diff import DiffEvidence, run_beside, run_comparison
from dvkit.checks.base.check import Check, TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import Amount
from dvkit.checks.base.two_tables import TwoTableCheck, both_sides_empty, matches_name
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Names, as_list
from dvkit.query.compare.comparison import Comparison
from dvkit.query.compare.differences import Differences
from dvkit.query.compare.summary import changed_types, moved_totals
from dvkit.query.measure import aggregate, count
from dvkit.query.request import together
from dvkit.tables.equality import NUMBERS, Pair
from dvkit.tables.name_words import is_key_like
from dvkit.tables.pairing import TablePair, pair_tables, stands_for_many
from dvkit.tables.rows import Rows

MAX_COLUMNS_NAMED = 3
# Each column that is tried as a key costs a scan.
MAX_KEYS_TRIED = 3
KEY_ORIGINS = {
    "declared": "the declared key",
    "primary": "the primary key",
    "listed": "the key that dbt or the check lists",
    "data": "which was found unique",
}

Kinds = Annotated[tuple[Literal["missing", "extra", "changed"], ...], BeforeValidator(as_list)]
Key = tuple[Pair, ...]


class Diff(TwoTableCheck):
    """Two tables, on any connections, hold the same rows; if not, which are missing, extra or changed.

    The value is the number of differing rows, and a percentage is of the source's rows. A surplus copy
    of a row is missing or extra. `result.rows()` gives every difference, with both sides' values.
    Two patterns such as `prod.*` and `dev.*`, or two folders, give a result for each table.

    - check: diff
      source: orders
      target: sales
      key: order_id
      columns: [amount, channel]
      tolerances: {amount: 0.01}
    """

    key: Names = ()
    """By default the tables' keys, else a primary key. With none, rows are only missing or extra."""
    tolerances: dict[str, Amount] = Field(default={})
    """How far a column's values may differ: an amount, a percentage of the source's value, or seconds."""
    allow: Kinds = ()
    """The kinds of difference that are reported but not counted: `missing`, `extra` or `changed`."""
    only: Names = ()
    """Of many tables, the names or patterns of those to compare."""
    keys: dict[str, Names] = Field(default={})
    """Of many tables, the keys of those without a primary key, by table name."""

    def parts(self, scope: Scope) -> Mapping[str, Check]:
        if not (stands_for_many(self.source) or stands_for_many(self.target)):
            return {}
        pairs = pair_tables(self.source, self.target, scope.catalogue)
        parts: dict[str, Check] = {}
        for label, pair in pairs.items():
            if not self.only or _is_named(label, self.only):
                parts[label] = self._part(label, pair)
        for name in [*self.only, *self.keys]:
            if not any(matches_name(label, name) for label in pairs):
                reason = f"Neither side has a table {name}. {suggestion(name, pairs)}"
                parts[name] = AbsentTable(reason=reason, **self.inherited())
        self._require_columns_somewhere(parts.values(), scope)
        return parts

    def _part(self, label: str, pair: TablePair) -> Check:
        if not (pair.source and pair.target):
            return UnpairedTable(table=tuple(filter(None, pair)), is_new=not pair.source, **self.inherited())
        fields = {name: getattr(self, name) for name in self.model_fields_set - {"only", "keys"}}
        fields["source"] = pair.source.model_copy(update={"allow_empty": True})
        fields["target"] = pair.target.model_copy(update={"allow_empty": True})
        listed = (key for name, key in self.keys.items() if name.casefold() == label.casefold())
        return PairedDiff(**fields, listed_key=next(listed, ()))

    def _require_columns_somewhere(self, parts: Iterable[Check], scope: Scope) -> None:
        """Each pair passes over the names that it lacks, so a misspelt one would go unnoticed."""
        wanted = [*self.key, *self.columns, *self.tolerances]
        if not wanted:
            return
        known: list[str] = []
        for part in parts:
            for table in part.tables:
                # A table that cannot be read is an error of its own.
                with suppress(DvkitError):
                    known += scope.catalogue.relation(table).columns
        folded = {name.casefold() for name in known}
        for name in wanted:
            if known and name.casefold() not in folded:
                raise DvkitError(f"None of the tables has a column {name}. {suggestion(name, known)}")

    async def examine(self, scope: Scope) -> Finding:
        if self.only or self.keys:
            raise DvkitError(
                "only and keys are for many tables. Give patterns or folders, or leave them out."
            )
        sides = self.sides(scope)
        return await self._compare(sides, self._declared_key(sides) or _primary_key(sides))

    async def _compare(self, sides: tuple[Rows, Rows], key: Key) -> Finding:
        values, lacking = self.column_pairs(sides, key)
        schema = {"added": self._added_columns(sides), "types": changed_types(sides, [*key, *values])}
        size = sum(await together(*map(_rough_count, sides)))
        comparison = Comparison(sides, key, self._with_tolerances(sides, values), size, self.strategy)
        if not size:
            return self._without_rows(lacking, schema)
        found = await run_comparison(comparison if key else comparison.keyless(), moves=bool(key))
        source_rows, target_rows = found.sizes or await together(*map(count, sides))
        if not source_rows and not target_rows:
            # The rough count was a stale estimate.
            return self._without_rows(lacking, schema)

        totals = await run_beside(found, lambda: moved_totals(found, bool(key))) if found.total else {}
        details = {
            **found.counts,
            "moved": found.moved,
            "same": max(0, source_rows - found.counts["missing"] - found.counts["changed"]),
            "source_rows": source_rows,
            "target_rows": target_rows,
            "key": [pair.name for pair in found.comparison.key],
            "keyed": bool(key),
            "columns": found.changes,
            "lacking": lacking,
            **schema,
            "totals": totals,
            "strategy": found.strategy,
        }
        counted = found.total - sum(found.counts[kind] for kind in set(self.allow))
        status = "fail" if lacking else self.grade(counted, source_rows)
        message = self._message(found, source_rows)
        if lacking:
            message = f"{self.lacking_message(lacking)}; in the others, {message}"
        elif counted and status == "pass":
            message += ", within the tolerance"
        message = "; ".join([message, *_total_notes(totals), *_schema_notes(schema)])
        impact = 1 if lacking else counted / max(found.total, source_rows + found.counts["extra"])
        evidence = DiffEvidence(found, keyed=bool(key), allowed=self.allow) if found.total else None
        sample = await evidence.sample() if evidence else []
        return Finding(status, message, counted, details, sample, impact, evidence)

    def _declared_key(self, sides: tuple[Rows, Rows]) -> Key:
        """The check's key, else a table's that both sides have, else each table's own."""
        if self.key:
            return _key_named(sides, self.key)
        for rows in sides:
            if _on_both_sides(sides, rows.relation.table.key):
                return _key_named(sides, rows.relation.table.key)
        source_key, target_key = (rows.relation.key for rows in sides)
        if len(source_key) != len(target_key):
            return ()
        return tuple(Pair.of(sides, *columns) for columns in zip(source_key, target_key, strict=True))

    def _added_columns(self, sides: tuple[Rows, Rows]) -> list[str]:
        """Those that only the target has. A check that names its columns has no interest in them."""
        source, target = sides
        if self.columns:
            return []
        added = [name for name in target.relation.own if not source.relation.has(name)]
        return [name for name in added if not _is_named(name, self.ignore)]

    def _with_tolerances(self, sides: tuple[Rows, Rows], values: Sequence[Pair]) -> tuple[Pair, ...]:
        pairs = {pair.name: pair for pair in values}
        for name, tolerance in self.tolerances.items():
            in_any_case = [pair for pair in values if pair.name.casefold() == name.casefold()]
            if not in_any_case:
                raise DvkitError(
                    f"{name} has a tolerance, but is no compared value. {suggestion(name, pairs)}"
                )
            pair = pairs.get(name, in_any_case[0])
            # A tolerance says that a file's values are amounts, whatever the other side's type.
            columns = [
                rows.relation.columns[column.name] for rows, column in zip(sides, pair.columns, strict=True)
            ]
            pair = Pair.of(sides, *columns, as_written=False)
            is_number = pair.kind in NUMBERS and any(column.numeric for column in pair.columns)
            if not is_number and (tolerance.percent or pair.kind != "timestamp"):
                raise DvkitError(
                    f"{name} cannot have this tolerance: numbers take any, and timestamps seconds."
                )
            pairs[pair.name] = replace(pair, tolerance=tolerance.of(1), relative=tolerance.percent)
        return tuple(pairs.values())

    def _message(self, found: Differences, source_rows: int) -> str:
        if not found.total:
            return self.match_message(source_rows, len(found.comparison.pairs))
        differing = formatting.counted(found.total, "row")
        message = f"{self.target.name} differs from {self.source.name} in {differing}"
        if found.total <= source_rows:
            message += f" ({formatting.percent(found.total / source_rows)})"
        if found.moved == found.total:
            return f"{message}, which only moved to another day"

        kinds = [kind for kind in ("missing", "extra", "changed") if found.counts[kind]]
        message += ": " + ", ".join(self._count_text(found, kind) for kind in kinds)
        if "changed" in kinds:
            columns = [name for name, changes in found.changes.items() if changes]
            columns.sort(key=lambda name: -found.changes[name])
            message += f" in {formatting.listed(columns, MAX_COLUMNS_NAMED)}"
        if found.moved:
            message += f"; {formatting.number(found.moved)} of them only moved to another day"
        return message

    def _count_text(self, found: Differences, kind: str) -> str:
        text = f"{formatting.number(found.counts[kind])} {kind}"
        return f"{text} (allowed)" if kind in self.allow else text

    def _without_rows(self, lacking: Sequence[str], schema: dict[str, Any]) -> Finding:
        finding = Finding("fail", self.lacking_message(lacking)) if lacking else self._both_empty()
        message = "; ".join([finding.message, *_schema_notes(schema)])
        return replace(finding, message=message, details={"lacking": list(lacking), **schema})

    def _both_empty(self) -> Finding:
        return both_sides_empty(self)

    def default_name(self) -> str:
        return f"{self.target.name} has the rows of {self.source.name}"


class PairedDiff(Diff):
    """One pair of a `diff` of many tables, whose fields apply as far as the pair has their columns."""

    listed_key: Names = ()
    """The table's entry in `keys`."""

    @property
    def kind(self) -> str:
        return "diff"

    def definition(self) -> dict[str, Any]:
        """As a plain `diff` of the two tables."""
        fields = super().definition()
        if fields.pop("listed_key", None):
            fields.setdefault("key", list(self.listed_key))
        return fields

    async def examine(self, scope: Scope) -> Finding:
        sides = self.sides(scope)
        check = self._for_columns_of(sides)
        key, origin = await check._find_key(sides)
        finding = await check._compare(sides, key)
        if "key" not in finding.details:
            return finding
        names = ", ".join(pair.name for pair in key)
        note = (
            f"rows are matched by {names}, {KEY_ORIGINS[origin]}"
            if key
            else "with no key, whole rows are compared"
        )
        details = finding.details | {"key_from": origin if key else None}
        return replace(finding, message=f"{finding.message}; {note}", details=details)

    def _for_columns_of(self, sides: tuple[Rows, Rows]) -> "PairedDiff":
        source, target = sides
        names = [*source.relation.columns, *source.relation.origin.unreadable, *target.relation.columns]
        fields = {
            "key": self.key if _on_both_sides(sides, self.key) else (),
            "columns": tuple(filter(source.relation.has, self.columns)),
            "ignore": tuple(each for each in self.ignore if any(matches_name(name, each) for name in names)),
            "tolerances": {
                name: each for name, each in self.tolerances.items() if _on_both_sides(sides, [name])
            },
        }
        return self.model_copy(update=fields)

    async def _find_key(self, sides: tuple[Rows, Rows]) -> tuple[Key, str]:
        """The key, if there is one, and where it came from."""
        declared = self._declared_key(sides)
        if declared:
            return declared, "declared"
        primary = _primary_key(sides)
        if primary:
            return primary, "primary"
        if _on_both_sides(sides, self.listed_key):
            return _key_named(sides, self.listed_key), "listed"
        return await self._unique_column(sides), "data"

    async def _unique_column(self, sides: tuple[Rows, Rows]) -> Key:
        """A column that identifies the source's rows. Those named like a key, and the first, are tried."""
        source = sides[0]
        pairs, _ = self.column_pairs(sides)
        candidates = [pair for pair in pairs if is_key_like(pair.name)]
        # An amount may be unique by chance.
        candidates += [pair for pair in pairs[:1] if pair.kind != "decimal"]
        candidates = [
            pair for pair in dict.fromkeys(candidates) if pair.is_exact and not pair.columns[0].nested
        ]
        for pair in candidates[:MAX_KEYS_TRIED]:
            values = aggregate(source, "count", source.engine.exact(pair.columns[0]), distinct=True)
            distinct, rows = await together(values, count(source))
            if distinct[()] == rows:
                return (pair,)
        return ()

    def _both_empty(self) -> Finding:
        # A filter or a window that leaves nothing says nothing about the tables.
        if self.where or any(table.where or table.time for table in self.tables):
            return super()._both_empty()
        return Finding("pass", f"{self.target.name} is empty, like {self.source.name}", 0)


class UnpairedTable(TableCheck):
    """A table that only one side of a `diff` of many tables has."""

    is_new: bool
    """Whether that side is the target."""

    @property
    def kind(self) -> str:
        return "diff"

    @property
    def reads_rows(self) -> bool:
        return False

    async def examine(self, scope: Scope) -> Finding:
        name = self.subject.name
        if self.is_new:
            return Finding(
                "warn", f"{name} is new: the source has no such table", details={"only_in": "target"}
            )
        return Finding(
            "fail", f"{name} is gone: the target has no such table", details={"only_in": "source"}, impact=1
        )


class AbsentTable(Check):
    """A table that a `diff` of many tables names, but that neither side has."""

    reason: str

    @property
    def kind(self) -> str:
        return "diff"

    async def examine(self, scope: Scope) -> Finding:
        raise DvkitError(self.reason)


def _is_named(name: str, patterns: Sequence[str]) -> bool:
    return any(matches_name(name, pattern) for pattern in patterns)


def _on_both_sides(sides: tuple[Rows, Rows], names: Sequence[str]) -> bool:
    return bool(names) and all(rows.relation.has(name) for rows in sides for name in names)


def _key_named(sides: tuple[Rows, Rows], names: Sequence[str]) -> Key:
    source, target = sides
    return tuple(Pair.of(sides, source.column(name), target.column(name)) for name in dict.fromkeys(names))


def _primary_key(sides: tuple[Rows, Rows]) -> Key:
    for rows in sides:
        entry = rows.relation.origin.entry
        names = rows.engine.primary_key(entry) if entry else ()
        if _on_both_sides(sides, names):
            return _key_named(sides, names)
    return ()


def _total_notes(totals: Mapping[str, Any]) -> list[str]:
    if not totals:
        return []
    moves = [f"{name} by {formatting.signed(total)}" for name, total in totals.items()]
    return [f"that moves the total of {formatting.listed(moves, MAX_COLUMNS_NAMED)}"]


def _schema_notes(schema: Mapping[str, Any]) -> list[str]:
    notes = []
    if schema["added"]:
        notes.append(f"the target adds {formatting.listed(schema['added'], MAX_COLUMNS_NAMED)}")
    if schema["types"]:
        changes = [f"{name} from {before} to {after}" for name, (before, after) in schema["types"].items()]
        notes.append(f"the target changes {formatting.listed(changes, MAX_COLUMNS_NAMED)}")
    return notes


async def _rough_count(rows: Rows) -> int:
    """The database's estimate of a whole table, which spares it a scan."""
    entry = rows.relation.origin.entry
    estimate = (entry.rows or 0) if entry and not rows.condition() else 0
    return estimate if estimate > 0 else await count(rows)
