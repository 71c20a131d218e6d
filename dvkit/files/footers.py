"""The rows below the header that are not data: empty rows, repeated headers, units, totals and notes."""

import re
from collections.abc import Sequence
from itertools import compress, takewhile

from dvkit.files import numbers
from dvkit.files.grid import Grid
from dvkit.files.layout import Row, filled, kind
from dvkit.files.names import literal
from dvkit.files.totals import doubt, find_totals, label, typed_columns

NOTE = re.compile(
    r"(?i)[#*©]+ |[-=_`]{3}|\(?\d+ (rows?|records?)\b|end of (report|file)|page \d+ *($|[^\w ]|\w+ \d)"
    r"|(source|quelle|notes?|stand|rows|records|(row |record )?count):"
    r"|(report )?(generated|exported|printed|created|erstellt)(:| (on|at|by|from|am|\d))"
)
STAMP = re.compile(r"(?i)[#*] (report )?(generated|exported|printed|created|erstellt)\b")
"""As in `# Exported March 11, 2026`, whose year would be read as an amount."""
ARTICLE = re.compile(r"(?i)(?:[#*]|page)(?!.*(?::$|(?:source|checksum):|\b(?:rows|records|count|as of)\b))")
"""What opens as a note does, but may name something with an amount, as in `* Special offer,40`."""
UNIT = re.compile(
    rf"(?:in )?(?:[kmT]?{numbers.CURRENCY}|%|°[CF]|[mk]?g|t|lbs?|[cmk]?m[²³]?|m?l|kWh?|m?s|min|h|days)"
    r"|pcs|units|\[[^]]+]|\([^)]+\)"
)
SAMPLE_ROWS = 30


def drop_non_data(grid: Grid, footer: int | None) -> None:
    """Delete those rows from the grid. Where a row could be either, raise."""

    def delete(condition: str) -> None:
        grid.connection.execute(f"DELETE FROM {grid.table} WHERE {condition}")

    # In a single column, an empty row is an empty cell.
    if len(grid.cells) > 1:
        for tests in filter(None, _empty_or_header(grid)):
            delete(" AND ".join(tests))
    first = grid.fetch(f"LIMIT {SAMPLE_ROWS}")
    if len(grid.cells) > 1 and first and _opens_with_units(list(first.values())):
        delete(f"rowid = {min(first)}")
        del first[min(first)]
    if footer is not None:
        delete(f"rowid IN (SELECT rowid FROM {grid.table} ORDER BY 1 DESC LIMIT {footer:d})")
        return
    sample = [row for row in first.values() if not label(row)]
    sample = [row for row in sample if len(filled(row)) > 1] or sample
    last = grid.fetch(f"ORDER BY rowid DESC LIMIT {SAMPLE_ROWS}")
    unwanted = _notes(last, typed_columns(sample, len(grid.cells)))
    if above_notes := {place: row for place, row in last.items() if place not in unwanted}:
        unwanted |= find_totals(grid, sample, above_notes, unwanted)
    if unwanted:
        delete(f"rowid IN (SELECT unnest({sorted(unwanted)}))")


def _empty_or_header(grid: Grid) -> tuple[list[str], list[str]]:
    """The SQL tests that each such row meets. The first test of each pair only saves time."""
    empty = [f"coalesce({cell} < '!' AND trim({cell}, ' \t') = '', true)" for cell in grid.cells]
    headings = zip(grid.cells, map(str.strip, grid.headings), strict=True)
    repeats = [
        f"contains({cell}, {literal(name)}) AND trim({cell}, ' \ufeff') = {literal(name)}"
        for cell, name in headings
        if name
    ]
    return empty, repeats


def _opens_with_units(rows: Sequence[Row]) -> bool:
    """Whether the first row holds nothing but units such as `kg`, each over a column of numbers or dates."""
    words = {at: cell for at, cell in enumerate(rows[0]) if not re.fullmatch(numbers.MISSING, cell)}
    if not words or not all(UNIT.fullmatch(cell) and kind(cell) == "text" for cell in words.values()):
        return False
    typed = typed_columns(rows[1:], len(rows[0]))
    return all(typed[at] for at in words)


def _notes(last: dict[int, Row], typed: Sequence[bool]) -> set[int]:
    """The closing rows that hold a remark and little else."""
    notes = _closing_block(last)
    for place, row in last.items():
        if place in notes:
            continue
        first, rest = row[0], filled(row[1:])
        if notes and not first and not rest:
            notes.add(place)
            continue
        if kind(first) != "text" or (len(row) == 1 and not typed[0]):
            break
        is_sentence = typed[0] and len(row) > 1 and not rest and re.search(r"[^\W\d]{2}:? \S", first)
        is_short = not rest or (len(rest) == 1 and (len(row) > 2 or first.endswith(":")))
        if not (is_sentence or (is_short and NOTE.match(first))):
            stands_apart = place - 1 not in last and place > min(last)
            is_split_at_a_comma = len(rest) == 1 and STAMP.match(first)
            if is_split_at_a_comma or (stands_apart and not rest and not label(row)):
                raise doubt(row, "a closing note")
            break
        has_an_amount = "number" in map(kind, compress(row, typed))
        may_be_data = has_an_amount and ARTICLE.match(first) and not STAMP.match(first)
        if rest and not typed[0] and (may_be_data or re.match(r"[#*] \d", first)):
            raise doubt(row, "a closing note")
        notes.add(place)
    return notes


def _closing_block(last: dict[int, Row]) -> set[int]:
    """Lines of text below an empty row, of which one before the last is plainly a note."""
    lines = dict(takewhile(lambda each: each[1][1:] and not filled(each[1][1:]), last.items()))
    stands_apart = lines and min(last) < min(lines) and min(lines) - 1 not in last
    return (
        set(lines) if stands_apart and any(NOTE.match(row[0]) for row in list(lines.values())[1:]) else set()
    )
