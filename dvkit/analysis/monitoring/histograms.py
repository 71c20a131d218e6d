"""Counts each period's rows by bins, for every column at once.

No bin's edges depend on the data. So the histograms of different periods can be read apart and added up.
"""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from enum import Enum
from functools import partial

import numpy as np

from dvkit import formatting
from dvkit.analysis.arrays import Floats
from dvkit.engines.base import Engine, Row
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.grouping_sets import GroupingSet, count_by_each
from dvkit.query.measure import Key, query
from dvkit.query.request import together
from dvkit.query.series import FROM_TABLE, ByPeriod, Series, SeriesReader
from dvkit.tables.rows import HOUR, Rows
from dvkit.tables.window import DAY, Step

# A column with at most so many values among the probed rows is a category.
MAX_CATEGORY_VALUES = 300
# Among fewer different texts than this, a length or a form can single one out.
MIN_TEXTS_TO_HIDE_ONE = 50
PROBED_ROWS = 20_000
PROBED_PERIODS = 28
COLUMNS_IN_A_PROBE = 200
# Past this many bins the rarest are merged, so that a flood of new values takes little memory.
MAX_BINS = 1000
# Each further column doubles the patterns of empty and filled that rows can have.
MAX_PATTERN_COLUMNS = 10
# Size bin b > 0 holds the numbers from 2 ** (b - OCTAVE_OF_ONE) to twice that; bin -b their negatives.
OCTAVE_OF_ONE = 101
SMALLEST = "1e-30"
LARGEST = "1e30"
# Text lengths have a bin each up to here, and one for each doubling beyond.
MAX_EXACT_LENGTH = 32
LONG_LENGTHS = (4096, 2048, 1024, 512, 256, 128, 64, MAX_EXACT_LENGTH)
PLACEHOLDERS = ("", "-", "?", "N/A", "#N/A", "NA", "NAN", "NONE", "NULL", "UNKNOWN", "UNDEFINED")
# UTF-8 that is read as Latin-1 has this in place of the first byte of most accented letters.
SIGN_OF_WRONG_ENCODING = "Ã"
# Times in nanoseconds end in 2262, and cannot be compared with a later date.
REAL_DATES = (date(1970, 1, 2), date(2200, 1, 1))
RARE = object()
"""The bin into which the rarest values are merged."""


class Aspect(Enum):
    """What the bins of a histogram tell apart."""

    COPIES = "how often the same row occurs"
    HOUR = "the hour of the day"
    PATTERN = "which columns are empty together"
    SIZE = "the sign and the power of two of a number"
    LAG = "the same of the days by which a date follows the row's time"
    LENGTH = "the length of a text"
    FORM = "a `Form`"
    VALUE = "each value of a category"


class Form(Enum):
    OTHER = 0
    PLACEHOLDER = 1
    PADDED = 2
    NO_LETTERS = 3
    UPPER_CASE = 4
    LOWER_CASE = 5
    WHOLE = 6
    ROUND = 7
    GARBLED = 8


@dataclass(frozen=True)
class Binning:
    """How rows are put into bins. The bin is NULL where the column is empty."""

    aspect: Aspect
    columns: tuple[Column, ...]
    sql: str
    tells_values: bool = False
    """Whether a row's bin gives away its value, or about how large that is."""


@dataclass(frozen=True)
class _Probed:
    """What a sample of earlier rows shows of a column."""

    rows: int = 0
    filled: int = 0
    values: int = 0

    @property
    def has_few_values(self) -> bool:
        # In a small table even an identifier has few values, but they hardly repeat.
        return 0 < self.values <= min(MAX_CATEGORY_VALUES, self.filled / 2)


@dataclass(frozen=True, eq=False)
class Histogram:
    binning: Binning
    bins: Sequence[object]
    """Whole numbers in rising order or, for a category, its values as text."""
    counts: Floats
    """Rows, as [periods, bins]."""
    empty: Floats
    """For each period, the rows that are in no bin."""

    def since(self, period: int) -> "Histogram":
        return replace(self, counts=self.counts[period:], empty=self.empty[period:])


async def choose_binnings(rows: Rows, columns: Sequence[Column]) -> list[Binning]:
    """The binnings for the table as a whole and for the columns. It reads a sample of earlier rows."""
    probed = await _probe(rows, columns)
    binnings = [Binning(Aspect.COPIES, (), fingerprint(rows, columns))]
    for column in columns:
        binnings += _column_binnings(rows, column, probed.get(column, _Probed()))
    sometimes_empty = [column for column, each in probed.items() if 0 < each.filled < each.rows]
    if len(sometimes_empty) > 1:
        binnings.append(_pattern(sometimes_empty[:MAX_PATTERN_COLUMNS]))
    assert rows.window
    time_column = rows.relation.time_column()
    if time_column.has_hours and not time_column.column.sensitive and rows.window.length > timedelta(hours=1):
        binnings.append(Binning(Aspect.HOUR, (), ""))
    return binnings


def _column_binnings(rows: Rows, column: Column, probed: _Probed) -> list[Binning]:
    """The first of them also tells how often the column is empty."""
    engine = rows.engine
    # The values of a sensitive column never leave the database.
    is_category = probed.has_few_values and not column.sensitive
    bins = {}
    if column.numeric:
        bins[Aspect.SIZE] = _size(engine, column)
        if not is_category:
            bins[Aspect.FORM] = _number_form(engine, column)
    if is_category:
        bins[Aspect.VALUE] = engine.exact(column)
    elif column.kind == "text":
        bins[Aspect.LENGTH] = _length(engine, column)
        bins[Aspect.FORM] = _text_form(engine, column)
    elif column.temporal:
        first, last = (engine.literal_for(column, day) for day in REAL_DATES)
        is_real = f"{column.sql} BETWEEN {first} AND {last}"
        bins[Aspect.FORM] = _form(column, {Form.PLACEHOLDER: f"NOT ({is_real})"})
        lag = _lag(rows, column)
        if lag:
            bins[Aspect.LAG] = f"CASE WHEN {is_real} THEN {lag} END"
    elif not column.numeric:
        bins[Aspect.FORM] = _form(column, {})
    has_few_texts = column.kind == "text" and probed.values < MIN_TEXTS_TO_HIDE_ONE
    tells_values = is_category or column.numeric or has_few_texts or Aspect.LAG in bins
    return [Binning(aspect, (column,), sql, tells_values) for aspect, sql in bins.items()]


def is_whole(column: Column) -> bool:
    """Whether a numeric column's type allows no fraction."""
    return column.kind == "integer" or column.scale == 0


def fingerprint(rows: Rows, columns: Sequence[Column]) -> str:
    """An expression that is equal for rows with the same time and the same values in the table's columns."""
    own = [column for column in columns if column.name in rows.relation.own]
    compared = [column for column in own if column.kind not in ("binary", "other")]
    compared.append(rows.relation.time_column().column)
    return rows.engine.short_fingerprint(compared)


async def read_histograms(
    rows: Rows,
    binnings: Sequence[Binning],
    starts: Sequence[datetime],
    step: timedelta,
    reader: SeriesReader = FROM_TABLE,
    failed: Collection[date] = (),
) -> list[Histogram]:
    """The histograms of the periods that begin at `starts`, which the rows span."""
    series = Series(
        rows,
        step,
        partial(_count_by_bin, binnings),
        expressions=[each.sql for each in binnings if each.sql],
        method=" ".join(each.aspect.name for each in binnings),
        shows=[each.columns[0] for each in binnings if each.tells_values],
        label=partial(_label_of_bins, binnings),
        is_additive=True,
        failed=failed,
    )
    by_period = await reader.read(series)
    groups: list[list[Row]] = [[] for _ in binnings]
    for start, of_period in by_period.items():
        for number, label, count, _ in of_period:
            groups[number].append((start, label, count))
    positions: dict[object, int] = {start: position for position, start in enumerate(starts)}
    positions[None] = -1
    return [
        _histogram(binning, of_binning, positions, len(starts))
        for binning, of_binning in zip(binnings, groups, strict=True)
    ]


def _label_of_bins(binnings: Sequence[Binning], bins: Collection[Key]) -> str:
    concerned = [binnings[number] for number in sorted({number for number, _ in bins})]
    names = dict.fromkeys(each.columns[0].name for each in concerned if len(each.columns) == 1)
    if not names:
        return "a day's count of repeated rows, or of rows by hour,"
    return f"a day's count of rows by {formatting.listed(names, last='or')}"


async def _count_by_bin(binnings: Sequence[Binning], rows: Rows, step: Step) -> ByPeriod:
    """From one scan, each period's rows by the number of a binning and the label of a bin."""
    period = rows.grouping(step)
    # The SQL for the hour holds only within the window for which it is written.
    binnings = [
        replace(each, sql=rows.grouping(HOUR).sql) if each.aspect is Aspect.HOUR else each
        for each in binnings
    ]
    sets = [GroupingSet(each.sql, by_size=each.aspect is Aspect.COPIES) for each in binnings]
    answers = await count_by_each(rows, period.sql, sets)
    starts = {stored: period.decode(stored) for stored, _, _ in answers[0]}
    found: ByPeriod = {start: [] for start in starts.values()}
    for number, groups in enumerate(answers):
        for stored, label, count in groups:
            # Every binning has all the rows, so only the first counts them.
            found[starts[stored]].append((number, label, count, 0 if number else int(count)))
    return found


def _histogram(
    binning: Binning, groups: Sequence[Row], positions: dict[object, int], periods: int
) -> Histogram:
    if not groups:
        return Histogram(binning, [], np.zeros((periods, 0)), np.zeros(periods))
    stored_periods, labels, sizes = zip(*groups, strict=True)
    names = sorted(set(labels) - {None}, key=str if binning.aspect is Aspect.VALUE else float)
    numbers = {name: number for number, name in enumerate([*names, None])}
    period = np.fromiter(map(positions.__getitem__, stored_periods), int)
    bin_number = np.fromiter(map(numbers.__getitem__, labels), int)
    # A date such as 20260231 lies within the span, but in none of its periods.
    rows = np.array(sizes, float) * (period >= 0)

    bins: list[object] = [name if binning.aspect is Aspect.VALUE else int(float(name)) for name in names]
    if binning.aspect is Aspect.VALUE and len(bins) > MAX_BINS:
        totals = np.bincount(bin_number, rows)[: len(bins)]
        kept = np.sort(np.argsort(-totals, kind="stable")[:MAX_BINS])
        merged = np.full(len(numbers), MAX_BINS)
        merged[kept] = np.arange(MAX_BINS)
        merged[-1] = MAX_BINS + 1
        bin_number = merged[bin_number]
        bins = [*(bins[number] for number in kept), RARE]
    counts = np.zeros((periods, len(bins) + 1))
    np.add.at(counts, (period, bin_number), rows)
    return Histogram(binning, bins, counts[:, :-1], counts[:, -1])


async def _probe(rows: Rows, columns: Sequence[Column]) -> dict[Column, _Probed]:
    window = rows.window
    assert window
    earlier = rows.during(window.earlier(1).with_past(PROBED_PERIODS))
    probed = [column for column in columns if column.kind not in ("binary", "other")]
    starts = range(0, len(probed), COLUMNS_IN_A_PROBE)
    batches = [probed[start : start + COLUMNS_IN_A_PROBE] for start in starts]
    answers = await together(*(query(rows, _probe_sql(earlier, batch)) for batch in batches))
    found = {}
    for batch, ((total, *figures),) in zip(batches, answers, strict=True):
        for column, filled, values in zip(batch, figures[::2], figures[1::2], strict=True):
            found[column] = _Probed(total, filled, values)
    return found


def _probe_sql(rows: Rows, columns: Sequence[Column]) -> str:
    selected = []
    figures = []
    for number, column in enumerate(columns):
        selected.append(f"{rows.engine.exact(column)} AS dv_{number}")
        may_be_category = column.kind in ("text", "integer", "boolean")
        figures += [f"count(dv_{number})", f"count(DISTINCT dv_{number})" if may_be_category else "0"]
    return (
        f"SELECT count(*), {', '.join(figures)}\nFROM ({rows.select(selected, limit=PROBED_ROWS)}) dv_sample"
    )


def _pattern(columns: Sequence[Column]) -> Binning:
    bits = (f"CASE WHEN {column.sql} IS NULL THEN {2**n} ELSE 0 END" for n, column in enumerate(columns))
    return Binning(Aspect.PATTERN, tuple(columns), f"({' + '.join(bits)})")


def _size(engine: Engine, column: Column) -> str:
    """NaN, and text among SQLite's numbers, count as empty."""
    number = f"CAST({engine.as_number(column)} AS {engine.double})"
    octave = _octave(engine, number)
    no_number = engine.is_no_number(column)
    branches = [f"WHEN {no_number} THEN NULL"] if no_number else []
    branches += [
        f"WHEN {number} > {LARGEST} THEN {2 * OCTAVE_OF_ONE}",
        f"WHEN {number} > {SMALLEST} THEN {octave}",
        f"WHEN {number} >= -{SMALLEST} THEN 0",
        f"WHEN {number} >= -{LARGEST} THEN -{octave}",
        f"WHEN {number} < 0 THEN {-2 * OCTAVE_OF_ONE}",
    ]
    return f"CASE {' '.join(branches)} END"


def _octave(engine: Engine, number: str) -> str:
    # The small addition keeps an exact power of two from being rounded into the bin below.
    return engine.floor(f"{engine.ln(f'ABS({number})')} * {1 / math.log(2)} + {OCTAVE_OF_ONE}.000000001")


def _lag(rows: Rows, column: Column) -> str | None:
    """The size bin of the days from the row's time to the date; 0 for less than a day either way."""
    engine = rows.engine
    time = rows.relation.time_column().column
    if not time.temporal or time.sensitive or column.sensitive:
        return None
    # A database without an engine of its own may be unable to count seconds.
    with suppress(DvkitError):
        seconds = f"CAST({engine.epoch(column.sql)} - {engine.epoch(time.sql)} AS {engine.double})"
        days = f"({seconds} / {int(DAY.total_seconds())})"
        octave = _octave(engine, days)
        return f"CASE WHEN {days} >= 1 THEN {octave} WHEN {days} <= -1 THEN -{octave} ELSE 0 END"
    return None


def _number_form(engine: Engine, column: Column) -> str:
    """Whether a number is rounded further than its type demands."""
    number = engine.as_number(column)
    if not is_whole(column):
        return _form(column, {Form.WHOLE: f"{number} = {engine.floor(number)}"})
    tens = f"CAST({number} AS {engine.double}) / 10"
    return _form(column, {Form.ROUND: f"{number} <> 0 AND {tens} = {engine.floor(tens)}"})


def _length(engine: Engine, column: Column) -> str:
    length = engine.length(engine.exact(column))
    long = " ".join(f"WHEN {length} >= {least} THEN {least}" for least in LONG_LENGTHS)
    return f"CASE WHEN {length} < {MAX_EXACT_LENGTH} THEN {length} {long} END"


def _text_form(engine: Engine, column: Column) -> str:
    text = engine.exact(column)
    upper = engine.exact_text(f"UPPER({text})")
    lower = engine.exact_text(f"LOWER({text})")
    placeholders = ", ".join(map(engine.string, PLACEHOLDERS))
    tests = {
        Form.PLACEHOLDER: f"{upper} IN ({placeholders})",
        Form.PADDED: f"{text} LIKE ' %' OR {text} LIKE '% '",
        Form.GARBLED: f"{text} LIKE {engine.string(f'%{SIGN_OF_WRONG_ENCODING}%')}",
        Form.NO_LETTERS: f"{upper} = {lower}",
        Form.UPPER_CASE: f"{text} = {upper}",
        Form.LOWER_CASE: f"{text} = {lower}",
    }
    return _form(column, tests)


def _form(column: Column, tests: dict[Form, str]) -> str:
    """The first form whose test the value meets."""
    branches = "".join(f" WHEN {test} THEN {form.value}" for form, test in tests.items())
    return f"CASE WHEN {column.sql} IS NULL THEN NULL{branches} ELSE {Form.OTHER.value} END"
