import re
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvkit as dv
from dvkit.checks.date_format import date_regex


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        (
            "%F",
            ["2000-02-29", "2026-12-31"],
            ["1900-02-29", "2026-04-31", "2026-3-1", "0000-01-01", "", "2026-01-01\n"],
        ),
        ("%-d.%-m.%y", ["1.3.26", "29.2.24"], ["29.2.26", "1x3x26", "01.03.26"]),
        (
            "%d %b %Y (%I:%M %p)",
            ["31 JAN 2026 (12:00 am)"],
            ["31 Jun 2026 (12:00 AM)", "31 Jan 2026 (13:00 PM)"],
        ),
        ("%Y-%m-%dT%T.%f%z", ["2026-03-11T23:59:59.5+01:00"], ["2026-03-11T24:00:00.0Z"]),
        ("%Y'%j", ["2024'366"], ["2026'366", "2026'000"]),
    ],
)
def test_every_engine_finds_the_same_offenders(database, format, good, bad):
    url = database(t={"columns": {"s": "text"}, "rows": [[each] for each in [*good, *bad, None]]})
    result = dv.DateFormat(table=dv.connect(url)["t"], column="s", format=format).run()
    assert sorted(row["s"] for row in result.sample) == sorted(bad)


@given(
    st.integers(0, 9999) | st.sampled_from([1900, 2000, 2024]),
    st.integers(0, 13),
    st.integers(27, 32) | st.integers(0, 32),
)
def test_it_agrees_with_the_calendar(year, month, day):
    try:
        real = bool(datetime(year, month, day))
    except ValueError:
        real = False
    assert bool(re.fullmatch(date_regex("%d/%m/%Y"), f"{day:02}/{month:02}/{year:04}")) == real


def test_a_files_column_is_checked_as_written(tmp_path):
    (tmp_path / "t.csv").write_text("id,born\n1,31.01.2026\n2,28.02.2026\n")
    checks = (dv.DateFormat(table=tmp_path / "t.csv", column="born", format=f) for f in ("%d.%m.%Y", "%F"))
    assert [check.run().value for check in checks] == [0, 2]


@pytest.mark.parametrize("format", ["YYYY-MM-DD", "%a %d", "%Y%"])
def test_a_format_that_cannot_be_held_to_is_refused(format):
    with pytest.raises(dv.DvkitError, match="%Y"):
        dv.DateFormat(table="t.csv", column="s", format=format)
