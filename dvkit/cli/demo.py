"""`dvkit demo`."""

from pathlib import Path

import click

from dvkit.cli.main import COULD_NOT_RUN
from dvkit.cli.report import echo_report, kernel_with_papermill


@click.command("demo")
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), required=False)
@click.option("--vault", is_flag=True, help="Build a sample Data Vault instead.")
@click.pass_context
def command(ctx: click.Context, folder: Path | None, vault: bool) -> None:
    """Build a sample shop with planted faults, and report on it.

    DIR is dvkit-demo by default, or dvkit-vault. Nothing that you put or changed there is overwritten.
    """
    with kernel_with_papermill() as kernel:
        from dvkit.demo import build
        from dvkit.demo.vault import build as build_vault
        from dvkit.reports.reporting import make_report, try_refresh_status
        from dvkit.runs.suite import Suite

        if vault:
            path = build_vault(folder or Path("dvkit-vault"))
            template = "data_vault"
        else:
            path = build(folder or Path("dvkit-demo"))
            template = "suite"
        click.echo(f"The sample is ready, with faults planted in its last day. Its checks are in {path}.\n")
        suite = Suite.load(path)
        report = make_report(kernel, suite, template=template)
    try_refresh_status(suite)
    echo_report(report)
    ctx.exit(COULD_NOT_RUN if report.status == "error" else 0)
