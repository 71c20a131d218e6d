"""From a finding, or whatever was raised in its place, to a result that is safe to show."""

import logging
from collections.abc import Awaitable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Any, TypeVar

from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError
from dvkit.query.executor import side_by_side
from dvkit.query.request import Answer
from dvkit.redaction import masked_sql, redact
from dvkit.runs.masking import without_figures
from dvkit.runs.result import Result, Statements
from dvkit.tables.table import Table


@dataclass(frozen=True)
class Job:
    """A check that gives one result, or the error that kept it from being expanded."""

    check: Check
    scope: Scope
    name: str
    error: Exception | None = None
    is_recheck: bool = False
    where: str | None = None
    """The filter as the user wrote it. A part's own may hold more, such as a test for ghost records."""


def plan(checks: Sequence[Check], scope: Scope, failed: Collection[date] = ()) -> list[list[Job]]:
    """The jobs of each check. Follow-ups are given the days on which their leader `failed`."""
    _resolve(checks, scope)
    jobs = [list(_expand(check, scope, failed, check.where)) for check in checks]
    _resolve([job.check for some in jobs for job in some if not job.error], scope)
    return jobs


def _expand(check: Check, scope: Scope, failed: Collection[date], where: str | None) -> Iterator[Job]:
    scope = replace(scope, check=check)
    try:
        parts = check.parts(scope)
    except Exception as error:
        yield Job(check, scope, check.title, error)
        return
    for label, part in parts.items():
        self_explanatory = not check.name and type(part) is type(check)
        name = None if self_explanatory else f"{check.title}: {label}"
        identity = {"name": name, "id": check.id and f"{check.id}: {label}", "on_fail": ()}
        yield from _expand(part.model_copy(update=identity), scope, failed, where if part.where else None)
    for day in () if parts else scope.dates_to_check(failed):
        if back := scope.date - day:
            then = replace(scope, date=day, until=scope.until - back)
            yield Job(check, then, f"{check.title}: {day}", is_recheck=True, where=where)
        else:
            yield Job(check, scope, check.title, where=where)


def _resolve(checks: Sequence[Check], scope: Scope) -> None:
    """Describe the tables now, side by side. Any failure is met again by the checks that it concerns."""

    def resolve(table: Table) -> None:
        with suppress(Exception):
            for each in scope.catalogue.matching(table):
                relation = scope.catalogue.relation(each)
                if each.time:
                    relation.clock()

    tables = {id(table): table for check in checks for table in (*check.tables, *check.extra_tables)}
    side_by_side((t.connection, partial(resolve, t)) for t in tables.values() if t.connection)


T = TypeVar("T")
LONGEST_MESSAGE = 2000
LONGEST_STATEMENT = 1_000_000


async def or_error(examination: Awaitable[T]) -> T | Finding:
    try:
        return await examination
    except Exception as error:
        return Finding("error", complaint(error))


def complaint(error: Exception) -> str:
    if isinstance(error, DvkitError):
        return str(error)
    logging.getLogger("dvkit").debug("A check broke", exc_info=error)
    return redact(f"The check broke with {type(error).__name__}: {error}")


def as_result(finding: Finding, answers: Sequence[Answer], **fields: Any) -> Result:
    sent = dict.fromkeys(masked_sql(statement) for answer in answers for statement in answer.sql)
    given = vars(finding) | fields
    # A huge cell may be the figure, be quoted in a database's error, or be sought in a further statement.
    sql = Statements(each if len(each) <= LONGEST_STATEMENT else _cut(each) for each in sent)
    given["message"], given["why"] = _cut(given["message"]), tuple(map(_cut, given.get("why", ())))
    given["value"] = _cut(finding.value) if isinstance(finding.value, str) else finding.value
    result = Result(**given, sql=sql, seconds=sum(answer.seconds for answer in answers))
    return without_figures(result) if any(answer.sensitive for answer in answers) else result


def _cut(text: str) -> str:
    half = LONGEST_MESSAGE // 2
    return text if len(text) <= LONGEST_MESSAGE else f"{text[:half]}…{text[-half:]}"
