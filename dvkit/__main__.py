"""The entry point of `dvkit` and `python -m dvkit`. Only here may the interpreter be altered."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import warnings
from contextlib import suppress

SECONDS_TO_END = 20


class _Termination:
    """Makes SIGTERM and SIGHUP act as Ctrl-C does, so that queries are cancelled and files cleared away."""

    def __init__(self, interruption: type[KeyboardInterrupt]) -> None:
        self._interruption = interruption
        self._number: int | None = None
        for number in signal.Signals:
            # Under nohup, SIGHUP is ignored and must stay so.
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, self._begin)

    def _begin(self, number: int, frame: object) -> None:
        # `timeout` sends its signal twice, and the second must not cut the cancelling short.
        if self._number:
            return
        self._number = number
        last_resort = threading.Timer(SECONDS_TO_END, os._exit, [128 + number])
        last_resort.daemon = True
        last_resort.start()
        raise self._interruption

    def finish(self) -> None:
        """If a signal came, die of it, as its sender expects."""
        if self._number:
            atexit._run_exitfuncs()
            signal.signal(self._number, signal.SIG_DFL)
            signal.raise_signal(self._number)


def main() -> None:
    # Imports make many objects and little garbage; collecting seldom saves a tenth of a short run.
    gc.set_threshold(100_000, 20, 100)
    # SQLAlchemy says this of columns such as MariaDB's INET6, when dvkit only asks for a table's keys.
    warnings.filterwarnings("ignore", "Did not recognize type")
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    from dvkit.cli.main import Terminated, cli

    termination = _Termination(Terminated)
    try:
        cli(prog_name="dvkit")
    except SystemExit as end:
        termination.finish()
        if not isinstance(end.code, int) or any(not t.daemon for t in threading.enumerate()[1:]):
            raise
        # Freeing every object of the libraries, one by one, would add a tenth to a short run.
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(BrokenPipeError):
                stream.flush()
        os._exit(end.code)


if __name__ == "__main__":
    main()
