"""Recognises the tables of a Data Vault by their usual names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dvkit.suggest.survey import Suggestion, Survey
from dvkit.tables.name_words import has_word, words

MAX_VARIANTS = 6
_KINDS = {
    "pit": "pit",
    "bridge": "bridge|brg|br",
    "satellite": "[hlmer]?sat|satellite|[lmner]?s|mas|rts|es",
    "link": "t?link|t?lnk|[nt]?l|nhl",
    "hub": "r?hub|r?h",
}
_VARIANT = "ref|t|nh|ma|eff|dv|raw|rv|v"
_LOAD_DATE = "ldts|load(ed)? ?(date|dts|dt|ts|at|time|timestamp|datetime)"
_RECORD_SOURCE = "rsrc|rec(ord)? ?(source|src)|^source$"
_HASH_DIFF = "hash ?diff|hd|hdiff"
_HASH_KEY = "hk|hkey|hash ?key|hash|pk"
_TECHNICAL = r"batch|run|etl|audit|job|last seen|dbt|tenant|load end|ledts|effective from"
_SNAPSHOT = "snapshot|as of|sdts"


@dataclass(frozen=True)
class _Entity:
    """A table that is named as a hub, link, satellite, PIT table or bridge."""

    survey: Survey
    kind: str
    topic: frozenset[str]
    """The words of its name, less those of its kind."""

    def named(self, choices: str) -> list[str]:
        """The columns whose names have a word that matches the regular expression."""
        return [each.name for each in self.survey.profile.columns if has_word(each.name, choices)]

    def first(self, choices: str) -> str | None:
        return next(iter(self.named(choices)), None)

    @property
    def hashes(self) -> list[str]:
        return [name for name in self.named(_HASH_KEY) if not has_word(name, f"{_HASH_DIFF}|{_LOAD_DATE}")]

    @property
    def payload(self) -> list[str]:
        """The columns that are neither hashes nor the vault's own bookkeeping."""
        taken = self.named("|".join([_LOAD_DATE, _RECORD_SOURCE, _HASH_DIFF, _HASH_KEY, _TECHNICAL]))
        return [name for name in self.named(r"\w+") if name not in taken]

    @property
    def own_key(self) -> str | None:
        """Its hash key: the one that is named after its kind, else after its topic, else the first."""
        marked = [
            name
            for name in self.hashes
            if has_word(name, _KINDS[self.kind]) or name.casefold() in ("hk", "pk")
        ]
        own = [name for name in self.hashes if self.topic <= set(words(name))]
        return next(iter(marked or own or self.hashes), None)

    def audit(self) -> dict[str, Any]:
        """The fields that name its load date and record source, where those are not the defaults."""
        found = {"load_date": self.first(_LOAD_DATE), "record_source": self.first(_RECORD_SOURCE)}
        return {field: name for field, name in found.items() if name != field}


class _Owner(NamedTuple):
    """The hub or link that a column points at, and its hash key."""

    entity: _Entity
    key: str


def _entity(survey: Survey) -> _Entity | None:
    name = words(survey.name.rpartition(".")[2])
    for kind, marks in _KINDS.items():
        found = re.fullmatch(rf"(?:(?:{_VARIANT}) )*(?:{marks}) (.+)|(.+) (?:{marks})", " ".join(name))
        if not found:
            continue
        entity = _Entity(survey, kind, frozenset((found[1] or found[2]).split()))
        if kind in ("pit", "bridge"):
            has_usual_columns = bool(entity.hashes)
        else:
            has_usual_columns = bool(entity.first(_LOAD_DATE) and entity.first(_RECORD_SOURCE))
        if has_usual_columns:
            return entity
    return None


class Vault:
    """Finds the entities among some tables. Each kind has a method that yields its possible fields."""

    def __init__(self, surveys: Sequence[Survey]) -> None:
        self.entities = list(filter(None, map(_entity, surveys)))
        self._parents = [entity for entity in self.entities if entity.kind in ("hub", "link")]

    def declarations(self) -> Iterator[list[Suggestion]]:
        """For each entity, the ways to declare it, plainest first."""
        fields_by_kind = {
            "hub": self._hub,
            "link": self._link,
            "satellite": self._satellite,
            "pit": self._pit,
            "bridge": self._bridge,
        }
        for entity in self.entities:
            variants = list(fields_by_kind[entity.kind](entity))[:MAX_VARIANTS]
            audit = {} if entity.kind in ("pit", "bridge") else entity.audit()
            if variants:
                yield [Suggestion(entity.survey, entity.kind, fields | audit) for fields in variants]

    def _owner(self, child: _Entity, column: str, kinds: Sequence[str]) -> _Owner | None:
        """The hub or link whose hash key a column holds, also under a role such as `billing_customer_hk`."""
        column_words = set(words(column))
        known_words = column_words | child.topic
        owners = []
        for parent in self._parents:
            key = parent.own_key
            is_in_same_schema = parent.survey.path[:-1] == child.survey.path[:-1]
            if not key or parent is child or parent.kind not in kinds or not is_in_same_schema:
                continue
            key_words = words(key)
            # A key of one word, such as `hk`, could be any parent's, so the topic must fit too.
            is_specific = len(key_words) > 1 or parent.topic <= known_words
            is_named_after_key = set(key_words) <= column_words and is_specific
            if is_named_after_key or parent.topic <= column_words:
                owners.append(_Owner(parent, key))

        def likeness(owner: _Owner) -> tuple[bool, int]:
            return owner.key == column, len(owner.entity.topic & known_words)

        return max(owners, key=likeness, default=None)

    def _pointers(self, child: _Entity, columns: Sequence[str], kinds: Sequence[str]) -> dict[str, Any]:
        pointers = {}
        for name in columns:
            owner = self._owner(child, name, kinds)
            if owner:
                pointers[name] = _pointer(owner.entity.survey, owner.key)
        return pointers

    def _hub(self, hub: _Entity) -> Iterator[dict[str, Any]]:
        if hub.payload and hub.own_key:
            yield {"hash_key": hub.own_key, "business_key": hub.payload}
        elif hub.payload:
            yield {"business_key": hub.payload}

    def _link(self, link: _Entity) -> Iterator[dict[str, Any]]:
        hubs = self._pointers(link, [name for name in link.hashes if name != link.own_key], ["hub"])
        if hubs:
            plain = {"hash_key": link.own_key, "hubs": hubs}
            yield plain
            yield from (plain | {"transaction_key": [name]} for name in link.payload)
            yield plain | {"transaction_key": link.payload}

    def _satellite(self, satellite: _Entity) -> Iterator[dict[str, Any]]:
        plain = self._parentage(satellite)
        if not plain:
            return
        hash_diff = satellite.first(_HASH_DIFF)
        if hash_diff:
            plain["hash_diff"] = hash_diff
        start = satellite.first("start|effective from")
        end = satellite.first("(?<!load )end|effective to")
        if start and end and has_word(satellite.survey.name, "eff|esat|es|effectivity"):
            plain |= {"effective_from": start, "effective_to": end}
        if has_word(satellite.survey.name, "rts|tracking"):
            yield plain | {"tracking": True}
        variants = [plain | {"multi_active_key": [name]} for name in satellite.payload]
        if has_word(satellite.survey.name, "ma|mas|msat|ms|multi"):
            yield from [*variants, plain]
        else:
            yield from [plain, *variants]

    def _parentage(self, satellite: _Entity) -> dict[str, Any]:
        """The fields that tie a satellite to its parent: by a hash key, or else by a business key."""
        for name in satellite.hashes:
            owner = self._owner(satellite, name, ["hub", "link"])
            if owner:
                return {"hash_key": name, **_parent(owner.entity.survey, [owner.key])}
        for hub in self._parents:
            is_reference = not hub.own_key and hub.payload and hub.topic <= satellite.topic
            if is_reference and set(hub.payload) <= set(satellite.payload):
                return {"business_key": hub.payload, **_parent(hub.survey, hub.payload)}
        return {}

    def _pit(self, pit: _Entity) -> Iterator[dict[str, Any]]:
        key = pit.hashes[0]
        snapshot = pit.first(_SNAPSHOT)
        pointers = []
        satellites = [entity for entity in self.entities if entity.kind == "satellite" and entity.hashes]
        for satellite in satellites:
            own = [name for name in pit.named(r"\w+") if satellite.topic <= set(words(name)) and name != key]
            # Of `sat_customer_ldts` and `sat_customer_address_ldts`, the shorter is sat_customer's.
            own.sort(key=lambda name: len(words(name)))
            hashes = [name for name in own if has_word(name, _HASH_KEY)]
            dates = [name for name in own if has_word(name, _LOAD_DATE)]
            if not dates:
                continue
            hash_key = hashes[0] if hashes else key
            pointer: dict[str, Any] = {"to": satellite.survey, "hash_key": hash_key, "load_date": dates[0]}
            to_key = [satellite.hashes[0], satellite.first(_LOAD_DATE)]
            if to_key != [key, "load_date"]:
                pointer["to_key"] = to_key
            pointers.append(pointer)
        if snapshot and pointers:
            owner = self._owner(pit, key, ["hub", "link"])
            parent = _parent(owner.entity.survey, [owner.key]) if owner else {}
            yield {"hash_key": key, "snapshot": snapshot, **parent, "satellites": pointers}

    def _bridge(self, bridge: _Entity) -> Iterator[dict[str, Any]]:
        references = self._pointers(bridge, bridge.hashes, ["hub", "link"])
        snapshot = bridge.first(_SNAPSHOT)
        if references and snapshot:
            yield {"snapshot": snapshot, "references": references}
        elif references:
            yield {"references": references}


def _pointer(parent: Survey, key: str) -> Any:
    """A reference to the parent, which names the key only if it is not the parent's own."""
    return parent if parent.key == (key,) else {"to": parent, "to_key": key}


def _parent(parent: Survey, key: list[str]) -> dict[str, Any]:
    """The field `parent`, and `parent_key` if the key is not the parent's own."""
    if parent.key == tuple(key):
        return {"parent": parent}
    return {"parent": parent, "parent_key": key}
