"""Runs work side by side: a few databases at a time, and a few statements on each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event
from time import monotonic

from dvkit.engines.base import Engine

MAX_THREADS = 16
# Waiting in short spells lets Ctrl-C through on Windows too.
POLL_SECONDS = 0.1
# A service manager and the scheduler may both signal a run. The second signal must not stop the cancelling.
CANCEL_SECONDS = 3

Work = Callable[[], object]


def side_by_side(jobs: Iterable[tuple[Engine, Work]]) -> None:
    """Do all the work. On Ctrl-C nothing further starts, and the running statements are cancelled."""
    queues: dict[Engine, SimpleQueue[Work]] = defaultdict(SimpleQueue)
    for engine, work in jobs:
        queues[engine].put(work)
    stopped = Event()

    # Workers are counted first, since the first to start already shortens its queue.
    workers = []
    for engine, queue in queues.items():
        if not engine.thread_bound:
            workers += [engine] * min(engine.concurrency, queue.qsize())

    with ThreadPoolExecutor(MAX_THREADS) as pool:
        running = []
        try:
            for engine in workers:
                running.append(pool.submit(_work_off, engine, queues[engine], stopped))
            for engine, queue in queues.items():
                if engine.thread_bound:
                    _work_off(engine, queue, stopped)
            _wait_for(running)
        except BaseException:
            stopped.set()
            _cancel(running)
            raise


def _work_off(engine: Engine, queue: SimpleQueue[Work], stopped: Event) -> None:
    with engine.held(), suppress(Empty):
        while not stopped.is_set():
            work = queue.get_nowait()
            work()


def _wait_for(running: Sequence[Future[None]]) -> None:
    """Wait for all the workers, and raise the first one's error."""
    while wait(running, POLL_SECONDS).not_done:
        pass
    for worker in running:
        worker.result()


def _cancel(running: Sequence[Future[None]]) -> None:
    """Cancel again and again, since a worker may have been just about to send its statement."""
    patient_until = monotonic() + CANCEL_SECONDS
    while True:
        try:
            Engine.cancel_all()
            if not wait(running, POLL_SECONDS).not_done:
                return
        except KeyboardInterrupt:
            if monotonic() > patient_until:
                raise
