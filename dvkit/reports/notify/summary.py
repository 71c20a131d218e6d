"""What a message may say of a report: statuses, sentences and charts, but never rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from dvkit import formatting
from dvkit.checks.base.finding import TROUBLE, worst
from dvkit.redaction import redact
from dvkit.reports import Report
from dvkit.reports.notify.alarms import Result, worst_first
from dvkit.runs.result import UNASKED
from dvkit.runs.verdict import omission_of, tone
from dvkit.views.figures import Figure
from dvkit.views.style import STATUS_WORDS

LONGEST_SENTENCE = 500
MAX_SENTENCES = 4


@dataclass(frozen=True)
class Summary:
    suite: str
    date: date
    status: str
    verdict: str
    results: Sequence[Result]
    whole: bool = False
    """Whether every check had its turn."""
    figures: Mapping[int, Figure] = field(default_factory=dict)
    page: Path | None = None
    link: str | None = None
    mark: str | None = None
    """Tells this report from any other, and from a rerun."""
    left_out: Sequence[str] = ()
    """The names of the suite's checks that were not run."""

    @property
    def tone(self) -> str:
        """The status whose colour the verdict takes."""
        return tone(self.status, bool(self.left_out))

    @property
    def label(self) -> str:
        """For the subject, by which people sort their mail unread."""
        return self.status.upper() if self.tone == self.status else "PARTIAL"

    @classmethod
    def of(cls, report: Report, link: str | None) -> "Summary":
        results = [each | {"index": n} for n, each in enumerate(report.run["results"] if report.run else [])]
        page = report.page if report.page and report.page.is_file() else None
        return cls(
            report.suite,
            report.date,
            report.status,
            _sentence(redact(report.verdict)),
            [_breakdown(report.error), *results] if report.error else results,
            whole=bool(results) and not (report.partial or report.error),
            figures=report.figures,
            left_out=report.left_out,
            page=page,
            link=f"{link.rstrip('/')}/{quote(page.name)}" if link and page else None,
            mark=sha256(f"{report.date} {report.template} {report.started}".encode()).hexdigest()[:16],
        )

    def owned(self, owners: set[str]) -> "Summary":
        """The owners' results with their follow-ups, and what came unasked about the same tables."""
        own = [result for result in self.results if owners.intersection(result.get("owner", ()))]
        names, tables = {result["name"] for result in own}, {result["table"] for result in own}
        results = [
            result
            for result in self.results
            if owners.intersection(result.get("owner", ()))
            or result.get("after") in names
            or (result["check"] in UNASKED and result["table"] in tables)
        ]
        troubled = sum(result["status"] in TROUBLE for result in results)
        state = f"{troubled:,} need{'s' * (troubled == 1)} attention" if troubled else "none is in trouble"
        verdict = f"Of your {formatting.counted(len(results), 'check')} for {self.date}, {state}"
        verdict += f"; {omission_of(self.left_out)}." if self.left_out else "."
        return replace(self, results=results, verdict=verdict, status=worst(r["status"] for r in results))


def _breakdown(reason: str) -> Result:
    return {
        "name": "The whole suite",
        "check": "run",
        "table": None,
        "status": "error",
        "message": redact(reason),
    }


@dataclass(frozen=True)
class Entry:
    """A result in words, standing for all that say the same, as they do when a database is down."""

    status: str
    word: str
    title: str
    message: str
    why: list[str]
    notes: list[str]
    count: int
    index: int
    """Its place in the run, or -1 for a run that broke down."""


def entries(results: Sequence[Result]) -> list[Entry]:
    alike: dict[tuple[str, ...], list[Result]] = {}
    for n, result in enumerate(worst_first(results)):
        shared = result["status"] in ("error", "pending")
        alike.setdefault((result["status"], result["message"] if shared else str(n)), []).append(result)
    return [_entry(group) for group in alike.values()]


def _entry(group: list[Result]) -> Entry:
    first = group[0]
    after = first.get("after") and f"after {first['after']}"
    extent = "whole table" if first.get("whole_table") else None
    notes = [first["table"], extent, after, first.get("news")] if len(group) == 1 else []
    message = _sentence(first["message"])
    return Entry(
        first["status"],
        STATUS_WORDS[first["status"]],
        formatting.listed((formatting.clipped(result["name"]) for result in group), most=2),
        message if message.endswith((".", "?", "!", "…")) else f"{message}.",
        [_sentence(sentence) for sentence in first.get("why", [])[:MAX_SENTENCES]],
        [formatting.clipped(note) for note in notes if note],
        len(group),
        first.get("index", -1),
    )


def _sentence(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_SENTENCE else text[:LONGEST_SENTENCE] + "…"
