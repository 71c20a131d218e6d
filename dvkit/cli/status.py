"""`dvkit status`."""

from pathlib import Path

import click


@click.command("status")
@click.argument("suites", metavar="[SUITE]...", type=click.Path(path_type=Path), nargs=-1)
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The folder of the reports.")
def command(suites: tuple[Path, ...], out: Path | None) -> None:
    """Write the status page, index.html, beside the reports, and print its path."""
    from dvkit.reports.status import refresh_status
    from dvkit.runs.suite import Suite

    loaded = [Suite.load(path) for path in suites or ["dvkit.yml"]]
    for page in dict.fromkeys(refresh_status(suite, out) for suite in loaded):
        click.echo(page)
