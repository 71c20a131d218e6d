"""Every walkthrough and template runs under nbval, where `dvkit lab` puts it and on one shared demo."""

import json
import re
import shlex
import subprocess
import sys

import pytest

import dvkit as dv
from dvkit.demo import build
from dvkit.views.explorer.starters import WALKTHROUGHS, furnish
from dvkit.views.shipped import folder

SHIPPED = {
    f"{place}/{path.name}": path
    for place, kind in ((WALKTHROUGHS, "notebooks"), ("templates", "templates"))
    for path in sorted(folder(kind).glob("*.ipynb"))
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    furnish(home, {"shop": build(home / WALKTHROUGHS / "demo")})
    return home


@pytest.mark.parametrize("name", SHIPPED)
def test_notebook_runs(home, name):
    only_nbval = ["--disable-plugin-autoload", "-p", "nbval.plugin", "--nbval-lax", "--nbval-current-env"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-x", *only_nbval, name], cwd=home, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", SHIPPED)
def test_notebook_is_stored_without_outputs(name):
    cells = json.loads(SHIPPED[name].read_bytes())["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    if name.startswith(WALKTHROUGHS):
        assert any("assert " in "".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def chosen_checks(home, template, variables):
    """Runs a template's cells as far as its choice of checks, with these parameters."""
    cells = json.loads((home / f"templates/{template}.ipynb").read_bytes())["cells"]
    parameters, choice, *_ = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    given = dict(variables, suite=home / WALKTHROUGHS / "demo")
    exec(parameters, variables)
    variables.update(given)
    exec(choice, variables)
    return variables["checks"].checks


@pytest.mark.parametrize(
    ("template", "parameter", "value"),
    [
        ("trend", "by", "channel"),
        ("trend", "measure", "max(visitors)"),
        ("trend", "sensitivity", 2),
        ("monitor", "sensitivity", 2),
        ("reconciliation", "by", "channel"),
        ("reconciliation", "measure", "max(amount)"),
        ("distribution", "measure", "sum(quantity)"),
        ("unknown_ratio", "measure", "sum(amount)"),
    ],
)
def test_one_parameter_changes_the_suites_own_checks(home, template, parameter, value):
    checks = chosen_checks(home, template, {parameter: value})
    assert len(checks) == len(chosen_checks(home, template, {}))
    assert all(str(value) in check.to_yaml() and check.name is None for check in checks)


def test_a_refused_choice_leaves_no_checks_to_run(home):
    variables = {"source": "orders"}
    with pytest.raises(dv.DvkitError, match="both source and target"):
        chosen_checks(home, "reconciliation", variables)
    assert "checks" not in variables


def test_make_it_yours_reports_on_the_edited_notebook(home, tmp_path):
    furnish(tmp_path, {"shop": home / WALKTHROUGHS / "demo/dvkit.yml"})
    template = tmp_path / "templates/unknown_ratio.ipynb"
    text = template.read_text("utf-8").replace('"measure = None', "\"measure = 'sum(quantity)'")
    template.write_text(text, "utf-8")
    new, report = re.findall(r'"(dvkit .*?)\\n"', text)
    made, reported = (
        subprocess.run(
            [sys.executable, "-m", *shlex.split(line)], cwd=tmp_path, capture_output=True, text=True
        )
        for line in (new, f"{report} --out pages")
    )
    assert report in made.stdout
    assert reported.returncode == 1, reported.stderr
    assert "sum(quantity)" in next(tmp_path.glob("pages/**/*mine*.html")).read_text("utf-8")
