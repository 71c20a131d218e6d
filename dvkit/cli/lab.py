"""`dvkit lab`."""

from pathlib import Path
from typing import Any

import click

# JupyterLab would otherwise ask the internet for news, updates and extensions.
PRIVACY_ARGUMENTS = [
    "--ServerApp.ip=127.0.0.1",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@click.command("lab")
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--port", type=click.IntRange(1, 65535), help="By default 8888, or the next that is free.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--allow-root", is_flag=True, help="Run as root, as in a container.")
def command(folder: Path, port: int | None, no_browser: bool, allow_root: bool) -> None:
    """Start JupyterLab in DIR, with the walkthroughs, the templates and the demo's data.

    They go into DIR/walkthroughs and DIR/templates. No file of yours is overwritten.
    """
    from jupyterlab.labapp import LabApp

    from dvkit.demo import build, vault
    from dvkit.views.explorer.starters import WALKTHROUGHS, furnish

    click.echo(f"Getting the walkthroughs ready in {folder / WALKTHROUGHS}", err=True)
    demos = {
        "shop": build(folder / WALKTHROUGHS / "demo"),
        "vault": vault.build(folder / WALKTHROUGHS / "vault"),
    }
    new = furnish(folder, demos)
    arguments = [f"--ServerApp.root_dir={folder.absolute()}", *PRIVACY_ARGUMENTS]
    if port:
        arguments.append(f"--port={port}")
    if no_browser:
        arguments.append("--no-browser")
    if allow_root:
        arguments.append("--allow-root")
    # Only at the first start, when it is new, does JupyterLab open the first walkthrough.
    first = next((path for path in new if path.match(f"{WALKTHROUGHS}/1_*")), None)
    if first:
        arguments.append(f"--LabApp.default_url=/lab/tree/{WALKTHROUGHS}/{first.name}")
    LabApp.initialize_server(arguments, tornado_settings={"page_config_hook": _without_news}).start()


def _without_news(handler: object, page: dict[str, Any]) -> dict[str, Any]:
    """With the news turned off, JupyterLab would still ask whether to fetch it."""
    disabled = [*page.get("disabledExtensions", ()), "@jupyterlab/apputils-extension:announcements"]
    return page | {"disabledExtensions": disabled}
