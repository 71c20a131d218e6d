"""Parses a YAML file into plain data that remembers its lines, and substitutes `${VARIABLES}`.

A `Document` is the whole file, and an `YamlItem` is one value in it, which can raise an error with its line.

Scalars stay text unless a number or truth value would be written back the same, since only the field, or
the column that a value is compared with, knows whether `NO`, `007` or `18:30` is meant as text.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import yaml
from pydantic import ValidationError

from dvkit.errors import DvkitError, suggestion
from dvkit.models import Location, problems
from dvkit.redaction import SECRET_NAME, redact, remember, remember_secrets_in

_VARIABLE = re.compile(r"\$(\$)?\{(\w+)(?::-([^}]*))?\}")


def substituted(text: str) -> str:
    """The text with its variables replaced. Raises ValueError for one that is unset and has no default."""

    def value(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        # As in a shell, the default also stands in for a variable that is set but empty.
        found = os.environ.get(name) or default or os.environ.get(name, default)
        if found is None:
            near = suggestion(name, os.environ)
            hint = near if near.startswith("Did") else "Set it in the environment."
            raise ValueError(f"the variable {name} is not set. {hint}")
        remember_secrets_in(found)
        if SECRET_NAME.search(name):
            remember(found)
        return escaped_for_url(found, match)

    return _VARIABLE.sub(value, text)


def escaped_for_url(value: str, place: re.Match[str]) -> str:
    """The value, percent-encoded if its place is in the login or the query of a URL."""
    text = place.string
    start = place.start()
    if not 0 < text.find("://") < start:
        return value
    in_login = text.rfind("@") > start
    in_query = text[start - 1] == "="
    return quote(value, safe="") if in_login or in_query else value


MAX_BYTES = 20_000_000
MAX_VALUES = 1_000_000
MAX_DEPTH = 50
_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_TAB_OR_NO_BREAK_SPACE = re.compile(rb"^ *\t|(^ *|[:-])\xc2\xa0")
# As a word processor or a chat program turns straight ones.
_IN_CURLY_QUOTES = re.compile("[\\u201c\\u201e\\u2018]([^\\u201c\\u201d]*)[\\u201d\\u201c\\u2019]")
_NUMBER = re.compile(r"0|-?[1-9]\d{0,60}|(-?(?:0|[1-9]\d*)\.\d+)", re.ASCII)


class SuiteError(DvkitError):
    """A fault in a suite file, with its line."""


@dataclass
class Document:
    """A file's data, and the line of each place in it. A place is a path of keys and positions."""

    path: Path
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, raw: bytes | None = None) -> "Document":
        """The file's content, or `raw` in its place."""
        document = cls(path)
        try:
            if raw is None and path.stat().st_size > MAX_BYTES:
                raise DvkitError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a suite file.")
            raw = path.read_bytes() if raw is None else raw
            parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(raw)
            document.data = _Builder(document, parser.get_event).build()
        except OSError as error:
            raise DvkitError(f"Cannot read the suite {path}: {error.strerror}.") from None
        except yaml.YAMLError as error:
            raise SuiteError(_syntax_error(path, error, raw or b"")) from None
        return document

    @cached_property
    def folder(self) -> Path:
        return self.path.absolute().parent

    def at(self, place: Location) -> str:
        """The file and the nearest known line."""
        while place and place not in self.lines:
            place = place[:-1]
        return f"{self.path}, line {self.lines.get(place, 1)}"

    def error(self, place: Location, problem: str) -> SuiteError:
        return SuiteError(f"{self.at(place)}: {redact(problem)}")


class _Builder:
    """Works from the parser's events, since PyYAML's composer crashes the interpreter on deep nesting."""

    def __init__(self, document: Document, next_event: Callable[[], Any]) -> None:
        self.lines = document.lines
        self.error = document.error
        self.next = next_event
        self.anchors: dict[str, Any] = {}
        self.values = 0

    def build(self) -> Any:
        """The data of the file's one document."""
        self.next()
        if isinstance(self.next(), yaml.StreamEndEvent):
            return None
        data = self._value(self.next(), ())
        self.next()
        while isinstance(start := self.next(), yaml.DocumentStartEvent):
            self._note_line(("---",), start)
            if self._value(self.next(), ("---",)) is not None:
                raise self.error(("---",), "--- starts a second document. Remove it, or use include.")
            self.next()
        return data

    def _note_line(self, place: Location, event: Any) -> None:
        self.lines[place] = event.start_mark.line + 1

    def _count_value(self, place: Location) -> None:
        self.values += 1
        if len(place) > MAX_DEPTH or self.values > MAX_VALUES:
            limits = f"nested more than {MAX_DEPTH} deep, or expands to more than {MAX_VALUES:,} values"
            raise self.error(place, f"this is {limits}.")

    def _value(self, event: Any, place: Location) -> Any:
        if place not in self.lines:
            self._note_line(place, event)
        self._count_value(place)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(place, "* refers to no finished &anchor above. Put a pattern in quotes.")
            return self._copy(self.anchors[event.anchor], place)
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise self.error(place, "YAML would drop the word that starts with !. Put the text in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, place)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(place, bool(event.flow_style))
        else:
            value = []
            while not isinstance(item := self.next(), yaml.SequenceEndEvent):
                value.append(self._value(item, (*place, len(value))))
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def _copy(self, value: Any, place: Location) -> Any:
        self._count_value(place)
        if isinstance(value, dict):
            return {key: self._copy(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, (*place, position)) for position, item in enumerate(value)]
        return value

    def _scalar(self, event: Any, place: Location) -> Any:
        text = event.value
        quoted = None if event.style else _IN_CURLY_QUOTES.fullmatch(text)
        if quoted:
            text = quoted[1]
        if "${" in text:
            try:
                text = substituted(text)
            except ValueError as error:
                raise self.error(place, str(error)) from None
        if "://" in text:
            remember_secrets_in(text)
        is_plain = not event.style and not event.tag and text == event.value
        return _typed(text) if is_plain else text

    def _mapping(self, place: Location, in_braces: bool) -> dict[str, Any]:
        found: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        previous = ""
        while not isinstance(key := self.next(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self.error(place, "a name is expected here. Put text with { or [ in quotes.")
            name = key.value
            event = self.next()
            here = (*place, name)
            self._note_line(here, key)
            if "://" in name:
                remember_secrets_in(name)
            if name in found:
                raise self.error(here, f"{name} is given twice. Keep one.")
            bare = event.value if isinstance(event, yaml.ScalarEvent) and not event.style else None
            if in_braces and bare == "" and _is_unfinished_sql(previous):
                cure = f'Put it in quotes: "{previous}, {name}"'
                raise self.error(here, f"inside {{...}} a comma ends the value, which split this SQL. {cure}")
            value = self._value(event, here)
            previous = bare or ""
            if name == "<<":
                merged |= self._merge(value, here)
            else:
                found[name] = value
        return merged | found

    def _merge(self, value: Any, place: Location) -> dict[str, Any]:
        """The entries that YAML's `<<` brings in. In a list, the earlier mappings win."""
        mappings = value if isinstance(value, list) else [value]
        merged: dict[str, Any] = {}
        for mapping in reversed(mappings):
            if not isinstance(mapping, dict):
                raise self.error(place, "<< takes a mapping.")
            merged |= mapping
        return merged


def _typed(text: str) -> Any:
    """A number, truth value or None if that would be written back the same, and otherwise the text."""
    number = _NUMBER.fullmatch(text)
    if not number:
        return _WORDS.get(text, text)
    if not number[1]:
        return int(text)
    return Decimal(text) if str(Decimal(text)) == text else text


def _is_unfinished_sql(sql: str) -> bool:
    return sql.count("(") > sql.count(")") or sql.count("'") % 2 == 1 or sql.lower().startswith("select ")


def _syntax_error(path: Path, error: yaml.YAMLError, raw: bytes) -> str:
    # PyYAML's own text would quote the line, which may hold a password.
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return f"{path} is not text in UTF-8. Save it in that encoding."
    last = error.problem_mark.line + 1
    for number, line in list(enumerate(raw.splitlines()[:last], 1))[-2:]:
        if _TAB_OR_NO_BREAK_SPACE.search(line):
            return f"{path}, line {number}: there is a tab or a no-break space here. Type plain spaces."
    return (
        f"{path}, line {last}: this is not valid YAML ({error.problem}). "
        "Indent with spaces, and put in quotes any text that starts with * % or @, or holds ': ', "
        "or holds brackets or ${...} inside {...} or [...]."
    )


MAX_PROBLEMS_SHOWN = 10


class YamlItem(NamedTuple):
    """A value of a suite file that knows its place, however it was included or repeated."""

    value: Any
    document: Document
    place: Location = ()

    @property
    def folder(self) -> Path:
        """Where its relative paths start."""
        return self.document.folder

    def with_value(self, value: Any) -> "YamlItem":
        """Another value at the same place."""
        return YamlItem(value, self.document, self.place)

    def field(self, name: str) -> "YamlItem":
        return YamlItem(self.value.get(name), self.document, (*self.place, name))

    def fields(self, wanted: str) -> dict[str, "YamlItem"]:
        """The entries of a mapping. `wanted` is the error message if it is not one."""
        if self.value is not None and not isinstance(self.value, dict):
            raise self.error(wanted)
        return {name: self.field(name) for name in self.value or ()}

    def each(self) -> list["YamlItem"]:
        """The entries of a list; one value counts as a list of one."""
        if not isinstance(self.value, list):
            return [] if self.value is None else [self]
        return [YamlItem(value, self.document, (*self.place, n)) for n, value in enumerate(self.value)]

    def error(self, problem: str, at: Location = ()) -> SuiteError:
        return self.document.error((*self.place, *at), problem)

    @contextmanager
    def located(self, elsewhere: Mapping[str, "YamlItem"] | None = None) -> Iterator[None]:
        """Gives any fault its line. `elsewhere` holds the fields that were not written in this item."""
        try:
            yield
        except ValidationError as error:
            found = []
            for at, problem in problems(error):
                home = elsewhere.get(str(at[0])) if elsewhere and at else None
                found.append(home.error(problem, at[1:]) if home else self.error(problem, at))
            raise joined(found) from None
        except SuiteError:
            raise
        except RecursionError:
            raise self.error("this leads through too many tables or files, one inside another.") from None
        # A path with an unknown ~user raises RuntimeError.
        except (DvkitError, ValueError, OSError, RuntimeError) as error:
            raise self.error(str(error)) from None


def joined(errors: list[SuiteError]) -> SuiteError:
    lines = dict.fromkeys(line for error in errors for line in str(error).split("\n"))
    return SuiteError("\n".join(list(lines)[:MAX_PROBLEMS_SHOWN]))
