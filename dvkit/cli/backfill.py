"""`dvkit backfill`."""

from pathlib import Path

import click

from dvkit.cli import options


@click.command("backfill")
@options.suite
@click.option("--from", "first", metavar="YYYY-MM-DD", required=True, help="The first day.")
@click.option(
    "--to", "last", metavar="YYYY-MM-DD", default="yesterday", help="The last; by default yesterday."
)
@options.select
@options.tag
@click.pass_context
def command(
    ctx: click.Context, suite: Path, first: str, last: str, names: tuple[str, ...], tags: tuple[str, ...]
) -> None:
    """Check a range of past dates, and keep the results in history."""
    from dvkit import formatting
    from dvkit.errors import DvkitError
    from dvkit.runs.backfill import backfill, left_out
    from dvkit.runs.suite import Suite

    chosen, worst = Suite.load(suite).select(names, tags), 0
    runs = backfill(chosen, first, last)
    if present := [check.title for check in left_out(chosen)]:
        click.echo(f"Left out, since only their present can be seen: {formatting.listed(present)}.")
    for run in runs:
        errors = [result for result in run if result.status == "error"]
        click.echo(" ".join([run.verdict, *map(repr, errors[:1])]))
        if errors and errors[-1].kind == "history":
            raise DvkitError(f"The backfill stopped at {run.date}. {errors[-1].message}.")
        worst = max(worst, run.exit_status())
    ctx.exit(worst)
