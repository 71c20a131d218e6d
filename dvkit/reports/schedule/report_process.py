"""Runs `dvkit report` in a child process, which can be ended together with its kernel."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from tempfile import TemporaryFile
from threading import Event
from time import monotonic, sleep
from typing import IO

import psutil

from dvkit.models import duration_text

GRACE_SECONDS = 5
"""How long a process has to end after each signal."""
POLL_SECONDS = 0.2
EXIT_POLL_SECONDS = 0.02
MAX_STDERR_BYTES = 2000


class SchedulerStoppedError(Exception):
    """The scheduler was told to stop during a run."""


def run_report(
    arguments: Sequence[str], timeout: timedelta, stop: Event, on_start: Callable[[psutil.Process], None]
) -> str:
    """Run the command to its end, and return the reason to give if it turns out to have left no report.

    Raises `TimeoutError` after `timeout`, and `SchedulerStoppedError` if `stop` is set.
    """
    with TemporaryFile() as stderr:
        # In a session of its own, Ctrl-C in the terminal reaches the scheduler alone.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "dvkit", "report", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,
        )
        status = _supervise(child, timeout, stop, on_start)
        # A service manager signals the child as well, so its exit status says nothing then.
        if stop.is_set():
            raise SchedulerStoppedError
        if status is None:
            raise TimeoutError(
                f"The run was ended after {duration_text(timeout)}, the timeout of its schedule. "
                "Look for a query that hangs, or raise the timeout."
            )
        if status < 0:
            return f"The run was killed by signal {-status}, as happens when memory runs out."
        return _last_error(stderr) or f"The run ended with exit status {status}, and left no report."


def _supervise(
    child: "subprocess.Popen[bytes]",
    timeout: timedelta,
    stop: Event,
    on_start: Callable[[psutil.Process], None],
) -> int | None:
    """Wait for the child, and then end all that is left of it. Returns None if it had to be ended."""
    process = psutil.Process(child.pid)
    processes = {process}
    deadline = monotonic() + timeout.total_seconds()
    try:
        on_start(process)
        while child.poll() is None and monotonic() < deadline and not stop.wait(POLL_SECONDS):
            # Collected as they appear: once the child is killed, nothing leads to its kernel.
            processes |= _descendants(process)
        return child.poll()
    finally:
        end_processes(processes)
        child.wait()


def _last_error(stderr: IO[bytes]) -> str:
    """dvkit's own error message, which may have several lines, or else the last line, as of a traceback."""
    size = stderr.seek(0, os.SEEK_END)
    stderr.seek(max(0, size - MAX_STDERR_BYTES))
    text = stderr.read().decode(errors="replace").strip()
    own_message = f"\n{text}".partition("\nError: ")[2]
    return own_message or text.rpartition("\n")[2]


def end_processes(processes: set[psutil.Process]) -> None:
    """Interrupt the processes and their descendants, so that queries are cancelled, and then kill them.

    psutil does not signal a process that has merely been given the id of one that ended.
    """
    tree = processes.union(*map(_descendants, processes))
    for send_signal in (_interrupt, psutil.Process.kill):
        for process in tree:
            with suppress(psutil.Error):
                send_signal(process)
        deadline = monotonic() + GRACE_SECONDS
        while any(map(is_alive, tree)) and monotonic() < deadline:
            sleep(EXIT_POLL_SECONDS)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _interrupt(process: psutil.Process) -> None:
    process.send_signal(signal.SIGINT if psutil.POSIX else signal.SIGTERM)


def _descendants(process: psutil.Process) -> set[psutil.Process]:
    with suppress(psutil.Error):
        return set(process.children(recursive=True))
    return set()
