"""The state of an explorer's view, and the cached queries for its chart, bars and grid."""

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
from dvkit.checks.row_count import RowCount
from dvkit.errors import DvkitError
from dvkit.models import as_list
from dvkit.query.measure import count
from dvkit.query.request import Answer, together, traced
from dvkit.redaction import masked_sql
from dvkit.runs.result import Result, Statements
from dvkit.tables.rows import Rows
from dvkit.tables.window import Window
from dvkit.views import charts
from dvkit.views.chart_spec import TimeChart
from dvkit.views.explorer import limits
from dvkit.views.explorer.crosstab import Crosstab, crosstab
from dvkit.views.explorer.paging import Page, ordering, page_of, sortable
from dvkit.views.explorer.rerun import result_for
from dvkit.views.explorer.segments import segments

T = TypeVar("T")
Job = Callable[["ViewQueries", "ViewState"], Coroutine[Any, Any, T]]
OFFENDING = "offending"
ON_SCREEN = ("past", "segments", "rows", "page")
_FIELDS: dict[str, tuple[str, ...]] = {}


@dataclass(frozen=True)
class ViewState:
    """All the choices that a user has made in an explorer."""

    window: Window | None = None
    newest: Window | None = None
    """The chart's last period. It stays put while days within the chart are picked."""
    reach: int = 0
    """How many periods the chart must span, where more than usual lie between the checked and the picked."""
    segment: tuple[tuple[str, Any], ...] = ()
    split: str | None = None
    """None leaves the choice to the data, here and in the next three."""
    measure: str | None = None
    setting: Any = None
    side: str | None = None
    sort: str | None = None
    descending: bool = False
    page: int = 1
    across: str | None = None
    """A second dimension, which turns the bars into a heat map."""

    def only(self, *fields: str) -> "ViewState":
        return ViewState(**{name: getattr(self, name) for name in fields})


def _cached_by(*fields: str) -> Callable[[Job[T]], Callable[["ViewQueries", ViewState], T]]:
    """Turn a coroutine into a method that sees only these fields of the state, and is cached by them."""

    def decorate(job: Job[T]) -> Callable[["ViewQueries", ViewState], T]:
        _FIELDS[job.__name__] = fields

        @wraps(job)
        def fetch(self: "ViewQueries", state: ViewState) -> T:
            key = job.__name__, state.only(*fields)
            if key not in self.cache:
                answers: list[Answer] = []
                self.cache[key] = self.result.ask(traced(job(self, key[1]), answers)), answers
            found: T = self.cache[key][0]
            return found

        return fetch

    return decorate


class ViewQueries:
    """Fetches what any state of one result's explorer shows, and caches it."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.start = result.evidence.window if result.evidence else None
        self._results: dict[Window, Result] = {}
        self.cache: dict[tuple[str, ViewState], tuple[Any, list[Answer]]] = {}

    def check(self, state: ViewState) -> Check | None:
        check = self.result.check
        return limits.tuned(check, state.setting) if check and state.setting is not None else check

    def check_or_row_count(self, state: ViewState) -> Check | None:
        """The same, with a check that stands in for the unasked result that a table has no rows."""
        if self.result.kind == "has_rows":
            return RowCount(table=(self.result.require_evidence().sides[0].relation.table,))
        return self.check(state)

    def verdict(self, state: ViewState) -> Result:
        """The result of the check as it is set, for all the rows of the period in view."""
        window = state.window
        check = self.check_or_row_count(ViewState())
        if not (check and window) or window == self.start:
            return self.result
        if window not in self._results:
            result = result_for(self.result, check, window)
            if result.status == "error":
                raise DvkitError(result.message)
            self._results[window] = result
        return self._results[window]

    @_cached_by("window")
    async def empty_tables(self, state: ViewState) -> list[str]:
        """The tables that have no rows at all in the period. Those of rejects rightly have none."""
        evidence = self.any_day(state)
        if not state.window:
            return []
        sides = evidence.during(state.window).sides
        sides = sides[: len(sides) - evidence.optional_sides]
        counts = await together(*map(count, sides))
        return [rows.name for rows, found in zip(sides, counts, strict=True) if not found]

    @_cached_by("window")
    async def _with_dimensions(self, state: ViewState) -> tuple[Evidence, dict[str, int]]:
        """The evidence with all its dimensions, and about how many values the suggested ones have."""
        own = self.result.require_evidence()
        if state.window and state.window != own.window:
            evidence, sizes = self._with_dimensions(ViewState(own.window))
            # Rejects that lack a dimension were taken out by their keys, which holds for that day alone.
            if len(evidence.sides) == len(own.sides):
                return evidence.during(state.window), sizes
            own = own.during(state.window)
        choice = await candidates(own)
        return choice.evidence, choice.sizes

    def evidence_in_view(self, state: ViewState, *also: str | None) -> Evidence:
        """The day's evidence in the segment, with all its sides if they have these dimensions."""
        evidence = self.any_day(state, *also)
        names = filter(None, [*dict(state.segment), *also])
        if not all(usable(rows, name) for name in names for rows in evidence.sides):
            return self.widest(state)
        return _narrowed(evidence.during(state.window) if state.window else evidence, state)

    def widest(self, state: ViewState) -> Evidence:
        """The same with every dimension that it can be split by, and for that perhaps without its rejects."""
        return _narrowed(self._with_dimensions(state)[0], state)

    def any_day(self, state: ViewState, *also: str | None) -> Evidence:
        """The evidence, not yet narrowed, in the form that holds for other days too."""
        own = self.result.require_evidence()
        # Unnarrowed rows must not wait for the search for dimensions, nor fail with it.
        wide = self._with_dimensions(ViewState(own.window))[0] if state.segment or any(also) else own
        return wide if len(wide.sides) == len(own.sides) else own

    def unshared_dimensions(self, state: ViewState) -> list[str]:
        """The segment's dimensions that some side lacks, and that the chart therefore passes over."""
        sides = self.any_day(state).sides
        return [name for name, _ in state.segment if not all(usable(rows, name) for rows in sides)]

    def _charted(self, state: ViewState) -> Evidence:
        left_out = self.unshared_dimensions(state)
        evidence = self.any_day(state)
        steps = tuple(step for step in state.segment if step[0] not in left_out)
        evidence = evidence.during(state.newest) if state.newest else evidence
        return limits.under(self.check(state), _narrowed(evidence, replace(state, segment=steps)))

    @_cached_by("newest", "reach", "segment", "measure", "setting")
    async def past(self, state: ViewState) -> tuple[TimeChart | None, dict[datetime, Status]]:
        """The chart over time, and each of its periods' status. The two share their scans."""
        result = self.result
        evidence = self._charted(state)
        check = self.check(state)
        if not evidence.window:
            return None, {}
        one_group = set(evidence.groups) <= set(dict(state.segment))
        details = {} if one_group else result.details
        seen = replace(result, check=check, evidence=evidence, details=details)
        # A segment's rows are fewer, but as many must be read to find them.
        periods = await self._charted(state.only("newest")).periods_to_show()
        periods = max(periods, state.reach)
        if evidence.learns_limits:
            # Or else each of the two would work out the same limits.
            await evidence.timeline(periods)
        figure, verdicts = await together(
            charts.over_time(seen, periods), limits.verdicts(check, evidence, periods)
        )
        return figure, verdicts

    def chart(self, state: ViewState) -> TimeChart | None:
        return self.past(state)[0]

    def verdicts(self, state: ViewState) -> dict[datetime, Status]:
        return self.past(state)[1]

    def is_off(self, state: ViewState) -> bool:
        """Whether a difference here is more than the ordinary wobble about an expected figure."""
        if not (self.result.evidence and self.result.evidence.learns_limits and state.window):
            return True
        return self.verdicts(state).get(state.window.start.replace(tzinfo=None)) == "fail"

    def columns(self, state: ViewState) -> list[str]:
        """All that the bars could be split by."""
        evidence, suggested = self._with_dimensions(state)
        named = [name for name, column in evidence.sides[0].relation.columns.items() if sortable(column)]
        shared = [name for name in named if all(usable(rows, name) for rows in evidence.sides)]
        return [name for name in dict.fromkeys([*suggested, *shared]) if name not in dict(state.segment)]

    @_cached_by("window", "segment", "measure")
    async def suggestions(self, state: ViewState) -> list[str]:
        """What still divides the segment: the check's groups and causes, and then the most telling."""
        evidence = self.widest(state)
        available = self.columns(state)
        groups = evidence.groups or getattr(self.result.check, "by", ())
        own = [evidence.sides[0].column(name).name for name in groups]
        best = await best_splits(
            evidence, {n: size for n, size in self._with_dimensions(state)[1].items() if n in available}
        )
        causes = self.result.causes if state.window == self.start and not state.measure else ()
        blamed = [name for cause in causes for name in cause.segment if name in best]
        return [name for name in dict.fromkeys([*own, *blamed, *best]) if name in available]

    def split(self, state: ViewState) -> str | None:
        return state.split or next(iter(self.suggestions(state)), None)

    def split_seen(self, state: ViewState) -> str | None:
        """The split that was chosen, or else the suggested one if that has been looked at."""
        is_suggested = ("suggestions", state.only(*_FIELDS["suggestions"])) in self.cache
        return self.split(state) if is_suggested else state.split

    def splits(self, state: ViewState) -> list[str]:
        """The dimensions of the bars or of the heat map: none, one or two."""
        return list(dict.fromkeys(filter(None, [self.split(state), state.across])))

    @_cached_by("window", "segment", "measure", "split", "across")
    async def segments(self, state: ViewState) -> list[Segment]:
        splits = self.splits(state)
        return await segments(self.evidence_in_view(state, *splits), splits)

    def crosstab(self, state: ViewState) -> Crosstab | None:
        """The heat map, where the view is split by two dimensions."""
        splits = self.splits(state)
        if len(splits) < 2:
            return None
        return crosstab(self.evidence_in_view(state, *splits), splits, self.segments(state))

    def sides(self) -> list[str]:
        """The sets of rows that the grid can show, the default first."""
        evidence = self.result.require_evidence()
        names = [rows.name for rows in evidence.sides]
        names = [f"{name} ({n + 1})" if names.count(name) > 1 else name for n, name in enumerate(names)]
        if not evidence.has_offending_rows:
            return names[:1]
        return [OFFENDING, *names] if evidence.opens_on_offending_rows else [*names, OFFENDING]

    def side(self, state: ViewState) -> str:
        """The set of rows in the grid."""
        return state.side or self.sides()[0]

    @_cached_by("window", "segment", "side")
    async def rows(self, state: ViewState) -> Rows:
        evidence = self.evidence_in_view(state)
        side = self.side(state)
        if side == OFFENDING:
            return await evidence.offending_for_paging()
        index = [name for name in self.sides() if name != OFFENDING].index(side)
        if index >= len(evidence.sides):
            lacking = formatting.listed(self.unshared_dimensions(state), last="or")
            raise DvkitError(f"{side} has no {lacking}. Go back a step.")
        return evidence.sides[index]

    @_cached_by("window", "segment", "measure", "side", "sort", "descending", "page")
    async def page(self, state: ViewState) -> Page:
        rows = self.rows(state)
        evidence = self.evidence_in_view(state)
        side = self.side(state)
        worst_first = evidence.offending_order(rows) if side == OFFENDING else None
        trailing = evidence.trailing_columns if side == OFFENDING else []
        order = ordering(rows, state.sort, state.descending) if state.sort else as_list(worst_first or ())
        return await page_of(rows, state.page, order, self._leading_columns(state, evidence), trailing)

    def added_columns(self, state: ViewState) -> list[str]:
        """The columns that the grid puts first, some of which may be looked up."""
        known = self.rows(state).relation.columns
        return [name for name in self._leading_columns(state, self.evidence_in_view(state)) if name in known]

    def _leading_columns(self, state: ViewState, evidence: Evidence) -> list[str]:
        """What the check reads and the causes name, which must not lie beyond the grid's edge."""
        blamed = (
            name
            for cause in self.result.causes
            for each in (cause.segment, *cause.equivalent[:1])
            for name in each
        )
        names = [*blamed, *self.result.details.get("empty", ()), *dict(state.segment)]
        return [*evidence.leading_columns, *names]

    def sql(self, state: ViewState) -> Statements:
        """The statements behind the chart, the bars and the grid; without those, the result's own."""
        for look in (self.past, self.segments, self.page) if self.result.evidence else ():
            with suppress(DvkitError):
                look(state)
        answers = [
            answer
            for (part, at), (_, answers) in list(self.cache.items())
            if part in ON_SCREEN and at == state.only(*_FIELDS[part])
            for answer in answers
        ]
        return Statements(
            dict.fromkeys(masked_sql(sql) for answer in answers for sql in answer.sql) or self.result.sql
        )


def _narrowed(evidence: Evidence, state: ViewState) -> Evidence:
    if state.measure:
        evidence = evidence.with_measure(state.measure)
    return evidence.drill_into(dict(state.segment))
