"""Says in words, and in SQL, which rows a signal counts."""

from dataclasses import dataclass

import numpy as np

from dvkit import formatting
from dvkit.analysis.monitoring.histograms import OCTAVE_OF_ONE, SIGN_OF_WRONG_ENCODING, Form, is_whole
from dvkit.analysis.monitoring.signals import Family, Signal, unseen
from dvkit.engines.column import Column
from dvkit.tables.rows import HOUR, Rows

COPIES = "dv_copies"
"""The column that tells how often each row occurs."""
NEW_VALUES_NAMED = 3
FORMS = {
    Form.PLACEHOLDER: "is blank or a placeholder",
    Form.PADDED: "begins or ends with a space",
    Form.NO_LETTERS: "has no letters",
    Form.UPPER_CASE: "is in upper case",
    Form.LOWER_CASE: "is in lower case",
    Form.WHOLE: "is a whole number",
    Form.ROUND: "is rounded to tens",
    Form.GARBLED: f"has the {SIGN_OF_WRONG_ENCODING} of wrongly decoded text",
}
OTHER_FORMS = {"text": "is in mixed case", "date": "is a real date", "timestamp": "is a real date"}


@dataclass(frozen=True)
class Description:
    clause: str
    """Such as `amount is negative`."""
    condition: str
    """The SQL that the counted rows meet."""
    among: str | None = None
    """The SQL that the rows meet of which they are a share; by default all."""
    is_inverted: bool = False
    """Whether it describes the rows that the signal does not count."""
    is_of_distinct_rows: bool = False
    """Whether equal rows count as one."""
    is_secret: bool = False
    """Whether knowing which rows meet the condition would tell something of a sensitive value."""


def describe(signal: Signal, rows: Rows, period: int, rises: bool) -> Description:
    """Of the two sides of a threshold, it describes the one that gained rows in the period."""
    column = signal.column
    if not column:
        return _of_rows(signal, rows, rises)
    if signal.family is Family.EMPTY:
        return Description(f"{column.name} is empty", f"({signal.histogram.binning.sql}) IS NULL")
    if signal.family is Family.EMPTY_ALONE:
        clause = f"{column.name} is empty while {signal.subject.name} is filled"
        return Description(clause, f"{column.sql} IS NULL AND {signal.subject.sql} IS NOT NULL")
    filled = f"({signal.histogram.binning.sql}) IS NOT NULL"
    if signal.family in (Family.SIZE, Family.FAR_SIZE, Family.LAG, Family.LENGTH):
        words = _of_threshold(signal, rows, rises)
        condition = f"({signal.histogram.binning.sql}) {'>=' if rises else '<'} {signal.subject}"
        is_inverted = not rises
    else:
        words, condition = _of_bins(signal, column, rows, period)
        is_inverted = False
    return Description(f"{column.name} {words}", condition, filled, is_inverted, is_secret=column.sensitive)


def _of_rows(signal: Signal, rows: Rows, rises: bool) -> Description:
    if signal.family is Family.HOUR:
        time = rows.relation.time_column().column.name
        words = f"at {signal.subject:02}:00 or later" if rises else f"before {signal.subject:02}:00"
        # The SQL for the hour holds only within the window for which it is written.
        assert rows.window
        hour = rows.during(rows.window.with_past(len(signal.counts) - 1)).grouping(HOUR).sql
        condition = f"{hour} {'>=' if rises else '<'} {signal.subject}"
        return Description(f"{time} is {words}", condition, is_inverted=not rises)
    if signal.family is Family.DOUBLED:
        is_even = f"{rows.engine.remainder(COPIES, 2)} = 0"
        return Description("The same row occurs twice", is_even, is_of_distinct_rows=True)
    return Description("The same row occurs more than once", f"{COPIES} > 1")


def _of_bins(signal: Signal, column: Column, rows: Rows, period: int) -> tuple[str, str]:
    bin_sql = f"({signal.histogram.binning.sql})"
    if signal.family is Family.NEGATIVE:
        return "is negative", f"{bin_sql} < 0"
    if signal.family is Family.ZERO:
        return "is 0", f"{bin_sql} = 0"
    if signal.family is Family.FORM:
        of_number = "is not rounded to tens" if is_whole(column) else "has a fraction"
        words = FORMS.get(Form(signal.subject)) or OTHER_FORMS.get(column.kind, of_number)
        return words, f"{bin_sql} = {signal.subject}"
    if signal.family is Family.VALUE:
        return f"is {value_text(column, signal.subject)}", rows.is_one_of(column, [signal.subject])
    histogram = signal.histogram
    is_new = unseen(histogram)[period]
    counts = histogram.counts[period] * is_new
    largest = [histogram.bins[n] for n in np.argsort(-counts, kind="stable")[:NEW_VALUES_NAMED] if counts[n]]
    examples = formatting.listed(
        [value_text(column, each) for each in largest if isinstance(each, str)], last="or"
    )
    known = [histogram.bins[number] for number in np.flatnonzero(~is_new).tolist()]
    words = "has a new value"
    if examples:
        words = f"has a new value, such as {examples}," if largest[1:] else f"has the new value {examples}"
    return words, f"{column.sql} IS NOT NULL AND NOT {rows.is_one_of(column, known)}"


def value_text(column: Column, value: str) -> str:
    """Each engine spells true and false in its own way."""
    return formatting.text(column.coerce(value) if column.kind == "boolean" else value)


def _of_threshold(signal: Signal, rows: Rows, rises: bool) -> str:
    if signal.family is Family.LENGTH:
        return _length(signal.subject, rises)
    if signal.family is Family.LAG:
        return _lag(signal.subject, rises, rows.relation.time_column().column.name)
    return _size(signal.subject, rises)


def _lag(first_bin: int, rises: bool, time: str) -> str:
    if first_bin > 0:
        days = formatting.counted(2 ** (first_bin - OCTAVE_OF_ONE), "day")
        return f"is {days} or more after {time}" if rises else f"is earlier than {days} after {time}"
    days = formatting.counted(2 ** (-first_bin - OCTAVE_OF_ONE + 1) if first_bin else 1, "day")
    return f"is later than {days} before {time}" if rises else f"is {days} or more before {time}"


def _size(first_bin: int, rises: bool) -> str:
    if first_bin > 0:
        edge = formatting.number(2.0 ** (first_bin - OCTAVE_OF_ONE))
        return f"is {edge} or more" if rises else f"is below {edge}"
    edge = formatting.number(-(2.0 ** (-first_bin - OCTAVE_OF_ONE + 1)))
    return f"is above {edge}" if rises else f"is {edge} or less"


def _length(length: int, rises: bool) -> str:
    characters = formatting.counted(length, "character")
    return f"has {characters} or more" if rises else f"has fewer than {characters}"
