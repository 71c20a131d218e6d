"""`for_each`: a check, table or connection written once, for each value of its parameters."""

import math
import re
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from dvkit.runs.suite_file.document import YamlItem, escaped_for_url

MAX_REPEATS = 100_000
# In these fields an apostrophe does not start a SQL string.
PROSE = ("name", "id")
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_USAGE = (
    "for_each takes lists by name, such as {country: [DE, FR]}, or a list of mappings with the same names."
)


class Repetition(NamedTuple):
    """One set of values for the parameters."""

    values: dict[str, Any]
    naming: tuple[str, ...]
    """The parameters that tell it from the other repetitions."""

    def label(self, template: str = "") -> str:
        """What must be added to a name written as `template`, to tell it from the other repetitions."""
        missing = [name for name in self.naming if f"{{{name}}}" not in template]
        return ", ".join(_text(self.values[name]) for name in missing)

    def fill(self, value: Any, used: set[str] | None = None, prose: bool = False) -> Any:
        """The value with each `{parameter}` replaced, and noted in `used`. Braces as in a regex stay."""
        used = set() if used is None else used
        if isinstance(value, list):
            return [self.fill(each, used) for each in value]
        if isinstance(value, dict):
            return self._fill_mapping(value, used)
        if isinstance(value, str) and "{" in value:
            return self._fill_text(value, used, prose)
        return value

    def _fill_mapping(self, mapping: dict[str, Any], used: set[str]) -> Any:
        if list(mapping.values()) == [None] and mapping.keys() <= self.values.keys():
            # Without quotes, YAML reads {name} as a mapping.
            (name,) = mapping
            return self.fill(f"{{{name}}}", used)
        return {
            _text(self.fill(key, used)): self.fill(value, used, key in PROSE)
            for key, value in mapping.items()
        }

    def _fill_text(self, text: str, used: set[str], prose: bool) -> Any:
        used.update(_PLACEHOLDER.findall(text))
        # A placeholder that stands alone keeps the type of its value.
        alone = _PLACEHOLDER.fullmatch(text)
        if alone and alone[1] in self.values:
            return self.values[alone[1]]

        def replacement(match: re.Match[str]) -> str:
            if match[1] not in self.values:
                return match[0]
            value = escaped_for_url(_text(self.values[match[1]]), match)
            in_sql_string = not prose and text.count("'", 0, match.start()) % 2 == 1
            return value.replace("'", "''") if in_sql_string else value

        return _PLACEHOLDER.sub(replacement, text)


def repetitions_of(
    item: YamlItem, connections: Callable[[str], list[str]], key: str = ""
) -> list[Repetition]:
    """The repetitions of an item. `key` is its name in a mapping, which may hold parameters too."""
    given = item.field("for_each")
    rows = _parameter_rows(given, connections)
    repetitions = _with_distinct_labels(rows, given)

    used: set[str] = set()
    repetitions[0].fill([key, body(item)], used)
    names = list(rows[0])
    if isinstance(given.value, list) and len(names) > 1:
        # The first may serve only as a label.
        names = names[1:]
    for name in names:
        if name not in used:
            raise given.error(f"the parameter {name} is never used. Write {{{name}}} where it belongs.")
    return repetitions


def _parameter_rows(given: YamlItem, connections: Callable[[str], list[str]]) -> list[dict[str, Any]]:
    """Every combination of lists by name, or a list of mappings as it stands."""
    if isinstance(given.value, dict):
        with given.located():
            lists = [_choices(each, connections) for each in given.value.values()]
        if math.prod(map(len, lists)) > MAX_REPEATS:
            raise given.error(f"for_each gives more than {MAX_REPEATS:,} combinations.")
        rows = [dict(zip(given.value, values, strict=True)) for values in product(*lists)]
    else:
        rows = [each.value for each in given.each()]
    if not rows or not all(isinstance(row, dict) and row and row.keys() == rows[0].keys() for row in rows):
        raise given.error(_USAGE)
    return rows


def _with_distinct_labels(rows: list[dict[str, Any]], given: YamlItem) -> list[Repetition]:
    names = tuple(rows[0])
    # In a list of mappings as few parameters as possible make the label, so that a changed limit keeps it.
    shortest = len(names) if isinstance(given.value, dict) else 1
    for length in range(shortest, len(names) + 1):
        repetitions = [Repetition(row, names[:length]) for row in rows]
        if len({each.label() for each in repetitions}) == len(rows):
            return repetitions
    raise given.error("for_each gives the same values twice.")


def body(item: YamlItem) -> dict[str, Any]:
    return {field: value for field, value in item.value.items() if field != "for_each"}


def is_repeated(item: YamlItem) -> bool:
    return isinstance(item.value, dict) and "for_each" in item.value


def by_name(
    entries: list[tuple[str, YamlItem]], connections: Callable[[str], list[str]]
) -> dict[str, YamlItem]:
    """A section's entries, with the repeated ones written out. Files side by side may give the same entry."""
    found: dict[str, YamlItem] = {}
    for key, item in entries:
        for name, entry in _written_out(key, item, connections):
            first = found.setdefault(name, entry)
            if first is not entry and (first.value, first.folder) != (entry.value, entry.folder):
                again = first.document is entry.document and first.place == entry.place
                cure = "Put the {parameter} in its name." if again else "Keep one."
                raise item.error(f"{name} is already given in {first.document.at(first.place)}. {cure}")
        if len(found) > MAX_REPEATS:
            raise item.error(f"this makes more than {MAX_REPEATS:,} entries.")
    return found


def _written_out(
    key: str, item: YamlItem, connections: Callable[[str], list[str]]
) -> list[tuple[str, YamlItem]]:
    if not is_repeated(item):
        return [(key, item)]
    repetitions = repetitions_of(item, connections, key)
    return [(_text(each.fill(key)), item.with_value(each.fill(body(item)))) for each in repetitions]


def _choices(given: Any, connections: Callable[[str], list[str]]) -> list[Any]:
    if isinstance(given, str):
        return connections(given)
    return given if isinstance(given, list) else []


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)
