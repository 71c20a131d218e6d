"""A job is the smallest part of a check that runs. This module plans jobs, and builds their results.

A check with several tables or columns expands into one job for each, and with `recheck` into one for each
date. Whatever a job raises becomes an `error` result, so that one check cannot end the run.
"""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Collection, Iterable, Iterator, Sequence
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
from dvkit.redaction import redact
from dvkit.runs.masking import safe_result, safe_statements
from dvkit.runs.result import Result, Statements
from dvkit.tables.table import Table

T = TypeVar("T")
# A huge cell may be the figure, be quoted in a database's error, or be sought in a further statement.
MAX_MESSAGE_LENGTH = 2000
MAX_STATEMENT_LENGTH = 1_000_000


@dataclass(frozen=True)
class Job:
    """A check that cannot be expanded further, or the error that kept it from being expanded."""

    check: Check
    scope: Scope
    name: str
    error: Exception | None = None
    is_recheck: bool = False
    where: str | None = None
    """The filter as the user wrote it. A part's own may hold more, such as a test for ghost records."""


def tables_read_by(checks: Iterable[Check]) -> list[Table]:
    """The tables that the checks judge, and those that they only consult."""
    return [table for check in checks for table in (*check.tables, *check.extra_tables)]


def plan(checks: Sequence[Check], scope: Scope, failed: Collection[date] = ()) -> list[list[Job]]:
    """The jobs of each check. Follow-ups are given the dates on which the check before them `failed`."""
    _describe_tables(checks, scope)
    planned = [list(_expand(check, scope, failed, check.where)) for check in checks]
    _describe_tables([job.check for jobs in planned for job in jobs if not job.error], scope)
    return planned


def _expand(check: Check, scope: Scope, failed: Collection[date], where: str | None) -> Iterator[Job]:
    scope = replace(scope, check=check)
    try:
        parts = check.parts(scope)
    except Exception as error:
        yield Job(check, scope, check.title, error)
        return
    if parts:
        for label, part in parts.items():
            yield from _expand(_named_part(check, label, part), scope, failed, where if part.where else None)
        return
    for day in scope.dates_to_check(failed):
        if day == scope.date:
            yield Job(check, scope, check.title, where=where)
        else:
            earlier = replace(scope, date=day, until=scope.until - (scope.date - day))
            yield Job(check, earlier, f"{check.title}: {day}", is_recheck=True, where=where)


def _named_part(check: Check, label: str, part: Check) -> Check:
    """The part with a name and an id derived from the check's. The follow-ups stay with the whole check."""
    has_clear_title = not check.name and type(part) is type(check)
    name = None if has_clear_title else f"{check.title}: {label}"
    return part.model_copy(update={"name": name, "id": check.id and f"{check.id}: {label}", "on_fail": ()})


def _describe_tables(checks: Sequence[Check], scope: Scope) -> None:
    """Fill the catalogue now, in parallel. Any error is raised again in the checks that it concerns."""

    def describe(table: Table) -> None:
        with suppress(Exception):
            for each in scope.catalogue.matching(table):
                relation = scope.catalogue.relation(each)
                if each.time:
                    relation.time_column()

    tables = {id(table): table for table in tables_read_by(checks)}.values()
    by_engine = defaultdict(list)
    for table in tables:
        if table.connection:
            by_engine[table.connection].append(table)
    describe_ahead = scope.catalogue.describe_ahead
    side_by_side((engine, partial(describe_ahead, engine, some)) for engine, some in by_engine.items())
    side_by_side((table.connection, partial(describe, table)) for table in tables if table.connection)


async def or_error(examination: Awaitable[T]) -> T | Finding:
    """What the coroutine returns, or an `error` finding if it raises."""
    try:
        return await examination
    except Exception as error:
        return Finding("error", error_message(error))


def error_message(error: Exception) -> str:
    """What a user is told of an error. The traceback of an unexpected one goes to the debug log."""
    if isinstance(error, DvkitError):
        return str(error)
    logging.getLogger("dvkit").debug("A check broke", exc_info=error)
    return redact(f"The check broke with {type(error).__name__}: {error}")


def build_result(finding: Finding, answers: Sequence[Answer], **fields: Any) -> Result:
    """A result that is safe to show, from a finding, the answers to its queries, and further fields."""
    fields = vars(finding) | fields
    fields["message"] = _shortened(fields["message"])
    fields["why"] = tuple(_shortened(sentence) for sentence in fields.get("why", ()))
    if isinstance(finding.value, str):
        fields["value"] = _shortened(finding.value)
    sql = Statements(
        _shortened(statement) if len(statement) > MAX_STATEMENT_LENGTH else statement
        for statement in safe_statements(answers)
    )
    result = Result(**fields, sql=sql, seconds=sum(answer.seconds for answer in answers))
    return safe_result(result, answers)


def _shortened(text: str) -> str:
    if len(text) <= MAX_MESSAGE_LENGTH:
        return text
    half = MAX_MESSAGE_LENGTH // 2
    return f"{text[:half]}…{text[-half:]}"
