"""Column types and values that warehouses have and textbooks lack."""

import pytest

import dvkit as dv

ODD = [
    ("postgresql", "money", "1.5"),
    ("postgresql", "numeric", "'NaN'"),
    ("postgresql", "date", "'infinity'"),
    ("mariadb", "bigint unsigned", "18446744073709551615"),
    ("mariadb", "datetime", "'0000-00-00'"),
    ("duckdb", "ubigint", "18446744073709551615"),
    ("duckdb", "date", "'infinity'"),
    ("sqlite", "boolean", "'maybe'"),
]
NESTED = [
    ("postgresql", "jsonb", """'{"a": 1}'""", """'{"a": 2}'"""),
    ("postgresql", "int[]", "'{1}'", "'{1,2}'"),
    ("duckdb", "int[]", "[1]", "[1, 2]"),
    ("duckdb", "struct(a int)", "{'a': 1}", "{'a': 2}"),
    ("duckdb", "map(text, int)", "map {'a': 1}", "map {'a': 2}"),
]


@pytest.fixture
def table_of(databases):
    def make(engine, kind, *values, **fields):
        url = databases.on(engine)
        rows = ", ".join(f"({n}, {value})" for n, value in enumerate(values))
        databases.execute(url, f"create table t (id int, v {kind})", f"insert into t values {rows}")
        return dv.connect(url).table("t", key="id", **fields)

    return make


@pytest.mark.parametrize(("engine", "kind", "value"), ODD)
def test_an_odd_value_does_not_keep_the_rows_from_being_shown(table_of, engine, kind, value, tmp_path):
    result = dv.Range(table=table_of(engine, kind, value), column="id", min=1).run()
    assert result.rows()["v"].notna().tolist() == [True]
    assert result.save_rows(tmp_path / "rows.csv") == 1


@pytest.mark.parametrize(("engine", "kind", "one", "other"), NESTED)
def test_nested_values_group_as_their_text(table_of, engine, kind, one, other):
    table = table_of(engine, kind, one, one, other)
    result = dv.Reconcile(source=table, target=table.replace(where="id < 2"), by="v").run()
    assert (result.status, result.value, result.details["groups"]) == ("fail", 1, 2)
    assert len(result.rows()) == 1


def test_nan_is_one_group(table_of):
    table = table_of("postgresql", "numeric", "'NaN'", "'NaN'", 1)
    assert dv.Reconcile(source=table, target=table.replace(where="id >= 0"), by="v").run().status == "pass"


def test_sqlite_booleans_that_are_words(table_of):
    table = table_of("sqlite", "boolean", "'true'", "'T'", "'false'", 1, 0, "null")
    assert [
        dv.Metric(table=table, measure=m, min=0).run().value for m in ("sum(v)", "count(distinct v)")
    ] == [3, 2]
    assert dv.AcceptedValues(table=table, column="v", values=[True]).run().value == 2
    assert (
        dv.Metric(table=table_of("sqlite", "boolean", "'maybe'"), measure="sum(v)", min=0).run().status
        == "error"
    )


def test_a_bit_is_a_number(table_of):
    bits, numbers = table_of("mariadb", "bit(1)", 1, 0, 1), table_of("duckdb", "int", 1, 0, 1)
    checks = [
        dv.Metric(table=bits, measure="max(v)", equals=1),
        dv.Reconcile(source=bits, target=numbers, by="v"),
        dv.References(table=bits, key="v", to=numbers, to_key="v"),
        dv.Diff(source=bits, target=numbers),
    ]
    assert [result.status for result in dv.Suite(checks=checks).run()] == ["pass"] * 4
    assert dv.Range(table=bits, column="v", max=0).run().sample == [{"id": 0, "v": 1}, {"id": 2, "v": 1}]


def test_a_time_of_day_is_the_same_on_every_engine(table_of):
    a, b = (table_of(engine, "time", "'09:05:00'") for engine in ("mariadb", "postgresql"))
    checks = [dv.Reconcile(source=a, target=b, by="v"), dv.References(table=a, key="v", to=b, to_key="v")]
    assert [result.status for result in dv.Suite(checks=checks).run()] == ["pass", "pass"]


def test_nanoseconds_date_rows(table_of):
    table = table_of("duckdb", "timestamp_ns", "'2026-03-11 10:00:00.123456789'", time="v")
    assert [result.status for result in dv.Suite(checks=[dv.RowCount(table=table)]).run("2026-03-11")] == [
        "pass"
    ]


def test_the_newest_of_times_with_and_without_offsets(table_of, engine):
    table = table_of(engine, "varchar(30)", "'2026-03-11 20:00:00'", "'2026-03-11T15:00:00-05:00'", time="v")
    result = dv.Freshness(table=table, max_age="1d").run("2026-03-11", timezone="Europe/Berlin")
    assert result.value == 3


def test_text_in_a_measure_is_compared_exactly(table_of, engine):
    table = table_of(engine, "varchar(5)", "'a'", "'A'", "'a '", "'ä'")
    measures = {
        "count(*) filter (where v = 'a')": 1,
        "sum(case v when 'a' then 1 else 0 end)": 1,
        "sum(case when v not in ('a', 'b') then 1 end)": 3,
        "count(case when v in ('a', null) then 1 end)": 1,
        "count(case when coalesce(v, 'b') = ('a') then 1 end)": 1,
        "count(case when lower(v) = 'a' then 1 end)": 2,
    }
    assert {m: dv.Metric(table=table, measure=m, min=0).run().value for m in measures} == measures


def test_a_product_of_integers_does_not_overflow(table_of, engine):
    table = table_of(engine, "int", 2_000_000, 2_000_000)
    for measure in (
        "sum(v * v)",
        "sum(2000000 * (v))",
        "sum(case when id >= 0 then abs(v * coalesce(v, 0)) end)",
    ):
        assert dv.Metric(table=table, measure=measure, min=0).run().value == 8 * 10**12


@pytest.mark.parametrize(
    ("kind", "value", "condition"),
    [
        ("int", 1, "date '2026-03-01' + v * 7 = date '2026-03-08' and left('abc', v * 2) = 'ab'"),
        ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "v = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'"),
        ("char(4)", "'ab'", "v = 'ab  '"),
        ("text", "'a'", """v = 'a' collate "POSIX" and v in (select 'a')"""),
        ("daterange", "'[2026-03-01,2026-03-02)'", "lower(v) = '2026-03-01'"),
    ],
)
def test_other_sql_in_a_measure_keeps_its_meaning(table_of, kind, value, condition):
    measure = f"sum(case when {condition} then 1 else 0 end)"
    assert dv.Metric(table=table_of("postgresql", kind, value), measure=measure, min=0).run().value == 1


def test_a_number_in_a_sqlite_boolean_stays_that_number(table_of):
    assert (
        dv.AcceptedValues(table=table_of("sqlite", "boolean", 0, 1, 2, -1), column="v", values=[0, 1])
        .run()
        .value
        == 2
    )


def test_nested_values_are_listed_in_any_spelling(table_of):
    table = table_of("postgresql", "jsonb", """'{"a": 1}'""")
    assert dv.AcceptedValues(table=table, column="v", values='{"a":1}').run().status == "pass"


def test_an_oddly_spelt_offset_is_read_or_told(table_of, engine):
    table = table_of(engine, "varchar(30)", "'2026-03-11 10:00:00'", "'2026-03-12 01:00:00+02'", time="v")
    result = dv.RowCount(table=table).run("2026-03-11")
    assert result.value + sum(each.value for each in result.related if each.status == "warn") == 2


def test_an_impossible_time_does_not_hide_the_newest(table_of):
    table = table_of(
        "sqlite", "text", "'2026-03-01 10:00:00'", "'2026-03-10 99:00:00'", time="v", window="all"
    )
    assert dv.Freshness(table=table, max_age="30d").run("2026-03-11").value == 254


def test_sums_of_nothing_but_null_are_not_judged(table_of, engine):
    table = table_of(engine, "int", "null")
    assert dv.Reconcile(source=table, target=table, measures="sum(v)").run().status == "skip"
    both = dv.Reconcile(source=table, target=table, measures={"rows": "count(*)", "money": "sum(v)"}).run()
    assert (both.status, both.message) == ("pass", "t agrees with t on 1 row and no money")


def test_a_key_that_sqlite_holds_as_a_number_matches_its_text(databases):
    url = databases.on("sqlite")
    made = ["create table a (k)", "create table b (k text)", "insert into a values ('A1'), (2), (3)"]
    databases.execute(url, *made, "insert into b values ('A1'), ('2')")
    a, b = (dv.connect(url).table(name, key="k") for name in "ab")
    assert dv.Reconcile(source=a, target=b).run().rows()["k"].tolist() == ["3"]
