"""Copies the notebooks that come with dvkit to where a user can work on them. Nothing is overwritten."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dvkit.atomic_files import write_file
from dvkit.errors import DvkitError
from dvkit.views.shipped import folder, template_path

WALKTHROUGHS = "walkthroughs"
SUITE = "dvkit.yml"
TEMPLATES = "templates"
# The parameter of a template that builds a demo for itself, and of one that has been given a suite.
_DEMO_PARAMETER = re.compile(r"^suite = None\b.*", re.MULTILINE)
_PATH_PARAMETER = re.compile(r"""^suite = (["'])(?P<path>.+?)\1""", re.MULTILINE)
_REPORT_COMMAND = re.compile(r"^dvkit report .*--template mine\.ipynb$", re.MULTILINE)

Notebook = dict[str, Any]


def furnish(home: Path, demos: Mapping[str, Path]) -> list[Path]:
    """Copy in the walkthroughs and templates that `home` lacks, and return those.

    A template points at the suite in `home`. Where there is none, it points at the suite of the demo
    that its parameter names, such as `demos["shop"]` for "the demo shop".
    """
    originals = {
        **{home / WALKTHROUGHS / path.name: path for path in folder("notebooks").glob("*.ipynb")},
        **{home / TEMPLATES / path.name: path for path in folder("templates").glob("*.ipynb")},
    }
    new = sorted(copy for copy in originals if not os.path.lexists(copy))
    for copy in new:
        notebook = _read(originals[copy])
        suite = home / SUITE if (home / SUITE).exists() else _demo_suite(notebook, demos)
        _write(notebook, copy, suite, home)
    return new


def start_template(name: str, template: str) -> tuple[Path, str]:
    """Make a notebook from a template. Returns its path, and the command that makes a report of it.

    A template's name means the copy in `templates/`, with the user's changes, if there is one. The new
    notebook keeps that copy's suite, or else points at the one in the current folder.
    """
    path = Path(name if name.endswith(".ipynb") else f"{name}.ipynb")
    if os.path.lexists(path):
        raise DvkitError(f"{path} exists already, and was left alone. Choose another name.")
    own_copy = Path(TEMPLATES, f"{template}.ipynb")
    original = own_copy if own_copy.is_file() else template_path(template)
    notebook = _read(original)
    given = _PATH_PARAMETER.search(_parameters(notebook))
    suite = original.parent / Path(given["path"]).expanduser() if given else Path(SUITE)
    _write(notebook, path, suite if suite.exists() else None, Path())
    return path, _report_command(suite, path, Path())


def _read(path: Path) -> Notebook:
    try:
        notebook: Notebook = json.loads(path.read_bytes())
        _parameters(notebook)
    except (ValueError, KeyError, TypeError):
        raise DvkitError(f"{path} is not a notebook. Give an .ipynb file or a template's name.") from None
    return notebook


def _parameter_cells(notebook: Notebook) -> list[dict[str, Any]]:
    return [cell for cell in notebook["cells"] if "parameters" in cell["metadata"].get("tags", ())]


def _parameters(notebook: Notebook) -> str:
    return "\n".join("".join(cell["source"]) for cell in _parameter_cells(notebook))


def _demo_suite(notebook: Notebook, demos: Mapping[str, Path]) -> Path | None:
    parameter = _DEMO_PARAMETER.search(_parameters(notebook))
    if not parameter:
        return None
    return next((suite for name, suite in demos.items() if f"demo {name}" in parameter[0]), None)


def _write(notebook: Notebook, path: Path, suite: Path | None, home: Path) -> None:
    """Write the notebook, with its parameter and its example command pointed at the suite."""
    if suite:
        # A notebook runs in its own folder, so the parameter's path has to start there.
        parameter = f"suite = {json.dumps(_relative(suite, path.parent), ensure_ascii=False)}"
        for cell in _parameter_cells(notebook):
            _substitute(cell, _PATH_PARAMETER, parameter)
            _substitute(cell, _DEMO_PARAMETER, parameter)
        for cell in notebook["cells"]:
            _substitute(cell, _REPORT_COMMAND, _report_command(suite, Path("mine.ipynb"), home))
    write_file(path, json.dumps(notebook, indent=1, ensure_ascii=False) + "\n")


def _substitute(cell: dict[str, Any], pattern: re.Pattern[str], text: str) -> None:
    source = pattern.sub(lambda _: text, "".join(cell["source"]))
    cell["source"] = source.splitlines(keepends=True)


def _report_command(suite: Path, template: Path, home: Path) -> str:
    """The command to type in `home`, which need not name the suite that lies there."""
    suite_path = _relative(suite, home)
    arguments = [] if suite_path == SUITE else [suite_path]
    return shlex.join(["dvkit", "report", *arguments, "--template", str(template)])


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix()
