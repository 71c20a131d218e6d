"""Where a table starts: its separator and its header, judged from the first rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, pairwise

from dvkit.errors import DvkitError
from dvkit.files import dates, numbers
from dvkit.files.options import MOST_COLUMNS

Row = Sequence[str]

FIRST_ROWS = 200
FEW_TITLES = 10
YEAR = re.compile("(19|20)[0-9]{2}")
SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"
_SAY_HEADER = "Set header to the number of the row with the column names, or to 0 if there is none."


@lru_cache(maxsize=4096)
def kind(cell: str) -> str:
    """What a cell looks like: `number`, `date`, `text`, or nothing."""
    cell = cell.strip()
    if not any(map(str.isdigit, cell[:40])):
        return "text" if cell else ""
    if re.fullmatch(numbers.NUMBER, cell):
        return "number"
    return "date" if re.fullmatch(dates.DATE, cell) else "text"


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def find_separator(start: str) -> str:
    """The separator that cuts the start of a file into the most regular rows."""
    scores = {}
    for separator in SEPARATORS:
        rows: list[Row] = []
        with suppress(csv.Error):  # a wrong separator can turn a quote into an endless cell
            reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
            rows.extend(islice(filter(filled, reader), FIRST_ROWS))
        cut = [row for row in rows if len(row) > 1]
        if not cut:
            continue
        named = any(kind(cell) == "text" for row in cut for cell in row)
        if len(rows[0]) == 1 and (not named or (len(cut) == 1 and len(rows[-1]) == 1 and len(rows) > 3)):
            continue  # one column, of decimal commas or with a stray separator
        others = re.compile(f"[{SEPARATORS.replace(separator, '')}]")
        clean = sum(all(not others.search(cell) or kind(cell) != "text" for cell in row) for row in cut)
        scores[separator] = clean + max(Counter(map(len, cut)).values())
    return max(scores, key=scores.__getitem__, default=NO_SEPARATOR)


def find_header(rows: Sequence[Row], header: int | None) -> tuple[int, Row]:
    """How many rows stand before the data, and the column headings."""
    width = max(map(len, rows), default=0)
    if width > MOST_COLUMNS:
        raise DvkitError(f"it has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")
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
    used = [index for index, row in enumerate(rows) if filled(row)]
    used = [index for index in used if not _is_remark(rows[index])] or used
    sizes = Counter(len(filled(rows[index])) for index in used)
    usual = max(sizes, key=lambda size: (size > 1, sizes[size], size))
    ends = Counter(_end(rows[index]) for index in used if len(filled(rows[index])) == usual)
    usual_end = ends.most_common(1)[0][0]

    def spans_table(row: Row) -> bool:
        size = len(filled(row))
        return size >= usual or (_end(row) >= usual_end and size * 2 >= usual)

    place = next(place for place, index in enumerate(used) if spans_table(rows[index]))
    first, *below = (rows[index] for index in used[place:])
    index = used[place]
    if below and _heads(below[0], below[1:]) and not _heads(first, below[:1]):
        apart = used[place + 1] > index + 1
        has_gap = any(re.fullmatch(numbers.MISSING, cell) for cell in filled(below[0]))
        if not has_gap and (apart or len(filled(first)) < len(filled(below[0]))):
            return used[place + 1]  # the first was a title as wide as the table
    for upper, lower in pairwise(used[max(place - 1, 0) : place + 2]):
        if lower == upper + 1 and _is_a_second_heading(rows[upper], rows[lower]):
            cure = "Set header to the second, or save them as one row."
            raise DvkitError(f"the column names are spread over rows {upper + 1} and {lower + 1}. {cure}")
    if _heads(first, below):
        return index
    for at, later in enumerate(used[place + 2 : place + FEW_TITLES], 2):
        if (
            later - 1 not in used
            and _heads(rows[later], below[at:])
            and all(map(_is_labels, (first, *below[:at])))
        ):
            raise DvkitError(f"the column names could be in row {index + 1} or {later + 1}. {_SAY_HEADER}")
    above = rows[index - 1] if index - 1 in used else []
    if len(filled(above)) > 1 and _is_labels(above):
        if len(above) >= _end(first) or not _is_labels(first):
            return index - 1  # the last headings are blank
        raise DvkitError(f"the column names could be in row {index} or {index + 1}. {_SAY_HEADER}")
    if _is_data(first, below):
        shown = ", ".join(filled(first)[:4])
        raise DvkitError(f"row {index + 1} ({shown[:80]!r}) looks like data, not column names. {_SAY_HEADER}")
    return index


def _end(row: Row) -> int:
    return max(position for position, cell in enumerate(row, 1) if cell.strip())


def _is_remark(row: Row) -> bool:
    """A comment, or a line such as `Printed: | 2026-03-11`."""
    cells = filled(row)
    is_comment = cells[0].startswith("# ") and not cells[0].startswith("# of ")
    return is_comment or (cells[0].endswith(":") and len(cells) <= 2 and not cells[-1].endswith(":"))


def _is_labels(row: Row) -> bool:
    return all(kind(cell) == "text" for cell in filled(row))


def _heads(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row is all words, one of them over a column of numbers or dates."""
    columns = ({kind(each[at]) for each in below[:5] if at < len(each)} - {""} for at in range(len(row)))
    return _is_labels(row) and any(
        cell.strip() and kinds and "text" not in kinds for cell, kinds in zip(row, columns, strict=True)
    )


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
