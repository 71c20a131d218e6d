"""A monitor finds what changed in a table from its own past, and tells each problem once."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest

import dvkit as dv

DAY = dt.date(2026, 3, 11)
NAME = "sales is as usual"
TYPES = {
    "sold_at": "timestamp",
    "channel": "text",
    "region": "text",
    "code": "text",
    "product": "integer",
    "amount": "float",
    "paid": "boolean",
    "due": "date",
}


def ago(days):
    return DAY - dt.timedelta(days)


def sales(days=70, a_day=300, seed=0):
    chance = np.random.default_rng(seed)
    ages = np.repeat(np.arange(days), chance.integers(a_day * 0.95, a_day * 1.05 + 1, days))
    size = len(ages)
    midnights = pd.Timestamp(DAY) - pd.to_timedelta(ages, "D")
    return pd.DataFrame(
        {
            "sold_at": midnights + pd.to_timedelta(chance.integers(8 * 3600, 20 * 3600, size), "s"),
            "channel": chance.choice(["store", "online", "phone"], size, p=[0.5, 0.3, 0.2]),
            "region": chance.choice(["North", "South", "East", "West"], size),
            "code": [f"AB{number}" for number in chance.integers(100_000, 999_999, size)],
            "product": chance.integers(1, 7, size),
            "amount": chance.lognormal(3.5, 0.6, size).round(2),
            "paid": chance.random(size) < 0.8,
            "due": (midnights + pd.Timedelta(days=14)).date,
        }
    )


def on(frame, first=0, last=0):
    """Which rows are from `first` to `last` days ago."""
    return frame.sold_at.dt.date.between(ago(first), ago(last))


def results(frame, day=DAY, table=None, **fields):
    sold = dv.table(frame, time="sold_at", name="sales", **table or {})
    result = dv.Monitor(table=sold, **fields).run(day)
    return {each.name.removeprefix(f"{NAME}: "): each for each in (result, *result.related)}


def changed(frame, column, change, where=True):
    return frame.assign(**{column: frame[column].mask(on(frame) & where, change(frame[column]))})


def test_an_ordinary_day_has_one_result_that_says_what_was_watched():
    ((name, result),) = results(sales()).items()
    assert (name, result.status) == (NAME, "pass")
    assert "volume, hours, repeated rows and 7 columns were held against 69 earlier days" in result.message
    assert result.value == on(sales()).sum()


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("amount", lambda old: old * 100, "amount is about 100 times its usual size where region = East"),
        ("amount", lambda old: old / 100, "amount is about 1/100 of its usual size where region = East"),
        ("amount", lambda old: -old, "amount is negative in"),
        ("amount", lambda old: old * 0, "amount is 0 in"),
        ("amount", lambda old: old.round(), "amount is a whole number in"),
        ("amount", lambda old: None, "amount is empty in"),
        ("code", lambda old: old.str[:4], "code has fewer than 8 characters in"),
        ("code", lambda old: old.str.lower(), "code is in lower case in"),
        ("code", lambda old: "Ã¤" + old.str[2:], "code has the Ã of wrongly decoded text in"),
        ("due", lambda old: old - dt.timedelta(365), "due is earlier than 8 days after sold_at in"),
        ("channel", lambda old: "app", "channel has the new value app in"),
        ("due", lambda old: dt.date(1900, 1, 1), "due is blank or a placeholder in"),
    ],
)
def test_a_fault_in_a_segment_is_one_result_with_its_column_segment_and_rows(column, change, words):
    frame = sales()
    is_hit = on(frame) & (frame.region == "East")
    ((name, result),) = results(changed(frame, column, change, is_hit)).items()
    assert (name, result.status) == (column, "fail")
    assert words in result.message
    assert result.causes[0].segment == {"region": "East"}
    assert 0.9 * is_hit.sum() <= (result.rows().region == "East").sum() <= is_hit.sum()


def test_a_lost_segment_is_one_problem_about_rows():
    frame = sales()
    frame["product"] = frame["product"].mask(frame.channel == "online", 7)
    ((name, result),) = results(frame[~(on(frame) & (frame.channel == "online"))]).items()
    assert name == "rows"
    assert "no rows where channel = online" in result.message


def test_a_segment_that_was_loaded_twice_is_found_with_its_rows():
    frame = sales()
    again = frame[on(frame) & (frame.channel == "phone") & (frame.region == "West")]
    ((name, result),) = results(pd.concat([frame, again])).items()
    assert name == "rows"
    assert result.causes[0].segment == {"channel": "phone", "region": "West"}
    assert len(result.rows()) == 2 * len(again)


def test_a_shifted_clock_is_a_problem_of_the_rows():
    ((name, result),) = results(changed(sales(), "sold_at", lambda old: old + pd.Timedelta(hours=2))).items()
    assert name == "rows"
    assert "sold_at is at" in result.message
    assert "No cause could be sought" not in " ".join(result.why)
    assert result.rows().sold_at.dt.hour.min() > 10


def test_a_renamed_value_names_both_spellings_and_blames_no_segment():
    result = results(changed(sales(), "channel", lambda old: old.replace("phone", "PHONE")))["channel"]
    assert "the new value PHONE" in result.message
    assert "No row has phone" in result.message
    assert not result.causes


def test_a_change_in_all_rows_is_not_blamed_on_the_largest_segment():
    frame = sales(a_day=60)
    result = results(changed(frame, "code", lambda old: old.str.lower()))["code"]
    assert result.message == "code is in lower case in 100% of the rows, instead of next to none"
    assert not result.causes


def test_whole_numbers_that_were_rounded_are_found():
    frame = sales()
    frame["cents"] = (frame.pop("amount") * 100).astype(int)
    result = results(changed(frame, "cents", lambda old: old.round(-1)))["cents"]
    assert "cents is rounded to tens in 100% of the rows" in result.message


def test_an_earlier_day_under_a_new_date_is_one_problem():
    frame = sales()
    again = frame[on(frame, 2, 2)].assign(sold_at=lambda old: old.sold_at + pd.Timedelta(days=2))
    ((name, result),) = results(pd.concat([frame[~on(frame)], again])).items()
    assert name == "rows"
    assert f"sales seems to hold the rows of {ago(2)} again" in result.message


def test_columns_that_change_by_design_raise_no_alarm_and_hide_none():
    frame = sales(days=183, a_day=100).sort_values("sold_at", ignore_index=True)
    times = frame.sold_at.astype("datetime64[ns]")
    reloaded_at = pd.Timestamp(DAY) + pd.Timedelta(hours=28)
    delays = pd.to_timedelta(np.random.default_rng(0).exponential(3, len(frame)), "D")
    frame = frame.assign(
        id=frame.index + 1,
        month=times.dt.month,
        year=times.dt.year,
        version=((times - delays - times.min()).dt.days.clip(0) // 20).astype(str),
        reloaded_at=reloaded_at,
        updated_at=(times + delays).clip(upper=reloaded_at),
    )
    result = results(frame)[NAME]
    assert "Watched only for empty values: month, year and version" in result.message
    assert not any("problem" in line for line in result.evidence.overview.lines.values())
    assert set(results(changed(frame, "id", lambda old: old * 100), causes=False)) == {"id"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_volume_that_dwindles_gives_no_warning_of_arithmetic():
    frame = sales(days=90)
    age = (pd.Timestamp(DAY) - frame.sold_at.dt.normalize()).dt.days
    is_kept = (frame.index % 300 < 20 * (age - 20)) | (frame.index % 100 == 0)
    assert {each.status for each in results(frame[is_kept], causes=False).values()} <= {"pass", "fail"}


def test_distinct_problems_are_distinct_results():
    frame = changed(sales(), "amount", lambda old: old * 100)
    frame = changed(frame, "code", lambda old: None, frame.region == "North")
    assert set(results(frame[~on(frame) | (frame.index % 2 == 0)])) == {"amount", "code", "rows"}


def test_a_fault_neither_alarms_the_next_day_nor_hides_its_return():
    frame = sales()
    frame.loc[(on(frame, 9, 9) | on(frame)) & (frame.index % 10 == 0), "amount"] = None
    statuses = [set(results(frame, ago(days), causes=False)) for days in (9, 8, 2, 0)]
    assert statuses == [{"amount"}, {NAME}, {NAME}, {"amount"}]


def test_a_lasting_change_fails_for_28_days_and_hides_no_new_one():
    frame = sales(days=100)
    frame = frame[~(on(frame, 30) & (frame.region == "West"))].copy()
    frame.loc[on(frame, 10, 10), "amount"] *= -1
    found = [results(frame, ago(days), causes=False) for days in (31, 30, 10, 3, 2, 0)]
    assert list(map(set, found)) == [{NAME}, {"rows"}, {"rows", "amount"}, {"rows"}, {NAME}, {NAME}]
    assert found[3]["rows"].details["since"] == ago(30)


@pytest.mark.parametrize("days_ago", [8, 12, 16])
def test_a_loss_that_began_while_the_monitor_was_learning_fails(days_ago):
    frame = sales(days=40)
    is_lost = on(frame, days_ago) & (frame.index % 2 == 0)
    found = results(frame[~is_lost], causes=False)
    assert {name: each.status for name, each in found.items()} == {"rows": "fail"}
    assert found["rows"].details["since"] == ago(days_ago)


def test_a_value_that_comes_and_goes_is_missed_once_it_stays_away():
    frame = sales(days=120, a_day=150)
    age = (pd.Timestamp(DAY) - frame.sold_at.dt.normalize()).dt.days
    is_away = (age < 14) | (np.random.default_rng(3).random(120) < 0.25)[age]
    frame["channel"] = frame.channel.mask(is_away & (frame.channel == "phone"), "store")
    assert results(frame, ago(13))[NAME].status == "pass"
    (result,) = results(frame).values()
    assert result.status == "fail"
    assert "phone" in result.message


def test_the_end_of_a_lasting_change_is_no_alarm():
    frame = sales(days=90)
    frame.loc[on(frame, 12, 3), "channel"] = "store"
    found = [set(results(frame, ago(days), causes=False)) for days in (3, 2, 1, 0)]
    assert found == [{"channel"}, {NAME}, {NAME}, {NAME}]


@pytest.fixture
def recorded(tmp_path):
    """A suite with history, in which two columns went wrong 40 days ago and stayed so."""
    frame = sales(days=110, a_day=150)
    frame.loc[on(frame, 40), "amount"] *= 100
    frame.loc[on(frame, 40, 1) & (frame.index % 3 == 0), "code"] = None
    frame.to_parquet(tmp_path / "sales.parquet")
    (tmp_path / "dvkit.yml").write_text(
        "causes: false\n"
        "tables: {sales: {file: sales.parquet, time: sold_at}}\n"
        "checks: [{check: monitor, table: sales}]"
    )
    return dv.Suite.load(tmp_path / "dvkit.yml")


def statuses(suite, day):
    return {each.name.removeprefix(f"{NAME}: "): each.status for each in suite.run(day, record=True)}


def test_with_history_a_change_stays_open_until_it_is_over(recorded):
    assert statuses(recorded, ago(40)) == {"amount": "fail", "code": "fail"}
    assert statuses(recorded, ago(1)) == {"amount": "fail", "code": "fail"}
    changes = {each.name: each.change for each in recorded.run(DAY, record=True)}
    assert changes == {f"{NAME}: amount": "still", f"{NAME}: code": "recovered"}


def test_each_problem_is_accepted_alone(recorded):
    statuses(recorded, ago(38))
    recorded.past().accept(f"{NAME}: amount")
    assert statuses(recorded, ago(38)) == {"amount": "pass", "code": "fail"}
    assert statuses(recorded, ago(37)) == {"code": "fail"}
    assert statuses(recorded, ago(20)) == {"code": "fail"}


def test_every_engine_finds_the_same(database):
    frame = sales(days=45, a_day=120)
    frame = changed(frame, "amount", lambda old: old * 100, frame.region == "East")
    frame = changed(frame, "code", lambda old: old + " ", frame.channel == "store")
    frame = changed(frame, "product", lambda old: old.replace(2, 3))
    frame = changed(frame, "due", lambda old: old + dt.timedelta(365), frame.channel == "phone")
    frame = pd.concat([frame, frame[on(frame, 3, 3)]])
    rows = [(row[0].to_pydatetime(), *row[1:]) for row in frame.astype(object).to_numpy().tolist()]
    table = dv.connect(database(sales={"columns": TYPES, "rows": rows})).table("sales", time="sold_at")
    check = dv.Monitor(table=table)

    assert check.run(ago(1)).status == "pass"
    assert len(check.run(ago(3)).rows()) == on(frame, 3, 3).sum()
    result = check.run(DAY)
    found = {each.name: (each.message, len(each.rows())) for each in (result, *result.related)}
    expected = {each.name: (each.message, len(each.rows())) for each in results(frame).values()}
    assert found == expected
    assert set(found) == {f"{NAME}: {name}" for name in ("amount", "code", "product", "due")}


def test_a_passing_day_groups_the_table_once():
    statements = results(sales())[NAME].sql
    assert sum("GROUP BY" in statement for statement in statements) == 1


def test_a_broken_key_and_its_looked_up_columns_are_one_problem(databases):
    frame = sales(days=50, a_day=100)[["sold_at", "product"]]
    frame = changed(frame, "product", lambda old: 99, frame["product"] < 3)
    facts = [(time.to_pydatetime(), product) for time, product in frame.astype(object).to_numpy()]
    products = [(number, f"kind {number % 2}", f"maker {number % 3}") for number in range(1, 7)]
    url = databases.on(
        "duckdb",
        sales={"columns": {"sold_at": "timestamp", "product": "integer"}, "rows": facts},
        products={"columns": {"product": "integer", "kind": "text", "maker": "text"}, "rows": products},
    )
    shop = dv.connect(url)
    table = shop.table("sales", time="sold_at", lookups={"product": shop.table("products")})
    result = dv.Monitor(table=table).run(DAY)
    assert (result.name, result.related) == (f"{NAME}: product", ())
    assert set(result.details["columns"]) == {"product", "kind", "maker"}


def test_a_sensitive_column_is_watched_without_a_value_being_shown():
    frame = changed(sales(), "amount", lambda old: old * 100)
    frame = changed(frame, "channel", lambda old: "secret-new")
    found = results(frame, table={"sensitive": ["amount", "channel"]})
    assert set(found) == {"amount", "channel"}
    for result in found.values():
        assert (result.value, result.causes) == (None, ())
        assert not any(character.isdigit() for character in result.message)
        shown = json.dumps(result.to_dict(), default=str) + result._repr_mimebundle_()["text/html"]
        assert "secret-new" not in shown + result.rows().to_csv()
        assert "online" not in shown


def test_columns_ignore_exclude_and_sensitivity_choose_what_is_judged():
    frame = changed(sales(), "amount", lambda old: None, sales().index % 10 == 0)
    assert set(results(frame, columns=["am*"])) == {"amount"}
    assert results(frame, ignore="AMOUNT")[NAME].status == "pass"
    assert results(frame, sensitivity=0.1)[NAME].status == "pass"
    assert results(frame, exclude=DAY)[NAME].status == "skip"
    assert "no column amout" in results(frame, ignore="amout")[NAME].message


def test_what_cannot_be_judged_does_not_pass():
    young = results(sales(days=20))[NAME]
    assert (young.status, "19 days with rows" in young.message) == ("skip", True)
    timeless = dv.Monitor(table=dv.table(sales(days=1), name="sales")).run(DAY)
    assert (timeless.status, "time column" in timeless.message) == ("error", True)
    frame = sales()
    assert {name: each.status for name, each in results(frame[~on(frame)]).items()} == {
        "sales: has rows": "fail",
        NAME: "skip",
    }


def test_a_day_on_which_no_row_meets_the_filter_fails():
    frame = sales()
    found = results(frame[~(on(frame) & (frame.region == "East"))], where="region = 'East'")
    assert {name: each.status for name, each in found.items()} == {"rows": "fail"}


def test_a_weekly_table_is_judged_by_the_week():
    frame = sales(days=280, a_day=100)
    frame = changed(frame[frame.sold_at.dt.day_of_week == DAY.weekday()], "amount", lambda old: -old)
    assert set(results(frame, window="7d")) == {"amount"}
    assert "use window: 7d" in results(frame, lookback="98d")[NAME].message


def test_false_alarms_do_not_grow_with_the_columns():
    frame = sales(days=100, a_day=60)[["sold_at"]]
    noise = np.random.default_rng(1).lognormal(3, 1, (len(frame), 500))
    noise[on(frame), 417] *= -1
    frame = frame.join(pd.DataFrame(noise).add_prefix("c"))
    ((name, result),) = results(frame, causes=False).items()
    assert name == "c417"
    lines = result.evidence.overview.lines.values()
    assert sum("problem" in states for states in zip(*lines, strict=True)) <= 3


def test_a_result_shows_a_chart_and_the_grid_of_what_changed_when():
    result = results(changed(sales(), "amount", lambda old: None, sales().region == "East"))["amount"]
    assert "amount is empty" in result.plot().layout.title.text
    assert result.evidence.overview.lines["amount"][-1] == "problem"
    assert result._repr_mimebundle_()["text/html"].count(f'title="{DAY}: problem"') == 1
    bars = result.explore().split_by("region").bars()
    assert bars["found"].to_dict() == {"East": 1, "North": 0, "South": 0, "West": 0}
