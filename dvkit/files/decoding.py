"""From a file's bytes to its text."""

import gzip
import zlib
from pathlib import Path

from dvkit.errors import DvkitError
from dvkit.files.options import CUT_OFF, MOST_TEXT_BYTES

READ = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "cp1254", "cp1257"]
# In a table of mostly figures, one of these scripts is too easily taken for another.
ONLY_IF_NAMED = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"]
# A lone Muñoz or £5 fits several encodings about equally, and then the commonest must win.
HEAD_START = {"cp1252": 0.015}


def read_text(path: Path, encoding: str | None) -> str:
    """A text file's content, unpacked if it is a `.gz`."""
    content = _content(path)
    encoding = encoding or likely_encoding(content)
    try:
        text = content.decode(encoding)
    except (UnicodeError, LookupError) as error:
        if getattr(error, "reason", "") in ("unexpected end of data", "truncated data"):
            raise DvkitError(CUT_OFF.format("it stops in the middle of a character") + ".") from error
        raise DvkitError(
            f"it cannot be read as {encoding} ({error}). If it is text, set encoding."
        ) from error
    if "\0" in text:
        raise DvkitError("it holds NUL bytes. Remove them or, if it is UTF-16, set encoding to utf-16-le.")
    return text.lstrip("\ufeff").rstrip("\x1a")


def likely_encoding(content: bytes) -> str:
    """The encoding that chardet finds, or an error where that is not to be trusted."""
    if content.isascii():  # This only saves loading its models.
        return "ascii"
    from chardet import detect_all

    guesses = detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content),
        compat_names=False,
        include_encodings=READ + ONLY_IF_NAMED,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] + HEAD_START.get(guess["encoding"] or "", 0))
    if (encoding := best["encoding"] or "utf-8") not in READ:
        raise DvkitError(f"it is not in Unicode, and seems to be in {encoding}. Please set encoding.")
    return encoding


def _content(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            fits = path.stat().st_size <= MOST_TEXT_BYTES
            if fits and len(content := file.read(MOST_TEXT_BYTES + 1)) <= MOST_TEXT_BYTES:
                return content
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DvkitError(f"it is not a whole gzip file ({error}).") from error
    raise DvkitError(f"it is past the limit of {MOST_TEXT_BYTES:,} bytes of text. Save it as Parquet.")
