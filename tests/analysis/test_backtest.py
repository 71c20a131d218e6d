from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import dvkit as dv
from dvkit.analysis.forecast import forecast
from dvkit.errors import DvkitError


def sales(count=60, freq="D"):
    values = 1000 + 20 * np.random.default_rng(0).standard_normal(count)
    return pd.Series(values, pd.date_range("2024-01-01", periods=count, freq=freq))


def test_each_row_has_a_status():
    series = sales()
    series.iloc[[40, 50]] = np.nan, 500
    judged = dv.backtest(series)
    assert list(judged.columns) == ["value", "expected", "low", "high", "status"]
    assert judged.status.iloc[[20, 21, 40, 50]].tolist() == ["skip", "pass", "skip", "fail"]


@pytest.mark.parametrize("method", ["learned", "classic"])
def test_the_answer_is_the_forecasters(method):
    series, options = sales(), {"holidays": "US", "sensitivity": 1.5, "method": method}
    band = forecast(series.to_numpy(), list(series.index.to_pydatetime()), **options)
    assert dv.backtest(series, **options).low.iloc[-1] == band.low[0, 0]


def test_an_absent_day_is_a_missing_day():
    series = sales()
    series.iloc[[1, 30, 31]] = np.nan
    pd.testing.assert_frame_equal(dv.backtest(series.dropna()), dv.backtest(series).dropna(subset="value"))


@pytest.mark.parametrize("freq", ["h", "B", "W", "MS", "ME", "QS", "YS"])
def test_other_periods(freq):
    series = sales(600 if freq == "h" else 40, freq)
    series.iloc[-1] /= 2
    assert dv.backtest(series, "DE").status.iloc[-2:].tolist() == ["pass", "fail"]


@pytest.mark.parametrize("convert", [lambda s: s.astype("Int64"), lambda s: s.map(Decimal)])
def test_any_kind_of_number(convert):
    series = sales().round()
    pd.testing.assert_frame_equal(dv.backtest(convert(series)), dv.backtest(series))


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_short_series_is_skipped(count):
    assert dv.backtest(sales(count)).status.tolist() == ["skip"] * count


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda s: s.to_frame(), "needs a Series"),
        (lambda s: s.reset_index(drop=True), "DatetimeIndex"),
        (lambda s: pd.concat([s, s[-1:]]), "twice"),
        (lambda s: s.set_axis(s.index.where(s.index.day != 5)), "missing time"),
        (lambda s: s.set_axis(s.index + pd.to_timedelta(np.arange(60) ** 2, "s")), "evenly spaced"),
        (lambda s: s.astype(str), "not a number"),
        (lambda s: s / 0, "infinite"),
        (lambda s: sales(200_001, "min"), "the limit is"),
    ],
)
def test_bad_input_is_explained(spoil, says):
    with pytest.raises(DvkitError, match=says):
        dv.backtest(spoil(sales()))


@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize("method", ["learned", "classic"])
def test_an_unknown_holiday_code_is_always_refused(count, method):
    with pytest.raises(DvkitError, match="no known country"):
        dv.backtest(sales(count), holidays="Atlantis", method=method)
