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
@click.option(
    "--period",
    "unit",
    type=click.Choice(["week", "month", "quarter", "year"]),
    help="Check each whole period that ends in the range, instead of each day.",
)
@options.select
@options.tag
@click.pass_context
def command(
    ctx: click.Context,
    suite: Path,
    first: str,
    last: str,
    unit: str | None,
    names: tuple[str, ...],
    tags: tuple[str, ...],
) -> None:
    """Check a range of past dates, and keep the results in history."""
    from dvkit import formatting
    from dvkit.errors import DvkitError
    from dvkit.runs.backfill import backfill, left_out
    from dvkit.runs.suite import Suite

    chosen = Suite.load(suite).select(names, tags)
    runs = backfill(chosen, first, last, unit)
    skipped = [check.title for check in left_out(chosen)]
    if skipped:
        click.echo(f"Left out, since only their present can be seen: {formatting.listed(skipped)}.")
    exit_status = 0
    for run in runs:
        errors = [result for result in run if result.status == "error"]
        click.echo(f"{run.verdict} {errors[0]!r}" if errors else run.verdict)
        if errors and errors[-1].kind == "history":
            raise DvkitError(f"The backfill stopped at {run.date}. {errors[-1].message}.")
        exit_status = max(exit_status, run.exit_status())
    ctx.exit(exit_status)
