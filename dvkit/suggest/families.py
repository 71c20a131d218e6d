"""Files whose paths differ only in a date or a serial number are one table."""

import glob
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dvkit.files.dates import MONTH

_GAP = "[-_., ]"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_MONTH = rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{MONTH})(?![A-Za-z])"
# A short number beside a whole date, as in `feed2_2026-03-11`, is part of the name.
_OPENINGS = (
    rf"\d{{4}}(?:{_GAP}?{_MONTH}|(?:/\d\d(?=/))+)?",
    rf"(?<!\d)\d\d?(?P<gap>{_GAP})\d\d?(?P=gap)(?:\d\d){{1,2}}(?!\d)",
    rf"(?<![^\W_])(?:0[1-9]|1[0-2]){_GAP}20\d\d(?!{_GAP}?\d)",
    rf"(?:(?<![^\W_]){_DAY}{_GAP}*|\d\d)?{_MONTH}(?:{_GAP}?{_DAY},?(?= ))?",
)
_STAMP = re.compile(rf"(?:{'|'.join(_OPENINGS)})(?:(?:{_GAP}|T)?\d)*")


def families(folder: Path, paths: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Each table's glob within the folder and its path without dates, or twice the path of a lone file."""
    found: dict[str, list[str]] = {}
    for path in (each.relative_to(folder).as_posix() for each in paths):
        found.setdefault(_STAMP.sub(_any_stamp, glob.escape(path)), []).append(path)
    for loose, members in found.items():
        patterns = (loose, _STAMP.sub(_same_shape, glob.escape(members[0]))) if members[1:] else ()
        # `Revenue *[0-9].csv` must not take in `Revenue plan 2026.csv`.
        if pattern := next((each for each in patterns if _matches(folder, each) == set(members)), None):
            yield pattern, _STAMP.sub("", members[0])
        else:
            yield from ((path, path) for path in members)


def _any_stamp(stamp: re.Match[str]) -> str:
    return "/".join(
        f"{'[0-9]' * part[0].isdigit()}*{'[0-9]' * part[-1].isdigit()}" for part in stamp[0].split("/")
    )


def _same_shape(stamp: re.Match[str]) -> str:
    return re.sub(r"\d", "[0-9]", re.sub("[A-Za-z]", "?", stamp[0]))


def _matches(folder: Path, pattern: str) -> set[str]:
    found = map(Path, glob.iglob(pattern, root_dir=folder))  # noqa: PTH207
    return {path.as_posix() for path in found if not path.name.startswith("~$")}
