"""Matches the lines of two streams in bounded memory. Equal lines cancel, and the others are spilled."""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest

from dvkit.query.compare.comparison import SIDES, SOURCE, TARGET, Comparison
from dvkit.query.compare.spill_file import Spill

# What is held in memory for each side.
MAX_WAITING_LINES = 100_000
MAX_WAITING_BYTES = 2**24
FIELD = rb'(?:(?:"[^"]*")+|[^,]*),'
# Stands for the lines of a side that has ended. No real line is empty.
ENDED = b""


class LineMatcher:
    """Copies of a table mostly store their rows in one order, so a line first meets the one beside it.

    If their keys differ, both wait for a partner. A side whose line finds one waiting is behind, and reads on
    alone, which brings the sides back into step after an insert or a delete.
    """

    def __init__(self, comparison: Comparison, spill: Spill) -> None:
        self.spill = spill
        self._key_of = _key_reader(comparison)
        self._waiting: list[dict[bytes, bytes]] = [{}, {}]
        """Each side's lines by their keys."""
        self._displaced: list[list[bytes]] = [[], []]
        """Lines that stopped waiting, since another came with their key."""
        self._pairs: list[bytes] = []

    def match(self, source: Iterator[bytes], target: Iterator[bytes]) -> None:
        """Read both to their ends. They must call `make_room` every so often."""
        key_of = self._key_of
        for source_line, target_line in zip_longest(source, target, fillvalue=ENDED):
            if source_line == target_line:
                continue
            key = key_of(source_line)
            if key and target_line.startswith(key):
                self._meet(key, source_line, target_line)
            else:
                self._catch_up(source, target, source_line, target_line)
        self._spill(max_waiting=0)

    def _catch_up(
        self, source: Iterator[bytes], target: Iterator[bytes], source_line: bytes, target_line: bytes
    ) -> None:
        source_key = self._key_of(source_line)
        while source_key in self._waiting[TARGET]:
            self._meet(source_key, source_line, self._waiting[TARGET].pop(source_key))
            source_line = next(source, ENDED)
            source_key = self._key_of(source_line)
        target_key = self._key_of(target_line)
        while target_key in self._waiting[SOURCE]:
            self._meet(target_key, self._waiting[SOURCE].pop(target_key), target_line)
            target_line = next(target, ENDED)
            target_key = self._key_of(target_line)
        if source_key == target_key:
            self._meet(source_key, source_line, target_line)
        else:
            self._wait(SOURCE, source_key, source_line)
            self._wait(TARGET, target_key, target_line)

    def _meet(self, key: bytes, source_line: bytes, target_line: bytes) -> None:
        if source_line != target_line:
            self._pairs.append(b"%b,%b" % (source_line[:-1], target_line[len(key) :]))

    def _wait(self, side: int, key: bytes, line: bytes) -> None:
        waiting = self._waiting[side]
        if key in waiting:
            self._displaced[side].append(waiting[key])
        if line != ENDED:
            waiting[key] = line

    def make_room(self, line_bytes: int) -> None:
        """Spill what no longer waits, and the waiting lines too if they are many for their usual length."""
        self._spill(min(MAX_WAITING_LINES, MAX_WAITING_BYTES // line_bytes))

    def _spill(self, max_waiting: int) -> None:
        self.spill.pairs.add(self._pairs)
        self._pairs.clear()
        for side in SIDES:
            self.spill.add(side, self._displaced[side])
            self._displaced[side].clear()
            if len(self._waiting[side]) > max_waiting:
                self.spill.add(side, self._waiting[side].values())
                self._waiting[side].clear()


def _key_reader(comparison: Comparison) -> Callable[[bytes], bytes]:
    """What gives the start of a line up to its first value; or all of it, where that is no sure key."""
    is_read_alike = all(
        pair.is_exact and pair.canonical("text", SOURCE) == pair.canonical("text", TARGET)
        for pair in comparison.key
    )
    if not (comparison.key and comparison.values and is_read_alike):
        return bytes
    match = re.compile(FIELD * len(comparison.key)).match

    def key_of(line: bytes) -> bytes:
        found = match(line)
        return found[0] if found else line

    return key_of
