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

GRACE_SECONDS = 20
"""How long the command has to cancel its queries after a signal."""


class _TerminationHandler:
    """Makes SIGTERM and SIGHUP act as Ctrl-C does, so that queries are cancelled and files cleared away."""

    def __init__(self, interruption: type[KeyboardInterrupt]) -> None:
        self._interruption = interruption
        self._received: int | None = None
        for number in signal.Signals:
            # Under nohup, SIGHUP is ignored and must stay so.
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, self._handle)

    def _handle(self, number: int, frame: object) -> None:
        # `timeout` sends its signal twice, and the second must not cut the cancelling short.
        if self._received:
            return
        self._received = number
        last_resort = threading.Timer(GRACE_SECONDS, os._exit, [128 + number])
        last_resort.daemon = True
        last_resort.start()
        raise self._interruption

    def finish(self) -> None:
        """If a signal came, end by that signal, as its sender expects."""
        if self._received:
            atexit._run_exitfuncs()
            signal.signal(self._received, signal.SIG_DFL)
            signal.raise_signal(self._received)


def main() -> None:
    # Imports make many objects and little garbage; collecting seldom saves a tenth of a short run.
    gc.set_threshold(500_000, 20, 100)
    # SQLAlchemy says this of columns such as MariaDB's INET6, when dvkit only asks for a table's keys.
    warnings.filterwarnings("ignore", "Did not recognize type")
    _prepare_output_streams()
    from dvkit.cli.main import Terminated, cli

    termination = _TerminationHandler(Terminated)
    try:
        cli(prog_name="dvkit")
    except SystemExit as end:
        termination.finish()
        if not isinstance(end.code, int) or _has_threads_to_wait_for():
            raise
        _exit_at_once(end.code)


def _prepare_output_streams() -> None:
    """Printing must not fail where a stream is closed, or its encoding lacks a character."""
    sys.stdout = sys.stdout or io.StringIO()
    sys.stderr = sys.stderr or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _has_threads_to_wait_for() -> bool:
    others = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
    return any(not thread.daemon for thread in others)


def _exit_at_once(status: int) -> None:
    """Exit without freeing every object of the libraries, which would add a tenth to a short run."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(BrokenPipeError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
