from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

import dvkit as dv
from dvkit.engines.column import Column
from dvkit.query import profile
from dvkit.query.scanner import Scanner
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.name_words import entity_name
from dvkit.tables.personal import is_personal

COLUMNS = {
    "code": "text",
    "amount": "decimal(6,2)",
    "day": "date",
    "note": "text",
    "pay": "int",
    "ok": "boolean",
}
ROWS = [
    ["AB-12", "1.50", "2026-03-01", "ann@example.com", 4321, True],
    ["AB-12", "-2.25", "2026-03-09", "bob@example.com", 4322, False],
    ["<b>x", None, None, None, 4322, True],
    [None, "7.00", None, None, None, None],
]


def test_shape(database):
    table = dv.connect(database(t={"columns": COLUMNS, "rows": ROWS})).table("t", sensitive="pay")
    found = table.profile()
    code, amount, day = found["code"], found["amount"], found["day"]
    assert (found.rows, code.filled, code.distinct, code.top) == (4, 3, 2, {"AB-12": 0.5, "<b>x": 0.25})
    assert code.formats == {"A-9": 2 / 3, "<a>a": 1 / 3}
    assert (amount.low, amount.high, day.high) == (Decimal("-2.25"), 7, date(2026, 3, 9))
    assert (found["pay"].distinct, found["note"].sensitive) == (2, True)
    assert found.to_frame().loc["day", "filled"] == 0.5
    assert "&lt;b&gt;x (25%)" in found._repr_html_()
    shown = repr(found) + found._repr_html_() + found.to_frame().to_csv() + repr(found.columns)
    assert "example" not in shown
    assert "432" not in shown

    scanner = Scanner()
    scanner.complete(profile.profile_rows(Catalogue().relation(table).rows, exact_up_to=10))
    assert len(scanner.statements) == 3


def test_a_large_table_is_sampled_throughout(database, monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 500)
    rows = [[n, "early" if n < 1500 else "late"] for n in range(3000)]
    found = dv.connect(database(t={"columns": {"n": "int", "half": "text"}, "rows": rows}))["t"].profile()
    assert (found.sampled, found["n"].high, found["n"].distinct) == (504, 2999, 3000)
    assert found["half"].top["late"] == pytest.approx(0.5, abs=0.11)


def test_empty_and_unusual_columns(databases):
    assert "0 rows" in repr(dv.table(pd.DataFrame({"a": [1]}).head(0)).profile())
    url = databases.on("postgresql")
    databases.execute(
        url, "create table t as select 'infinity'::date d, '{}'::json j, 'NaN'::float f, 1::money m"
    )
    assert [each.filled for each in dv.connect(url)["t"].profile().columns] == [1] * 4


@pytest.mark.parametrize(
    ("table", "column", "value", "personal"),
    [
        ("t", "EmailAddress", "x", True),
        ("t", "BirthDate", "x", True),
        ("t", "created_by", "x", True),
        ("dim_customers", "name", "x", True),
        ("t", "name", "Ada Byron", True),
        ("t", "extra", "+49 30 1234567", True),
        ("t", "extra", "DE89 3704 0044 0532 0130 00", True),
        *(
            ("t", "numer", value, True)
            for value in [
                *("030 1234567", "06 12 34 56 78", "0171/1234567", "(11) 91234-5678", "612 345 678"),
                *("01711234567", "0049301234567", "8 (912) 345-67-89", "555.123.4567", "123-45-6789"),
                *("3782 822463 10005", "378282246310005", "2223-0031-2200-3222", "411111******1111"),
                "**** **** **** 1234",
            ]
        ),
        *(
            ("t", "numer", value, False)
            for value in ["0000012345", "01.02.2026", "2026-03-000123", "4006381333931", "0.123456789"]
        ),
        ("products", "name", "Road Bike", False),
        ("t", "ShipToAddressID", "7", False),
        ("t", "customer_id", "C1", False),
        ("t", "day", "2026-03-11", False),
    ],
)
def test_likely_personal(table, column, value, personal):
    assert is_personal(table, Column(column, column, "text"), [value]) == personal


@pytest.mark.parametrize(
    ("table", "key"),
    [
        ("dw.dim_categories", "CategoryID"),
        ("addresses", "addressid"),
        ("warehouses", "warehouse_key"),
        ("order_statuses", "OrderStatusCode"),
        ("salespeople", "salesperson_id"),
        ("SalesOrderHeader", "SalesOrderID"),
    ],
)
def test_a_key_is_named_after_its_table(table, key):
    assert entity_name(table) == entity_name(key)


def test_card_numbers_are_known_by_their_check_digits_also_as_integers():
    column = Column("karte", "karte", "integer")
    assert is_personal("t", column, [4111111111111111, 5555555555554444, 378282246310005])
    assert not is_personal("t", column, range(4111111111111100, 4111111111111200))
