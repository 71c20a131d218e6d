"""The rows below the header that are not data.

A row is left out only on evidence from the file's structure or arithmetic, whatever its language. Where
it could be data, the error asks for the field that settles it. The grid records each row that is left out.
"""

import re
from collections.abc import Sequence, Set
from itertools import takewhile

from dvkit.errors import DvkitError
from dvkit.tables.files.grid import Grid
from dvkit.tables.files.layout import Row, filled, is_ruled_line, joined, kind
from dvkit.tables.files.names import literal
from dvkit.tables.files.options import CUT_OFF
from dvkit.tables.files.sample import RowSample, is_lone_text, is_missing, is_word, opening
from dvkit.tables.files.totals import TOTAL_LABEL, find_totals

MAX_TEXT_LINES = 10_000
MAX_CLOSING_ROWS = 30
PROSE_PATTERNS = (r"^[^\w\s\"']", r":(\s|$)|\uff1a")
"""How remarks are punctuated: with a sign in front, as in `# x`, `* x` and `(x)`, or with a colon."""


def leave_out_non_data(grid: Grid, footer: int | None) -> None:
    """Delete those rows from the grid. With `footer`, the user has said which are totals and notes."""
    is_list = len(grid.cells) == 1
    is_blank = " AND ".join(
        f"coalesce({cell} < '!' AND trim({cell}, ' \t') = '', true)" for cell in grid.cells
    )
    # In a list of one column, an empty row is a missing value.
    empty_rows = set(grid.fetch(f"WHERE {is_blank}") if is_list else grid.delete(is_blank))
    _leave_out_ruled_lines(grid)
    if not is_list:
        _leave_out_repeated_headers(grid, empty_rows, may_ask=footer is None)
    if footer != 0 and not is_list:
        _leave_out_units(grid, RowSample(grid, empty_rows), may_ask=footer is None)

    if footer is None:
        _leave_out_totals_and_notes(grid, empty_rows)
    else:
        closing = grid.fetch(f"WHERE NOT ({is_blank}) ORDER BY rowid DESC LIMIT {footer:d}")
        grid.leave_out(closing, "the footer")
    if is_list and grid.left_out:
        _drop_empty_rows_above_footer(grid, is_blank)


def _drop_empty_rows_above_footer(grid: Grid, is_blank: str) -> None:
    last_value = max(grid.fetch(f"WHERE NOT ({is_blank}) ORDER BY rowid DESC LIMIT 1"), default=-1)
    if max(grid.left_out).number > grid.number(last_value):
        grid.delete(f"rowid > {last_value}")


def _question(grid: Grid, place: int, what: str) -> DvkitError:
    shown = joined(grid.fetch(f"WHERE rowid = {place}")[place])[:100]
    return DvkitError(
        f"row {grid.number(place)} ({shown!r}) could be data or {what}. Set footer to the number of filled "
        "rows at the end that are not data, or to 0 to keep every row. Higher up, remove such a row."
    )


def _leave_out_ruled_lines(grid: Grid) -> None:
    """Lines of dashes: directly under the header, or drawn across the table."""
    first = grid.fetch("WHERE rowid = 0")
    underlines = ["-" * len(heading.strip()) for heading in grid.headings]
    if "--" not in underlines:
        underlines = []  # Longer ones are found anyway, and single dashes are missing values.
    lines = {place: row for place, row in first.items() if is_ruled_line(row) or row == underlines}
    if len(grid.cells) > 1:
        drawn = " AND ".join(f"trim({cell}, ' -=_+:') = ''" for cell in grid.cells)
        candidates = grid.fetch(
            f"WHERE (prefix(c0, '--') OR prefix(c0, '==') OR prefix(c0, '__')) AND ({drawn}) IS NOT false"
        )
        lines |= {place: row for place, row in candidates.items() if is_ruled_line(row)}
    grid.leave_out(lines, "a ruled line")


def _leave_out_repeated_headers(grid: Grid, empty_rows: Set[int], may_ask: bool) -> None:
    """The header where it is repeated, in any letter case, and the titles above it."""
    names = [f"lower({literal(heading.strip())})" for heading in grid.headings]
    # The first test of each pair only saves time.
    tests = [
        f"contains(lower({cell}), {name}) AND lower(trim({cell}, ' \ufeff')) = {name}"
        for cell, name, heading in zip(grid.cells, names, grid.headings, strict=True)
        if heading.strip()
    ]
    headers = grid.fetch(f"WHERE {' AND '.join(tests)}") if tests else {}
    if not headers:
        return
    grid.leave_out(headers, "the header again")

    reach = 2 * len(grid.titles) + 3
    near_headers = {place - distance for place in headers for distance in range(1, reach + 1)}
    rows = grid.fetch(f"WHERE rowid IN (SELECT unnest({sorted(near_headers)}))")
    titles: dict[int, Row] = {}
    for header in headers:
        places = range(header - 1, max(header - reach - 1, -1), -1)
        in_block = takewhile(lambda place: place not in headers, places)
        above = {place: rows[place] for place in in_block if place in rows}
        block = dict(takewhile(lambda each: _is_like_a_title(grid, each[1]), above.items()))
        if grid.titles:
            # Each block has as many titles as the first. Any further line is judged as a note.
            titles |= dict(list(block.items())[: len(grid.titles)])
        elif block and min(block) - 1 in empty_rows:
            titles |= block
        elif block and may_ask:
            raise _question(grid, max(block), "the title of the next block")
    grid.leave_out(titles, "a title")


def _is_like_a_title(grid: Grid, row: Row) -> bool:
    """Whether the row is a line of text, or is like a row above the first header and narrower than that."""
    kinds = [kind(cell) for cell in filled(row)]
    is_like_the_first = any(kinds == [kind(cell) for cell in filled(title)] for title in grid.titles)
    return is_lone_text(row) or (is_like_the_first and len(kinds) < len(filled(grid.headings)))


def _leave_out_units(grid: Grid, sample: RowSample, may_ask: bool) -> None:
    """A first row with nothing but words over the columns of numbers and dates, such as `kg` and `EUR`."""
    for place, row in list(sample.rows.items())[:1]:
        cells = {at: cell for at, cell in enumerate(row) if not is_missing(cell)}
        if not cells or any(kind(cell) != "text" for cell in cells.values()):
            return
        misfits = [at for at in cells if sample.is_typed(at, {place})]
        if len(misfits) == len(cells) and cells.keys() != {0}:
            grid.leave_out({place: row}, "units or headings")
        elif len(misfits) > 1 and may_ask:
            number = grid.number(place)
            raise DvkitError(
                f"row {number} could be data or a second row of headings. Set header to {number} to take "
                "the column names from it, or footer to 0 to keep it as data."
            )


def _leave_out_totals_and_notes(grid: Grid, empty_rows: Set[int]) -> None:
    sample = RowSample(grid, empty_rows)
    if not sample.rows:
        return
    totals = find_totals(grid, sample)
    notes = _find_notes(grid, sample, totals.rows.keys())
    if totals.rows and not totals.are_certain:
        raise _question_about_end(grid, sample, max(totals.rows), "a summary, such as a total")
    _refuse_second_table(grid, sample, notes.keys() | totals.rows.keys())

    # A closing note or a total shows that the file is whole.
    last = max(sample.rows)
    is_last_kept = last not in notes and last not in totals.rows
    if is_last_kept and _ends_short(grid, sample):
        raise _cut_off()
    grid.leave_out(totals.rows, "a total")
    grid.leave_out(notes, "a note")


def _ends_short(grid: Grid, sample: RowSample) -> bool:
    """Whether the file stops without a line end, in the only row that has too few cells."""
    return not grid.has_last_line_end and len(sample.rows) > 1 and grid.short_rows == {max(sample.rows)}


def _question_about_end(grid: Grid, sample: RowSample, place: int, what: str) -> DvkitError:
    """The question about an odd closing row, unless it is odd because the file was cut off."""
    return _cut_off() if _ends_short(grid, sample) else _question(grid, place, what)


def _cut_off() -> DvkitError:
    cut_off = CUT_OFF.format("its last row alone is short, and has no line end")
    return DvkitError(
        f"{cut_off} or, if it is whole, set footer to 0 to keep that row or to 1 to leave it out."
    )


def _find_notes(grid: Grid, sample: RowSample, totals: Set[int]) -> dict[int, Row]:
    """The rows that are remarks. Two signs of that leave a row out, and one is a reason to ask."""
    closing = _closing_rows(sample, totals)
    inner = {place: row for place, row in _text_lines(grid).items() if place not in closing}
    suspects = closing.keys() | inner.keys() | totals

    # In mid-file, only a row that cannot be data is left out.
    notes = {}
    # Where records too have nothing but their first cell, some of them will read as remarks by chance.
    are_all_remarks = all(_reads_as_a_remark(sample, row, suspects) for row in inner.values())
    for place, row in inner.items():
        is_misfit = sample.opens_with_misfit(row, suspects)
        if is_misfit and _count_signs(sample, place, row, suspects) >= 2:
            notes[place] = row
        elif (
            is_misfit
            or are_all_remarks
            or sample.is_set_apart(place)
            or _is_like_a_comment(sample, place, row, suspects)
        ):
            raise _question(grid, place, "a heading or a note")

    kept_rows = grid.count() - len(notes) - len(totals)
    is_below_table = False
    for index, (place, row) in enumerate(closing.items()):
        data_above = set(list(closing)[:index]) - notes.keys()
        signs = _count_signs(sample, place, row, suspects - data_above)
        rows_above = kept_rows - (len(closing) - index) - int(_is_list_gap(sample, place))
        if signs and _counts_rows(row, rows_above):
            signs += 1
        if len(row) == 1:
            signs -= 1  # In a list, every row is a lone cell.
        has_value = any(kind(cell) in ("number", "date") for cell in row)
        is_below_table = is_below_table or max(totals, default=place) in range(min(closing) - 2, place)
        if is_below_table:
            signs += 2
        if signs >= (3 if has_value else 2):
            notes[place] = row
            is_below_table = True
        elif signs >= 1:
            raise _question_about_end(grid, sample, place, "a closing note")
    return notes


def _is_like_a_comment(sample: RowSample, place: int, row: Row, suspects: Set[int]) -> bool:
    """Whether the row lacks the separators of the data, and is punctuated as a remark is."""
    return sample.is_short(place, suspects) and any(re.search(each, row[0]) for each in PROSE_PATTERNS)


def _refuse_second_table(grid: Grid, sample: RowSample, left_out: Set[int]) -> None:
    """Ask about a row of words below an empty row, if the rows above have numbers or dates in their place."""
    for place, row in sample.rows.items():
        if place in left_out or not sample.is_set_apart(place):
            continue
        cells = filled(row)
        from_here = {other for other in sample.rows if other >= place}
        if len(cells) > 1 and all(map(is_word, cells)) and sample.has_misfit(row, from_here):
            raise _question(grid, place, "the header of another table")


def _is_list_gap(sample: RowSample, place: int) -> bool:
    """Whether the row above is an empty row of a list, which the grid still holds."""
    return sample.rows.get(place - 1) == [""]


def _counts_rows(row: Row, count: int) -> bool:
    """Whether the row gives the number of rows, as `(120 rows)` does."""
    return str(count) in re.findall(r"\d+", re.sub(r"(?<=\d)[.,](?=\d{3})", "", " ".join(row)))


def _count_signs(sample: RowSample, place: int, row: Row, suspects: Set[int]) -> int:
    """In how many ways the row is unlike the data, and like a remark."""
    is_short = sample.is_short(place, suspects)
    # A sentence is split at its commas, so its words may land in any column.
    is_misfit = sample.has_misfit(row, suspects) if is_short else sample.opens_with_misfit(row, suspects)
    return sum(
        [
            _reads_as_a_remark(sample, row, suspects),
            is_misfit,
            sample.is_set_apart(place),
            is_short,
        ]
    )


def _reads_as_a_remark(sample: RowSample, row: Row, suspects: Set[int]) -> bool:
    """Whether the row's first cell is written as a remark is, and as no value in its column is."""
    at = opening(row)
    text = row[at]
    column = [each[at] for place, each in sample.rows.items() if place not in suspects]
    if is_missing(text):
        return False
    if any(_is_only_match(pattern, text, column) for pattern in PROSE_PATTERNS):
        return True
    if not is_lone_text(row):
        return False
    most_words = max((len(cell.split()) for cell in column), default=1)
    is_sentence = len(text.split()) >= max(most_words * 2, most_words + 2)
    gives_page_or_date = len(row) > 2 and _is_only_match(r"\s\d", text, column)
    # A total is alone in its row where its formulas were never calculated.
    return is_sentence or gives_page_or_date or bool(TOTAL_LABEL.fullmatch(text))


def _is_only_match(pattern: str, text: str, column: Sequence[str]) -> bool:
    return bool(re.search(pattern, text)) and not any(re.search(pattern, cell) for cell in column)


def _closing_rows(sample: RowSample, totals: Set[int]) -> dict[int, Row]:
    """The last rows that are too sparse for records, or stand apart and do not fit. From the top down."""
    below_first = list(sample.tail.items())[1:]
    closing = {}
    for place, row in reversed(below_first[-MAX_CLOSING_ROWS:]):
        cells = filled(row)
        if place in totals or not cells:
            continue
        is_pair = len(cells) == 2 and (len(row) > 2 or re.search("^[#*] |:$", cells[0]))
        is_sparse = len(cells) == 1 or (is_pair and kind(cells[0]) == "text")
        has_misfit = sample.has_misfit(row, {place})
        if kind(cells[0]) == "number" or not (is_sparse or (has_misfit and sample.is_set_apart(place))):
            break
        closing[place] = row
    return dict(sorted(closing.items()))


def _text_lines(grid: Grid) -> dict[int, Row]:
    """The rows anywhere that hold text in their first cell and nothing else."""
    if len(grid.cells) == 1:
        return {}
    is_lone = " AND ".join(f"coalesce({cell}, '') = ''" for cell in grid.cells[1:])
    rows = grid.fetch(f"WHERE {is_lone} LIMIT {MAX_TEXT_LINES}")
    return {place: row for place, row in rows.items() if is_lone_text(row)}
