"""`dvkit init`."""

import shlex
from pathlib import Path

import click


@click.command("init")
@click.argument("targets", metavar="CONNECTION...", nargs=-1, required=True)
@click.option("--out", metavar="FILE", default="dvkit.yml", help="The suite to write; - is standard output.")
@click.option("--schema", "schemas", metavar="NAME", multiple=True, help="Only the tables of this schema.")
@click.option(
    "--table", "tables", metavar="NAME", multiple=True, help="Only the tables of this name or pattern."
)
@click.option("--date", metavar="YYYY-MM-DD", help="The last day that is fully loaded; by default yesterday.")
def command(
    targets: tuple[str, ...], out: str, schemas: tuple[str, ...], tables: tuple[str, ...], date: str | None
) -> None:
    """Profile a database or files, and write a suite worth keeping.

    CONNECTION is a database URL, a SQLite or DuckDB file, a folder, or data files. Nothing is overwritten.
    """
    from dvkit import formatting
    from dvkit.redaction import redact
    from dvkit.runs.suite_file.writing import new_suite_path, write_new
    from dvkit.suggest.sources import Sources
    from dvkit.suggest.suite import draft_suite
    from dvkit.views.terminal import progress_bar

    path = Path(out) if out == "-" else new_suite_path(out)
    sources = Sources(path.parent, schemas)
    for target in dict.fromkeys(targets):
        sources.add(target)
    sources.only(tables)
    with progress_bar() as progress:
        draft = draft_suite(sources, date, progress)

    told = [f"Not checked: {name}. {why}" for name, why in draft.left_out.items()]
    told += [f"Already in the data: {fault.rstrip('.')}." for fault in draft.faults]
    if draft.faults:
        told.append(
            "Look into that now. The suite accepts what was already there, so dvkit check will pass "
            f"for {draft.day} although the data is not sound."
        )
    if not any(survey.rhythm for survey in draft.by_table()):
        told.append(
            f"No table was being loaded up to {draft.day}, so no check would notice a missing day. "
            "For older data, give its last full day with --date."
        )
    told += sources.about_secrets()
    if out == "-":
        click.echo(draft.text().encode(), nl=False)
    else:
        write_new(path, draft.text())
        covered = formatting.counted(len(draft.by_table()), "table")
        again = shlex.join(["dvkit", "check", str(path), *(["--date", date] if date else [])])
        told.append(f"Wrote the checks of {covered} to {path}. Next: {again}")
    click.echo(redact("\n".join(told)), err=out == "-")
