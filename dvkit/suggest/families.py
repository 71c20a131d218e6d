"""Files whose paths differ only in a date or a serial number are one table."""

import glob
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from dvkit.tables.files.dates import MONTH

_GAP = "[-_., ]"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_MONTH = rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{MONTH})(?![A-Za-z])"
# A short number beside a whole date, as in `feed2_2026-03-11`, is part of the name.
# So is a month without any number, since no glob could tell `prices_may` from `prices_old`.
_OPENINGS = (
    # 2026, 2026-Mar or 2026/03/
    rf"\d{{4}}(?:{_GAP}?{_MONTH}|(?:/\d\d(?=/))+)?",
    # 11.03.2026 or 3-11-26
    rf"(?<!\d)\d\d?(?P<gap>{_GAP})\d\d?(?P=gap)(?:\d\d){{1,2}}(?!\d)",
    # 03-2026
    rf"(?<![^\W_])(?:0[1-9]|1[0-2]){_GAP}20\d\d(?!{_GAP}?\d)",
    # 11th March, 11Mar or March 11, 2026
    rf"(?:(?<![^\W_]){_DAY}{_GAP}*|\d\d|(?={_MONTH}{_GAP}?\d)){_MONTH}(?:{_GAP}?{_DAY},?(?= ))?",
)
_DATE_OR_SERIAL = rf"(?:{'|'.join(_OPENINGS)})(?:(?:{_GAP}|T)?\d)*"
# In a folder's name even a short number, as in `Period 1`, only counts the deliveries.
_FOLDER_NUMBER = r"(?<!\d)\d{1,3}(?=/)"
_STAMP = re.compile(f"{_DATE_OR_SERIAL}|{_FOLDER_NUMBER}")


def families(folder: Path, paths: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Each table's glob within the folder and its path without dates, or twice the path of a lone file."""
    return _grouped(folder, [each.relative_to(folder).as_posix() for each in paths], _any_stamp, _same_shape)


def _grouped(
    folder: Path, paths: list[str], *wildcards: Callable[[re.Match[str]], str]
) -> Iterator[tuple[str, str]]:
    """The first kind of wildcard groups the paths. Where its glob takes in others, the next kind is tried."""
    found: dict[str, list[str]] = {}
    for path in paths:
        found.setdefault(_STAMP.sub(wildcards[0], glob.escape(path)), []).append(path)
    for pattern, members in found.items():
        # `Revenue *[0-9].csv` must not take in `Revenue plan 2026.csv`.
        if len(members) > 1 and _matches(folder, pattern) == set(members):
            yield pattern, _STAMP.sub("", members[0])
        elif len(wildcards) > 1:
            yield from _grouped(folder, members, *wildcards[1:])
        else:
            yield from ((path, path) for path in members)


def _any_stamp(stamp: re.Match[str]) -> str:
    """A wildcard for a stamp of any length, which keeps a digit where the stamp starts or ends with one."""
    if re.fullmatch(r"\d{1,3}", stamp[0]):
        return "[0-9]*"
    wildcards = []
    for part in stamp[0].split("/"):
        start = "[0-9]" if part[0].isdigit() else ""
        end = "[0-9]" if part[-1].isdigit() else ""
        wildcards.append(f"{start}*{end}")
    return "/".join(wildcards)


def _same_shape(stamp: re.Match[str]) -> str:
    return re.sub(r"\d", "[0-9]", re.sub("[A-Za-z]", "?", stamp[0]))


def _matches(folder: Path, pattern: str) -> set[str]:
    found = map(Path, glob.iglob(pattern, root_dir=folder))  # noqa: PTH207
    return {path.as_posix() for path in found if not path.name.startswith("~$")}
