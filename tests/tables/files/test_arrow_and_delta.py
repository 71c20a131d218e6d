"""Polars, PyArrow and DuckDB frames, and Delta tables."""

import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import dvkit as dv

BIG = 2**53 + 1
ORDERS = pa.table(
    {
        "id": [BIG, None, 3],
        "day": [date(2026, 3, 11), date(2026, 3, 11), date(2026, 3, 10)],
        "amount": pa.array([Decimal("0.10"), Decimal("12345678901234567.20"), None], pa.decimal128(20, 2)),
        "region": ["north", "south", "north"],
    }
)
FRAMES = {
    "polars": lambda: pl.DataFrame(ORDERS).with_columns(pl.col("region").cast(pl.Categorical)),
    "arrow": lambda: ORDERS,
    "batch": lambda: ORDERS.to_batches()[0],
    "stream": ORDERS.to_reader,
    "relation": lambda: duckdb.connect().from_arrow(ORDERS),
}


def figure(table, measure, **fields):
    result = dv.Metric(table=table, measure=measure, min=0, **fields).run("2026-03-11")
    assert result.status == "pass", result.message
    return result.value


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_keeps_every_digit_in_run_after_run(kind):
    table = dv.table(FRAMES[kind](), time="day")
    assert figure(table, "sum(id)") == BIG
    assert figure(table, "sum(amount)") == Decimal("12345678901234567.30")
    assert figure(table, "count(*)", where="region = 'north'") == 1


def test_frames_can_be_given_to_a_check_as_they_are():
    changed = pl.DataFrame(ORDERS).with_columns(pl.col("region").replace("south", "east"))
    result = dv.Diff(source=ORDERS, target=changed, key=["day", "amount"]).run()
    assert (result.status, result.value) == ("fail", 1)


def test_a_relation_is_read_afresh():
    connection = duckdb.connect()
    connection.execute("CREATE TABLE t AS SELECT 170141183460469231731687303715::HUGEINT AS n")
    table = dv.table(connection.table("t"))
    assert figure(table, "sum(n)") == 170141183460469231731687303715
    connection.execute("INSERT INTO t VALUES (1)")
    assert figure(table, "count(*)") == 2
    connection.close()
    assert "Cannot read this DuckDBPyRelation" in dv.RowCount(table=table).run().message


def test_zoned_times_fall_on_the_local_day():
    times = pl.DataFrame({"at": [datetime(2026, 3, 10, 23, 30), datetime(2026, 3, 11, 23, 30)], "n": [1, 2]})
    table = dv.table(times.with_columns(pl.col("at").dt.replace_time_zone("UTC")), time="at")
    assert (
        dv.Metric(table=table, measure="sum(n)", min=0).run("2026-03-11", timezone="Europe/Berlin").value == 1
    )


def test_types_that_duckdb_lacks_and_repeated_names():
    wide = pa.array([Decimal("1.25")], pa.decimal256(50, 2))
    half = pa.array([1.5], pa.float32()).cast(pa.float16())
    table = dv.table(pa.table([wide, half, [1], [2]], names=["wide", "half", "n", "N"]))
    assert (figure(table, "sum(wide)"), figure(table, "sum(half)")) == (Decimal("1.25"), 1.5)
    assert "2 columns named" in dv.NotNull(table=table, column="n").run().message


def test_a_lazy_frame_is_told_to_be_collected():
    with pytest.raises(dv.DvkitError, match=r"LazyFrame with collect\(\)"):
        dv.table(pl.DataFrame(ORDERS).lazy())


def test_polars_needs_no_pandas():
    program = (
        "import sys; sys.modules['pandas'] = None; import dvkit as dv, polars as pl; "
        "assert dv.RowCount(table=pl.DataFrame({'n': [1, 2]})).run().value == 2"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.fixture
def delta(tmp_path):
    folder = tmp_path / "order lines"
    write_deltalake(folder, ORDERS, partition_by=["day"])
    return folder


def test_a_delta_table_is_read_at_its_current_version(delta):
    table = dv.table(delta, time="day")
    assert figure(table, "sum(amount)") == Decimal("12345678901234567.30")
    DeltaTable(delta).delete("region = 'south'")
    assert figure(table, "sum(amount)") == Decimal("0.10")
    write_deltalake(delta, ORDERS.append_column("added", [[5, 6, 7]]), mode="append", schema_mode="merge")
    assert (figure(table, "count(*)"), figure(table, "sum(added)")) == (3, 11)


def test_a_glob_inside_a_delta_table_is_told_to_name_the_folder(delta):
    result = dv.RowCount(table=dv.table(delta / "*" / "*.parquet")).run()
    assert result.status == "error"
    assert "Name that folder" in result.message


def test_a_delta_table_that_lost_a_file_is_an_error(delta):
    next(delta.glob("*/*.parquet")).unlink()
    result = dv.RowCount(table=dv.table(delta)).run()
    assert result.status == "error"
    assert result.message.startswith("Cannot read")


def test_without_the_extra_the_cure_is_named(delta, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "dvkit[delta]" in dv.RowCount(table=dv.table(delta)).run().message
