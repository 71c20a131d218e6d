"""Fills in a template's parameters, and has papermill execute it."""

import ast
import logging
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

import nbformat
import numpy as np
from jupyter_core.utils import run_sync
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager
from papermill.parameterize import parameterize_notebook

from dvkit.errors import DvkitError, suggestion
from dvkit.redaction import redact
from dvkit.reports.kernel import Kernel
from dvkit.views.markup import stylesheet


def assignment(name: str, value: Any) -> str:
    try:
        return f"{name} = {_source(value)}"
    except TypeError as error:
        raise DvkitError(
            f"The parameter {name} holds a value of the type {error}, which a notebook cannot be given. "
            "Give text, numbers, dates or paths, or lists, tuples, sets or dicts of them."
        ) from None


def _source(value: Any) -> str:
    match value:
        case None | bool():
            return repr(value)
        case str():
            return str.__repr__(value)
        case bytes() | range():
            return repr(value)
        case int():
            return repr(int(value))
        case float():
            return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
        case np.number() | np.bool_():
            return _source(value.item())
        case list():
            return f"[{', '.join(map(_source, value))}]"
        case tuple():
            return "(" + "".join(f"{_source(each)}, " for each in value).rstrip() + ")"
        case set() | frozenset():
            # Sorted, so that a rerun is known by its equal parameters.
            kind = "set" if isinstance(value, set) else "frozenset"
            return f"{kind}([{', '.join(sorted(map(_source, value)))}])"
        case Mapping():
            return "{" + ", ".join(f"{_source(key)}: {_source(each)}" for key, each in value.items()) + "}"
        case datetime():
            return _call("datetime", "datetime.fromisoformat", value.isoformat())
        case date():
            return _call("datetime", "date.fromisoformat", value.isoformat())
        case time():
            return _call("datetime", "time.fromisoformat", value.isoformat())
        case timedelta():
            return _call("datetime", "timedelta", value.days, value.seconds, value.microseconds)
        case Decimal():
            return _call("decimal", "Decimal", str(value))
        case UUID():
            return _call("uuid", "UUID", str(value))
        case PurePath():
            return _call("pathlib", "Path", str(value))
    raise TypeError(type(value).__name__)


def _call(module: str, function: str, *arguments: str | int) -> str:
    # An import statement could replace one of the notebook's own names.
    return f"__import__({module!r}).{function}({', '.join(map(repr, arguments))})"


Notebook = Any
ESCAPE_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_BETWEEN_TAGS = re.compile(r"(?<=>)[^<]+(?=<(?!/style))")
SECONDS_TO_START = 120


class Typed(str):
    """A value from the command line, whose type is yet to be told."""


def read_template(path: Path) -> Notebook:
    try:
        notebook = nbformat.v4.upgrade(nbformat.reads(path.read_text("utf-8-sig"), as_version=4))
    except Exception as error:
        reason = str(error).splitlines()[0][:200] if str(error) else type(error).__name__
        raise DvkitError(f"{path} is not a notebook that Jupyter could open: {reason}") from None
    notebook.metadata.papermill = {}
    notebook.metadata.setdefault(
        "kernelspec", {"name": "python3", "display_name": "Python 3", "language": "python"}
    )
    for cell in notebook.cells:
        cell.metadata.setdefault("tags", [])
    return notebook


def defaults(notebook: Notebook) -> dict[str, str]:
    """Each parameter, with the source of its default."""
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.tags]
    # papermill's own reading passes over any line with a second "=", such as a condition in SQL.
    code = _parsed(cells[0].source if cells else "")
    return {
        target.id: ast.unparse(line.value)
        for line in code.body
        if isinstance(line, ast.Assign | ast.AnnAssign) and line.value
        for target in (line.targets if isinstance(line, ast.Assign) else [line.target])
        if isinstance(target, ast.Name)
    }


def _parsed(cell: str) -> ast.Module:
    with suppress(SyntaxError):
        return ast.parse(cell)
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        return ast.parse(TransformerManager().transform_cell(cell))
    except SyntaxError as error:
        raise DvkitError(
            f"Line {error.lineno} of the template's parameters is no Python: {error.msg}."
        ) from None


def with_parameters(notebook: Notebook, name: str, given: Mapping[str, Any]) -> Notebook:
    known = defaults(notebook)
    for parameter in given:
        if parameter not in known:
            hint = suggestion(parameter, known) if known else "It has no cell tagged parameters."
            raise DvkitError(f"The template {name} has no parameter {parameter}. {hint}")
    lines = [assignment(key, _value(value, known[key])) for key, value in given.items()]
    # papermill only places the cell, since it would write a tuple, a set or a date as text.
    notebook = parameterize_notebook(notebook, {}, kernel_name="python", language="python")
    _injected_cells(notebook)[0].source = "\n".join(["# Parameters", *lines])
    return notebook


def _injected_cells(notebook: Notebook) -> list[Any]:
    return [cell for cell in notebook.cells if "injected-parameters" in cell.metadata.tags]


def injected(notebook: Notebook) -> list[str]:
    """The lines that set the given parameters, sorted."""
    return sorted(line for cell in _injected_cells(notebook) for line in cell.source.splitlines())


def had_other_parameters(saved: Path, notebook: Notebook) -> bool:
    with suppress(DvkitError):
        return injected(read_template(saved)) != injected(notebook)
    return False


def _value(value: Any, default: str) -> Any:
    """Typed text becomes the Python literal that it spells, unless the default is text too."""
    if not isinstance(value, Typed):
        return value
    if not default.startswith(("'", '"')):
        with suppress(ValueError, SyntaxError):
            literal = ast.literal_eval(value.capitalize() if value in ("true", "false") else value)
            if isinstance(literal, int | float | list | dict | None):
                return literal
    return str(value)


def execute(notebook: Notebook, kernel: Kernel, setup: str) -> str | None:
    """Fill the notebook with its outputs, after the unseen `setup`. Gives the reason if it stopped early."""
    manager = NotebookExecutionManager(notebook, progress_bar=False, autosave_cell_every=0)
    quiet = logging.Logger("papermill", logging.CRITICAL)
    client = PapermillNotebookClient(manager, km=kernel.manager, log=quiet, coalesce_streams=True)

    manager.notebook_start()
    try:
        run_sync(_connect)(client, setup)
        client.execute()
    except RuntimeError as error:
        if place := sum(bool(cell.metadata.papermill["start_time"]) for cell in notebook.cells):
            return f"The kernel died in cell {place} of the notebook, perhaps for lack of memory."
        return redact(f"The kernel did not start. {kernel.last_words() or error}")
    finally:
        if client.kc:
            client.kc.stop_channels()
    manager.notebook_complete()
    for place, cell in enumerate(notebook.cells, 1):
        if cell.metadata.papermill["exception"]:
            errors = [f"{each.ename}: {each.evalue}" for each in cell.outputs if each.output_type == "error"]
            reason = ESCAPE_CODES.sub("", "".join(errors[-1:])).removeprefix("DvkitError: ")
            return redact(f"Cell {place} of the notebook stopped. {reason}")
    return None


async def _connect(client: Any, setup: str) -> None:
    """As nbclient would, less the fifth of a second for which it listens to silence."""
    client.kc = client.km.client()
    client.kc.start_channels(stdin=False, hb=False)
    client.kc.allow_stdin = False
    reply = await client.async_wait_for_reply(client.kc.execute(setup, silent=True))
    if reply["content"]["status"] != "ok":
        raise RuntimeError(reply["content"]["evalue"])
    if not await client.kc.iopub_channel.msg_ready():
        await client.kc.wait_for_ready(SECONDS_TO_START)


def notebook_json(notebook: Notebook) -> str:
    return str(nbformat.v4.writes(notebook))


def hide_secrets(notebook: Notebook) -> None:
    """A cell may print a URL, or a traceback quote one."""
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        texts = output.get("data", output)
        for key in texts.keys() & {"text", "evalue", "text/plain", "text/markdown"}:
            texts[key] = redact(texts[key])
        # dvkit's own views hold no secret, and a password such as `sales` must not garble them.
        if "text/html" in texts and not texts["text/html"].startswith(stylesheet()):
            # Only between tags: a password such as `table` must not break the markup.
            texts["text/html"] = _BETWEEN_TAGS.sub(lambda text: redact(text[0]), texts["text/html"])
        if "traceback" in texts:
            texts["traceback"] = [redact(ESCAPE_CODES.sub("", line)) for line in texts["traceback"]]
