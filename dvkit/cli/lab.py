"""`dvkit lab`."""

from pathlib import Path
from typing import Any

import click

# JupyterLab would otherwise ask the internet for news, updates and extensions.
PRIVATE = [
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

    from dvkit.demo import build
    from dvkit.views.explorer.starters import WALKTHROUGHS, furnish

    click.echo(f"Getting the walkthroughs ready in {folder / WALKTHROUGHS}", err=True)
    new = furnish(folder, build(folder / WALKTHROUGHS / "demo"))
    first = next((path for path in new if path.match(f"{WALKTHROUGHS}/1_*")), None)
    chosen = {
        f"--port={port}": port,
        "--no-browser": no_browser,
        "--allow-root": allow_root,
        f"--LabApp.default_url=/lab/tree/{WALKTHROUGHS}/{first and first.name}": first,
    }
    flags = [flag for flag, wanted in chosen.items() if wanted]
    arguments = [f"--ServerApp.root_dir={folder.absolute()}", *PRIVATE, *flags]
    LabApp.initialize_server(arguments, tornado_settings={"page_config_hook": _without_news}).start()


def _without_news(handler: object, page: dict[str, Any]) -> dict[str, Any]:
    """With the news turned off, JupyterLab would still ask whether to fetch it."""
    disabled = [*page.get("disabledExtensions", ()), "@jupyterlab/apputils-extension:announcements"]
    return page | {"disabledExtensions": disabled}
