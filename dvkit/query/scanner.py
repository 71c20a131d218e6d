"""Answers a round of requests with as few statements as it can.

Measures on the same rows and groups come from one SELECT. Three modules go further: `shared_pass` reads
overlapping windows once, `preaggregate` tests few-valued columns once for each value, and `batched_samples`
takes several samples from one scan. Whenever such a statement fails, the plain ones are tried in its place,
so they change only the cost.

Start at `Scanner.complete`, which runs the rounds. `Scanner._plan` turns one round into statements.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

from dvkit.engines.base import Engine, Row, UnavailableError
from dvkit.errors import DvkitError
from dvkit.query.batched_samples import batch_sql, batches_of, split_batch
from dvkit.query.executor import Work, side_by_side
from dvkit.query.groups import by_group
from dvkit.query.measure import MAX_GROUPS, MAX_MEASURES_IN_A_STATEMENT, Measure, Picked, Sample
from dvkit.query.preaggregate import Keys, plan_tallies, tally_sql
from dvkit.query.request import POSTPONED, Answer, Batched, Query, Request, Task, as_generator
from dvkit.query.shared_pass import SharedPass, shared_passes

T = TypeVar("T")


class TooManyGroupsError(DvkitError):
    """A grouping past the limit."""


class Scanner:
    """Caches its answers, so that nothing is asked twice. Use a new one to see new data."""

    def __init__(self, progress: Callable[[int, int], object] | None = None) -> None:
        self.statements: list[str] = []
        """All that was sent for requests, in order."""
        self._answers: dict[Request[Any], Answer] = {}
        self._progress = progress
        self._planned = 0
        self._finished = 0

    def complete(self, job: Awaitable[T]) -> T:
        """Run a coroutine that awaits requests, round by round, to its result."""
        running = as_generator(job)
        answers = None
        while True:
            try:
                requests = running.send(answers)
            except StopIteration as finished:
                result: T = finished.value
                return result
            answers = self._answer_or_postpone(requests)

    def _answer_or_postpone(self, requests: Sequence[Request[Any]]) -> list[Answer]:
        """A series reads many days, so it waits until its table's other checks have asked for theirs."""
        if not any(map(_is_series, requests)):
            return self.answer(requests)
        unanswered = [request for request in requests if request not in self._answers]
        busy_tables = {_table_of(request) for request in unanswered if not _is_series(request)}
        waiting = {
            request for request in unanswered if _is_series(request) and _table_of(request) in busy_tables
        }
        ready = [request for request in requests if request not in waiting]
        answers = iter(self.answer(ready))
        return [POSTPONED if request in waiting else next(answers) for request in requests]

    def answer(self, requests: Sequence[Request[Any]]) -> list[Answer]:
        """An answer for each request. An error is an answer too, but is not cached."""
        unanswered = [request for request in dict.fromkeys(requests) if request not in self._answers]
        jobs = list(self._plan(unanswered))
        self._planned += len(jobs)
        side_by_side((engine, partial(self._with_progress, work)) for engine, work in jobs)
        self._call_batched([request for request in requests if isinstance(request, Batched)])
        answers = [self._answers[request] for request in requests]
        for request, answer in zip(requests, answers, strict=True):
            if isinstance(answer.value, Exception) or isinstance(request, Task | Batched):
                self._answers.pop(request, None)
        return answers

    def _plan(self, requests: Sequence[Request[Any]]) -> Iterator[tuple[Engine, Work]]:
        """The round's work. The longest kinds come first, so that the short ones fill the gaps."""
        measures = [request for request in requests if isinstance(request, Measure)]
        passes = shared_passes(measures)
        for shared in passes:
            yield shared.rows.engine, partial(self._scan_shared, shared)
        in_passes = {id(measure) for shared in passes for measure in shared.measures}
        remaining = [measure for measure in measures if id(measure) not in in_passes]
        for fused, tally_by in _fused(remaining):
            yield fused[0].rows.engine, partial(self._scan, fused, tally_by)
        samples = [request for request in requests if isinstance(request, Sample)]
        for batch in batches_of(samples):
            yield batch[0].rows.engine, partial(self._sample_together, batch)
        for request in requests:
            if isinstance(request, Query | Task):
                yield request.engine, partial(self._send, request)

    def _with_progress(self, work: Work) -> None:
        work()
        self._finished += 1
        if self._progress:
            self._progress(self._finished, self._planned)

    def _fetch(self, sql: str, engine: Engine) -> list[Row]:
        self.statements.append(sql)
        return engine.fetch(sql)

    def _scan_shared(self, shared: SharedPass) -> None:
        """Answer the pass's scans from one statement, and any that it cannot answer from their own."""
        started = perf_counter()
        sent: list[str] = []
        values: dict[Measure, Any] = {}
        try:
            sent.append(shared.sql())
            values = shared.values(self._fetch(sent[0], shared.rows.engine))
        except Exception as error:  # One measure may fail on rows that only another one wants.
            if isinstance(error, UnavailableError):
                values = dict.fromkeys(shared.measures, error)
        self._cache(list(values), list(values.values()), sent, started)
        remaining = [measure for measure in shared.measures if measure not in values]
        for fused, tally_by in _fused(remaining):
            self._scan(fused, tally_by)

    def _scan(self, measures: Sequence[Measure], tally_by: Keys = ()) -> None:
        """Answer measures on the same rows and groups.

        With `tally_by`, the rows are first counted by those columns, as `preaggregate` describes.
        """
        rows = measures[0].rows
        by = measures[0].by
        started = perf_counter()
        sent: list[str] = []
        try:
            sent.append(tally_sql(measures, tally_by) if tally_by else _scan_sql(measures))
            found = self._fetch(sent[0], rows.engine)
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
                half = len(measures) // 2
                self._scan(measures[:half])
                self._scan(measures[half:])
                return
            values = [error] * len(measures)
        self._cache(measures, values, sent, started)

    def _sample_together(self, samples: Sequence[Sample]) -> None:
        """Take the samples from one scan or, if that fails, each from its own."""
        started = perf_counter()
        rows = samples[0].rows
        if len(samples) > 1:
            with suppress(DvkitError):
                sql = batch_sql(samples)
                picks = split_batch(samples, self._fetch(sql, rows.engine))
                if picks:
                    self._cache(samples, picks, [sql], started)
                    return
        for sample in samples:
            self._sample(sample)

    def _sample(self, sample: Sample) -> None:
        started = perf_counter()
        sent: list[str] = []
        try:
            sent.append(sample.sql)
            found = self._fetch(sent[0], sample.rows.engine)
            is_all = len(found) < sample.limit and not sample.offset
            value: Any = Picked(found, len(found) if is_all else None)
        except DvkitError as error:
            value = error
        self._cache([sample], [value], sent, started)

    def _send(self, request: Query | Task[Any]) -> None:
        started = perf_counter()
        try:
            if isinstance(request, Task):
                value = self._run_task(request)
            else:
                value = self._fetch(request.sql, request.engine)
        except Exception as error:
            value = error
        sent = request.sql if isinstance(request, Task) else [request.sql]
        self._cache([request], [value], sent, started)

    def _run_task(self, task: Task[Any]) -> Any:
        try:
            return task.work()
        finally:
            self.statements += task.sql

    def _call_batched(self, requests: Sequence[Batched[Any]]) -> None:
        """Answer the requests that need no database: each function is called once, with all its items."""
        batches = defaultdict(list)
        for request in requests:
            batches[request.work].append(request)
        for work, batch in batches.items():
            try:
                values = work([request.item for request in batch])
            except Exception as error:
                values = [error] * len(batch)
            self._answers.update(zip(batch, map(Answer, values), strict=True))

    def _cache(
        self, requests: Sequence[Request[Any]], values: Sequence[Any], sent: Sequence[str], started: float
    ) -> None:
        """Cache the answers. Each gets an equal part of the time."""
        seconds = perf_counter() - started
        sql = tuple(sent)
        for request, value in zip(requests, values, strict=True):
            self._answers[request] = Answer(value, sql, seconds / len(requests))


def _is_series(request: Request[Any]) -> bool:
    return isinstance(request, Measure) and request.is_series


def _table_of(request: Request[Any]) -> object:
    rows = request.rows if isinstance(request, Measure | Sample | Query) else None
    return rows and (rows.engine, rows.base)


def _fused(measures: Sequence[Measure]) -> Iterator[tuple[Sequence[Measure], Keys]]:
    """The measures of each statement, with the columns to tally by. The widest statements come first."""
    scans = defaultdict(list)
    for measure in measures:
        key = measure if measure.alone else (measure.rows, measure.by)
        scans[key].append(measure)
    for scan in sorted(scans.values(), key=len, reverse=True):
        for start in range(0, len(scan), MAX_MEASURES_IN_A_STATEMENT):
            yield from plan_tallies(scan[start : start + MAX_MEASURES_IN_A_STATEMENT])


def _scan_sql(measures: Sequence[Measure]) -> str:
    keys = [grouping.sql for grouping in measures[0].by]
    aggregates = [measure.sql for measure in measures]
    return measures[0].rows.select([*keys, *aggregates], by=keys, limit=MAX_GROUPS + 1 if keys else None)


def _wrong_shape(measure: Measure) -> DvkitError:
    if not measure.by:
        return DvkitError(f"{measure.sql} is not an aggregate.")
    by = ", ".join(each.dimension if isinstance(each.dimension, str) else "time" for each in measure.by)
    return TooManyGroupsError(
        f"{measure.rows.name} has more than {MAX_GROUPS:,} groups by {by}. Group more coarsely, or use diff."
    )
