"""A database returns groups in any order, and a result must not show which."""

import random

import dvkit as dv

DAY = "2026-03-11"
COLUMNS = {"id": "int", "at": "timestamp", "shop": "text", "size": "int", "code": "text", "amount": "int"}
SHOPS = ["north", "east", None, "south", "west", "harbour", "hill", "park"]
# Whole shops are hit alike, so that causes, groups and shares all tie.
ROWS = [[n, f"{DAY} 12:00:00", SHOPS[n % 8], n % 3, "?" if n % 8 < 3 else "ok", 10] for n in range(480)]


def outcomes(database, seed):
    rows = random.Random(seed).sample(ROWS, len(ROWS))
    tables = {"a": rows, "b": [row for row in rows if row[4] == "ok"]}
    db = dv.connect(database(**{name: {"columns": COLUMNS, "rows": some} for name, some in tables.items()}))
    a, b = (db.table(name, time="at", key="id", dimensions=["shop", "size"]) for name in tables)
    checks = [
        dv.Pattern(table=a, column="code", regex="ok"),
        dv.Rule(table=a, expression="code = 'ok'", by="shop"),
        dv.Unique(table=a, key="shop"),
        dv.References(table=a, key="id", to=b),
        dv.UnknownRatio(table=a, column="code", unknown=["?"], tolerance="1%"),
        dv.Metric(table=a, measure="sum(amount)", by=["shop", "size"], max=1),
        dv.Dominance(table=a, column="shop", max="5%"),
        dv.Distribution(table=a, column="shop", expected={"hill": 0.5, "park": 0.5}, tolerance="5%"),
        dv.Reconcile(source=a, target=b, measures=["count(*)", "sum(amount)"], name="reconcile"),
        dv.Reconcile(source=a, target=b, by=["shop", "size"], name="by groups"),
        dv.Diff(source=a, target=b),
        dv.Checksum(source=a, target=b),
    ]
    run = dv.Suite(checks=checks).run(DAY)
    assert {result.status for result in run} == {"fail"}
    return {r.name: (r.message, r.why, r.details, r.sample, [c.segment for c in r.causes]) for r in run}


def test_the_order_of_the_rows_changes_no_result(database):
    first, *others = (outcomes(database, seed) for seed in range(3))
    assert others == [first, first]


def test_equal_causes_come_in_the_order_of_their_values(database):
    *_, causes = outcomes(database, seed=0)["reconcile"]
    assert causes == [{"shop": "east"}, {"shop": "north"}, {"shop": None}]
