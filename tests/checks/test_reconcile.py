import pandas as pd
import pytest

import dvkit as dv


def table(name, **columns):
    return dv.table(pd.DataFrame(columns), name=name)


ORDERS = table("orders", id=[1, 2, 3, 4], amount=[10, 20, 30, 40], buyer=list("aabb"))
MEASURES = {"orders": "count(*)", "revenue": "sum(amount)"}


def test_the_message_gives_the_amount_at_stake():
    sales = table("sales", id=[1, 2, 3], amount=[10, 20, 30])
    result = dv.Reconcile(source=ORDERS, target=sales, measures=MEASURES).run()
    assert result.message == "sales is short of orders by 40 revenue (40%) and 1 order"
    assert result.sample[1] == {
        "measure": "revenue",
        "group": {},
        "source": 100,
        "target": 60,
        "rejects": 0,
        "gap": 40,
    }


def test_end_points_add_up():
    web, shop = table("web", amount=[10, 20]), table("shop", amount=[30, 40])
    assert dv.Reconcile(source=ORDERS, target=[web, shop], measures=MEASURES).run().status == "pass"
    assert dv.Reconcile(source=ORDERS, target=[ORDERS, ORDERS], measures=MEASURES).run().status == "fail"


@pytest.mark.parametrize("measure", ["avg(amount)", "max(amount)", "count(distinct buyer)"])
def test_rejects_need_a_measure_that_adds_up(measure):
    result = dv.Reconcile(source=ORDERS, target=ORDERS, rejects=ORDERS, measures={"m": measure}).run()
    assert result.status == "error" and "does not add up" in result.message


def test_a_group_that_one_side_lacks_has_no_minimum_of_zero():
    source, target = table("s", g=["a", "b"], v=[1, 0]), table("t", g=["a"], v=[1])
    assert dv.Reconcile(source=source, target=target, by="g", measures={"low": "min(v)"}).run().value == 1


def test_numbers_meet_their_text_in_groups():
    source, target = table("s", g=[1, 2]), table("t", g=["1", "2"])
    assert dv.Reconcile(source=source, target=target, by="g").run().status == "pass"


def test_a_filter_that_leaves_nothing_does_not_pass():
    assert dv.Reconcile(source=ORDERS, target=ORDERS, where="id > 9").run().status == "skip"


def test_nan_never_balances(databases):
    db = dv.connect(databases.on("duckdb", t={"columns": {"v": "float"}, "rows": [["NaN"], [1.0]]}))
    result = dv.Reconcile(source=db["t"], target=db["t"], measures={"v": "sum(v)"}).run()
    assert result.status == "fail" and "nan against nan" in result.message
