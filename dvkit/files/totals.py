"""Tells rows of totals from data, by their label, their place and whether they add up."""

import re
from collections.abc import Sequence
from math import isclose

from dvkit.errors import DvkitError
from dvkit.files import numbers
from dvkit.files.grid import Grid
from dvkit.files.layout import Row, filled, kind
from dvkit.files.names import literal

_TOTAL_WORD = (
    "(?:(?:grand|sub)[- ]?)?total(?:s|e|es|t)?|totaal|sum|summa|suma|somme|(?:gesamt|zwischen|end)?summe"
    "|(?:ins)?gesamt(?:ergebnis)?|ergebnis|razem|итого|合计|合計|总计"
)
TOTAL = f"(?i)[ *]*(?:(?:{_TOTAL_WORD})(?:[ :*(].*)?|.* (?:{_TOTAL_WORD})[ :*]*)"
# These label a total only in a last row that adds up.
VAGUE = re.compile(r"(?i)(all|overall|(overall )?result|[*])?")
STARS = "[*]{1,4}"
LABEL_COLUMNS = 4
DIGITS_BEYOND_CHANCE = 3
FEW_FIGURES = 5


def find_totals(grid: Grid, sample: Sequence[Row], last: dict[int, Row], notes: set[int]) -> set[int]:
    """The places of the totals, given some rows of data and the last rows above the notes."""
    end = max(last)
    if starred := _starred_totals(grid, last[end], end, notes):
        return starred
    # What starts and ends with a digit is no label, and is spared the slower pattern.
    has_label = (
        f"CASE WHEN {cell} BETWEEN '0' AND ':' AND {cell}[-1] BETWEEN '0' AND '9' THEN false "
        f"ELSE regexp_full_match({cell}, {literal(TOTAL)}) END"
        for cell in grid.cells[:LABEL_COLUMNS]
    )
    candidates = grid.fetch(f"WHERE rowid <= {end} AND ({' OR '.join(has_label)})") | last
    labelled = {place: row for place, row in candidates.items() if label(row)}
    typed = typed_columns(sample, len(grid.cells))
    totals = {place for place, row in labelled.items() if _cannot_be_data(row, typed)}

    def has_gaps(row: Row) -> bool:
        return any(
            not cell and all(each[at] for each in sample if each != row) for at, cell in enumerate(row)
        )

    # A row that names something else as well, such as a city beside the firm Total, is data.
    suspects = {
        place: row
        for place, row in labelled.items()
        if place not in totals and (place == end or list(map(kind, row)).count("text") == 1)
    }
    opening, *figures = last[end]
    if (
        not labelled
        and VAGUE.fullmatch(opening)
        and (opening or has_gaps(last[end]))
        and _only_numbers(figures)
    ):
        suspects[end] = last[end]
    columns = _adding_up(grid, suspects, notes | totals, end)
    sums = set(columns)
    if sums == suspects.keys() == {end} and not _is_bare(label(last[end])):
        adding = [_digits(last, at) for at in columns[end]]
        may_be_a_twin = all(map(_is_a_repeat, adding)) and not (labelled and has_gaps(last[end]))
        if may_be_a_twin or not (labelled or _is_beyond_chance(adding)):
            raise doubt(last[end], "a total, since the rows above add up to it")
    if len(sums) * 2 < len(suspects):  # chance, as when the firm Total is on many rows
        sums &= {end}
    if len(sums) == 1 and end not in sums | totals:
        (place,) = sums
        if not (_is_bare(label(suspects[place])) or columns[place][1:]):
            raise doubt(suspects[place], "the only subtotal, since the rows above add up to it")
    summed = {label(suspects[place]) for place in sums - {end}}
    kept = {label(row) for place, row in suspects.items() if place not in sums and place != end}
    for place in suspects.keys() - sums:
        row = suspects[place]
        if (words := label(row)) and (figures := filled(row[row.index(words) + 1 :])):
            looks_so = has_gaps(row) or (_is_bare(words) and _only_numbers(figures))
            if words in summed or (place == end and words not in kept and looks_so):
                raise doubt(row, "a total, though the rows above do not add up to it")
    totals |= sums
    final = max(totals, default=0)
    if 0 < final < end <= final + 3 and _is_bare(label(labelled.get(final, []))):
        raise doubt(last[end], "a summary, since it follows the total")
    return totals


def _starred_totals(grid: Grid, row: Row, end: int, notes: set[int]) -> set[int]:
    """Some lists mark subtotals with `*`, and close with more stars and the sum of all other rows."""
    if not (re.fullmatch(STARS, row[0]) and row[0] != "*"):
        return set()
    starred = set(grid.fetch(f"WHERE regexp_full_match(trim({grid.cells[0]}), {literal(STARS)})"))
    return starred if _adding_up(grid, {end: row}, notes | starred, end) else set()


def typed_columns(sample: Sequence[Row], width: int) -> list[bool]:
    """For each column, whether it holds numbers or dates, so that words are out of place."""
    kinds = ([kind(row[at]) for row in sample if row[at]] for at in range(width))
    return [each.count("text") * 2 < len(each) for each in kinds]


def doubt(row: Row, what: str) -> DvkitError:
    return DvkitError(
        f"the row {' | '.join(filled(row))[:100]!r} could be data or {what}. "
        "Set footer to the number of rows at the end that are not data, or to 0 to keep every row."
    )


def label(row: Row) -> str:
    """The cell that calls the row a total, if any."""
    return next((cell for cell in row if re.fullmatch(TOTAL, cell)), "")


def _is_bare(words: str) -> bool:
    return bool(re.fullmatch(rf"(?i)\W*(?:{_TOTAL_WORD})\W*", words))


def _only_numbers(row: Row) -> bool:
    return all(kind(cell) == "number" for cell in filled(row))


def _digits(rows: dict[int, Row], at: int) -> list[str]:
    """A column's figures but for the zeros, each as the digits that tell."""
    return filled([re.sub(r"[.,]00?\b|\D", "", row[at]).lstrip("0") for row in rows.values()])


def _is_a_repeat(figures: Sequence[str]) -> bool:
    return len(figures) == 2 and figures[0] == figures[1]


def _is_beyond_chance(columns: Sequence[Sequence[str]]) -> bool:
    """Whether the figures are too many or too long to add up by chance, as 1, 1, 1 and 3 do."""
    summed = sum(len(figures) - 1 for figures in columns)
    digits = sum(max(map(len, figures), default=0) for figures in columns)
    return summed > FEW_FIGURES or digits >= DIGITS_BEYOND_CHANCE


def _cannot_be_data(row: Row, typed: Sequence[bool]) -> bool:
    first, *rest = filled(row)
    return first == label(row) and (
        typed[row.index(first)] or (len(row) > 1 and not rest and _is_bare(first))
    )


def _adding_up(grid: Grid, suspects: dict[int, Row], others: set[int], end: int) -> dict[int, list[int]]:
    """The suspects in which at least half the numbers are sums, each with the columns of those.

    A sum is of all rows, of those above, or of a section.
    """
    votes: dict[int, dict[int, bool]] = {place: {} for place in suspects}
    for at, cell in enumerate(grid.cells):
        figures = {
            place for place, row in suspects.items() if kind(row[at]) == "number" and not label(row[at:])
        }
        for mark in ",." if grid.usual_mark == "," else ".,":
            if all(votes[place].get(at) for place in figures):
                break
            *running, (_, _, *whole) = _running_sums(
                grid, numbers.plain(cell, mark), suspects.keys() | others
            )
            above = (0.0, 0)
            for place, value, total, rows in running:
                if value and place in figures:
                    # Few rows add up by chance, as 10, 20 and 30 do.
                    if words := label(suspects[place]):
                        fewest = 1 if len(suspects) > 1 or (place == end and _is_bare(words)) else 2
                    else:
                        fewest = 3 if value.is_integer() else 2
                    spans = [(total, rows) if rows else whole, (total - above[0], rows - above[1])]
                    adds_up = any(count >= fewest and isclose(value, amount) for amount, count in spans)
                    votes[place][at] = votes[place].get(at) or adds_up
                above = (total, rows)
    sums = {place: list(filter(each.get, each)) for place, each in votes.items()}
    return {place: found for place, found in sums.items() if found and len(found) * 2 >= len(votes[place])}


def _running_sums(grid: Grid, number: str, marked: set[int]) -> list[tuple[int, float, float, int]]:
    """For each marked row and for the end: place, value, and the sum and count of unmarked rows above."""
    return grid.connection.execute(
        "SELECT place, value, sum(value * (NOT marked)::INT) OVER above, count_if(NOT marked) OVER above "
        f"FROM (SELECT rowid AS place, rowid IN (SELECT unnest({sorted(marked)})) AS marked, "
        f"coalesce(try_cast({number} AS DOUBLE), 0) AS value FROM {grid.table} "
        f"UNION ALL SELECT {2**62}, true, 0) "
        "WINDOW above AS (ORDER BY place ROWS UNBOUNDED PRECEDING) QUALIFY marked ORDER BY place"
    ).fetchall()
