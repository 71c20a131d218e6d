from decimal import Decimal

import pandas as pd
import pytest

import dvkit as dv
from dvkit.analysis.evidence import unbalanced

ORDERS = {"order_id": "int", "channel": "text", "amount": "decimal(10,2)"}
MEASURES = {"orders": "count(*)", "revenue": "sum(amount)"}


def table(*rows, columns=ORDERS):
    return {"columns": columns, "rows": list(rows)}


def kinds(frame, key="order_id"):
    return dict(zip(frame[key], frame["difference"], strict=True))


@pytest.mark.parametrize("together", [False, True])
def test_lost_extra_doubled_and_changed_rows_are_told_apart(database, together):
    sent = table(
        [1, "web", 10], [2, "web", 20], [3, "shop", 30], [4, "shop", 40.5], [5, "web", 0.3], [7, "web", 7]
    )
    landed = table([2, "web", 20], [2, "web", 20], [3, "shop", 30.01], [5, "web", 0.3], [6, "app", 6])
    loaded = {"landed": landed, "r": table([7, "web", 7])}
    shop = dv.connect(database(t=sent, **loaded))
    dw = shop if together else dv.connect(database.on("duckdb", **loaded))
    source, target, rejects = (
        c.table(t, key="order_id") for c, t in [(shop, "t"), (dw, "landed"), (dw, "r")]
    )

    rows = dv.Reconcile(source=source, target=target, rejects=rejects, measures=MEASURES).run().rows()

    assert kinds(rows) == {1: "lost", 2: "doubled", 3: "changed", 4: "lost", 6: "extra"}
    by_key = rows.set_index("order_id")
    assert list(by_key.loc[[1, 6], "channel"]) == ["web", "app"]
    assert float(by_key.loc[3, "revenue_gap"]) == pytest.approx(-0.01)


def test_on_one_connection_only_the_unequal_keys_leave_it_and_text_is_matched_exactly(database):
    columns = {"n": "text", "day": "date", "units": "int", "weight": "float"}
    same = [[f"k{n}", "2026-03-01", n, n / 10] for n in range(50)]
    a = table(
        *same, ["a", "2026-03-01", 1, 1], ["b", "2026-03-01", 1, 1], [None, None, 1, 1], columns=columns
    )
    b = table(
        *same, ["A", "2026-03-01", 1, 1], ["b ", "2026-03-01", 1, 1], [None, None, 1, 2], columns=columns
    )
    db = dv.connect(database(a=a, b=b))
    source, target = (db.table(name, key=["n", "day"]) for name in "ab")
    result = dv.Reconcile(
        source=source, target=target, measures=["sum(weight)", "sum(units)", "count(*)"]
    ).run()
    rows = result.rows().fillna({"n": "none"})
    assert kinds(rows, "n") == {"a": "lost", "b": "lost", "A": "extra", "b ": "extra", "none": "changed"}
    sent = [sql for sql in result.scanner.statements if "DISTINCT k0" not in sql]
    assert sorted(len(db.engine.fetch(sql)) for sql in sent) == [2, 3, 5]


def test_very_many_keys_are_described_too(monkeypatch):
    monkeypatch.setattr(unbalanced, "MAX_KEYS_NAMED", 2)
    orders = pd.DataFrame({"order_id": range(9), "channel": list("abcdefghi")})
    source, target = (dv.table(part, key="order_id") for part in (orders[:6], orders[3:8]))
    rows = dv.Reconcile(source=source, target=target).run().rows()
    assert kinds(rows, "channel") == {"a": "lost", "b": "lost", "c": "lost", "g": "extra", "h": "extra"}


def test_a_latest_date_is_compared_as_it_is(database):
    columns = {"order_id": "int", "day": "date"}
    a, b = (table([1, "2026-03-01"], [2, day], columns=columns) for day in ("2026-03-02", "2026-03-03"))
    db = dv.connect(database(a=a, b=b))
    source, target = (db.table(name, key="order_id") for name in "ab")
    assert kinds(dv.Reconcile(source=source, target=target, measures="max(day)").run().rows()) == {
        2: "changed"
    }


def test_several_sources_against_lines(database):
    lines = {"line_id": "int", "order_id": "int", "net": "decimal(10,2)"}
    db = dv.connect(
        database(
            east=table([1, "web", 10], [2, "web", 20]),
            west=table([3, "web", 30]),
            lines=table([1, 1, 4], [2, 1, 6], [3, 2, 15], columns=lines),
        )
    )
    check = dv.Reconcile(
        source=[db.table(name, key="order_id") for name in ("east", "west")],
        target=db.table("lines", key="line_id"),
        measures={
            "revenue": {"source": "sum(amount)", "target": "sum(net)"},
            "gross": {"source": "sum(amount) * 1.19", "target": "sum(net) * 119 / 100"},
        },
    )
    rows = check.run().rows()
    assert list(kinds(rows).items()) == [(3, "lost"), (2, "changed")]
    assert list(rows["revenue_gap"]) == [Decimal(30), Decimal(5)]


def test_keys_of_other_names_and_types_meet_and_sensitive_totals_are_masked(databases):
    target = table(["1", 10], columns={"ref": "text", "amount": "float"})
    db = dv.connect(databases.on("sqlite", a=table([1, "web", 10], [2, "web", 20]), b=target))
    source = db.table("a", key="order_id", sensitive="amount")
    rows = dv.Reconcile(source=source, target=db.table("b", key="ref"), measures=MEASURES).run().rows()
    assert kinds(rows) == {"2": "lost"}
    assert list(rows.loc[0, ["revenue_source", "amount", "orders_gap"]]) == ["***", "***", 1]


def test_without_keys_the_segments_are_given_or_the_cure(databases):
    columns = {"channel": "text", "batch": "int", "amount": "int"}
    db = dv.connect(
        databases.on(
            "duckdb",
            a=table(["web", 1, 10], ["shop", 1, 5], ["shop", 1, 6], columns=columns),
            b=table(["web", 2, 10], ["shop", 2, 5], columns=columns),
            total=table([1], columns={"amount": "int"}),
        )
    )
    rows = dv.Reconcile(source=db["a"], target=db["b"], measures=MEASURES).run().rows()
    assert (kinds(rows, "channel"), list(rows["revenue_gap"])) == ({"shop": "changed"}, [6])
    with pytest.raises(dv.DvkitError, match="give a and total a key"):
        dv.Reconcile(source=db["a"], target=db["total"], measures=MEASURES).run().rows()


@pytest.mark.parametrize("together", [False, True])
def test_a_limit_gives_the_first_rows_and_fetches_no_others(database, together):
    sent = table(*([n, "web", 10] for n in range(60)), [None, "app", 10])
    landed = table(*([n, "web", 10 + n % 4] for n in range(5, 60)))
    shop = dv.connect(database(t=sent, landed=landed))
    dw = shop if together else dv.connect(database.on("duckdb", landed=landed))
    source = shop.table("t", key="order_id")
    check = dv.Reconcile(source=source, target=dw.table("landed", key="order_id"), measures=MEASURES)
    result = check.model_copy(update={"causes": False}).run()
    first = result.rows(limit=8)
    row_fetches = [sql for sql in result.scanner.statements if "channel" in sql and " IN (" in sql]
    assert [len(shop.engine.fetch(sql)) for sql in row_fetches] == [8]
    assert first.equals(result.rows().head(8))


def test_rounding_does_not_crowd_a_small_fault_out_of_the_first_rows(databases):
    columns = {"id": "int", "amount": "float"}
    sent = table([1, 1e17], [2, 2e17], [3, 1], columns=columns)
    landed = table([1, 1e17 + 16], [2, 2e17 + 32], [3, 1], [3, 1], columns=columns)
    db = dv.connect(databases.on("duckdb", sent=sent, landed=landed))
    source, target = (db.table(name, key="id") for name in ("sent", "landed"))
    result = dv.Reconcile(source=source, target=target, measures=["sum(amount)", "count(*)"]).run()
    assert list(result.rows(limit=1)["id"]) == [3]
