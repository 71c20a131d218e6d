"""Where a table starts: its separator and its header, judged from the first rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, pairwise
from typing import Literal

from dvkit.errors import DvkitError
from dvkit.tables.files import dates, numbers
from dvkit.tables.files.options import MAX_COLUMNS

Row = Sequence[str]
Kind = Literal["number", "date", "text", ""]

FIRST_ROWS = 200
FEW_TITLES = 10
YEAR = re.compile("(19|20)[0-9]{2}")
SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"
_SAY_HEADER = "Set header to the number of the row with the column names, or to 0 if there is none."


@lru_cache(maxsize=4096)
def kind(cell: str) -> Kind:
    """What a cell looks like: `number`, `date`, `text`, or nothing."""
    cell = cell.strip()
    if not any(map(str.isdigit, cell[:40])):
        return "text" if cell else ""
    if re.fullmatch(numbers.NUMBER, cell):
        return "number"
    return "date" if re.fullmatch(dates.DATE, cell) else "text"


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def joined(row: Row) -> str:
    """The row's filled cells as one line, for a message."""
    return " ".join(" | ".join(filled(row)).split())


def is_ruled_line(row: Row) -> bool:
    """Whether the row is a drawn line, such as `-----,---`. Two dashes or one may be a missing value."""
    cells = filled(row)
    is_drawn = all(re.fullmatch("[-=_+:| ]+", cell) for cell in cells)
    return is_drawn and any(len(cell) >= 3 for cell in cells)


def find_separator(start: str, header: int | None) -> str:
    """The separator that splits the start of a file into the most regular rows."""
    scores = {}
    samples = {}
    for separator in SEPARATORS:
        rows = _first_rows(start, separator, header)
        split = [row for row in rows if len(row) > 1]
        if not split or (header and len(rows[0]) <= 1):
            continue
        others = re.compile(f"[{SEPARATORS.replace(separator, '')}]")
        clean = sum(all(not others.search(cell) or kind(cell) != "text" for cell in row) for row in split)
        scores[separator] = clean + max(Counter(map(len, split)).values())
        samples[separator] = rows
    for separator in sorted(scores, key=scores.__getitem__, reverse=True):
        if not _is_one_column(samples[separator], separator):
            return separator
    return NO_SEPARATOR


def _first_rows(start: str, separator: str, header: int | None) -> list[Row]:
    """The first rows, from the header on if its place is known."""
    skipped = max((header or 0) - 1, 0)
    reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    with suppress(csv.Error):  # A wrong separator can turn a quote into an endless cell.
        rows.extend(islice(reader, skipped, skipped + 2 * FIRST_ROWS))
    return [row if filled(row) else [] for row in rows]


def _is_one_column(rows: Sequence[Row], separator: str) -> bool:
    """Whether this is a list in which some values hold the separator, rather than a table under titles."""
    first_split = next(index for index, row in enumerate(rows) if len(row) > 1)
    titles = [row[0] for row in rows[:first_split] if row]
    if not titles:
        return False
    table = [row for row in rows[first_split:] if row and not is_ruled_line(row)]
    split = [row for row in table if len(row) > 1]
    if not any(kind(cell) == "text" for row in split for cell in row):
        return True  # numbers with decimal commas

    has_header = any(_heads(row, split[index + 1 :]) for index, row in enumerate(split[:FEW_TITLES]))
    width, regular = Counter(map(len, split)).most_common(1)[0]
    is_set_apart = not rows[first_split - 1]
    is_under_a_phrase = " " in titles[0].strip() or separator == "\t"
    if has_header and (len(split) > len(titles) or is_under_a_phrase):
        return False
    if regular * 2 > len(table) and (is_set_apart or (is_under_a_phrase and width >= 3)):
        return False
    irregular = len(titles) - 1 + len(table) - regular
    if irregular >= regular and not has_header:
        return True
    raise DvkitError(
        f"it could be one column whose values hold {separator!r}, or a table under a title. "
        f"Set header to the number of the row with the column names: 1 for a list, else {first_split + 1}."
    )


def find_header(rows: Sequence[Row], header: int | None) -> tuple[int, Row]:
    """How many rows stand before the data, and the column headings."""
    width = max(map(len, rows), default=0)
    if width > MAX_COLUMNS:
        raise DvkitError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if not any(map(filled, rows)):
        raise DvkitError("it is empty, without even a row of column names.")
    if header == 0:
        return 0, [""] * width
    if header is None:
        header = _header_index(rows) + 1
    elif header > len(rows) or not filled(rows[header - 1]):
        raise DvkitError(f"row {header:d} is empty. {_SAY_HEADER}")
    return header, rows[header - 1]


def _header_index(rows: Sequence[Row]) -> int:
    """The index of the first row that spans the table, unless the rows around it say otherwise."""
    used = _candidate_rows(rows)
    place = _first_spanning([rows[index] for index in used])
    index = used[place]
    first, *below = (rows[each] for each in used[place:])

    if below and _heads(below[0], below[1:]) and not _heads(first, below[:1]):
        is_set_apart = not filled(rows[used[place + 1] - 1])
        is_narrower = len(filled(first)) < len(filled(below[0]))
        has_gap = any(re.fullmatch(numbers.MISSING, cell) for cell in filled(below[0]))
        if not has_gap and (is_set_apart or is_narrower):
            return used[place + 1]  # The first was a title as wide as the table.

    _refuse_two_header_rows(rows, used[max(place - 1, 0) : place + 2])
    if _heads(first, below):
        return index

    for at, later in enumerate(used[place + 2 : place + FEW_TITLES], 2):
        is_set_apart = later - 1 not in used
        follows_words = all(map(_is_labels, (first, *below[:at])))
        if is_set_apart and follows_words and _heads(rows[later], below[at:]):
            raise DvkitError(f"the column names could be in row {index + 1} or {later + 1}. {_SAY_HEADER}")

    above = rows[index - 1] if index - 1 in used else []
    if len(filled(above)) > 1 and _is_labels(above):
        if len(above) >= _end(first) or not _is_labels(first):
            return index - 1  # The last headings are blank.
        raise DvkitError(f"the column names could be in row {index} or {index + 1}. {_SAY_HEADER}")
    if _is_data(first, below):
        shown = joined(first)[:80]
        raise DvkitError(f"row {index + 1} ({shown!r}) looks like data, not column names. {_SAY_HEADER}")
    return index


def _refuse_two_header_rows(rows: Sequence[Row], indexes: Sequence[int]) -> None:
    for upper, lower in pairwise(indexes):
        if lower == upper + 1 and _is_a_second_heading(rows[upper], rows[lower]):
            cure = "Set header to the second, or save them as one row."
            raise DvkitError(f"the column names are spread over rows {upper + 1} and {lower + 1}. {cure}")


def _candidate_rows(rows: Sequence[Row]) -> list[int]:
    """The indexes of the rows that may be the header or data."""
    used = [index for index, row in enumerate(rows) if filled(row)]
    following = [*(rows[index] for index in used[1:]), []]
    candidates = [
        index
        for index, next_row in zip(used, following, strict=True)
        if not is_ruled_line(rows[index]) and not _is_remark(rows[index], next_row)
    ]
    return candidates or used


def _first_spanning(rows: Sequence[Row]) -> int:
    """The index of the first row that is about as wide as most."""
    sizes = Counter(len(filled(row)) for row in rows)
    usual_size = max(sizes, key=lambda size: (size > 1, sizes[size], size))
    ends = Counter(_end(row) for row in rows if len(filled(row)) == usual_size)
    usual_end = ends.most_common(1)[0][0]

    def spans_table(row: Row) -> bool:
        size = len(filled(row))
        return size >= usual_size or (_end(row) >= usual_end and size * 2 >= usual_size)

    return next(index for index, row in enumerate(rows) if spans_table(row))


def _end(row: Row) -> int:
    return max(position for position, cell in enumerate(row, 1) if cell.strip())


def _is_remark(row: Row, next_row: Row) -> bool:
    """A comment, or a line such as `Printed: | 2026-03-11`."""
    cells = filled(row)
    if cells[0].startswith("# "):
        # A header may open with the sign too, as in `# of orders`.
        return not (len(row) == len(next_row) and _heads(row, [next_row]))
    return cells[0].endswith(":") and len(cells) <= 2 and not cells[-1].endswith(":")


def _is_labels(row: Row) -> bool:
    return all(kind(cell) == "text" for cell in filled(row))


def _heads(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row is all words, one of them over a column of numbers or dates."""
    if not _is_labels(row):
        return False
    for at, cell in enumerate(row):
        kinds = {kind(each[at]) for each in below[:5] if at < len(each)} - {""}
        if cell.strip() and kinds and "text" not in kinds:
            return True
    return False


def _is_a_second_heading(first: Row, row: Row) -> bool:
    """Whether it holds years alone, under names that each stand for several columns."""
    spans = any(
        name.strip() and not after.strip() and year.strip()
        for name, after, year in zip(first[1:], first[2:], row[2:], strict=False)
    )
    return spans and not row[0].strip() and all(YEAR.fullmatch(cell) for cell in filled(row))


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row holds values, other than years, just as the next one does."""
    values = [cell for cell in filled(row) if kind(cell) != "text"]
    if all(YEAR.fullmatch(value) for value in values):
        return False
    pairs = zip(map(kind, row), map(kind, below[0] if below else row), strict=False)
    return all(upper == lower for upper, lower in pairs if upper and lower)
