"""Reads CSV and its relatives: from bytes to text, and from text to the rows of a `Grid`."""

from __future__ import annotations

import codecs
import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError
from dvkit.tables.files.grid import Grid
from dvkit.tables.files.layout import FIRST_ROWS, Row, filled, find_separator, kind
from dvkit.tables.files.options import CUT_OFF, MAX_ROW_BYTES, MAX_TEXT_BYTES, FileOptions

if TYPE_CHECKING:
    from _csv import Reader

    from charset_normalizer import CharsetMatch

# In order of trust. Given a free choice, detection takes some Western files for Baltic, Turkish or Urdu.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
NOT_TEXT = (
    "it is not in UTF-8, UTF-16 or Windows-1252, or holds NUL bytes, or was cut off inside a character. "
    "If it is whole text, set encoding."
)


def read_text(path: Path, encoding: str | None) -> tuple[str, str | None]:
    """A text file's content, unpacked if it is a `.gz`, and its encoding unless that is UTF-8."""
    content = _content(path)
    reading = likely_reading(content) if encoding is None else None
    encoding = reading.encoding if reading else encoding
    if encoding is None:
        raise DvkitError(NOT_TEXT)
    try:
        text = content.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise DvkitError(f"it cannot be read with encoding {encoding} ({error}).") from error
    if "\0" in text:
        raise DvkitError(NOT_TEXT)
    name = codecs.lookup(encoding).name
    return text.lstrip("\ufeff").rstrip("\x1a"), None if name.startswith("utf-8") else name


def likely_reading(content: bytes) -> CharsetMatch | None:
    """The text in the most trusted encoding that fits."""
    from charset_normalizer import from_bytes

    # Data look messy beside prose, so no reading is ruled out for that.
    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    return next((each for name in ENCODINGS for each in readings if name in each.could_be_from_charset), None)


def _content(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if path.stat().st_size <= MAX_TEXT_BYTES:
                content = file.read(MAX_TEXT_BYTES + 1)
                if len(content) <= MAX_TEXT_BYTES:
                    return content
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DvkitError(f"it is not a whole gzip file ({error}).") from error
    raise DvkitError(f"it is past the limit of {MAX_TEXT_BYTES:,} bytes of text. Save it as Parquet.")


USUAL_MARKS = {",": ".", ";": ","}
SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
NULL_MARKER = "\\N"
"""How database dumps write NULL."""
TAIL_CHARACTERS = 2000
CHUNK_CHARACTERS = 2**20


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    quoting: str | None
    skip_spaces: bool = False

    def reader(self, lines: Iterator[str], strict: bool) -> Reader:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quoting == "backslash" else None,
            skipinitialspace=self.skip_spaces,
            strict=strict,
        )


def read_delimited(path: Path, grid: Grid, options: FileOptions) -> None:
    """Fill the grid from a text file."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    text, grid.encoding = read_text(path, options.encoding)
    declared = SEPARATOR_LINE.match(text)
    separator = options.separator
    if declared:
        text = text[declared.end() :]
        separator = separator or declared[1]
    separator = separator or find_separator(text[:200_000], options.header)
    if options.quoting == "backslash":
        text = _protect_backslashes(text, separator)

    sampled = FIRST_ROWS + (options.header or 0)
    first_rows = _rows(text, CsvDialect(separator, options.quoting), lenient_rows=sampled)
    grid.set_header(list(islice(first_rows, sampled)), options.header)
    later_headings = grid.headings[1:]
    has_spaces = bool(later_headings) and all(each.startswith(" ") for each in later_headings)
    grid.is_padded = separator == " " or has_spaces
    grid.usual_mark = USUAL_MARKS.get(separator) if later_headings or "," in text else "."
    grid.has_last_line_end = text.endswith(("\r", "\n"))
    grid.has_null_markers = NULL_MARKER in text
    if not later_headings:
        text = text.rstrip("\r\n")

    dialect = CsvDialect(separator, options.quoting, skip_spaces=grid.is_padded)
    rows = _rows(text, dialect, lenient_rows=max(grid.rows_above - 1, 0))
    list(islice(rows, grid.rows_above))
    if not _read_with_duckdb(text, dialect, grid):
        grid.read_rows(rows)
    if options.quoting is None and later_headings and '"' in text:
        _refuse_swallowed_rows(grid, separator)


def replace_null_markers(grid: Grid) -> None:
    if grid.has_null_markers:
        changes = ", ".join(f"{cell} = nullif({cell}, '{NULL_MARKER}')" for cell in grid.cells)
        grid.connection.execute(f"UPDATE {grid.table} SET {changes}")


def _read_with_duckdb(text: str, dialect: CsvDialect, grid: Grid) -> bool:
    """Fill the grid the quick way, if the file is regular but for its last lines. Says whether it was.

    DuckDB's lenient mode drops cells and rows, so only its strict mode is used.
    """
    import duckdb

    if dialect.skip_spaces or dialect.quoting not in (None, "double"):
        return False
    above = dialect.reader(_lines(text), strict=False)
    list(islice(above, grid.rows_above))
    start = sum(map(len, islice(_lines(text), above.line_num)))
    # The tail is the last lines without quotes. Closing notes are often short, so these lines are padded.
    end = text.find("\n", max(start, len(text) - TAIL_CHARACTERS, text.rfind('"'))) + 1 or len(text)
    # DuckDB skips empty lines, which would shift the numbers of the rows below.
    empty_lines = ("\n\n", "\n\r", "\r\r") if "\r" in text else ("\n\n",)
    if any(text.find(empty, max(start - 1, 0), end) >= 0 for empty in empty_lines):
        return False
    tail = list(dialect.reader(_lines(text[end:]), strict=False))
    if any(len(row) > len(grid.headings) for row in tail):
        return False

    crlf = text.endswith("\r\n", 0, start)
    with grid.scratch.open("w", encoding="utf-8", newline="") as file:
        for at in range(start, end, CHUNK_CHARACTERS):
            file.write(text[at : min(at + CHUNK_CHARACTERS, end)])
        writer = csv.writer(file, delimiter=dialect.separator, lineterminator="\r\n" if crlf else "\n")
        writer.writerows(grid.padded(tail))
    short_in_tail = sorted(grid.short_rows)
    grid.short_rows.clear()
    with suppress(duckdb.InvalidInputException):
        grid.read_scratch(dialect.separator, crlf)
        tail_place = grid.count() - len(tail)
        grid.short_rows.update(tail_place + index for index in short_in_tail)
        return True
    return False


def _protect_backslashes(text: str, separator: str) -> str:
    """Double each backslash that escapes nothing, as in a Windows path, so that it is kept."""
    escaped = f'"\\\r\n{separator}'
    return re.sub(r"(?s)\\(.?)", lambda found: found[0] if found[1] in escaped else f"\\{found[0]}", text)


def _refuse_swallowed_rows(grid: Grid, separator: str) -> None:
    """Ask for `quoting` where one row, with its quotes taken as plain text, would be several whole rows."""
    has_break = " OR ".join(f"contains({cell}, chr(10)) OR contains({cell}, chr(13))" for cell in grid.cells)
    suspects = grid.fetch(f"WHERE {has_break} LIMIT 1000")
    for place, row in suspects.items():
        lines = [line.split(separator) for line in re.split("[\r\n]+", separator.join(row))]
        if len(lines) < 2 or any(len(line) < len(row) or filled(line[len(row) :]) for line in lines):
            continue
        # Prose holds commas, so with those the pieces must also have numbers or dates in the same columns.
        typed = [at for at, cell in enumerate(row) if kind(cell) in ("number", "date")]
        fits = all(kind(line[at]) != "text" for line in lines for at in typed)
        if separator in "\t|" or (typed and fits):
            raise DvkitError(
                f"row {grid.number(place)} has a quote that joins {len(lines)} lines, each of which could be "
                "a row. Set quoting to none if quotes are part of the text, or to double if this is one row."
            )


def _lines(text: str) -> Iterator[str]:
    return map(itemgetter(0), LINE.finditer(text))


def _rows(text: str, dialect: CsvDialect, lenient_rows: int) -> Iterator[Row]:
    """The rows of a text. In the first few, such as titles, quotes may stand anywhere."""
    lines = _lines(text)
    titles = dialect.reader(lines, strict=False)
    table = dialect.reader(lines, strict=True)
    line = 0
    try:
        for row in chain(islice(titles, lenient_rows), table):
            yield row
            line = titles.line_num + table.line_num
    except csv.Error as error:
        is_on_last_line = titles.line_num + table.line_num == line + 1 and text[-1] not in "\r\n"
        if "end of data" in str(error) and is_on_last_line:
            cut_off = CUT_OFF.format(f"it stops inside a quote, in line {line + 1}")
            raise DvkitError(f"{cut_off} or, if it is whole, set quoting.") from error
        raise DvkitError(
            f"line {line + 1} has a quote that is not closed where its cell ends, or a cell past the limit "
            f"of {MAX_ROW_BYTES:,} bytes. Set quoting to none if quotes are part of the text, or to "
            'backslash if they are written \\". Otherwise write a quote inside a quoted cell twice ("").'
        ) from error
