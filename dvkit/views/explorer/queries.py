"""What is to be seen from any place in an investigation. Nothing is fetched or worked out twice."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import wraps
from typing import Any, TypeVar

from dvkit import formatting
from dvkit.analysis.diagnosis.diagnose import best_splits, candidates
from dvkit.analysis.diagnosis.dimensions import usable
from dvkit.analysis.evidence.base import Evidence, Segment
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Status
from dvkit.errors import DvkitError
from dvkit.models import as_list
from dvkit.query.request import Answer, together, traced
from dvkit.redaction import masked_sql
from dvkit.runs.result import Result, Statements
from dvkit.tables.rows import Rows
from dvkit.tables.window import Window
from dvkit.views import charts
from dvkit.views.chart_spec import TimeChart
from dvkit.views.explorer import limits
from dvkit.views.explorer.paging import Page, ordering, page_of, sortable
from dvkit.views.explorer.segments import segments

T = TypeVar("T")
Job = Callable[["Sights", "Place"], Coroutine[Any, Any, T]]
OFFENDING = "offending"
ON_SCREEN = ("past", "segments", "rows", "page")
_FIELDS: dict[str, tuple[str, ...]] = {}


@dataclass(frozen=True)
class Place:
    window: Window | None = None
    newest: Window | None = None
    """The chart's last period. It stays put while days within the chart are picked."""
    segment: tuple[tuple[str, Any], ...] = ()
    split: str | None = None
    """None leaves the choice to the data, here and in the next three."""
    measure: str | None = None
    setting: Any = None
    side: str | None = None
    sort: str | None = None
    descending: bool = False
    page: int = 1

    def only(self, *fields: str) -> "Place":
        return Place(**{name: getattr(self, name) for name in fields})


def _kept_by(*fields: str) -> Callable[[Job[T]], Callable[["Sights", Place], T]]:
    """Makes a method of a coroutine, which sees only these fields and runs once for each value of them."""

    def decorate(job: Job[T]) -> Callable[["Sights", Place], T]:
        _FIELDS[job.__name__] = fields

        @wraps(job)
        def fetch(self: "Sights", place: Place) -> T:
            key = job.__name__, place.only(*fields)
            if key not in self.known:
                answers: list[Answer] = []
                self.known[key] = self.result.ask(traced(job(self, key[1]), answers)), answers
            found: T = self.known[key][0]
            return found

        return fetch

    return decorate


class Sights:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.start = result.evidence.window if result.evidence else None
        self.known: dict[tuple[str, Place], tuple[Any, list[Answer]]] = {}

    def check(self, place: Place) -> Check | None:
        check = self.result.check
        return limits.tuned(check, place.setting) if check and place.setting is not None else check

    @_kept_by("window")
    async def _widened(self, place: Place) -> tuple[Evidence, dict[str, int]]:
        """The evidence with all its dimensions, and about how many values the suggested ones have."""
        own = self.result.require_evidence()
        if place.window and place.window != own.window:
            evidence, sizes = self._widened(Place(own.window))
            # Rejects that lack a dimension were taken out by their keys, which holds for that day alone.
            if len(evidence.sides) == len(own.sides):
                return evidence.during(place.window), sizes
            own = own.during(place.window)
        choice = await candidates(own)
        return choice.evidence, choice.sizes

    def today(self, place: Place, *also: str | None) -> Evidence:
        """The day's evidence in the segment, with all its sides if they have these dimensions."""
        evidence, names = self.any_day(place, *also), filter(None, [*dict(place.segment), *also])
        if not all(usable(rows, name) for name in names for rows in evidence.sides):
            return self.widest(place)
        return _narrowed(evidence.during(place.window) if place.window else evidence, place)

    def widest(self, place: Place) -> Evidence:
        """The same with every dimension that it can be split by, and for that perhaps without its rejects."""
        return _narrowed(self._widened(place)[0], place)

    def any_day(self, place: Place, *also: str | None) -> Evidence:
        """The evidence, not yet narrowed, in the form that holds for other days too."""
        own = self.result.require_evidence()
        # Unnarrowed rows must not wait for the search for dimensions, nor fail with it.
        wide = self._widened(Place(own.window))[0] if place.segment or any(also) else own
        return wide if len(wide.sides) == len(own.sides) else own

    def unfollowed(self, place: Place) -> list[str]:
        """The segment's dimensions that some side lacks, and that the chart therefore passes over."""
        sides = self.any_day(place).sides
        return [name for name, _ in place.segment if not all(usable(rows, name) for rows in sides)]

    def _charted(self, place: Place) -> Evidence:
        left_out, evidence = self.unfollowed(place), self.any_day(place)
        steps = tuple(step for step in place.segment if step[0] not in left_out)
        evidence = evidence.during(place.newest) if place.newest else evidence
        return limits.under(self.check(place), _narrowed(evidence, replace(place, segment=steps)))

    @_kept_by("newest", "segment", "measure", "setting")
    async def past(self, place: Place) -> tuple[TimeChart | None, dict[datetime, Status]]:
        """The chart over time, and each of its periods' status. The two share their scans."""
        result, evidence, check = self.result, self._charted(place), self.check(place)
        if not evidence.window:
            return None, {}
        one_group = set(evidence.groups) <= set(dict(place.segment))
        details = {} if one_group else result.details
        seen = replace(result, check=check, evidence=evidence, details=details)
        # A segment's rows are fewer, but as many must be read to find them.
        periods = await self._charted(place.only("newest")).periods_to_show()
        if evidence.learns_limits:
            # Or else each of the two would work out the same limits.
            await evidence.timeline(periods)
        figure, verdicts = await together(
            charts.over_time(seen, periods), limits.verdicts(check, evidence, periods)
        )
        return figure, verdicts

    def chart(self, place: Place) -> TimeChart | None:
        return self.past(place)[0]

    def verdicts(self, place: Place) -> dict[datetime, Status]:
        return self.past(place)[1]

    def is_off(self, place: Place) -> bool:
        """Whether a difference here is more than the ordinary wobble about an expected figure."""
        if not (self.result.evidence and self.result.evidence.learns_limits and place.window):
            return True
        return self.verdicts(place).get(place.window.start.replace(tzinfo=None)) == "fail"

    def columns(self, place: Place) -> list[str]:
        """All that the bars could be split by."""
        evidence, suggested = self._widened(place)
        named = [name for name, column in evidence.sides[0].relation.columns.items() if sortable(column)]
        shared = [name for name in named if all(usable(rows, name) for rows in evidence.sides)]
        return [name for name in dict.fromkeys([*suggested, *shared]) if name not in dict(place.segment)]

    @_kept_by("window", "segment", "measure")
    async def suggestions(self, place: Place) -> list[str]:
        """What still divides the segment: the check's groups and causes, and then the most telling."""
        evidence, open_ = self.widest(place), self.columns(place)
        groups = evidence.groups or getattr(self.result.check, "by", ())
        own = [evidence.sides[0].column(name).name for name in groups]
        best = await best_splits(
            evidence, {n: size for n, size in self._widened(place)[1].items() if n in open_}
        )
        causes = self.result.causes if place.window == self.start and not place.measure else ()
        blamed = [name for cause in causes for name in cause.segment if name in best]
        return [name for name in dict.fromkeys([*own, *blamed, *best]) if name in open_]

    def split(self, place: Place) -> str | None:
        return place.split or next(iter(self.suggestions(place)), None)

    @_kept_by("window", "segment", "measure", "split")
    async def segments(self, place: Place) -> list[Segment]:
        split = self.split(place)
        return await segments(self.today(place, split), split)

    def sides(self) -> list[str]:
        """The sets of rows that the grid can show, the default first."""
        evidence = self.result.require_evidence()
        names = [rows.name for rows in evidence.sides]
        names = [f"{name} ({n + 1})" if names.count(name) > 1 else name for n, name in enumerate(names)]
        if not evidence.has_offending_rows:
            return names[:1]
        return [OFFENDING, *names] if evidence.opens_on_offending_rows else [*names, OFFENDING]

    @_kept_by("window", "segment", "side")
    async def rows(self, place: Place) -> Rows:
        sides, evidence = self.sides(), self.today(place)
        if (side := place.side or sides[0]) == OFFENDING:
            return await evidence.offending_for_paging()
        if (at := sides.index(side) - (sides[0] == OFFENDING)) >= len(evidence.sides):
            raise DvkitError(
                f"{side} has no {formatting.listed(self.unfollowed(place), last='or')}. Go back a step."
            )
        return evidence.sides[at]

    @_kept_by("window", "segment", "measure", "side", "sort", "descending", "page")
    async def page(self, place: Place) -> Page:
        rows, evidence, side = self.rows(place), self.today(place), place.side or self.sides()[0]
        worst_first = evidence.offending_order(rows) if side == OFFENDING else None
        at_the_end = evidence.trailing_columns if side == OFFENDING else []
        order = ordering(rows, place.sort, place.descending) if place.sort else as_list(worst_first or ())
        return await page_of(rows, place.page, order, self._telling(place, evidence), at_the_end)

    def _telling(self, place: Place, evidence: Evidence) -> list[str]:
        """What the check reads and the causes name, which must not lie beyond the grid's edge."""
        blamed = (
            name
            for cause in self.result.causes
            for each in (cause.segment, *cause.equivalent[:1])
            for name in each
        )
        names = [*blamed, *self.result.details.get("empty", ()), *dict(place.segment)]
        return [*evidence.leading_columns, *names]

    def sql(self, place: Place) -> Statements:
        """The statements behind the chart, the bars and the grid; without those, the result's own."""
        for look in (self.past, self.segments, self.page) if self.result.evidence else ():
            with suppress(DvkitError):
                look(place)
        answers = [
            answer
            for (part, at), (_, answers) in list(self.known.items())
            if part in ON_SCREEN and at == place.only(*_FIELDS[part])
            for answer in answers
        ]
        return Statements(
            dict.fromkeys(masked_sql(sql) for answer in answers for sql in answer.sql) or self.result.sql
        )


def _narrowed(evidence: Evidence, place: Place) -> Evidence:
    if place.measure:
        evidence = evidence.with_measure(place.measure)
    return evidence.drill_into(dict(place.segment))
