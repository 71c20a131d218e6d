import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dvkit as dv

TABLE = dv.table(
    pd.DataFrame({"v": [1, 2], "s": ["a", "b"], "d": pd.to_datetime(["2026-01-01", "2026-01-02"])})
)
PIECES = [
    *[
        "sum(",
        "count(",
        "avg(",
        "max(",
        "round(",
        "abs(",
        "coalesce(",
        "nullif(",
        "median(",
        "cast(",
        "(",
        ")",
        ")",
        ")",
    ],
    *[
        "v",
        "s",
        "d",
        "*",
        "/",
        "-",
        "+",
        ",",
        "0",
        "1e400",
        "'x'",
        "distinct ",
        " as double",
        "null",
        ";",
        "--",
        '"',
    ],
    *["sum(v)", "count(*)", "max(d)", " over ()", " filter (where v > 1)"],
]


def measured(measure):
    return dv.Metric(table=TABLE, measure=measure, min=0).run()


@settings(max_examples=250)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_text_gives_a_figure_or_a_clear_message(measure):
    assert "The check broke" not in measured(measure).message


@pytest.mark.parametrize(
    ("measure", "words"),
    [
        ("v", "not an aggregate"),
        ("1 + 1", "has no aggregate"),
        ("sum(v", "brackets"),
        ("sum(vv)", "Did you mean v?"),
        ("sum(s)", "do not add up"),
        ("max(d) - min(d)", "needs numbers"),
        ("sum(v); drop table t", "several statements"),
    ],
)
def test_a_faulty_measure_is_explained(measure, words):
    result = measured(measure)
    assert result.status == "error" and words in result.message


@pytest.mark.parametrize(
    ("measure", "value"),
    [("median(v)", 1.5), ("cast(sum(v) as double) / count(*)", 1.5), ("SUM(V * 2)", 6), ("sum(v / 0)", None)],
)
def test_what_analysts_write(measure, value):
    assert measured(measure).value == value
