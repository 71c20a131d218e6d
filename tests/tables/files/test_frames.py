import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import dvkit as dv
from dvkit.errors import DvkitError
from dvkit.tables.files import load_frame


def objects(*values):
    return pd.Series(values, dtype=object)


@pytest.mark.parametrize(
    ("column", "kind", "values"),
    [
        ([1.5, np.nan], "DOUBLE", ["1.5", None]),
        (pd.array([1, None], "Int64"), "BIGINT", ["1", None]),
        (pd.to_datetime(["2026-03-11", None]), "TIMESTAMP", ["2026-03-11 00:00:00", None]),
        (
            pd.to_datetime(["2026-03-11"]).tz_localize("CET"),
            "TIMESTAMP WITH TIME ZONE",
            ["2026-03-10 23:00:00+00"],
        ),
        (pd.period_range("2026-03", periods=1, freq="M"), "TIMESTAMP", ["2026-03-01 00:00:00"]),
        (pd.Categorical(["b", None, "a"]), "VARCHAR", ["b", None, "a"]),
        (pd.Categorical([2, None]), "BIGINT", ["2", None]),
        (pd.cut([1], [0, 5]), "VARCHAR", ["(0, 5]"]),
        (pd.arrays.SparseArray([1.5, np.nan]), "DOUBLE", ["1.5", None]),
        (objects(None, np.nan), '"NULL"', [None, None]),
        (objects(1, "a", pd.NA), "VARCHAR", ["1", "a", None]),
        (objects(1, 2.5), "DOUBLE", ["1.0", "2.5"]),
        (objects(True, None), "BOOLEAN", ["true", None]),
        (objects(2**70, 1), "DECIMAL(22,0)", [str(2**70), "1"]),
        (objects(Decimal("1.5"), 2, 0.25, Decimal("NaN")), "DECIMAL(3,2)", ["1.50", "2.00", "0.25", None]),
        (objects(Decimal("1E+3")), "DECIMAL(4,0)", ["1000"]),
        (objects(Decimal("1." + "1" * 30)), "DECIMAL(31,30)", ["1." + "1" * 30]),
        (objects(Decimal("1." + "1" * 50)), "VARCHAR", ["1." + "1" * 50]),
        (objects(Decimal("Infinity"), Decimal(1)), "VARCHAR", ["Infinity", "1"]),
        (
            objects(dt.date(2026, 3, 11), dt.datetime(2026, 3, 11, 5)),
            "TIMESTAMP",
            ["2026-03-11 00:00:00", "2026-03-11 05:00:00"],
        ),
    ],
)
def test_values_arrive_exactly(connection, table, column, kind, values):
    load_frame(connection, "t", pd.DataFrame({"v": column}))
    assert (table().types, table().values) == ([kind], values)


def test_names_and_index(connection, table):
    frame = pd.DataFrame(
        [[1, 2, 3, 4]], columns=["a", "B", 7, ("x", "sum")], index=pd.Index(["k"], name="key")
    )
    load_frame(connection, "t", frame)
    assert (table().names, table().rows) == (["key", "a", "B", "7", "x_sum"], [("k", "1", "2", "3", "4")])


@pytest.mark.parametrize("twin", ["v", "V", "v "])
def test_neither_of_two_columns_of_one_name_is_taken_for_both(twin):
    frame = pd.DataFrame([[1, 1, None]], columns=["id", "v", twin])
    assert dv.NotNull(table=dv.table(frame), column="id").run().status == "pass"
    for columns, name in [(frame, "v"), (frame, "*"), (frame.drop(columns="id"), "v")]:
        result = dv.NotNull(table=dv.table(columns), column=name).run()
        assert result.status == "error"
        assert "has 2 columns named" in result.message


def test_an_index_that_is_also_a_column_comes_once(connection, table):
    load_frame(connection, "t", pd.DataFrame({"a": [1]}).set_index("a", drop=False))
    assert table().names == ["a"]


def test_no_columns(connection):
    with pytest.raises(DvkitError, match="no columns"):
        load_frame(connection, "t", pd.DataFrame())
