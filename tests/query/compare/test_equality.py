"""What counts as the same value, where the two sides' types differ."""

import pandas as pd
import pytest

import dvkit as dv

NAN = "NaN"
# The source's engine, type and value; the target's; and whether they are equal.
VALUES = [
    ("postgresql", "real", 0.1, "duckdb", "float", 0.1, True),
    ("mariadb", "float(23)", 1234.567, "postgresql", "real", 1234.567, True),
    ("mariadb", "float(23)", 1234.567, "mariadb", "float(23)", 1234.569, False),
    ("sqlite", "float", 0.1 + 0.2, "postgresql", "decimal(5,2)", 0.3, True),
    ("duckdb", "float", 1e-300, "sqlite", "float", 0.0, False),
    ("duckdb", "float", 1e12, "mariadb", "float", 1e12 + 0.01, False),
    ("duckdb", "float", NAN, "postgresql", "float", NAN, True),
    ("duckdb", "float", "inf", "postgresql", "float", 1e308, False),
    ("duckdb", "float", "-0.0", "postgresql", "int", 0, True),
    ("postgresql", "numeric", "1" * 50, "mariadb", "decimal(65,5)", "1" * 50, True),
    ("postgresql", "numeric", "1" * 50, "mariadb", "decimal(65,5)", "1" * 49 + "2", False),
    ("sqlite", "decimal(20,0)", 2**60, "duckdb", "bigint", 2**60 + 1, False),
    ("duckdb", "bigint", 2**53 + 1, "sqlite", "float", float(2**53), False),
    ("duckdb", "bigint", 2**60, "sqlite", "float", float(2**60), True),
    ("sqlite", "text", "4234567890123456", "duckdb", "float", 4234567890123457.0, False),
    ("sqlite", "text", "4234567890123456", "duckdb", "float", 4234567890123456.0, True),
    ("duckdb", "decimal(2,2)", -0.1, "mariadb", "decimal(9,4)", -0.1, True),
    ("duckdb", "decimal(2,2)", 0, "mariadb", "int(5) zerofill", 0, True),
    ("postgresql", "boolean", True, "duckdb", "decimal(3,1)", 1, True),
    ("postgresql", "boolean", True, "sqlite", "boolean", "true", True),
    ("postgresql", "boolean", True, "sqlite", "boolean", "t", True),
    ("postgresql", "boolean", True, "sqlite", "boolean", "f", False),
    ("postgresql", "int", 1, "sqlite", "text", "t", False),
    ("sqlite", "datetime", 1773216000, "postgresql", "timestamptz", "2026-03-11 08:00Z", True),
    ("sqlite", "datetime", 1773216000500, "duckdb", "timestamp", "2026-03-11 09:00:00.5", True),
    ("sqlite", "datetime", 1773216001, "postgresql", "timestamptz", "2026-03-11 08:00Z", False),
    ("postgresql", "money", "1234.5", "duckdb", "decimal(9,2)", 1234.5, True),
    ("mariadb", "bit(1)", True, "duckdb", "boolean", True, True),
    ("sqlite", "int", "'n/a'", "duckdb", "int", None, False),
    ("sqlite", "int", 1.5, "duckdb", "int", 2, False),
    ("sqlite", "text", "007", "duckdb", "int", 7, False),
    ("sqlite", "text", "7.50", "duckdb", "decimal(4,1)", 7.5, True),
    ("sqlite", "char(5)", "DE   ", "postgresql", "char(3)", "DE", True),
    ("sqlite", "text collate nocase", "de", "sqlite", "text collate nocase", "DE", False),
    ("sqlite", "blob", b"\0\xff", "postgresql", "blob", b"\0\xff", True),
    ("mariadb", "blob", b"", "duckdb", "blob", None, False),
    ("duckdb", "timestamp", "2026-03-11 08:00:00.7", "mariadb", "datetime", "2026-03-11 08:00:00", True),
    (
        "postgresql",
        "timestamp(0)",
        "2026-03-11 08:00:00.7",
        "duckdb",
        "timestamp",
        "2026-03-11 08:00:00.7",
        True,
    ),
    (
        "postgresql",
        "timestamp(0)",
        "2026-03-11 08:00:01",
        "duckdb",
        "timestamp",
        "2026-03-11 08:00:00.2",
        False,
    ),
    (
        "duckdb",
        "timestamp_ns",
        "2026-03-11 08:00:00.000000001",
        "duckdb",
        "timestamp_ns",
        "2026-03-11 08:00:00",
        False,
    ),
    (
        "sqlite",
        "timestamp",
        "2026-03-11T10:00:00+02:00",
        "postgresql",
        "timestamptz",
        "2026-03-11 08:00Z",
        True,
    ),
    ("postgresql", "timestamptz", "2026-03-11 08:00Z", "mariadb", "timestamp", "2026-03-11 09:00", True),
    ("postgresql", "timestamptz", "2026-03-11 08:00Z", "duckdb", "timestamp", "2026-03-11 08:00", False),
    ("postgresql", "date", "2026-03-11", "sqlite", "timestamp", "2026-03-11 00:00:00", True),
    ("postgresql", "date", "2026-03-11", "duckdb", "timestamp", "2026-03-11 10:00:00", False),
    ("postgresql", "date", "infinity", "duckdb", "date", "infinity", True),
    ("postgresql", "time", "08:00:00", "mariadb", "time(3)", "08:00:00", True),
    ("postgresql", "uuid", "A" * 32, "duckdb", "uuid", "a" * 32, True),
    ("postgresql", "json", '{"a": 1}', "postgresql", "json", '{"a": 2}', False),
]


def one(databases, engine, kind, value):
    return dv.connect(databases.on(engine, t={"columns": {"id": "int", "v": kind}, "rows": [[1, value]]}))[
        "t"
    ]


@pytest.mark.parametrize("case", VALUES, ids=lambda case: "-".join(map(str, case))[:90])
def test_values(databases, case):
    source, target = one(databases, *case[:3]), one(databases, *case[3:6])
    for check in (dv.Diff(source=source, target=target, key="id"), dv.Checksum(source=source, target=target)):
        result = check.model_copy(update={"causes": False}).run(timezone="Europe/Berlin")
        assert result.status == ("pass" if case[-1] else "fail"), result
    assert len(result.rows()) in ((0,) if case[-1] else (1, 2))


@pytest.mark.parametrize(
    ("kind", "a", "b", "tolerance", "status"),
    [
        ("decimal(9,2)", 1.10, 1.11, 0.01, "pass"),
        ("decimal(9,2)", 1.10, 1.12, 0.01, "fail"),
        ("decimal(9,2)", 100, 101, "1%", "pass"),
        ("decimal(9,2)", 100, 98.99, "1%", "fail"),
        ("decimal(9,2)", 0, None, 5, "fail"),
        ("decimal(38,0)", 10**30, 10**30 + 9, 5, "fail"),
        ("float", 1.10, 1.11, 0.01, "pass"),
        ("timestamp", "2026-03-11 08:00:00", "2026-03-11 08:00:02", 2, "pass"),
        ("timestamp", "2026-03-11 08:00:00", "2026-03-11 08:00:02.1", 2, "fail"),
        ("text", "a", "b", 1, "error"),
    ],
)
def test_a_columns_tolerance_is_inclusive(databases, kind, a, b, tolerance, status):
    source, target = one(databases, "duckdb", kind, a), one(databases, "duckdb", kind, b)
    check = dv.Diff(source=source, target=target, key="id", tolerances={"V": tolerance}, causes=False)
    assert check.run().status == status


def test_types_that_cannot_be_compared_are_named(databases):
    for pair in [("date", "2026-03-11", "boolean", True), ("text[]", "{a}", "text[]", "[a]")]:
        source, target = one(databases, "postgresql", *pair[:2]), one(databases, "duckdb", *pair[2:])
        result = dv.Diff(source=source, target=target, key="id").run()
        assert (result.status, result.message[:20]) == ("error", "v cannot be compared")
        assert dv.Diff(source=source, target=target, key="id", ignore="v").run().status == "pass"


def test_under_a_repeated_key_noise_alone_is_no_change(databases):
    columns = {"id": "int", "f": "float", "s": "text"}
    a, b = [[9, 0.3, "x"], [9, 0.3, "y"]], [[9, 0.1 + 0.2, "y"]]
    db = dv.connect(
        databases.on("sqlite", a={"columns": columns, "rows": a}, b={"columns": columns, "rows": b})
    )
    result = dv.Diff(source=db["a"], target=db["b"], key="id").run()
    assert [(row["difference"], row["s_source"]) for row in result.sample] == [("missing", "x")]


@pytest.mark.parametrize(("twin", "tolerances"), [(0.1 + 0.2, {}), (0.31, {"v": 0.02})])
def test_under_a_repeated_key_a_near_twin_is_found_behind_other_rows(twin, tolerances):
    source = pd.DataFrame({"k": 4, "v": [0.3, 0.3, 0.9]})
    target = pd.DataFrame({"k": 4, "v": [0.1, 0.15, 0.2, twin, twin]})
    details = dv.Diff(source=source, target=target, key="k", tolerances=tolerances).run(causes=False).details
    assert (details["same"], details["changed"], details["extra"]) == (2, 1, 2)


def test_noise_does_not_decide_which_rows_meet():
    source = pd.DataFrame({"x": [0.3, 0.1 + 0.2], "y": [1.5, 2.5]})
    assert dv.Checksum(source=source, target=source.assign(y=[2.5, 1.5])).run().status == "pass"


def test_infinity_is_not_shown_as_the_last_day(databases, tmp_path):
    source, target = (
        one(databases, "postgresql", "date", "infinity"),
        one(databases, "duckdb", "date", "9999-12-31"),
    )
    result = dv.Diff(source=source, target=target, key="id", causes=False).run()
    result.save_rows(tmp_path / "rows.csv")
    assert result.sample[0]["v_source"] == "infinity"
    assert (tmp_path / "rows.csv").read_text().endswith('"infinity",9999-12-31\n')
