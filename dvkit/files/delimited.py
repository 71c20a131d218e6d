"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

from dvkit.errors import DvkitError
from dvkit.files.decoding import read_text
from dvkit.files.grid import Grid
from dvkit.files.layout import FIRST_ROWS, Row, filled, find_header, find_separator
from dvkit.files.options import CUT_OFF, MOST_ROW_BYTES, FileOptions

USUAL_MARKS = {",": ".", ";": ","}
SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


def read_delimited(path: Path, grid: Grid, options: FileOptions) -> None:
    """Fill the grid from a text file."""
    import duckdb

    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_BYTES))
    text = read_text(path, options.encoding)
    separator = options.separator
    if declared := SEPARATOR_LINE.match(text):
        separator, text = separator or declared[1], text[declared.end() :]
    separator = separator or find_separator(text[:200_000])

    sampled = FIRST_ROWS + (options.header or 0)
    first = list(islice(_rows(text, separator, lenient_rows=sampled), sampled))
    rows_above, grid.headings = find_header(first, options.header)
    grid.usual_mark = USUAL_MARKS.get(separator) if len(grid.headings) > 1 or "," in text else "."
    later = grid.headings[1:]
    grid.is_padded = separator == " " or (bool(later) and all(each.startswith(" ") for each in later))
    grid.ends_short = _ends_short(text, separator, grid.headings, rows_above)
    if not later:
        text = text.rstrip("\r\n")

    rows = _rows(text, separator, lenient_rows=rows_above - 1, skip_spaces=grid.is_padded)
    list(islice(rows, rows_above))
    if not grid.is_padded:
        above = csv.reader(_lines(text), delimiter=separator)
        list(islice(above, rows_above))
        start = sum(map(len, islice(_lines(text), above.line_num)))
        with grid.scratch.open("wb") as file:
            end, tail = _even_tail(text, start, separator, len(grid.headings))
            file.writelines(text[at : min(at + 2**20, end)].encode() for at in range(start, end, 2**20))
            file.write(tail.encode())
        # DuckDB's own lenient mode drops cells and rows, so Python evens out what its strict mode refuses.
        with suppress(duckdb.InvalidInputException):
            grid.read_scratch(separator, crlf=text.endswith("\r\n", 0, start))
            return
    grid.read_rows(rows, rows_above)


def _ends_short(text: str, separator: str, headings: Row, rows_above: int) -> bool:
    if text.endswith(("\r", "\n")):
        return False
    width = max((at for at, name in enumerate(headings, 1) if name.strip()), default=len(headings))
    line = text[max(map(text.rfind, "\r\n")) + 1 :]
    # This only saves reading every row. After an odd quote, the row may have begun on an earlier line.
    if line.count('"') % 2 == 0 and len(next(csv.reader([line], delimiter=separator))) >= width:
        return False
    rows = islice(_rows(text, separator, lenient_rows=len(text)), rows_above, None)
    is_short = [len(row) < width for row in rows if filled(row)]
    # Some programs leave out a row's last empty cells, so only full rows above make a short one odd.
    return bool(line.strip()) and is_short[-2:] == [False, True] and sum(is_short) == 1


def _even_tail(text: str, start: int, separator: str, width: int) -> tuple[int, str]:
    """Where the last few lines without quotes begin, and those lines padded: footers are often short."""
    end = text.find("\n", max(start, len(text) - 2000, text.rfind('"'))) + 1 or len(text)
    return end, re.sub(
        r"(?ms)^(?=.)[^\r\n]*",
        lambda line: line[0] + separator * (width - 1 - line[0].count(separator)),
        text[end:],
    )


def _lines(text: str) -> Iterator[str]:
    return map(itemgetter(0), LINE.finditer(text))


def _rows(text: str, separator: str, lenient_rows: int, skip_spaces: bool = False) -> Iterator[Row]:
    """The rows of a text. In the first few, such as titles, quotes may stand anywhere."""
    lines = _lines(text)
    titles = csv.reader(lines, delimiter=separator)
    table = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=skip_spaces)
    line = 0
    try:
        for row in chain(islice(titles, max(lenient_rows, 0)), table):
            yield row
            line = titles.line_num + table.line_num
    except csv.Error as error:
        if (
            "end of data" in str(error)
            and titles.line_num + table.line_num == line + 1
            and text[-1] not in "\r\n"
        ):
            raise DvkitError(CUT_OFF.format(f"it stops inside a quote, in line {line + 1}") + ".") from error
        raise DvkitError(
            f"line {line + 1} has a quote that is not closed where its cell ends, or a cell past the limit "
            f'of {MOST_ROW_BYTES:,} bytes. Inside a quoted cell, write a quote twice ("").'
        ) from error
