"""Reading periods, and stepping from one to the next."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvkit.errors import DvkitError
from dvkit.tables.calendar_step import CalendarStep
from dvkit.tables.period import parse_period, period_text
from dvkit.tables.window import Window

BERLIN = ZoneInfo("Europe/Berlin")


def to_date(unit, day):
    return Window.of_calendar(CalendarStep.of_unit(unit).up_to(day), day, BERLIN)


@pytest.mark.parametrize(
    ("written", "first", "last", "before"),
    [
        ("2026-03-11", "2026-03-11", "2026-03-11", "2026-03-10"),
        (date(2026, 3, 1), "2026-03-01", "2026-03-01", "2026-02-28"),
        ("2026-W10", "2026-03-02", "2026-03-08", "2026-W09"),
        ("2021-w01", "2021-01-04", "2021-01-10", "2020-W53"),
        ("2024-02", "2024-02-01", "2024-02-29", "2024-01"),
        (202603, "2026-03-01", "2026-03-31", "2026-02"),
        ("2026-Q1", "2026-01-01", "2026-03-31", "2025-Q4"),
        (2026, "2026-01-01", "2026-12-31", "2025"),
        (("2026-03-03", date(2026, 3, 5)), "2026-03-03", "2026-03-05", "2026-02-28 to 2026-03-02"),
        ("2026-03-01..2026-03-31", "2026-03-01", "2026-03-31", "2026-02"),
        ("2026-02 to 2026-03", "2026-02-01", "2026-03-31", "2025-12-01 to 2026-01-31"),
    ],
)
def test_a_period_has_its_days_and_one_before_it(written, first, last, before):
    window = parse_period(written, BERLIN)
    assert (str(window.start.date()), str(window.last_day), str(window.earlier(1))) == (first, last, before)
    assert parse_period(period_text(window), BERLIN) == window


@pytest.mark.parametrize(
    "written",
    ["2025-W53", "2026-13", "2026-Q5", "2026-02-30", "March", "", "2026-03..2026-02", "1066", (), "0000"],
)
def test_what_is_no_period_is_refused(written):
    with pytest.raises(DvkitError, match=r"not a period|before it starts|outside the dates"):
        parse_period(written, BERLIN)


@pytest.mark.parametrize(
    ("unit", "day", "back", "earlier"),
    [
        ("month", "2026-03-01", 1, "2026-02-01"),
        ("month", "2026-03-30", 1, "2026-02-01 to 2026-02-28"),
        ("month", "2026-03-30", 2, "2026-01-01 to 2026-01-30"),
        ("month", "2026-02-28", 1, "2026-01"),
        ("quarter", "2026-03-11", 1, "2025-10-01 to 2025-12-11"),
        ("year", "2025-02-28", 1, "2024-01-01 to 2024-02-29"),
        ("year", "2024-03-01", 1, "2023-01-01 to 2023-03-01"),
        ("week", "2026-03-11", 1, "2026-03-02 to 2026-03-04"),
    ],
)
def test_a_period_to_date_goes_back_to_the_same_part(unit, day, back, earlier):
    assert str(to_date(unit, date.fromisoformat(day)).earlier(back)) == earlier


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["week", "month", "quarter", "year"]),
    st.dates(date(1990, 1, 1), date(2100, 1, 1)),
    st.integers(1, 40),
)
def test_steps_neither_overlap_nor_lose_their_way(unit, day, back):
    window = to_date(unit, day)
    earlier = window.earlier(back)
    assert window.last_day == day
    assert earlier.start < earlier.end <= window.earlier(back - 1).start
    assert earlier.earlier(-back) == window
    assert window.periods_since(datetime.combine(earlier.last_day, datetime.min.time())) == back
    assert earlier.length <= window.interval + timedelta(days=2)
