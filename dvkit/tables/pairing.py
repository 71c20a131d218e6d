"""Pairs the tables of two patterns, such as `prod.*` and `dev.*`, or the files of two folders."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from dvkit.errors import DvkitError
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.table import Table


class TablePair(NamedTuple):
    """A side is None where it has no table of that name."""

    source: Table | None
    target: Table | None


class _Member(NamedTuple):
    """One of a side's tables."""

    table: Table
    label: str
    match: str
    """The part of its name by which it pairs up."""
    suffix: str = ""
    """A file's extension."""


def stands_for_many(table: Table) -> bool:
    """Whether it is a pattern of tables, or a folder of files."""
    if table.file is None:
        return table.is_pattern
    from dvkit.tables.files.delta import is_delta_table

    return table.file.is_dir() and not is_delta_table(table.file)


def pair_tables(source: Table, target: Table, catalogue: Catalogue) -> dict[str, TablePair]:
    """The pairs by the source's table name, or else the target's.

    Tables pair up by what the wildcards match, in any letter case, and files by their name without its
    extension. Where that would confuse two of one side, the exact spelling decides.
    """
    for side in (source, target):
        if not stands_for_many(side):
            raise DvkitError(
                f"{side.name} is one table, and the other side is many. "
                "Give both sides a pattern or a folder, or name one table on each."
            )
    sides = [_members(source, catalogue), _members(target, catalogue)]
    ambiguous: set[str] = set()
    for members in sides:
        uses = Counter(member.match.casefold() for member in members)
        ambiguous.update(match for match, count in uses.items() if count > 1)
    sources, targets = (_by_match(members, ambiguous) for members in sides)

    pairs = {}
    for match in sorted(sources.keys() | targets.keys()):
        in_source = sources.get(match)
        in_target = targets.get(match)
        member = in_source or targets[match]
        # Under patterns such as `*` and `new_*`, two pairs could have one label.
        label = member.table.name if member.label in pairs else member.label
        pairs[label] = TablePair(
            in_source.table if in_source else None, in_target.table if in_target else None
        )
    return pairs


def _members(side: Table, catalogue: Catalogue) -> list[_Member]:
    return _files_in(side, side.file) if side.file else _tables_matching(side, catalogue)


def _by_match(members: list[_Member], ambiguous: set[str]) -> dict[str, _Member]:
    found = {}
    for member in members:
        if member.match.casefold() in ambiguous:
            found[member.match + member.suffix] = member._replace(label=member.label + member.suffix)
        else:
            found[member.match.casefold()] = member
    return found


def _tables_matching(side: Table, catalogue: Catalogue) -> list[_Member]:
    assert side.connection and side.table
    pattern = side.table
    regex = re.escape(pattern).replace(r"\*", "(.*)").replace(r"\?", "(.)")
    # The label leaves out the schema, unless that has a wildcard too.
    fixed_parts = re.split(r"[*?]", pattern)[0].count(".")
    members = []
    for table in catalogue.matching(side):
        name = table.name.removeprefix(f"{side.connection.name}.")
        found = re.fullmatch(regex, name, re.IGNORECASE | re.DOTALL)
        match = ".".join(found.groups()) if found else name
        members.append(_Member(table, name.split(".", fixed_parts)[-1], match))
    return members


def _files_in(side: Table, folder: Path) -> list[_Member]:
    from dvkit.tables.files.loading import is_table_file

    members = []
    for path in sorted(filter(is_table_file, folder.rglob("*"))):
        relative = path.relative_to(folder)
        label = relative.with_name(relative.name.removesuffix(".gz")).with_suffix("").as_posix()
        table = side.model_copy(update={"file": path, "name": f"{folder.name}/{relative.as_posix()}"})
        members.append(_Member(table, label, label, relative.as_posix().removeprefix(label)))
    if not members:
        raise DvkitError(f"The folder {folder} holds no CSV, Excel or Parquet file.")
    return members
