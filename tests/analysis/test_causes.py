import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvkit.analysis.causes import search
from dvkit.errors import DvkitError

SIZES = {"channel": 3, "payment": 4, "tier": 5, "region": 8, "category": 12, "web": 2, "hour": 24, "shop": 40}
FEW = ["channel", "payment", "region"]
SEEDS = range(20)


class Orders:
    """Random rows, and their sums by cell as a GROUP BY would give them."""

    def __init__(self, count, names=SIZES, seed=0):
        self.random = np.random.default_rng(seed)
        self.columns = {name: self.random.integers(SIZES[name], size=count) for name in names}
        self.amount = self.random.lognormal(3, 0.8, count).round(2)
        self.one = np.ones(count)
        _, first, self.cell = np.unique(
            list(self.columns.values()), axis=1, return_index=True, return_inverse=True
        )
        self.dimensions = {name: column[first] for name, column in self.columns.items()}

    def where(self, chance=1.0, **segment):
        drawn = self.random.random(len(self.one)) < chance
        return np.all([drawn, *(self.columns[name] == value for name, value in segment.items())], axis=0)

    def sum(self, values):
        return np.bincount(self.cell, values)

    def reconcile(self, factor, measure="one"):
        values = getattr(self, measure)
        return search(self.dimensions, self.sum(values * factor), self.sum(values), rows=self.sum(self.one))

    def rule(self, offends, usual=0.0):
        rows = self.sum(self.one)
        return search(self.dimensions, (self.sum(offends), rows), (rows * usual, rows), rows=rows)

    def today(self):
        """One row in five is today's; the others make four earlier days."""
        return np.arange(len(self.one)) % 5 == 0

    def trend(self, factor):
        today = self.today()
        actual, expected = self.sum(self.amount * factor * today), self.sum(self.amount * ~today) / 4
        return search(self.dimensions, actual, expected, rows=self.sum(today * (factor != 0)))

    def average(self, factor, kept=True):
        today, amount = self.today(), self.amount * (1 + self.columns["payment"])
        actual = self.sum(amount * factor * today * kept), self.sum(today * kept)
        return search(self.dimensions, actual, (self.sum(amount * ~today), self.sum(~today)))


def named(causes):
    return [cause.segment for cause in causes]


def same(causes, *segments):
    return len(causes) == len(segments) and all(segment in named(causes) for segment in segments)


@pytest.mark.parametrize("measure", ["one", "amount"])
@pytest.mark.parametrize("factor", [0, 2, 100])
@pytest.mark.parametrize(
    ("count", "segment"),
    [
        (1000, {"channel": 2}),
        (1000, {"channel": 1, "tier": 3}),
        (8000, {"channel": 0, "payment": 1, "region": 5}),
    ],
)
def test_an_exact_fault_in_sparse_cells(count, segment, factor, measure):
    orders = Orders(count)
    (cause,) = orders.reconcile(np.where(orders.where(**segment), factor, 1), measure)
    assert (cause.segment, cause.share) == (segment, 1)
    assert cause.actual == pytest.approx(factor * cause.expected)


@pytest.mark.parametrize("names", [SIZES, FEW])
def test_a_unit_error_everywhere_has_no_cause(names):
    assert Orders(2000, names).reconcile(100, "amount") == []


def test_a_handful_of_lost_rows():
    orders = Orders(5000)
    kept = orders.one.copy()
    kept[np.flatnonzero(orders.where(shop=7))[:5]] = 0
    assert named(orders.reconcile(kept)) == [{"shop": 7}]


def test_a_small_change_to_every_row_of_a_few_cells():
    orders = Orders(5000, FEW)
    changed = np.where(orders.where(channel=1, payment=2), 1.001, 1)
    assert named(orders.reconcile(changed, "amount")) == [{"channel": 1, "payment": 2}]


def test_changes_in_both_directions_within_one_segment():
    orders = Orders(5000)
    factor = np.where(orders.where(region=2), orders.random.uniform(0.5, 1.5, 5000), 1)
    (cause,) = orders.reconcile(factor, "amount")
    assert (cause.segment, cause.share) == ({"region": 2}, 1)


@pytest.mark.parametrize("names", [SIZES, FEW])
@pytest.mark.parametrize("chance", [0.002, 0.05, 0.5])
def test_faults_at_random_have_no_cause(names, chance):
    blamed = 0
    for seed in SEEDS:
        orders = Orders(1000, names, seed)
        hit = orders.where(chance)
        answers = [orders.reconcile(~hit), orders.reconcile(~hit, "amount"), orders.trend(~hit)]
        answers += [orders.rule(hit), orders.rule(hit, usual=0.01), orders.average(1 + chance)]
        blamed += sum(map(bool, answers))
    assert blamed <= 0.05 * 6 * len(SEEDS)


def test_a_loss_and_a_surplus_that_cancel():
    orders = Orders(4000)
    causes = orders.reconcile(orders.one - orders.where(region=1) + orders.where(region=4))
    assert same(causes, {"region": 1}, {"region": 4})
    assert [cause.share for cause in causes] == pytest.approx([0.5, 0.5], abs=0.05)


def test_rows_that_moved_between_the_only_two_values():
    orders = Orders(4000, ["web", "region"])
    assert same(orders.reconcile(np.where(orders.where(web=0), 1.3, 0.7)), {"web": 0}, {"web": 1})


def test_overlapping_causes_share_the_deviation():
    orders = Orders(4000)
    causes = orders.reconcile(~(orders.where(region=1) | orders.where(category=3)))
    assert named(causes) == [{"region": 1}, {"category": 3}]
    assert sum(cause.share for cause in causes) == pytest.approx(1)


def test_a_small_exact_cause_beside_a_large_one():
    orders = Orders(20_000)
    lost = orders.where(channel=0) | orders.where(0.1, shop=3)
    assert named(orders.reconcile(~lost)) == [{"channel": 0}, {"shop": 3}]


def test_a_load_that_stopped_early_names_some_of_the_lost_hours():
    orders = Orders(5000, ["hour", "channel"])
    causes = orders.reconcile(orders.columns["hour"] < 14)
    assert len(causes) == 5
    assert all(list(cause.segment) == ["hour"] and cause.segment["hour"] >= 14 for cause in causes)


@pytest.mark.parametrize(
    ("actual", "expected", "guilty"),
    [
        ([700, 700, 0], [700, 700, 700], "c"),
        ([0, 700, 0], [700, 700, 700], "ac"),
        ([700, 0], [700, 700], "b"),
        ([700, 700, 50], [700, 700, 0], "c"),
        ([-700, -700, 0], [-700, -700, -700], "c"),
        ([101.5, 148.2, 20.1, 305.3], [100, 150, 200, 300], "c"),
        ([0, 0, 0], [9000, 700, 70], ""),
        ([4500, 350, 35], [9000, 700, 70], ""),
        ([700, 700, 699], [700, 700, 700], ""),
        ([0.1 + 0.2, 1.5, 2.5], [0.3, 1.5, 2.5], ""),
    ],
)
def test_one_dimension(actual, expected, guilty):
    causes = search({"x": list("abcd")[: len(actual)]}, actual, expected)
    assert same(causes, *({"x": value} for value in guilty))


@pytest.mark.parametrize("usual", [0, 0.01])
def test_offending_rows_in_a_segment(usual):
    orders = Orders(5000)
    (cause,) = orders.rule(orders.where(0.5, payment=1, region=3) | orders.where(usual), usual)
    assert cause.segment == {"payment": 1, "region": 3}
    assert (cause.actual, cause.expected) == (pytest.approx(0.5, abs=0.1), pytest.approx(usual))


@pytest.mark.parametrize("seed", SEEDS)
def test_one_row_is_not_explained_by_a_coincidence(seed):
    orders = Orders(1000, seed=seed)
    one = np.arange(1000) == 0
    assert orders.rule(one) == orders.reconcile(~one) == orders.reconcile(~one, "amount") == []


def test_one_row_in_a_rare_combination_of_common_values():
    rows = np.array([1, 1e6, 1e6, 1e6])
    assert search({"x": list("aabb"), "y": list("cdcd")}, ([1, 0, 0, 0], rows), (0 * rows, rows)) == []


@pytest.mark.parametrize("names", [SIZES, FEW])
@pytest.mark.parametrize("factor", [0, 0.4, 3])
def test_a_trend_in_noisy_money(names, factor):
    orders = Orders(25_000, names)
    (cause,) = orders.trend(np.where(orders.where(region=3), factor, 1))
    assert cause.segment == {"region": 3}
    assert cause.share > 0.7


def test_ordinary_wobble_of_whole_segments_is_not_a_cause():
    region, shop = np.divmod(np.arange(8 * 40), 40)
    expected = np.full(len(region), 1e5)
    wobble = expected * np.array([1, 1.06, 0.97, 1, 1.01, 0.99, 1, 0.93])[region]
    dimensions = {"region": region, "shop": shop}
    assert search(dimensions, wobble / 2, expected) == []
    assert named(search(dimensions, wobble * (region != 3), expected)) == [{"region": 3}]


@pytest.mark.parametrize("names", [SIZES, FEW])
def test_an_average(names):
    orders = Orders(25_000, names)
    (cause,) = orders.average(np.where(orders.where(region=3), 2, 1))
    assert (cause.segment, cause.mix) == ({"region": 3}, False)
    assert cause.actual == pytest.approx(2 * cause.expected, rel=0.2)


def test_an_average_that_fell_because_the_dear_orders_are_missing():
    orders = Orders(25_000, FEW)
    (cause,) = orders.average(1, kept=~orders.where(payment=3))
    assert (cause.segment, cause.mix) == ({"payment": 3}, True)
    assert math.isnan(cause.actual)


def test_equivalent_descriptions_put_real_values_and_earlier_dimensions_first():
    dimensions = {
        "seller": ["ann", "bob", None, float("nan")],
        "channel": ["store", "phone", "online", "online"],
        "code": [1, 2, 3, 3],
        "half": ["x", "y", "x", "y"],
    }
    (cause,) = search(dimensions, [500, 500, 0, 0], [500] * 4)
    assert cause.segment == {"channel": "online"}
    assert cause.equivalent == ({"code": 3}, {"seller": None})


@pytest.mark.parametrize(
    "values", [[1.5, 2.5, np.nan], ["a", "b", None], np.array(["2026-01-01", "2026-01-02", "NaT"], "M8[ns]")]
)
def test_values_come_back_plain(values):
    column = np.array(values)
    assert named(search({"x": column}, [90, 90, 0], [90] * 3)) == [{"x": None}]
    (cause,) = search({"x": column}, [0, 90, 90], [90] * 3)
    assert type(cause.segment["x"]).__module__ in ("builtins", "datetime")
    assert np.array(cause.segment["x"], column.dtype) == column[0]


@pytest.mark.parametrize(
    ("dimensions", "actual", "expected"),
    [
        ({}, [1, 2], [3, 4]),
        ({"x": []}, [], []),
        ({"x": ["a", "a"]}, [0, 900], [900, 900]),
        ({"x": ["a", "b"]}, [0, 0], [0, 0]),
        ({"x": ["a", "b"]}, ([0, 0], [0, 0]), ([1, 1], [5, 5])),
        ({"x": ["a", "b"]}, ([1, 1], [5, 5]), ([0, 0], [0, 0])),
    ],
)
def test_nothing_to_explain(dimensions, actual, expected):
    assert search(dimensions, actual, expected) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actual": [1, None]}, "finite number"),
        ({"actual": ["a", "b"]}, "finite number"),
        ({"expected": [1, 2, 3]}, "equally long"),
        ({"expected": ([1, 2], [3, 4])}, "both sums or both ratios"),
        ({"rows": [1]}, "one count for each"),
        ({"dimensions": {"x": ["a"]}}, "1 values for 2 cells"),
        ({"dimensions": {"x": [[1], [2]]}}, "holds lists"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(DvkitError, match=message):
        search(**{"dimensions": {"x": ["a", "b"]}, "actual": [1, 2], "expected": [3, 4]} | change)


figure = st.sampled_from([0, 0, 1, 2, 50, 1000, -30, 0.25, 1e-9, 1e15])
label = st.sampled_from(["a", "b", "c", None])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(label, label, *[figure] * 5), min_size=1, max_size=12), st.booleans(), st.booleans()
)
def test_any_figures_give_sound_shares(table, ratio, counted):
    x, y, *figures, rows = zip(*table, strict=True)
    sides = (figures[:2], figures[2:]) if ratio else figures[:2]
    causes = search({"x": x, "y": y}, *sides, rows=np.abs(rows) if counted else None)
    assert all(0 < cause.share <= 1 for cause in causes)
    assert sum(cause.share for cause in causes) <= 1 + 1e-9
    assert len({str(cause.segment) for cause in causes}) == len(causes)
