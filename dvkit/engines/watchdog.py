"""Ends a wait for a database: first by asking the server, and then by cutting the link to it.

Where the driver allows neither, `Watchdog.wait_for` leaves the work behind in a thread.
"""

import socket
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from threading import Lock, Thread, Timer
from typing import Any, Self, TypeVar

T = TypeVar("T")

GRACE_SECONDS = 2
"""How long a server has to act on an interruption."""


class Watchdog:
    """Stops the work on a driver's connection when `seconds` have passed, or when `stop` is called.

    Its threads are daemons, since the request to interrupt may hang on the same silent link.
    """

    def __init__(
        self, connection: Any, seconds: float | None, interrupt: Callable[[Any], object] | None = None
    ) -> None:
        self.was_stopped = False
        self.timed_out = False
        self._connection = connection
        self._seconds = seconds
        self._interrupt = interrupt
        self._lock = Lock()
        self._is_over = False
        self._timer: Timer | None = None
        self._request: Thread | None = None
        self._given_up: Future[Any] = Future()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            # The driver has stopped waiting, but the server does not know that.
            self.stop()
        self.end()

    def start(self) -> None:
        """Count the seconds from now, also if they were already being counted."""
        with self._lock:
            if self._seconds and not self.was_stopped:
                self._set_timer(self._seconds, self._time_out)

    def stop(self) -> None:
        """Returns at once. A further call asks again, in case the statement had not yet begun."""
        with self._lock:
            if self._is_over:
                return
            if not self.was_stopped:
                self.was_stopped = True
                self._set_timer(GRACE_SECONDS if self._interrupt else 0, self._cut)
            if not (self._request and self._request.is_alive()):
                self._request = Thread(target=self._ask, daemon=True)
                self._request.start()

    def end(self) -> None:
        with self._lock:
            self._is_over = True
            if self._timer:
                self._timer.cancel()
        # The request must be out before the process ends, or the connection gets another statement.
        if self._request:
            self._request.join(GRACE_SECONDS)

    def wait_for(self, work: Callable[[], T]) -> T:
        """The result of the work, or `TimeoutError` if it goes on although it was stopped."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        if not self._given_up.done():
            Thread(target=run, daemon=True).start()
            wait([outcome, self._given_up], return_when=FIRST_COMPLETED)
        return outcome.result(timeout=0)

    def _set_timer(self, seconds: float, action: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = Timer(seconds, action)
        self._timer.daemon = True
        self._timer.start()

    def _time_out(self) -> None:
        self.timed_out = True
        self.stop()

    def _ask(self) -> None:
        if self._interrupt:
            with suppress(Exception):  # Drivers share no base class for their errors.
                self._interrupt(self._connection)

    def _cut(self) -> None:
        """Wakes the driver with a lost connection. One that is closed or shows no socket is left alone."""
        with self._lock, suppress(Exception):
            if not self._is_over:
                self._given_up.set_result(None)
                # PyMySQL keeps its socket to itself; the other drivers give its number.
                holder = getattr(self._connection, "_sock", self._connection)
                with socket.socket(fileno=socket.dup(holder.fileno())) as link:
                    link.shutdown(socket.SHUT_RDWR)
