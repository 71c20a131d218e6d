"""`dvkit check`."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import click

from dvkit.cli import options


@click.command("check")
@options.suite
@options.date
@options.until
@options.period
@options.select
@options.tag
@click.option(
    "--downstream-of", metavar="TABLE", multiple=True, help="Only the checks that a change to it can affect."
)
@options.strict
@options.output("--json", "json_file", help="Write the results as JSON; - is standard output.")
@options.output("--junit", "junit_file", help="Write the results as JUnit XML.")
@click.option("--record/--no-record", default=True, help="Keep the run in history, as is the default.")
@options.refresh
@click.option("--plan", is_flag=True, help="List the statements and the days that they read, and run none.")
@click.pass_context
def command(
    ctx: click.Context,
    suite: Path,
    date: str | None,
    until: str | None,
    period: str | None,
    names: tuple[str, ...],
    tags: tuple[str, ...],
    downstream_of: tuple[str, ...],
    strict: bool,
    json_file: str | None,
    junit_file: str | None,
    record: bool,
    refresh: bool,
    plan: bool,
) -> None:
    """Run a suite's checks, without a notebook."""
    from dvkit.runs.formats import json_pieces
    from dvkit.runs.suite import Suite
    from dvkit.views.terminal import progress_bar, show

    if json_file == junit_file == "-":
        raise click.UsageError("Only one of --json and --junit can go to standard output.")
    if plan and (json_file or junit_file):
        raise click.UsageError("--plan gives no results, so it does not go with --json or --junit.")
    chosen = Suite.load(suite).select(names, tags)
    if downstream_of:
        chosen = chosen.downstream_of(downstream_of)
    if plan:
        from dvkit.runs.dry_run import plan_of

        if period is not None:
            chosen = chosen.for_period(period, date)
            date = None
        planned = plan_of(chosen, date, until, uses_stored_figures=record and not refresh)
        click.echo("\n".join(planned.lines()))
        ctx.exit(2 if planned.errors else 0)
    with progress_bar() as progress:
        run = chosen.run(
            date, until=until, period=period, record=record, refresh=refresh or None, progress=progress
        )
    # If the pipe was closed, as by `head`, the files are still written and the exit status is still right.
    with suppress(BrokenPipeError):
        show(run, to_stderr="-" in (json_file, junit_file))
    if json_file:
        _write_output(json_file, json_pieces(run.to_dict()))
    if junit_file:
        _write_output(junit_file, [run.to_junit(strict)])
    ctx.exit(run.exit_status(strict))


def _write_output(target: str, pieces: Iterable[str]) -> None:
    """Write the text and a line break to the file or, for `-`, to standard output in UTF-8."""
    from dvkit.atomic_files import write_file

    whole = chain(pieces, ["\n"])
    if target == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(map(str.encode, whole))
        sys.stdout.flush()
    else:
        write_file(Path(target), whole)
