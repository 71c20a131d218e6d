"""From a finding, or whatever was raised in its place, to a result that is safe to show."""

import logging
from collections.abc import Awaitable, Sequence
from typing import Any, TypeVar

from dvkit.checks.base.finding import Finding
from dvkit.errors import DvkitError
from dvkit.query.request import Answer
from dvkit.redaction import masked_sql, redact
from dvkit.runs.masking import without_figures
from dvkit.runs.result import Result, Statements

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
