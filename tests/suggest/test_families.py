"""Which files of a folder are one table, today and tomorrow."""

from datetime import date
from pathlib import Path

import pytest


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("id,units\n1,5\n")


def sizes(suite):
    return {name: table.profile().rows for name, table in suite.tables.items()}


@pytest.mark.parametrize(
    "spelling",
    [
        *("sales %d-%m-%Y", "sales_%d.%m.%Y", "sales_%m-%d-%Y", "sales_%d-%m-%y", "sales_%Y.%m.%d"),
        *("sales %b %Y", "sales_%b%Y", "sales%B%Y", "sales_%m-%Y", "sales_%Y-%b", "sales%d%b%y"),
        *(
            "sales %d %B %Y",
            "sales %B %dth, %Y",
            "%d.%m.%Y sales",
            "sales %Y-%m-%d %H.%M",
            "sales/%Y/%m/%d/part",
        ),
    ],
)
def test_dates_as_people_write_them(init, load, spelling):
    *known, later = (
        f"{day:{spelling}}.csv" for day in [date(2026, 9, 30), date(2026, 10, 5), date(2027, 1, 18)]
    )
    write(*known)
    init(".")
    write(later)
    assert sizes(load()) == {"sales": 3}


def test_strays_do_not_break_up_the_daily_files(init, load):
    write(*(f"s_2026-03-1{day}.csv" for day in range(5)), "s_2026-03-14_2.csv", "s_2026-03-14_v2.csv")
    init(".")
    assert sizes(load()) == {"s": 5, "s_2026-03-14_2": 1, "s_2026-03-14_v2": 1}


def test_a_month_without_a_number_is_part_of_the_name(init, load):
    write("prices_jan.csv", "prices_feb.csv")
    Path("prices_mar.csv").write_text("nr,kunde\n1,a\n")
    init(".")
    Path("prices_old.csv").write_text("topic,text\na,b\n")
    assert sizes(load()) == {"prices_jan": 1, "prices_feb": 1, "prices_mar": 1}


def test_names_that_differ_in_more_than_a_date_stay_apart(init, load):
    write(
        *(f"{name}_2026-03-1{day}.csv" for name in ("feed1", "feed2", "till_01", "till_02") for day in (1, 2))
    )
    write(*(f"{name} {month} 2026.csv" for name in ("Revenue", "Revenue plan") for month in ("Oct", "Nov")))
    write("market.csv", "margin.csv")
    init(".")
    families = ["feed1", "feed2", "till_01", "till_02", "Revenue", "Revenue plan"]
    assert sizes(load()) == dict.fromkeys(families, 2) | {"market": 1, "margin": 1}
