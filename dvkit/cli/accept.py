"""`dvkit accept`."""

from pathlib import Path

import click

from dvkit.cli import options


@click.command("accept")
@click.argument("name")
@options.suite
@click.option("--date", metavar="YYYY-MM-DD", help="The day to accept; by default the last one flagged.")
def command(name: str, suite: Path, date: str | None) -> None:
    """Take a changed schema, or a flagged day, as right.

    NAME is a check's name or id, or a pattern.
    """
    from dvkit.runs.suite import Suite

    for line in Suite.load(suite).past().accept(name, date):
        click.echo(line)
