"""How a check asks for data: it awaits requests, and whoever runs it answers them in rounds.

No event loop is involved. A job is a coroutine that pauses with a list of requests, and is resumed with
their answers, so that the requests of many checks can be fused into few statements.
"""

import types
from collections.abc import Awaitable, Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar, cast

from dvkit.engines.base import Engine, Row
from dvkit.tables.rows import Rows

T = TypeVar("T")


@dataclass(frozen=True)
class Answer:
    """What a request is resumed with, and the statements and time that it took."""

    value: Any
    """What was asked for, or the exception that came instead."""
    sql: tuple[str, ...] = ()
    seconds: float = 0
    sensitive: bool = False
    """In a log of `traced`, whether it holds figures that are made from a sensitive column."""


POSTPONED = Answer(None)
"""Tells a request to ask again in the next round, when more may share its scan."""

Rounds = Generator[Sequence["Request[Any]"], Sequence[Answer], T]


class Request(Generic[T]):
    """Something that a check awaits. Awaiting it gives its value, or raises its error."""

    sensitive = False

    def __await__(self) -> Rounds[T]:
        answer = POSTPONED
        while answer is POSTPONED:
            (answer,) = yield [self]
        if isinstance(answer.value, Exception):
            raise answer.value
        value: T = answer.value
        return value


@dataclass(frozen=True)
class Query(Request[list[Row]]):
    """A statement that is sent as it is."""

    engine: Engine
    sql: str
    rows: Rows | None = field(default=None, compare=False)
    """The rows that it is about, where they are known."""


@dataclass(frozen=True, eq=False)
class Task(Request[T]):
    """Work that sends statements of its own, such as streaming. It runs beside the round's others."""

    engine: Engine
    work: Callable[[], T]
    sql: list[str] = field(default_factory=list)
    """The work adds here the statements that results should show."""


@dataclass(frozen=True, eq=False)
class Batched(Request[T]):
    """Computing that is cheaper in bulk. The items of a round that have equal `work` go into one call."""

    work: Callable[[list[Any]], Sequence[T]]
    item: Any


def as_generator(job: Awaitable[T]) -> Any:
    """The generator that drives a job. One from `types.coroutine` is a generator already."""
    return job.__await__() if hasattr(job, "__await__") else job


@types.coroutine
def settled(jobs: Iterable[Awaitable[T]]) -> Rounds[list[T | Exception]]:
    """Run the jobs in step, so that each round holds the requests of all. A failed job gives its error."""
    running = [as_generator(job) for job in jobs]
    outcomes: list[Any] = [None] * len(running)
    answers: dict[int, Any] = dict.fromkeys(range(len(running)))
    while True:
        asked = {}
        for index, answer in answers.items():
            try:
                asked[index] = running[index].send(answer)
            except StopIteration as finished:
                outcomes[index] = finished.value
            except Exception as error:
                outcomes[index] = error
        if not asked:
            return outcomes
        in_order = yield [request for requests in asked.values() for request in requests]
        answered = iter(in_order)
        answers = {index: [next(answered) for _ in requests] for index, requests in asked.items()}


async def together(*jobs: Awaitable[Any]) -> list[Any]:
    """The results of several requests or coroutines, which share their scans."""
    if len(jobs) == 1:
        return [await jobs[0]]
    outcomes = await settled(jobs)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes


@types.coroutine
def traced(job: Awaitable[T], log: list[Answer]) -> Rounds[T]:
    """Run the job, and add to `log` every answer that it gets."""
    running: Any = job.__await__()
    try:
        requests = running.send(None)
        while True:
            answers = yield requests
            for request, answer in zip(requests, answers, strict=True):
                if answer is not POSTPONED:
                    log.append(replace(answer, sensitive=True) if request.sensitive else answer)
            requests = running.send(answers)
    except StopIteration as finished:
        return cast(T, finished.value)
