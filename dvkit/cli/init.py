"""`dvkit init`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from dvkit.suggest.sources import Sources


@click.command("init")
@click.argument("targets", metavar="CONNECTION...", nargs=-1, required=True)
@click.option("--out", metavar="FILE", default="dvkit.yml", help="The suite to write; - is standard output.")
@click.option("--schema", "schemas", metavar="NAME", multiple=True, help="Only the tables of this schema.")
@click.option(
    "--table", "tables", metavar="NAME", multiple=True, help="Only the tables of this name or pattern."
)
@click.option("--date", metavar="YYYY-MM-DD", help="The last day that is fully loaded; by default yesterday.")
@click.option("--timezone", metavar="ZONE", default="UTC", help="Where days begin, such as Europe/Berlin.")
@click.option("--holidays", metavar="CODE", help="The country or region whose holidays count, such as DE-BY.")
@click.option(
    "--etl",
    metavar="PATH",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="SQL files, a folder of them, or dbt's manifest.json, to tell which table feeds which.",
)
def command(
    *,
    targets: tuple[str, ...],
    out: str,
    schemas: tuple[str, ...],
    tables: tuple[str, ...],
    date: str | None,
    timezone: str,
    holidays: str | None,
    etl: tuple[Path, ...],
) -> None:
    """Study databases or files, and write a short suite for them.

    CONNECTION is a database URL, a SQLite or DuckDB file, a folder, or data files. Nothing is overwritten.
    """
    from dvkit import formatting
    from dvkit.redaction import redact
    from dvkit.runs.suite import Suite
    from dvkit.runs.suite_file.writing import new_suite_path, write_new
    from dvkit.suggest.sources import Sources
    from dvkit.suggest.suite import draft_suite
    from dvkit.views.terminal import progress_bar

    path = Path(out) if out == "-" else new_suite_path(out)
    scope = Suite(timezone=timezone, holidays=holidays, causes=False).scope(date)
    sources = Sources(path.parent, schemas)
    for target in dict.fromkeys(targets):
        sources.add(target)
    sources.only(tables)
    flows = [flow for each in etl for flow in _flows(each, sources)]
    with progress_bar() as progress:
        draft = draft_suite(sources, scope, flows, progress)

    notes = list(draft.notes())
    if out == "-":
        click.echo(draft.text().encode(), nl=False)
    else:
        write_new(path, draft.text())
        covered = formatting.counted(len(draft.by_table()), "table")
        next_command = ["dvkit", "check", str(path)]
        if date:
            next_command += ["--date", date]
        notes.append(f"Wrote the checks of {covered} to {path}. Next: {shlex.join(next_command)}")
    click.echo(redact("\n".join(notes)), err=out == "-")


def _flows(path: Path, sources: "Sources") -> list[tuple[str, str]]:
    """Each table that the ETL reads, paired with one that it fills from it."""
    from dvkit.dbt import DbtManifest
    from dvkit.errors import DvkitError
    from dvkit.lineage.statements import flows
    from dvkit.lint.scripts import parse_script, read_script, sql_files

    found = []
    if path.suffix == ".json" or (path / "dbt_project.yml").exists():
        manifest = DbtManifest(path)
        stored = {name: manifest.spelling(key) for key, name in manifest.names.items()}
        for key in manifest.names:
            found += [(stored[name], manifest.spelling(key)) for name in manifest.inputs(key)]
    else:
        dialects = {each.table.connection.sqlglot for each in sources.tables if each.table.connection}
        for file in sql_files([path]):
            scripts = [parse_script(read_script(file), dialect) for dialect in dialects or [None]]
            script = min(scripts, key=lambda each: len(each.errors))
            for read, written in flows(script, lambda name, _: name):
                found += [(name, written) for name in read]
    if not found:
        raise DvkitError(f"--etl found nothing in {path} that fills one table from another.")
    return found
