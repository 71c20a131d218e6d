"""Everything that a run does to keep sensitive values out of its results.

Sampled rows and segments arrive here already masked by the query layer. What is left is the figures that
were made from a sensitive column, the filters and file rows that messages quote, and the warning for a
`sensitive` name that matches nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from dvkit import formatting
from dvkit.analysis.evidence.masked import MaskedEvidence
from dvkit.query.request import Answer
from dvkit.redaction import MASK, masked_sql, redact
from dvkit.runs.result import Result
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.rows import Rows
from dvkit.tables.sensitivity import Unmatched
from dvkit.tables.table import Table

MASKED_NOTE = "Figures that are made from a sensitive column are masked"
CANNOT_BE_KEPT = (
    "The measure is made from a sensitive column, so history cannot keep it. Give the table a time."
)
# These name or count groups, and hold no figure.
_SAFE_SAMPLE_COLUMNS = ("group", "measure")
_SAFE_DETAILS = ("group", "groups", "outside", "not_judged", "pattern")
_DATE = r"\d{4}-\d\d-\d\d"
_WORD = r"[^\W\d]\w*"
_NUMBER = r"[-+]?\d(?:[\w.,+-]*\w)?"


def safe_statements(answers: Sequence[Answer]) -> list[str]:
    """The distinct statements behind these answers, with sensitive literals masked."""
    return list(dict.fromkeys(masked_sql(statement) for answer in answers for statement in answer.sql))


def safe_filter(where: str, sides: Sequence[Rows]) -> str:
    """A filter as a message may quote it. One on a sensitive column may spell out its values."""
    columns = [column for rows in sides for column in rows.columns_in(where)]
    sensitive = sorted({column.name for column in columns if column.sensitive})
    if sensitive:
        return f"a condition on {formatting.listed(sensitive)} holds"
    return formatting.clipped(" ".join(redact(where).split()))


def may_quote_file_rows(tables: Sequence[Table], catalogue: Catalogue) -> bool:
    """Whether rows left out of a file may be shown. They have no columns, so any cell may be sensitive."""
    return not catalogue.sensitive and not any(table.sensitive for table in tables)


def safe_result(result: Result, answers: Sequence[Answer]) -> Result:
    """The result without its figures, if any of its answers measured a sensitive column.

    No size of group makes a sum safe: all but one of its values may be zero, and the gap between two sums
    may be one row. So the check gives its verdict and names its groups, but no number.
    """
    if not any(answer.sensitive for answer in answers):
        return result
    masked = _without_figures(result)
    if result.memo is not None:
        return replace(masked, memo=None, status="error", message=CANNOT_BE_KEPT)
    return masked


def unmatched_warnings(unmatched: Sequence[Unmatched], day: date) -> list[Result]:
    """A warning for the suite, and one for each table, whose `sensitive` has names that match nothing."""
    warnings = []
    for table in sorted({each.table or "" for each in unmatched}):
        messages = dict.fromkeys(each.message for each in unmatched if (each.table or "") == table)
        name = f"{table}: sensitive columns exist" if table else "Sensitive columns exist"
        message = " ".join(messages).removesuffix(".")
        warnings.append(Result("warn", message, name=name, kind="sensitive", table=table or None, date=day))
    return warnings


def _without_figures(result: Result) -> Result:
    sample = [
        {name: value if name in _SAFE_SAMPLE_COLUMNS else MASK for name, value in row.items()}
        for row in result.sample
        if "group" in row
    ]
    segments = [row["group"] for row in sample] + [cause.segment for cause in result.causes]
    labels = [formatting.segment(segment) for segment in segments if segment]
    details = {name: value for name, value in result.details.items() if name in _SAFE_DETAILS}
    keeps_value = result.check is not None and result.check.value_is_a_count
    return replace(
        result,
        message=f"{_without_numbers(result.message, labels).rstrip('.')}. {MASKED_NOTE}",
        value=result.value if keeps_value else None,
        details={"masked": True, **details},
        sample=sample,
        impact=1.0 if result.impact else 0.0,
        evidence=MaskedEvidence(result.evidence) if result.evidence else None,
        causes=(),
        why=tuple(_without_numbers(sentence, labels) for sentence in result.why),
    )


def _without_numbers(text: str, labels: Sequence[str]) -> str:
    """The text with every number masked, other than in a date, a name or one of the labels."""
    longest_first = sorted(labels, key=len, reverse=True)
    kept = "|".join([*map(re.escape, longest_first), _DATE, _WORD])
    masked = re.sub(f"({kept})|{_NUMBER}", lambda match: match[1] or MASK, text)
    # A sentence that is unchanged keeps its class, which may say since when the fault has lasted.
    return text if masked == text else masked
