"""A run as a reader gets it: its outline, with the charts and proofs that are worth fetching."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from dvkit.checks.base.finding import TROUBLE
from dvkit.errors import DvkitError
from dvkit.query.request import settled
from dvkit.query.scanner import Scanner
from dvkit.redaction import redact
from dvkit.runs.key_figure import key_figure
from dvkit.runs.record import ProblemRecord
from dvkit.runs.result import Result
from dvkit.views.chart_spec import ChartSpec
from dvkit.views.charts import Charts, charts_of, main_charts_of
from dvkit.views.outline import Outline, outline_of
from dvkit.views.problems import headline_of, problem_records
from dvkit.views.proof import Proof, known_proof, proof_of

if TYPE_CHECKING:
    from dvkit.analysis.monitoring.overview import Overview

MAX_TOLD_IN_FULL = 30
# Many checks that could not run, as when a database is down, must not crowd out the real failures.
MAX_ERRORS_TOLD_IN_FULL = 3
MAX_VERIFIED = 6
# The kinds of check whose pass has a figure to show, the most telling first.
_KINDS_WITH_FIGURES = ("reconcile", "pipeline", "trend", "distribution", "unknown_ratio", "metric", "monitor")
_proofs: WeakKeyDictionary[Result, Proof] = WeakKeyDictionary()


@dataclass
class Card:
    """What is shown of a result that is told in full."""

    charts: list[ChartSpec] = field(default_factory=list)
    overview: "Overview | None" = None
    proof: Proof | None = None
    notes: list[str] = field(default_factory=list)
    """What could not be fetched, and why."""


@dataclass(frozen=True)
class Story:
    """All that `story.html` shows."""

    outline: Outline
    cards: dict[Result, Card]
    """For the results that are told in full."""
    problems: list[ProblemRecord] = field(default_factory=list)
    """The lines of a run's table of problems, in the outline's order."""
    verified: list[Result] = field(default_factory=list)
    """The passes that are shown with their figure and chart."""

    @staticmethod
    def title(result: Result) -> str:
        return headline_of(result).title if result.status in TROUBLE else result.message

    @staticmethod
    def figure(result: Result) -> str:
        return key_figure(result.kind, result.status, result.value, result.details.get("totals", {})).text

    def proof(self, result: Result) -> Proof | None:
        """Every failure has one, if only of what its result holds."""
        card = self.cards.get(result)
        if card and card.proof:
            return card.proof
        if result.status in ("fail", "warn"):
            return known_proof(result)
        return None

    def listed(self, status: str) -> list[Result]:
        """The results of this status that have no place further up."""
        return [result for result in self.outline.others[status] if result not in self.verified]

    @staticmethod
    def by_message(results: Sequence[Result]) -> list[list[Result]]:
        """Checks that went unjudged for one reason share a line."""
        alike: dict[object, list[Result]] = {}
        for result in results:
            key = result if result.status == "pass" else result.message
            alike.setdefault(key, []).append(result)
        return list(alike.values())

    @staticmethod
    def by_table(results: Sequence[Result]) -> dict[str, list[Result]]:
        tables: dict[str, list[Result]] = {}
        for result in results:
            tables.setdefault(result.table or "Other", []).append(result)
        return tables


def story_of_run(results: Sequence[Result], worst_first: Sequence[Result]) -> Story:
    """The story of a run's results. What it fetches is kept, so telling it again costs no query."""
    outline = outline_of(worst_first)
    verified = _verified(outline)
    cards = _problem_cards(outline)
    for result, charts in zip(verified, main_charts_of(verified), strict=True):
        cards[result] = _card(charts)
    _add_overviews(cards)
    return Story(outline, cards, problem_records(outline.problems, results), verified)


def story_of_result(result: Result) -> Story:
    """The story of one check, which is told in full even if it passed."""
    outline = outline_of([result, *result.related], lead=result)
    cards = _problem_cards(outline)
    if result not in cards:
        cards[result] = _card(charts_of([result])[0])
    _add_overviews(cards)
    return Story(outline, cards)


def _verified(outline: Outline) -> list[Result]:
    """The passes to show. Beside problems they would distract, unless the run is a small one."""
    passes = outline.others["pass"]
    if outline.problems and len(passes) > MAX_VERIFIED:
        return []
    candidates = [each for each in passes if each.kind in _KINDS_WITH_FIGURES and each.evidence]
    candidates.sort(key=lambda result: _KINDS_WITH_FIGURES.index(result.kind))
    return candidates[:MAX_VERIFIED]


def _problem_cards(outline: Outline) -> dict[Result, Card]:
    results = [item.result for item in outline.items()]
    judged = [result for result in results if result.status in ("fail", "warn")]
    broken = [result for result in results if result.status == "error"]
    chosen = judged[:MAX_TOLD_IN_FULL] + broken[:MAX_ERRORS_TOLD_IN_FULL]

    cards = {result: _card(charts) for result, charts in zip(chosen, charts_of(chosen), strict=True)}
    new = [result for result in chosen if result not in _proofs]
    for result, proof in zip(new, Scanner().complete(settled(map(proof_of, new))), strict=True):
        if isinstance(proof, Exception):
            cards[result].notes.append(f"The rows and their SQL could not be fetched. {error_message(proof)}")
        else:
            _proofs[result] = proof
    for result, card in cards.items():
        card.proof = _proofs.get(result)
    return cards


def _card(charts: Charts) -> Card:
    errors = [chart for chart in charts if isinstance(chart, Exception)]
    return Card(
        charts=[chart for chart in charts if not isinstance(chart, Exception)],
        notes=[f"A chart could not be drawn. {error_message(error)}" for error in errors[:1]],
    )


def _add_overviews(cards: dict[Result, Card]) -> None:
    """The results of one monitor share their overview, which only the first shows."""
    shown = []
    for result, card in cards.items():
        overview = result.evidence.overview if result.evidence else None
        if overview and overview not in shown:
            shown.append(overview)
            card.overview = overview


def error_message(error: Exception) -> str:
    """What a reader is told of an error, without any secret."""
    return redact(str(error) if isinstance(error, DvkitError) else f"{type(error).__name__}: {error}")
