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
    for number in _stop_signals():
        signal.signal(number, lambda *_: scheduler.stop.set())
    succeeded = scheduler.serve(once)
    ctx.exit(0 if succeeded else COULD_NOT_RUN)


def _stop_signals() -> list[signal.Signals]:
    signals = [signal.SIGINT, signal.SIGTERM]
    # Windows has no SIGHUP, and under nohup it is ignored and must stay so.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    return signals
