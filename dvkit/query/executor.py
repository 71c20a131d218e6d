"""Runs work side by side: a few databases at a time, and a few statements on each."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event

from dvkit.engines.base import Engine

MAX_THREADS = 16
POLL_SECONDS = 0.1

Work = Callable[[], object]


def side_by_side(jobs: Iterable[tuple[Engine, Work]]) -> None:
    """Do all the work. On Ctrl-C nothing further starts, and the running statements are cancelled."""
    queues: dict[Engine, SimpleQueue[Work]] = {}
    for engine, work in jobs:
        queues.setdefault(engine, SimpleQueue()).put(work)
    stopped = Event()

    def lane(engine: Engine) -> None:
        with engine.held(), suppress(Empty):
            while not stopped.is_set():
                queues[engine].get_nowait()()

    # Lanes are counted first, since the first to start already shortens its queue.
    threaded = [
        e
        for e, queue in queues.items()
        if not e.thread_bound
        for _ in range(min(e.concurrency, queue.qsize()))
    ]
    with ThreadPoolExecutor(MAX_THREADS) as pool:
        running = []
        try:
            running += [pool.submit(lane, engine) for engine in threaded]
            for engine in queues:
                if engine.thread_bound:
                    lane(engine)
            # Waiting in short spells lets Ctrl-C through on Windows too.
            while wait(running, POLL_SECONDS).not_done:
                pass
            for each in running:
                each.result()
        except BaseException:
            stopped.set()
            while True:
                Engine.cancel_all()
                if not wait(running, POLL_SECONDS).not_done:
                    raise
