"""What is peculiar to Snowflake. `tests/support/snowflake.py` collects this file."""

import pytest
import snowflake.connector
import sqlalchemy as sa

import dvkit as dv

SHOP = [
    "create table customers (id int primary key, born text)",
    "create table orders (id int primary key, customer int)",
    "insert into customers values (1, '2000-02-29'), (2, '2001-02-29')",
    "insert into orders values (1, 1), (2, 3)",
]


@pytest.fixture
def shop(databases):
    """A database whose names are in upper case, as most are."""
    database = databases[databases.on("snowflake")]
    database.execute(*SHOP)
    return database


def test_a_key_file_reaches_the_connector(shop):
    assert dv.connect(shop.url, connect_args={"private_key_file": "/keys/a.p8"}).tables()
    assert snowflake.connector.connect.call_args.kwargs["private_key_file"] == "/keys/a.p8"


def test_a_primary_key_is_found(shop):
    db = dv.connect(shop.url)
    result = dv.References(table=db["orders"], key="customer", to=db["customers"]).run()
    assert (result.status, result.value) == ("fail", 1)


def test_a_table_in_another_database_is_looked_up_there(databases, shop):
    db = dv.connect(databases.on("snowflake", customers={"columns": {"other": "int"}}))
    customers = db[f"{shop.name}.public.customers"]
    assert len(customers.head()) == 2
    # fakesnow shows only the current database's keys, so the question is examined and not its answer.
    asked = []
    sa.event.listen(db.engine.alchemy, "before_cursor_execute", lambda *event: asked.append(event[2]))
    dv.References(table=db[f"{shop.name}.public.orders"], key="customer", to=customers).run()
    assert any(f'KEYS IN TABLE "{shop.name.upper()}"."PUBLIC"."CUSTOMERS"' in sql for sql in asked)


def test_dates_are_matched_by_a_posix_expression(shop):
    result = dv.DateFormat(table=dv.connect(shop.url)["customers"], column="born", format="%F").run()
    assert result.value == 1
    assert "REGEXP_LIKE" in str(result.sql) and "(?" not in str(result.sql)
