"""Orders results as a reader wants them: each problem with what followed from it, worst first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dvkit.checks.base.finding import WORST_FIRST
from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.runs.result import Result
from dvkit.views.cells import Grid
from dvkit.views.chart_spec import ChartSpec

if TYPE_CHECKING:
    from dvkit.analysis.monitoring.overview import Overview

PROBLEMS = ("error", "fail", "warn")
MAX_TOLD_IN_FULL = 30


@dataclass(eq=False)
class Item:
    result: Result
    follow_ups: list["Item"] = field(default_factory=list)
    """The checks that ran because this one failed."""
    consequences: list["Item"] = field(default_factory=list)
    """Failures downstream or on the table that it found empty, or errors with the same message."""
    in_full: bool = False
    """Whether it is shown with charts, rows and SQL."""
    charts: list[ChartSpec] = field(default_factory=list)
    chart_error: str = ""
    overview: "Overview | None" = None

    @property
    def sample(self) -> Grid:
        return Grid(self.result.sample, is_diff=self.result.kind == "diff")

    @property
    def lists_totals(self) -> bool:
        """A reconciliation's sample holds measures, and no rows of a table."""
        return bool(self.result.evidence and self.result.evidence.compares_totals)

    @property
    def why(self) -> list[str]:
        """What is marked as new need not be called so again."""
        if self.result.news != "new":
            return list(self.result.why)
        needless = {age.sentence for age in self.result.ages if age.kind == "new"}
        return [sentence for sentence in self.result.why if sentence not in needless]

    @property
    def further_problems(self) -> int:
        """How many of those that hang on it are in trouble too."""
        return sum(each.result.status in PROBLEMS for each in self.family() if each is not self)

    def family(self) -> Iterator["Item"]:
        yield self
        for each in (*self.follow_ups, *self.consequences):
            yield from each.family()


@dataclass(frozen=True)
class Story:
    problems: list[Item]
    others: dict[str, list[Result]]
    """The remaining results, by status."""

    def told(self) -> list[Item]:
        """The problems and all that hangs on them; consequences, which are folded away, come last."""
        items = [item for problem in self.problems for item in problem.family()]
        folded = {each for item in items for each in item.consequences}
        return sorted(items, key=folded.__contains__)

    def by_message(self, results: Sequence[Result]) -> list[list[Result]]:
        """Checks that went unjudged for one reason share a line."""
        alike: dict[object, list[Result]] = {}
        for result in results:
            alike.setdefault(result if result.status == "pass" else result.message, []).append(result)
        return list(alike.values())

    def by_table(self, status: str) -> dict[str, list[Result]]:
        tables: dict[str, list[Result]] = {}
        for result in self.others[status]:
            tables.setdefault(result.table or "Other", []).append(result)
        return tables


def tally(statuses: Iterable[str]) -> dict[str, int]:
    counts = Counter(statuses)
    return {status: counts[status] for status in WORST_FIRST if counts[status]}


def story_of(worst_first: Sequence[Result], lead: Result | None = None) -> Story:
    """Fetches the charts too, all in shared rounds. `lead` is told in full even if it passed."""
    story = outline_of(worst_first, lead)
    _illustrate([i for i in story.told() if i.result.status in PROBLEMS or i.result is lead])
    return story


def outline_of(worst_first: Sequence[Result], lead: Result | None = None) -> Story:
    """The story without its charts, which costs no query."""
    items = {r: Item(r) for r in worst_first if r.status in PROBLEMS or r.after or r is lead}
    named = {result.name: item for result, item in reversed(items.items())}
    first_errors = {
        r.message: item for r, item in reversed(items.items()) if r.status == "error" and not r.after
    }
    empty = {(r.table, r.date): item for r, item in items.items() if r.kind == "has_rows"}
    story = Story([], {status: [] for status in ("pending", "skip", "pass")})
    for result in worst_first:
        item = items.get(result)
        parent = named.get(result.after or "")
        cause = (
            first_errors.get(result.message) if result.status == "error" else named.get(result.upstream or "")
        )
        if result.status in ("fail", "warn") and result.check and not cause:
            cause = next(filter(None, (empty.get((t.name, result.date)) for t in result.check.tables)), None)
        if item and parent and parent not in item.family():
            parent.follow_ups.append(item)
        elif item and cause and cause not in item.family() and result is not lead:
            cause.consequences.append(item)
        elif item and (result.status in PROBLEMS or result is lead):
            story.problems.append(item)
        else:
            story.others[result.status].append(result)
    return story


def _illustrate(items: list[Item]) -> None:
    # The terminal tells the same story, and should not wait for numpy.
    from dvkit.views.charts import charts_of

    # Many checks that could not run, as when a database is down, must not crowd out the real failures.
    broken = [item for item in items if item.result.status == "error"]
    judged = [item for item in items if item.result.status != "error"]
    chosen = judged[:MAX_TOLD_IN_FULL] + broken[: MAX_TOLD_IN_FULL // 10]
    overviews = []
    for item in chosen:
        overview = item.result.evidence and item.result.evidence.overview
        # The results of one monitor share their overview, which only the first shows.
        if overview and overview not in overviews:
            overviews.append(overview)
            item.overview = overview
    for item, charts in zip(chosen, charts_of([item.result for item in chosen]), strict=True):
        item.in_full = True
        item.charts = [chart for chart in charts if not isinstance(chart, Exception)]
        item.chart_error = next(
            (error_message(chart) for chart in charts if isinstance(chart, Exception)), ""
        )


def error_message(error: Exception) -> str:
    return redact(str(error) if isinstance(error, DvkitError) else f"{type(error).__name__}: {error}")
