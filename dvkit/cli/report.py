"""`dvkit report`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dvkit.cli import options
from dvkit.cli.main import COULD_NOT_RUN, Terminated
from dvkit.cli.send import echo_delivery
from dvkit.errors import DvkitError

if TYPE_CHECKING:
    from dvkit.reports import Report
    from dvkit.reports.kernel import Kernel

# papermill and jsonschema load these if they can, which takes a second, and a report needs neither.
UNNEEDED_MODULES = ("rfc3987_syntax", "pyarrow.fs")
MAX_LISTED = 20
TERMINATED_MESSAGE = "The run was ended from outside, as by a time limit or a shutdown."


@click.command("report")
@options.suite
@options.date
@options.until
@options.period
@click.option(
    "--template",
    default="suite",
    metavar="NAME|PATH",
    help="suite (the default), reconciliation, distribution, unknown_ratio, trend, pipeline, data_vault, "
    "monitor, month_end, period_comparison, release_review, or your own notebook.",
)
@click.option(
    "-p", "--parameter", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="For the template."
)
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="By default reports/ beside the suite."
)
@click.option("--send", is_flag=True, help="Deliver it as the suite's notify says.")
@click.option("--dry-run", is_flag=True, help="Show what --send would deliver, and send nothing.")
@options.strict
@options.refresh
@click.pass_context
def command(
    ctx: click.Context,
    suite: Path,
    date: str | None,
    until: str | None,
    period: str | None,
    template: str,
    pairs: tuple[tuple[str, str], ...],
    out: Path | None,
    send: bool,
    dry_run: bool,
    strict: bool,
    refresh: bool,
) -> None:
    """Run a notebook template, and write one page to forward."""
    send = send or dry_run
    try:
        with kernel_with_papermill() as kernel:
            from dvkit.reports.notebook import CommandLineValue
            from dvkit.reports.reporting import make_report, try_refresh_status
            from dvkit.runs.suite import Suite

            loaded = Suite.load(suite)
            if send:
                from dvkit.reports.notify.delivery import require_channels

                require_channels(loaded)
            parameters = {name: CommandLineValue(value) for name, value in pairs}
            chosen = loaded.for_period(period, date)
            day = None if period else date
            report = make_report(kernel, chosen, day, until, template, parameters, out, refresh)
    except (DvkitError, OSError) as error:
        if send:
            _deliver_error(suite, str(error), date, until, period, dry_run)
        raise
    except Terminated:
        # To those who are only told of failures, silence would mean that all is well.
        if send:
            _deliver_error(suite, TERMINATED_MESSAGE, date, until, period, dry_run)
        raise
    echo_report(report)
    status = report.exit_status(strict)
    if send:
        from dvkit.notify import deliver

        delivery = deliver(loaded, report, dry_run=dry_run)
        echo_delivery(delivery)
        if delivery.problems:
            status = COULD_NOT_RUN
    status_page_problem = try_refresh_status(loaded, out)
    if status_page_problem:
        click.echo(status_page_problem, err=True)
    ctx.exit(status)


def _deliver_error(
    suite: Path, reason: str, date: str | None, until: str | None, period: str | None, dry_run: bool
) -> None:
    """Tell the suite's recipients why there is no report."""
    from dvkit.reports.notify.delivery import deliver_unreadable

    with suppress(DvkitError):
        echo_delivery(
            deliver_unreadable(suite, reason, date=date, until=until, period=period, dry_run=dry_run)
        )


@contextmanager
def kernel_with_papermill() -> Iterator["Kernel"]:
    """Starts the kernel first of all, and loads papermill while it boots."""
    from dvkit.reports.kernel import started_kernel

    hidden = [name for name in UNNEEDED_MODULES if name not in sys.modules]
    with started_kernel() as kernel:
        # A module that is None in sys.modules cannot be imported.
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            import papermill  # noqa: F401
        finally:
            for name in hidden:
                del sys.modules[name]
        yield kernel


def echo_report(report: "Report") -> None:
    """Print the problems, the verdict, and last the page's path."""
    from dvkit.views.terminal import COLOURS

    problems = []
    for status in ("error", "fail", "warn"):
        problems += [result for result in report.results if result.status == status]
    for result in problems[:MAX_LISTED]:
        label = click.style(f"{result.status.upper():5}", fg=COLOURS[result.status], bold=True)
        line = _printable(f"{result.name}: {result.message}")
        click.echo(f"{label}  {line}")
    if len(problems) > MAX_LISTED:
        click.echo(f"and {len(problems) - MAX_LISTED:,} more on the page")
    if report.error:
        click.echo(f"Error: {report.error}", err=True)
    click.secho(report.verdict, fg=COLOURS[report.tone], bold=True)
    click.echo(report.page)


def _printable(text: str) -> str:
    """The text without control characters, by which data could steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
