"""Adds a check to a suite file, and leaves all the rest of its text as it is."""

import codecs
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

import yaml

from dvkit import formatting
from dvkit.atomic_files import write_file
from dvkit.checks.base.check import Check
from dvkit.errors import DvkitError
from dvkit.runs.suite_file.document import Document
from dvkit.runs.suite_file.reading import read_suite
from dvkit.runs.suite_file.writing import dump

DEFAULT_INDENT = 2
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class _Insertion:
    position: int
    text: str


def append_check(path: Path, check: Check) -> None:
    """Add the check after the file's last one. The file is written only if it then loads as intended."""
    try:
        if any(each.title == check.title for each in read_suite(path).checks):
            raise DvkitError(f'It has a check named "{check.title}" already. Change that one instead.')
        if not os.access(path, os.W_OK):
            raise DvkitError("It is read-only.")
        before = path.read_bytes()
        after = _with_check(before, check)
        _verify(path, before, after, check)
    except DvkitError as error:
        raise DvkitError(f"{path} was left as it is. {error}") from None
    # A link stays a link, and a private file stays private.
    write_file(path.resolve(), after, mode=stat.S_IMODE(path.stat().st_mode))


def item_for(path: Path, check: Check) -> str:
    """The check's YAML, indented as the file's checks are."""
    # This explains any fault of the file, which the parser below would not.
    Document.read(path)
    _, _, text = _decode(path.read_bytes())
    key, _, _ = _find_checks(text)
    return _item(check, _dash_column(text, key))


def _decode(raw: bytes) -> tuple[bytes, str, str]:
    """The file's byte order mark, its encoding, and its text."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if raw.startswith(mark):
            return mark, encoding, raw.removeprefix(mark).decode(encoding)
    return b"", "utf-8", raw.decode()


def _with_check(raw: bytes, check: Check) -> bytes:
    mark, encoding, text = _decode(raw)
    insertion = _insertion(text, check)
    added = insertion.text.replace("\n", "\r\n") if "\r\n" in text else insertion.text
    return mark + (text[: insertion.position] + added + text[insertion.position :]).encode(encoding)


def _find_checks(text: str) -> tuple[yaml.Node | None, yaml.Node | None, int]:
    """The key `checks`, its value, and where that section ends. Without the key, the end of the suite."""
    suite = next(yaml.compose_all(text, Loader=yaml.BaseLoader), None)
    if not isinstance(suite, yaml.MappingNode):
        raise DvkitError("It holds no suite.")
    ends = [key.start_mark.index for key, _ in suite.value[1:]] + [suite.end_mark.index]
    for (key, value), end in zip(suite.value, ends, strict=True):
        if key.value == "checks":
            return key, value, end
    return None, None, ends[-1]


def _insertion(text: str, check: Check) -> _Insertion:
    key, value, end = _find_checks(text)
    if isinstance(value, yaml.SequenceNode) and value.flow_style:
        item = dump(check.definition(), one_line=True).strip()
        if value.value:
            return _Insertion(value.value[-1].end_mark.index, f", {item}")
        return _Insertion(value.end_mark.index - 1, item)

    column = _dash_column(text, key)
    lines = text[:end].splitlines(keepends=True)
    # Comments after the last check belong to what follows, unless they are indented as its fields.
    while _is_between_sections(lines[-1], column):
        lines.pop()
    added = _item(check, column)
    if not key:
        added = f"checks:\n{added}"
    if not lines[-1].endswith("\n"):
        added = f"\n{added}"
    return _Insertion(sum(map(len, lines)), added)


def _is_between_sections(line: str, dash_column: int) -> bool:
    content = line.lstrip()
    return not content or (content.startswith("#") and len(line) - len(content) <= dash_column)


def _dash_column(text: str, key: yaml.Node | None) -> int:
    """How far the items under the key are indented."""
    if not key:
        return DEFAULT_INDENT
    for line in text[key.end_mark.index :].splitlines()[1:]:
        dash = re.match(r"( *)-( |$)", line)
        if dash:
            return len(dash[1])
        if line.strip() and not line.lstrip().startswith("#"):
            break
    return key.start_mark.column + DEFAULT_INDENT


def _item(check: Check, column: int) -> str:
    return "".join(" " * column + line for line in check.to_yaml().splitlines(keepends=True))


def _verify(path: Path, before: bytes, after: bytes, check: Check) -> None:
    """Raise unless the new text holds all that the old one did, and then the check as it was given."""
    old = Document.read(path, before).data
    new_items = Document.read(path, check.to_yaml().encode()).data
    old_items = old.get("checks") or []
    if not isinstance(old_items, list):
        raise DvkitError("Its checks are not a list. Add the check by hand.")
    if Document.read(path, after).data != old | {"checks": old_items + new_items}:
        raise DvkitError("Its layout has no safe place for another check. Add the check by hand.")

    wanted = check.definition()
    loaded = read_suite(path, after).checks[-1].definition()
    changed = [field for field in wanted | loaded if wanted.get(field) != loaded.get(field)]
    if changed:
        raise DvkitError(f"There the check would get another {formatting.listed(changed)}. Add it by hand.")
