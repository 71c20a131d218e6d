"""From a file's bytes to its text."""

from __future__ import annotations

import gzip
import re
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError
from dvkit.files.options import MOST_TEXT_BYTES

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# In order of trust. Given a free choice, detection takes some Western files for Baltic, Turkish or Urdu.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# What Western words never hold: four accented letters in a row, Japanese pairs, or a letter in UTF-8.
NOT_WESTERN = re.compile(
    rb"[\xa1-\xff]{4}|(?:[\x81-\x84\x86-\x90\x98-\x9f][\x40-\xfc]){3}|[a-z]\xc3[\x80-\xbf]|\xc3[\x80-\xbf][a-z]"
)


def read_text(path: Path, encoding: str | None) -> str:
    """A text file's content, unpacked if it is a `.gz`."""
    content = _content(path)
    text: str | None
    if encoding:
        try:
            text = content.decode(encoding)
        except (UnicodeError, LookupError) as error:
            raise DvkitError(f"it cannot be read with encoding {encoding} ({error}).") from error
    else:
        reading = likely_reading(content)
        is_foreign = reading and "utf" not in reading.encoding and NOT_WESTERN.search(content)
        text = str(reading) if reading and not is_foreign else None
    if text is None or "\0" in text:
        raise DvkitError(
            "it is not in UTF-8, UTF-16 or Windows-1252, or holds NUL bytes, or was cut off inside a "
            "character. If it is whole text, set encoding."
        )
    return text.lstrip("\ufeff").rstrip("\x1a")


def likely_reading(content: bytes) -> CharsetMatch | None:
    """The text in the most trusted encoding that fits."""
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    return next((each for name in ENCODINGS for each in readings if name in each.could_be_from_charset), None)


def _content(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            fits = path.stat().st_size <= MOST_TEXT_BYTES
            if fits and len(content := file.read(MOST_TEXT_BYTES + 1)) <= MOST_TEXT_BYTES:
                return content
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DvkitError(f"it is not a whole gzip file ({error}).") from error
    raise DvkitError(f"it is past the limit of {MOST_TEXT_BYTES:,} bytes of text. Save it as Parquet.")
