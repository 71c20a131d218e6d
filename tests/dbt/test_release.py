"""The review of a dbt project's release. The manifests and their SQL are dbt's own: see release/remake.py."""

import json
import shutil
from graphlib import TopologicalSorter
from pathlib import Path

import duckdb
import pytest
import yaml
from click.testing import CliRunner

from dvkit.cli.main import cli

RELEASE = Path(__file__).with_name("release")
GUIDE = Path(__file__).parents[2] / "docs/release.md"
SCHEMAS = ("shop.duckdb#prod.*", "shop.duckdb#dev.*")


def build(database, manifest):
    """Create the models that dbt compiled, as it did."""
    nodes = json.loads(manifest.read_text())["nodes"]
    parents = {key: node["depends_on"]["nodes"] for key, node in nodes.items()}
    for key in TopologicalSorter(parents).static_order():
        node = nodes.get(key, {})
        if node.get("resource_type") == "model" and node.get("compiled_code"):
            database.execute(f"create schema if not exists {node['schema']}")
            name = f"{node['schema']}.{node['alias']}"
            database.execute(f"create {node['config']['materialized']} {name} as {node['compiled_code']}")


@pytest.fixture
def review(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect("shop.duckdb") as database:
        for statement in yaml.safe_load((RELEASE / "project/dbt_project.yml").read_text())["on-run-start"]:
            database.execute(statement)
        for name in ("before.json", "after.json"):
            build(database, Path(shutil.copy(RELEASE / name, name)))
    return lambda *options: CliRunner().invoke(cli, ["diff", *SCHEMAS, *options], catch_exceptions=False)


def edited(name, edit):
    manifest = json.loads(Path(name).read_text())
    edit(manifest)
    Path("edited.json").write_text(json.dumps(manifest))
    return "edited.json"


def by_table(done):
    return {each["name"].removeprefix("release: "): each for each in json.loads(done.stdout)["results"]}


def test_the_guide_shows_the_real_output_and_comment(review):
    done = review("--dbt", "after.json", "--state", "before.json", "--markdown", "comment.md")
    guide = GUIDE.read_text("utf-8")
    assert done.exit_code == 1
    assert f"comment.md\n{done.output}```" in guide
    assert Path("comment.md").read_text("utf-8") in guide.replace("\n> ", "\n").replace("\n>", "\n")
    # A third of 3,000 orders have 2.50 of shipping.
    assert "amount +2,500" in done.output


def test_without_a_state_all_tables_are_compared_by_the_keys_of_the_tests(review):
    results = by_table(review("--dbt", "after.json", "--json"))
    assert results["stg_customers"]["details"] == {"only_in": "source"}
    assert results["daily_revenue"]["details"]["key_from"] == "listed"
    assert results["daily_revenue"]["upstream"] == "release: stg_orders"
    assert results["stg_orders"]["upstream"] is None


def test_a_changed_macro_changes_the_models_that_call_it(review):
    earlier = edited("after.json", lambda old: old["macros"]["macro.shop.euros"].update(macro_sql="1"))
    results = by_table(review("--dbt", "after.json", "--state", earlier, "--json"))
    assert set(results) == {"stg_orders", "orders", "daily_revenue", "returns"}


def test_a_changed_model_that_was_never_built_does_not_pass(review):
    def add_model(manifest):
        manifest["nodes"]["model.shop.refunds"] = manifest["nodes"]["model.shop.returns"] | {
            "alias": "refunds"
        }

    done = review("--dbt", edited("after.json", add_model), "--state", "after.json")
    assert done.exit_code == 2
    assert "Neither side has a table dev.refunds" in done.output


def test_a_release_without_changes_says_that_nothing_was_compared(review):
    same = shutil.copy("after.json", "same.json")
    done = review("--dbt", "after.json", "--state", same, "--markdown", "comment.md")
    assert done.exit_code == 0
    assert "no table was compared" in Path("comment.md").read_text("utf-8")
    assert review("--dbt", "after.json", "--state", "after.json").exit_code == 2
    assert review("--state", "before.json").exit_code == 2
