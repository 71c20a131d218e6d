"""Every strategy, on every pair of engines, against plain Python."""

import datetime as dt
import itertools
import random
from collections import Counter
from decimal import Decimal

import pytest

import dvkit as dv
from dvkit.query.compare import matching, prefilter
from dvkit.query.compare.spill_file import SpillFile
from tests.support.databases import ENGINES

POOLS = {
    ("k", "text"): [None, "", "a", "A", "a ", "ä", "a,b", '"'],
    ("n", "bigint"): [None, 0, -1, 2**32 + 1, 2**62],
    ("s", "text"): [None, "", " ", "x\ny", "x\r\n", "\\N", '","', "NULL", "東京🙂", "\\."],
    ("m", "decimal(12,2)"): [None, 0, Decimal("0.10"), Decimal("-0.10"), 100, Decimal("100.01"), 1],
    ("f", "float"): [None, 0.0, 0.1, -0.1, 1e20, 1.5e-7, 100.0, 123456.789012345],
    ("d", "date"): [None, dt.date(1, 1, 1), dt.date(2026, 3, 11), dt.date(9999, 12, 31)],
    ("at", "timestamp"): [None, *(dt.datetime(2026, 3, 10, 0, 0, 0, us) for us in (0, 1, 500_000))],
    ("ok", "boolean"): [None, True, False],
}
COLUMNS = dict(list(POOLS))
PAIRS = list(itertools.combinations_with_replacement(ENGINES, 2))


def tables(seed):
    """Rows with repeated and NULL keys, and a copy with some lost, doubled, added and changed in one cell."""
    dice, pools = random.Random(repr(seed)), list(POOLS.values())
    source = [[dice.choice(pool) for pool in pools] for _ in range(60)]
    source += dice.choices(source, k=10)
    target = [list(row) for row in source for _ in range(dice.choices([0, 1, 2], [1, 12, 1])[0])]
    for row in dice.sample(target, 20):
        at = dice.randrange(len(pools))
        row[at] = dice.choice(pools[at])
    dice.shuffle(target)
    return source, target


def expected(source, target):
    a, b = Counter(map(tuple, source)), Counter(map(tuple, target))
    lost, gained = (Counter(row[:2] for row in only.elements()) for only in (a - b, b - a))
    return {
        "missing": (lost - gained).total(),
        "extra": (gained - lost).total(),
        "changed": (lost & gained).total(),
    }


def check_strategies(databases, engines):
    source, target = tables(engines)
    first = dv.connect(
        databases.on(
            engines[0], a={"columns": COLUMNS, "rows": source}, b={"columns": COLUMNS, "rows": target}
        )
    )
    second = dv.connect(
        databases.on(
            engines[1], a={"columns": COLUMNS, "rows": source[::-1]}, b={"columns": COLUMNS, "rows": target}
        )
    )
    ways = {"stream": second}
    ways |= {"hash": second} if not {"sqlite", "snowflake", "bigquery"} & set(engines) else {}
    ways |= {"join": first} if engines[0] == engines[1] else {}
    wanted, listings = expected(source, target), []
    for strategy, other in ways.items():
        result = dv.Diff(
            source=first["a"], target=other["b"], key=["k", "n"], strategy=strategy, causes=False
        ).run()
        assert result.details.items() >= (wanted | {"strategy": strategy}).items(), result
        listings.append(sorted(map(repr, result.rows().itertuples(index=False))))
        assert len(listings[-1]) == result.value == sum(wanted.values()) > 0
        assert listings[-1] == listings[0]
        assert (
            dv.Diff(source=first["a"], target=other["a"], key=["k", "n"], strategy=strategy).run().status
            == "pass"
        )
    assert dv.Checksum(source=first["a"], target=second["a"]).run().status == "pass"
    assert dv.Checksum(source=first["a"], target=second["b"], causes=False).run().value == 1


@pytest.mark.parametrize("engines", PAIRS, ids="-".join)
def test_all_strategies_agree_with_python(databases, engines):
    check_strategies(databases, engines)


def test_the_digest_is_the_same_on_every_engine(databases):
    columns = {name: kind for name, kind in COLUMNS.items() if kind != "float"}
    rows = [row[:4] + row[5:] for row in tables("digest")[0]]
    found = [
        dv.connect(databases.on(engine, t={"columns": columns, "rows": rows}))["t"] for engine in ENGINES
    ]
    digests = {dv.Checksum(source=table, target=table).run().details["source"]["digest"] for table in found}
    assert len(digests) == 1


@pytest.mark.parametrize("seed", range(5))
def test_lines_that_wait_too_long_are_spooled_and_still_matched(databases, monkeypatch, seed):
    monkeypatch.setattr(matching, "MAX_WAITING_LINES", seed * 3)
    monkeypatch.setattr("dvkit.engines.base.LINES_IN_A_BLOCK", seed + 1)
    monkeypatch.setattr("dvkit.query.compare.classify.BYTES_IN_A_PART", 2000)
    source, target = tables(seed)
    db = dv.connect(
        databases.on("sqlite", a={"columns": COLUMNS, "rows": source}, b={"columns": COLUMNS, "rows": target})
    )
    result = dv.Diff(source=db["a"], target=db["b"], key=["k", "n"], strategy="stream", causes=False).run()
    assert result.details.items() >= expected(source, target).items()


@pytest.mark.parametrize("engines", [("postgresql", "mariadb"), ("duckdb", "sqlite")], ids="-".join)
def test_rows_that_are_paired_as_they_stream_agree_with_python(databases, monkeypatch, engines):
    monkeypatch.setattr("dvkit.engines.base.LINES_IN_A_BLOCK", 3)
    monkeypatch.setattr("dvkit.query.compare.spilled_pairs.KEYS_IN_A_PART", 10)
    dice = random.Random(1)
    key_pools, value_pools = list(POOLS.values())[:2], list(POOLS.values())[2:]
    rows = [[*key, *map(dice.choice, value_pools)] for key in itertools.product(*key_pools)]
    source = [row for row in rows if dice.random() < 0.8]
    target = [list(row) for row in rows if dice.random() < 0.8]
    for row in target[::2]:
        at = dice.randrange(len(value_pools))
        row[2 + at] = dice.choice(value_pools[at])
    # In the last, a row's true copy comes after a changed one has been paired with it.
    targets = {"b": target, "reversed": target[::-1], "repeated": target + source}
    first = dv.connect(databases.on(engines[0], a={"columns": COLUMNS, "rows": source}))
    second = dv.connect(
        databases.on(engines[1], **{name: {"columns": COLUMNS, "rows": r} for name, r in targets.items()})
    )
    for name, copy in targets.items():
        result = dv.Diff(source=first["a"], target=second[name], key=["k", "n"], causes=False).run()
        assert result.details.items() >= expected(source, copy).items(), name
        assert len(result.rows()) == result.value


def test_rows_out_of_step_are_matched_without_being_spilled(databases, monkeypatch):
    spilled = []
    monkeypatch.setattr(SpillFile, "add", lambda _, lines, prefix=b"": spilled.extend(lines))
    columns = {"id": "int", "v": "int"}
    source = {"columns": columns, "rows": [[n, 0] for n in range(5, 100) if n != 50]}
    target = {"columns": columns, "rows": [[n, int(n == 70)] for n in range(100) if n != 20]}
    a, b = (dv.connect(databases.on("sqlite", t=table))["t"] for table in (source, target))
    dv.Diff(source=a, target=b, key="id").run()
    assert sorted(spilled) == sorted([b"70,0,1\n", *(b"%d,0\n" % n for n in (0, 1, 2, 3, 4, 20, 50))])


@pytest.mark.parametrize("engine", ["postgresql", "duckdb", "mariadb"])
def test_own_hashes_see_signs_halves_and_swaps(database):
    columns = {"id": "int", "big": "bigint", "m": "decimal(10,2)", "p": "int", "q": "int"}
    rows = [[1, 0, 5, 1, None], [1, 0, 7, 2, 3]]
    changes = {
        "sign": [[1, 0, -5, 1, None], rows[1]],
        "halves": [[1, 2**32 + 1, 5, 1, None], rows[1]],
        "columns": [[1, 0, 5, None, 1], rows[1]],
        "rows": [[1, 0, 7, 1, None], [1, 0, 5, 2, 3]],
        "zero": [[1, 0, 5, 1, 0], rows[1]],
    }
    db = dv.connect(
        database(**{name: {"columns": columns, "rows": r} for name, r in (changes | {"t": rows}).items()})
    )
    for name in changes:
        assert (
            dv.Diff(source=db["t"], target=db[name], key="id", strategy="hash", causes=False).run().value
        ), name


def test_the_strategy_is_chosen_by_cost(databases, monkeypatch):
    monkeypatch.setattr(prefilter, "FEW_ROWS", 30)
    monkeypatch.setattr("dvkit.engines.base.LINES_IN_A_BLOCK", 10)
    rows = [[n, 0] for n in range(100)]
    copies = {"t": rows, "reversed": rows[::-1], "changed": [[n, n % 2] for n in range(100)]}
    copies = {name: {"columns": {"id": "int", "v": "int"}, "rows": each} for name, each in copies.items()}
    duck, other, maria = (dv.connect(databases.on(e, **copies)) for e in ("duckdb", "duckdb", "mariadb"))

    def strategy(target, differences=0):
        result = dv.Diff(source=duck["t"], target=target, key="id", causes=False).run()
        assert result.value == differences
        return result.details["strategy"]

    assert [strategy(db["t"]) for db in (duck, other, maria)] == ["join", "hash", "stream"]
    assert strategy(other["reversed"]) == "hash"
    assert strategy(other["changed"], differences=50) == "stream"
    monkeypatch.setattr(prefilter, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(prefilter, "MIN_BYTES_PER_SECOND", 1e12)
    assert strategy(maria["t"]) == "hash"


@pytest.mark.parametrize("strategy", ["join", "hash", "stream"])
def test_long_values_and_bits_are_compared_to_their_end(databases, strategy):
    columns = {"id": "int", "s": "longtext", "b": "bit(1)"}
    a = [[1, "x" * 3_000_000 + "a", True], [2, "y" * 300, True], [3, "z" * 70_000, True]]
    b = [[1, "x" * 3_000_000 + "b", True], [2, "y" * 300, False], a[2]]
    db = dv.connect(
        databases.on("mariadb", a={"columns": columns, "rows": a}, b={"columns": columns, "rows": b})
    )
    result = dv.Diff(source=db["a"], target=db["b"], key="id", strategy=strategy, causes=False).run()
    assert result.details.get("columns") == {"s": 1, "b": 1}, result


def test_a_stale_estimate_of_the_rows_changes_no_count(databases):
    numbers = {"columns": {"id": "int"}, "rows": [[n] for n in range(100)]}
    url = databases.on("postgresql", a=numbers, b=numbers)
    databases.execute(url, "analyze", "delete from a where id < 10", "delete from b where id < 30")
    db = dv.connect(url)
    for strategy in ("join", "hash", "stream"):
        details = dv.Diff(source=db["a"], target=db["b"], strategy=strategy, causes=False).run().details
        assert [details[name] for name in ("source_rows", "target_rows", "same")] == [90, 70, 70]


def test_a_temporary_folder_that_takes_no_rows_is_named(databases, monkeypatch, tmp_path):
    monkeypatch.setattr(SpillFile, "path", tmp_path)
    db = dv.connect(
        databases.on("sqlite", a={"columns": {"id": "int"}, "rows": [[1]]}, b={"columns": {"id": "int"}})
    )
    result = dv.Diff(source=db["a"], target=db["b"]).run()
    assert result.status == "error" and "TMPDIR" in result.message


def test_two_empty_tables_need_no_strategy(databases):
    db = dv.connect(databases.on("sqlite", a={"columns": {"id": "int"}}, b={"columns": {"id": "int"}}))
    assert dv.Diff(source=db["a"], target=db["b"], strategy="hash").run().status == "skip"
