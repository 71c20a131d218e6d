import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell

import dvkit as dv

DAY = "2026-03-10"
on_two_engines = pytest.mark.parametrize("engine", ["duckdb", "postgresql"])


def outcomes(kept, folder, suite=""):
    """The results of running the Python, and of running the YAML at the end of `suite`."""
    *script, last = kept.python.splitlines()
    variables = {}
    exec("\n".join(script), variables)
    (folder / "kept.yml").write_text(suite + kept.yaml, "utf-8")
    return eval(last, variables), dv.Suite.load(folder / "kept.yml").run(DAY)[kept.check.title]


@pytest.mark.parametrize("value", ["online", 'it\'s "odd" \\ ${HOME} %s :x\n-- é', None])
def test_a_kept_segment_runs_as_python_and_loads_as_yaml(database, tmp_path, monkeypatch, value):
    # Some collations take the second for the first, and `order` cannot be written bare.
    rows = [[1, DAY, value, None], [2, DAY, "ONLINE", None], [3, DAY, value, 5], [4, DAY, value, None]]
    url = database(
        t={"columns": {"id": "integer", "day": "date", "order": "text", "v": "integer"}, "rows": rows}
    )
    monkeypatch.setenv("DB_URL", url)
    table = dv.connect(url, name="db").table("t", time="day")
    check = dv.NotNull(table=table, column="v", where="id = 1 or id in (2, 3) -- not the last")
    kept = check.run(DAY, causes=False).explore().narrow(order=value).tune("30%").keep()
    for result in outcomes(kept, tmp_path):
        assert (result.status, result.value, result.details["rows"]) == ("fail", 1, 2)


@on_two_engines
def test_a_suites_check_is_kept_in_the_suites_terms(shop, tmp_path):
    suite = f"""
timezone: Asia/Tokyo
connections: {{db: "{shop}"}}
tables:
  orders: {{table: db.orders, time: day, key: id}}
  sales: {{table: db.sales, time: day, key: id}}
checks:
- {{name: All arrive, check: reconcile, source: orders, target: sales,
   measures: {{n: {{measure: count(*), tolerance: 1}}}}}}
"""
    (tmp_path / "dvkit.yml").write_text(suite)
    explorer = dv.Suite.load(tmp_path).run(DAY)[0].explore()
    kept = explorer.narrow(channel="online").tune("0.5%").keep()
    assert kept.yaml == (
        "- name: All arrive, where channel = online\n  check: reconcile\n  source: orders\n  target: sales\n"
        "  measures:\n    n: count(*)\n  where: channel = 'online'\n  tolerance: 0.5%\n"
    )
    for result in outcomes(kept, tmp_path, suite):
        assert result.details["totals"]["n"] == {"source": 4, "target": 0, "rejects": 0, "gap": 4}
        assert str(result.start.tzinfo) == "Asia/Tokyo"


def test_sides_that_spell_a_segment_differently_each_get_their_own(databases, tmp_path, monkeypatch):
    sides = {}
    for engine, rows in {"postgresql": [["a\\b"], ["a\\b"], ["c"]], "mariadb": [["a\\b"]]}.items():
        url = databases.on(engine, t={"columns": {"a label": "text"}, "rows": rows})
        monkeypatch.setenv(f"{engine.upper()}_URL", url)
        sides[engine] = dv.connect(url, name=engine).table("t")
    result = dv.Reconcile(source=sides["postgresql"], target=sides["mariadb"]).run()
    for kept in outcomes(result.explore().narrow({"a label": "a\\b"}).keep(), tmp_path):
        assert kept.details["totals"]["rows"] == {"source": 2, "target": 1, "rejects": 0, "gap": 1}


@pytest.mark.parametrize(("team", "rows"), [("north", 2), (None, 1)])
def test_a_column_found_through_a_foreign_key_is_kept(databases, tmp_path, team, rows):
    url = databases.on("sqlite")
    databases.execute(
        url,
        "create table staff (id integer primary key, team text)",
        "create table sales (seller integer references staff (id), amount integer)",
        "insert into staff values (1, 'north'), (2, 'south')",
        "insert into sales values (1, null), (1, null), (2, null), (null, null)",
    )
    explorer = dv.NotNull(table=dv.connect(url).table("sales"), column="amount").run().explore()
    assert [result.value for result in outcomes(explorer.narrow(team=team).keep(), tmp_path)] == [rows, rows]


def test_no_password_is_written(databases):
    url = databases.on("postgresql", t={"columns": {"v": "integer"}, "rows": [[None]]})
    user, _, rest = url.partition("@")
    url = url if user.count(":") > 1 else f"{user}:opensesame@{rest}"
    kept = dv.NotNull(table=dv.connect(url, name="dw").table("t"), column="v").run().explore().keep()
    assert 'os.environ["DW_URL"]' in kept.python and "dw: ${DW_URL}" in kept.yaml
    assert "://" not in repr(kept)


def test_the_notebooks_own_variables_are_used():
    shell = InteractiveShell.instance()
    try:
        shell.push(
            {"visits": (visits := pd.DataFrame({"city": ["Ulm", "Ulm", "Bonn"], "n": [None, 1, None]}))}
        )
        kept = dv.NotNull(table=dv.table(visits), column="n").run().explore().narrow(city="Ulm").keep()
        assert "table=dv.table(visits)," in kept.python
        assert shell.run_cell(kept.python).result.value == 1
    finally:
        InteractiveShell.clear_instance()
