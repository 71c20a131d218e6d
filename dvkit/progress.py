"""A progress bar for terminals and notebooks, which appears only when the work takes a while."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, Timer
from typing import Any

SECONDS_BEFORE_SHOWN = 1.5
_bar_lock = Lock()

Advance = Callable[..., None]
"""Takes a new `description`, `completed` or `total`."""


@contextmanager
def delayed_bar(description: str, total: int | None = None) -> Iterator[Advance]:
    """Yields a function that updates the bar. Only one bar shows at a time."""
    state: dict[str, Any] = {"description": description, "completed": 0, "total": total}
    bars: list[Any] = []

    def show() -> None:
        if _bar_lock.acquire(blocking=False):
            from rich.console import Console
            from rich.progress import Progress, TimeElapsedColumn

            stack.callback(_bar_lock.release)
            columns = (*Progress.get_default_columns(), TimeElapsedColumn())
            bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
            bars.append((bar, bar.add_task(**state)))

    def update(**changes: Any) -> None:
        state.update(changes)
        for bar, task in bars:
            bar.update(task, **state)

    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield update
        return
    with ExitStack() as stack:
        timer = Timer(SECONDS_BEFORE_SHOWN, show)
        timer.start()
        try:
            yield update
        finally:
            timer.cancel()
            timer.join()
