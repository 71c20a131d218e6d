from decimal import Decimal

import pandas as pd
import pytest

import dvkit as dv
from dvkit.errors import DvkitError


@pytest.fixture
def sales():
    cells = [(channel, region) for channel in ("store", "phone", "online") for region in range(4)]
    frame = pd.DataFrame(cells, columns=["channel", "region"]).assign(expected=500, orders=50)
    return frame.assign(actual=frame.expected.where(frame.channel != "online", 0))


@pytest.mark.parametrize(
    "reshape",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"channel": "category"}),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.assign(actual=frame.actual.map(Decimal)),
        lambda frame: frame.set_index(["channel", "region"]),
        lambda frame: frame.set_index("channel"),
        lambda frame: frame.assign(margin=(frame.channel == "online") + 0.5),
        lambda frame: pd.concat([frame.assign(actual=frame.actual / 2, expected=250)] * 2),
    ],
)
def test_the_same_figures_in_any_form(sales, reshape):
    (cause,) = dv.explain(reshape(sales), actual="actual", expected="expected")
    assert (cause.segment, cause.share, cause.actual, cause.expected) == ({"channel": "online"}, 1, 0, 2000)
    assert cause.equivalent == ()


@pytest.mark.parametrize("dtype", ["object", "str", "string", "category"])
def test_an_empty_value_is_none(sales, dtype):
    sales["channel"] = sales.channel.where(sales.channel != "online").astype(dtype)
    assert dv.explain(sales, dimensions="channel")[0].segment == {"channel": None}


def test_a_ratio(sales):
    (cause,) = dv.explain(sales, actual=("actual", "orders"), expected=("expected", "orders"))
    assert (cause.segment, cause.actual, cause.expected) == ({"channel": "online"}, 0, 10)


def test_row_counts_tell_one_large_row_from_a_pattern():
    frame = pd.DataFrame({"shop": list("abc"), "actual": [90.5, 90.5, 0], "expected": 90.5})
    assert dv.explain(frame.assign(n=1), rows="n") == []
    assert dv.explain(frame.assign(n=50), rows="n")[0].segment == {"shop": "c"}


def test_no_rows(sales):
    assert dv.explain(sales.head(0)) == []


@pytest.mark.parametrize(
    ("reshape", "options", "message"),
    [
        (lambda frame: frame, {"actual": "actuals"}, "Did you mean actual"),
        (lambda frame: frame, {"dimensions": ["chanel"]}, "Did you mean channel"),
        (lambda frame: frame, {"actual": "channel"}, "channel holds 'store'"),
        (lambda frame: frame, {"actual": ("actual", "orders")}, "for both"),
        (lambda frame: frame, {"dimensions": []}, "no dimension"),
        (lambda frame: frame.assign(actual=[None, *range(11)]), {}, "empty in 1 of 12 rows"),
        (lambda frame: frame.assign(actual=float("inf")), {}, "infinite"),
        (lambda frame: frame.assign(tags=[["a"]] * 12), {}, "tags holds lists"),
        (lambda frame: frame.rename(columns={"orders": "actual"}), {}, "several columns"),
        (lambda frame: frame.actual, {}, "not Series"),
    ],
)
def test_bad_input(sales, reshape, options, message):
    with pytest.raises(DvkitError, match=message):
        dv.explain(reshape(sales), **options)


def test_a_count_that_should_be_zero_has_a_cause_unless_it_follows_the_rows():
    frame = pd.DataFrame({"feed": list("aabbcc"), "site": list("xy") * 3, "expected": 0})
    assert [cause.segment for cause in dv.explain(frame.assign(actual=[40, 38, 0, 0, 0, 1]))] == [
        {"feed": "a"}
    ]
    errors = frame.assign(actual=[400, 380, 41, 39, 44, 37])
    assert dv.explain(errors) == dv.explain(errors.assign(n=[9000] * 2 + [900] * 4), rows="n") == []
    assert [cause.segment for cause in dv.explain(errors.assign(n=900), rows="n")] == [{"feed": "a"}]
