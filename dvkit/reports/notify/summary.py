"""What a mail or a chat message may say of a report: statuses, sentences and charts, but never rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dvkit import formatting
from dvkit.checks.base.finding import TROUBLE, WORST_FIRST, worst
from dvkit.redaction import redact
from dvkit.reports.archive import Report
from dvkit.reports.notify.alarms import worst_first
from dvkit.runs.record import ProblemRecord, ResultRecord
from dvkit.runs.result import UNASKED
from dvkit.runs.verdict import Headline, headline, omission_of, tone
from dvkit.views.style import STATUS_WORDS

MAX_SENTENCE_LENGTH = 500
MAX_SENTENCES = 4


@dataclass(frozen=True, kw_only=True)
class ReportSummary:
    """A report, or one owner's part of it, as it is told."""

    suite: str
    date: date
    time_judged: str
    """The period, or else the date."""
    status: str
    verdict: str
    results: Sequence[ResultRecord]
    problems: Sequence[tuple[ProblemRecord, list[ResultRecord]]]
    """The lines of the table of problems, each with its results."""
    is_complete: bool
    """Whether all the suite's checks ran."""
    left_out: Sequence[str]
    """The names of the suite's checks that were not run."""
    charts: Sequence[tuple[ResultRecord, dict[str, Any]]]
    page: Path | None
    link: str | None
    report_id: str
    """Differs between any two reports, reruns included."""

    @classmethod
    def of(cls, report: Report, archive_url: str | None) -> "ReportSummary":
        """`archive_url` is where readers find the folder of the reports."""
        results = list(report.results)
        charts = [(each, report.figures[n]) for n, each in enumerate(results) if n in report.figures]
        problems = [(each, [results[n] for n in each.results]) for each in report.problems]
        if report.error:
            results.insert(0, _error_result(report.error))
        page = report.page if report.page and report.page.is_file() else None
        identity = f"{report.date} {report.template} {report.started}"
        return cls(
            suite=report.suite,
            date=report.date,
            time_judged=report.time_judged,
            status=report.status,
            verdict=_one_line(redact(report.verdict)),
            results=results,
            problems=problems,
            is_complete=bool(report.results) and not report.partial and not report.error,
            left_out=report.left_out,
            charts=charts,
            page=page,
            link=f"{archive_url.rstrip('/')}/{quote(page.name)}" if archive_url and page else None,
            report_id=sha256(identity.encode()).hexdigest()[:16],
        )

    @property
    def tone(self) -> str:
        """The status whose colour the verdict takes."""
        return tone(self.status, bool(self.left_out))

    @property
    def headline(self) -> Headline:
        """The verdict, counting problems. That of an unfinished report has no count."""
        is_finished = all(result.kind != "run" for result in self.results)
        troubled_checks = sum(result.status in TROUBLE for result in self.results)
        return headline(self.verdict, len(self.problems) if is_finished else 0, troubled_checks)

    def entries(self) -> list["SummaryEntry"]:
        """An entry for each problem, and for each result in trouble or pending that belongs to none."""
        present = set(map(id, self.results))
        entries = []
        covered: set[int] = set()
        for problem, results in self.problems:
            if id(results[0]) in present:
                entries.append(_problem_entry(problem, results))
                covered.update(map(id, results))
        told = [each for each in self.results if each.status in (*TROUBLE, "pending")]
        entries = entries_of([each for each in told if id(each) not in covered]) + entries
        return sorted(entries, key=lambda entry: WORST_FIRST.index(entry.status))

    @property
    def label(self) -> str:
        """The first word of the subject, by which people sort their mail unread."""
        return self.status.upper() if self.tone == self.status else "PARTIAL"

    def chart_of(self, result: ResultRecord) -> dict[str, Any] | None:
        return next((chart for charted, chart in self.charts if charted is result), None)

    def for_owners(self, owners: set[str]) -> "ReportSummary":
        """The owners' results with their follow-ups, and the automatic results on the same tables."""
        owned = [result for result in self.results if owners.intersection(result.owner)]
        names = {result.name for result in owned}
        tables = {result.table for result in owned}
        results = [
            result
            for result in self.results
            if owners.intersection(result.owner)
            or result.after in names
            or (result.kind in UNASKED and result.table in tables)
        ]
        status = worst(result.status for result in results)
        return replace(self, results=results, status=status, verdict=self._owners_verdict(results))

    def _owners_verdict(self, results: Sequence[ResultRecord]) -> str:
        problem_count = sum(result.status in TROUBLE for result in results)
        verb = "needs" if problem_count == 1 else "need"
        state = f"{problem_count:,} {verb} attention" if problem_count else "none is in trouble"
        omission = f"; {omission_of(self.left_out)}" if self.left_out else ""
        return (
            f"Of your {formatting.counted(len(results), 'check')} for {self.time_judged}, {state}{omission}."
        )


def _error_result(reason: str) -> ResultRecord:
    """The result that stands for a report that could not be finished."""
    return ResultRecord(name="The whole suite", kind="run", status="error", message=redact(reason))


@dataclass(frozen=True, kw_only=True)
class SummaryEntry:
    """One problem in words. Results that say the same, as when a database is down, share an entry."""

    result: ResultRecord
    """The first of them."""
    count: int
    title: str
    """The names of the checks."""
    headline: str
    """What happened. A check's name will not do, since it states what should have."""
    facts: dict[str, str]
    """By their labels: the amount at stake, the cause, since when, the owner and the next step."""
    message: str
    why: list[str]
    notes: list[str]

    @property
    def status(self) -> str:
        return self.result.status

    @property
    def word(self) -> str:
        """The status as readers see it."""
        return STATUS_WORDS[self.result.status]


def entries_of(results: Sequence[ResultRecord]) -> list[SummaryEntry]:
    """The results in words, worst first."""
    groups: dict[object, list[ResultRecord]] = {}
    for index, result in enumerate(worst_first(results)):
        can_share = result.status in ("error", "pending")
        key = (result.status, result.message) if can_share else index
        groups.setdefault(key, []).append(result)
    return [_entry(group) for group in groups.values()]


def _entry(group: list[ResultRecord]) -> SummaryEntry:
    first = group[0]
    message = _one_line(first.message)
    if not message.endswith((".", "?", "!", "…")):
        message += "."
    names = [formatting.clipped(result.name) for result in group]
    return SummaryEntry(
        result=first,
        count=len(group),
        title=formatting.listed(names, 2),
        headline=message,
        facts={"Owner": formatting.clipped(", ".join(first.owner))} if first.owner else {},
        message=message,
        why=[_one_line(sentence) for sentence in first.why[:MAX_SENTENCES]],
        notes=_notes(first) if len(group) == 1 else [],
    )


def _problem_entry(problem: ProblemRecord, results: list[ResultRecord]) -> SummaryEntry:
    facts = {
        "At stake": "; ".join(problem.amounts),
        "Cause": problem.cause,
        "Since": problem.since,
        "Owner": ", ".join(problem.owners),
        "Next step": problem.next_step,
    }
    entry = _entry(results[:1])
    notes = list(entry.notes)
    related = [formatting.clipped(each.name) for each in results[1:] if each.status in TROUBLE]
    if related:
        notes.append(f"also found by: {formatting.listed(related, 2)}")
    return replace(
        entry,
        headline=_one_line(problem.title),
        facts={label: formatting.clipped(_one_line(text)) for label, text in facts.items() if text},
        notes=notes,
    )


def _notes(result: ResultRecord) -> list[str]:
    notes = [
        result.table,
        "whole table" if result.whole_table else None,
        f"after {result.after}" if result.after else None,
        result.news,
    ]
    return [formatting.clipped(note) for note in notes if note]


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= MAX_SENTENCE_LENGTH else text[:MAX_SENTENCE_LENGTH] + "…"
