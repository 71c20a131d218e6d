"""Times beyond Python's own are values like any other, and stay distinct from its first and last day."""

import pytest

import dvkit as dv

DAY = "2026-03-11"
TIMES = [DAY, "infinity", "-infinity", "12026-01-01", "0044-03-15 (BC)", "9999-12-31", "0001-01-01"]
OTHER = {"duckdb": "postgresql", "postgresql": "duckdb"}


def table(kind, times):
    rows = [[n, DAY, time] for n, time in enumerate(times)]
    return {"columns": {"id": "int", "d": "date", "x": kind}, "rows": rows}


@pytest.mark.parametrize("engine", OTHER)
@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_far_times_are_judged_and_shown(database, engine, kind, tmp_path):
    tables = {"t": table(kind, TIMES), "near": table(kind, [DAY, "9999-12-31", "0001-01-01"])}
    tables["plain"] = table(kind, [DAY] * len(TIMES))
    here = dv.connect(database(**tables))
    there = dv.connect(database.on(OTHER[engine], **tables))
    t = here["t"]
    expected = [
        (dv.Range(table=t, column="x", min="2026-01-01", max="2026-12-31"), "fail", 6),
        (dv.Range(table=t, column="x", min="2026-01-01", max="infinity"), "fail", 3),
        (dv.AcceptedValues(table=t, column="x", values=["infinity", "-infinity"]), "fail", 5),
        (dv.Metric(table=t, measure="max(x)", max="9999-12-31"), "fail", "infinity"),
        (dv.Metric(table=t, measure="max(x)", max="2027-01-01", where="id = 3"), "fail", None),
        (dv.Metric(table=t, measure="min(x)", min="0001-01-01", where="id = 4"), "fail", None),
        (dv.Metric(table=t, measure="count(*)", by="x", max=0), "fail", 7),
        (dv.References(table=t, key="x", to=here["near"], to_key="x"), "fail", 4),
        (dv.References(table=t, key="x", to=there["near"], to_key="x"), "fail", 4),
        (dv.References(table=t, key="x", to=there["t"], to_key="x"), "pass", 0),
        (dv.Reconcile(source=t, target=there["t"], by="x"), "pass", None),
        (dv.Reconcile(source=t, target=there["near"], by="x"), "fail", 4),
        (dv.Diff(source=t, target=there["t"], key="id"), "pass", 0),
        (dv.Diff(source=t, target=there["plain"], key="id"), "fail", 6),
        (dv.Diff(source=t, target=there["near"], key="x", columns="d"), "fail", 4),
        (dv.Checksum(source=t, target=there["t"]), "pass", None),
        (dv.Scd2(table=t, key="id", valid_from="d", valid_to="x"), "fail", 3),
        (dv.Freshness(table=t.replace(time="x"), max_age="2d"), "pass", None),
        (dv.Distribution(table=t.replace(time="d"), column="x"), "skip", None),
        (dv.Unchanged(table=t), "skip", None),
    ]
    for check, status, value in expected:
        suite = dv.Suite(checks=[check], history=f"sqlite:///{tmp_path}/history.db")
        result = suite.run(DAY, record=True)[-1]
        assert result.status == status, result.message
        assert value is None or result.value == value, result.message
        if status == "fail":
            assert "text/html" in result._repr_mimebundle_()
            assert len(result.rows())

    everything = dv.Rule(table=t, expression="id < 0").run()
    everything.save_rows(tmp_path / "rows.csv")
    for shown in (str(everything.rows()["x"].tolist()), (tmp_path / "rows.csv").read_text()):
        assert all(part in shown for part in ("-infinity", "12026-01-01", "0044-03-15", "9999-12-31"))
    assert "infinity" in repr(t.profile())


@pytest.mark.parametrize("engine", OTHER)
@pytest.mark.parametrize(
    ("end", "status"), [("2026-02-01", "pass"), ("2026-01-31", "pass"), ("2026-01-20", "fail")]
)
def test_versions_may_run_from_and_to_infinity(database, end, status):
    columns = {"id": "int", "valid_from": "date", "valid_to": "date"}
    rows = [[1, "-infinity", end], [1, "2026-02-01", "infinity"]]
    versions = dv.connect(database(t={"columns": columns, "rows": rows}))["t"]
    assert dv.Scd2(table=versions, key="id").run().status == status
