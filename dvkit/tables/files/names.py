"""Column names, and quoting for DuckDB."""

from collections.abc import Iterable, Sequence

from dvkit.tables.origin import FILE_COLUMN

AS_WRITTEN = "dv_written_"
"""Starts the name of the hidden column that keeps a column of numbers or dates as the file spells them."""
FILE_MARKER = "dv_adds_file"
"""An empty column, which says that `_file` was added, and is to stay hidden until it is named."""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def tidied(heading: str) -> str:
    return " ".join(heading.replace("\ufeff", "").split())


def column_names(headings: Iterable[str]) -> list[str]:
    """Tidy names that differ in more than case: a blank becomes `column_3`, a repeat `amount_2`."""
    tidy = list(map(tidied, headings))
    written = {name.lower() for name in tidy}
    names: dict[str, str] = {}
    for position, heading in enumerate(tidy, 1):
        name = stem = heading or f"column_{position}"
        copy = 1
        while name.lower() in names or (name != heading and name.lower() in written):
            copy += 1
            name = f"{stem}_{copy}"
        names[name.lower()] = name
    return list(names.values())


def file_columns(labels: Sequence[str], position: str, own: Iterable[str]) -> list[str]:
    """What to select for the column that names each row's file, unless the files' `own` has that name.

    `position` is the SQL for the file's place among the labels, from 1.
    """
    if not labels or FILE_COLUMN in map(str.lower, own):
        return []
    return [f"[{', '.join(map(literal, labels))}][{position}] AS {FILE_COLUMN}", f"NULL AS {FILE_MARKER}"]
