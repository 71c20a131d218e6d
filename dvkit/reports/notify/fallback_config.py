"""Reads whom to tell from a suite file that no longer loads."""

import re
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

_FIELD = re.compile(r"^(\w+):.*?(?=^\w+:|\Z)", re.M | re.S)
_COMMENT = re.compile(r"^[ \t]*#.*$", re.M)


def salvage(path: Path) -> tuple[Suite, bool]:
    """A suite without checks, from the settings that are sound, and whether it leads to the true history."""
    path = suite_file(path).absolute()
    blocks = _blocks_in(path, set())
    settings: dict[str, Any] = {}
    for name in blocks.keys() & {"name", "timezone", "history", "schedule", "notify"}:
        settings |= _sound(path, blocks[name])
    if "notify" not in settings:
        # A chat URL whose variable is unset need not cost the mail, nor the other way round.
        parts = _blocks(dedent(blocks.get("notify", "").partition("\n")[2]))
        sound = (_sound(path, part, "notify") for part in parts.values())
        settings["notify"] = {name: value for part in sound for name, value in part.items()}
    has_own_history = all(name in settings for name in blocks.keys() & {"name", "history"})
    return Suite(**{"name": default_name(path), **settings, "path": path}), has_own_history


def _blocks_in(path: Path, seen: set[Path]) -> dict[str, str]:
    """The file's fields, and those of its included files that it lacks."""
    blocks: dict[str, str] = {}
    seen.add(path.resolve())
    with suppress(OSError, DvkitError, ValueError, NotImplementedError):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            blocks = _blocks(_COMMENT.sub("", file.read(MAX_BYTES)))
        patterns = Document.read(path, blocks.get("include", "include: []").encode()).data["include"]
        for included in (each for pattern in as_list(patterns) for each in path.parent.glob(str(pattern))):
            theirs = {} if included.resolve() in seen else _blocks_in(included, seen)
            blocks = {name: block for name, block in theirs.items() if name not in NOT_INCLUDED} | blocks
    return blocks


def _blocks(text: str) -> dict[str, str]:
    """Each unindented field with the lines below it."""
    return {match[1]: match[0] for match in _FIELD.finditer(text)}


def _sound(path: Path, block: str, within: str | None = None) -> dict[str, Any]:
    try:
        data = Document.read(path, block.encode()).data
        Suite(**({within: data} if within else data))
    except (DvkitError, TypeError):
        return {}
    return dict(data)
