"""Every walkthrough and template runs under nbval, where `dvkit lab` puts it and on one shared demo."""

import json
import subprocess
import sys

import pytest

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
