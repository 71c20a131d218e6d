"""A temporary CSV file for the rows that may differ."""

from collections.abc import Collection
from pathlib import Path

from dvkit.errors import DvkitError

MIN_BUFFER_BYTES = 2**21


class SpillFile:
    """Lines of both sides, each led by its side's number, for DuckDB to read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.clear()

    def clear(self) -> None:
        self.path.write_bytes(b"")
        self.lines = 0
        self._longest = 0
        self._has_breaks = False

    def add(self, side: int, lines: Collection[bytes]) -> None:
        if not lines:
            return
        prefix = b"%d," % side
        block = prefix + prefix.join(lines)
        try:
            with self.path.open("ab") as file:
                file.write(block)
        except OSError as error:
            raise DvkitError(
                f"The rows that differ cannot be kept in {self.path.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        self.lines += len(lines)
        self._has_breaks |= b"\r" in block or block.count(b"\n") > len(lines)
        self._longest = max(self._longest, max(map(len, lines)))

    def reader(self, fields: int) -> str:
        """What follows FROM: `side`, and the texts `r0`, `r1`..."""
        columns = ", ".join(["side: 'TINYINT'", *(f"r{n}: 'VARCHAR'" for n in range(fields))])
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
