"""`for_each`: a check, table or connection written once, for each value of its parameters."""

import math
import re
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from dvkit.runs.suite_file.document import Item, fitted

MAX_REPEATS = 100_000
PROSE = ("name", "id")
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_WANTED = (
    "for_each takes lists by name, such as {country: [DE, FR]}, or a list of mappings with the same names."
)


class Turn(NamedTuple):
    """One set of values."""

    values: dict[str, Any]
    naming: tuple[str, ...]
    """The parameters that tell it from the other turns."""

    def label(self, template: str = "") -> str:
        """What must be added to a name written so, to tell it from those of the other turns."""
        return ", ".join(_text(self.values[name]) for name in self.naming if f"{{{name}}}" not in template)

    def fill(self, value: Any, used: set[str] | None = None, prose: bool = False) -> Any:
        """The value with each `{parameter}` replaced. Other braces, as in a regex, stay."""
        used = set() if used is None else used
        if isinstance(value, list):
            return [self.fill(each, used) for each in value]
        if isinstance(value, dict):
            if list(value.values()) == [None] and value.keys() <= self.values.keys():
                # Without quotes, YAML reads {name} as a mapping.
                return self.fill(f"{{{next(iter(value))}}}", used)
            return {_text(self.fill(k, used)): self.fill(v, used, k in PROSE) for k, v in value.items()}
        if not isinstance(value, str) or "{" not in value:
            return value
        used.update(_PLACEHOLDER.findall(value))
        if (whole := _PLACEHOLDER.fullmatch(value)) and whole[1] in self.values:
            return self.values[whole[1]]

        def text(match: re.Match[str]) -> str:
            if match[1] not in self.values:
                return match[0]
            found = fitted(_text(self.values[match[1]]), match)
            in_sql_string = not prose and value.count("'", 0, match.start()) % 2
            return found.replace("'", "''") if in_sql_string else found

        return _PLACEHOLDER.sub(text, value)


def turns(item: Item, connections: Callable[[str], list[str]], key: str = "") -> list[Turn]:
    """The turns of an item with `for_each`. `key` is its name in a mapping, which may hold parameters too."""
    given = item.field("for_each")
    if isinstance(given.value, dict):
        with given.located():
            lists = [_choices(each, connections) for each in given.value.values()]
        if math.prod(map(len, lists)) > MAX_REPEATS:
            raise given.error(f"for_each gives more than {MAX_REPEATS:,} combinations.")
        rows = [dict(zip(given.value, values, strict=True)) for values in product(*lists)]
    else:
        rows = [each.value for each in given.each()]
    if not rows or not all(isinstance(row, dict) and row and row.keys() == rows[0].keys() for row in rows):
        raise given.error(_WANTED)
    names = tuple(rows[0])
    # In a list of mappings the first parameters name a turn, so that a changed limit keeps its name.
    for length in [len(names)] if isinstance(given.value, dict) else range(1, len(names) + 1):
        found = [Turn(row, names[:length]) for row in rows]
        if len({turn.label() for turn in found}) == len(rows):
            break
    else:
        raise given.error("for_each gives the same values twice.")
    used: set[str] = set()
    found[0].fill([key, body(item)], used)
    for name in names[isinstance(given.value, list) and len(names) > 1 :]:
        if name not in used:
            raise given.error(f"the parameter {name} is never used. Write {{{name}}} where it belongs.")
    return found


def body(item: Item) -> dict[str, Any]:
    return {field: value for field, value in item.value.items() if field != "for_each"}


def is_repeated(item: Item) -> bool:
    return isinstance(item.value, dict) and "for_each" in item.value


def by_name(entries: list[tuple[str, Item]], connections: Callable[[str], list[str]]) -> dict[str, Item]:
    """A section's entries, with the repeated ones written out. Files side by side may give the same entry."""
    found: dict[str, Item] = {}
    for key, item in entries:
        each = [(key, item)]
        if is_repeated(item):
            every = turns(item, connections, key)
            each = [(_text(turn.fill(key)), item.holding(turn.fill(body(item)))) for turn in every]
        for name, entry in each:
            first = found.setdefault(name, entry)
            if first is not entry and (first.value, first.folder) != (entry.value, entry.folder):
                again = first.document is entry.document and first.place == entry.place
                cure = "Put the {parameter} in its name." if again else "Keep one."
                raise item.error(f"{name} is already given in {first.document.at(first.place)}. {cure}")
        if len(found) > MAX_REPEATS:
            raise item.error(f"this makes more than {MAX_REPEATS:,} entries.")
    return found


def _choices(given: Any, connections: Callable[[str], list[str]]) -> list[Any]:
    if isinstance(given, str):
        return connections(given)
    return given if isinstance(given, list) else []


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return (
        {None: "null", True: "true", False: "false"}[value] if isinstance(value, bool | None) else str(value)
    )
