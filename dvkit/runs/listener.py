"""Lets a host program take part in the runs that other code makes in its process.

A report's kernel is such a host: it records the runs of a template, which needs no code of its own for that.
"""

from datetime import date
from typing import TYPE_CHECKING

from dvkit.runs.run import Run

if TYPE_CHECKING:
    from dvkit.runs.suite import Suite


class RunListener:
    """Called by every `Suite.run`. This default records nothing and changes nothing."""

    refresh: bool | None = None
    """The `refresh` of a run whose caller did not give one."""

    def should_record(self, suite: "Suite", day: date) -> bool:
        """Whether history keeps a run whose caller did not give `record`."""
        return False

    def run_finished(self, suite: "Suite", run: Run) -> Run:
        """Receive the finished run, and return the one that the caller gets."""
        return run


_listener = RunListener()


def current_listener() -> RunListener:
    return _listener


def set_listener(listener: RunListener) -> None:
    """Replace the listener of this process."""
    global _listener
    _listener = listener
