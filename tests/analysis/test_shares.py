from datetime import datetime, timedelta

import numpy as np
import pytest

from dvkit.analysis.calendar import is_holiday
from dvkit.analysis.forecast.shares import judge_shares

DAYS = [datetime(2024, 1, 1) + timedelta(days=n) for n in range(200)]


def table(days=70, sizes=(200, 500, 300)):
    return np.array(sizes) * (1 + 0.03 * np.random.default_rng(0).standard_normal((days, len(sizes))))


def judged(values, **options):
    return judge_shares(values, DAYS[: len(values)], **options)[-1]


def alarms(values, days, rows=None, **options):
    results = {
        n: judged(values[: n + 1], rows=None if rows is None else rows[: n + 1], **options) for n in days
    }
    assert not any(np.isnan(each.limit) for each in results.values())
    return [n for n, each in results.items() if each.moved > each.limit]


@pytest.mark.parametrize("rows", [None, 1, 400])
@pytest.mark.parametrize("days", [22, 70])
def test_one_category_loaded_as_another(rows, days):
    values = table(days)
    values[-1] = 0, 700, 300
    shares = judged(values, rows=rows and rows * (values > 0))
    assert shares.expected == pytest.approx([0.2, 0.5, 0.3], abs=0.02)
    assert shares.expected.sum() == pytest.approx(1)
    assert shares.moved == pytest.approx(0.2, abs=0.02)
    assert shares.limit < 0.12


def test_a_weekday_mix_is_expected_and_missed():
    values = table(85)
    values[0:84:7, 0] *= 3
    assert alarms(values, range(70, 85)) == [84]


def test_volume_is_not_mix():
    values = table()
    values[60:] *= 0.1
    assert alarms(values, range(58, 70)) == []


@pytest.mark.parametrize("before", [(0, 500, 300), (600, 500, 300)])
@pytest.mark.parametrize("after", [0, 1])
def test_a_category_that_comes_or_goes_for_good(before, after):
    values = np.vstack([table(60, before), table(20, (200 * after, 500, 300))])
    expected = [] if before[0] == after == 0 else list(range(60, 80))
    assert alarms(values, range(58, 80)) == expected


@pytest.mark.parametrize("until", [61, 70])
def test_an_accepted_mix(until):
    values = table()
    values[60:until, 0] *= 4
    assert alarms(values, range(59, 70), accept=[DAYS[60].date()]) == [60]


@pytest.mark.parametrize("accept", [[], [DAYS[60].date()]])
def test_after_a_new_mix_the_old_one_is_allowed_and_the_new_if_accepted(accept):
    old, new = (250, 250, 250, 250, 0), (750, 0, 0, 250, 0)
    past = np.vstack([table(60, old), table(1 if accept else 5, new)])
    today = len(past)
    for mix, is_fault in [
        (old, False),
        (new, not accept),
        ((750, 0, 0, 0, 250), True),
        ((250, 0, 250, 250, 250), True),
    ]:
        values = np.vstack([past, mix, old])
        assert alarms(values, [today, today + 1], accept=accept) == [today] * is_fault


def test_a_mix_that_comes_with_each_month_is_learned():
    values = table(185)
    values[[day.day == 15 for day in DAYS[:185]], 0] *= 4
    assert alarms(values, [105, 106, 135, 166, 167]) == []


def test_past_incidents_do_not_raise_the_limit():
    values = table()
    values[[40, 47, 55, 68], 0] = 0
    assert judged(values).limit < 1.3 * judged(table()).limit


def test_an_excluded_day_is_still_judged():
    values = table()
    values[60:, 0] *= 4
    assert alarms(values, [69], exclude=[day.date() for day in DAYS[60:70]]) == [69]


def test_a_holiday_may_have_a_sundays_mix():
    values = table(125)
    values[[day.weekday() == 6 or is_holiday("DE", day) for day in DAYS[:125]], 0] *= 4
    assert alarms(values, [88, 91, 121], holidays="DE") == []
    assert alarms(values, [88, 91, 121]) == [88, 91, 121]


@pytest.mark.parametrize(("total", "categories"), [(8, 3), (50, 2), (100, 40), (5000, 300)])
def test_sampling_noise_is_normal(total, categories):
    mix = 1 / np.arange(1, categories + 1) ** 2
    counts = np.random.default_rng(0).multinomial(total, mix / mix.sum(), 80)
    assert alarms(counts, range(21, 80, 2), rows=counts) == []
    counts[-1] = counts[-1, ::-1]
    assert alarms(counts, [79], rows=counts) == [79] or total < 10


def test_a_day_with_few_rows_gets_a_higher_limit():
    counts = np.random.default_rng(0).multinomial(5000, [0.2, 0.5, 0.3], 70)
    counts[-1] = 6, 8, 6
    assert alarms(counts, [69], rows=counts) == []
    assert alarms(counts, [69]) == [69]


def test_negative_amounts_count_by_their_size():
    assert judged(table(sizes=(-200, 500, 300))).expected == pytest.approx([0.2, 0.5, 0.3], abs=0.02)


@pytest.mark.parametrize("days", [0, 1, 3, 21])
def test_too_little_past(days):
    assert np.isnan(judged(table(days)).limit)


def test_days_without_a_mix():
    values = table()
    values[30:34], values[50] = np.nan, 0
    assert alarms(values, [69]) == []
    assert np.isnan(judged(values[:51]).moved)
