"""The first and last rows of a file, and how one row differs in shape from the others."""

import re
from collections.abc import Set

from dvkit.tables.files import numbers
from dvkit.tables.files.grid import Grid
from dvkit.tables.files.layout import Row, filled, kind

END_ROWS = 200
"""How many rows are taken from each end."""


def is_missing(cell: str) -> bool:
    return bool(re.fullmatch(numbers.MISSING, cell))


def is_word(cell: str) -> bool:
    """Whether the cell is text, other than a missing value or a code such as `C536379`."""
    is_code = " " not in cell and any(map(str.isdigit, cell))
    return kind(cell) == "text" and not is_code and not is_missing(cell)


def opening(row: Row) -> int:
    """The position of the row's first filled cell."""
    return next((at for at, cell in enumerate(row) if cell), 0)


def is_lone_text(row: Row) -> bool:
    return [kind(cell) for cell in filled(row)] == ["text"]


class RowSample:
    """Rows by their place. Methods take `others`, the places of further rows that may not be data."""

    def __init__(self, grid: Grid, empty_rows: Set[int]) -> None:
        count = grid.count()
        self.head = grid.fetch(f"LIMIT {END_ROWS}")
        # No row's place is below its index, so the filter keeps the last rows and spares sorting the rest.
        tail = grid.fetch(f"WHERE rowid >= {count - END_ROWS} ORDER BY rowid DESC LIMIT {END_ROWS}")
        self.tail = dict(sorted(tail.items()))
        self.rows = self.head | self.tail
        self.is_whole = len(self.rows) == count
        self._count = count
        self._short_rows = grid.short_rows
        self._below_empty = {place + 1 for place in empty_rows} & self.rows.keys()
        self._empty_rows = empty_rows

        # For each column, the places of its cells of each sort. A line of text says nothing about columns.
        self._empty: list[set[int]] = [set() for _ in grid.cells]
        self._text: list[set[int]] = [set() for _ in grid.cells]
        self._values: list[set[int]] = [set() for _ in grid.cells]
        figures = set()
        for place, row in self.rows.items():
            if is_lone_text(row):
                continue
            for at, cell in enumerate(row):
                if not cell:
                    self._empty[at].add(place)
                elif kind(cell) != "text":
                    self._values[at].add(place)
                elif not is_missing(cell):
                    self._text[at].add(place)
                if kind(cell) == "number":
                    figures.add(at)
        self.number_columns = sorted(figures)

    def rows_above(self, place: int) -> int:
        """How many rows stand above one of the last rows."""
        return self._count - sum(other >= place for other in self.tail)

    def is_typed(self, at: int, others: Set[int]) -> bool:
        """Whether the column holds numbers or dates, and no text."""
        return self._text[at] <= others and not self._values[at] <= others

    def opens_with_misfit(self, row: Row, others: Set[int]) -> bool:
        """Whether the row opens with a word in a column of numbers or dates."""
        at = opening(row)
        return is_word(row[at]) and self.is_typed(at, others)

    def has_misfit(self, row: Row, others: Set[int]) -> bool:
        """Whether any of the row's cells is such a word."""
        return any(is_word(cell) and self.is_typed(at, others) for at, cell in enumerate(row))

    def has_gap(self, row: Row, others: Set[int]) -> bool:
        """Whether the row leaves a cell empty that all the data fill."""
        return any(not cell and self._empty[at] <= others for at, cell in enumerate(row))

    def is_short(self, place: int, others: Set[int]) -> bool:
        """Whether the row lacks separators, while all the data have theirs."""
        return place in self._short_rows and self._short_rows <= others

    def is_set_apart(self, place: int) -> bool:
        """Whether an empty row stands above it, in a file where most rows have none."""
        is_double_spaced = len(self._below_empty) > max(1, len(self.rows) * 0.6 - 1)
        return place - 1 in self._empty_rows and not is_double_spaced
