"""A suite written from a simulated shop is quiet on the days that follow, and catches broken loads."""

import random
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from dvkit.runs.suite import Suite

LAST = date(2026, 3, 10)
PAST, AHEAD = 42, 7
COLUMNS = {
    "customers": {
        "id": "int",
        "name": "text",
        "contact": "text",
        "country": "text",
        "created_at": "timestamp",
    },
    "dim_product": {"product_key": "int", "category": "text", "price": "decimal(8,2)"},
    "orders": {
        "order_id": "int",
        "code": "text",
        "customer_id": "int",
        "ordered_at": "timestamp",
        "shipped_at": "timestamp",
        "status": "text",
        "carrier": "text",
        "salesperson": "text",
        "amount": "decimal(8,2)",
    },
    "order_lines": {"order_id": "int", "line_no": "int", "product_key": "int", "quantity": "int"},
    "postings": {"date_key": "int", "account": "text", "balance_change": "float"},
}


def simulated(seed):
    """For each day, the new rows of each table. Ids pass a power of ten, and new values turn up."""
    chance, days = random.Random(seed), {}
    customers, order_id = 0, 10_000 - 52 * PAST
    for offset in range(1 - PAST, AHEAD + 1):
        day, rows = LAST + timedelta(offset), {name: [] for name in COLUMNS}

        def moment(day=day):
            return datetime(day.year, day.month, day.day) + timedelta(seconds=chance.randrange(86_400))

        if not days:
            rows["dim_product"] = [[key, f"c{key % 4}", 5 + key] for key in [-1, *range(1, 60)]]
        for _ in range(chance.randrange(4) if days else 60):
            customers += 1
            country = chance.choice(["DE", "FR", "NL", *["PL"] * (offset > 0)])
            person = [f"Zq{customers} Vexley", f"zq{customers}@example.com"]
            rows["customers"].append([customers, *person, country, moment()])
        for _ in range(round(chance.gauss(60, 4) * (0.6 if day.weekday() > 4 else 1))):
            order_id += 1
            at, is_new = moment(), offset > 0 and order_id % 40 == 0
            shipped = chance.choice([None, at + timedelta(days=2)])
            status, carrier = (
                chance.choice(["open", "paid"]),
                "drone" if is_new else chance.choice(["air", "sea"]),
            )
            seller, amount = chance.choice(["Yorick", "Xanthe"]), round(chance.lognormvariate(3, 1), 2)
            buyer = chance.randint(1, customers)
            rows["orders"].append(
                [order_id, f"SO{order_id}", buyer, at, shipped, status, carrier, seller, amount]
            )
            for line in range(1, chance.randint(2, 4)):
                product = -1 if chance.random() < 0.02 else chance.randint(1, 59)
                rows["order_lines"].append([order_id, line, product, chance.randint(1, 5 + max(offset, 0))])
        for _ in range(chance.randint(28, 32) * (day.weekday() < 5)):
            rows["postings"].append([int(f"{day:%Y%m%d}"), chance.choice("AB"), chance.gauss(0, 100)])
        days[day] = rows
    return days


def insert(database, url, tables):
    writer = database[url]
    statements = [list(writer.statements(name, COLUMNS[name], rows))[1:] for name, rows in tables.items()]
    database.execute(url, *(sql for some in statements for sql in some))


def shop(database, days):
    past = [rows for day, rows in days.items() if day <= LAST]
    return database(
        **{t: {"columns": c, "rows": [r for x in past for r in x[t]]} for t, c in COLUMNS.items()}
    )


def troubles(suite, day):
    """Of all checks but the monitors, which have a budget of false alarms and tests of their own."""
    suite = suite.only([check for check in suite.checks if check.kind != "monitor"])
    run = Suite.model_copy(suite, update={"causes": False}).run(day)
    return {(r.status, r.kind, r.table) for r in run if r.status not in ("pass", "skip")}


def test_the_suite_is_quiet_until_a_load_breaks(database, init, load):
    days = simulated(0)
    url = shop(database, days)
    said = init(url, "--date", LAST)
    text, suite = Path("dvkit.yml").read_text(), load(url)
    assert not troubles(suite, LAST)
    assert not any(value in text + said for value in ("Vexley", "example.com", "Yorick"))
    assert {name: set(table.sensitive) for name, table in suite.tables.items() if table.sensitive} == {
        "customers": {"name", "contact"},
        "orders": {"salesperson"},
    }
    assert {name: (table.key, table.time) for name, table in suite.tables.items()} == {
        "customers": (("id",), "created_at"),
        "dim_product": (("product_key",), None),
        "order_lines": (("order_id", "line_no"), None),
        "orders": (("order_id",), "ordered_at"),
        "postings": ((), "date_key"),
    }
    assert {(c.subject.name, c.to.name) for c in suite.checks if c.kind == "references"} == {
        ("orders", "customers"),
        ("order_lines", "orders"),
        ("orders", "order_lines"),
        ("order_lines", "dim_product"),
    }
    assert {c.kind for c in suite.checks} <= {"monitor", "unique", "not_null", "references", "freshness"}
    assert {c.subject.name for c in suite.checks if c.kind == "monitor"} >= {"orders", "postings"}

    *ordinary, last = (day for day in days if day > LAST)
    for day in ordinary:
        insert(database, url, days[day])
        assert not troubles(suite, day), day
    assert {result.table for result in suite.run(last) if result.status == "fail"} >= {"orders", "postings"}
    insert(database, url, days[last])
    assert not troubles(suite, last)
    database.execute(url, "delete from dim_product where product_key = 7")
    assert troubles(suite, last) == {("fail", "references", "order_lines")}
    insert(database, url, days[last] | {"customers": days[min(days)]["customers"][:1]})
    assert {("fail", "unique", name) for name in COLUMNS.keys() - {"dim_product", "postings"}} <= troubles(
        suite, last
    )


@pytest.mark.parametrize("engine", ["sqlite"])
@pytest.mark.parametrize("seed", range(1, 5))
def test_other_shops_are_quiet_too(database, init, load, seed):
    days = simulated(seed)
    url = shop(database, days)
    init(url, "--date", LAST)
    suite = load(url)
    for day in (day for day in days if day > LAST):
        insert(database, url, days[day])
        assert not troubles(suite, day), day


@pytest.mark.parametrize("engine", ["sqlite"])
def test_lost_lines_and_lost_pointers_are_noticed(database, init, load):
    days = simulated(0)
    url = shop(database, days)
    database.execute(url, "update orders set customer_id = null where order_id % 30 = 0")
    init(url, "--date", LAST)
    day = LAST + timedelta(1)
    insert(database, url, days[day] | {"order_lines": []})
    assert troubles(load(), day) == {("warn", "references", "orders")}
    insert(database, url, {"order_lines": days[day]["order_lines"]})
    assert not troubles(load(), day)
    database.execute(url, f"update orders set customer_id = null where ordered_at >= '{day}'")
    assert "orders is as usual: customer_id" in [r.name for r in load().run(day) if r.status == "fail"]


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_dimension_that_grows_daily_is_watched_whole(database, init, load):
    days = [LAST - timedelta(n) for n in range(PAST)]
    riders = [[n + 1, days[n // 20], f"r{n}@example.com", n % 3 + 1] for n in range(20 * PAST)]
    trips = [[n + 1, days[n // 60], 700 + n % 100, n % 3 + 1] for n in range(60 * PAST)]
    url = database(
        plans={"columns": {"plan_id": "int"}, "rows": [[1], [2], [3]]},
        riders={
            "columns": {"rider_id": "int", "joined": "date", "email": "text", "plan_id": "int"},
            "rows": riders,
        },
        trips={
            "columns": {"trip_id": "int", "day": "date", "rider_id": "int", "plan_id": "int"},
            "rows": trips,
        },
    )
    init(url, "--date", LAST)
    suite, earlier = load(), f"joined < '{LAST}'"
    assert suite.tables["riders"].time == "joined"
    assert not troubles(suite, LAST)
    database.execute(url, "create table sound as select * from riders")
    for change, expected in {
        f"insert into riders select * from sound where {earlier}": ("fail", "unique", "riders"),
    }.items():
        database.execute(url, change)
        assert expected in troubles(suite, LAST), change
        database.execute(url, "delete from riders", "insert into riders select * from sound")
