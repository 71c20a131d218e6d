"""ClickHouse's own types and habits. See tests/support/clickhouse.py for how to run it."""

import pytest

import dvkit as dv


@pytest.fixture
def table(databases):
    def make(type_name, *values, **fields):
        url = databases.on("clickhouse")
        rows = ", ".join(f"({n}, {value})" for n, value in enumerate(values))
        databases.execute(
            url,
            f"create table t (id UInt32 not null, v {type_name}) engine = MergeTree order by id",
            f"insert into t values {rows}",
        )
        return dv.connect(url).table("t", key="id", **fields)

    return make


@pytest.mark.parametrize(
    ("type_name", "kind", "one", "other"),
    [
        ("Nullable(DateTime)", "timestamp", "'2026-03-11 08:00:00'", "'2026-03-11 08:00:10'"),
        ("DateTime64(3, 'Asia/Tokyo')", "timestamp", "'2026-03-11 08:00:00.1'", "'2026-03-11 08:00:00.2'"),
        ("Date32", "date", "'1950-01-01'", "'2026-03-11'"),
        ("Nullable(Decimal(18, 4))", "decimal", "10", "100.0001"),
        ("UInt64", "integer", "18446744073709551615", "18446744073709551614"),
        ("Float32", "float", "0.1", "0.2"),
        ("LowCardinality(Nullable(String)) not null", "text", "'a'", "'A'"),
        ("String", "text", "unhex('fe')", "unhex('fd')"),
        ("FixedString(2)", "text", "'DE'", "'FR'"),
        ("Enum8('a' = 1, 'b' = 2)", "text", "'a'", "'b'"),
        ("UUID", "text", "'5b1e7c02-9a4d-4f6b-8c3e-0d2f4a6b8c1e'", "'5b1e7c02-9a4d-4f6b-8c3e-0d2f4a6b8c1f'"),
        ("Array(String) not null", "other", "['a']", "['a', 'b']"),
        ("Tuple(Int8, String) not null", "other", "(1, 'a')", "(1, 'b')"),
    ],
)
def test_types_are_known_and_compared(table, type_name, kind, one, other):
    source = table(type_name, one, one)
    target = table(type_name, one, other)
    assert source.connection.describe("t")[1].kind == kind
    for strategy in ("hash", "stream"):
        result = dv.Diff(source=source, target=target, strategy=strategy).run()
        assert [(row["difference"], row["id"]) for row in result.sample] == [("changed", 1)], result
    assert [dv.Unique(table=each, key="v").run().status for each in (source, target)] == ["fail", "pass"]


def test_a_sum_does_not_wrap_around(table):
    big = table("Int64", 2**63 - 1, 2**63 - 1)
    assert dv.Metric(table=big, measure="sum(v)", min=0).run().value == 2**64 - 2


def test_its_own_functions_keep_their_case(table):
    assert (
        dv.Metric(table=table("Int8", 1, 1, 2), measure="uniqExact(v) + countIf(v = 1)", min=0).run().value
        == 4
    )


@pytest.mark.parametrize("type_name", ["DateTime", "DateTime('Asia/Tokyo')"])
def test_half_past_midnight_in_berlin_is_on_that_day(table, type_name):
    rows = table(type_name, "'2026-03-11 00:30:00+01:00'", time="v")
    days = ("2026-03-10", "2026-03-11")
    assert [dv.RowCount(table=rows).run(day, timezone="Europe/Berlin").value for day in days] == [0, 1]


@pytest.mark.parametrize(
    ("query", "total"),
    [
        ("select far + 1 as n from t left join (select 9 as far) other on id = far", 1),
        ("select v * 2 as v, v + 1 as n from t", 11),
        ("select sum(id) + 1 as n from t where id > 9", 1),
    ],
)
def test_views_and_queries_give_the_rows_that_their_author_sees(databases, query, total):
    url = databases.on("clickhouse", t={"columns": {"id": "int", "v": "int"}, "rows": [[1, 5]]})
    databases.execute(url, f"create view seen as {query}")
    db = dv.connect(url)
    for rows in (db["seen"], db.query(query), db.query("select * from seen")):
        assert dv.Metric(table=rows, measure="sum(n)", min=0).run().value == total


@pytest.mark.parametrize("computed", ["materialized", "alias"])
def test_computed_columns_can_be_checked(databases, computed):
    url = databases.on("clickhouse")
    databases.execute(url, f"create table t (id Int8, v Int8 {computed} -id)", "insert into t values (1)")
    assert dv.Range(table=dv.connect(url)["t"], column="v", min=0).run().status == "fail"


def test_the_session_cannot_write(table):
    with pytest.raises(dv.DvkitError, match="readonly"):
        table("Int8", 1).connection.fetch("truncate table t")
