"""Copies the notebooks that come with dvkit to where a user can work on them. Nothing is overwritten."""

import json
import os
import re
from pathlib import Path

from dvkit.atomic_files import write_file
from dvkit.errors import DvkitError
from dvkit.views.shipped import folder, template_path

WALKTHROUGHS = "walkthroughs"
SUITE = "dvkit.yml"
# How a template says that it builds a demo for itself when it is given no suite.
ANY_DEFAULT = r"(?m)^suite = None\b.*"
SHOP_DEFAULT = r"(?m)^suite = None\b.*demo shop"


def furnish(home: Path, demo_suite: Path) -> list[Path]:
    """Copy in the walkthroughs and templates that `home` lacks, and return those.

    The templates point at the suite in `home` or, where there is none, at the demo's data.
    """
    suite, default = (home / SUITE, ANY_DEFAULT) if (home / SUITE).exists() else (demo_suite, SHOP_DEFAULT)
    copies = {
        **{home / WALKTHROUGHS / path.name: path for path in folder("notebooks").glob("*.ipynb")},
        **{home / "templates" / path.name: path for path in folder("templates").glob("*.ipynb")},
    }
    new = sorted(copy for copy in copies if not os.path.lexists(copy))
    for copy in new:
        _copy(copies[copy], copy, suite, default)
    return new


def start_template(name: str, template: str) -> Path:
    """A new notebook made from a template, pointing at the suite in the current folder, if any."""
    path = Path(name if name.endswith(".ipynb") else f"{name}.ipynb")
    if os.path.lexists(path):
        raise DvkitError(f"{path} exists already, and was left alone. Choose another name.")
    _copy(template_path(template), path, Path(SUITE), ANY_DEFAULT)
    return path


def _copy(original: Path, copy: Path, suite: Path, default: str) -> None:
    try:
        notebook = json.loads(original.read_bytes())
        cells = [cell for cell in notebook["cells"] if "parameters" in cell["metadata"].get("tags", ())]
    except (ValueError, KeyError, TypeError):
        raise DvkitError(f"{original} is not a notebook. Give an .ipynb file or a template's name.") from None
    # A notebook runs in its own folder, so the default path has to start there.
    path = json.dumps(Path(os.path.relpath(suite, copy.parent)).as_posix())
    for cell in cells if suite.exists() else ():
        source = re.sub(default, lambda _: f"suite = {path}", "".join(cell["source"]))
        cell["source"] = source.splitlines(keepends=True)
    write_file(copy, json.dumps(notebook, indent=1, ensure_ascii=False) + "\n")
