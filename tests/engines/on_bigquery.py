"""What is peculiar to BigQuery. `tests/support/bigquery.py` collects this file."""

import pytest

import dvkit as dv

DAY = "2026-03-11"
ORDERS = {
    "columns": {"id": "int", "day": "date", "status": "text"},
    "rows": [[1, "2026-03-10", "paid"], [1, DAY, "bezahlt_ä"], [2, DAY, None]],
}


def test_a_column_may_be_named_like_its_table(databases):
    db = dv.connect(databases.on("bigquery", status=ORDERS, state=ORDERS))
    tables = {
        "status": [db["status"], db.query("select * from state", name="status")],
        "state": [db.table("state", derive={"state": "state.status"})],
    }
    for column, same in tables.items():
        assert [dv.NotNull(table=table, column=column).run().value for table in same] == [1] * len(same)


def test_names_may_have_a_dataset_and_a_project(databases):
    other = databases[databases.on("bigquery", orders=ORDERS)]
    other.execute("create schema mart", "create view mart.paid as select * from orders where id = 1")
    db = dv.connect(databases.on("bigquery", orders={**ORDERS, "rows": []}))
    names = ["orders", "main.orders", f"{other.name}.main.orders", f"{other.name}.mart.paid"]
    assert [len(db[name].head()) for name in names] == [0, 0, 3, 2]
    assert dv.connect(f"bigquery://{other.name}").tables() == ["main.orders", "mart.paid"]


def test_an_array_is_not_taken_for_its_elements(databases):
    url = databases.on("bigquery")
    databases.execute(url, "create table t as from (values (['a', 'b']), (['a', 'b']), (['a'])) rows(tags)")
    db = dv.connect(url)
    for table in (db["t"], db.query("select tags from t")):
        assert dv.Unique(table=table, key="tags").run().value == 1


def test_a_word_may_have_any_letter(databases):
    orders = dv.connect(databases.on("bigquery", orders=ORDERS))["orders"]
    assert dv.Pattern(table=orders, column="status", regex=r"\w+").run().status == "pass"


def test_a_required_partition_filter_is_kept_and_its_cure_works(databases):
    url = databases.on("bigquery", orders=ORDERS)
    databases.execute(url, "comment on table orders is 'day'")
    orders = dv.connect(url).table("orders", time="day", key="id")
    assert dv.NotNull(table=orders, column="status").run(DAY).value == 1
    refused = dv.Unique(table=orders).run(DAY)
    assert refused.status == "error" and "with the table's where" in refused.message
    cured = dv.Unique(table=orders.replace(where="day >= '2026-01-01'")).run(DAY)
    assert (cured.status, cured.value) == ("fail", 1)


@pytest.mark.parametrize(("cap", "status"), [("10B", "error"), ("1KB", "fail")])
def test_the_cap_on_billed_bytes_reaches_the_service(databases, cap, status):
    db = dv.connect(databases.on("bigquery", orders=ORDERS), max_bytes_billed=cap, timeout="1m")
    result = dv.NotNull(table=db["orders"], column="status").run()
    assert result.status == status
    assert ("bytes billed: 10. Raise the connection's" in result.message) == (status == "error")
