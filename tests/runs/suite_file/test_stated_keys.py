"""Causes are sought along a suite's `references`, as along declared foreign keys."""

import dvkit as dv


def test_a_cause_is_named_in_the_far_table_until_its_key_repeats(database):
    sales = [[n % 20, None if n % 20 < 5 else 1] for n in range(400)]
    shops = [[n, f"c{n // 5}", 1] for n in range(20)]
    url = database(
        sales={"columns": {"shop": "int", "units": "int"}, "rows": sales},
        shops={"columns": {"shop": "int", "city": "text", "units": "int"}, "rows": shops},
    )
    near, far = map(dv.connect(url).table, ("sales", "shops"))
    suite = dv.Suite(
        checks=[dv.NotNull(table=near, column="units"), dv.References(table=near, key="shop", to=far)]
    )
    assert "city = c0" in suite.run().worst_first()[0].why[0]
    database.execute(url, "insert into shops select * from shops")
    result = suite.run().worst_first()[0]
    assert (result.status, result.value) == ("fail", 100)
    assert "shop = " in result.why[0]


def test_a_reference_neither_displaces_a_declared_key_nor_reaches_beyond_its_where(databases):
    url = databases.on("duckdb")
    databases.execute(
        url,
        "create table shops (id int primary key, region text)",
        "insert into shops select i, ['N', 'S', 'E', 'W'][i % 4 + 1] from range(400) t(i)",
        "create table listed as select id from shops",
        "create table sales (shop int references shops (id), amount int)",
        "insert into sales select i % 400, case when i % 4 <> 1 then 1 end from range(4000) t(i)",
        "create table plain as from sales",
    )

    def causes(near, far, where=None):
        near, far = map(dv.connect(url).table, (near, far))
        pointing = dv.References(table=near, key="shop", to=far, to_key="id", where=where)
        result = dv.Suite(checks=[dv.NotNull(table=near, column="amount"), pointing]).run()[0]
        return [cause.segment for cause in result.causes]

    assert causes("sales", "listed") == causes("plain", "shops") == [{"region": "S"}]
    assert {"region": "S"} not in causes("plain", "shops", where="shop < 9")


def test_a_table_of_the_same_name_in_another_schema_is_not_the_declared_one(databases):
    url = databases.on("duckdb")
    databases.execute(
        url,
        "create table shops (id int primary key, region text)",
        "insert into shops select i, ['N', 'S', 'E', 'W'][i % 4 + 1] from range(400) t(i)",
        "create schema archive",
        "create table archive.shops as select id, ['S', 'N', 'W', 'E'][id % 4 + 1] as region from shops",
        "create table sales (shop int references shops (id), old_shop int, amount int)",
        "insert into sales select i % 400, i // 4 % 400, nullif(i % 4, 1) from range(4000) t(i)",
    )
    db = dv.connect(url)
    old = dv.References(table=db["sales"], key="old_shop", to=db["archive.shops"], to_key="id")
    (cause,) = dv.Suite(checks=[dv.NotNull(table=db["sales"], column="amount"), old]).run()[0].causes
    assert list(cause.segment.values()) == ["S"]
