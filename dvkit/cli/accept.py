"""`dvkit accept`."""

from pathlib import Path

import click

from dvkit.cli import options


@click.command("accept")
@click.argument("name")
@options.suite
@click.option("--date", metavar="YYYY-MM-DD", help="The day to accept; by default the last one flagged.")
@click.option("--period", metavar="PERIOD", help="The period to accept, if it was checked with --period.")
def command(name: str, suite: Path, date: str | None, period: str | None) -> None:
    """Take a changed schema, or a flagged day, as right.

    NAME is a check's name or id, or a pattern.
    """
    from dvkit.runs.suite import Suite

    loaded = Suite.load(suite).for_period(period, date)
    day = loaded.scope().date if period else date
    for line in loaded.past().accept(name, day):
        click.echo(line)
