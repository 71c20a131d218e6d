"""`table.compare`, on every engine. 2026-W10 runs from 2 to 8 March."""

import math
import random
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import pytest

import dvkit as dv

COLUMNS = {"day": "date", "region": "text", "channel": "text", "email": "text", "amount": "decimal(12,2)"}
FIRST_DAY = date(2026, 2, 23)
DAYS = [FIRST_DAY + timedelta(days=n) for n in range(14)]
WEEK_10 = DAYS[7:]


def shop(amount=lambda day, region, channel: 10, orders=lambda day, region, channel: 5):
    return [
        [day, region, channel, f"{n}@example.com", amount(day, region, channel)]
        for day in DAYS
        for region in ("north", "south", None)
        for channel in ("store", "web")
        for n in range(orders(day, region, channel))
    ]


def in_database(database, rows, **options):
    return dv.connect(database(sales={"columns": COLUMNS, "rows": rows})).table(
        "sales", time="day", **options
    )


def in_memory(rows, **options):
    return dv.table(pd.DataFrame(rows, columns=list(COLUMNS)), name="sales", time="day", **options)


def steps_of(figure):
    return dict(zip(figure.layout.yaxis.ticktext, figure.data[0].text, strict=True))


def test_the_segment_that_fell_is_named_and_drawn(database):
    def amount(day, region, channel):
        return "4.01" if day in WEEK_10 and (region, channel) == ("north", "web") else "10.01"

    change = in_database(database, shop(amount)).compare("sum(amount)", "2026-W10")
    assert [float(change.previous), float(change.current), float(change.difference)] == [2102.1, 1892.1, -210]
    (cause,) = change.causes
    assert (cause.segment, cause.share) == ({"region": "north", "channel": "web"}, pytest.approx(1))
    assert change.complete
    assert "fell by 210 (10%), from 2,102.10 in 2026-W09 to 1,892.10 in 2026-W10" in change.message
    assert list(steps_of(change.plot()).values()) == ["2,102.10", "\N{MINUS SIGN}210", "1,892.10"]
    assert change.to_frame(by="region").loc[0, ["region", "difference"]].tolist() == ["north", -210]
    assert "region = north" in change._repr_mimebundle_()["text/html"]


def test_a_cause_is_found_beneath_a_change_of_all_segments():
    rows = [
        [day, f"region {region}", f"channel {channel}", "", 100]
        for day in DAYS
        for region in range(25)
        for channel in range(4)
        for _ in range(10)
    ]
    for row in rows[len(rows) // 2 :]:
        row[4] = 78 if row[1] == "region 7" else 90
    change = in_memory(rows).compare("sum(amount)", "2026-W10")
    (cause,) = change.causes
    assert cause.segment == {"region": "region 7"}
    assert (cause.share, cause.expected) == pytest.approx((22 / (22 + 24 * 10), 28_000))
    assert change.why[1] == "Everything else fell by 67,200 (10%)."


def test_an_average_that_moves_by_its_mix_alone():
    rows = shop(
        amount=lambda day, region, channel: 100 if channel == "store" else 20,
        orders=lambda day, region, channel: 15 if day in WEEK_10 and channel == "web" else 5,
    )
    change = in_memory(rows).compare("avg(amount)", "2026-W10")
    frame = change.to_frame(by="channel")
    assert (change.previous, change.current) == (60, 40)
    assert (frame["mix"].sum(), frame["within"].abs().sum()) == (-20, 0)
    assert all(cause.mix for cause in change.causes) and change.causes
    assert steps_of(change.plot())["Change of mix"] == "\N{MINUS SIGN}20"


def test_an_average_that_moves_within_one_segment_alone():
    rows = shop(amount=lambda day, region, channel: 16 if day in WEEK_10 and region is None else 10)
    change = in_memory(rows).compare("sum(amount) / count(*) * 100", "2026-W10")
    frame = change.to_frame()
    assert change.causes[0].segment == {"region": None}
    assert (frame["mix"].abs().sum(), frame["within"].tolist()) == (0, [200, 0, 0])


@pytest.mark.parametrize("seed", range(2))
def test_the_parts_add_up_to_the_whole(database, seed):
    """Segments come and go, some are NULL, and amounts are negative or NULL."""
    chance = random.Random(seed)
    rows = []
    for days, own_region in ((DAYS[:7], "gone"), (WEEK_10, "new")):
        for _ in range(40):
            region = chance.choice([own_region, "north", "North", None])
            channel = chance.choice(["store", "web", "phone", None])
            amount = chance.choice([None, 0, *(Decimal(chance.randint(-5000, 9000)) / 100 for _ in range(4))])
            rows.append([chance.choice(days), region, channel, chance.choice(["a", None]), amount])
    sales = in_database(database, rows, allow_empty=True)

    def total(rows):
        return sum(Fraction(row[4] or 0) for row in rows)

    measures = {
        "sum(amount)": total,
        "sum(amount) - count(*)": lambda rows: total(rows) - len(rows),
        "avg(amount)": lambda rows: total(rows) / sum(row[4] is not None for row in rows),
        "count(email) / sum(amount)": lambda rows: sum(row[3] is not None for row in rows) / total(rows),
    }
    for measure, figure in measures.items():
        expected = pytest.approx(float(figure(rows[40:]) - figure(rows[:40])))
        change = sales.compare(measure, "2026-W10")
        assert float(change.difference) == expected
        for by in ("region", ["region", "channel"]):
            frame = change.to_frame(by)
            if "/" in measure or "avg" in measure:
                assert frame["contribution"].sum() == expected
                assert frame["mix"].sum() + frame["within"].sum() == expected
                assert frame["current_weight"].sum() == pytest.approx(1)
            else:
                assert float(frame["difference"].sum()) == expected
        for by in (None, ["region", "channel"]):
            assert math.fsum(change.plot(by).data[0].x[1:-1]) == expected


def test_an_empty_period_is_no_fall(database):
    change = in_database(database, shop()).compare("sum(amount)", "2026-W11")
    assert (change.current, change.previous, change.difference, change.causes) == (None, 2100, None, ())
    assert change.gaps == ("sales has no rows for 2026-W11.", "The table's rows end on 2026-03-08.")
    assert "fell" not in repr(change)
    assert "has no rows for 2026-W11" in change._repr_mimebundle_()["text/html"]
    with pytest.warns(UserWarning, match="no rows for 2026-W11"):
        assert change.to_frame("region")["difference"].isna().all()
    with pytest.raises(dv.DvkitError, match="no rows for 2026-W11"):
        change.plot()


@pytest.mark.parametrize(
    ("orders", "said"),
    [
        (lambda day: 0 if day > DAYS[10] else 5, "no rows for 2026-03-06 to 2026-03-08"),
        (lambda day: 0 if day == DAYS[9] else 5, "no rows for 2026-03-04"),
        (lambda day: 0 if day < DAYS[2] else 5, "rows begin on 2026-02-25"),
        (lambda day: 1 if day == DAYS[-1] else 5, "it has 6 rows against about 30"),
    ],
)
def test_a_partly_loaded_period_is_said_everywhere(orders, said):
    change = in_memory(shop(orders=lambda day, *_: orders(day))).compare("count(*)", "2026-W10")
    assert not change.complete
    assert change.message.startswith("Incomplete data")
    assert change.plot().layout.title.text.startswith("Incomplete data")
    assert said in repr(change) and said in repr(change.explore())


def test_days_on_which_nothing_is_due_are_no_gap():
    weekdays = shop(orders=lambda day, *_: 5 * (day.weekday() < 5 and day != DAYS[9]))
    change = in_memory(weekdays, allow_empty=[DAYS[9]]).compare("count(*)", "2026-W10")
    assert change.complete
    assert "rows on 4 days against 5. For each such day, it went from 30 to 30" in change.why[-1]


def test_a_table_of_months_and_a_month_that_it_lacks():
    months = [202510, 202511, 202512, 202601, 202603]
    ledger = dv.table(pd.DataFrame({"month": months, "amount": [1, 2, 3, 4, 8]}), time="month")
    assert ledger.compare("sum(amount)", "2026-01").complete
    assert ledger.compare("sum(amount)", "2026-03", against="2025-11").difference == 6
    assert "no rows for 2026-02" in ledger.compare("sum(amount)", "2026-Q1").gaps[0]


@pytest.mark.parametrize(
    ("period", "earlier"),
    [("2025-02", "2024-02"), ("2026-Q1", "2025-Q1"), ("2026-W10", "2025-W10"), ("2026-03-08", "2025-03-09")],
)
def test_against_a_year_before(period, earlier):
    assert str(in_memory(shop()).compare("count(*)", period, against="a year before").against) == earlier


def test_a_snapshot_is_compared_on_the_last_days():
    rows = shop(amount=lambda day, *_: day.day)
    change = in_memory(rows, snapshot=True).compare("sum(amount)", "2026-W10")
    assert (change.previous, change.current) == (30, 240)


def test_a_measure_that_does_not_add_up_has_figures_but_no_causes():
    rows = shop(orders=lambda day, region, channel: 9 if day in WEEK_10 and region == "south" else 5)
    change = in_memory(rows).compare("count(distinct email)", "2026-W10")
    assert (change.difference, change.causes) == (4, ())
    assert "do not add up" in change.why[0]
    assert change.to_frame("region")["difference"].tolist() == [4, 0, 0]


def test_the_explorer_moves_both_periods():
    rows = shop(amount=lambda day, *_: day.day)
    explorer = in_memory(rows).compare("sum(amount)", "2026-03-08", against="2026-03-01").explore()
    bars = explorer.go_to("2026-03-07").narrow(region="north").split_by("channel").bars()
    assert bars.loc["web", ["previous", "current"]].tolist() == [140, 35]
    assert len(explorer.selection) == 10
    assert "region = 'north'" in explorer.keep().yaml


def test_the_explorers_heading_follows_the_period_in_view():
    change = in_memory(shop(amount=lambda day, *_: day.day)).compare("sum(amount)", "2026-03-08")
    explorer = change.explore()
    assert "from 210 in 2026-03-07 to 240 in 2026-03-08" in explorer.title
    assert "from 120 in 2026-03-04 to 150 in 2026-03-05" in explorer.go_to("2026-03-05").title
    assert "sales has no rows for 2026-02-22" in explorer.go_to(FIRST_DAY).title


def test_a_column_that_was_not_searched_is_named_and_can_be():
    rows = [[day, "north", "ab"[n % 2], f"customer {n}", 10] for day in DAYS for n in range(400)]
    rows += [[day, "north", channel, "customer 7", 300] for day in WEEK_10 for channel in "ab"]
    sales = in_memory(rows)
    assert "email too, name them in dimensions" in repr(sales.compare("sum(amount)", "2026-W10"))
    change = sales.compare("sum(amount)", "2026-W10", dimensions="email")
    assert change.causes[0].segment == {"email": "customer 7"}
    assert change.explore().bars().index[0] == "customer 7"


def test_sensitive_values_are_never_shown():
    rows = [[*row[:4], 1 if row[0] in WEEK_10 and row[3][0] == "0" else 10] for row in shop()]
    assert "0@example.com" in repr(in_memory(rows).compare("sum(amount)", "2026-W10"))
    change = in_memory(rows, sensitive="email").compare("sum(amount)", "2026-W10")
    assert "example.com" not in f"{change._repr_mimebundle_()} {change.explore().selection} {change.sql}"
    with pytest.raises(dv.DvkitError, match="email is sensitive"):
        change.to_frame("email")
    with pytest.raises(dv.DvkitError, match="sensitive column"):
        in_memory(rows, sensitive="amount").compare("sum(amount)", "2026-W10")


@pytest.mark.parametrize(
    ("ask", "said"),
    [
        (lambda sales: sales.compare("sum(amount)", "last week"), "not a period"),
        (lambda sales: sales.compare("sum(amont)", "2026-W10"), "amount"),
        (lambda sales: sales.compare("count(*)", "2026-W10", "2026-W10"), "with itself"),
        (lambda sales: sales.replace(time=None).compare("count(*)", "2026-W10"), "no time column"),
        (lambda sales: sales.compare("count(*)", "2026-W10").to_frame("week"), "aggregate"),
        (lambda sales: sales.compare("count(*)", "2026-W10").to_frame("day"), "aggregate"),
    ],
)
def test_bad_input_is_refused_clearly(ask, said):
    with pytest.raises(dv.DvkitError, match=said):
        ask(in_memory(shop()))
