"""Takes the figures out of the result of any check that has measured a sensitive column.

No size of group makes a sum safe: all but one of its values may be zero, and the gap between two sums may
be one row. So the check gives its verdict and names its groups, and no number.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from dvkit import formatting
from dvkit.analysis.evidence.masked import MaskedEvidence
from dvkit.redaction import MASK
from dvkit.runs.result import Result
from dvkit.tables.sensitivity import Unmatched

NOTE = "Figures that are made from a sensitive column are masked"
CANNOT_BE_KEPT = (
    "The measure is made from a sensitive column, so history cannot keep it. Give the table a time."
)
LABELS = ("group", "measure")
DETAILS_OF_GROUPS = ("group", "groups", "outside", "not_judged", "pattern")
_DATE = r"\d{4}-\d\d-\d\d"
_NUMBER = r"[-+]?\d(?:[\w.,+-]*\w)?"


def without_figures(result: Result) -> Result:
    if result.memo is not None:
        return replace(without_figures(replace(result, memo=None)), status="error", message=CANNOT_BE_KEPT)
    sample = [
        {name: value if name in LABELS else MASK for name, value in row.items()}
        for row in result.sample
        if "group" in row
    ]
    segments = [row["group"] for row in sample] + [cause.segment for cause in result.causes]
    labels = [formatting.segment(segment) for segment in segments if segment]
    keeps_value = result.check is not None and result.check.value_is_a_count
    return replace(
        result,
        message=f"{_without_numbers(result.message, labels).rstrip('.')}. {NOTE}",
        value=result.value if keeps_value else None,
        details={"masked": True} | {k: v for k, v in result.details.items() if k in DETAILS_OF_GROUPS},
        sample=sample,
        impact=float(bool(result.impact)),
        evidence=result.evidence and MaskedEvidence(result.evidence),
        causes=(),
        why=tuple(_without_numbers(sentence, labels) for sentence in result.why),
    )


def warnings_of(unmatched: Sequence[Unmatched], day: date) -> list[Result]:
    """A warning for the suite, and one for each table, whose `sensitive` has names that match nothing."""
    warnings = []
    for table in sorted({each.table or "" for each in unmatched}):
        messages = dict.fromkeys(each.message for each in unmatched if (each.table or "") == table)
        name = f"{table}: sensitive columns exist" if table else "Sensitive columns exist"
        message = " ".join(messages).removesuffix(".")
        warnings.append(Result("warn", message, name=name, kind="sensitive", table=table or None, date=day))
    return warnings


def _without_numbers(text: str, labels: Sequence[str]) -> str:
    """The text with every number masked, other than in a date, a name or one of the labels."""
    kept = "|".join([*map(re.escape, sorted(labels, key=len, reverse=True)), _DATE, r"[^\W\d]\w*"])
    masked = re.sub(f"({kept})|{_NUMBER}", lambda found: found[1] or MASK, text)
    # A sentence that is unchanged keeps its class, which may say since when the fault has lasted.
    return text if masked == text else masked
