"""`dvkit lint`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from dvkit.cli import options

DEFAULT_SUITE = Path("dvkit.yml")


@click.command("lint")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--suite", type=click.Path(path_type=Path), help="Use its connections; by default dvkit.yml.")
@click.option("--connection", metavar="NAME|URL", help="The database that the SQL runs on.")
@click.option("--offline", is_flag=True, help="Use no database, only the CREATE statements in the files.")
@click.option("--dialect", metavar="NAME", help="Such as postgres or snowflake; by default the connection's.")
@click.option("--strict", is_flag=True, help="Also fail where a rule could not judge.")
@options.output("--json", "json_file", help="Write the findings as JSON; - is standard output.")
@click.pass_context
def command(
    ctx: click.Context,
    paths: tuple[Path, ...],
    suite: Path | None,
    connection: str | None,
    offline: bool,
    dialect: str | None,
    strict: bool,
    json_file: str | None,
) -> None:
    """Review ETL SQL for lines that lose or repeat rows.

    PATHS are SQL files or folders; by default the suite's folder, or else the current one.
    """
    from dvkit.atomic_files import write_file
    from dvkit.lint import review

    # The other commands take the suite as their argument, so it is welcome there too.
    suite = suite or next((path for path in paths if path.suffix in (".yml", ".yaml")), None)
    if offline and (suite or connection):
        raise click.UsageError("--offline goes with neither a suite nor a connection.")
    needs_suite = not connection or connection.isidentifier()  # A URL or a file needs no suite to look it up.
    if not suite and not offline and needs_suite and DEFAULT_SUITE.exists():
        suite = DEFAULT_SUITE
    default_folder = suite.parent if suite else Path()
    scripts = [path for path in paths if path != suite] or [default_folder]
    result = review(scripts, connection=connection, suite=suite, dialect=dialect)

    json_to_stdout = json_file == "-"
    click.echo(repr(result), err=json_to_stdout)
    if result.findings and not result.exit_status(strict):
        click.echo("What was not judged has not passed; --strict fails on it.", err=json_to_stdout)
    as_json = json.dumps(asdict(result), default=str, indent=1)
    if json_to_stdout:
        click.echo(as_json)
    elif json_file:
        write_file(Path(json_file), as_json + "\n")
    ctx.exit(result.exit_status(strict))
