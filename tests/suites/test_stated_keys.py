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
