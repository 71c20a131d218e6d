"""`dvkit new`."""

import click


@click.command("new")
@click.argument("name")
@click.option(
    "--from", "template", metavar="TEMPLATE", default="suite", help="A template's name or a notebook's path."
)
def command(name: str, template: str) -> None:
    """Start a report template of your own, as NAME.ipynb.

    Where templates/ holds your own copy of the template, as after dvkit lab, that copy is taken.
    """
    from dvkit.views.explorer.starters import start_template

    path, report_command = start_template(name, template)
    click.echo(f"Wrote {path}. Edit it in dvkit lab, and run it with:")
    click.echo(f"  {report_command}")
