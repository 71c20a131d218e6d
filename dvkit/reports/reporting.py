"""From a suite and a template to a saved report."""

import datetime as dt
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvkit.errors import DvkitError
from dvkit.reports.archive import (
    DEFAULT_TEMPLATE,
    Report,
    page_path,
    read_report_json,
    require_writable,
)
from dvkit.reports.kernel import Kernel, started_kernel
from dvkit.views.shipped import template_path

if TYPE_CHECKING:
    from dvkit.runs.suite import Suite

# An expression, so that the notebook's own names stay untouched.
RECORDER = "__import__('importlib').import_module('dvkit.reports.recorder')"
NO_CHECKS = "no-checks"
"""The tag by which a template says that it only shows things, such as a map or charts."""


def report(
    suite: "str | Path | Suite" = "dvkit.yml",
    date: dt.date | str | None = None,
    *,
    until: dt.datetime | str | None = None,
    template: str | Path = DEFAULT_TEMPLATE,
    parameters: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Report:
    """Run a template with papermill, record the checks in history, and write the page.

    `template` is the name of one of dvkit's, such as `suite` or `trend`, or a notebook's path. The files go
    to `out`, by default `reports/` beside the suite. A notebook that stops early or runs no check still gives
    a page, and a report with an `error`.
    """
    with started_kernel() as kernel:
        from dvkit.runs.suite import Suite

        if isinstance(suite, Suite) and not (suite.path and _is_as_saved(suite)):
            raise DvkitError("A report's notebook reads the suite from its file. Save it, and give the path.")
        loaded = suite if isinstance(suite, Suite) else Suite.load(suite)
        made = report_with(kernel, loaded, date, until, template, parameters, out)
    if fault := refresh_status_page(loaded, out):
        warnings.warn(fault, stacklevel=2)
    return made


def refresh_status_page(suite: "Suite", out: str | Path | None = None) -> str | None:
    """Gives the reason if it could not be done, which is no reason to lose the report."""
    from dvkit.reports.status import refresh_status

    try:
        refresh_status(suite, out)
    except DvkitError as error:
        return f"The status page is not up to date. {error}"
    return None


def _is_as_saved(suite: "Suite") -> bool:
    saved = suite.load(str(suite.path))
    return [check.definition() for check in saved.checks] == [check.definition() for check in suite.checks]


def report_with(
    kernel: Kernel,
    suite: "Suite",
    date: dt.date | str | None = None,
    until: dt.datetime | str | None = None,
    template: str | Path = DEFAULT_TEMPLATE,
    parameters: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Report:
    """As `report`, on a kernel that was started earlier to save time."""
    from dvkit.reports import notebook as notebooks
    from dvkit.reports.page import render_page
    from dvkit.runs.history.keys import digest

    assert suite.path
    source, scope = template_path(template, suite.folder), suite.scope(date, until)
    notebook, given = notebooks.read_template(source), dict(parameters or {})
    if clash := next((name for name in given if name in ("suite", "date", "until")), None):
        raise DvkitError(f"Give {clash} to the report itself, and not as a parameter of the template.")
    # Settled here, so that the notebook means the same day and file whenever and wherever it is reopened.
    settled = {"suite": str(suite.path.absolute()), "date": str(scope.date)}
    settled |= {"until": scope.until.isoformat()} if until or suite.runs_by_the_hour else {}
    wanted = {
        *notebooks.defaults(notebook),
        *["date"] * bool(date),
        *["until"] * bool(until and suite.runs_by_the_hour),
    }
    given = {name: value for name, value in settled.items() if name in wanted} | given
    notebook = notebooks.with_parameters(notebook, source.stem, given)
    page = page_path(suite, scope.date, source.stem, out, scope.until)
    # With other parameters it is no rerun of the report that is there.
    if parameters and notebooks.had_other_parameters(page.with_suffix(".ipynb"), notebook):
        page = page.with_stem(f"{page.stem}-{digest(notebooks.injected(notebook))[:6]}")
    require_writable(page.parent)

    handover = kernel.folder / "run.json"
    arguments = (settled["suite"], settled["date"], str(handover))
    error = notebooks.execute(notebook, kernel, f"{RECORDER}.install(get_ipython(), *{arguments!r})")
    kernel.kill()
    notebooks.hide_secrets(notebook)

    made = Report(suite.name, scope.date, source.stem, page, scope.now.isoformat(), error=error)
    found = read_report_json(handover) if handover.exists() else {}
    problems = found.pop("problems", "")
    made = replace(made, **found)
    if not (error or made.run or any(NO_CHECKS in cell.metadata.tags for cell in notebook.cells)):
        unjudged = f"The template {source.stem} ran no check. If it is not meant to, tag a cell {NO_CHECKS}."
        made = replace(made, error=unjudged)
    # An experiment with parameters says nothing about the day: it replaces no report, and is no failed run.
    if error and not made.run and parameters:
        made = replace(made, page=page.with_stem(f"{page.stem}-unfinished"))
    made.save(render_page(notebook, made, problems), notebooks.notebook_json(notebook))
    if error and not made.run and not parameters:
        # The report says what went wrong already; a history that is down must not hide that.
        with suppress(DvkitError):
            suite.past().record_failure(scope.date, error, scope.now)
    return made
