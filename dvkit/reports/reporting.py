"""Makes a report: from a suite and a template to the saved page, notebook and JSON file.

The kernel takes about a second to start, so it is started first, and the library is imported meanwhile.
"""

import datetime as dt
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvkit.errors import DvkitError
from dvkit.reports.archive import DEFAULT_TEMPLATE, Report, page_path, read_report_json, require_writable
from dvkit.reports.kernel import Kernel, started_kernel
from dvkit.views.shipped import template_path

if TYPE_CHECKING:
    from dvkit.checks.base.scope import Scope
    from dvkit.reports.notebook import Notebook
    from dvkit.runs.suite import Suite
    from dvkit.tables.period import PeriodLike

NO_CHECKS_TAG = "no-checks"
"""The tag by which a template says that it only shows things, such as a map or charts."""
RESERVED_PARAMETERS = ("suite", "date", "until")
# An expression rather than an import statement, so that the notebook's own names stay untouched.
_RECORDER_MODULE = "__import__('importlib').import_module('dvkit.reports.recorder')"


def report(
    suite: "str | Path | Suite" = "dvkit.yml",
    date: dt.date | str | None = None,
    *,
    until: dt.datetime | str | None = None,
    period: "PeriodLike | None" = None,
    template: str | Path = DEFAULT_TEMPLATE,
    parameters: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    refresh: bool = False,
) -> Report:
    """Run a notebook template, record its checks in history, and write one page to forward.

    Args:
        suite: The suite's file, or a `Suite` that was loaded from one and not changed.
        date: The day to check. By default yesterday.
        until: Where windows of hours end. By default the last full hour.
        period: A period such as "2026-02" or a pair of dates, which replaces every dated window.
        template: `suite`, `reconciliation`, `distribution`, `unknown_ratio`, `trend`, `pipeline`,
            `data_vault`, `monitor`, `month_end`, `period_comparison`, `release_review`, or the path of
            your own notebook.
        parameters: Values for the template's parameters. They are saved in the notebook, so give no password.
        out: The folder for the files. By default `reports/` beside the suite.
        refresh: Whether learned checks read all their past again, instead of using the stored figures.

    Returns:
        The `Report`. A notebook that stops early or runs no check still gives one, with an `error`.

    Example:
        report = dv.report("dvkit.yml", template="trend", parameters={"table": "sales"})
        print(report.verdict, report.page)
    """
    with started_kernel() as kernel:
        loaded = _load_suite(suite)
        chosen = loaded.for_period(period, date)
        day = None if period else date
        result = make_report(kernel, chosen, day, until, template, parameters, out, refresh)
    problem = try_refresh_status(loaded, out)
    if problem:
        warnings.warn(problem, stacklevel=2)
    return result


def try_refresh_status(suite: "Suite", out: str | Path | None = None) -> str | None:
    """Update the status page. A failure is returned and not raised, since the report itself is done."""
    from dvkit.reports.status import refresh_status

    try:
        refresh_status(suite, out)
    except DvkitError as error:
        return f"The status page is not up to date. {error}"
    return None


def make_report(
    kernel: Kernel,
    suite: "Suite",
    date: dt.date | str | None = None,
    until: dt.datetime | str | None = None,
    template: str | Path = DEFAULT_TEMPLATE,
    parameters: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    refresh: bool = False,
    standalone: bool = False,
) -> Report:
    """Make the report as `report` does, on a kernel that is already starting.

    A `standalone` page is one that will be kept without the other files.
    """
    from dvkit.reports.notebook import notebook_json, read_template, with_parameters
    from dvkit.reports.page import render_page

    source = template_path(template, suite.folder)
    scope = suite.scope(date, until)
    notebook = read_template(source)
    values = _run_parameters(notebook, suite, scope, has_date=bool(date), has_until=bool(until))
    notebook = with_parameters(notebook, source.stem, values | _own_parameters(parameters, values))

    page = page_path(suite, scope.date, source.stem, out, scope.until)
    if parameters:
        page = _page_for_parameters(page, notebook)
    require_writable(page.parent)  # Before the checks run, which may take long.

    started = Report(suite.name, scope.date, source.stem, page, scope.now.isoformat(), period=suite.period)
    result, problems_html = _execute(notebook, kernel, suite, started, refresh)
    stopped_before_checks = bool(result.error) and not result.run
    if not (result.error or result.run or _has_no_checks_tag(notebook)):
        error = f"The template {source.stem} ran no check. If it is not meant to, tag a cell {NO_CHECKS_TAG}."
        result = replace(result, error=error)
    # An experiment with parameters says nothing about the day: it replaces no report, and is no failed run.
    if stopped_before_checks and parameters:
        result = replace(result, page=page.with_stem(f"{page.stem}-unfinished"))
    result.save(render_page(notebook, result, problems_html, standalone), notebook_json(notebook))
    if stopped_before_checks and not parameters:
        # The report already says what went wrong, and a history that is down must not hide that.
        with suppress(DvkitError):
            suite.past().record_failure(scope.date, str(result.error), scope.now)
    return result


def _load_suite(suite: "str | Path | Suite") -> "Suite":
    from dvkit.runs.suite import Suite

    if not isinstance(suite, Suite):
        return Suite.load(suite)
    if not suite.path or _definitions(Suite.load(suite.path)) != _definitions(suite):
        raise DvkitError("A report's notebook reads the suite from its file. Save it, and give the path.")
    return suite


def _definitions(suite: "Suite") -> list[object]:
    return [check.definition() for check in suite.checks]


def _suite_file(suite: "Suite") -> str:
    assert suite.path
    return str(suite.path.absolute())


def _run_parameters(
    notebook: "Notebook", suite: "Suite", scope: "Scope", has_date: bool, has_until: bool
) -> dict[str, Any]:
    """The absolute path and the exact date, so that the notebook means the same wherever it is reopened.

    Each goes to a template that declares it. One that the user asked for is always passed, so that a
    template that would ignore it is refused.
    """
    from dvkit.reports.notebook import parameter_defaults

    declared = parameter_defaults(notebook)
    values = {}
    if "suite" in declared:
        values["suite"] = _suite_file(suite)
    if has_date or "date" in declared:
        values["date"] = str(scope.date)
    if suite.period:
        values["period"] = suite.period
    if "until" in declared:
        passes_until = has_until or suite.runs_by_the_hour
    else:
        passes_until = has_until and suite.runs_by_the_hour
    if passes_until:
        values["until"] = scope.until.isoformat()
    return values


def _own_parameters(parameters: Mapping[str, Any] | None, of_run: Mapping[str, Any]) -> dict[str, Any]:
    given = dict(parameters or {})
    for name in given:
        if name in RESERVED_PARAMETERS or name in of_run:
            raise DvkitError(f"Give {name} to the report itself, and not as a parameter of the template.")
    return given


def _page_for_parameters(page: Path, notebook: "Notebook") -> Path:
    """A report with other parameters is no rerun of the one that is there, so it is saved beside it."""
    from dvkit.reports.notebook import has_other_parameters, injected_lines
    from dvkit.runs.history.keys import digest

    if not has_other_parameters(page.with_suffix(".ipynb"), notebook):
        return page
    return page.with_stem(f"{page.stem}-{digest(injected_lines(notebook))[:6]}")


def _execute(
    notebook: "Notebook", kernel: Kernel, suite: "Suite", started: Report, refresh: bool
) -> tuple[Report, str]:
    """Run the notebook. Returns the report with what the recorder found, and the HTML of the problems."""
    from dvkit.reports.notebook import execute, redact_outputs

    results_path = kernel.folder / "run.json"
    arguments = (_suite_file(suite), str(started.date), started.period, str(results_path), refresh)
    error = execute(notebook, kernel, setup=f"{_RECORDER_MODULE}.install(get_ipython(), *{arguments!r})")
    kernel.kill()
    redact_outputs(notebook)
    if not results_path.exists():
        return replace(started, error=error), ""
    found = read_report_json(results_path)
    result = replace(
        started, error=error, run=found["run"], figures=found["figures"], partial=found["partial"]
    )
    return result, found["problems"]


def _has_no_checks_tag(notebook: "Notebook") -> bool:
    return any(NO_CHECKS_TAG in cell.metadata.tags for cell in notebook.cells)
