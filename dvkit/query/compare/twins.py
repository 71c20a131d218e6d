"""Cancels the equal lines of two streams, in bounded memory, and spills the others."""

from collections.abc import Iterator
from itertools import zip_longest

from dvkit.query.compare.comparison import SIDES, SOURCE, TARGET
from dvkit.query.compare.spill_file import SpillFile

# What is held in memory for each side.
MAX_WAITING_LINES = 100_000
MAX_WAITING_BYTES = 2**24


class TwinFinder:
    """Copies of a table mostly store their rows in one order, so a line first meets the one beside it.

    If they differ, both wait for a twin. A side whose line finds one waiting is behind, and reads on alone,
    which brings the sides back into step after an insert or a delete.
    """

    def __init__(self, spill: SpillFile) -> None:
        self.spill = spill
        # Unlike sets, dictionaries keep the lines in order, which makes them far quicker to spill.
        self._waiting: list[dict[bytes, None]] = [{}, {}]
        # Further copies of a line that is waiting.
        self._repeats: list[list[bytes]] = [[], []]

    @property
    def unmatched(self) -> int:
        """How many lines have found no twin so far."""
        return self.spill.lines + sum(map(self._held, SIDES))

    def cancel(self, source: Iterator[bytes], target: Iterator[bytes]) -> None:
        """Read both to their ends. They must call `make_room` every so often."""
        source_waiting, target_waiting = self._waiting
        # No line is empty, so an empty one says that a side has ended.
        for source_line, target_line in zip_longest(source, target, fillvalue=b""):
            if source_line == target_line:
                continue
            while source_line in target_waiting:
                del target_waiting[source_line]
                source_line = next(source, b"")
            while target_line in source_waiting:
                del source_waiting[target_line]
                target_line = next(target, b"")
            if source_line != target_line:
                self._hold(SOURCE, source_line)
                self._hold(TARGET, target_line)
        for side in SIDES:
            self._spill(side)

    def make_room(self, line_bytes: int) -> None:
        """Spill a side that holds too many lines of this usual length."""
        for side in SIDES:
            if self._held(side) > min(MAX_WAITING_LINES, MAX_WAITING_BYTES // line_bytes):
                self._spill(side)

    def _hold(self, side: int, line: bytes) -> None:
        waiting = self._waiting[side]
        if line in waiting:
            self._repeats[side].append(line)
        elif line:
            waiting[line] = None

    def _held(self, side: int) -> int:
        return len(self._waiting[side]) + len(self._repeats[side])

    def _spill(self, side: int) -> None:
        for lines in (self._waiting[side], self._repeats[side]):
            self.spill.add(side, lines)
            lines.clear()
