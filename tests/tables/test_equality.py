"""Diff, checksum, reconcile, references, unknown_ratio and lookups agree on which values are equal."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pandas as pd
import pytest

import dvkit as dv

ID = "5b1e7c02-9a4d-4f6b-8c3e-0d2f4a6b8c1e"
OTHER_ID = "5b1e7c02-9a4d-4f6b-8c3e-0d2f4a6b8c1f"
DAY = "2026-03-11"
EVERY = ("duckdb", "postgresql", "sqlite", "mariadb")
WITH_ZONES = ("duckdb", "postgresql")
# The engines; a type and a value; another type, its equal value and a different one. Times are Berlin's.
PAIRS = {
    "number and text": (EVERY, "int", 7, "text", "7", "007"),
    "scale": (["sqlite"], "decimal(9,2)", 7.5, "text", "7.500", "7.05"),
    "padded amount": (EVERY, "decimal(9,2)", -12.5, "text", "-000012.50", "000012.50"),
    "padded whole amount": (["postgresql"], "decimal(9,2)", 100, "text", "000100", "000010"),
    "long digits": (EVERY[:2], "decimal(38,0)", 10**35 + 1, "text", str(10**35 + 1), str(10**35 + 2)),
    "Y and N": (EVERY, "boolean", True, "char(1)", "Y", "N"),
    "yes and no": (["sqlite"], "boolean", False, "text", "No", "yes"),
    "T and F": (["mariadb"], "boolean", True, "text", "T", "F"),
    "1 and 0": (EVERY, "boolean", True, "int", 1, 0),
    "uuid": (("duckdb", "postgresql", "mariadb"), "uuid", ID, "text", ID.upper(), OTHER_ID),
    "uuid in braces": (EVERY[:2], "uuid", ID, "text", "{" + ID.upper() + "}", "none"),
    "json and text": (
        EVERY[:3],
        "json",
        '{"b":1e2,"a":"\\u00e9"}',
        "text",
        '{"a": "é", "b": 100}',
        '{"b":100}',
    ),
    "jsonb": (["postgresql"], "jsonb", f"[0.{'1' * 25}]", "json", f"[ 0.{'1' * 25}0 ]", f"[0.{'1' * 24}2]"),
    "zones": (WITH_ZONES, "timestamptz", f"{DAY} 09:00Z", "timestamp", f"{DAY} 10:00", f"{DAY} 09:00"),
    "time as text": (EVERY, "timestamp", f"{DAY} 10:00:00", "text", f"{DAY}T09:00:00Z", f"{DAY}T10:00:00Z"),
    "midnight": (EVERY, "date", DAY, "timestamp", f"{DAY} 00:00:00", f"{DAY} 10:00:00"),
    "date key": (["duckdb"], "date", DAY, "int", 20260311, 20260312),
    "cut": (
        ["mariadb"],
        "timestamp(0)",
        f"{DAY} 08:00:00",
        "timestamp",
        f"{DAY} 08:00:00.7",
        f"{DAY} 08:00:01.2",
    ),
    "rounded": (
        EVERY,
        "timestamp(0)",
        f"{DAY} 08:00:01",
        "timestamp",
        f"{DAY} 08:00:00.7",
        f"{DAY} 08:00:00.2",
    ),
    "single": (EVERY[:2], "real", 0.1, "float", 0.1, 0.1001),
}
# Each on one connection of every engine, and from the first engine to the last.
CASES = [
    pytest.param(name, near, far, id=f"{name}-{near}-{far}")
    for name, (engines, *_) in PAIRS.items()
    for near, far in dict.fromkeys([*zip(engines, engines, strict=True), (engines[0], engines[-1])])
]


def holding(engine, kind, value):
    if (engine, kind) == ("mariadb", "timestamp(0)"):
        kind = "datetime"
    return {"columns": {"id": "int", "v": kind}, "rows": [[1, value]]}


def verdicts(near, far):
    """What each kind of check says of `v`, as a key and as a value."""
    checks = {
        "diff by key": dv.Diff(source=near, target=far, key="v"),
        "diff of value": dv.Diff(source=near, target=far, key="id"),
        "checksum": dv.Checksum(source=near, target=far),
        "reconcile by": dv.Reconcile(source=near, target=far, by="v"),
        "references": dv.References(table=near, key="v", to=far, to_key="v"),
        "unknown_ratio": dv.UnknownRatio(table=near, column="v", unknown=[], to=far, to_key="v"),
    }
    if near.connection is far.connection:
        looking = near.replace(lookups={"v": {"to": far, "to_key": "v", "prefix": "far_"}})
        checks["lookup"] = dv.Metric(table=looking, measure="count(far_id)", equals=1)
    found = {name: run(check) for name, check in checks.items()}
    verdicts = {name: r.message if r.status == "error" else r.status for name, r in found.items()}
    # The amounts differ, so the rows behind the gap are one changed key, or a lost and an extra one.
    measures = {"n": {"source": "sum(id)", "target": "sum(2 * id)"}}
    gap = run(dv.Reconcile(source=near.replace(key="v"), target=far.replace(key="v"), measures=measures))
    verdicts["reconcile by key"] = "pass" if list(gap.rows()["difference"]) == ["changed"] else "fail"
    return verdicts


def run(check):
    return check.run(timezone="Europe/Berlin", causes=False)


def assert_all_agree(one, same, different):
    for other, status in ((same, "pass"), (different, "fail")):
        found = verdicts(one, other)
        assert found == dict.fromkeys(found, status)
    found = verdicts(same, one)
    assert found == dict.fromkeys(found, "pass")


@pytest.mark.parametrize(("name", "first", "second"), CASES)
def test_all_checks_agree(databases, name, first, second):
    _, kind, value, other_kind, same, different = PAIRS[name]
    own = {"one": holding(first, kind, value)}
    others = {"same": holding(second, other_kind, same), "different": holding(second, other_kind, different)}
    if first == second:
        a = b = dv.connect(databases.on(first, **own, **others))
    else:
        a = dv.connect(databases.on(first, **own))
        b = dv.connect(databases.on(second, **others))
    assert_all_agree(a["one"], b["same"], b["different"])

    # PostgreSQL has no max of a UUID or a document.
    if kind not in ("uuid", "json", "jsonb"):
        for other, status in ((b["same"], "pass"), (b["different"], "fail")):
            assert run(dv.Reconcile(source=a["one"], target=other, measures="max(v)")).status == status


def test_tables_in_different_zones(database):
    times = {"utc": "09:00:00", "same": "10:00:00", "different": "09:00:00"}
    db = dv.connect(
        database(**{name: holding(None, "timestamp", f"{DAY} {at}") for name, at in times.items()})
    )
    same, different = (db.table(name, timezone="Europe/Berlin") for name in ("same", "different"))
    assert_all_agree(db.table("utc", timezone="UTC"), same, different)


@pytest.mark.parametrize(
    ("written", "mangled"), [("1.10", "1.1"), ("+49", "49"), ("25.03.2026", "26.03.2026")]
)
def test_a_files_values_meet_text_as_written(tmp_path, written, mangled):
    (tmp_path / "codes.csv").write_text(f"id,code\n1,{written}\n")
    codes = dv.table(tmp_path / "codes.csv", derive={"v": "code"})
    same, different = (dv.table(pd.DataFrame({"id": [1], "v": [v], "code": [v]})) for v in (written, mangled))
    assert_all_agree(codes, same, different)


def test_a_files_dates_meet_iso_text_as_dates(tmp_path):
    (tmp_path / "days.csv").write_text("id,v\n1,25.03.2026\n")
    same, different = (dv.table(pd.DataFrame({"id": [1], "v": [v]})) for v in ("2026-03-25", "2026-03-26"))
    assert_all_agree(dv.table(tmp_path / "days.csv"), same, different)


def test_an_offset_in_sqlite_is_read(databases):
    sqlite = dv.connect(databases.on("sqlite", t=holding(None, "timestamp", f"{DAY}T11:00:00+02:00")))
    times = {"same": f"{DAY} 09:00Z", "different": f"{DAY} 08:00Z"}
    db = dv.connect(
        databases.on("duckdb", **{n: holding(None, "timestamptz", at) for n, at in times.items()})
    )
    assert_all_agree(sqlite["t"], db["same"], db["different"])


def test_a_tolerance_makes_amounts_of_a_files_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,1.10\n")
    target = pd.DataFrame({"id": [1], "v": ["1.11"]})
    check = dv.Diff(source=dv.table(tmp_path / "a.csv"), target=target, key="id", tolerances={"v": 0.01})
    assert run(check).status == "pass"


def test_amounts_of_fixed_width_add_up(tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,000012.50\n2,100100.00\n")
    target = pd.DataFrame({"v": [100112.5]})
    assert (
        run(dv.Reconcile(source=dv.table(tmp_path / "a.csv"), target=target, measures="sum(v)")).status
        == "pass"
    )


@pytest.mark.parametrize(
    ("other", "status"), [("$100.00", "error"), ("100.00 EUR", "pass"), ("100.00", "pass")]
)
def test_euros_equal_no_other_currency(tmp_path, other, status):
    (tmp_path / "a.csv").write_text("id;v\n1;€100.00\n")
    (tmp_path / "b.csv").write_text(f"id;v\n1;{other}\n")
    sides = {"source": dv.table(tmp_path / "a.csv"), "target": dv.table(tmp_path / "b.csv")}
    for check in (
        dv.Diff(**sides, key="id"),
        dv.Checksum(**sides),
        dv.Reconcile(**sides, measures="sum(v)"),
        dv.Reconcile(**sides, measures="sum(v * id)"),
        dv.Reconcile(**sides, by="v"),
    ):
        result = run(check)
        assert result.status == status, result
        assert status == "pass" or "is in €, but v of b is in $" in result.message
    converted = {"amount": {"source": "sum(v)", "target": "sum(v * 1.0)"}}
    assert run(dv.Reconcile(**sides, measures=converted)).status == "pass"
    assert run(dv.Reconcile(**sides, measures="count(v)")).status == "pass"


@pytest.mark.parametrize("step", [0, 1], ids=["cut", "rounded"])
def test_readings_of_every_second_meet_their_own_row(database, engine, step):
    def table(kind, spelling, start):
        rows = [[n, spelling.format(n + start)] for n in range(20)]
        return holding(engine, kind, None) | {"rows": rows}

    fine = table("timestamp", DAY + " 08:00:{:02}.7", 0)
    db = dv.connect(database(fine=fine, coarse=table("timestamp(0)", DAY + " 08:00:{:02}", step)))
    looking = db.table("fine", lookups={"v": {"to": db["coarse"], "to_key": "v", "prefix": "far_"}})
    for check in (
        dv.Diff(source=db["fine"], target=db["coarse"], key="v"),
        dv.Reconcile(source=db["fine"], target=db["coarse"], by="v", measures="sum(id)"),
        dv.References(table=db["fine"], key="v", to=db["coarse"], to_key="v"),
        dv.Metric(table=looking, measure="sum(case when id = far_id then 1 else 0 end)", equals=20),
    ):
        assert (result := run(check)).status == "pass", result


def test_a_lookup_refuses_a_key_that_equals_two_rows(database):
    flags = {"columns": {"id": "int", "v": "text"}, "rows": [[1, "Y"], [2, "yes"]]}
    db = dv.connect(database(t=holding(None, "boolean", True), flags=flags))
    table = db.table("t", lookups={"v": {"to": db["flags"], "to_key": "v", "prefix": "far_"}})
    assert "would count rows twice" in run(dv.Metric(table=table, measure="count(far_id)", equals=1)).message


def test_many_orphans_among_unlike_keys(database):
    near = {"columns": {"v": "text"}, "rows": [[f"{n}.0"] for n in range(2400)]}
    far = {"columns": {"v": "int", "n": "int"}, "rows": [[n, 1] for n in range(1200)]}
    db = dv.connect(database(near=near, far=far))
    assert run(dv.References(table=db["near"], key="v", to=db["far"])).value == 1200
    looking = db.table("near", lookups={"v": db["far"]})
    assert run(dv.Metric(table=looking, measure="sum(n)", equals=1200)).status == "pass"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("spelling", [int, str, float], ids=lambda kind: kind.__name__)
def test_under_a_repeated_key_every_twin_is_found(seed, spelling):
    chance = random.Random(seed)
    source, target = ([(chance.randrange(12), chance.randrange(4)) for _ in range(40)] for _ in range(2))
    lost = Counter(key for key, _ in (Counter(source) - Counter(target)).elements())
    new = Counter(key for key, _ in (Counter(target) - Counter(source)).elements())
    expected = {
        "missing": (lost - new).total(),
        "extra": (new - lost).total(),
        "changed": (lost & new).total(),
    }

    frames = [pd.DataFrame(rows, columns=["k", "v"]) for rows in (source, target)]
    result = run(dv.Diff(source=frames[0], target=frames[1].astype({"v": spelling}), key="k"))
    assert {name: result.details[name] for name in expected} == expected


def sqlite_times(tmp_path, **tables):
    with closing(sqlite3.connect(tmp_path / "times.db")) as connection, connection:
        for name, values in tables.items():
            connection.execute(f"create table {name} (id integer, v timestamp)")
            connection.executemany(f"insert into {name} values (?, ?)", enumerate(values, 1))
    return dv.connect(tmp_path / "times.db")


@pytest.mark.parametrize("written", [f"{DAY}T10:00:00+01:00", f"{DAY} 09:00:00Z"])
def test_sqlite_times_with_an_offset_are_instants(tmp_path, written):
    db = sqlite_times(
        tmp_path,
        one=[written],
        same=[f"{DAY} 10:00:00"],
        utc=[f"{DAY} 09:00:00"],
        zoned=[f"{DAY} 11:00:00+02:00"],
    )
    assert_all_agree(db["one"], db["same"], db["utc"])
    assert_all_agree(db["one"], db["zoned"], db["utc"])
    for other, status in (("same", "pass"), ("zoned", "pass"), ("utc", "fail")):
        assert run(dv.Reconcile(source=db["one"], target=db[other], measures="max(v)")).status == status


def test_sqlite_times_with_and_without_an_offset(tmp_path):
    db = sqlite_times(
        tmp_path,
        mixed=[f"{DAY} 09:00:00Z", f"{DAY} 12:00:00"],
        same=[f"{DAY} 10:00:00", f"{DAY} 12:00:00"],
        utc=[f"{DAY} 09:00:00", f"{DAY} 12:00:00"],
    )
    for other, status in (("same", "pass"), ("utc", "fail")):
        assert run(dv.Diff(source=db["mixed"], target=db[other], key="v")).status == status
        assert run(dv.Diff(source=db["mixed"], target=db[other], key="id")).status == status
        assert run(dv.References(table=db["mixed"], key="v", to=db[other], to_key="v")).status == status
    result = run(dv.Reconcile(source=db["mixed"], target=db["same"], measures="max(v)"))
    assert result.status == "error"
    assert "have an offset and others have none" in result.message


@pytest.mark.parametrize("engine", EVERY)
def test_a_long_whole_key_does_not_match_the_nearest_double(databases, engine):
    exact = [7, 2**53, 2**53 + 2, -(2**62) - 1024]
    neighbours = [2**53 + 1, -(2**62) - 1023]

    def keys(kind, values):
        return {"columns": {"v": kind, "n": "int"}, "rows": [[value, 1] for value in values]}

    tables = {
        "wholes": keys("bigint", exact + neighbours),
        "neighbours": keys("bigint", neighbours),
        "doubles": keys("float", map(float, exact)),
    }
    db = dv.connect(databases.on(engine, **tables))
    elsewhere = dv.connect(databases.on("duckdb", **tables))
    for parent in (db, elsewhere):
        assert run(dv.References(table=db["wholes"], key="v", to=parent["doubles"])).value == 2
        assert run(dv.References(table=db["doubles"], key="v", to=parent["neighbours"])).value == 4
    for child, parent in (("wholes", "doubles"), ("doubles", "wholes")):
        looking = db.table(child, lookups={"v": {"to": db[parent], "prefix": "parent_"}})
        assert run(dv.Metric(table=looking, measure="sum(parent_n)", equals=4)).status == "pass"
