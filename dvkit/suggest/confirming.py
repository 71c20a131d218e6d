"""Tests what the samples proposed on all the rows.

A table's keys and foreign keys are all counted in one pass. Whatever cannot share that pass, such as a
relation across two databases, is tried by running its check.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dvkit import formatting
from dvkit.checks.base.foreign_keys import key_pairs
from dvkit.checks.base.scope import Scope
from dvkit.query.measure import Measure, aggregate
from dvkit.query.request import together
from dvkit.runs.result import Result
from dvkit.runs.runner import Progress, run_checks
from dvkit.suggest.keys import MAX_DEFECT_SHARE, KeyCandidate
from dvkit.suggest.relations import ForeignKeyCandidate
from dvkit.suggest.survey import Suggestion, Survey
from dvkit.tables.rows import Rows, all_of, any_of

# Where more than this share of a column is not in the parent, it points at something else.
MAX_ORPHAN_SHARE = 0.9


@dataclass
class Counts:
    """What `count_violations` found in all the rows of a table."""

    repeats: dict[tuple[str, ...], int] = field(default_factory=dict)
    nulls: dict[str, int] = field(default_factory=dict)
    orphans: dict[ForeignKeyCandidate, int] = field(default_factory=dict)
    """Only for the candidates that the database itself can join."""
    parents_used: dict[ForeignKeyCandidate, int] = field(default_factory=dict)


def whole_row(survey: Survey) -> KeyCandidate | None:
    """All columns as the key of a table that has none. A dated table's monitor sees repeats anyway."""
    names = tuple(each.name for each in survey.profile.columns if each.column.kind not in ("other", "binary"))
    return KeyCandidate(names, MAX_DEFECT_SHARE) if names and not survey.time else None


async def count_violations(survey: Survey, relations: Sequence[ForeignKeyCandidate], scope: Scope) -> Counts:
    """Count repeated keys, empty keys and orphans, in one statement."""
    rows = scope.whole(survey.source.table)
    # For each relation that the database can join, an added column that is NULL where a row has no parent.
    marks: dict[ForeignKeyCandidate, str] = {}
    for relation in relations:
        parent = scope.whole(relation.parent.source.table)
        parent_key = [parent.column(name) for name in relation.parent_key or relation.parent.key]
        if len(parent_key) != len(relation.key):
            continue
        pairs = key_pairs(rows, relation.key, parent, parent_key)
        if rows.can_join(pairs, parent) and all(pair.is_native for pair in pairs):
            mark = f"dv_found{len(marks)}"
            rows = rows.marking(mark, pairs, parent)
            marks[relation] = rows.engine.quote(mark)

    keys = [candidate.columns for candidate in survey.key_candidates]
    key_columns = {name for key in keys for name in key}
    key_columns |= {name for relation in relations for name in relation.key}
    nulls = {name: aggregate(rows, "count", where=f"{rows.column(name).sql} IS NULL") for name in key_columns}

    last_resort = whole_row(survey)
    if last_resort and not (survey.key_candidates and len(survey.key) == 1):
        keys.append(last_resort.columns)
    repeats = {key: _repeats(rows, key) for key in keys}

    orphans = {}
    parents_used = {}
    for relation, mark in marks.items():
        filled = [f"{rows.column(name).sql} IS NOT NULL" for name in relation.key]
        is_orphan = all_of([*filled, relation.where, f"{mark} IS NULL"])
        orphans[relation] = aggregate(rows, "count", where=is_orphan)
        if _links_lines_to_header(relation):
            used = _distinct_sql(rows, relation.key, f"{mark} IS NOT NULL")
            parents_used[relation] = Measure(rows, None, used)

    counts = await together(_fetch(repeats), _fetch(nulls), _fetch(orphans), _fetch(parents_used))
    return Counts(*counts)


async def _fetch(measures: Mapping[Any, Measure]) -> dict[Any, int]:
    """The value of each ungrouped count, under the same key."""
    answers = await together(*measures.values())
    return {key: int(answer[()]) for key, answer in zip(measures, answers, strict=True)}


def _distinct_sql(rows: Rows, names: Sequence[str], where: str) -> str:
    engine = rows.engine
    key = [rows.column(name) for name in names]
    value = engine.exact(key[0]) if len(key) == 1 else engine.fingerprint(key) or engine.joined(key)
    return aggregate(rows, "count", value, where=where, distinct=True).sql


def _repeats(rows: Rows, names: Sequence[str]) -> Measure:
    """The surplus rows, as `unique` counts them. Given as a whole aggregate, it stays in the shared scan."""
    is_filled = any_of(f"{rows.column(name).sql} IS NOT NULL" for name in names)
    filled = aggregate(rows, "count", where=is_filled).sql
    return Measure(rows, None, f"{filled} - {_distinct_sql(rows, names, is_filled)}")


def _links_lines_to_header(relation: ForeignKeyCandidate) -> bool:
    """Whether it leads from undated lines to their dated header, whose monitor would not miss them."""
    child = relation.child
    is_part_of_key = len(child.key) > 1 and len(relation.key) == 1 and relation.key[0] in child.key
    return is_part_of_key and relation.parent.is_monitored and not child.time


def settle_key(survey: Survey, counts: Counts) -> None:
    """Take the first candidate that all the rows bear out."""
    survey.key = ()
    for candidate in survey.key_candidates:
        allowed = candidate.max_repeats * survey.profile.rows
        empty = max(counts.nulls[name] for name in candidate.columns)
        if max(counts.repeats[candidate.columns], empty) <= allowed:
            survey.key = candidate.columns
            return


def key_checks(survey: Survey, counts: Counts, is_parent: bool) -> list[Suggestion]:
    """The key is unique and filled. Without a key, whole rows differ."""
    # Other tables rely on the earlier rows of a parent.
    window = {"window": "all"} if is_parent and survey.time else {}
    if survey.key:
        unique = Suggestion(survey, "unique", dict(window))
        fault = f"repeating another's {', '.join(survey.key)}"
        checks = [_with_count(unique, counts.repeats[survey.key], fault)]
        for name in survey.key:
            filled = Suggestion(survey, "not_null", {"column": name})
            checks.append(_with_count(filled, counts.nulls[name], f"without {name}"))
        return checks

    row = whole_row(survey)
    repeats = counts.repeats.get(row.columns) if row else None
    if not row or repeats is None or repeats > row.max_repeats * survey.profile.rows:
        return []
    unique = Suggestion(
        survey, "unique", {"key": list(row.columns)}, "No key was found, so whole rows must differ."
    )
    return [_with_count(unique, repeats, "repeating another in every column")]


def relation_checks(
    choices: Sequence[ForeignKeyCandidate], counts: Counts, trial: "Trial"
) -> list[Suggestion]:
    """The checks for the parent that leaves the fewest orphans, if that bears the guess out."""
    orphans: dict[ForeignKeyCandidate, int] = {}
    for relation in choices:
        found = counts.orphans[relation] if relation in counts.orphans else trial.count(relation.suggestion())
        if found is not None:
            orphans[relation] = found
        if found == 0:
            break
    child = choices[0].child
    filled = child.profile.rows - counts.nulls[choices[0].key[0]]
    fitting = []
    for relation, orphan_count in orphans.items():
        allowed = MAX_ORPHAN_SHARE * filled if relation.is_certain else 0
        if orphan_count <= allowed:
            fitting.append(relation)
    if not fitting:
        return []
    # A few orphans of the likeliest parent are a defect, even if a less likely table has all the keys.
    relation = min(fitting, key=lambda each: max(orphans[each], MAX_DEFECT_SHARE * filled))
    fault = f"whose {', '.join(relation.key)} is not in {relation.parent.name}"
    checks = [_with_count(relation.suggestion(), orphans[relation], fault)]

    # `references` lets empty keys through. A monitor would see them.
    for name in relation.key:
        if not child.time and name not in child.key and not counts.nulls[name]:
            checks.append(Suggestion(child, "not_null", {"column": name}))
    if counts.parents_used.get(relation) == relation.parent.profile.rows:
        key = list(relation.parent_key or relation.parent.key)
        fields = {"key": key, "to": child, "to_key": list(relation.key), "severity": "warn"}
        checks.append(
            Suggestion(relation.parent, "references", fields, f"Each has had rows in {child.name}.")
        )
    return checks


def _with_count(suggestion: Suggestion, found: int, fault: str) -> Suggestion:
    if not found:
        return suggestion
    survey = suggestion.survey
    share = formatting.percent(found / survey.profile.rows)
    return suggestion.tolerating(
        found, f"{survey.name} has {formatting.counted(found, 'row')} ({share}) {fault}"
    )


@dataclass
class Trial:
    """Runs proposed checks, to see whether they hold."""

    scope: Scope
    progress: Progress | None = None

    def problems(self, suggestion: Suggestion) -> list[Result]:
        """The check's results that fail or cannot run."""
        results = run_checks([suggestion.check("trial")], self.scope, self.progress)
        return [result for result in results if result.check and result.status in ("fail", "error")]

    def count(self, suggestion: Suggestion) -> int | None:
        """How many rows of all days break the rule. None if it cannot run."""
        problems = self.problems(replace(suggestion, fields=suggestion.fields | {"window": "all"}))
        if any(result.status == "error" for result in problems):
            return None
        return max((result.value for result in problems), default=0)

    def best_of(self, variants: Sequence[Suggestion]) -> Suggestion | None:
        """The first variant that nearly holds, else the first that runs, with its defects tolerated."""
        tried = []
        for variant in variants:
            problems = self.problems(variant)
            if not problems:
                return variant
            if any(result.status == "error" for result in problems):
                continue
            most = max(result.value or 0 for result in problems)
            tolerant = variant.tolerating(most, ". ".join(result.message for result in problems))
            # A later variant has a wider key, which would hide a few repeated rows.
            repeats = [result.value for result in problems if result.kind == "unique"]
            if max(repeats, default=0) <= MAX_DEFECT_SHARE * variant.survey.profile.rows:
                return tolerant
            tried.append(tolerant)
        return tried[0] if tried else None
