"""Proposes which columns point at other tables: as the database declares, or as their names suggest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dvkit.query.profile import ColumnProfile
from dvkit.suggest.cadence import is_fact, is_named_as_calendar
from dvkit.suggest.keys import is_own_key
from dvkit.suggest.survey import Suggestion, Survey
from dvkit.tables.name_words import STAGING_WORDS, ends_with, entity_name, has_word, is_key_like, words

UNKNOWN_MEMBER = -1
MAX_PARENTS_TRIED = 3

ParentKey = tuple[Survey, ColumnProfile]


@dataclass(frozen=True, eq=False)
class ForeignKeyCandidate:
    child: Survey
    key: tuple[str, ...]
    parent: Survey
    parent_key: tuple[str, ...]
    is_certain: bool = True
    """Whether it is declared or named after the parent, so that orphans do not disprove it."""
    where: str | None = None

    def suggestion(self) -> Suggestion:
        fields: dict[str, object] = {"key": list(self.key), "to": self.parent}
        if self.parent_key and self.parent_key != self.parent.key:
            fields["to_key"] = list(self.parent_key)
        if self.where:
            fields["where"] = self.where
        return Suggestion(self.child, "references", fields)


class RelationFinder:
    def __init__(self, surveys: Sequence[Survey]) -> None:
        self._surveys = surveys
        self._keys_by_label: dict[str, list[ParentKey]] = defaultdict(list)
        for parent in surveys:
            # A copy of a table is reconciled with it, and rejects are no one's parents.
            if parent.holds_rejects or (is_fact(parent.name) and is_named_as_calendar(parent.name)):
                continue
            for key in parent.profile.columns:
                if (key.name,) == parent.key or is_own_key(parent.name, key.name):
                    for label in {_label(parent.name), _without_abbreviation(key.name)}:
                        self._keys_by_label[label].append((parent, key))

    def candidates(self, child: Survey) -> Iterator[list[ForeignKeyCandidate]]:
        """For each pointing column, the parents to try, likeliest first."""
        if child.holds_rejects:
            return
        declared: set[str] = set()
        for key in child.foreign_keys:
            declared.update(key.columns)
            parents = [each for each in self._surveys if _is_stored_as(each, child, key.to)]
            if parents:
                yield [ForeignKeyCandidate(child, key.columns, each, key.to_columns) for each in parents]
        for column in child.profile.columns:
            parent_keys = self._parent_keys(child, column) if column.name not in declared else []
            if parent_keys and column.filled:
                yield [_inferred(child, column, *each) for each in parent_keys[:MAX_PARENTS_TRIED]]

    def _parent_keys(self, child: Survey, column: ColumnProfile) -> list[ParentKey]:
        # `ship_date_key` may point at what is called ship date, or just date.
        labels = [*_endings(words(column.name)), *_endings(entity_name(column.name).split())]
        found = [each for label in labels for each in self._keys_by_label.get(label, ())]
        if has_word(column.name, "^(parent|manager|supervisor)"):
            found += [each for each in self._keys_by_label.get(_label(child.name), ()) if each[0] is child]
        fitting = {
            (parent, key.name): (parent, key)
            for parent, key in found
            if _may_point(child, column, parent, key) and _names_fit(child, column, parent, key)
        }
        return sorted(fitting.values(), key=lambda each: _distance(child, column, *each))


def _label(table: str) -> str:
    return entity_name(table).replace(" ", "")


def _without_abbreviation(column: str) -> str:
    """In `c_custkey` and `ps_partkey`, the first word only abbreviates the table."""
    parts = words(column)
    if len(parts) > 2 and len(parts[0]) <= 2:
        parts = parts[1:]
    return "".join(parts)


def _endings(parts: Sequence[str]) -> list[str]:
    return ["".join(parts[start:]) for start in range(len(parts))]


def _is_stored_as(parent: Survey, child: Survey, path: Sequence[str]) -> bool:
    if parent.source.table.connection is not child.source.table.connection or not parent.path:
        return False
    is_same_schema = len(path) == 1 or parent.path[-2] == path[-2]
    return is_same_schema and parent.path[-1].casefold() == path[-1].casefold()


def _may_point(child: Survey, column: ColumnProfile, parent: Survey, key: ColumnProfile) -> bool:
    if column.column.kind != key.column.kind and not (column.column.numeric and key.column.numeric):
        return False
    # Staging is emptied and filled again, so nothing outside it can rely on it.
    if has_word(parent.name, STAGING_WORDS) and not has_word(child.name, STAGING_WORDS):
        return False
    if parent is child:
        return column is not key and has_word(column.name, "parent|manager|supervisor|previous")
    if child.key == (column.name,):
        # Row for row in another database, it is a copy, which is for `reconcile`.
        if parent.source.table.connection is not child.source.table.connection:
            return False
        return entity_name(column.name) == entity_name(parent.name) != entity_name(child.name)
    return entity_name(parent.name) != entity_name(child.name) or not is_own_key(child.name, column.name)


def _names_fit(child: Survey, column: ColumnProfile, parent: Survey, key: ColumnProfile) -> bool:
    if parent is child:
        return True
    is_surrogate = ends_with(column.name, "key|sk") and not ends_with(key.name, "key|sk")
    if is_surrogate and parent.source.table.connection is not child.source.table.connection:
        # A warehouse numbers its members itself, so its keys match a source's ids only by chance.
        return False
    if _is_named_after(column, parent):
        # A dimension's `product_id` is not its `product_key`.
        has_namesake = any(
            other is not key and words(other.name) == words(column.name) for other in parent.profile.columns
        )
        return not has_namesake and (is_key_like(column.name) or column.column.kind == "text")
    is_telling = len(words(key.name)) > 1 or not is_key_like(key.name) or has_word(key.name, "sku")
    return is_key_like(column.name) and is_telling


def _is_named_after(column: ColumnProfile, parent: Survey) -> bool:
    return _label(parent.name) in _endings(entity_name(column.name).split())


def _distance(child: Survey, column: ColumnProfile, parent: Survey, key: ColumnProfile) -> tuple[bool, ...]:
    """A sort key that puts the likeliest parent first."""
    return (
        parent.source.table.connection is not child.source.table.connection,
        parent.path[:-1] != child.path[:-1],
        has_word(parent.name, STAGING_WORDS) != has_word(child.name, STAGING_WORDS),
        not _is_named_after(column, parent),
        words(column.name) != words(key.name),
        parent.key != (key.name,),
    )


def _inferred(
    child: Survey, column: ColumnProfile, parent: Survey, key: ColumnProfile
) -> ForeignKeyCandidate:
    is_certain = _is_named_after(column, parent) and is_key_like(column.name)
    where = None
    if UNKNOWN_MEMBER in column.top and UNKNOWN_MEMBER not in parent.sample.get(key.name, ()):
        where = f"{column.column.sql} <> {UNKNOWN_MEMBER}"
    return ForeignKeyCandidate(child, (column.name,), parent, (key.name,), is_certain, where)
