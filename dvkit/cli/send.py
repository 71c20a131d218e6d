"""`dvkit send`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from dvkit.cli import options
from dvkit.cli.main import COULD_NOT_RUN

if TYPE_CHECKING:
    from dvkit.reports.notify.delivery import DeliveryResult


@click.command("send")
@options.suite
@click.option("--date", metavar="YYYY-MM-DD", help="The day of the report; by default the latest.")
@click.option("--period", metavar="PERIOD", help="The period of the report, if it was made with --period.")
@click.option(
    "--report", "file", type=click.Path(path_type=Path), help="The page of a report, in place of --date."
)
@click.option(
    "--again", is_flag=True, help="Mail everyone, also those who have the report or are not due it."
)
@click.option("--dry-run", is_flag=True, help="Write each mail as an .eml file, and contact nobody.")
@click.pass_context
def command(
    ctx: click.Context,
    suite: Path,
    date: str | None,
    period: str | None,
    file: Path | None,
    again: bool,
    dry_run: bool,
) -> None:
    """Send a saved report to those who lack it, without running the checks again."""
    from dvkit.errors import DvkitError
    from dvkit.notify import deliver
    from dvkit.reports import Report
    from dvkit.reports.notify.delivery import require_channels
    from dvkit.runs.suite import Suite

    if file and (date or period):
        raise click.UsageError("Give --report without --date and --period.")
    loaded = Suite.load(suite)
    require_channels(loaded)
    if file:
        report = Report.load(file)
    else:
        day = loaded.scope(date).date if date else None
        report = Report.latest(loaded.for_period(period, date), day)
    if report.suite != loaded.name:
        raise DvkitError(f"That is a report of {report.suite}, not of {loaded.name}. Name its own suite.")
    delivery = deliver(loaded, report, dry_run=dry_run, again=again)
    echo_delivery(delivery)
    ctx.exit(COULD_NOT_RUN if delivery.problems else 0)


def echo_delivery(delivery: "DeliveryResult") -> None:
    for line in delivery.done:
        click.echo(line)
    for line in delivery.problems:
        click.echo(f"Error: {line}", err=True)
