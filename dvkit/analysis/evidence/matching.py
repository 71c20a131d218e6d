"""The totals of a gap's sides, matched key by key: in their database if they share one, and else locally."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

from dvkit import formatting
from dvkit.analysis.evidence.base import ROUNDING
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.engines.workspace import workspace
from dvkit.query.formula import COUNT, Aggregate, Constant, Formula, Operation
from dvkit.query.measure import aggregate_sql
from dvkit.query.request import Task, together
from dvkit.tables.equality import Pair
from dvkit.tables.local_keys import fitted, local_key, to_copy
from dvkit.tables.origin import Origin, copied
from dvkit.tables.rows import Rows


@dataclass(frozen=True)
class KeyCounts:
    lost: int
    doubled: int
    """The copies too many of keys that the source has."""
    extra: int
    """The rows of keys that the source lacks."""
    in_values: tuple[str, ...] = ()
    """The measures whose gap lies mostly in keys that arrived just as often as they were sent."""
    are_copies: bool = False
    """Whether keys with more or fewer rows have as much more or less. Not so an order's lines."""

    def counts(self) -> dict[str, int]:
        """The kinds that occur."""
        kinds = {"lost": self.lost, "doubled": self.doubled, "extra": self.extra}
        return {kind: rows for kind, rows in kinds.items() if rows}

    def __str__(self) -> str:
        """`417 rows are lost and 389 are doubled`."""
        parts: list[str] = []
        for kind, rows in self.counts().items():
            amount = formatting.number(rows) if parts else formatting.counted(rows, "row")
            parts.append(f"{amount} {'is' if rows == 1 else 'are'} {kind}")
        return formatting.listed(parts)


async def strays(gap: ReconcileEvidence, amounts: Sequence[str] = ()) -> KeyCounts | None:
    """The rows and these sums, matched by key. None where the sides share no key, or no value of it."""
    if not (keys := gap.shared_key):
        return None
    ends = []
    for side in gap.ends:
        measures = {f"m{n}": side.measures[name] for n, name in enumerate(amounts)}
        ends.append(replace(side, measures=measures | {"rows": COUNT}))
    matching = Matching(replace(gap, ends=tuple(ends)), keys)
    unequal, totals = await together(matching.unequal(), gap.balances(None))
    figures = [
        "COALESCE(sum(sent - arrived) FILTER (sent > arrived), 0)",
        "COALESCE(sum(arrived - sent) FILTER (arrived > sent AND sent > 0), 0)",
        "COALESCE(sum(arrived) FILTER (sent = 0), 0)",
    ]
    for n in range(len(amounts)):
        figures += _signs(f"m{n}", matching.roles)
    sql = f"SELECT {', '.join(figures)} FROM {unequal.sql}"
    ((lost, doubled, extra, *signs),) = await Task(workspace(), lambda: workspace().fetch(sql))
    # If not one key arrived, each side numbers its rows in its own way.
    if extra and lost == totals[()].source.exact:
        return None
    return KeyCounts(
        int(lost), int(doubled), int(extra), tuple(compress(amounts, signs[::2])), any(signs[1::2])
    )


def _signs(measure: str, roles: Sequence[str]) -> list[str]:
    """The aggregates that test one measure for `in_values` and for `are_copies`."""
    sent, *ends = (f"CAST({measure}_{role} AS DOUBLE)" for role in roles)
    arrived = f"({' + '.join(ends)})"
    size = f"abs({sent} - {arrived})"
    recounted = "sent > 0 AND arrived > 0 AND sent <> arrived"
    in_step = f"abs({arrived} * sent - {sent} * arrived) <= {ROUNDING} * abs({sent} * arrived)"
    return [
        f"2 * sum({size}) FILTER (sent = arrived) > sum({size})",
        f"2 * count(*) FILTER ({recounted} AND {in_step}) > count(*) FILTER ({recounted})",
    ]


Keys = list[list[Column]]
"""For each side, the columns by which its rows are matched."""
SPELLINGS = {"average": "{0} / NULLIF({1}, 0)", "/": "{0} / NULLIF({1}, 0)", "abs": "ABS({0})"}


class Matching:
    def __init__(self, gap: ReconcileEvidence, keys: Keys) -> None:
        self.gap = gap
        self.pairs = tuple(Pair.of(gap.sides, *part, or_as_text=True) for part in zip(*keys, strict=True))
        self.keys = [
            [to_copy(pair, side, rows) for pair in self.pairs] for side, rows in enumerate(gap.sides)
        ]
        """For each side, the columns to read for the key."""
        self.roles = list(dict.fromkeys(side.role for side in gap.ends))
        self.measured = {
            name: [_measured(side.rows.engine, side.measures[name], f"m{n}") for side in gap.ends]
            for n, name in enumerate(gap.ends[0].measures)
        }
        """Each measure as a column of each side."""

    async def unequal(self) -> Origin:
        """A local table of the keys whose totals are not exactly equal.

        It holds the key as `k0`, `k1`; the rows `sent` and `arrived`; and totals such as `m0_source`.
        """
        engine, places = self.gap.sides[0].engine, range(len(self.keys))
        key = [replace(column, name=f"k{n}") for n, column in enumerate(self.keys[0])]
        totals = [self._totals(place) for place in places]
        if self._can_stay_in(engine):
            stored = [[column.name for column in key]] * len(places)
            sql, figures = self._matched([f"({sql}) dv_side" for sql, _ in totals], stored)
            return await _kept(engine, sql, [*key, *figures])
        copies: list[Origin] = await together(*(_kept(self.gap.sides[n].engine, *totals[n]) for n in places))
        names = [column.name for column in key]
        self.pairs = fitted(self.pairs, copies, [names] * len(places))
        common = [self.common_key(place, copies[place], names) for place in places]
        sql, figures = self._matched([origin.sql for origin in copies], common)
        columns = workspace().describe(f"({sql})")
        # Counts stay integers, though their sums have a wider type.
        whole = {column.name: column for column in figures if column.kind == "integer"}
        return await _kept(workspace(), sql, [whole.get(c.name, c) for c in columns], shown=False)

    def common_key(self, side: int, copy: Origin, names: Sequence[str]) -> list[str]:
        """SQL for the key in a side's local copy, which is equal on all sides where the keys are."""
        parts = []
        for n, (pair, name) in enumerate(zip(self.pairs, names, strict=True)):
            sql = local_key(pair, side, copy, name)
            # People read these keys, so times stay times.
            if not pair.alike and all(key[n].temporal for key in self.keys):
                sql = f"CAST({sql} AS TIMESTAMP)"
            parts.append(sql)
        return parts

    def _can_stay_in(self, engine: Engine) -> bool:
        """Whether the sides can be stacked there. Engines convert unlike types each in their own way."""
        return (
            all(rows.engine is engine for rows in self.gap.sides)
            and all(pair.alike and pair.kind in ("integer", "text", "uuid", "date") for pair in self.pairs)
            and all(
                c.numeric and c.epsilon == each[0].epsilon for each in self.measured.values() for c in each
            )
        )

    def _totals(self, place: int) -> tuple[str, list[Column]]:
        """The query for one side's totals by key, and its columns."""
        rows = self.gap.sides[place]
        engine, key = rows.engine, []
        for n, column in enumerate(self.keys[place]):
            sql = engine.exact(column)
            # SQLite may keep numbers in a column of text, and they would not match their own digits.
            if engine.loose_types and column.kind == "text":
                sql = engine.exact_text(engine.as_text(sql))
            key.append(replace(column, name=f"k{n}", sql=sql))
        columns = [
            *key,
            Column("n", "count(*)", "integer"),
            *(each[place] for each in self.measured.values()),
        ]
        return rows.select([f"{c.sql} AS {c.name}" for c in columns], by=[c.sql for c in key]), columns

    def _matched(self, totals: Sequence[str], parts: Sequence[Sequence[str]]) -> tuple[str, list[Column]]:
        """The query that sets the sides' totals beside each other, and its columns after the key.

        `parts` has each side's SQL for the parts of its key.
        """
        key = [f"k{n}" for n in range(len(self.keys[0]))]
        figures = ["n", *(each[0].name for each in self.measured.values())]
        selects = []
        for side, source, own in zip(self.gap.ends, totals, parts, strict=True):
            named = [f"{sql} AS {name}" for sql, name in zip(own, key, strict=True)]
            selects.append(f"SELECT '{side.role}' AS dv_role, {', '.join(named + figures)} FROM {source}")
        every = "\nUNION ALL ".join(selects)
        columns = [
            Column(name, f"sum(CASE WHEN dv_role {test} 'source' THEN n ELSE 0 END)", "integer")
            for name, test in (("sent", "="), ("arrived", "<>"))
        ]
        unequal = []
        for each in self.measured.values():
            widest = max(each, key=lambda column: (column.kind != "integer", column.scale or 0))
            numeric = all(column.numeric for column in each)
            total = "COALESCE(sum({}), 0)" if numeric else "max({})"
            sums = [total.format(f"CASE WHEN dv_role = '{r}' THEN {widest.name} END") for r in self.roles]
            columns += [
                replace(widest, name=f"{widest.name}_{role}", sql=sql)
                for role, sql in zip(self.roles, sums, strict=True)
            ]
            unequal.append(f"{' - '.join(sums)} <> 0" if numeric else " IS DISTINCT FROM ".join(sums[:2]))
        listed = [*key, *(f"{column.sql} AS {column.name}" for column in columns)]
        rest = f"GROUP BY {', '.join(key)}\nHAVING {' OR '.join(unequal)}"
        return f"SELECT {', '.join(listed)}\nFROM ({every}) dv_sides\n{rest}", columns


def _kept(engine: Engine, sql: str, columns: Sequence[Column], shown: bool = True) -> Task[Origin]:
    """The query's rows, streamed into the workspace."""
    return Task(engine, lambda: copied("totals", columns, engine.stream(sql, columns)), [sql] * shown)


def _measured(engine: Engine, measure: Formula, name: str) -> Column:
    """The measure as one column: exact where it is one aggregate of exact values, and else a float."""
    sql = _sql(engine, measure)
    if isinstance(measure, Aggregate) and measure.function == "count":
        return Column(name, sql, "integer")
    column = measure.column if isinstance(measure, Aggregate) and measure.function else None
    if column and (column.scale is not None or column.kind != "decimal") and not column.epsilon:
        summed = column.kind in ("integer", "boolean") and measure.additive
        return Column(name, sql, "decimal", scale=0) if summed else replace(column, name=name, sql=sql)
    return Column.typed(name, f"CAST({sql} AS {engine.double})", "double")


def measure_column(rows: Rows, measure: Formula) -> Column:
    """The type of a measure's values."""
    if isinstance(measure, Aggregate) and measure.function in ("min", "max") and measure.column:
        return measure.column
    return rows.relation.typed(_sql(rows.engine, measure))


def _sql(engine: Engine, measure: Formula) -> str:
    if isinstance(measure, Constant):
        return engine.literal(measure.value)
    if isinstance(measure, Aggregate):
        if not measure.function:
            return measure.argument
        return aggregate_sql(
            engine, measure.function, measure.argument, measure.where, None, measure.distinct
        )
    assert isinstance(measure, Operation)
    left, right, operator = _sql(engine, measure.left), _sql(engine, measure.right), measure.operator
    spelling = f"{operator}({{0}}, {{1}})" if operator.isalpha() else f"{{0}} {operator} {{1}}"
    return f"({SPELLINGS.get(operator, spelling).format(f'{engine.exact_one} * {left}', right)})"
