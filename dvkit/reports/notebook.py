"""A report's notebook: reads the template, injects parameters, has papermill execute it, and redacts it.

Parameters are written as Python source here, since papermill would turn a tuple, a set or a date into text.
"""

import ast
import logging
import math
import re
from collections.abc import Iterable, Mapping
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

Notebook = Any
"""An `nbformat.NotebookNode`, which has no types."""
ESCAPE_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
KERNEL_START_SECONDS = 120
_TEXT_BETWEEN_TAGS = re.compile(r"(?<=>)[^<]+(?=<(?!/style))")


class CommandLineValue(str):
    """A parameter as typed. It becomes the Python literal that it spells, unless its default is text."""


def read_template(path: Path) -> Notebook:
    """Read a notebook, and give it the metadata that papermill expects."""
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


def notebook_json(notebook: Notebook) -> str:
    """The content of the notebook's file."""
    return str(nbformat.v4.writes(notebook))


def _tagged_cells(notebook: Notebook, tag: str) -> list[Any]:
    return [cell for cell in notebook.cells if tag in cell.metadata.tags]


# Parameters


def parameter_defaults(notebook: Notebook) -> dict[str, str]:
    """Each parameter of the template, with the source of its default."""
    cells = _tagged_cells(notebook, "parameters")
    if not cells:
        return {}
    defaults = {}
    # papermill's own reading skips any line with a second "=", such as a condition in SQL.
    for statement in _parse_cell(cells[0].source).body:
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or not statement.value:
            continue
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        for target in targets:
            if isinstance(target, ast.Name):
                defaults[target.id] = ast.unparse(statement.value)
    return defaults


def _parse_cell(source: str) -> ast.Module:
    with suppress(SyntaxError):
        return ast.parse(source)
    # The cell may use IPython's magics. IPython is slow to import, so plain Python was tried first.
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        return ast.parse(TransformerManager().transform_cell(source))
    except SyntaxError as error:
        raise DvkitError(
            f"Line {error.lineno} of the template's parameters is no Python: {error.msg}."
        ) from None


def with_parameters(notebook: Notebook, template_name: str, values: Mapping[str, Any]) -> Notebook:
    """A copy of the notebook with a cell that sets these parameters. An unknown name is an error."""
    defaults = parameter_defaults(notebook)
    for name in values:
        if name not in defaults:
            hint = suggestion(name, defaults) if defaults else "It has no cell tagged parameters."
            raise DvkitError(f"The template {template_name} has no parameter {name}. {hint}")
    lines = ["# Parameters"]
    for name, value in values.items():
        if isinstance(value, CommandLineValue):
            value = _parse_command_line_value(value, defaults[name])
        lines.append(_assignment(name, value))
    notebook = parameterize_notebook(notebook, {}, kernel_name="python", language="python")
    _tagged_cells(notebook, "injected-parameters")[0].source = "\n".join(lines)
    return notebook


def injected_lines(notebook: Notebook) -> list[str]:
    """The lines that set the given parameters, sorted."""
    cells = _tagged_cells(notebook, "injected-parameters")
    return sorted(line for cell in cells for line in cell.source.splitlines())


def has_other_parameters(saved: Path, notebook: Notebook) -> bool:
    """Whether a notebook is saved at this path, and was given other parameters than this one."""
    with suppress(DvkitError):
        return injected_lines(read_template(saved)) != injected_lines(notebook)
    return False


def _parse_command_line_value(text: str, default_source: str) -> Any:
    default_is_text = default_source.startswith(("'", '"'))
    if not default_is_text:
        with suppress(ValueError, SyntaxError):
            literal = ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
            if isinstance(literal, int | float | list | dict | None):
                return literal
    return str(text)


def _assignment(name: str, value: Any) -> str:
    try:
        return f"{name} = {_source_of(value)}"
    except TypeError as error:
        raise DvkitError(
            f"The parameter {name} holds a value of the type {error}, which a notebook cannot be given. "
            "Give text, numbers, dates or paths, or lists, tuples, sets or dicts of them."
        ) from None


def _source_of(value: Any) -> str:
    """Python source that evaluates to the value. Raises `TypeError` with the name of a type that has none."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, list | tuple | set | frozenset | Mapping):
        return _collection_source(value)
    if isinstance(value, str | bytes | range | int | float | None):
        return _literal_source(value)
    module, function, arguments = _constructor_of(value)
    # An import statement could replace one of the notebook's own names.
    return f"__import__({module!r}).{function}({', '.join(map(repr, arguments))})"


def _literal_source(value: str | bytes | range | float | None) -> str:
    """A subclass, such as an enum, is written as its base type, which the notebook is sure to know."""
    if isinstance(value, str):
        return str.__repr__(value)
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
    if isinstance(value, int) and not isinstance(value, bool):
        return repr(int(value))
    return repr(value)


def _collection_source(value: Iterable[Any]) -> str:
    if isinstance(value, Mapping):
        pairs = [f"{_source_of(key)}: {_source_of(each)}" for key, each in value.items()]
        return "{" + ", ".join(pairs) + "}"
    items = [_source_of(each) for each in value]
    if isinstance(value, list):
        return f"[{', '.join(items)}]"
    if isinstance(value, tuple):
        return f"({', '.join(items)},)" if items else "()"
    kind = "set" if isinstance(value, set) else "frozenset"
    # Sorted, so that a rerun is recognized by its equal parameters.
    return f"{kind}([{', '.join(sorted(items))}])"


def _constructor_of(value: Any) -> tuple[str, str, list[str] | list[int]]:
    """The module, the function and the arguments that make the value."""
    for kind in (datetime, date, time):  # A datetime is also a date, so it comes first.
        if isinstance(value, kind):
            return "datetime", f"{kind.__name__}.fromisoformat", [value.isoformat()]
    if isinstance(value, timedelta):
        return "datetime", "timedelta", [value.days, value.seconds, value.microseconds]
    if isinstance(value, Decimal):
        return "decimal", "Decimal", [str(value)]
    if isinstance(value, UUID):
        return "uuid", "UUID", [str(value)]
    if isinstance(value, PurePath):
        return "pathlib", "Path", [str(value)]
    raise TypeError(type(value).__name__)


# Execution


def execute(notebook: Notebook, kernel: Kernel, setup: str) -> str | None:
    """Run the hidden `setup` code and then the cells, filling in their outputs.

    Returns the reason if the notebook stopped early.
    """
    manager = NotebookExecutionManager(notebook, progress_bar=False, autosave_cell_every=0)
    quiet = logging.Logger("papermill", logging.CRITICAL)
    client = PapermillNotebookClient(manager, km=kernel.manager, log=quiet, coalesce_streams=True)

    manager.notebook_start()
    try:
        run_sync(_connect)(client, setup)
        client.execute()
    except RuntimeError as error:
        cells_started = sum(map(was_started, notebook.cells))
        if cells_started:
            return f"The kernel died in cell {cells_started} of the notebook, perhaps for lack of memory."
        return redact(f"The kernel did not start. {kernel.last_log_line() or error}")
    finally:
        if client.kc:
            client.kc.stop_channels()
    manager.notebook_complete()
    return _cell_error(notebook)


def was_started(cell: Any) -> bool:
    """Whether the execution reached this cell."""
    return bool(cell.metadata.papermill["start_time"])


async def _connect(client: Any, setup: str) -> None:
    """Connect as nbclient would, but without its wait of a fifth of a second for further messages."""
    client.kc = client.km.client()
    client.kc.start_channels(stdin=False, hb=False)
    client.kc.allow_stdin = False
    reply = await client.async_wait_for_reply(client.kc.execute(setup, silent=True))
    if reply["content"]["status"] != "ok":
        raise RuntimeError(reply["content"]["evalue"])
    if not await client.kc.iopub_channel.msg_ready():
        await client.kc.wait_for_ready(KERNEL_START_SECONDS)


def _cell_error(notebook: Notebook) -> str | None:
    """A sentence on the first cell that raised an exception, if any did."""
    for number, cell in enumerate(notebook.cells, 1):
        if not cell.metadata.papermill["exception"]:
            continue
        errors = [output for output in cell.outputs if output.output_type == "error"]
        reason = f"{errors[-1].ename}: {errors[-1].evalue}" if errors else ""
        reason = ESCAPE_CODES.sub("", reason).removeprefix("DvkitError: ")
        return redact(f"Cell {number} of the notebook stopped. {reason}")
    return None


def redact_outputs(notebook: Notebook) -> None:
    """Remove secrets from the outputs, since a cell may print a URL, or a traceback quote one."""
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            _redact_output(output.get("data", output))


def _redact_output(texts: dict[str, Any]) -> None:
    for key in texts.keys() & {"text", "evalue", "text/plain", "text/markdown"}:
        texts[key] = redact(texts[key])
    # dvkit's own views hold no secret, and a password such as `sales` must not garble them.
    if "text/html" in texts and not texts["text/html"].startswith(stylesheet()):
        # Only between tags: a password such as `table` must not break the markup.
        texts["text/html"] = _TEXT_BETWEEN_TAGS.sub(lambda text: redact(text[0]), texts["text/html"])
    if "traceback" in texts:
        texts["traceback"] = [redact(ESCAPE_CODES.sub("", line)) for line in texts["traceback"]]
