"""What a diff tells, and what can be done with it."""

import os
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pymysql
import pytest

import dvkit as dv
from dvkit.query.compare import differences

DAY = "2026-03-11"
SALES = {"id": "int", "day": "date", "channel": "text", "email": "text", "amount": "decimal(9,2)"}


def sales(rows):
    return {"columns": SALES, "rows": rows}


def sale(n, day=DAY, amount=10):
    return [n, day, ["web", "shop", "app", "phone"][n % 4], f"u{n}@example.com", amount]


@pytest.mark.parametrize("most_keys", [0, 10_000])
def test_rows_that_only_moved_to_another_day(database, monkeypatch, most_keys):
    monkeypatch.setattr(differences, "MAX_KEYS_NAMED", most_keys)
    a = [sale(1), sale(2), sale(3), sale(4, "2026-03-10"), sale(5), sale(6), sale(6, "2026-03-10")]
    b = [sale(1), sale(2, "2026-03-12"), sale(3, "2026-03-12", 11), sale(4), sale(6, "2026-03-10")]
    db = dv.connect(database(a=sales(a), b=sales(b)))
    sides = {"source": db.table("a", time="day", key="id"), "target": db.table("b", time="day")}

    result = dv.Diff(**sides, causes=False).run(DAY)
    rows = result.rows()
    assert dict(zip(rows.id, rows.difference, strict=True)) == {
        2: "moved",
        3: "missing",
        4: "moved",
        5: "missing",
        6: "missing",
    }
    assert "4 missing, 1 extra; 2 of them only moved to another day" in result.message
    assert dv.Diff(**sides, window="all", causes=False).run(DAY).details["moved"] == 2


@pytest.mark.parametrize("columns", [(), "amount"])
def test_causes_are_found_also_among_columns_that_were_not_compared(database, columns):
    a = [sale(n) for n in range(400)]
    b = [sale(n, amount=10 + (n % 4 == 0)) for n in range(400) if n % 8]
    source, target = dv.connect(database(t=sales(a)))["t"], dv.connect(database.on("duckdb", t=sales(b)))["t"]
    result = dv.Diff(source=source, target=target, key="id", columns=columns).run()

    assert [cause.segment for cause in result.causes] == [{"channel": "web"}], result
    assert result.details["columns"]["amount"] == 50
    cells = result.ask(result.evidence.cells(["channel"]))
    assert (cells["web",].actual, cells["shop",].actual, cells["shop",].actual_of) == (100, 0, 100)
    assert result.ask(result.evidence.within({"channel": "shop"}).cells())[()].actual == 0


def test_sensitive_values_never_leave(databases, tmp_path):
    changed = sale(1)
    changed[3] = "other@example.com"
    db = dv.connect(databases.on("sqlite", a=sales([sale(1), sale(2)]), b=sales([changed])))
    result = dv.Diff(source=db["a"], target=db.table("b", sensitive="email"), key="id").run()
    assert result.save_rows(tmp_path / "out.csv") == 2
    assert result.details["columns"]["email"] == 1
    assert (
        "example.com" not in f"{result.to_dict()}{result.rows().to_csv()}{(tmp_path / 'out.csv').read_text()}"
    )


def test_the_key_is_found_or_done_without(databases):
    url = databases.on("duckdb", b={"columns": {"id": "int", "v": "int"}, "rows": [[1, 2]]})
    databases.execute(url, "create table a (id int primary key, v int)", "insert into a values (1, 1)")
    db = dv.connect(url)
    assert dv.Diff(source=db["a"], target=db["b"]).run().details["changed"] == 1
    keyless = dv.Diff(source=pd.DataFrame({"id": [1], "v": [1]}), target=db["b"]).run()
    assert keyless.message.endswith("1 missing, 1 extra; that moves the total of v by +1")


def test_tolerance_empty_sides_and_misspelt_names(databases):
    db = dv.connect(databases.on("sqlite", a=sales([sale(n) for n in range(10)]), b=sales([])))
    some = db.table("a", where="id > 0")

    def run(**fields):
        return dv.Diff(**{"source": db["a"], "target": some, "key": "id", **fields}).run()

    assert [run(tolerance=limit).status for limit in ("10%", "9%")] == ["pass", "fail"]
    assert run(target=db["b"]).details["missing"] == 10
    assert run(where="id < 0").status == "skip"
    assert "Did you mean amount" in run(ignore="amuont").message
    assert "Did you mean amount" in run(tolerances={"amuont": 1}).message


def test_a_snapshot_matches_its_table_until_that_changes(database, tmp_path):
    columns = SALES | {"code": "char(5)", "f": "float", "at": "timestamp", "ok": "boolean"}
    url = database(t={"columns": columns, "rows": [[*sale(1), "DE", 0.1, f"{DAY} 08:00:00.5", True]]})
    table = dv.connect(url).table("t", sensitive="email")
    assert table.save_snapshot(tmp_path / "before.parquet") == 1
    check = dv.Diff(source=tmp_path / "before.parquet", target=table, key="id")
    assert check.run().status == "pass"
    assert "email" not in pd.read_parquet(tmp_path / "before.parquet")
    database.execute(url, "update t set amount = 11")
    assert check.run().sample[0]["changed"] == "amount"


@pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
def test_a_connection_lost_midway_is_an_error(database, engine, monkeypatch):
    url = database()
    rows = "generate_series(1, 2000000) seq"
    if engine == "mariadb":
        triples = ", ".join(f"information_schema.collations {name}" for name in "abc")
        rows = f"(select a.id * 1000000 + b.id * 1000 + c.id as seq from {triples}) numbers"
    table = dv.connect(url, name="far").query(f"select seq, repeat('x', 100) as filler from {rows}")
    near = pd.DataFrame({"seq": [1], "filler": ["x"]})
    lines = table.connection.lines

    def cut(*arguments):
        blocks = lines(*arguments)
        yield next(blocks)
        if engine == "postgresql":
            others = "pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
            database.execute(url, f"select pg_terminate_backend(pid) from {others}")
        else:
            others = "information_schema.processlist where db = database() and id <> connection_id()"
            for (n,) in database.execute(url, f"select id from {others}"):
                with suppress(pymysql.OperationalError):  # It may just have closed.
                    database.execute(url, f"kill {n}")
        yield from blocks

    monkeypatch.setattr(table.connection, "lines", cut)
    result = dv.Diff(source=table, target=near, key="seq", strategy="stream").run()
    assert result.status == "error"
    assert "connection to far was lost" in result.message


def test_columns_may_have_any_name():
    names = ["side", "difference", "changed", 'a "b"', "k0", "it's", "a", "a_source"]
    source = pd.DataFrame([[1, *"abcdefg"], [2, *"abcdefg"]], columns=names)
    result = dv.Diff(source=source, target=source.assign(changed=["b", "z\0"]), key="side").run()
    assert (
        result.sample[0].items()
        >= {"difference": "changed", "changed": "changed", "changed_target": "z\0"}.items()
    )
    assert len(result.rows()) == 1


def test_a_diff_leaves_neither_a_folder_nor_a_warning(tmp_path):
    program = "import dvkit as dv, pandas as pd; t = pd.DataFrame({'id': [1, 2]}); "
    program += "print(dv.Diff(source=t, target=t[:1], key='id').run().value)"
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", program]
    done = subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True, text=True)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("1\n", "", [])
