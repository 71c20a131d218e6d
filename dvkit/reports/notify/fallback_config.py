"""Reads whom to tell from a suite file that no longer loads.

The file is cut into its top-level fields as text, and each is parsed alone, so that a fault costs only the
field that holds it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import dedent
from typing import Any

from dvkit.errors import DvkitError
from dvkit.models import as_list
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.document import MAX_BYTES, Document
from dvkit.runs.suite_file.including import NOT_INCLUDED
from dvkit.runs.suite_file.reading import default_name, suite_file

_NEEDED_FIELDS = {"name", "timezone", "history", "schedule", "notify"}
_HISTORY_FIELDS = {"name", "history"}
_BLOCK = re.compile(r"^(\w+):.*?(?=^\w+:|\Z)", re.M | re.S)
_COMMENT = re.compile(r"^[ \t]*#.*$", re.M)


def fallback_suite(path: Path) -> tuple[Suite, bool]:
    """A suite without checks, made of the valid settings, and whether it leads to the suite's own history."""
    path = suite_file(path).absolute()
    blocks = _read_blocks(path, set())
    settings: dict[str, Any] = {}
    for name in blocks.keys() & _NEEDED_FIELDS:
        settings |= _parse_if_valid(path, blocks[name])
    if "notify" not in settings:
        settings["notify"] = _valid_parts_of_notify(path, blocks.get("notify", ""))
    has_own_history = all(name in settings for name in blocks.keys() & _HISTORY_FIELDS)
    settings.setdefault("name", default_name(path))
    settings["path"] = path
    return Suite(**settings), has_own_history


def _valid_parts_of_notify(path: Path, block: str) -> dict[str, Any]:
    """A chat URL whose variable is unset need not stop the mail, nor the other way round."""
    below_heading = dedent(block.partition("\n")[2])
    notify: dict[str, Any] = {}
    for part in _split_blocks(below_heading).values():
        notify |= _parse_if_valid(path, part, within="notify")
    return notify


def _read_blocks(path: Path, seen: set[Path]) -> dict[str, str]:
    """The text of the file's fields, and of those that only its included files have."""
    blocks: dict[str, str] = {}
    seen.add(path.resolve())
    with suppress(OSError, DvkitError, ValueError, NotImplementedError):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            blocks = _split_blocks(_COMMENT.sub("", file.read(MAX_BYTES)))
        for included in _included_files(path, blocks.get("include", "include: []")):
            if included.resolve() in seen:
                continue
            for name, block in _read_blocks(included, seen).items():
                if name not in NOT_INCLUDED:
                    blocks.setdefault(name, block)
    return blocks


def _included_files(path: Path, block: str) -> Iterator[Path]:
    patterns = Document.read(path, block.encode()).data["include"]
    for pattern in as_list(patterns):
        yield from path.parent.glob(str(pattern))


def _split_blocks(text: str) -> dict[str, str]:
    """Each unindented field with the lines below it."""
    return {match[1]: match[0] for match in _BLOCK.finditer(text)}


def _parse_if_valid(path: Path, block: str, within: str | None = None) -> dict[str, Any]:
    """The block's data, or nothing if a suite would refuse it. `within` names the field that holds it."""
    try:
        data = Document.read(path, block.encode()).data
        settings: dict[str, Any] = {within: data} if within else data
        Suite(**settings)
    except (DvkitError, TypeError):
        return {}
    return dict(data)
