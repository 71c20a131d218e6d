import csv
import io
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from dvkit.errors import DvkitError
from dvkit.tables.files import dates, numbers

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)

PIECES = [
    *',;\t\n\r" .-/:%(0159aé\0\ufeff',
    "\r\n",
    "Total",
    "n/a",
    "2026-03-11",
    "01/02/26",
    "1,234",
    "sep=",
    "# ",
]


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@quick
@given(st.binary(max_size=40) | st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.booleans())
def test_any_content_gives_a_table_or_a_message(read, content, with_header):
    content = content if isinstance(content, bytes) else content.encode()
    with suppress(DvkitError):
        assert read(b"a,b,c\n" * with_header + content).names


@quick
@given(st.data(), st.sampled_from([dates.DATE, numbers.NUMBER]))
def test_whatever_looks_like_a_value_is_read_or_left_out_but_never_emptied(read, data, pattern):
    alphabet = st.characters(codec="ascii") | st.sampled_from("€\u00a0\u202f\u2212年月日")
    cells = data.draw(
        st.lists(st.from_regex(pattern, fullmatch=True, alphabet=alphabet), min_size=1, max_size=3)
    )
    loaded = read(written([("id", "v"), *enumerate(cells)]))
    assert len(loaded.rows) == len(cells)
    assert "v" in loaded.left_out or None not in loaded.values


@quick
@given(
    st.lists(
        st.tuples(
            st.text('xé ,;"\n\r\t', max_size=5).map("{}x".format),
            st.dates(),
            st.decimals(-(10**9), 10**9, places=2),
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([",.", ".,", " ,"]),
    st.sampled_from(["", "Sales\r\n\r\n"]),
)
def test_a_table_comes_back_as_it_was_written(read, rows, separator, quoting, marks, title):
    local = str.maketrans(",.", marks)
    cells = [(text, day, f"{amount:,}".translate(local)) for text, day, amount in rows]
    content = title + written([("name", "day", "amount"), *cells], delimiter=separator, quoting=quoting)
    assert read(content).rows == [(text, str(day), str(amount + 0)) for text, day, amount in rows]


def test_near_misses_of_dates_and_numbers_stay_text(read):
    for cell in ("monAUG 2026-3-1", "1,00,00.000"):
        assert read(written([("id", "v"), (1, cell)])).values == [cell]
