"""`dvkit lineage`."""

from pathlib import Path

import click

from dvkit.cli import options
from dvkit.cli.main import COULD_NOT_RUN


@click.command("lineage")
@options.suite
@options.date
@click.option("--downstream-of", metavar="TABLE", help="List the tables into which this one's rows flow.")
@click.option("--around", metavar="TABLE", help="Keep only what leads to this table or follows from it.")
@options.output("--html", help="Write the diagram as a page; - is standard output.")
@options.output("--mermaid", help="Write it as Mermaid.")
@options.output("--graphml", help="Write it as GraphML.")
@click.option(
    "--status/--no-status", default=True, help="Run the checks to colour a diagram, as is the default."
)
@click.pass_context
def command(
    ctx: click.Context,
    /,
    suite: Path,
    date: str | None,
    downstream_of: str | None,
    around: str | None,
    status: bool,
    **files: str | None,
) -> None:
    """Show which table feeds which, and what no check covers."""
    from dvkit.atomic_files import write_file
    from dvkit.runs.suite import Suite

    outputs = {kind: target for kind, target in files.items() if target}
    diagram_to_stdout = "-" in outputs.values()
    loaded = Suite.load(suite)
    run = loaded.run(date) if outputs and status and loaded.checks else None
    lineage = loaded.lineage(run)
    if around:
        lineage = lineage.around(around)

    if downstream_of:
        reached = lineage.downstream(downstream_of)
        if reached:
            click.echo("\n".join(reached), err=diagram_to_stdout)
        else:
            click.echo(f"Nothing is downstream of {downstream_of}.", err=True)
        referring = lineage.referring_to(downstream_of)
        if referring:
            click.echo(f"These only refer to it: {', '.join(referring)}", err=True)
        lineage = lineage.only([lineage.find(downstream_of), *reached])
    elif not outputs:
        click.echo(f"{lineage}\n\n{lineage.coverage()}")

    exporters = {"html": lineage.to_html, "mermaid": lineage.to_mermaid, "graphml": lineage.to_graphml}
    for kind, target in outputs.items():
        text = exporters[kind]()
        if target == "-":
            click.echo(text.encode())
        else:
            write_file(Path(target), text)
            click.echo(f"Wrote {target}", err=diagram_to_stdout)
    for problem in lineage.problems:
        click.echo(f"Links may be missing. {problem}", err=True)
    ctx.exit(COULD_NOT_RUN if lineage.problems else 0)
