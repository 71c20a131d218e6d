"""The generated pages and JSON Schema."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

import dvkit as dv
from dvkit.checks.base.registry import built_in_kinds, check_class
from dvkit.model_help import describe
from dvkit.runs.suite_file.document import Document
from scripts.reference import FOLDERS, ROOT, SCHEMA, generated


@pytest.fixture(scope="module")
def faults():
    schema = json.loads(SCHEMA.read_text("utf-8"))
    Draft7Validator.check_schema(schema)
    return lambda text: [error.message for error in Draft7Validator(schema).iter_errors(plain(text))]


def plain(text):
    return Document.read(Path("dvkit.yml"), text.replace("${", "$${").encode()).data


def test_the_committed_files_are_current():
    files = generated()
    stale = [
        path.name for path, text in files.items() if not path.exists() or path.read_text("utf-8") != text
    ]
    left_over = [path.name for folder in FOLDERS for path in folder.iterdir() if path not in files]
    assert not stale + left_over, "Run: make reference"


@pytest.mark.parametrize("kind", built_in_kinds())
def test_each_example_loads(kind, faults, tmp_path):
    checks = f"checks:\n{describe(check_class(kind)).example}\n"
    # Any word of the example may name a table or a connection.
    words = sorted(set(re.findall(r"[a-z]\w+", checks)))
    world = {"connections": dict.fromkeys(words, "a.db"), "tables": dict.fromkeys(words, "check.t")}
    (tmp_path / "dvkit.yml").write_text(checks + yaml.safe_dump(world), "utf-8")
    assert kind in {check.kind for check in dv.Suite.load(tmp_path).checks}
    assert not faults(checks)


def test_the_schema_accepts_the_demo_the_cases_and_the_docs(faults):
    cases = [
        case for file in (ROOT / "tests/cases").glob("*.yml") for case in yaml.safe_load(file.read_bytes())
    ]
    suites = [
        case.get("suite") or yaml.safe_dump({"checks": case["checks"]})
        for case in cases
        if case.get("exit") != 2
    ]
    suites.append((ROOT / "dvkit/demo/project/dvkit.yml").read_text("utf-8"))
    for page in ("patterns", "timeliness", "recipes", "extending"):
        suites += re.findall(r"```yaml\n([^#].*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.S)
    assert len(suites) > 50 and not [(suite, found) for suite in suites if (found := faults(suite))]


@pytest.mark.parametrize(
    "text",
    [
        "chekcs: []",
        "checks: [{check: not_null, colum: x}]",
        "checks: [{check: unique, severity: low}]",
        "checks: [{checks: [{check: row_count, on_fail: [{check: row_count, min: many}]}]}]",
        "checks: [{table: t}]",
        "tables: {t: {table: a.t, tme: d}}",
    ],
)
def test_the_schema_marks_slips(faults, text):
    assert faults(text)
