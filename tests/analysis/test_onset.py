import numpy as np
import pytest

from dvkit.analysis.onset import Onset, onset
from dvkit.errors import DvkitError


@pytest.mark.parametrize(
    ("deviation", "answer"),
    [
        ([], None),
        ([0, 9, 0], None),
        ([9], Onset(0, "step")),
        ([0, 0, 0, 0, 9], Onset(4, "step")),
        ([0, 0, 0, -9, -9, -9, -9], Onset(3, "step")),
        ([9, 9, 9, 9, 9], Onset(0, "step")),
        ([0, 90, 0, 0, 9, 9], Onset(4, "step")),
        ([0, 0, 9, None, 9], Onset(2, "step")),
        ([0, 0, np.nan, 9, 9], Onset(3, "step")),
        ([0, 0, 0, 1, 2, 3, 4, 5, 6], Onset(3, "drift")),
        ([0, 90, 0, -1, -2, -3, -4, -5, -6], Onset(3, "drift")),
        ([5, 6, 7, 8, 9], Onset(0, "drift")),
        ([9, 8, 7, 6, 5], Onset(0, "step")),
    ],
)
def test_onset(deviation, answer):
    assert onset(deviation, [abs(each or 0) > 4 for each in deviation]) == answer


def test_a_bad_day_without_a_figure():
    assert onset([0, 0, 0, 0, np.nan, np.nan], [False] * 4 + [True] * 2) == Onset(4, "step")


@pytest.mark.parametrize("shape", ["step", "drift"])
@pytest.mark.parametrize("days", [6, 14])
def test_the_shape_shows_through_noise(shape, days):
    random, right = np.random.default_rng(0), 0
    fault = np.linspace(0, 12, days + 1)[1:] if shape == "drift" else np.full(days, 8)
    for _ in range(100):
        deviation = np.r_[np.zeros(30 - days), fault] + random.normal(size=30)
        found = onset(deviation, np.abs(deviation) > 3)
        right += found.shape == shape and abs(found.index - (30 - days)) <= 2
    assert right >= 90


def test_unequal_lengths():
    with pytest.raises(DvkitError, match="for each period"):
        onset([1, 2], [True])
