"""Words each problem for a reader who has to act: what, how much, why, since when, and what to do next.

All of it is taken from the results, so the table of problems cannot contradict their cards.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

from dvkit import formatting
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.analysis.monitoring.evidence import MonitorEvidence, usual_share
from dvkit.checks.base.learned import measure_text
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.monitor import DAY_BY_DAY
from dvkit.runs.key_figure import gap_text, gaps_in
from dvkit.runs.message_notes import without_filters
from dvkit.runs.record import ProblemRecord
from dvkit.runs.result import Result
from dvkit.views.outline import Certainty, Item, certainty_of, is_money

# What was rarer than this is news by being there at all.
RARE_SHARE = 0.001
_NEXT_STEP_BY_SHAPE = {
    "lost rows": "Find the join or filter that drops these rows, and reload",
    "doubled rows": "Look for a repeated load, or a join that multiplies rows",
    "a shifted date": "Compare the dates and time zones of both sides",
    "a unit factor": "Look for a change of unit or currency",
    "a renamed value": "Ask whether the renaming was meant; if not, restore the mapping",
}
_NEXT_STEP_BY_CERTAINTY = {
    Certainty.LOSS: "Compare the listed rows with their source, and reload",
    Certainty.BROKEN_RULE: "Correct the data at its source, or change the rule",
    Certainty.SURPRISE: "Ask whether the change is real; if not, check the load",
}


class ProblemHeadline(NamedTuple):
    """What happened, and how much is at stake."""

    title: str
    amounts: Sequence[str] = ()


def problem_records(problems: Sequence[Item], results: Sequence[Result]) -> list[ProblemRecord]:
    """A line of the table for each problem. `results` are the run's, to which the lines refer."""
    positions = {result: position for position, result in enumerate(results)}
    records = []
    for problem in problems:
        result = problem.result
        family = [item.result for item in problem.family()]
        headline = headline_of(result)
        records.append(
            ProblemRecord(
                status=result.status,
                title=headline.title,
                amounts=list(headline.amounts),
                cause=_cause(problem),
                since=_since(result),
                owners=_owners(family),
                next_step=_next_step(result),
                results=[positions[each] for each in family],
            )
        )
    return records


def headline_of(result: Result) -> ProblemHeadline:
    """In plain words where the result's figures allow it, and otherwise in those of its message."""
    if result.status == "error":
        return ProblemHeadline(f"Not checked: {result.name}")
    word = _headline_of_rows if isinstance(result.check, RowRule) else _HEADLINES.get(result.kind)
    headline = None
    if word and result.evidence and not result.details.get("masked"):
        headline = word(result)
    if not headline:
        return ProblemHeadline(formatting.clipped(_claim(result)))
    rechecked_day = f"On {result.date}, "
    if result.message.startswith(rechecked_day):
        return headline._replace(title=f"{headline.title}, on {result.date}")
    return headline


def _headline_of_gap(result: Result) -> ProblemHeadline | None:
    evidence = result.evidence
    assert isinstance(evidence, ReconcileEvidence)
    source = " + ".join(evidence.tables_in_role("source"))
    target = " + ".join(evidence.tables_in_role("target"))
    totals = result.details["totals"]
    gaps = {name: gap for name, gap in gaps_in(totals).items() if gap and name in evidence.amounts_off}
    # In total, the gaps of groups may cancel, and so may lost and doubled rows.
    if not gaps or _gaps_cancel(result) or len(result.details.get("rows", ())) > 1:
        return None

    money_first = sorted(gaps, key=lambda name: not is_money(name))
    amounts = [
        gap_text(gaps[name], name) + _share(gaps[name], totals[name]["source"]) for name in money_first
    ]
    name = next((name for name in gaps if name.isidentifier() and evidence.counts_rows(name)), None)
    if name and gaps[name] > 0:
        return ProblemHeadline(f"{formatting.amount(gaps[name], name)} did not reach {target}", amounts)
    name = money_first[0]
    direction = "lower" if gaps[name] > 0 else "higher"
    return ProblemHeadline(f"The total of {name} is {direction} in {target} than in {source}", amounts)


def _gaps_cancel(result: Result) -> bool:
    signs = {(row["measure"], row["gap"] > 0) for row in result.sample if formatting.is_finite(row["gap"])}
    return len(signs) > len({measure for measure, _ in signs})


def _headline_of_diff(result: Result) -> ProblemHeadline | None:
    details = result.details
    kinds = [kind for kind in ("missing", "changed", "extra") if details.get(kind)]
    if not kinds or not result.check:
        return None
    source, target = (table.name for table in result.check.tables)
    amounts = [f"{formatting.counted(details[kind], 'row')} {kind}" for kind in kinds]
    rows = formatting.counted(sum(details[kind] for kind in kinds), "row")
    return ProblemHeadline(f"Between {source} and {target}, {rows} did not match", amounts)


def _headline_of_rows(result: Result) -> ProblemHeadline | None:
    assert isinstance(result.check, RowRule)
    rows = result.details.get("rows")
    if not rows or not result.value:
        return None
    title = f"{formatting.counted(result.value, 'row')} in {result.table} {result.check.fault()}"
    return ProblemHeadline(formatting.clipped(title), [_part_of(result.value, rows, "rows")])


def _headline_of_unknown(result: Result) -> ProblemHeadline:
    subject = re.sub(r"_(key|id|sk|fk)$", "", _field(result, "column")[0], flags=re.I).replace("_", " ")
    measure = _field(result, "measure")
    unit = "rows" if measure == "count(*)" else measure_text(measure)
    amount = _part_of(result.details["unknown"], result.details["total"], unit)
    return ProblemHeadline(
        f"The {subject} of {formatting.percent(result.value)} of {result.table} is unknown", [amount]
    )


def _headline_of_trend(result: Result) -> ProblemHeadline | None:
    expected = result.details.get("expected")
    if not (formatting.is_finite(result.value) and formatting.is_finite(expected) and expected):
        return None
    change = float(result.value) - expected
    if not change:
        return None
    direction = "above" if change > 0 else "below"
    measure = _field(result, "measure")
    subject = f"number of rows in {result.table}" if measure == "count(*)" else measure_text(measure)
    title = f"{subject} {formatting.percent(abs(change / expected))} {direction} normal"
    if subject != measure:
        title = title[0].upper() + title[1:]
    if result.details.get("group"):
        title += f" where {formatting.segment(result.details['group'])}"
    amount = f"{_estimate(abs(change))} {direction} the expected {_estimate(expected)}"
    return ProblemHeadline(title, [amount])


def _headline_of_distribution(result: Result) -> ProblemHeadline | None:
    if not result.value:
        return None
    column = result.require_evidence().groups[0]
    measure = _field(result, "measure")
    whole = "rows" if measure == "count(*)" else measure_text(measure)
    title = f"The split of {result.table} by {column} is not as expected"
    return ProblemHeadline(title, [f"{formatting.percent(result.value)} of the {whole} moved"])


def _headline_of_monitor(result: Result) -> ProblemHeadline | None:
    evidence = result.evidence
    if not isinstance(evidence, MonitorEvidence) or result.value is None:
        return None
    if not evidence.description:
        # Where a segment is lost, the message names it, and the total may hardly have moved.
        title = _claim(result).partition(", instead of")[0]
        expected = _estimate(result.details["expected"])
        amount = f"{formatting.counted(result.value, 'row')} in all, instead of about {expected}"
        return ProblemHeadline(formatting.clipped(title), [amount])

    clause = evidence.description.clause
    # A change of size is better told by the message's factor than by the threshold that showed it.
    if f"{clause} in " not in result.message:
        return None
    usual = result.details["expected"]
    title = f"In {result.table}, {clause.removesuffix(',')}"
    if result.value < usual:
        title += " less often than usual"
    elif usual >= RARE_SHARE:
        title += " more often than usual"
    amount = f"{formatting.percent(result.value)} of the rows, instead of {usual_share(usual)}"
    return ProblemHeadline(formatting.clipped(title), [amount])


_HEADLINES: dict[str, Callable[[Result], ProblemHeadline | None]] = {
    "reconcile": _headline_of_gap,
    "pipeline": _headline_of_gap,
    "diff": _headline_of_diff,
    "checksum": _headline_of_diff,
    "unknown_ratio": _headline_of_unknown,
    "trend": _headline_of_trend,
    "monitor": _headline_of_monitor,
    "distribution": _headline_of_distribution,
}


def _claim(result: Result) -> str:
    """The message without what it says of its method."""
    return without_filters(result.message).removeprefix(f"{DAY_BY_DAY}. ")


def _field(result: Result, name: str) -> Any:
    return getattr(result.check, name)


def _share(part: Any, whole: Any) -> str:
    return f" ({formatting.percent(abs(float(part) / float(whole)))})" if whole else ""


def _part_of(part: Any, whole: Any, unit: str) -> str:
    return f"{formatting.number(part)} of {formatting.number(whole)} {unit}"


def _estimate(figure: float) -> str:
    return formatting.number(round(figure) if abs(figure) >= 100 else figure)


def _cause(problem: Item) -> str:
    """The first sentence of the card, other than one that only dates the fault."""
    result = problem.result
    if result.status == "error":
        return formatting.clipped(result.message)
    dating = {age.sentence for age in result.ages}
    return next((sentence for sentence in problem.why if sentence not in dating), "")


def _since(result: Result) -> str:
    """The earliest day on which the data or history show the fault."""
    began = _as_date(result.details.get("began"))
    is_old = any(age.kind == "old" for age in result.ages)
    if began:
        first = min(began, result.since or began)
        window = result.window
        # Over a longer window, the data shows the period in which a fault began, but not the day.
        if window and window.start.date() == first < window.last_day:
            return f"Within {window}"
        return f"{first} (new)" if first == result.date and not is_old else str(first)
    first_seen = result.since or result.date
    if is_old:
        return f"Before {first_seen}"
    # History knows when the check first failed, but not when the fault came.
    return f"First seen {result.since}" if result.since else ""


def _as_date(moment: object) -> date | None:
    return moment.date() if isinstance(moment, datetime) else None


def _owners(family: Sequence[Result]) -> list[str]:
    """Those of the first result that has any. One that came unasked has none of its own."""
    for result in family:
        if result.check and result.check.owner:
            return list(result.check.owner)
    return []


def _next_step(result: Result) -> str:
    if result.status == "error":
        return "Remove the cause, and run the checks again"
    suspects = result.details.get("suspects")
    if suspects:
        return f"Review {suspects[0]['file']}, line {suspects[0]['line']}, and reload"
    if result.kind in ("has_rows", "freshness", "gaps"):
        return f"Find out whether the load of {result.table} has run"
    if result.kind == "unknown_ratio":
        return "Add the missing members to the dimension, or mend the lookup"
    if result.details.get("first_step"):
        return f"Start at the step {result.details['first_step']}"
    by_shape = _NEXT_STEP_BY_SHAPE.get(result.details.get("shape", ""))
    return by_shape or _NEXT_STEP_BY_CERTAINTY[certainty_of(result)]
