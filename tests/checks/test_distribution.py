import datetime as dt
import random

import pandas as pd
import pytest

import dvkit as dv
from dvkit.errors import DvkitError

DAY = dt.date(2026, 3, 11)
COLUMNS = {"day": "date", "channel": "text", "category": "text", "v": "int"}
USUAL = {"toys": 200, "food": 500, None: 300}


def sales(today=lambda channel, category: category, days=50):
    noise = random.Random(1)
    return [
        (
            DAY - dt.timedelta(n),
            channel,
            category if n else today(channel, category),
            round(v * noise.gauss(1, 0.02)),
        )
        for n in range(days)
        for channel in ("store", "phone", "online")
        for category, v in USUAL.items()
    ]


def table(rows, **fields):
    return dv.table(pd.DataFrame(rows, columns=list(COLUMNS)), **{"time": "day", **fields})


def distribution(rows, **fields):
    return dv.Distribution(table=table(rows), **{"column": "category", "measure": "sum(v)", **fields}).run(
        DAY
    )


def online_food_as_other(channel, category):
    return "other" if (channel, category) == ("online", "food") else category


def test_it_names_who_gained_who_lost_and_where(database):
    url = database(t={"columns": COLUMNS, "rows": sales(online_food_as_other)})
    check = dv.Distribution(table=dv.connect(url).table("t", time="day"), column="category", measure="sum(v)")
    result = check.run(DAY)
    assert (result.status, result.value) == ("fail", pytest.approx(1 / 6, abs=0.01))
    assert "other (0% to 16%) gained, and food (50% to 34%) lost" in result.message
    assert {row["category"] for row in result.details["shares"][:2]} == {"other", "food"}
    assert [cause.segment for cause in result.causes] == [{"channel": "online"}]
    assert set(result.rows().category) == {"other"}
    assert len(result.sql) <= 7
    day_before = check.run(DAY - dt.timedelta(1))
    assert day_before.status == "pass"
    assert sum("GROUP BY" in sql and "dv_groups" not in sql for sql in day_before.sql) == 1


def with_products(today):
    """Two products in each of three categories. `today` gives the last day's category, or None for no row."""
    noise, usual = random.Random(2), dict(zip("abcdef", ["garden", "kitchen", "tools"] * 2, strict=True))
    rows = [
        (DAY - dt.timedelta(n), channel, product, category, round(100 * noise.gauss(1, 0.02)))
        for n in range(50)
        for channel in ("store", "online")
        for product in usual
        if (category := usual[product] if n else today(usual[product]))
    ]
    return pd.DataFrame(rows, columns=["day", "channel", "product", "category", "v"])


def moved(frame):
    return dv.Distribution(table=dv.table(frame, time="day"), column="category", measure="sum(v)").run(DAY)


@pytest.mark.parametrize("heir", ["kitchen", "Garden"])
def test_a_value_under_another_name_is_traced_to_what_was_refiled(heir):
    frame = with_products(lambda category: heir if category == "garden" else category)
    result = moved(frame)
    assert sorted(cause.segment["product"] for cause in result.causes) == ["a", "d"]
    assert result.details["shape"] == "a renamed value"
    assert moved(frame.drop(columns="product")).why[0] == (
        f"It looks like a renamed value: garden is gone, and its share went to {heir}."
    )


def test_a_segment_that_merely_had_the_renamed_value_is_not_blamed():
    frame = with_products(lambda category: category.replace("garden", "kitchen"))
    frame["bulky"] = frame["product"] != "c"
    assert [cause.segment for cause in moved(frame.drop(columns="product")).causes] == []


def test_a_value_whose_rows_are_lost_is_not_called_renamed():
    result = moved(with_products(lambda category: None if category == "garden" else category))
    assert result.status == "fail" and "shape" not in result.details
    assert {cause.segment["product"] for cause in result.causes} <= {"a", "d"}


def test_a_large_move_among_many_dimensions_is_not_too_little():
    pick = random.Random(3)
    rows = [
        (DAY - dt.timedelta(n), pick.choice("ab" if n == 0 else "abc"), *pick.choices("stuvwxyz", k=5), 1)
        for n in range(40)
        for _ in range(300)
    ]
    result = moved(pd.DataFrame(rows, columns=["day", "category", *"jklmn", "v"]))
    assert result.why[0].startswith("It is spread evenly")


def test_its_charts_need_no_query():
    result = distribution(sales(online_food_as_other))
    *before, today = result.ask(result.evidence.timeline()).values()
    assert (today.actual, today.high) == pytest.approx((result.value, result.details["limit"]))
    assert not any(cell.outside for cell in before)
    food = result.ask(result.evidence.cells(["category"]))["food",]
    assert food.expected / food.expected_of == pytest.approx(0.5, abs=0.01)
    assert result.scanner.statements == []


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"tolerance": "20%"}, "pass"),
        ({"tolerance": 0.2, "warn_above": "10%"}, "warn"),
        ({"warn_above": "30%"}, "fail"),
        ({"sensitivity": 0.1}, "pass"),
        ({"lookback": "7d"}, "skip"),
        ({"measure": "avg(v)"}, "error"),
    ],
)
def test_settings(fields, status):
    assert distribution(sales(online_food_as_other), **fields).status == status


def test_stated_shares_count_a_value_that_never_came_and_read_no_past():
    rows = [(DAY, "store", "toys", 70), (DAY, "store", None, 30)]
    expected = {"toys": "50%", None: "30%", "food": 0.2}
    result = distribution(rows, expected=expected, tolerance="20%")
    assert (result.status, result.value) == ("pass", 0.2)
    assert {"category": "food", "share": 0, "expected": 0.2} in result.details["shares"]
    assert not any("2026-03-04" in sql or "2025" in sql for sql in result.sql)
    assert distribution(rows, expected=expected).status == "fail"


def test_stated_values_are_read_in_the_columns_type():
    assert distribution([(DAY, "store", "toys", 7)], column="v", expected={"7": 1}).value == 0


def test_stated_shares_must_make_a_whole():
    with pytest.raises(DvkitError, match="add up to 80%"):
        distribution(sales(days=1), expected={"toys": "80%"})


def test_what_cannot_be_judged_does_not_pass():
    assert "4 of the 21 days" in distribution(sales(days=5)).message
    assert distribution([(DAY, "store", "toys", 0)], expected={"toys": 1}).status == "skip"
    pick = random.Random(0)
    lone = [(DAY - dt.timedelta(n), "store", pick.choice("abcdef"), 1) for n in range(60)]
    assert distribution(lone).status == "skip"


def test_sensitive_values_are_masked():
    hidden = table(sales(online_food_as_other), sensitive="category")
    result = dv.Distribution(table=hidden, column="category", measure="sum(v)").run(DAY)
    assert result.status == "fail"
    assert "food" not in str(result.to_dict())


def test_a_few_large_amounts_do_not_hide_what_the_counts_show():
    pick = random.Random(4)
    rows = [
        (
            DAY - dt.timedelta(n),
            pick.choice(["store", "online"]),
            pick.choice("abcd"),
            pick.lognormvariate(3, 1.3),
        )
        for n in range(40)
        for _ in range(200)
    ]
    rows = [(day, way, "a" if (day, way) == (DAY, "store") else kind, v) for day, way, kind, v in rows]
    (cause,) = distribution(rows, tolerance="20%").causes
    assert (cause.segment, cause.actual) == ({"channel": "store"}, 1)
