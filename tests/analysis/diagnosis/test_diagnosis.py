import datetime as dt
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import dvkit as dv
from dvkit.analysis.diagnosis.diagnose import best_splits, candidates
from dvkit.analysis.evidence import base
from dvkit.errors import DvkitError

DAY = dt.date(2026, 3, 11)
CHANNELS = ["store", "phone", "online"]


@pytest.fixture(scope="module")
def orders():
    """300 a day, from a month before the day to the day after."""
    rng, count = np.random.default_rng(0), 300 * 32
    return pd.DataFrame(
        {
            "id": range(count),
            "at": pd.Timestamp("2026-03-13") - pd.to_timedelta(rng.integers(1, 32 * 86_400, count), "s"),
            "channel": rng.choice(CHANNELS, count),
            "region": rng.choice(list("ABCDE"), count),
            "customer": rng.integers(0, 10**6, count).astype(float),
            "amount": rng.lognormal(3, 1, count).round(2),
        }
    )


def on(orders, first=DAY):
    return orders["at"].dt.date.between(first, DAY)


def table(frame, **fields):
    return dv.table(frame, **{"time": "at", "key": "id", **fields})


def reconcile(source, target, **fields):
    return dv.Reconcile(source=table(source), target=table(target), measures="sum(amount)", **fields).run(DAY)


def segments(result):
    return [cause.segment for cause in result.causes]


def test_a_lost_join_is_told_in_full_within_a_bounded_number_of_statements(database):
    def rows(keep):
        return [
            [
                n,
                DAY - dt.timedelta(n // 150),
                CHANNELS[n % 3],
                None if n < 300 and n % 3 == 2 else n,
                5 + n % 7,
            ]
            for n in range(900)
            if keep(n)
        ]

    columns = {"id": "int", "day": "date", "channel": "text", "seller": "int", "amount": "decimal(9,2)"}
    kept = [[*row[:3], row[4]] for row in rows(lambda n: n > 1 and (n >= 300 or n % 3 != 2))]
    url = database(
        orders={"columns": columns, "rows": rows(lambda n: True)},
        sales={"columns": {k: v for k, v in columns.items() if k != "seller"}, "rows": kept},
        rejects={
            "columns": {"id": "int", "day": "date", "amount": "int", "reason": "text"},
            "rows": [[0, DAY, 5, "no price"], [1, DAY, 6, "no price"]],
        },
    )
    source, target, rejects = (
        dv.connect(url).table(t, time="day", key="id") for t in ("orders", "sales", "rejects")
    )
    result = dv.Reconcile(source=source, target=target, rejects=rejects, measures="sum(amount)").run(DAY)
    assert result.why == (
        "All of the gap is channel = online, where seller is empty.",
        "It looks like lost rows: 50 rows of orders did not arrive.",
        "It began suddenly on 2026-03-10, and has lasted 2 days.",
        "Apart from that, 2 rows were set aside: no price.",
    )
    # Matching by key adds one statement, or one for each side where their types differ.
    assert len(result.sql) <= 18 + 3


def test_foreign_keys_lend_dimensions_but_not_those_of_the_checked_column(database):
    url = database()
    database.execute(
        url,
        "create table product (id int primary key, category varchar(9))",
        "create table place (id int primary key, country varchar(9))",
        "create table sales (product_id int, place_id int, foreign key (product_id) references product (id), "
        "foreign key (place_id) references place (id))",
        "insert into product values " + ", ".join(f"({n}, 'c{n % 4}')" for n in range(40)),
        "insert into place values (-1, 'unknown'), (1, 'DE')",
        "insert into sales values " + ", ".join(f"({n % 40}, {1 if n % 4 else -1})" for n in range(400)),
    )
    result = dv.UnknownRatio(table=dv.connect(url).table("sales"), column="place_id").run()
    assert segments(result) == [{"category": "c0"}]
    assert result.details["dimensions"] == ["category", "product_id"]


def test_a_column_with_many_values_can_still_be_empty(database):
    rows = [[None if n % 5 == 0 else f"c{n}", f"r{n % 3}", None if n % 5 == 0 else 1] for n in range(600)]
    url = database(t={"columns": {"customer": "text", "region": "text", "price": "int"}, "rows": rows})
    result = dv.NotNull(table=dv.connect(url).table("t"), column="price").run()
    assert segments(result) == [{"customer": None}]


def test_a_lookup_with_a_repeated_key_is_refused_and_not_searched(databases):
    url = databases.on(
        "sqlite",
        t={
            "columns": {"k": "int", "shop": "text", "v": "int"},
            "rows": [[n % 2, f"s{n % 3}", n % 3] for n in range(90)],
        },
        far={"columns": {"k": "int", "label": "text"}, "rows": [[0, "a"], [0, "b"], [1, "c"]]},
    )
    db = dv.connect(url)
    result = dv.Range(table=db.table("t", lookups={"k": db.table("far")}), column="v", min=1).run()
    assert (result.status, segments(result)) == ("error", []) and "count rows twice" in result.message


def test_values_that_fare_alike_share_a_sentence():
    frame = pd.DataFrame({"shop": list("aaaabbbccdefghijklmnopqrstuvwxyz") * 40})
    frame["v"] = frame["shop"].isin(list("abc")).astype(int)
    assert dv.Range(table=dv.table(frame), column="v", max=0).run().why == (
        "All of it lies where shop = a, b or c. For each: every row there is affected.",
    )


@pytest.mark.parametrize("lost", ["NNNNSSSEE", "ABCDEFGHI"])
def test_a_fault_that_spares_one_small_segment_is_not_even(lost):
    chance, days = np.random.default_rng(0), pd.date_range(end=DAY, periods=50).repeat(600)
    frame = pd.DataFrame({"at": days, "region": chance.choice([*lost, "W"], len(days))})
    frame["channel"] = chance.choice(["web", "shop"], len(days))
    frame = frame[(frame["at"] < pd.Timestamp(DAY)) | (frame.region == "W")]
    result = dv.Trend(table=dv.table(frame, time="at")).run(DAY)
    if len(set(lost)) > 5:
        assert result.why[0] == "It hits every region but W."
    else:
        assert segments(result) == [{"region": each} for each in "NSE"]


def test_identifiers_dates_secrets_and_what_is_read_are_no_candidates(orders):
    frame = orders.assign(
        shipped=orders["at"].dt.strftime("%Y%m%d").astype(int),
        ticket=orders.id.map("T{}".format),
        team=orders.region,
    )
    rows = table(frame, derive={"way": "upper(channel)"}, sensitive="team")
    result = dv.AcceptedValues(table=rows, column="way", values=["STORE"]).run(DAY)
    assert list(result.ask(candidates(result.evidence)).sizes) == ["region", "hour of day"]
    with pytest.raises(DvkitError, match="sensitive"):
        result.explain(["team"])
    with pytest.raises(DvkitError, match="region"):
        result.explain(["regoin"])


def test_the_tables_own_dimensions_are_kept_to(orders):
    frame = orders.assign(amount=orders.amount.mask(orders.region == "B"))
    result = dv.NotNull(table=table(frame, dimensions="channel", time=None), column="amount").run(DAY)
    assert result.why == ("It is spread evenly over channel.",)
    assert [cause.segment for cause in result.explain(["REGION"])] == [{"region": "B"}]


def test_a_cause_across_many_dimensions_is_found_in_few_small_statements():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({f"d{n}": rng.choice(list("abcdefgh"), 40_000) for n in range(12)})
    frame["v"] = np.where((frame.d0 == "a") & (frame.d11 == "b"), -1, 1)
    result = dv.Range(table=dv.table(frame), column="v", min=0).run()
    assert segments(result) == [{"d0": "a", "d11": "b"}]
    assert sum("GROUP BY" in sql for sql in result.sql) == 4
    choice = result.ask(candidates(result.evidence))
    assert result.ask(best_splits(choice.evidence.within({"d0": "a"}), choice.sizes))[0] == "d11"


def test_a_sorted_column_is_not_taken_for_one_with_few_values():
    n = np.arange(100_000)
    frame = pd.DataFrame({"batch": [f"b{k}" for k in n // 100], "shop": n % 3, "v": n % 3})
    result = dv.Range(table=dv.table(frame), column="v", min=1).run()
    assert (segments(result), result.details["dimensions"]) == ([{"shop": 0}], ["shop"])


def test_a_loss_and_a_surplus_are_both_named(orders):
    target = pd.concat([orders[orders.region != "A"], orders[orders.region == "C"]])
    assert {s["region"] for s in segments(reconcile(orders, target, by="channel"))} == {"A", "C"}


@pytest.mark.parametrize(
    ("fault", "shape"),
    [
        (lambda f, hit: f[~hit], "lost rows"),
        (lambda f, hit: pd.concat([f, f[hit]]), "doubled rows"),
        (lambda f, hit: f.assign(amount=f.amount.mask(hit, f.amount * 100)), "a unit factor"),
        (lambda f, hit: f.assign(amount=f.amount.mask(hit, f.amount + 9)), "changed values"),
        (lambda f, hit: f.assign(at=f["at"].mask(hit, f["at"] + pd.Timedelta(days=1))), "a shifted date"),
    ],
)
def test_the_shape_of_a_gap(orders, fault, shape):
    result = reconcile(orders, fault(orders, on(orders) & (orders.region == "B")))
    assert (segments(result), result.details["shape"]) == ([{"region": "B"}], shape)


@pytest.mark.parametrize("hours", [24, 2])
def test_a_clock_that_is_always_off_is_a_shifted_date(orders, hours):
    result = reconcile(orders, orders.assign(at=orders["at"] + pd.Timedelta(hours=hours)))
    assert (segments(result), result.details["shape"]) == ([], "a shifted date")


def test_one_lost_row_is_no_shifted_date_though_it_leaves_the_next_days_count():
    days = pd.to_datetime([DAY, DAY, pd.Timestamp(DAY) + pd.Timedelta(days=1)])
    source = pd.DataFrame({"id": [1, 2, 3], "at": days, "v": [1.5, None, 2.5]})
    sides = {"source": source, "target": source[source.id != 2]}
    result = dv.Reconcile(**{side: dv.table(rows, time="at", key="id") for side, rows in sides.items()}).run(
        DAY
    )
    assert result.details["shape"] == "lost rows"
    assert result.why[0] == "It looks like lost rows: 1 row of frame did not arrive."


def test_a_dimension_that_is_coded_differently_is_not_blamed(orders):
    target = orders[orders.channel != "phone"].assign(region=orders.region.replace({"A": "a"}))
    result = reconcile(orders, target)
    assert segments(result) == [{"channel": "phone"}]
    assert "different values for region" in result.why[-1]


def test_one_row_of_a_table_of_totals_can_be_a_cause():
    totals = pd.DataFrame({"region": list("ABCDE"), "amount": [900.5, 400, 700, 650, 300]})
    booked = totals.assign(amount=totals.amount - 80 * (totals.region == "C"))
    result = dv.Reconcile(
        source=dv.table(totals), target=dv.table(booked), measures="sum(amount)", by="region"
    ).run()
    assert segments(result) == [{"region": "C"}]


def test_headers_against_lines_are_not_called_surplus_rows(orders):
    lines = pd.concat([orders.assign(amount=orders.amount / 2)] * 2)
    result = reconcile(orders, lines[lines.channel != "phone"])
    assert segments(result) == [{"channel": "phone"}]
    assert "shape" not in result.details


def test_rows_lost_for_an_empty_column_that_the_target_lacks(orders):
    source = orders.assign(customer=orders.customer.mask(orders.id % 8 == 0))
    result = reconcile(source, source.dropna().drop(columns="customer"))
    assert result.why[0] == "Just as many rows are missing as have an empty customer."


def test_the_hours_of_a_cause_are_told(orders):
    result = reconcile(orders, orders[~(on(orders) & (orders["at"].dt.hour >= 14))])
    assert segments(result) == [{"hour of day": "14 to 23"}]


@pytest.mark.parametrize(
    ("rate", "sentence"),
    [
        (lambda ago: 0.3 * (ago == 0), "It is new: the day before did not have it."),
        (lambda ago: 0.01 + 0.3 * (ago <= 19), "It began suddenly on 2026-02-20, and has lasted 20 days."),
        (lambda ago: 0.05 * (10 - ago), "It has been growing since 2026-03-02."),
        (lambda ago: 0.3 * (ago % 2 == 0), "It comes and goes: 14 of the last 28 days had it."),
        (lambda ago: 0.3, "It is not new: each of the 27 days before had it too."),
    ],
)
def test_since_when(orders, rate, sentence):
    ago = (pd.Timestamp(DAY) - orders["at"].dt.normalize()).dt.days
    frame = orders.assign(amount=orders.amount.mask(np.random.default_rng(2).random(len(ago)) < rate(ago)))
    result = dv.NotNull(table=table(frame), column="amount").run(DAY)
    assert (segments(result), result.why[1]) == ([], sentence)


def test_a_big_day_is_compared_with_the_day_before_alone(orders, monkeypatch):
    monkeypatch.setattr(base, "MAX_ROWS", 300)
    result = dv.Range(table=table(orders), column="amount", max=20).run(DAY)
    assert result.why[-1] == "It is not new: the day before had it too."


@pytest.mark.parametrize(
    "columns", [{}, {"word": [f"w{n % 500}" for n in range(1000)]}, {"shop": ["a", "b"] * 500}]
)
def test_nothing_is_said_where_nothing_can_be_named(columns):
    result = dv.Range(table=dv.table(pd.DataFrame({"v": range(1000), **columns})), column="v", min=2).run()
    assert (result.status, result.causes, result.why) == ("fail", (), ())


def test_an_infinite_amount_is_not_said_to_be_spread_evenly(orders):
    result = reconcile(orders, orders.assign(amount=orders.amount.mask(orders.region == "A", np.inf)))
    assert (result.status, result.why) == ("fail", ())


def test_a_mere_level_has_no_cause(orders):
    result = dv.RowCount(table=table(orders), min=10_000).run(DAY)
    assert (result.status, result.why) == ("fail", ())


def test_numpy_is_not_loaded_without_a_search(databases):
    url = databases.on("sqlite", t={"columns": {"v": "int"}, "rows": [[None]]})
    code = (
        f"import sys, dvkit as dv; r = dv.NotNull(table=dv.connect({url!r}).table('t'), column='v').run();"
        "print(r.status, 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["fail", "False"]


def test_a_nearly_constant_column_is_the_last_split_of_a_level():
    frame = pd.DataFrame({"revision": [1] * 199 + [2], "shop": ["a", "b"] * 100, "same": "x"})
    result = dv.RowCount(table=dv.table(frame)).run()
    choice = result.ask(candidates(result.evidence))
    assert result.ask(best_splits(choice.evidence, choice.sizes)) == ["shop", "revision"]


def test_a_diff_of_timestamped_tables_has_a_cause(orders):
    result = dv.Diff(source=table(orders), target=table(orders, where="region <> 'A'")).run(DAY)
    assert segments(result) == [{"region": "A"}]


@pytest.mark.parametrize(
    ("looked_up", "cities", "cause"),
    [
        (["target"], "WXYZ", {"shop_key": 3}),
        (["source"], "WXYZ", {"shop_key": 3}),
        (["source", "target"], "WXYZ", {"city": "Y"}),
        (["source", "target"], "WWYY", {"shop_key": 3}),
    ],
)
def test_a_key_gives_way_only_to_a_label_that_all_sides_have(orders, looked_up, cities, cause):
    shops = {"shop_key": dv.table(pd.DataFrame({"shop_key": [1, 2, 3, 4], "city": list(cities)}))}
    source = orders.assign(shop_key=orders.id % 4 + 1)
    frames = {"source": source, "target": source[source.shop_key != 3]}
    sides = {side: table(frame, lookups=shops if side in looked_up else {}) for side, frame in frames.items()}
    assert segments(dv.Reconcile(**sides).run(DAY)) == [cause]


@pytest.mark.parametrize(("hours", "words"), [(2, "2 hours later"), (-5, "5 hours earlier")])
def test_a_lasting_shift_of_the_clock_is_measured_and_dated(orders, hours, words):
    moved = orders["at"].mask(orders["at"] >= "2026-03-08 06:00", orders["at"] + pd.Timedelta(hours=hours))
    shape, since = reconcile(orders, orders.assign(at=moved)).why
    assert shape.startswith(f"It looks like a shifted date: the times in frame are {words} than in")
    assert since == "It began suddenly on 2026-03-08, and has lasted 4 days."


def test_lost_hours_among_equal_ones_are_no_shifted_clock():
    source = pd.DataFrame({"at": pd.date_range(f"{DAY} 08:00", periods=960, freq="min"), "id": range(960)})
    result = reconcile(source := source.assign(amount=1), source[120:])
    assert (segments(result), result.details["shape"]) == ([{"hour of day": "8 to 9"}], "lost rows")


def test_a_fault_that_was_small_the_day_before_is_not_called_new(orders):
    stray = orders.id == orders[on(orders, DAY - dt.timedelta(1)) & ~on(orders)].id.min()
    result = reconcile(orders, orders[~stray & ~(on(orders) & (orders.region == "A"))])
    assert result.why[-1] == "It has jumped: the day before had far less of it."


def test_a_doubled_morning_shows_in_a_repeated_key(orders):
    doubled = pd.concat([orders, orders[on(orders) & (orders["at"].dt.hour < 9)]])
    assert segments(dv.Unique(table=table(doubled)).run(DAY)) == [{"hour of day": "0 to 8"}]


def test_what_hits_everything_is_not_said_to_be_spread(orders):
    assert reconcile(orders, orders[~on(orders)]).why[0].startswith("It looks like lost rows")
    assert dv.Range(table=table(orders), column="amount", max=0).run(DAY).why[0].startswith("It is not new")


@pytest.mark.parametrize("measure", ["sum(amount)", "avg(amount)"])
def test_a_trend_tells_a_unit_factor_from_one_huge_row(orders, measure):
    def shape(amount):
        result = dv.Trend(table=table(orders.assign(amount=amount)), measure=measure).run(DAY)
        assert result.status == "fail"
        return result.details.get("shape")

    today = orders[on(orders)]
    assert shape(orders.amount.mask(on(orders), orders.amount * 100)) == "a unit factor"
    assert shape(orders.amount.mask(orders.id == today.id.min(), today.amount.sum() * 99)) is None


def test_a_filled_column_is_named_in_words():
    frame = pd.DataFrame({"refund": [None, None, None, 1.5] * 50, "v": [1, 1, 1, None] * 50})
    (why,) = dv.NotNull(table=dv.table(frame), column="v").run().why
    assert why == "All of it lies where refund is filled: every row there is affected."


def test_a_few_stray_values_are_named_though_the_sample_lacks_some(database):
    rows = [[n, "ok" if n < 9 else "odd" if n < 99 else "rare", n // 40] for n in range(100)]
    url = database(
        t={"columns": {"id": "int", "kind": "text", "k": "int"}, "rows": rows},
        far={"columns": {"k": "int"}, "rows": [[0]]},
    )
    t, far = dv.connect(url).table("t", key="id"), dv.connect(url).table("far", key="k")
    known = {"column": "kind", "values": "ok"}
    assert dv.AcceptedValues(table=t, **known).run().message.endswith(", namely odd and rare")
    assert dv.References(table=t, key="k", to=far).run().message.endswith(", namely 1 and 2")
    for unnamed in (
        dv.References(table=t, key="id", to=far),
        dv.References(table=t, key="k", to=far.replace(sensitive="k")),
        dv.AcceptedValues(table=t.replace(sensitive="kind"), **known),
    ):
        assert (result := unnamed.run()).status == "fail" and "namely" not in result.message


def test_a_tolerance_of_part_of_a_row_is_pointed_out():
    result = dv.Range(table=dv.table(pd.DataFrame({"v": range(99)})), column="v", min=1, tolerance=0.05).run()
    assert result.message.endswith(", beyond the tolerance of 0.05 rows (a share is written 5%)")


def test_an_offset_that_moves_no_row_to_another_day_hides_no_loss():
    chance = random.Random(1)
    hours = chance.choices(range(8, 19), [1, 3, 6, 9, 12, 7, 4, 8, 11, 5, 2], k=2000)
    source = pd.DataFrame(
        {
            "at": pd.Timestamp("2026-03-11") + pd.to_timedelta(hours, "h"),
            "channel": ["kiosk" if n % 80 == 0 else chance.choice(["web", "shop"]) for n in range(2000)],
        }
    )
    target = source[source.channel != "kiosk"].assign(at=lambda rows: rows["at"] - pd.Timedelta(hours=1))
    check = dv.Reconcile(source=dv.table(source, time="at"), target=dv.table(target, time="at"))
    assert segments(check.run("2026-03-11")) == [{"channel": "kiosk"}]


def test_earlier_copies_of_a_key_give_no_hour_the_blame():
    today = pd.DataFrame({"id": range(1440), "at": pd.date_range("2026-03-11", periods=1440, freq="min")})
    earlier = today[::2].assign(
        at=lambda rows: pd.Timestamp("2026-03-10") + pd.to_timedelta(rows.id % 480, "min")
    )
    result = dv.Unique(table=dv.table(pd.concat([today, earlier]), time="at"), key="id").run("2026-03-11")
    assert (result.value, segments(result)) == (720, [])


def test_a_key_of_several_columns_is_a_row_and_is_not_named():
    near, far = (dv.table(pd.DataFrame({"given": [name], "family": ["b"]})) for name in ("secret", "a"))
    assert "secret" not in dv.References(table=near, key=["given", "family"], to=far).run().message
