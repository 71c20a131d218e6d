"""The manifest and the outcome are what dbt-duckdb made of project/; remake.py makes them again."""

import copy
import json
import shutil
from pathlib import Path

import duckdb
import pytest
from click.testing import CliRunner

import dvkit as dv
from dvkit.cli.main import cli
from dvkit.dbt import import_dbt

HERE = Path(__file__).parent
OUTCOME = json.loads((HERE / "outcome.json").read_text())
LEFT_OUT = {
    "no_empty_orders": "written in SQL",
    "positive_orders_quantity": "not dbt's own",
    "not_null_passing_through_order_id": "ephemeral",
    "accepted_values_statuses_status__paid__open": "distinct values",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "target").mkdir()
    shutil.copy(HERE / "manifest.json", tmp_path / "target")
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        for sql in OUTCOME["database"]:
            database.execute(sql)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def edit(change):
    path = Path("target/manifest.json")
    change(manifest := json.loads(path.read_text()))
    path.write_text(json.dumps(manifest))


def named(manifest, name):
    return next(node for node in manifest["nodes"].values() if node["name"] == name)


def test_one_command_gives_a_suite_with_dbts_verdicts(project):
    done = CliRunner().invoke(cli, ["dbt"])
    assert done.exit_code == 0, done.output
    verdicts = {result.name: result.status for result in dv.Suite.load().run()}
    assert verdicts == {name: status for name, status in OUTCOME["tests"].items() if name not in LEFT_OUT}
    assert set(verdicts.values()) == {"pass", "warn", "fail"}
    for name, reason in LEFT_OUT.items():
        for text in (done.output, Path("dvkit.yml").read_text()):
            assert any(f"Not imported: {name}" in line and reason in line for line in text.split("\n"))


def test_the_lineage_passes_through_ephemeral_models(project):
    lineage = dv.Suite.load(import_dbt(out="elsewhere/suite.yml").path).lineage()
    assert lineage.downstream("raw_orders") == ["shop.main_mart.Fact Orders", "shop.statuses"]
    assert "shop.customers" in lineage.downstream("crm.customers")
    assert not lineage.problems


def test_a_deep_lattice_of_ephemeral_models_is_walked_once(project):
    def deepen(manifest):
        model = named(manifest, "passing_through")
        for level in range(60):
            pair = {f"model.shop.{side}{level}": copy.deepcopy(model) for side in "ab"}
            manifest["nodes"] |= pair
            model["depends_on"]["nodes"] = list(pair)

    edit(deepen)
    assert "shop.statuses" in dv.Suite.load(import_dbt().path).lineage().downstream("raw_orders")


def test_nothing_is_overwritten(project):
    Path("dvkit.yml").write_text("mine")
    done = CliRunner().invoke(cli, ["dbt"])
    assert (done.exit_code, Path("dvkit.yml").read_text()) == (2, "mine")


@pytest.mark.parametrize(
    ("config", "fields"),
    [
        ({"error_if": ">= 10", "warn_if": ">2"}, (9, 2, "fail")),
        ({"severity": "WARN", "warn_if": "> 5", "error_if": "=1"}, (5, None, "warn")),
        ({"error_if": "between 1 and 3"}, None),
        ({"fail_calc": "sum(n)"}, None),
    ],
)
def test_thresholds_become_tolerances_or_are_left_out(project, config, fields):
    name = "not_null_orders_customer_id"
    edit(lambda manifest: named(manifest, name)["config"].update(config))
    checks = [check for check in dv.Suite.load(import_dbt().path).checks if check.name == name]
    found = [(c.tolerance.amount, c.warn_above and c.warn_above.amount, c.severity) for c in checks]
    assert found == ([fields] if fields else [])


def test_a_projects_own_unique_is_not_taken_for_dbts(project):
    edit(lambda m: named(m, "unique_statuses_status")["depends_on"].update(macros=["macro.shop.test_unique"]))
    assert "unique_statuses_status" in dict(import_dbt().not_imported)


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (
            lambda path: path.write_text(path.read_text().replace("/v12.", "/v99.")),
            "version v99, and dvkit reads",
        ),
        (lambda path: path.write_text(path.read_text()[:900]), "not a dbt manifest"),
        (lambda path: path.write_text("[]"), "not a dbt manifest"),
        (lambda path: path.unlink(), "Run dbt parse"),
        (lambda path: edit(lambda manifest: manifest.pop("nodes")), "not as dbt writes it"),
        (lambda path: Path("shop.duckdb").unlink(), "--connection"),
    ],
)
def test_a_bad_manifest_gets_a_clear_message(project, spoil, told):
    spoil(Path("target/manifest.json"))
    with pytest.raises(dv.DvkitError, match=told):
        import_dbt()
    assert not Path("dvkit.yml").exists()
