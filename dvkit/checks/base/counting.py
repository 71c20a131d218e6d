"""`dv.count`, and the evidence that a check gets from it unasked.

`Check.grade` judges an amount that should be none. So where a check grades a count of rows, and reports that
count as its value and that grade as its status, the counted rows are the failing ones. Any other use of the
count, such as arithmetic or a comparison with a minimum, says nothing about the rows, and gives no evidence.
"""

from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from dvkit.analysis.evidence.base import Evidence
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.finding import Finding, Status
from dvkit.errors import DvkitError
from dvkit.query import measure
from dvkit.tables.rows import Rows


class CountedRows(int):
    """A number of rows that remembers which they are. Arithmetic on it gives a plain number."""

    rows: FailingRows
    grade: Status | None = None
    """What `Check.grade` last made of it."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is the plain number, without the connection behind it."""
        return int, (int(self),)


async def count(rows: Rows, where: str | None = None) -> int:
    """How many of the rows meet the SQL condition, such as `await dv.count(rows, "amount < 0")`."""
    number = await measure.count(rows, where)
    if not where:
        return number
    counted = CountedRows(number)
    counted.rows = FailingRows(rows, where)
    return counted


def note_grade(amount: object, status: Status) -> None:
    """Remember how an amount was graded, if it is a count of rows."""
    if isinstance(amount, CountedRows):
        amount.grade = status


async def with_evidence(examination: Awaitable[Finding]) -> Finding:
    """A check's finding, with the rows that it counted as its evidence if it gave no other."""
    finding = await examination
    if not isinstance(finding, Finding):
        raise DvkitError(f"examine must return a dv.Finding, not {type(finding).__name__}.")
    if not isinstance(finding.evidence, Evidence | None):
        raise DvkitError(
            f"A finding's evidence must be a dv.Evidence, not {type(finding.evidence).__name__}. "
            "For rows that break a rule, give dv.FailingRows(rows, condition)."
        )
    counted = finding.value
    if not isinstance(counted, CountedRows):
        return finding
    inferred = counted.rows if counted.grade == finding.status else None
    return replace(finding, value=int(counted), evidence=finding.evidence or inferred)
