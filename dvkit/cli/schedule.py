"""`dvkit schedule`."""

import logging
import signal
from pathlib import Path

import click

from dvkit.cli.main import COULD_NOT_RUN


@click.command("schedule")
@click.argument("suites", metavar="[SUITE]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--once", is_flag=True, help="Do what is due or was missed, and exit.")
@click.pass_context
def command(ctx: click.Context, suites: tuple[Path, ...], once: bool) -> None:
    """Make and send each suite's report on its schedule, until stopped."""
    from dvkit.reports.schedule.scheduler import Scheduler
    from dvkit.reports.schedule.state import log

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    scheduler = Scheduler(suites or [Path("dvkit.yml")])
    for number in signal.Signals:
        is_hangup = number.name == "SIGHUP" and signal.getsignal(number) != signal.SIG_IGN
        if number in (signal.SIGTERM, signal.SIGINT) or is_hangup:
            signal.signal(number, lambda *_: scheduler.stop.set())
    ctx.exit(0 if scheduler.serve(once) else COULD_NOT_RUN)
