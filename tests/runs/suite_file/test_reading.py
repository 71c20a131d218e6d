import re
from decimal import Decimal
from itertools import product

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import dvkit as dv
from dvkit.checks.base.registry import built_in_kinds, check_class

HEAD = "connections: {a: a.db}\nchecks:\n"
SECRET = "s3cr3t-Zq"


def test_yaml_traps_are_sprung(load):
    (check,) = load(
        HEAD + "- {check: accepted_values, table: a.t, column: on, values: [NO, 007, 18:30, 1.10, 1e3]}"
    ).checks
    assert check.column == ("on",)
    assert list(check.values) == ["NO", "007", "18:30", Decimal("1.10"), "1e3"]


def test_anchors_and_merges(load):
    first, second = load(
        HEAD + "- &c {check: not_null, table: a.t, column: x}\n- {<<: *c, column: y}\n---\n"
    ).checks
    assert (first.column, second.column, second.subject) == (("x",), ("y",), first.subject)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        (HEAD + "- check: not_null\n  table: a.t\n  colum: x", 5, "Did you mean column?"),
        (HEAD + "- table: a.t\n  check: not_nul", 4, "Did you mean not_null?"),
        (HEAD + "- check: row_count\n  table: a.t\n  table: a.u", 5, "given twice"),
        (HEAD + "- check: row_count\n  table: b.t", 4, "no connection b"),
        (HEAD + "- {check: rule, table: a.t, expression: x in (1, 2)}", 3, '"x in (1, 2)"'),
        (HEAD + "- check: rule\n  table: a.t\n  expression: !paid or x", 5, "in quotes"),
        (HEAD + "- check: not_null\n  table: a.t\n  column: *_id", 5, "in quotes"),
        (
            HEAD + "- check: row_count\n  table: a.t\n  on_fail:\n  - check: unique\n    ky: x",
            7,
            "Did you mean key?",
        ),
        (HEAD + "- not_null", 3, "say which check"),
        (HEAD + "- {check: 'dvkit:Check'}", 3, "lacks the method examine"),
        (HEAD + "- {check: row_count, table: a.t}\n---\nchecks: []", 4, "second document"),
        ("name: x\nchekcs: []", 2, "Did you mean checks?"),
        ("name: x\ntimezone: Europe/Berln", 2, "Europe/Berlin"),
        ("connections: {a: a.db}\ntimeout: soon", 2, "length of time"),
        ("name: x\nconnections:\n  a: ${DVKIT_NOT_SET}", 3, "DVKIT_NOT_SET is not set"),
        ("name: x\ntables:\n\tt: a.t", 3, "a tab"),
        ("name:\N{NO-BREAK SPACE}x\ntables: {}", 1, "no-break space"),
        ("tables: {t: {file: ~nobody-here/t.csv}}", 1, "home directory"),
        ("", 1, "a suite is a mapping"),
        ("a: &a [*a]", 1, "no finished &anchor"),
    ],
)
def test_a_fault_is_told_with_its_line(refusal, text, line, says):
    message = refusal(text)
    assert f"dvkit.yml, line {line}: " in message and says in message


def test_faults_of_several_checks_are_told_at_once(refusal):
    message = refusal(HEAD + "- {check: not_null, table: a.t}\n- {check: rule, table: a.t}")
    assert "line 3: column: is required" in message and "line 4: expression: is required" in message


@pytest.mark.parametrize(
    "text",
    [
        "- " * 100_000 + "x",
        "a: " + "[x, " * 100_000,
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
    ],
    ids=["block", "flow", "aliases"],
)
def test_endless_files_are_refused(refusal, text):
    assert "nested more than 50 deep, or expands" in refusal(text)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1))
@settings(max_examples=50)
def test_a_password_may_hold_any_character(load, monkeypatch, password):
    monkeypatch.setattr("dvkit.redaction._secrets", set())
    monkeypatch.setenv("SHOP_PASSWORD", password)
    url = load("connections:\n  a: postgresql://me:${SHOP_PASSWORD}@db/shop").connections["a"].engine.url
    assert (url.password, url.host, url.database) == (password, "db", "shop")


def test_defaults_and_escapes_of_variables(load):
    assert load("name: ${DVKIT_NOT_SET:-shop} $${KEPT}").name == "shop ${KEPT}"


@pytest.mark.parametrize(
    "text",
    [
        "connections: {a: {URL}}",
        "connections:\n  a: URL: x",
        "connections:\n  a: {url: URL, timeot: 1}",
        "connections:\n  a: my URL",
        "tables: {t: URL}",
        "tables: {t: {sql: x, connection: URL}}",
        "timezone: URL",
        "include: URL",
        "checks: [{check: URL}]",
        "checks: [{check: row_count, table: '${SHOP_PASSWORD}'}]",
    ],
)
def test_no_error_shows_a_secret(refusal, monkeypatch, text):
    monkeypatch.setattr("dvkit.redaction._secrets", set())
    monkeypatch.setenv("SHOP_PASSWORD", SECRET)
    assert SECRET not in refusal(text.replace("URL", f"postgresql://me:{SECRET}@db.example/shop"))


VALID = """
name: shop
timezone: UTC
timeout: 5s
sensitive: [email]
include: []
connections:
  a: a.db
  "shop_{n}": {for_each: {n: [1, 2]}, url: "s{n}.db", concurrency: 2}
tables:
  t: {table: a.t, time: d, key: [id], derive: {x: y}, lookups: {p: {to: u, prefix: p_}}, allow_empty: sunday}
  u: {file: u.csv, sheet: 1}
  o: {connection: shop_*, sql: select 1}
defaults: {tags: [x], table: t}
checks:
  - {check: not_null, column: [a, b], tolerance: 5%, on_fail: [{check: unique, table: o, key: id}]}
  - {check: reconcile, source: o, target: t, measures: {n: count(*), m: {source: a, target: b}}, recheck: 2d}
  - {check: freshness, table: o, max_age: 6h, deadline: "06:00"}
  - {check: schema, columns: {a: text}}
  - {check: date_format, column: a, format: "%Y"}
  - for_each: [{c: DE, low: 1}, {c: FR, low: 2}]
    defaults: {where: "c = '{c}'"}
    checks: [{check: range, name: "x {c}", column: a, min: "{low}"}]
"""
WORDS = st.sampled_from(
    [*sorted(set(re.findall(r"[\w.*{}]+", VALID))), "", "*", ".", "a.", "\0", "~x", "dvkit.yml"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from places(data[key])


def assert_read_or_located(path, raw):
    path.write_bytes(raw)
    try:
        assert isinstance(dv.Suite.load(path), dv.Suite)
    except dv.DvkitError as error:
        assert re.match(rf"{re.escape(str(path))}(, line \d+: | is not text)", str(error))


def test_the_suite_that_is_fuzzed_is_valid(load):
    assert len(load(VALID).checks) == 8


@given(st.integers(0, 999), VALUES, st.none() | WORDS)
@settings(max_examples=300)
def test_any_value_anywhere_gives_a_suite_or_a_located_error(tmp_path, where, value, key):
    data = yaml.load(VALID, yaml.CSafeLoader)
    every = list(places(data))
    holder, old = every[where % len(every)]
    holder[key if key and isinstance(holder, dict) else old] = value
    assert_read_or_located(tmp_path / "dvkit.yml", yaml.dump(data, Dumper=yaml.CSafeDumper).encode())


@given(
    st.integers(0, len(VALID)),
    st.integers(0, 9),
    st.text("[]{}:,&*!|>'\"%@#-?$\n\t a<", max_size=4).map(str.encode) | st.binary(max_size=3),
)
@settings(max_examples=300)
def test_any_slip_of_the_keys_gives_a_suite_or_a_located_error(tmp_path, start, cut, typed):
    assert_read_or_located(
        tmp_path / "dvkit.yml", VALID.encode()[:start] + typed + VALID.encode()[start + cut :]
    )


ODD_VALUES = [
    None,
    True,
    5,
    Decimal("1.5"),
    "",
    "9e999",
    [],
    [None],
    [[1]],
    [{"a": 1}],
    {"a": None},
    {"a": [1]},
]


@pytest.mark.parametrize("kind", built_in_kinds())
def test_no_field_of_any_check_breaks_on_an_odd_value(kind):
    model = check_class(kind)
    for field, value in product(model.model_fields, ODD_VALUES):
        try:
            model(**{field: value})
        except dv.DvkitError as error:
            assert str(error).startswith(model.__name__)
