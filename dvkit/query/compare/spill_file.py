"""Temporary CSV files for the rows that may differ."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from tempfile import gettempdir

from dvkit.atomic_files import scratch_folder
from dvkit.errors import DvkitError

MIN_BUFFER_BYTES = 2**21


class Spill:
    """The rows that may differ."""

    def __init__(self) -> None:
        self.singles = SpillFile()
        """Lines of either side, each led by its side's number."""
        self.pairs = SpillFile()
        """Lines of the source, each followed by the values of a target's line with the same key."""

    @property
    def lines(self) -> int:
        return self.singles.lines + 2 * self.pairs.lines

    def add(self, side: int, lines: Collection[bytes]) -> None:
        self.singles.add(lines, prefix=b"%d," % side)

    def clear(self) -> None:
        self.singles.clear()
        self.pairs.clear()


class SpillFile:
    """Lines of CSV for DuckDB to read."""

    def __init__(self) -> None:
        self.lines = 0
        self.size = 0
        """In bytes."""
        self._longest = 0
        self._has_breaks = False

    @cached_property
    def path(self) -> Path:
        """Made when first needed, which for equal tables is never."""
        path = scratch_folder(self) / "lines.csv"
        path.touch()
        return path

    def clear(self) -> None:
        if self.lines:
            self.path.write_bytes(b"")
        self.lines = 0
        self.size = 0

    def add(self, lines: Collection[bytes], prefix: bytes = b"") -> None:
        if not lines:
            return
        block = prefix + prefix.join(lines)
        try:
            with self.path.open("ab") as file:
                file.write(block)
        except OSError as error:
            raise DvkitError(
                f"The rows that differ cannot be kept in {gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        self.lines += len(lines)
        self.size += len(block)
        self._has_breaks |= b"\r" in block or block.count(b"\n") > len(lines)
        self._longest = max(self._longest, max(map(len, lines)))

    def reader(self, fields: int, with_side: bool = False) -> str:
        """What follows FROM: perhaps `side`, and the texts `r0`, `r1`..."""
        side = ["side: 'TINYINT'"] if with_side else []
        columns = ", ".join([*side, *(f"r{n}: 'VARCHAR'" for n in range(fields))])
        longest = max(MIN_BUFFER_BYTES, 2 * self._longest)
        # Threads that start in mid-file must guess where rows begin, if values hold line breaks.
        return (
            f"read_csv({quoted(self.path)}, columns = {{{columns}}}, auto_detect = false, header = false, "
            "delim = ',', quote = '\"', escape = '\"', new_line = '\\n', allow_quoted_nulls = false, "
            f"max_line_size = {longest}, buffer_size = {2 * longest}, "
            f"parallel = {not self._has_breaks}, hive_partitioning = false)"
        )


def quoted(text: object) -> str:
    """A string literal for DuckDB."""
    return "'" + str(text).replace("'", "''") + "'"
