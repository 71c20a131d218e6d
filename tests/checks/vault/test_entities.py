"""Each vault rule stays quiet on a sound vault, and fires, alone, on its own fault."""

import pytest

import dvkit as dv

ZERO, ERROR = "0" * 32, "f" * 32
NEVER, D1, D2, D3 = "1900-01-01 00:00:00", *(f"2026-03-0{day} 00:00:00" for day in (1, 2, 3))
AUDIT = {"load_date": "timestamp", "record_source": "text"}


def table(columns, rows):
    return {"columns": dict.fromkeys(columns.split(), "text") | AUDIT, "rows": rows}


GHOSTS = [[ZERO, None, NEVER, "SYSTEM"], [ERROR, None, NEVER, None]]
HUB = table("hk id", [*GHOSTS, ["k1", "C1", D1, "crm"], ["k2", "C2", D1, "crm"]])


def verify(database, check, columns, sound, faults, others=None, **fields):
    """`faults` has, for each faulty table, its extra rows and the rules that must fire."""
    tables = {f"t{n}": table(columns, [*sound, *rows]) for n, (rows, _) in enumerate([([], []), *faults])}
    db = dv.connect(database(hub=HUB, **tables, **(others or {})))
    fields = {name: given(db) if callable(given) else given for name, given in fields.items()}
    checks = [check(name=name, table=db.table(name), **fields) for name in tables]
    run = dv.Suite(checks=checks, causes=False).run()
    assert {result.status for result in run} <= {"pass", "fail"}, str(run)
    fired = {name: set() for name in tables}
    for result in run:
        if result.status == "fail":
            name, label = result.name.split(": ")
            fired[name].add(label)
    assert list(fired.values()) == [set(), *(set(labels) for _, labels in faults)]
    # No rule of the entity is left without a fault that fires it.
    return {result.name.split(": ")[1] for result in run} - set().union(*fired.values())


def hub(db):
    return db.table("hub", key="hk")


def test_hub(database):
    faults = [
        ([["k1", "C3", D1, "crm"]], ["hk is unique"]),
        ([[None, "C3", D1, "crm"]], ["hk is filled"]),
        ([["k3", "C1", D1, "crm"]], ["id is unique"]),
        ([["k3", " ", D1, "crm"]], ["id is filled"]),
        ([["k3", "c1", None, "crm"]], ["load_date is filled"]),
        ([["k3", "C3", D1, None]], ["record_source is filled"]),
        ([["k3", "C3", D1, "erp"]], ["record_source matches"]),
        ([GHOSTS[0]], ["hk is unique"]),
        ([["0" * 31 + "1", None, D1, "crm"]], ["id is filled"]),
    ]
    fields = {"hash_key": "hk", "business_key": "id", "source_pattern": "crm.*"}
    assert not verify(database, dv.Hub, "hk id", HUB["rows"], faults, **fields)


def test_reference_hub_with_its_own_ghost_key(database):
    sound = [["?", "?", NEVER, None], ["a|", "b", D1, "iso"], ["a", "|b", D1, "iso"], ["a", None, D1, "iso"]]
    faults = [([["a", None, D2, "iso"]], ["p, q is unique"]), ([["", None, D1, "iso"]], ["p, q is filled"])]
    verify(database, dv.Hub, "p q", sound, faults, business_key=["p", "q"], ghost_keys="?")


def test_a_ghost_record_can_be_required(database):
    fields = {"hash_key": "hk", "business_key": "id", "requires_ghost": True}
    db = dv.connect(database(good=HUB, bad=table("hk id", HUB["rows"][1:])))
    assert dv.Hub(table=db["good"], **fields).run().status == "pass"
    assert dv.Hub(table=db["bad"], **fields).run().message == "bad has no ghost record with the zero key"


def test_link(database):
    sound = [
        [ZERO, None, None, None, NEVER, "SYSTEM"],
        ["l1", "k1", "k2", "1", D1, "pos"],
        ["l2", "k1", "k2", "2", D1, "pos"],
        ["l3", "k1", ZERO, "3", D1, "pos"],
    ]
    faults = [
        ([["l1", "k2", "k2", "1", D1, "pos"]], ["lk is unique"]),
        ([["", "k2", "k2", "1", D1, "pos"]], ["lk is filled"]),
        ([["l4", "k1", "k2", "1", D1, "pos"]], ["a, b, txn is unique"]),
        ([["l4", "k1", "k2", None, D1, "pos"]], ["txn is filled"]),
        ([["l4", None, "K2", "4", D1, "pos"]], ["a is filled", "b exists in hub"]),
        (
            [["l4", "k9", None, "4", None, ""]],
            ["b is filled", "a exists in hub", *map("{} is filled".format, AUDIT)],
        ),
    ]
    hubs = lambda db: {"a": hub(db), "b": {"to": db["hub"], "to_key": "hk"}}  # noqa: E731
    fields = {"hash_key": "lk", "hubs": hubs, "transaction_key": "txn"}
    assert not verify(database, dv.Link, "lk a b txn", sound, faults, **fields)


def test_satellite(database):
    sound = [
        [ZERO, None, NEVER, "SYSTEM"],
        ["k1", "A", D1, "crm"],
        ["k1", "a", D2, "crm"],
        ["k2", "a", D1, "crm"],
    ]
    faults = [
        ([["k1", "A", D3, "crm"]], []),
        ([["k1", "a", D3, "crm"]], ["diff changes"]),
        ([["k1", "B", D2, "crm"]], ["hk, load_date is unique"]),
        ([["k9", "A", D1, "crm"]], ["hk exists in hub"]),
        ([[None, "A", D1, "crm"]], ["hk is filled"]),
        ([["k2", None, D2, "crm"]], ["diff is filled"]),
        ([["k2", "B", None, None]], ["load_date is filled", "record_source is filled"]),
    ]
    fields = {"hash_key": "hk", "parent": hub, "hash_diff": "diff"}
    assert not verify(database, dv.Satellite, "hk diff", sound, faults, **fields)


def test_a_version_of_the_window_is_set_against_the_one_before_the_window(database):
    rows = [["k1", "A", D1, "crm"], ["k1", "A", D2, "crm"], ["k2", "A", D3, "crm"]]
    db = dv.connect(database(hub=HUB, sat=table("hk diff", rows)))
    check = dv.Satellite(
        table=db.table("sat", time="load_date"), hash_key="hk", parent=hub(db), hash_diff="diff"
    )
    assert [check.run(day[:10]).status for day in (D1, D2, D3)] == ["pass", "fail", "pass"]
    assert len(check.run(D2[:10]).rows()) == 1


def test_multi_active_satellite(database):
    home, work = ["k1", "home", "A", D1, "crm"], ["k1", "work", "B", D1, "crm"]

    def at(day, *rows):
        return [[*row[:3], day, "crm"] for row in rows]

    faults = [
        (at(D2, home, ["k1", "work", "C"]), []),
        (at(D2, home), []),
        (at(D2, home) + at(D3, home, work), []),
        (at(D2, home, ["k1", "fax", "B"]), []),
        (at(D2, home, work), ["diff changes"]),
        (at(D1, ["k1", "work", "C"]), ["hk, load_date, kind is unique"]),
        (at(D1, ["k1", "", "C"]), ["kind is filled"]),
    ]
    fields = {"hash_key": "hk", "parent": hub, "hash_diff": "diff", "multi_active_key": "kind"}
    verify(database, dv.Satellite, "hk kind diff", [home, work], faults, **fields)


def test_non_historized_satellite(database):
    k1, k2 = ["k1", D1, "pos"], ["k2", D1, "pos"]
    rows = {"good": [k1, k2], "twice": [k1, k2, ["k2", D2, "pos"]], "short": [k1]}
    db = dv.connect(database(hub=HUB, **{name: table("hk", some) for name, some in rows.items()}))
    good, twice, short = (
        dv.Satellite(name="s", table=db[name], hash_key="hk", parent=hub(db), historized=False).run()
        for name in rows
    )
    assert good.status == "pass"
    assert (twice.status, twice.name) == ("fail", "s: hk is unique")
    assert (short.status, short.name, short.sample) == ("fail", "s: covers hub", [{"hk": "k2"}])


def test_record_source_tracking_satellite(database):
    sound = [["k1", D1, "crm"], ["k1", D1, "erp"], ["k1", D2, "crm"]]
    faults = [([["k1", D1, "erp"]], ["hk, load_date, record_source is unique"])]
    verify(database, dv.Satellite, "hk", sound, faults, hash_key="hk", parent=hub, tracking=True)


def test_reference_satellite(database):
    faults = [([["C9", "A", D1, "iso"]], ["id exists in hub"]), ([["C1", "A", D2, "iso"]], ["diff changes"])]
    fields = {"business_key": "id", "parent": lambda db: db["hub"], "hash_diff": "diff"}
    verify(database, dv.Satellite, "id diff", [["C1", "A", D1, "iso"]], faults, **fields)


LINK = table(
    "lk order_hk", [[key, order, D1, "pos"] for key, order in [("l1", "o1"), ("l2", "o1"), ("l3", "o2")]]
)


def test_effectivity_satellite(database):
    far = "9999-12-31 00:00:00"
    sound = [["l1", D1, far, D1, "pos"], ["l1", D1, D2, D2, "pos"], ["l2", D2, None, D2, "pos"]]
    faults = [
        ([["l3", D1, far, D1, "pos"]], []),
        ([["l1", D3, far, D3, "pos"]], ["one open for each order_hk"]),
        ([["l3", D2, D1, D2, "pos"]], ["ends after it starts"]),
        ([["l3", None, far, D2, "pos"]], ["since is filled"]),
    ]
    fields = {"effective_from": "since", "effective_to": "until", "driving_key": "order_hk"}
    fields |= {"hash_key": "lk", "parent": lambda db: db["link"]}
    verify(database, dv.Satellite, "lk since until", sound, faults, {"link": LINK}, **fields)


def test_effectivity_by_flag_with_the_driving_key_at_hand(database):
    rows = [["l1", "o1", True, D1, "pos"], ["l2", "o1", True, D2, "pos"], ["l1", "o1", False, D2, "pos"]]
    columns = {"lk": "text", "order_hk": "text", "live": "boolean", **AUDIT}
    tables = {"good": {"columns": columns, "rows": rows}, "bad": {"columns": columns, "rows": rows[:2]}}
    db = dv.connect(database(link=LINK, **tables))
    fields = {"hash_key": "lk", "parent": db["link"], "active": "live", "driving_key": "order_hk"}
    good, bad = (dv.Satellite(table=db[name], **fields).run() for name in tables)
    assert (good.status, bad.status, bad.value) == ("pass", "fail", 2)


def test_pit(database):
    d4 = "2026-03-04 00:00:00"
    versions = [["k1", D1], ["k1", D1], ["k1", D3], ["k1", D3], ["k2", D2]]
    sat = table("hk", [[ZERO, NEVER, "SYSTEM"], *([*version, "crm"] for version in versions)])
    sound = [["k1", D1, "k1", D1, "pit"], ["k2", D1, ZERO, NEVER, "pit"], ["k1", d4, "k1", D3, "pit"]]
    held = ["sat_hk, load_date held in sat"]
    faults = [
        ([["k1", D1, "k1", D1, "pit"]], ["hk, day is unique"]),
        ([["k2", D2, "k2", D1, "pit"]], ["sat_hk, load_date exists in sat"]),
        ([["k2", None, None, None, ""]], map("{} is filled".format, ["day", "sat_hk", *AUDIT])),
        ([["k9", D1, ZERO, NEVER, "pit"]], ["hk exists in hub"]),
        ([[None, D1, ZERO, NEVER, "pit"]], ["hk is filled"]),
        # Stale, from the future, a ghost though a version held, and twice another key's.
        ([["k1", D3, "k1", D1, "pit"]], held),
        ([["k1", D2, "k1", D3, "pit"]], held),
        ([["k2", D2, ZERO, NEVER, "pit"]], held),
        ([["k2", D3, "k1", D3, "pit"]], held),
        ([["k2", "2026-03-01 12:00:00", "k1", D1, "pit"]], held),
    ]
    pointers = lambda db: [{"to": db["sat"], "hash_key": "sat_hk", "load_date": "load_date"}]  # noqa: E731
    fields = {"hash_key": "hk", "snapshot": "day", "parent": hub, "satellites": pointers}
    assert not verify(database, dv.Pit, "hk day sat_hk", sound, faults, {"sat": sat}, **fields)


@pytest.mark.parametrize("kind", ["date", "int", "text"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_snapshot_date_may_mean_either_end_of_its_day(database, kind, elsewhere):
    noon = "2026-03-02 12:00:00"
    versions = [[key, loaded] for key in "abcd" for loaded in (D1, noon)]
    sat = {"columns": {"hk": "text", "load_date": "timestamp"}, "rows": versions}
    days = {day: f"2026030{day}" if kind == "int" else f"2026-03-0{day}" for day in (1, 2, 3)}
    rows = [["a", days[2], D1], ["b", days[2], noon], ["c", days[3], D1], ["d", days[1], noon]]
    pit = {"columns": {"hk": "text", "snapshot_date": kind, "ldts": "timestamp"}, "rows": rows}
    db = dv.connect(database(pit=pit, sat=sat))
    far = dv.connect(database.on("duckdb", sat=sat)) if elsewhere else db
    check = dv.Pit(table=db["pit"], hash_key="hk", satellites=[{"to": far["sat"], "load_date": "ldts"}])
    (failed,) = [result for result in dv.Suite(checks=[check]).run() if result.status != "pass"]
    assert sorted(row["hk"] for row in failed.sample) == ["c", "d"], failed.message


def test_bridge(database):
    sound = [["1", "k1", "l1", D1, "x"], ["2", "k1", "l1", D1, "x"], ["1", ZERO, "l2", D1, "x"]]
    faults = [
        ([sound[0]], ["hk, lk, day is unique"]),
        ([["1", "k9", "l9", D1, "x"]], ["hk exists in hub", "lk exists in link"]),
        ([[None] * 5], map("{} is filled".format, ["day", "hk", "lk", *AUDIT])),
    ]
    fields = {"snapshot": "day", "references": lambda db: {"hk": db["hub"], "lk": db["link"]}}
    assert not verify(database, dv.Bridge, "day hk lk", sound, faults, {"link": LINK}, **fields)


def test_binary_hash_keys(database, engine):
    binary = "binary(16)" if engine == "mariadb" else "blob"
    zero, one, two = bytes(16), b"\xfe" * 16, b"\xfd" * 16
    hubs = {"hk": binary, "id": "text", **AUDIT}
    sats = {"hk": binary, "diff": binary, **AUDIT}
    db = dv.connect(
        database(
            hub={"columns": hubs, "rows": [[zero, None, NEVER, None], [one, "C1", D1, "crm"]]},
            sat={
                "columns": sats,
                "rows": [[one, one, D1, "crm"], [one, one, D2, "crm"], [two, one, D1, "crm"]],
            },
        )
    )
    assert dv.Hub(table=db["hub"], hash_key="hk", business_key="id").run().status == "pass"
    check = dv.Satellite(name="s", table=db["sat"], hash_key="hk", parent=db["hub"], hash_diff="diff")
    run = dv.Suite(checks=[check]).run()
    assert {r.name: r.value for r in run if r.status != "pass"} == {
        "s: hk exists in hub": 1,
        "s: diff changes": 1,
    }


# Where the size is not known, as on Trino, a key is counted in a statement of its own.
@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql", "mariadb"])
def test_an_entitys_own_rules_share_one_scan(database):
    link = table("lk a b", [[ZERO, ZERO, ZERO, NEVER, "SYSTEM"], ["l1", "k1", "k2", D1, "crm"]])
    sat = table("hk diff", [[ZERO, None, NEVER, "SYSTEM"], ["k1", "A", D1, "crm"], ["k1", "B", D2, "crm"]])
    db = dv.connect(database(hub=HUB, link=link, sat=sat))
    common = {"source_pattern": "crm.*", "requires_ghost": True}
    for check, joins in [
        (dv.Hub(table=db["hub"], hash_key="hk", business_key="id", **common), 0),
        (dv.Link(table=db["link"], hash_key="lk", hubs={"a": hub(db), "b": hub(db)}, **common), 2),
        (dv.Satellite(table=db["sat"], hash_key="hk", parent=hub(db), hash_diff="diff", **common), 1),
    ]:
        run = dv.Suite(checks=[check]).run()
        statements = {sql for result in run for sql in result.sql}
        assert run.status == "pass"
        assert (len(statements), sum(sql.count("FROM") > 1 for sql in statements)) == (1 + joins, joins)


def test_tolerance_and_where_reach_the_parts(databases):
    db = dv.connect(databases.on("duckdb", hub=table("hk id", [*HUB["rows"], ["k3", None, D2, "old"]])))
    fields = {"table": db["hub"], "hash_key": "hk", "business_key": "id"}
    assert dv.Hub(**fields).run().status == "fail"
    assert dv.Hub(**fields, tolerance=1).run().status == "pass"
    assert dv.Hub(**fields, where="id = 'C1' or id = 'C2' -- the new ones").run().status == "pass"


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({}, "give a hash_key"),
        ({"hash_key": "hk", "driving_key": "a"}, "needs effective_to or active"),
        ({"hash_key": "hk", "load_date": None}, "need a load_date"),
    ],
)
def test_an_incomplete_satellite_is_refused(fields, says):
    with pytest.raises(dv.DvkitError, match=says):
        dv.Satellite(table="a.csv", parent="b.csv", **fields)
