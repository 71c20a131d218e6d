"""What a user can say about a file, and how large it may be."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dvkit.errors import DvkitError

MAX_TEXT_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MAX_WORKBOOK_CELLS = 50_000_000
MAX_ROW_BYTES = 2_000_000
MAX_COLUMNS = 2_000
CUT_OFF = "it seems to be cut off: {}. Get the whole file"
TIME_FORMAT = "[^%]*(?:%(?:-[dmyHIMSj]|[aAbBcdfgHIjmMnpSTxXyYzZ%])[^%]*)+"


@dataclass(frozen=True)
class FileOptions:
    """Settles what a file leaves open. Whatever is None is found from the file."""

    time_format: str | None = None
    """How dates are written, such as `%d/%m/%Y`."""
    decimal: str | None = None
    """The decimal mark, `.` or `,`."""
    header: int | None = None
    """The number of the row with the column names, from 1; 0 if there is none."""
    sheet: str | int | None = None
    """A workbook's sheet, by name or by number from 1."""
    encoding: str | None = None
    """The encoding of a text file, such as `cp1251`."""
    separator: str | None = None
    """The character between cells."""
    quoting: str | None = None
    """How a text file quotes its cells: `double` (RFC 4180), `backslash` or `none`."""
    footer: int | None = None
    """How many filled rows at the end are not data; once given, no totals or notes are sought."""
    text: Sequence[str] = ()
    """Columns to keep exactly as written."""
    optional: Sequence[str] = ()
    """Columns that some files of a glob lack, and that are NULL there."""

    def __post_init__(self) -> None:
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.decimal not in (None, ".", ","):
            raise DvkitError(f"decimal is {self.decimal!r}, but must be '.' or ','.")
        if self.quoting not in (None, "double", "backslash", "none"):
            raise DvkitError(f"quoting is {self.quoting!r}, but must be double, backslash or none.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n\0'):
            raise DvkitError(f"separator is {self.separator!r}, but must be one character, such as ';'.")
        if self.time_format is not None and not re.fullmatch(TIME_FORMAT, self.time_format):
            raise DvkitError(f"time_format is {self.time_format!r}, but must be written like '%d/%m/%Y'.")
        for field, rows in (("header", self.header), ("footer", self.footer)):
            if rows is not None and (not isinstance(rows, int) or not 0 <= rows < 10**9):
                raise DvkitError(f"{field} is {rows!r}, but must be a whole number, 0 or more.")
