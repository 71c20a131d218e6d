"""Answers requests: all the measures on the same rows and grouping come from one SELECT."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

from dvkit.engines.base import Engine, Row, UnavailableError
from dvkit.errors import DvkitError
from dvkit.query.batched_samples import dealt_out, sharing_a_scan, suspects_sql
from dvkit.query.executor import Work, side_by_side
from dvkit.query.measure import MAX_GROUPS, Key, Measure, Picked, Sample
from dvkit.query.preaggregate import Keys, tallied, tally_sql
from dvkit.query.request import Answer, Batched, Query, Request, Task
from dvkit.tables.rows import Grouping

NUMBERS = (int, float, Decimal)


def by_group(found: Sequence[Row], by: Sequence[Grouping], measures: int) -> list[dict[Key, Any]]:
    """Groups follow their values, so that ties among them fall alike in every run and on every engine."""
    columns = list(zip(*found, strict=True)) or [()] * (len(by) + measures)
    parts, places = [], [0] * len(found)
    for grouping, column in zip(by, columns, strict=False):
        decoded = {value: None if value is None else grouping.decode(value) for value in set(column)}
        parts.append(part := list(map(decoded.__getitem__, column)))
        rank = {value: n for n, value in enumerate(_in_order(list(decoded.values())))}
        places = [place * (len(decoded) + 1) + rank[value] for place, value in zip(places, part, strict=True)]
    groups = list(zip(*parts, strict=True)) if by else [()]
    order = sorted(range(len(found)), key=places.__getitem__)
    return [{groups[n]: column[n] for n in order} for column in columns[len(by) :]]


def _in_order(values: Sequence[Any]) -> list[Any]:
    """Numbers, then all else by its text, then NULL. One SQLite column may hold all three."""
    numbers = {value for value in values if isinstance(value, NUMBERS) and value == value}
    others = (value for value in values if value is not None and value not in numbers)
    return [*sorted(numbers), *sorted(others, key=str), None]


T = TypeVar("T")
MAX_MEASURES_IN_A_STATEMENT = 200


class TooManyGroupsError(DvkitError):
    """A grouping past the limit."""


class Scanner:
    """Remembers its answers, so that nothing is asked twice. Use a new one to see new data."""

    def __init__(self, progress: Callable[[int, int], object] | None = None) -> None:
        self.statements: list[str] = []
        """All that was sent for requests, in order."""
        self._answers: dict[Request[Any], Answer] = {}
        self._progress = progress
        self._planned = self._finished = 0

    def complete(self, job: Awaitable[T]) -> T:
        """Run a coroutine that awaits requests, round by round, to its result."""
        running: Any = job.__await__() if hasattr(job, "__await__") else job
        answers = None
        while True:
            try:
                requests = running.send(answers)
            except StopIteration as finished:
                result: T = finished.value
                return result
            answers = self.answer(requests)

    def answer(self, requests: Sequence[Request[Any]]) -> list[Answer]:
        jobs = list(
            self._plan([request for request in dict.fromkeys(requests) if request not in self._answers])
        )
        self._planned += len(jobs)
        side_by_side((engine, partial(self._counted, work)) for engine, work in jobs)
        self._compute([request for request in requests if isinstance(request, Batched)])
        answers = [self._answers[request] for request in requests]
        for request, answer in zip(requests, answers, strict=True):
            if isinstance(answer.value, Exception) or isinstance(request, Task | Batched):
                self._answers.pop(request, None)
        return answers

    def _compute(self, requests: Sequence[Batched[Any]]) -> None:
        batches: dict[object, list[Batched[Any]]] = {}
        for request in requests:
            batches.setdefault(request.work, []).append(request)
        for batch in batches.values():
            try:
                values = batch[0].work([request.item for request in batch])
            except Exception as error:
                values = [error] * len(batch)
            self._answers.update(zip(batch, map(Answer, values), strict=True))

    def _counted(self, work: Work) -> None:
        work()
        self._finished += 1
        if self._progress:
            self._progress(self._finished, self._planned)

    def _plan(self, requests: Sequence[Request[Any]]) -> Iterator[tuple[Engine, Work]]:
        fused: dict[object, list[Measure]] = {}
        for request in requests:
            if isinstance(request, Measure):
                fused.setdefault(request if request.alone else (request.rows, request.by), []).append(request)
        # The widest scans take longest, so they start first.
        for measures in sorted(fused.values(), key=len, reverse=True):
            for start in range(0, len(measures), MAX_MEASURES_IN_A_STATEMENT):
                some = measures[start : start + MAX_MEASURES_IN_A_STATEMENT]
                for alike, tally_by in tallied(some):
                    yield some[0].rows.engine, partial(self._scan, alike, tally_by)
        for samples in sharing_a_scan([request for request in requests if isinstance(request, Sample)]):
            yield samples[0].rows.engine, partial(self._pick_together, samples)
        for request in requests:
            if isinstance(request, Query | Task):
                yield request.engine, partial(self._send, request)

    def _scan(self, measures: Sequence[Measure], tally_by: Keys = ()) -> None:
        rows, by = measures[0].rows, measures[0].by
        keys, started = [grouping.sql for grouping in by], perf_counter()
        sent: tuple[str, ...] = ()
        try:
            limit = MAX_GROUPS + 1 if by else None
            if tally_by:
                sql = tally_sql(measures, tally_by)
            else:
                sql = rows.select([*keys, *(measure.sql for measure in measures)], by=keys, limit=limit)
            self.statements += (sent := (sql,))
            found = rows.engine.fetch(sql)
            if len(found) > MAX_GROUPS or (not by and len(found) != 1):
                raise _wrong_shape(measures[0])
            values: list[Any] = by_group(found, by, len(measures))
        except Exception as error:  # A value that cannot be decoded must not end the whole run either.
            if tally_by and not isinstance(error, UnavailableError):
                # A tally may evaluate an expression on rows from which a `where` would have kept it.
                self._scan(measures)
                return
            if len(measures) > 1 and not isinstance(error, UnavailableError | TooManyGroupsError):
                # Halving finds the measure that broke, and still shares scans among the sound ones.
                self._scan(measures[: len(measures) // 2])
                self._scan(measures[len(measures) // 2 :])
                return
            values = [error] * len(measures)
        self._keep(measures, values, sent, started)

    def _pick_together(self, samples: Sequence[Sample]) -> None:
        """Whatever keeps them from sharing a scan, each can still be tried alone."""
        started = perf_counter()
        if len(samples) > 1:
            with suppress(DvkitError):
                self.statements += (sent := (suspects_sql(samples),))
                if picks := dealt_out(samples, samples[0].rows.engine.fetch(sent[0])):
                    self._keep(samples, picks, sent, started)
                    return
        for sample in samples:
            self._pick(sample)

    def _pick(self, sample: Sample) -> None:
        started = perf_counter()
        sent: tuple[str, ...] = ()
        try:
            self.statements += (sent := (sample.sql,))
            found = sample.rows.engine.fetch(sent[0])
            is_all = len(found) < sample.limit and not sample.offset
            value: Any = Picked(found, len(found) if is_all else None)
        except DvkitError as error:
            value = error
        self._keep([sample], [value], sent, started)

    def _send(self, request: Query | Task[Any]) -> None:
        started = perf_counter()
        try:
            value = request.work() if isinstance(request, Task) else request.engine.fetch(request.sql)
        except Exception as error:
            value = error
        sent = tuple(request.sql) if isinstance(request, Task) else (request.sql,)
        self.statements += sent
        self._keep([request], [value], sent, started)

    def _keep(
        self, requests: Sequence[Request[Any]], values: Sequence[Any], sent: tuple[str, ...], started: float
    ) -> None:
        seconds = (perf_counter() - started) / len(requests)
        for request, value in zip(requests, values, strict=True):
            self._answers[request] = Answer(value, sent, seconds)


def _wrong_shape(measure: Measure) -> DvkitError:
    if not measure.by:
        return DvkitError(f"{measure.sql} is not an aggregate.")
    by = ", ".join(each.dimension if isinstance(each.dimension, str) else "time" for each in measure.by)
    return TooManyGroupsError(
        f"{measure.rows.name} has more than {MAX_GROUPS:,} groups by {by}. Group more coarsely, or use diff."
    )
