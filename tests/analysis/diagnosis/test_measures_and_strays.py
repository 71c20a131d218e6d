"""Each measure that is off has its own cause, and lost rows are never set off against surplus ones."""

import datetime as dt
import random

import pandas as pd
import pytest

import dvkit as dv
from dvkit.analysis.evidence import matching
from dvkit.views.charts import charts_of

DAY = dt.date(2026, 3, 11)
MEASURES = {"orders": "count(*)", "units": "sum(units)", "revenue": "sum(amount)"}


def sales():
    """1,200 rows on each of three days."""
    chance = random.Random(0)
    return pd.DataFrame(
        {
            "id": range(3600),
            "day": [DAY - dt.timedelta(n // 1200) for n in range(3600)],
            "country": chance.choices(["US", "DE", "JP", "FR", "UK"], k=3600),
            "channel": chance.choices(["web", "store", "phone"], [12, 12, 1], k=3600),
            "units": chance.choices([1, 2, 3], k=3600),
            "amount": chance.choices(range(10, 30), k=3600),
        }
    )


def with_two_faults(frame):
    """Phone orders are lost today. Japan's amounts have been a hundred times too large for two days."""
    in_yen = (frame.country == "JP") & (frame.day >= DAY - dt.timedelta(1))
    frame = frame.assign(amount=frame.amount.mask(in_yen, frame.amount * 100))
    return frame[(frame.channel != "phone") | (frame.day < DAY)]


def reconcile(source, target, key="id", **fields):
    sides = {"source": source, "target": target}
    tables = {name: dv.table(frame, name=name, time="day", key=key) for name, frame in sides.items()}
    return dv.Reconcile(**tables, **fields).run(DAY)


def titles(result):
    return [chart.title for chart in charts_of([result])[0]]


@pytest.mark.parametrize("key", ["id", ()])
def test_each_measure_has_its_own_cause_shape_and_date(key):
    result = reconcile(sales(), with_two_faults(sales()), key, measures=MEASURES)
    assert [cause.segment for cause in result.causes] == [{"country": "JP"}, {"channel": "phone"}]
    assert all(sentence.startswith("For ") for sentence in result.why)
    assert result.why[0].startswith("For revenue, nearly all of the gap is country = JP")
    assert "For orders and units, all of the gap is channel = phone." in result.why
    found = result.details["measures"]
    assert (found["revenue"]["shape"], found["revenue"]["began"].day) == ("a unit factor", 10)
    assert (found["orders"]["shape"], found["orders"]["began"].day) == ("lost rows", 11)


def test_each_measure_is_charted_and_the_largest_first():
    result = reconcile(sales(), with_two_faults(sales()), measures=MEASURES)
    measures = [title.rpartition(": ")[2] for title in titles(result)]
    assert measures == ["revenue"] * 3 + ["orders"] * 3 + ["units"] * 3


def test_one_fault_in_all_measures_is_told_once():
    result = reconcile(sales(), sales().query("channel != 'phone'"), measures=MEASURES)
    (cause,) = result.causes
    assert cause.measures == dict.fromkeys(MEASURES, 1)
    assert result.why[0] == "All of the gap is channel = phone."


def test_a_cause_does_not_speak_for_a_measure_that_cannot_be_explained():
    target = sales().query("channel != 'phone'").assign(amount=lambda rows: rows.amount + 1)
    result = reconcile(sales(), target, measures={"top": "max(amount)", "orders": "count(*)"})
    assert result.why[0] == "For orders, all of the gap is channel = phone."


def keyed(database, source, target, key, elsewhere=False):
    columns = {"id": "int", "code": "text", "part": "int"}
    tables = {
        name: {"columns": columns, "rows": [[n, f"k{n // 2}", n % 2] for n in numbers]}
        for name, numbers in {"s": source, "t": target}.items()
    }
    near = dv.connect(database(**tables))
    far = dv.connect(database(t=tables["t"])) if elsewhere else near
    return {"source": near.table("s", key=key), "target": far.table("t", key=key)}


@pytest.mark.parametrize(("key", "elsewhere"), [("id", False), (["code", "part"], True)])
@pytest.mark.parametrize("doubled", [39, 42])
def test_doubled_rows_do_not_make_up_for_lost_ones(database, key, elsewhere, doubled):
    sides = keyed(database, range(300), [*range(42, 300), *range(300 - doubled, 300)], key, elsewhere)
    result = dv.Reconcile(**sides, tolerance="2%").run()
    assert (result.status, result.value, result.impact) == ("fail", 1, 0.14)
    assert result.message == f"t differs from s key by key: 42 rows are lost and {doubled} are doubled"
    assert result.rows()["difference"].value_counts().to_dict() == {"lost": 42, "doubled": doubled}
    assert dv.Reconcile(**sides, tolerance="15%").run().status == "pass"


def test_a_key_that_repeats_on_both_sides_alike_passes(database):
    assert dv.Reconcile(**keyed(database, range(40), range(40), "code")).run().status == "pass"


def test_lost_doubled_and_extra_rows_are_counted_apart():
    chance = random.Random(1)
    source = sales()[:1200]
    for _ in range(5):
        lost, doubled, extra = (chance.randint(1, 200) for _ in range(3))
        mixed = source.sample(frac=1, random_state=lost)
        target = pd.concat([mixed[lost:], mixed[-doubled:], mixed[:extra].assign(id=range(-extra, 0))])
        result = reconcile(source, target, measures="sum(amount)")
        assert result.details["rows"] == {"lost": lost, "doubled": doubled, "extra": extra}
    assert "Rows out of place, key by key" in titles(result)


def test_rows_that_cancel_within_a_segment_fail_and_are_placed():
    german = sales()[:1200].query("country == 'DE'")
    result = reconcile(sales(), pd.concat([sales().drop(german.index[:80]), german[-80:]]))
    assert (result.status, result.why[0]) == ("fail", "All of the gap is country = DE.")


def test_rows_are_counted_apart_though_their_amounts_are_very_unequal():
    source = sales()[:1200][["id", "day"]].assign(amount=lambda rows: rows.id**2 / 7)
    result = reconcile(source, pd.concat([source[417:], source[-389:]]), measures="sum(amount)")
    assert result.why[0] == "It looks like lost and surplus rows: 417 rows are lost and 389 are doubled."


def test_a_rejected_row_is_not_lost():
    source = sales()[:1200]
    rejects = dv.table(source[:7], time="day", key="id")
    result = reconcile(source, pd.concat([source[27:], source[-20:]]), rejects=rejects)
    assert (result.status, result.details["rows"]) == ("fail", {"lost": 20, "doubled": 20})


def test_rejects_that_cannot_be_placed_are_neither_a_cause_nor_lost():
    source = sales()[:1200].assign(shop=["closed"] * 20 + ["big"] * 400 + ["other", "last"] * 390)
    rejects = dv.table(source[:20][["day"]], time="day")
    result = reconcile(source, source[420:], (), rejects=rejects)
    assert [cause.segment for cause in result.causes] == [{"shop": "big"}]
    assert "It looks like lost rows: at least 400 rows of source did not arrive." in result.why


@pytest.mark.parametrize("reason", ["no key", "keys of its own", "too many rows"])
def test_a_net_loss_is_only_a_least_number(reason, monkeypatch):
    source = sales()[:1200][["id", "day"]]
    target = source[28:].assign(id=lambda rows: rows.id + 5000 * (reason == "keys of its own"))
    if reason == "too many rows":
        monkeypatch.setattr(matching, "MAX_ROWS", 1000)
    result = reconcile(source, target, () if reason == "no key" else "id")
    assert "It looks like lost rows: at least 28 rows of source did not arrive." in result.why


def test_a_pipeline_explains_each_invariant():
    orders = dv.table(sales(), name="orders", time="day", key="id")
    loaded = dv.table(with_two_faults(sales()), name="sales", time="day", key="id")
    result = dv.Pipeline(steps=[{"inputs": orders, "outputs": loaded, "invariants": MEASURES}]).run(DAY)
    assert [cause.segment for cause in result.causes] == [{"country": "JP"}, {"channel": "phone"}]


@pytest.mark.parametrize("doubled", [30, 42])
def test_a_check_and_its_diagnosis_match_the_keys_once(doubled):
    source = sales().query("day == @DAY")
    target = pd.concat([source.iloc[42:], source.iloc[-doubled:]])
    result = reconcile(source, target, measures=MEASURES)
    assert result.details["rows"] == {"lost": 42, "doubled": doubled}
    assert sum("dv_sides" in statement for statement in result.sql) == 1
