"""Where a suite's history is."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from dvkit.redaction import redact, remember_secrets_in

_SQLITE_FILE = re.compile(r"sqlite(?:\+pysqlite)?:///(?!:memory:)([^?]+).*")


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    file: Path | None

    @classmethod
    def of(cls, given: str, folder: Path) -> "Address":
        """A URL, or the path of a SQLite file, which starts at `folder`."""
        remember_secrets_in(given)
        match = _SQLITE_FILE.fullmatch(given)
        if "://" in given and not match:
            return cls(given, None)
        return cls(given, (folder / Path(match[1] if match else given).expanduser()).absolute())

    def __str__(self) -> str:
        return str(self.file) if self.file else redact(self.url.partition("?")[0])
