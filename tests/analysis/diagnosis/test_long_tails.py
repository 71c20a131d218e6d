"""Causes where a few rows hold most of the money."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import dvkit as dv

DAY = dt.date(2026, 6, 17)


def payments(per_day, days=2, seed=0):
    """`ago` and `luck` are for planting faults, and are not in the tables."""
    rng = np.random.default_rng(seed)
    ago = np.repeat(np.arange(days), rng.poisson(per_day, days))
    count = len(ago)
    return pd.DataFrame(
        {
            "id": range(count),
            "at": pd.Timestamp(DAY) + pd.to_timedelta(rng.beta(3, 2.5, count) - ago, "D").floor("s"),
            "country": rng.choice(["US", "DE", "FR", None], count, p=[0.5, 0.2, 0.2, 0.1]),
            "device": rng.choice(["ios", "web", "android"], count),
            "plan": rng.choice(list("abcdefgh"), count),
            "amount": rng.lognormal(3, 2, count).round(2),
            "ago": ago,
            "luck": rng.random(count),
        }
    )


def table(frame):
    return dv.table(frame.drop(columns=["ago", "luck"]), time="at", key="id")


def reconcile(source, target):
    return dv.Reconcile(source=table(source), target=table(target), measures="sum(amount)").run(DAY)


def in_cents(frame, condition):
    return frame.assign(amount=frame.amount.mask(frame.eval(condition), frame.amount * 100))


def segments(result):
    return [cause.segment for cause in result.causes]


@pytest.mark.parametrize("rows", [100, 500])
@pytest.mark.parametrize(
    ("condition", "segment"),
    [
        ("device == 'ios'", {"device": "ios"}),
        ("country == 'DE' and luck < 0.6", {"country": "DE"}),
        ("country == 'US' and device == 'web'", {"country": "US", "device": "web"}),
    ],
)
def test_a_wrong_unit_is_located(rows, condition, segment):
    source = payments(rows)
    result = reconcile(source, in_cents(source, condition))
    assert segments(result) == [segment]
    assert result.details["shape"] == "a unit factor"


@pytest.mark.parametrize("seed", range(4))
def test_the_segment_of_one_large_row_among_many_wrong_ones_is_not_blamed(seed):
    source = payments(4000, seed=seed)
    assert not reconcile(source, in_cents(source, "luck < 0.02")).causes
    assert not reconcile(source, source.query("luck >= 0.02")).causes


def test_rounding_all_day_is_given_no_hours():
    for seed in range(4):
        source = payments(400, seed=seed)
        rounded = source.assign(amount=source.amount.mask(source.country == "DE", source.amount.round()))
        result = reconcile(source, rounded)
        assert segments(result) == [{"country": "DE"}]
        assert "lies between" not in " ".join(result.why)


@pytest.mark.parametrize(
    ("lost", "sentence"),
    [
        ("country == 'DE'", "It is not new"),
        ("luck < (10 - ago) * 0.03", "It has been growing since 2026-06-0"),
        ("luck < 0.05 or (luck < 0.12 and ago < 4)", "It began suddenly on 2026-06-14"),
        ("country == 'DE' and ago % 7 == 0", "It comes back each week"),
    ],
)
def test_since_when_goes_by_the_rows(lost, sentence):
    source = payments(400, days=30)
    assert reconcile(source, source[~source.eval(lost)]).why[-1].startswith(sentence)


def test_a_load_that_stops_is_one_stretch_of_hours():
    frame = payments(500, days=45)
    kept = frame[(frame.ago > 0) | (frame["at"].dt.hour < 15)]
    result = dv.Trend(table=table(kept), measure="sum(amount)", tolerance="1%").run(DAY)
    assert [segment["hour of day"][:5] for segment in segments(result)] == ["15 to"]


def test_a_group_that_loses_all_its_rows_fails_however_its_sum_swings():
    frame = payments(150, days=60)
    for kept, status in ((frame, "pass"), (frame.query("ago > 0 or country != 'DE'"), "fail")):
        assert dv.Trend(table=table(kept), measure="sum(amount)", by="country").run(DAY).status == status
