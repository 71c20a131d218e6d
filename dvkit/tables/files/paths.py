"""The files that a path or a glob stands for, and whether they make one table."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from dvkit import formatting
from dvkit.errors import DvkitError, suggestion
from dvkit.tables.files.delta import LOG_FOLDER, is_delta_table
from dvkit.tables.files.names import identifier


def uneven_columns(headers: Mapping[str, Sequence[str]], optional: Sequence[str]) -> dict[str, str]:
    """The message for each column that some file lacks, by its name in lower case.

    `headers` are the column names of each file that has rows. Filling the gaps with NULL would let a
    column that was renamed or lost pass most checks.
    """
    spelt = {file: {name.lower(): name for name in names} for file, names in headers.items()}
    first_with = {name: file for file in reversed(spelt) for name in spelt[file]}
    messages = {}
    for name in sorted(first_with.keys() - {name.lower() for name in optional}):
        lacking = [file for file in spelt if name not in spelt[file]]
        if not lacking:
            continue
        expected = spelt[first_with[name]]
        found = spelt[lacking[0]]
        others = formatting.listed(found[each] for each in found if each not in expected)
        instead = f" (there is {others} instead)" if others else ""
        messages[name] = (
            f"The column {expected[name]} is in {first_with[name]}, but not in "
            f"{formatting.listed(lacking, most=3)}{instead}. "
            "Give the files the same columns, narrow the pattern, or let it be NULL in those files "
            f"with optional: [{identifier(expected[name])}]."
        )
    if messages and messages.keys() == first_with.keys():
        raise DvkitError(f"The files have no column in common. {next(iter(messages.values()))}")
    return messages


def paths_of(source: str | Path) -> list[Path]:
    if "://" in str(source):
        raise DvkitError("Only local files are read. Download the file, and give its path.")
    path = Path(source).expanduser()
    try:
        if is_delta_table(path):
            # Its log tells which rows it has, and changes whenever they do.
            return [path / LOG_FOLDER, *sorted((path / LOG_FOLDER).glob("*.json"))]
        if path.is_dir():
            raise DvkitError(
                f"{source} is a folder. Name a file in it, or a pattern such as {path / '*.csv'}."
            )
        base = _base_folder(path)
        found = [path] if path.is_file() else _matching(base, path.relative_to(base))
        if found:
            return found
        beside = sorted(each.name for each in base.iterdir()) if base == path.parent else None
    except OSError as error:
        raise DvkitError(f"Cannot read {error.filename}: {error.strerror}.") from None
    nearby = beside is not None and suggestion(path.name, beside)
    raise DvkitError(
        f"No file matches {source}. {nearby or f'Its folder {path.parent} has none or is not there.'}"
    )


def _base_folder(path: Path) -> Path:
    """The folder from which a glob starts. Brackets in a folder that exists are part of its name."""
    return next((parent for parent in path.parents if parent.is_dir()), Path())


def file_labels(source: str | Path, paths: Sequence[Path]) -> list[str]:
    """Each file's value in a glob's `_file`: its path from where the glob starts. One file has none."""
    path = Path(source).expanduser()
    if path.is_file():
        return []
    return [each.relative_to(_base_folder(path)).as_posix() for each in paths]


def refuse_table_formats(paths: Sequence[Path]) -> None:
    """Refuse the files of a Delta or Iceberg table, whose folder keeps removed rows too."""
    folders = {path.parent.resolve() for path in paths}
    for folder in sorted(folders.union(*(each.parents for each in folders))):
        if is_delta_table(folder):
            table_format = "a Delta"
            cure = "Name that folder itself, to read the table's current version"
        elif any(folder.glob("metadata/*.metadata.json*")):
            table_format = "an Iceberg"
            cure = "Check it through an engine that reads the table, or export it to another folder"
        else:
            continue
        raise DvkitError(
            f"{folder} is {table_format} table. Its files also hold rows that were removed or replaced, "
            f"so they are not read one by one. {cure}."
        )


def _matching(base: Path, pattern: Path) -> list[Path]:
    def matches(part: Path) -> list[Path]:
        return [base / each for each in glob.iglob(str(part), root_dir=base, recursive=True)]  # noqa: PTH207

    # A glob would pass over a folder that may not be read, and so over its rows.
    for folder in (each for above in pattern.parents for each in matches(above) if each.is_dir()):
        os.scandir(folder).close()
    if glob.has_magic(pattern.stem) and pattern.suffix[1:].isalpha():
        pattern = pattern.with_suffix(
            re.sub(r"\w", lambda x: f"[{x[0].lower()}{x[0].upper()}]", pattern.suffix)
        )
    # Excel keeps a ~$ file beside each open workbook.
    found = [each for each in matches(pattern) if not (each.is_dir() or each.name.startswith("~$"))]
    for each in found:
        each.stat()  # A link may lead nowhere.
    return sorted(found)
