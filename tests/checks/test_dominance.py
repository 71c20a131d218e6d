import dvkit as dv


def test_the_largest_share(database):
    rows = [["ann", 10], ["ann", 10], ["Ann", 20], [None, -60]]
    table = dv.connect(database(t={"columns": {"who": "text", "amount": "int"}, "rows": rows}))["t"]
    by_rows = dv.Dominance(table=table, column="who").run()
    assert (by_rows.status, by_rows.value) == ("pass", 0.5)
    by_amount = dv.Dominance(table=table, column="who", measure="sum(amount)").run()
    assert (by_amount.status, by_amount.value) == ("fail", 0.6) and "who is empty" in by_amount.message
    hidden = dv.Dominance(table=table.replace(sensitive="who"), column="who", max="10%").run()
    assert hidden.status == "fail" and "ann" not in str(hidden.to_dict())
    assert dv.Dominance(table=table, column="who", measure="avg(amount)").run().status == "error"
    assert dv.Dominance(table=table, column="who", where="amount > 99").run().status == "skip"


def test_the_rows_are_those_of_the_largest_member(database):
    rows = [["ann", 1], ["ann", 2], ["w", 3]]
    table = dv.connect(database(t={"columns": {"who": "text", "amount": "int"}, "rows": rows}))["t"]
    assert list(dv.Dominance(table=table, column="who").run().rows()["who"]) == ["ann", "ann"]
