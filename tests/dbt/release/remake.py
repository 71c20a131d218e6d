"""Remakes before.json and after.json with dbt: `python tests/dbt/release/remake.py PATH_OF_DBT`.

They are the manifests of project/ around the change that docs/release.md describes, cut down to what dvkit
reads and the compiled SQL from which the tests rebuild the database.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
KEPT = {
    *("resource_type", "name", "source_name", "database", "schema", "alias", "identifier", "depends_on"),
    *("checksum", "unrendered_config", "test_metadata", "attached_node", "compiled_code"),
}


def slim(node):
    kept = {name: value for name, value in node.items() if name in KEPT}
    return kept | {"config": {name: node["config"].get(name) for name in ("materialized", "where")}}


def build(dbt, project, name, *options):
    subprocess.run([dbt, "build", *options], cwd=project, env=os.environ | {"DO_NOT_TRACK": "1"}, check=True)
    manifest = json.loads((project / "target/manifest.json").read_text())
    small = {
        "metadata": {key: manifest["metadata"][key] for key in ("dbt_schema_version", "dbt_version")},
        "nodes": {key: slim(node) for key, node in manifest["nodes"].items()},
        "sources": {key: slim(node) for key, node in manifest["sources"].items()},
        "macros": {
            key: {"macro_sql": macro["macro_sql"], "depends_on": macro["depends_on"]}
            for key, macro in manifest["macros"].items()
            if macro["package_name"] == "shop"
        },
    }
    (HERE / name).write_text(json.dumps(small) + "\n")


def main(dbt):
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(HERE / "project", Path(scratch, "shop")))
        build(dbt, project, "before.json", "--target", "prod")
        shutil.copytree(project / "target", project / "prod-state")
        model = project / "models/stg_orders.sql"
        model.write_text(model.read_text().replace('"cents"', '"cents + shipping_cents"'))
        build(dbt, project, "after.json", "--select", "state:modified+", "--defer", "--state", "prod-state")


if __name__ == "__main__":
    main(sys.argv[1])
