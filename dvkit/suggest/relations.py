"""Which columns point at other tables: as declared, or as their names suggest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from dvkit.suggest.confirming import OF_ONE_DAY
from dvkit.suggest.keys import other_keys
from dvkit.suggest.names import STAGING, is_key_like, says, thing, words
from dvkit.suggest.profile import ColumnProfile
from dvkit.suggest.rules import WARN, allowance
from dvkit.suggest.survey import Suggestion, Survey

UNKNOWN = -1
MOST_TARGETS_TRIED = 3
_UNKNOWN_TEXTS = ("unknown", "(unknown)", "n/a", "undefined", "unassigned")

Target = tuple[Survey, ColumnProfile]


class Relations:
    def __init__(self, surveys: Sequence[Survey]) -> None:
        self._named: dict[str, list[Target]] = {}
        self._stored: dict[tuple[object, str], list[Survey]] = {}
        for far in surveys:
            self._stored.setdefault((far.table.connection, "".join(far.path[-1:]).casefold()), []).append(far)
            single = far.key if len(far.key) == 1 else ()
            for name in dict.fromkeys([*single, *other_keys(far.profile)]):
                # In `c_custkey` and `ps_partkey`, the first word only abbreviates the table.
                spelt = words(name)[len(words(name)) > 2 and len(words(name)[0]) <= 2 :]
                for label in {thing(far.name).replace(" ", ""), "".join(spelt)}:
                    self._named.setdefault(label, []).append((far, far.profile[name]))

    def of(self, near: Survey) -> Iterator[list[Suggestion]]:
        """For each pointing column, the relations to try, likeliest first."""
        declared: set[str] = set()
        for key in near.foreign_keys:
            tables = self._stored.get((near.table.connection, key.to[-1].casefold()), [])
            tables = [far for far in tables if not key.to[1:] or far.path[-2] == key.to[-2]]
            declared.update(key.columns)
            if tables:
                yield [_reference(near, key.columns, far, key.to_columns, is_meant=True) for far in tables]
        for each in near.profile.columns:
            if each.name not in declared and each.filled and (targets := self._targets(near, each)):
                yield [_inferred(near, each, *target) for target in targets[:MOST_TARGETS_TRIED]]

    def _targets(self, near: Survey, each: ColumnProfile) -> list[Target]:
        # `ship_date_key` may point at what is called ship date, or just date.
        phrases = [words(each.name), thing(each.name).split()]
        labels = ["".join(phrase[start:]) for phrase in phrases for start in range(len(phrase))]
        found = [target for label in labels for target in self._named.get(label, ())]
        if says(each.name, "^(parent|manager|supervisor)"):
            own = self._named.get(thing(near.name).replace(" ", ""), ())
            found += [(far, key) for far, key in own if far is near]
        fitting = {(far, key.name): (far, key) for far, key in found if _fits(near, each, far, key)}
        return sorted(fitting.values(), key=lambda target: _distance(near, each, *target))


def _fits(near: Survey, each: ColumnProfile, far: Survey, key: ColumnProfile) -> bool:
    a, b = each.column, key.column
    if not (a.kind == b.kind or (a.numeric and b.numeric)) or (far is near and each is key):
        return False
    # Staging is emptied and filled again, so nothing outside it can rely on it.
    if says(far.name, STAGING) and not says(near.name, STAGING):
        return False
    is_own_key = near.key == (each.name,)
    if is_own_key and (thing(each.name) != thing(far.name) or thing(each.name) == thing(near.name)):
        return False
    if far is near and not says(each.name, "parent|manager|supervisor|previous"):
        return False
    if _is_named_after(each, far):
        # A dimension's `product_id` is not its `product_key`.
        has_namesake = any(
            other is not key and words(other.name) == words(each.name) for other in far.profile.columns
        )
        return (far is near or not has_namesake) and (is_key_like(each.name) or a.kind == "text")
    is_telling = len(words(key.name)) > 1 or not is_key_like(key.name) or says(key.name, "sku")
    return far is near or (is_key_like(each.name) and is_telling)


def _is_named_after(each: ColumnProfile, far: Survey) -> bool:
    name, parts = thing(far.name).replace(" ", ""), thing(each.name).split()
    return any("".join(parts[start:]) == name for start in range(len(parts)))


def _distance(near: Survey, each: ColumnProfile, far: Survey, key: ColumnProfile) -> tuple[bool, ...]:
    return (
        far.table.connection is not near.table.connection,
        far.path[:-1] != near.path[:-1],
        says(far.name, STAGING) != says(near.name, STAGING),
        not _is_named_after(each, far),
        words(each.name) != words(key.name),
    )


def _inferred(near: Survey, each: ColumnProfile, far: Survey, key: ColumnProfile) -> Suggestion:
    plain = _is_named_after(each, far) and is_key_like(each.name)
    more: dict[str, Any] = {} if plain or thing(each.name) == thing(key.name) else dict(WARN)
    if each.low == UNKNOWN and key.low != UNKNOWN:
        more = {"where": f"{each.column.sql} <> {UNKNOWN}"} | more
    return _reference(near, [each.name], far, [key.name], is_meant=plain, **more)


def _reference(
    near: Survey, key: Sequence[str], far: Survey, to_key: Sequence[str], is_meant: bool, **more: Any
) -> Suggestion:
    fields: dict[str, Any] = {"key": list(key), "to": far}
    if to_key and far.key != tuple(to_key):
        fields["to_key"] = list(to_key)
    return Suggestion(near, "references", fields | more, is_meant=is_meant)


def unknown_members(survey: Survey, references: Sequence[Suggestion]) -> Iterator[Suggestion]:
    """For the columns that use, or could use, a member that stands for "not known"."""
    targets = {each.fields["key"][0]: each.fields["to"] for each in references}
    for each in survey.profile.columns:
        far = targets.get(each.name)
        far_has_one = far and far.key and far.profile[far.key[0]].low == UNKNOWN
        unknown: list[Any] = [v for v in each.top if isinstance(v, str) and v.casefold() in _UNKNOWN_TEXTS]
        if far_has_one or (is_key_like(each.name) and each.low == UNKNOWN):
            unknown = [UNKNOWN]
        if not unknown or each.sensitive or (each.name in survey.key[:1] and not far):
            continue
        share = 1 - each.filled / survey.profile.rows + sum(each.top.get(value, 0) for value in unknown)
        if tolerance := allowance(share, survey):
            named = {} if unknown == [UNKNOWN] else {"unknown": unknown}
            yield Suggestion(
                survey, "unknown_ratio", {"column": each.name, **named, "tolerance": tolerance, **WARN}
            )


def completeness(survey: Survey, references: Sequence[Suggestion]) -> Iterator[Suggestion]:
    """What a relation lets through: a load that lost the lines of a day's orders."""
    for each in references:
        far, name = each.fields["to"], each.fields["key"][0]
        if _is_from_lines(each) and far.daily and far.key and not survey.daily:
            fields = {"key": each.fields.get("to_key", list(far.key)), "to": survey, "to_key": [name]}
            yield Suggestion(far, "references", fields | WARN, f"Each has had its rows in {survey.name}.")


def _is_from_lines(reference: Suggestion) -> bool:
    key, (name, *others) = reference.survey.key, reference.fields["key"]
    return bool(key[1:]) and name in key and not others


def widened(rule: Suggestion, references: Sequence[Suggestion]) -> Suggestion:
    """The rule over all days, where other tables rely on the earlier rows of its own."""
    inward = [each for each in references if each.fields["to"] is rule.survey]
    # A day's trips may use any customer, but its lines only that day's orders.
    is_dimension = any(
        x.survey.daily and x.survey is not rule.survey and not _is_from_lines(x) for x in inward
    )
    # A share of all rows would hide one day's.
    is_exact = rule.kind not in (*OF_ONE_DAY, "scd2") and "tolerance" not in rule.fields
    if rule.is_daily and inward and (rule.kind in ("unique", "row_count") or (is_dimension and is_exact)):
        return replace(rule, fields=rule.fields | {"window": "all"})
    return rule
