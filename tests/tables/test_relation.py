from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

import dvkit as dv

SALES = {
    "columns": {"code": "text", "name": "text", "v": "int"},
    "rows": [["a", "x", 1], ["A", "y", 2], [None, "z", 4]],
}
PRODUCTS = {
    "columns": {"code": "text", "name": "text", "email": "text", "live": "int"},
    "rows": [["a", "old", "heron@example.com", 0], ["a", "new", "heron@example.com", 1]],
}


@pytest.fixture
def db(database):
    return dv.connect(database(sales=SALES, products=PRODUCTS))


def total(table, where=None):
    return dv.Metric(table=table, measure="sum(v)", where=where, min=0).run()


def test_a_lookup_matches_exactly_and_can_be_narrowed_and_prefixed(db):
    sales = db.table("sales", lookups={"code": {"to": db["products"], "prefix": "p_", "where": "live = 1"}})
    assert total(sales, "p_name = 'new'").value == 1
    assert total(sales, "p_name is null").value == 6


def test_a_lookup_is_joined_only_where_it_is_used(db):
    result = total(db.table("sales", lookups={"code": {"to": db["products"], "where": "live = 1"}}))
    assert result.value == 7 and "JOIN" not in str(result.sql)


def test_a_name_on_both_sides_of_a_lookup_is_refused(db):
    result = total(
        db.table("sales", lookups={"code": {"to": db["products"], "where": "live = 1"}}), "name = 'x'"
    )
    assert result.status == "error" and "prefix" in result.message


def test_derived_columns_replace_build_on_and_feed_lookups(db):
    lookups = {"code": {"to": db["products"], "prefix": "p_", "where": "live = 1"}}
    derive = {"code": "lower(code)", "v": "v * 10 -- tenfold", "both": "v + p_live;"}
    sales = db.table("sales", derive=derive, lookups=lookups)
    assert dv.Metric(table=sales, measure="sum(both)", min=0).run().value == 32


def test_what_is_made_of_a_sensitive_column_is_sensitive(db):
    lookups = {"code": {"to": db["products"], "prefix": "p_", "where": "live = 1"}}
    sales = db.table("sales", lookups=lookups, derive={"contact": "upper(p_email)"}, sensitive="email")
    checks = [
        dv.Pattern(table=sales, column=["p_email", "contact"], regex="none"),
        dv.Metric(table=sales, measure="max(contact)", equals="x"),
        dv.Metric(table=sales, measure="count(*)", by="contact", max=0),
        dv.Rule(table=sales, expression="cast(contact as decimal) > 0"),
        dv.Reconcile(source=sales, target=sales.replace(where="v > 1"), by="p_email"),
    ]
    run = dv.Suite(checks=checks).run()
    assert {result.status for result in run} <= {"fail", "error"}
    assert "heron" not in (run.to_json() + run.to_junit() + run[1].rows().to_csv()).lower()


def test_a_query_may_end_in_a_comment_or_a_semicolon(db):
    assert total(db.query("select v from sales where name like '%' -- all; of them\n; -- done")).value == 7


def test_a_wrong_table_gets_a_suggestion(db):
    assert "Did you mean sales?" in total(db["sale"]).message


def test_a_misspelt_quoted_column_is_no_string_in_sqlite(databases):
    db = dv.connect(databases.on("sqlite", sales=SALES))
    assert dv.Rule(table=db["sales"], expression='"cod" is not null').run().status == "error"


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb"])
def test_a_borrowed_engine_is_given_back_writable(database):
    engine = sa.create_engine(database(sales=SALES))
    assert total(dv.connect(engine)["sales"]).value == 7
    with engine.begin() as connection:
        connection.exec_driver_sql("delete from sales where v = 1")
    assert total(dv.connect(engine)["sales"]).value == 6
    engine.dispose()


def test_an_engine_in_memory():
    engine = sa.create_engine("sqlite://")
    with engine.begin() as connection:
        connection.exec_driver_sql("create table t as select 3 as v")
    assert total(dv.connect(engine)["t"]).value == 3


def test_each_run_sees_the_table_as_it_is_then(database):
    url = database(sales=SALES)
    sales = dv.connect(url)["sales"]
    check = dv.NotNull(table=sales, column="added")
    assert check.run().status == "error"
    database.execute(url, "alter table sales add column added int")
    assert check.run().value == 3


def test_each_run_sees_the_rows_that_were_loaded_since_the_last(database):
    url = database(t={"columns": {"v": "integer"}, "rows": [[1]]})
    db = dv.connect(url)
    checks = [dv.RowCount(table=db["t"]), dv.RowCount(table=db.query("select v from t"))]
    assert [check.run().value for check in checks] == [1, 1]
    database.execute(url, "insert into t values (2)")
    assert [check.run().value for check in reversed(checks)] == [2, 2]


def test_a_file_is_read_again_once_it_has_changed(tmp_path):
    path = tmp_path / "t.csv"
    for content, expected in (("v\n1\n", 1), ("v\n1\n2\n", 3)):
        path.write_text(content)
        assert total(dv.table(path)).value == expected


def test_pythons_own_zones_and_lengths_of_time_are_taken():
    suite = dv.Suite(timezone=ZoneInfo("Europe/Berlin"), window=timedelta(days=7))
    assert (suite.timezone, suite.window) == ("Europe/Berlin", "7d")


def test_the_wrong_door_is_pointed_out(databases):
    with pytest.raises(dv.DvkitError, match="pandas or Polars DataFrame"):
        dv.table({"a": [1]})
    with pytest.raises(dv.DvkitError, match=r"dv\.table"):
        dv.connect("sales.xlsx")
    table = dv.connect(databases.on("duckdb", t={"columns": {"a": "int"}, "rows": []})).table("select 1")
    assert "connection.query" in dv.RowCount(table=table).run().message
