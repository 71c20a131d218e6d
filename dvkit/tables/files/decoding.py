"""From a file's bytes to its text."""

from __future__ import annotations

import codecs
import gzip
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError
from dvkit.tables.files.options import MAX_TEXT_BYTES

if TYPE_CHECKING:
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
            fits = path.stat().st_size <= MAX_TEXT_BYTES
            if fits and len(content := file.read(MAX_TEXT_BYTES + 1)) <= MAX_TEXT_BYTES:
                return content
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DvkitError(f"it is not a whole gzip file ({error}).") from error
    raise DvkitError(f"it is past the limit of {MAX_TEXT_BYTES:,} bytes of text. Save it as Parquet.")
