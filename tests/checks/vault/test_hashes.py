"""Recipes against texts written out in full and hashed by hashlib, and two engines against each other."""

import hashlib

import pytest

import dvkit as dv

ZERO = "0" * 32
# The values b and a; then what is hashed for a key of (b, a), and for a hash diff of them.
AUTOMATE_DV = [
    (" ab ", 7, "AB||7", "7||AB"),
    ("", 7, "^^||7", "7||^^"),
    ('x||"\\', None, 'X||"\\||^^', '^^||X||"\\'),
    ("東京", -1, "東京||-1", "-1||東京"),
    (" ", None, None, "^^||^^"),
]
DATAVAULT4DBT = [
    (" a\tb\n ", 7, '"AB"||"7"', '"ab"||"7"'),
    ("", None, '""||^^', '""||^^'),
    ('\\"', 1, '"\\\\DV4DBT-QUOTE-REPLACEMENT"||"1"', '"\\\\dv4dbt-quote-replacement"||"1"'),
    (
        "^^||",
        1,
        '"DV4DBT-NULL-REPLACEMENTDV4DBT-CONCAT-REPLACEMENT"||"1"',
        '"dv4dbt-null-replacementdv4dbt-concat-replacement"||"1"',
    ),
    (None, None, ZERO, ZERO),
    (None, None, ZERO, ZERO),
]


def md5(text):
    return text if text in (None, ZERO) else hashlib.md5(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ("recipe", "vectors"), [("automate_dv", AUTOMATE_DV), ("datavault4dbt", DATAVAULT4DBT)]
)
def test_presets(database, engine, recipe, vectors):
    columns = {"b": "text", "a": "int", "hk": "text", "diff": "binary(16)" if engine == "mariadb" else "blob"}
    rows = [[b, a, md5(key), bytes.fromhex(md5(diff))] for b, a, key, diff in vectors]
    wrong = [["z", 1, md5("z"), None], [None, None, md5("z"), b"x" * 16]]
    db = dv.connect(
        database(good={"columns": columns, "rows": rows}, bad={"columns": columns, "rows": rows + wrong})
    )
    for fields in ({"column": "hk"}, {"column": "diff", "hash_diff": True}):
        good, bad = (
            dv.Hash(table=db[t], of=["b", "a"], recipe=recipe, **fields).run() for t in ("good", "bad")
        )
        assert (good.status, bad.status, bad.value) == ("pass", "fail", 2), (good, bad)


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha256"])
def test_a_recipe_of_ones_own(database, algorithm):
    stored = hashlib.new(algorithm, " é;?;2026-03-01".encode()).hexdigest().upper()
    columns = {"hk": "text", "a": "text", "b": "int", "c": "date"}
    db = dv.connect(database(t={"columns": columns, "rows": [[stored, " é", None, "2026-03-01"]]}))
    recipe = {"algorithm": algorithm, "trim": False, "upper_keys": False, "delimiter": ";", "null_as": "?"}
    fields = {"table": db["t"], "column": "hk", "of": ["a", "b", "c"]}
    assert dv.Hash(**fields, recipe=recipe).run().status == "pass"
    assert dv.Hash(**fields, recipe=recipe | {"trim": True}).run().status == "fail"


def test_one_zero_key_is_a_ghost_record_and_two_are_a_fault(database):
    columns, ghosts = {"hk": "text", "id": "text"}, [[ZERO, "(unknown)"], ["f" * 32, "(error)"]]
    tables = {"good": ghosts, "bad": [*ghosts, [ZERO, "C1"]]}
    db = dv.connect(database(**{name: {"columns": columns, "rows": rows} for name, rows in tables.items()}))
    good, bad = (
        dv.Hash(table=db[name], column="hk", of="id", recipe="datavault4dbt").run() for name in tables
    )
    assert (good.status, bad.status, bad.value) == ("pass", "fail", 2)
    assert len(good.sql) == 1 or not db.engine.digest("md5", "hk")


def test_a_recipe_prints_as_it_was_given():
    check = dv.Hash(
        table="t.csv", column="hk", of="id", recipe={"preset": "datavault4dbt", "algorithm": "sha1"}
    )
    assert check.definition()["recipe"] == {"preset": "datavault4dbt", "algorithm": "sha1"}
    with pytest.raises(dv.DvkitError, match="Did you mean automate_dv"):
        dv.Hash(table="t.csv", column="hk", of="id", recipe="automatedv")


def parity(tmp_path, databases, target, expressions, vectors=""):
    path = tmp_path / "dvkit.yml"
    path.write_text(f"""
connections: {{one: "{databases.on("duckdb")}", two: "{databases.on(target)}"}}
checks:
  - check: hash_parity
    source: {{connection: one, expression: "{expressions[0]}"}}
    target: {{connection: two, expression: "{expressions[1]}"}}
    {vectors}
""")
    return dv.Suite.load(path).run()[0]


def test_parity_holds_between_bytes_and_hex(tmp_path, databases):
    text = "coalesce(cast(a as {}), '^^')"
    expressions = [f"md5({text.format('text')})", f"unhex(md5({text.format('char')}))"]
    vectors = "vectors: [text, null, empty, padded, non_ascii, numbers]"
    result = parity(tmp_path, databases, "mariadb", expressions, vectors)
    assert result.message == "one and two hash all 28 test vectors alike"


def test_parity_names_the_vectors_that_differ(tmp_path, databases):
    # PostgreSQL's concat skips a NULL, where || gives NULL.
    result = parity(tmp_path, databases, "postgresql", ["md5(cast(a as text) || b)", "md5(concat(a, b))"])
    assert (result.status, result.value) == ("fail", 3)
    assert {row["vectors"] for row in result.sample} == {"null"}
    assert "connection: one" in result.check.to_yaml()


def test_expressions_that_read_no_vector_prove_nothing(tmp_path, databases):
    assert parity(tmp_path, databases, "postgresql", ["md5('a')"] * 2).status == "error"
