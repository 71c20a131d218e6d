import sys

import pytest

import dvkit as dv

HEAD = "connections: {a: a.db}\n"
MILLION = {name: [*range(10)] for name in "abcdef"}
OWN_CHECK = """
import dvkit as dv

class Positive(dv.ColumnRule):
    def offends(self, rows, column):
        return f"{column.sql} <= LIMIT"

    def fault(self):
        return "that is too low"
"""


def table(*rows, **columns):
    return {"columns": columns, "rows": list(rows)}


def outcomes(suite):
    return {result.name: result.status for result in suite.run("2026-03-11")}


@pytest.fixture
def staging(databases, load):
    url = databases.on(
        "sqlite",
        stg_a=table([1, None, " "], id="int", Shop_ID="int", note="text"),
        stg_b=table([1, 2], order_id="int", item_id="int"),
        stg_c=table([None], v="int"),
    )
    return lambda check: load(
        f"connections: {{dw: '{url}'}}\nchecks: [{{name: x, check: not_null, {check}}}]"
    )


def test_columns_by_pattern_over_tables_by_pattern(staging):
    assert outcomes(staging("table: dw.stg_*, column: '*_id'")) == {
        "x: dw.stg_a: Shop_ID": "fail",
        "x: dw.stg_b: order_id": "pass",
        "x: dw.stg_b: item_id": "pass",
    }


def test_columns_by_type(staging):
    assert outcomes(staging("table: dw.stg_*, column: '*', column_type: text, blank: true")) == {
        "x: dw.stg_a: note": "fail"
    }


@pytest.mark.parametrize("tables", ["dw.stg_*", "dw.stg_a", "[dw.stg_a, dw.stg_b]"])
def test_a_column_pattern_that_matches_nothing_is_an_error(staging, tables):
    (result,) = staging(f"table: {tables}, column: ['*_id', '*_key']").run()
    assert result.status == "error" and "matches *_key" in result.message


def test_a_missing_table_leaves_the_others_their_columns(staging):
    assert outcomes(staging("table: [dw.gone, dw.stg_c], column: '*'")) == {
        "x: dw.gone": "error",
        "x: dw.stg_c: v": "fail",
    }


@pytest.fixture
def shops(databases, load):
    def shop(*rows):
        return databases.on("sqlite", orders=table(*rows, id="int", who="int"), people=table([1], who="int"))

    urls = {"shop_1": shop([1, 1]), "shop_2": shop([1, 1], [1, 9]), "dw": shop([1, 1], [2, 1], [3, 1])}
    listed = "".join(f"  {name}: {url}\n" for name, url in urls.items())
    tables = "tables: {orders: {table: shop_*.orders, key: id}}\n"
    return lambda check, more="": load(f"connections:\n{listed}{more}{tables}checks: [{check}]")


def test_a_shop_that_is_down_is_its_own_error_and_follow_ups_stay_in_their_shop(shops):
    follow_up = "{name: y, check: references, table: orders, key: who, to: shop_*.people}"
    suite = shops(f"{{name: x, check: unique, table: orders, on_fail: [{follow_up}]}}", "  shop_3: gone.db\n")
    assert outcomes(suite) == {
        "x: shop_1": "pass",
        "x: shop_2": "fail",
        "y: shop_2": "fail",
        "x: shop_3": "error",
    }


def test_shops_add_up_against_one_warehouse(shops):
    assert outcomes(shops("{name: x, check: reconcile, source: orders, target: dw.orders}")) == {"x": "pass"}


def test_shops_on_both_sides_are_compared_each_on_its_own(shops):
    suite = shops("{name: x, check: reconcile, source: orders, target: shop_*.people}")
    assert outcomes(suite) == {"x: shop_1": "pass", "x: shop_2": "fail"}


def test_for_each_over_connections(shops):
    suite = shops(
        "{for_each: {s: shop_*}, name: '{s} is small', check: row_count, table: '{s}.orders', max: 1}"
    )
    assert outcomes(suite) == {"shop_1 is small": "pass", "shop_2 is small": "fail"}


def test_for_each_makes_connections_and_tables(load):
    suite = load("""
        connections:
          shop_{n}:
            for_each: [{n: 1, word: "p@ss/w0rd"}, {n: 2, word: other-w0rd}]
            url: "postgresql://me:{word}@db/shop_{n}"
        tables:
          "{shop}_orders": {for_each: {shop: shop_*}, table: "{shop}.orders"}
    """)
    url = suite.tables["shop_1_orders"].connection.url
    assert (url.password, url.database, len(suite.tables)) == ("p@ss/w0rd", "shop_1", 2)


def test_for_each_keeps_types_quotes_and_other_braces(load):
    first, second = load("""
        connections: {a: a.db}
        checks:
          - for_each: [{town: "L'Aquila", digits: 5, slack: 1%}, {town: NO, digits: 4, slack: 2}]
            name: Postcodes
            id: codes
            check: pattern
            table: a.t
            column: code
            where: town = '{town}'
            regex: "[A-Z]{2}[0-9]{{digits}}"
            tolerance: {slack}
    """).checks
    assert (first.name, first.id, first.where) == (
        "Postcodes: L'Aquila",
        "codes: L'Aquila",
        "town = 'L''Aquila'",
    )
    assert (first.regex, str(first.tolerance), second.where) == ("[A-Z]{2}[0-9]{5}", "1%", "town = 'NO'")


def test_groups_nest_and_the_nearest_default_wins(load):
    checks = load("""
        connections: {a: a.db}
        defaults: {severity: warn, table: a.t, blank: true}
        checks:
          - {check: row_count, severity: fail}
          - for_each: {c: [DE, FR], n: [1, 2]}
            defaults: {table: a.u, where: "c = '{c}' and n = {n}"}
            checks: [{check: not_null, column: x, on_fail: {check: unique, name: "Keys of {c}"}}]
    """).checks
    assert (checks[0].severity, checks[0].subject.name) == ("fail", "a.t")
    assert [check.title for check in checks[1:3]] == ["a.u.x is filled: DE, 1", "a.u.x is filled: DE, 2"]
    last = checks[-1]
    assert (last.severity, last.blank, last.where) == ("warn", True, "c = 'FR' and n = 2")
    assert (last.on_fail[0].name, last.on_fail[0].where) == ("Keys of FR: 2", last.where)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("defaults: {severty: warn}", "line 2: severty: no check has this field. Did you mean severity?"),
        ("defaults: {severity: low}\nchecks: [{check: row_count, table: a.t}]", "line 2: severity"),
        ("checks: [{check: row_count, table: a.t, for_each: {c: []}}]", "for_each takes lists"),
        ("checks: [{check: row_count, table: a.t, where: '{cc}', for_each: {c: [1]}}]", "c is never used"),
        ("checks: [{check: row_count, table: a.t, where: '{c}', for_each: {c: [1, 1]}}]", "twice"),
        ("checks: [{check: row_count, table: shop_*.t}]", "no connection shop_*"),
        ("checks: [{check: references, table: a.t, key: k, to: a*.u}]", "one is needed here"),
        ("checks: [{checks: [], severity: warn}]", "under defaults"),
        ("tables: {t: {for_each: {n: [1, 2]}, table: 'a.t{n}'}}", "in its name"),
        (
            f"checks: [{{check: row_count, for_each: {MILLION}}}]",
            "combinations",
        ),
    ],
)
def test_faulty_patterns_are_refused(refusal, text, says):
    assert says in refusal(HEAD + text)


def test_included_files_keep_their_folder_and_add_what_is_sensitive(load):
    suite = load(
        "include: [common.yml, teams/*.yml]\nsensitive: a\ndefaults: {tags: all}",
        **{
            "common.yml": "name: other\ntimezone: Europe/Berlin\nsensitive: [b]",
            "teams/x.yml": "include: ../common.yml\ntables: {t: {file: t.csv}}\ndefaults: {owner: x}\n"
            "checks: [{name: x, check: row_count, table: t}]",
            "teams/y.yml": "checks: [{name: y, check: row_count, table: t}]",
            "teams/t.csv": "id\n1\n",
        },
    )
    assert (suite.timezone, suite.sensitive) == ("Europe/Berlin", ("a", "b")) and suite.name != "other"
    assert [(check.tags, check.owner) for check in suite.checks] == [(("all",), ("x",)), (("all",), ())]
    assert outcomes(suite) == {"Sensitive columns exist": "warn", "x": "pass", "y": "pass"}


@pytest.mark.parametrize(
    ("other", "says"),
    [
        ("checks:\n- check: row_count\n  table: a.t\n  mx: 1", "other.yml, line 4: mx"),
        ("name: x\nholidays: XX", "other.yml, line 2: holidays"),
        ("include: dvkit.yml", "dvkit.yml includes other.yml includes dvkit.yml"),
        ("include: gone/*.yml", "other.yml, line 1: there is no file gone/*.yml"),
        ("connections: {a: b.db}", "a is already given in"),
        ("timezone: Asia/Tokyo", "One run has one timezone"),
    ],
)
def test_faults_of_included_files(refusal, other, says):
    assert says in refusal(HEAD + "timezone: UTC\ninclude: other.yml", **{"other.yml": other})


def test_a_module_beside_the_suite_is_read_afresh(load, tmp_path):
    suite = "checks: [{name: x, check: 'our_checks:Positive', table: {file: t.csv}, column: v}]"
    for limit, status in [("0", "pass"), ("100", "fail")]:
        files = {"our_checks.py": OWN_CHECK.replace("LIMIT", limit), "t.csv": "v\n5\n"}
        assert outcomes(load(suite, **files)) == {"x": status}
    assert str(tmp_path) not in sys.path


@pytest.mark.parametrize(
    ("module", "says"), [("broken_checks", "ZeroDivisionError"), ("json", "another name")]
)
def test_a_module_that_cannot_be_loaded(refusal, module, says):
    assert says in refusal(f"checks: [{{check: '{module}:X'}}]", **{f"{module}.py": "1 / 0"})


def test_a_check_from_an_entry_point(load, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    suite = load(
        "checks: [{name: x, check: positive, table: {file: t.csv}, column: v}]",
        **{
            "plugged_checks.py": OWN_CHECK.replace("LIMIT", "0"),
            "plugged-1.dist-info/METADATA": "Name: plugged\nVersion: 1",
            "plugged-1.dist-info/entry_points.txt": "[dvkit.checks]\npositive = plugged_checks:Positive",
            "t.csv": "v\n0\n",
        },
    )
    assert outcomes(suite) == {"x": "fail"} and isinstance(suite.checks[0], dv.ColumnRule)
