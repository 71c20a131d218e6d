"""Runs `dvkit report` in a process of its own, which can be ended together with its kernel."""

import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from tempfile import TemporaryFile
from threading import Event
from time import monotonic, sleep

import psutil

from dvkit.models import duration_text

GRACE_SECONDS = 5
GLANCE_SECONDS = 0.2
LAST_BYTES = 2000


class Stopped(Exception):
    """The scheduler was told to stop during a run."""


def run_report(
    arguments: Sequence[str], timeout: timedelta, stop: Event, started: Callable[[psutil.Process], None]
) -> str:
    """Waits for the end, and gives what to tell people should there be no report, or raises it."""
    with TemporaryFile() as complaints:
        # In a session of its own, Ctrl-C in the terminal reaches the scheduler alone.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "dvkit", "report", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            start_new_session=True,
        )
        process, deadline = psutil.Process(child.pid), monotonic() + timeout.total_seconds()
        family = {process}
        try:
            started(process)
            while child.poll() is None and monotonic() < deadline and not stop.wait(GLANCE_SECONDS):
                # Noted as they appear: if the child is killed, nothing leads to its kernel any more.
                family |= _descendants(process)
            status = child.poll()
        finally:
            end(family)
            child.wait()
        # A service manager signals the child as well, so its end proves nothing.
        if stop.is_set():
            raise Stopped
        if status is None:
            raise TimeoutError(
                f"The run was ended after {duration_text(timeout)}, the timeout of its schedule. "
                "Look for a query that hangs, or raise the timeout."
            )
        if status < 0:
            return f"The run was killed by signal {-status}, as happens when memory runs out."
        complaints.seek(max(0, complaints.seek(0, 2) - LAST_BYTES))
        said = complaints.read().decode(errors="replace").strip()
        # dvkit's own message may have several lines; of a traceback, the last is enough.
        said = f"\n{said}".partition("\nError: ")[2] or said.rpartition("\n")[2]
        return said or f"The run ended with exit status {status}, and left no report."


def end(processes: set[psutil.Process]) -> None:
    """Asks first, so that running queries are cancelled, and then kills. psutil knows a reused id."""
    family = processes.union(*map(_descendants, processes))
    for send in (_interrupt, psutil.Process.kill):
        for process in family:
            with suppress(psutil.Error):
                send(process)
        deadline = monotonic() + GRACE_SECONDS
        while any(map(is_alive, family)) and monotonic() < deadline:
            sleep(0.02)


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
