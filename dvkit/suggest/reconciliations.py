"""Proposes `reconcile` for tables that hold the same amounts.

Names only say which tables are worth comparing. Which amounts are the same is found in the data: a few
hundred keys are looked up on both sides, or for a summary table that the ETL names, the last days.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product
from typing import Any

from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError
from dvkit.query.formula import formula
from dvkit.query.measure import aggregate
from dvkit.query.request import together
from dvkit.query.scanner import Scanner
from dvkit.suggest.cadence import is_fact
from dvkit.suggest.confirming import Trial
from dvkit.suggest.survey import Suggestion, Survey
from dvkit.tables.name_words import STAGING_WORDS, entity_name, has_word, is_key_like, words
from dvkit.tables.window import DAY, Window

MAX_AMOUNTS_COMPARED = 20
DAYS_COMPARED = 14
DAYS_OF_ANY_ROW = 7300
# Fewer different values than this could agree by chance, as quantities of 1 do.
MIN_DIFFERENT_AMOUNTS = 3
MIN_SHARE_AGREEING = 0.7
MIN_SHARE_ARRIVING = 0.7
MIN_SHARE_ON_THE_SAME_DAY = 0.99
MAX_VALUES_OF_A_FILTER = 12
MIN_ROWS_OF_A_FILTER = 3
CENT = 0.011

_MONEY = r"amount|amt|revenue|sales|\w*total\w*|value|betrag|umsatz"
_NOT_AMOUNTS = "year|quarter|month|week|day|hour|date|status|line|flag"

Flow = tuple[str, str]
"""The names of a table that the ETL reads, and of one that it fills from it."""


@dataclass
class Totals:
    """A table's amounts, summed for each of some keys or days."""

    sums: dict[str, dict[Any, Any]]
    days: dict[Any, Any]
    """The day of each key, where the table has a time."""

    @property
    def groups(self) -> set[Any]:
        return {group for sums in self.sums.values() for group in sums}


@dataclass
class Match:
    """A table that holds some of the source's amounts."""

    target: Survey
    key: str | None
    totals: Totals
    amounts: dict[str, str]
    """For each amount of the source, the target's column that agrees with it best."""


class ReconciliationFinder:
    """Searches the surveyed tables for sources and their targets. Start at `suggestions`."""

    def __init__(self, surveys: Sequence[Survey], flows: Collection[Flow], trial: Trial) -> None:
        self._surveys = [survey for survey in surveys if amounts_of(survey)]
        self._flows = {(_unqualified(source), _unqualified(target)) for source, target in flows}
        self._trial = trial
        self._scope = trial.scope
        self._scanner = Scanner()
        self.errors: dict[str, str] = {}
        """The sources that could not be compared, each with the reason."""
        self._warehouses = {
            survey.source.table.connection
            for survey in surveys
            if is_fact(survey.name) or has_word(survey.name, f"dim|{STAGING_WORDS}")
        }

    def suggestions(self) -> Iterator[Suggestion]:
        """Each table is reconciled with one source: the one that the ETL names, else the earliest."""
        ordered = sorted((each for each in self._surveys if not each.holds_rejects), key=self._stage)
        done: set[Survey] = set()
        # The flows that the ETL names come first, so that no guess takes their targets.
        for follows_etl, source in product((True, False), ordered):
            free = [target for target in ordered if target is not source and target not in done]
            targets = [target for target in free if self._feeds(source, target) == follows_etl]
            try:
                for suggestion in list(self._suggest_for_source(source, targets, ordered)):
                    done.update(suggestion.fields["target"])
                    yield suggestion
            except DvkitError as error:
                self.errors[source.name] = str(error)

    def _stage(self, survey: Survey) -> tuple[bool, ...]:
        """Sorts source systems before staging, and that before the facts."""
        in_warehouse = survey.source.table.connection in self._warehouses
        return in_warehouse, not has_word(survey.name, STAGING_WORDS), is_fact(survey.name)

    def _feeds(self, source: Survey, target: Survey) -> bool:
        return (_unqualified(source.name), _unqualified(target.name)) in self._flows

    def _suggest_for_source(
        self, source: Survey, targets: list[Survey], ordered: list[Survey]
    ) -> Iterator[Suggestion]:
        """A check for each target, or group of targets, whose amounts agree with the source's."""
        # By the source's key, the targets with their own name for it. Under None, those compared by day.
        by_key: dict[str | None, list[tuple[Survey, str | None]]] = defaultdict(list)
        for target in targets:
            key, target_key = _shared_key(source, target)
            is_fed = self._feeds(source, target)
            # Of two tables with one row for each key, only the earlier is the source.
            is_copy = target_key in target.identifiers
            is_earlier = ordered.index(source) < ordered.index(target) and not self._feeds(target, source)
            if key and (is_fed or is_earlier or not is_copy):
                by_key[key].append((target, target_key))
            elif is_fed and source.time and target.time:
                by_key[None].append((target, None))

        for key, pairs in by_key.items():
            values = [value for value in source.sample[key] if value is not None] if key else []
            totals = self._totals(source, key, values)
            matches = []
            for target, target_key in pairs:
                target_totals = self._totals(target, target_key, values)
                amounts = _agreeing_amounts(totals, target_totals)
                if amounts:
                    matches.append(Match(target, target_key, target_totals, amounts))
            for group in _disjoint_groups(matches):
                suggestion = self._propose(source, key, totals, group)
                if suggestion:
                    yield suggestion

    def _totals(self, survey: Survey, key: str | None, values: list[Any]) -> Totals:
        return self._scanner.complete(_read_totals(survey, key, values, self._scope))

    def _propose(
        self, source: Survey, key: str | None, totals: Totals, group: list[Match]
    ) -> Suggestion | None:
        """The check of the source against these targets, or None if too few of its rows arrive there."""
        shared = [name for name in totals.sums if all(name in match.amounts for match in group)]
        if not shared:
            return None
        amount = max(shared, key=lambda name: (has_word(name, _MONEY), _size(totals.sums[name])))
        arrived = set().union(*(match.totals.groups for match in group))
        rejects = self._rejects(source, key, amount, group, arrived)
        where, expected = _source_filter(source, key, arrived) if key else (None, totals.groups)
        if len(arrived & expected) < MIN_SHARE_ARRIVING * len(expected):
            return None

        sums = {match.target: match.amounts[amount] for match in group} | rejects
        fields: dict[str, Any] = {"source": replace(source, where=where) if where else source}
        fields["target"] = [match.target for match in group]
        if rejects:
            fields["rejects"] = list(rejects)
        measures = {}
        if key:
            counts = {match.target: _count(match.target, str(match.key)) for match in group}
            counts |= dict.fromkeys(rejects, "count(*)")
            measures["rows"] = _measure("count(*)", counts)
        target_sums = {survey: sum_of(survey, column) for survey, column in sums.items()}
        measures[amount] = _measure(sum_of(source, amount), target_sums)
        fields["measures"] = measures

        sides = [source, *sums]
        all_are_dated = all(side.time for side in sides)
        by_day = all_are_dated and all(_on_same_days(totals, match.totals) for match in group)
        if not by_day and any(side.time for side in sides):
            fields["window"] = "all"
        elif any(side.table.window for side in sides):
            fields["window"] = "7d"
        return self._confirm(Suggestion(group[0].target, "reconcile", fields))

    def _rejects(
        self, source: Survey, key: str | None, amount: str, group: list[Match], arrived: set[Any]
    ) -> dict[Survey, str]:
        """The tables beside the target that hold the rows which it did not take, each with its amount."""
        target = group[0].target
        if not key or has_word(target.name, STAGING_WORDS):
            return {}
        found = {}
        for survey in self._surveys:
            is_beside = survey.source.table.connection is target.source.table.connection
            shared, own_key = _shared_key(source, survey)
            names = [name for name in amounts_of(survey) if name in (amount, group[0].amounts[amount])]
            if not (survey.holds_rejects and is_beside and shared == key and names):
                continue
            if not self._totals(survey, own_key, [value for (value,) in arrived]).groups:
                found[survey] = names[0]
        return found

    def _confirm(self, suggestion: Suggestion) -> Suggestion | None:
        """Try the check. Where whole tables are apart, each gap becomes that measure's tolerance."""
        problems = self._trial.problems(suggestion)
        if not problems:
            return suggestion
        if problems[0].status == "error":
            self.errors[suggestion.fields["source"].name] = problems[0].message
            return None
        defect = problems[0].message
        if problems[0].window:
            # A tolerance for this day's gap would let as much go missing on every later day.
            return replace(suggestion, defect=f"On {self._scope.date}, and so failing for that day: {defect}")
        gaps = self._scanner.complete(_gaps(suggestion, self._scope))
        measures = {}
        for name, measure in suggestion.fields["measures"].items():
            sides = {"measure": measure} if isinstance(measure, str) else measure
            measures[name] = sides | {"tolerance": gaps[name]}
        return replace(suggestion, fields=suggestion.fields | {"measures": measures}).tolerating(None, defect)


def _unqualified(table: str) -> str:
    return table.rpartition(".")[2].casefold()


def amounts_of(survey: Survey) -> list[str]:
    """The columns whose totals mean something, the likeliest first."""
    names = [
        each.name
        for each in survey.profile.columns
        if each.column.numeric and each.filled and not each.sensitive
        if not is_key_like(each.name) and not has_word(each.name, _NOT_AMOUNTS) and each.name != survey.time
    ]
    return sorted(names, key=_likeliest_first)[:MAX_AMOUNTS_COMPARED]


def _likeliest_first(name: str) -> tuple[bool, bool]:
    return not has_word(name, "sales|revenue"), not has_word(name, _MONEY)


def _shared_key(source: Survey, target: Survey) -> tuple[str | None, str | None]:
    """A column that identifies the source's rows, and the target's column for the same."""
    for key, column in product(source.identifiers, target.profile.columns):
        if key not in source.sample or source.profile[key].sensitive or column.sensitive:
            continue
        if len(words(key)) > 1:
            is_same = words(key) == words(column.name)
        elif words(key) == words(column.name):
            # Every table has its own `id`.
            is_same = not is_key_like(key) or entity_name(source.name) == entity_name(target.name)
        else:
            is_same = is_key_like(column.name) and entity_name(column.name) == entity_name(source.name)
        if is_same and column.column.numeric == source.profile[key].column.numeric:
            return key, column.name
    return None, None


async def _read_totals(survey: Survey, key: str | None, values: list[Any], scope: Scope) -> Totals:
    """For these values of the key, or without a key for the last days."""
    rows = scope.whole(survey.table)
    last_day = Window.of_day(scope.date, scope.zone)
    if key:
        rows = rows.where(rows.is_among(key, values))
    else:
        rows = rows.during(last_day.with_past(DAYS_COMPARED - 1))
    names = amounts_of(survey)
    measures = [aggregate(rows, "sum", rows.column(name).sql, by=[key or DAY]) for name in names]
    if not (key and survey.time):
        return Totals(dict(zip(names, await together(*measures), strict=True)), {})

    day, decode = rows.relation.time_column().period(last_day.with_past(DAYS_OF_ANY_ROW), DAY)
    days, *sums = await together(aggregate(rows, "min", day, by=[key]), *measures)
    decoded = {group: decode(value) for group, value in days.items() if value is not None}
    return Totals(dict(zip(names, sums, strict=True)), decoded)


def _agreeing_amounts(source: Totals, target: Totals) -> dict[str, str]:
    """For each amount of the source, the target's column that equals it most often, if often enough."""
    groups = source.groups & target.groups
    found: dict[str, str] = {}
    best_share: dict[str, float] = {}
    for (name, here), (other, there) in product(source.sums.items(), target.sums.items()):
        agreeing = [here[group] for group in groups if _is_close(here[group], there[group])]
        if len(set(agreeing)) < MIN_DIFFERENT_AMOUNTS:
            continue
        share = len(agreeing) / len(groups)
        if share >= MIN_SHARE_AGREEING and share > best_share.get(name, 0):
            found[name] = other
            best_share[name] = share
    return found


def _is_close(one: Any, other: Any) -> bool:
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, abs_tol=CENT)


def _size(sums: dict[Any, Any]) -> float:
    return sum(abs(float(value or 0)) for value in sums.values())


def _disjoint_groups(matches: list[Match]) -> list[list[Match]]:
    """Targets that share no key are parts of one whole, such as online and reseller sales."""
    groups: list[list[Match]] = []
    for match in matches:
        for group in groups:
            if match.key and not any(match.totals.groups & other.totals.groups for other in group):
                group.append(match)
                break
        else:
            groups.append([match])
    return groups


def _source_filter(source: Survey, key: str, arrived: set[Any]) -> tuple[str | None, set[Any]]:
    """A condition that leaves out a status which never arrives, and the sampled keys that meet it."""
    groups = [(value,) for value in source.sample[key]]
    for column in source.profile.columns:
        if not has_word(column.name, "status|state|deleted|cancell?ed|test|void") or column.has_nulls:
            continue
        if column.sensitive or not 1 < (column.distinct or 0) <= MAX_VALUES_OF_A_FILTER:
            continue
        by_value = defaultdict(set)
        for group, value in zip(groups, source.sample[column.name], strict=True):
            by_value[value].add(group)
        absent = [
            value
            for value, some in by_value.items()
            if len(some) >= MIN_ROWS_OF_A_FILTER and not some & arrived
        ]
        if absent:
            listed = ", ".join(_literal(column.column.decode(value)) for value in absent)
            kept = set(groups).difference(*(by_value[value] for value in absent))
            return f"{_column_sql(source, column.name)} not in ({listed})", kept
    return None, set(groups)


def _literal(value: Any) -> str:
    return "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else str(value).lower()


def _on_same_days(source: Totals, target: Totals) -> bool:
    groups = source.days.keys() & target.days.keys()
    agreeing = sum(source.days[group] == target.days[group] for group in groups)
    return agreeing >= MIN_SHARE_ON_THE_SAME_DAY * len(groups)


def _column_sql(survey: Survey, column: str) -> str:
    """The column in SQL, in quotes unless it is a plain name in lower case."""
    return column if column.isidentifier() and column.islower() else survey.profile[column].column.sql


def sum_of(survey: Survey, column: str) -> str:
    return f"sum({_column_sql(survey, column)})"


def _count(survey: Survey, key: str) -> str:
    return "count(*)" if survey.key == (key,) else f"count(distinct {_column_sql(survey, key)})"


def _measure(source_sql: str, sql_by_table: dict[Survey, str]) -> str | dict[str, Any]:
    """A measure as the suite file gives it, in its shortest form. The tables are the targets and rejects."""
    if set(sql_by_table.values()) == {source_sql}:
        return source_sql
    target_sql = next(iter(sql_by_table.values()))
    measure: dict[str, Any] = {"source": source_sql, "target": target_sql}
    exceptions = {}
    for survey, sql in sql_by_table.items():
        default = source_sql if survey.holds_rejects else target_sql
        if sql != default:
            exceptions[survey.name] = sql
    if exceptions:
        measure["tables"] = exceptions
    return measure


async def _gaps(suggestion: Suggestion, scope: Scope) -> dict[str, Decimal | int]:
    """For each measure, how far the sides are apart, rounded up to a cent."""
    check: Any = suggestion.check("trial")
    scope = replace(scope, check=check)
    gaps: dict[str, Decimal | int] = {}
    sides = [
        (role, table) for role in ("source", "target", "rejects") for table in getattr(check, role) or ()
    ]
    requests = [
        formula(total.on(role, table), scope.rows(table)).total(scope.rows(table))
        for total in check.measures.values()
        for role, table in sides
    ]
    figures = iter(await together(*requests))
    for name in check.measures:
        source, *others = [next(figures).or_zero().exact for _ in sides]
        gap = abs(source - sum(others))
        # Rounding first keeps the noise of floats from adding a cent.
        cents = math.ceil(round(gap * 100, 4))
        gaps[name] = Decimal(cents).scaleb(-2) if cents % 100 else cents // 100
    return gaps
