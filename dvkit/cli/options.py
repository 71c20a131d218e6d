"""The arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
INPUT_SUFFIXES = {
    *(".yml", ".yaml", ".sql", ".ipynb", ".csv", ".tsv", ".xlsx", ".xls", ".parquet"),
    *(".db", ".duckdb", ".ddb", ".sqlite", ".sqlite3"),
}

suite = click.argument("suite", type=click.Path(path_type=Path), default="dvkit.yml")
date = click.option(
    "--date",
    metavar="YYYY-MM-DD",
    help="The day to check; by default yesterday. A period means its last day.",
)
period = click.option(
    "--period",
    metavar="PERIOD",
    help="Replaces every dated window: 2026-W10, 2026-02, 2026-Q1, 2026, 2026-02-01..2026-02-15, "
    "or week, month, quarter or year for the last whole one.",
)
until = click.option(
    "--until", metavar="TIME", help="Where windows of hours end; by default the last full hour."
)
select = click.option(
    "--select", "names", metavar="NAME", multiple=True, help="Only the checks of this name or pattern."
)
tag = click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only the checks with this tag.")
refresh = click.option(
    "--refresh", is_flag=True, help="Read all the past again, instead of using the stored daily figures."
)
strict = click.option("--strict", is_flag=True, help="Also fail on warn, pending and skip.")


def _refuse_input_file(ctx: click.Context, option: click.Parameter, target: str | None) -> str | None:
    """Refuse to overwrite what looks like a suite or data, since `--json other.yml` is an easy slip."""
    if target and Path(target).suffix.lower() in INPUT_SUFFIXES and Path(target).is_file():
        raise click.BadParameter(f"it would replace {target}. Give the results a file of their own.")
    return target


def output(*names: str, help: str) -> Callable[[Command], Command]:
    """An option that names a file to write."""
    return click.option(*names, metavar="FILE", callback=_refuse_input_file, help=help)
