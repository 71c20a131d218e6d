from datetime import date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvkit.analysis.calendar import is_holiday
from dvkit.analysis.forecast import forecast, least_past, periods_of_past
from dvkit.errors import DvkitError

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
WEEKDAYS = np.array([1, 1.1, 1.1, 1, 1.3, 0.6, 0.4])


def periods(count, step=DAY, first=datetime(2024, 1, 1)):
    """Starts of periods; the first is a Monday."""
    return [first + step * n for n in range(count)]


def wobble(shape, size=0.03, seed=0):
    return 1 + size * np.random.default_rng(seed).standard_normal(shape)


def weekly(count, size=0.03):
    return 1000 * np.resize(WEEKDAYS, count) * wobble(count, size)


class Judged:
    """Every period of a series against its band."""

    def __init__(self, values, times=None, **options):
        self.values = np.asarray(values, dtype=float).reshape(len(values), -1)
        self.band = forecast(self.values, times or periods(len(values)), judge=len(values), **options)
        self.expected = self.band.expected[:, 0]
        self.alarms = np.flatnonzero(self.caught(1).any(axis=1)).tolist()

    def caught(self, factor):
        return (self.values * factor < self.band.low) | (self.values * factor > self.band.high)

    def alarms_from(self, first):
        return [at for at in self.alarms if at >= first]


def test_weekdays_are_learned_in_three_weeks():
    judged = Judged(weekly(200))
    assert np.isnan(judged.expected[:21]).all()
    assert judged.alarms == []
    assert judged.caught(0.7)[21:].all()
    assert judged.caught(1.4)[21:].all()


@pytest.mark.parametrize("count", [0, 1, 3, 21])
def test_too_little_past_gives_no_band(count):
    band = forecast(np.full((count, 2), 100), periods(count))
    assert band.low.shape == (1, 2)
    assert np.isnan([band.expected, band.low, band.high]).all()


@pytest.mark.parametrize("step", [HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY])
def test_any_step_is_judged_from_the_past_that_it_asks_for(step):
    count = periods_of_past(step)
    times = periods(count, step)
    rhythm = [(1.2 + np.sin(t.hour / 4)) * WEEKDAYS[t.weekday()] for t in times]
    judged = Judged(5000 * np.array(rhythm) * wobble(count), times)
    assert np.isnan(judged.expected).sum() == least_past(step)
    assert judged.alarms == []
    assert judged.caught(0.5)[least_past(step) :].all()


def test_quiet_night_hours_do_not_blunt_the_day():
    times = periods(24 * 56, HOUR)
    rates = np.array([500 if 8 <= t.hour < 20 else 1.5 for t in times])
    judged = Judged(np.random.default_rng(0).poisson(rates), times)
    assert len(judged.alarms) <= 2
    assert judged.caught(0.6)[600:][rates[600:] > 100].mean() > 0.98


def test_holidays_and_their_eves_are_tolerated_then_expected():
    times = periods(800)
    factor = [0.45 if is_holiday("DE", t) else 0.8 if is_holiday("DE", t + DAY) else 1 for t in times]
    values = weekly(800) * np.where([t.weekday() < 5 for t in times], factor, 1)
    judged = Judged(values, times, holidays="DE")
    good_friday = times.index(datetime(2025, 4, 18))
    assert judged.alarms == []
    assert judged.caught(0)[21:].all()
    assert judged.expected[good_friday] == pytest.approx(values[good_friday], rel=0.15)
    assert judged.caught(0.5)[good_friday]
    assert good_friday in Judged(values, times).alarms


def test_a_shop_closed_on_sundays_and_holidays():
    times = periods(500)
    closed = np.array([t.weekday() == 6 or is_holiday("DE", t) for t in times])
    judged = Judged(weekly(500) * ~closed, times, holidays="DE")
    assert judged.alarms == []
    assert judged.caught(0.5)[21:][~closed[21:]].mean() > 0.9
    assert judged.caught(0)[22:][~closed[22:]].all()
    assert judged.expected[69] == 0
    assert judged.band.high[69, 0] < 50


def is_last_working_day(time):
    return time.weekday() < 5 and (time + DAY * (3 if time.weekday() == 4 else 1)).month != time.month


@pytest.mark.parametrize(
    "is_peak",
    [lambda t: (t + DAY).day == 1, lambda t: t.day == 1, lambda t: t.day == 15, is_last_working_day],
)
def test_a_monthly_peak_is_expected_and_missed(is_peak):
    times = periods(500)
    peaks = np.array([is_peak(t) for t in times])
    judged = Judged(weekly(500) * np.where(peaks, 3, 1), times)
    assert judged.alarms_from(70) == []
    assert judged.caught(1 / 3)[100:][peaks[100:]].mean() > 0.9


def test_a_monthly_batch_is_expected_and_missed():
    times = periods(400)
    due = np.array([t.day == 25 for t in times])
    judged = Judged(due * 9000.5 * wobble(400, 0.2), times, rows=due * 300)
    assert judged.alarms_from(25) == []
    assert judged.caught(0)[100:][due[100:]].all()


def test_a_month_end_that_failed_once_is_still_expected():
    times = periods(300)
    values = weekly(300) * [3 if (t + DAY).day == 1 and t.month != 6 else 1 for t in times]
    assert Judged(values, times).alarms_from(70) == [times.index(datetime(2024, 6, 30))]


def test_a_smooth_yearly_season_is_followed():
    judged = Judged(weekly(800) * (1 + 0.5 * np.sin(np.arange(800) * 2 * np.pi / 365)))
    assert judged.alarms == []
    assert judged.caught(0.7)[21:].mean() > 0.98


def test_a_sudden_season_is_expected_in_its_third_year():
    times = periods(1150)
    values = weekly(1150) * [2 if t.month == 12 else 3 if (t.month, t.day) == (2, 14) else 1 for t in times]
    assert Judged(values, times).alarms_from(745) == []


@pytest.mark.parametrize("rate", [1.015, 0.99])
def test_growth_is_followed(rate):
    values = 9000 * rate ** np.arange(90) * wobble(90, 0.01)
    judged = Judged(values)
    assert judged.alarms == []
    assert judged.expected[-1] == pytest.approx(values[-1], rel=0.04)
    assert judged.caught(0.8)[-1]


@pytest.mark.parametrize("factor", [0.01, 0.5, 2, 100])
def test_a_lasting_level_alarms_four_times_and_is_then_normal(factor):
    judged = Judged(weekly(150) * np.where(np.arange(150) >= 70, factor, 1))
    assert judged.alarms == [70, 71, 72, 73]
    assert judged.caught(0.6)[85:].all()


def test_the_end_of_a_long_incident_is_no_alarm():
    values = weekly(120)
    values[70:77] *= 0.5
    assert Judged(values).alarms == [70, 71, 72, 73]


def test_an_empty_table_keeps_alarming_for_three_weeks():
    values = weekly(140)
    values[70:] = 0
    assert Judged(values).alarms == list(range(70, 91))


def test_a_weekday_that_changes_for_good_is_taken_up():
    values = weekly(140)
    values[6:70:7] = 0
    assert Judged(values).alarms == [76, 83, 90]


@pytest.mark.parametrize("until", [71, 120])
def test_an_accepted_day_is_believed_at_once_whether_or_not_it_lasts(until):
    values = weekly(120)
    values[70:until] *= 2
    assert Judged(values, accept=[date(2024, 3, 11)]).alarms == [70]


@pytest.mark.parametrize("until", [71, 120])
def test_an_accepted_empty_day_is_believed_too(until):
    values = weekly(120)
    values[70:until] = 0
    assert Judged(values, accept=[date(2024, 3, 11)]).alarms == [70]


def test_a_week_with_a_holiday_may_be_short_but_not_halved():
    times = periods(30, 7 * DAY)
    values = (
        1000
        * wobble(30, 0.01)
        * [1 - sum(is_holiday("DE", t + DAY * n) for n in range(5)) / 5 for t in times]
    )
    judged = Judged(values, times, holidays="DE")
    assert judged.alarms == []
    assert judged.caught(0.5)[8:].all()


def test_excluded_days_teach_nothing():
    values = weekly(100)
    values[60:80] *= 5
    judged = Judged(values, exclude=[t.date() for t in periods(100)[60:80]])
    assert judged.alarms == list(range(60, 80))


@pytest.mark.parametrize("size", [0, 0.4, 1000])
def test_past_incidents_do_not_widen_the_band(size):
    clean = 1000 * wobble(70, 0.015)
    values = clean.copy()
    values[[5, 46, 53, 62, 68, 69]] *= size
    judged, usual = Judged(values), Judged(clean).band
    assert judged.alarms == [46, 53, 62, 68, 69]
    assert (judged.band.high - judged.band.low)[-1] < 1.25 * (usual.high - usual.low)[-1]


def test_a_series_that_becomes_noisy_for_good_stops_alarming():
    judged = Judged(np.append(weekly(70, 0.005), weekly(100, 0.2)))
    assert 0 < len(judged.alarms) <= 10
    assert judged.alarms_from(95) == []


def test_growth_goes_on_through_a_gap():
    values = 1000 * 1.015 ** np.arange(100) * wobble(100, 0.01)
    values[70:85] = np.nan
    assert Judged(values).alarms == []


def test_each_of_very_many_groups_gets_its_own_band():
    sizes = np.arange(1000, 5100)
    assert forecast(np.tile(sizes, (30, 1)), periods(30)).expected[0] == pytest.approx(sizes)


def test_missing_days_are_passed_over():
    values = weekly(200)
    values[np.random.default_rng(1).random(200) < 0.2] = np.nan
    values[100:130] = np.nan
    judged = Judged(values)
    assert judged.alarms == []
    assert judged.caught(0.6)[40:][~np.isnan(values[40:])].all()


def test_a_weekday_never_seen_is_not_judged():
    values = weekly(70)
    values[6:69:7] = np.nan
    assert np.isnan(Judged(values).expected[-2:]).tolist() == [False, True]


@pytest.mark.parametrize("rate", [0.05, 0.3, 1, 3, 10, 50])
@pytest.mark.parametrize("price", [None, "known", "unknown"])
def test_small_counts_rarely_alarm_but_a_flood_does(rate, price):
    random = np.random.default_rng(0)
    rows = random.poisson(rate, (200, 20))
    values = rows if price is None else random.gamma(2 * rows, 19.9)
    judged = Judged(values, rows=rows if price == "known" else None, sensitivity=1.3)
    assert judged.caught(1)[21:].mean() < (0.01 if price == "unknown" else 0.004)
    assert np.median(judged.band.high[-1]) < (20 + 4 * rate) * (1 if price is None else 80)
    assert (judged.band.low[-1] >= 0).all()


@pytest.mark.parametrize("value", [5, 100, 50_000, 0.25, -300])
def test_a_constant_tolerates_a_speck_but_not_a_half(value):
    judged = Judged(np.full(60, value))
    assert judged.expected[-1] == pytest.approx(value)
    assert not judged.caught(1.001).any()
    assert judged.caught(0.5)[-1]


def test_a_series_of_zeros_is_judged():
    values = np.zeros(60)
    values[[50, 59]] = 1, 500
    judged = Judged(values)
    assert judged.expected[49] == 0
    assert judged.alarms == [59]


def test_a_group_that_starts_late_gets_its_own_warm_up():
    values = np.column_stack([weekly(120), weekly(120) * (np.arange(120) >= 60)])
    judged = Judged(values)
    assert judged.alarms == [60]
    assert judged.caught(0.6)[81:].all()


def test_a_negative_series_mirrors_a_positive_one():
    above, below = Judged(weekly(90)).band, Judged(-weekly(90)).band
    np.testing.assert_allclose(below.low, -above.high)
    np.testing.assert_allclose(below.expected, -above.expected)


@pytest.mark.parametrize("centre", [0, 50, 150])
def test_a_series_that_crosses_zero(centre):
    judged = Judged(centre + 100 * (wobble((300, 20), 1) - 1), sensitivity=1.3)
    assert judged.caught(1)[21:].mean() < 0.004
    assert np.median((judged.band.high - judged.band.low)[100:]) < 1200


def test_many_groups_do_not_multiply_false_alarms():
    values = np.random.default_rng(0).poisson(np.geomspace(1, 5000, 1000) * wobble((130, 1000), 0.1))
    values[-1, 900] = 0
    judged = Judged(values)
    assert len(judged.alarms) <= 3
    assert np.flatnonzero(judged.caught(1)[-1]).tolist() == [900]


@pytest.mark.parametrize("method", ["learned", "classic"])
def test_higher_sensitivity_narrows_the_band(method):
    wide, narrow = (forecast(weekly(60), periods(60), sensitivity=s, method=method) for s in (1, 2))
    assert wide.low < narrow.low < wide.expected == narrow.expected < narrow.high < wide.high


def test_the_classic_rule_is_three_deviations_of_the_change():
    values = weekly(60)
    band = forecast(values, periods(60), method="classic")
    assert band.expected == values[-2]
    assert band.high[0, 0] == pytest.approx(values[-2] + 3 * np.diff(values[:-1])[-30:].std(ddof=1))


@pytest.mark.parametrize(
    ("options", "says"), [({"sensitivity": 0}, "above 0"), ({"method": "clasic"}, "Did you mean classic")]
)
def test_bad_settings_are_explained(options, says):
    with pytest.raises(DvkitError, match=says):
        forecast([1.0], periods(1), **options)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from([0, 1, 100, np.nan]) | st.floats(-1e15, 1e15), min_size=1, max_size=40),
    st.integers(22, 90),
    st.sampled_from(["learned", "classic"]),
)
def test_a_band_is_ordered_and_blind_to_its_own_and_later_periods(pattern, cut, method):
    values = np.resize(pattern, 100).astype(float)
    whole = Judged(values, method=method, holidays="US").band
    last = forecast([*values[:cut], 0.123], periods(cut + 1), method=method, holidays="US")
    np.testing.assert_allclose([last.low[0], last.high[0]], [whole.low[cut], whole.high[cut]])
    known = ~np.isnan(whole.expected)
    assert ((whole.low <= whole.expected) & (whole.expected <= whole.high))[known].all()
    assert np.isfinite([whole.low[known], whole.high[known]]).all()


def test_one_large_sale_in_a_small_group_is_no_alarm():
    rng = np.random.default_rng(0)
    rows = rng.poisson(np.geomspace(0.2, 5, 100), (120, 100))
    sums = np.array([[rng.lognormal(3, 1.2, count).sum() for count in day] for day in rows])
    times = [datetime(2025, 1, 6) + timedelta(days=n) for n in range(120)]
    band = forecast(sums, times, judge=50, rows=rows)
    assert (sums[-50:] > band.high).any(axis=1).sum() <= 3
    assert (sums[-50:] * 1000 > band.high)[rows[-50:] > 0].mean() > 0.8
