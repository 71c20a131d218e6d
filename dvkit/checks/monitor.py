from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from fnmatch import fnmatchcase
from functools import cache
from math import ceil
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from dvkit import formatting
from dvkit.analysis.arrays import Floats
from dvkit.analysis.evidence.base import with_past
from dvkit.analysis.evidence.baseline import BaselineSettings
from dvkit.analysis.evidence.masked import MaskedEvidence
from dvkit.analysis.evidence.trend import estimate
from dvkit.analysis.forecast import falls_on, least_past, periods_of_past
from dvkit.analysis.forecast.lasting import periods_open
from dvkit.analysis.monitoring.changing_columns import changing_columns, only_empty_values
from dvkit.analysis.monitoring.explaining import Explainer
from dvkit.analysis.monitoring.histograms import Aspect, Histogram, choose_binnings, read_histograms
from dvkit.analysis.monitoring.problems import MIN_ERRORS, ROWS, Problem, Records, Watch
from dvkit.analysis.monitoring.scoring import Scoring
from dvkit.analysis.monitoring.signals import Family, row_counts, signals_of
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding, worst
from dvkit.checks.base.learned import in_days, recent_failures
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.split_finding import SplitFinding, part_of
from dvkit.engines.column import Column
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Duration, Names, as_list
from dvkit.query.request import together
from dvkit.query.scanner import TooManyGroupsError
from dvkit.query.series import SeriesReader
from dvkit.tables.layers import Join
from dvkit.tables.rows import HOUR, Rows
from dvkit.tables.time_column import Months
from dvkit.tables.window import DAY, Window

DAY_BY_DAY = "A monitor goes day by day"
MAX_COLUMNS = 1000
MAX_PERIODS = 2000
LOOKBACK = 182 * DAY
# With fewer rows than this in a period, only a change in a good part of them stands out from chance.
FEW_ROWS = 50


class Monitor(TableCheck):
    """A table is as usual in every way, as learned from its own past.

    It watches the volume, the hours of the day, repeated rows, and each column's empty values, sign, size,
    categories and form of text. Each distinct problem is one result, named `NAME: column` or `NAME: rows`,
    whose value is the number or the share of rows that is off. A lasting change fails until it is over or
    accepted. With no problem, one result says what was watched. Too little past is `skip`. A calendar period
    is judged day by day.

    - {check: monitor, table: sales}
    """

    columns: Names = ()
    """The columns to watch, as names or patterns such as `*_amount`; by default all, with those looked up."""
    ignore: Names = ()
    """Columns not to watch, as names or patterns."""
    dimensions: Names = ()
    """Where causes are sought; by default the table's `dimensions`, else its columns of few values."""
    sensitivity: float = Field(default=1, gt=0, allow_inf_nan=False)
    """2 makes all learned limits about half as wide, and 0.5 twice as wide."""
    lookback: Annotated[Duration, BeforeValidator(in_days)] | None = None
    """How much past is read, such as `90d`; by default 26 weeks for a window of one day."""
    exclude: Annotated[tuple[date, ...], BeforeValidator(as_list)] = ()
    """Dates that teach nothing and are not judged."""

    learns_from_past = True

    @model_validator(mode="after")
    def _has_no_tolerance(self) -> Self:
        if self.tolerance or self.warn_above:
            raise ValueError("a monitor learns its limits. Move them with sensitivity, such as 0.5 or 2")
        return self

    def default_name(self) -> str:
        return f"{self.subject.name} is as usual"

    async def examine(self, scope: Scope) -> Finding:
        rows = self._judged_rows(scope)
        period = rows.window
        assert period
        if set(period.days()) & set(self.exclude):
            return Finding("skip", f"Not judged, since {period} is excluded")
        columns = self._watched_columns(rows)
        parts = {name: part_of(self, name) for name in [ROWS, *(column.name for column in columns)]}
        accepted = {name: scope.memory.accepted_days(part) for name, part in parts.items()}
        failed = {name: scope.memory.failed_days(part, scope.date) for name, part in parts.items()}

        all_failed = sorted(set().union(*failed.values()))
        times = self._period_starts(period, all_failed)
        histograms = await _read(
            rows, columns, times, scope.series_reader, recent_failures(all_failed, period)
        )
        volume = row_counts(histograms[0])
        if np.count_nonzero(volume) <= MIN_ERRORS:
            return self._too_little_past(period, volume)
        # Before its first rows the table did not exist, which is not the same as being empty.
        first = int(np.flatnonzero(volume)[0])
        times = times[first:]
        volume = volume[first:]
        histograms = [histogram.since(first) for histogram in histograms]
        changing = changing_columns(histograms, times)
        histograms = [only_empty_values(each, changing) for each in histograms]

        @cache
        def records(name: str) -> Records:
            return Records(falls_on(times, accepted[name]), falls_on(times, failed[name]))

        all_accepted = tuple(sorted(set().union(*accepted.values())))
        scoring = Scoring(signals_of(histograms), volume, times, scope.holidays, self.exclude, all_accepted)
        watch = Watch(scoring, period.length, self.sensitivity, _sources(rows), records)
        if not volume[-1]:
            return self._without_rows(watch, scope)
        if len(times) - 1 not in watch.fully_judged:
            return self._too_little_past(period, volume)

        settings = BaselineSettings(scope.holidays, self.sensitivity, self.exclude, all_accepted)
        dimensions = self._dimensions(rows, histograms)
        explainer = Explainer(watch, rows, settings, dimensions, self.causes and scope.causes)
        findings = await self._findings(explainer, scope)
        findings = {name: self._dated(finding, scope) for name, finding in findings.items()}
        if all(finding.status == "pass" for finding in findings.values()):
            all_clear = self._all_clear(explainer, columns, changing)
            findings = {None: self._with_earlier_days(all_clear, watch, scope)} | findings
        for name, days in failed.items():
            # History and those who were alarmed must hear that the problem is over.
            if scope.date - DAY in days and name not in findings and _is_over(watch, name):
                findings[name] = Finding("pass", f"The problem with {name} in {rows.name} is no longer open")
        return SplitFinding(worst(finding.status for finding in findings.values()), "", parts=findings)

    def _days_asked_for(self, scope: Scope) -> Window | None:
        """A calendar window, or the run's period. Its days are judged one by one, and not as a whole."""
        window = scope.window(self.subject)
        return window if window and (window.calendar or scope.period) else None

    def _dated(self, finding: Finding, scope: Scope) -> Finding:
        """In a period, a problem says that it is the last day's."""
        if not self._days_asked_for(scope):
            return finding
        return replace(finding, message=f"{DAY_BY_DAY}. On {scope.date}: {finding.message}")

    def _with_earlier_days(self, last: Finding, watch: Watch, scope: Scope) -> Finding:
        """The finding of a last day without a problem, with what the earlier days of a period showed."""
        days = self._days_asked_for(scope)
        if not days:
            return last
        rows = scope.whole(self.subject)
        judged = 0
        unusual = []
        for n, start in enumerate(watch.scoring.times):
            day = Window.of_day(start.date(), scope.zone)
            if day.start < days.start or day.last_day in self.exclude:
                continue
            names = {problem.name for problem in watch.failing(n)}
            if not (watch.scoring.volume[n] > 0 or scope.may_be_empty(rows.during(day))):
                names = {"no rows"}
            if names:
                unusual.append(f"{day} ({', '.join(sorted(names))})")
            if names or n in watch.fully_judged:
                judged += 1
        message = f"{DAY_BY_DAY}, and judged {formatting.counted(judged, 'day')} of {days}"
        if unusual:
            message += f". Unusual: {formatting.listed(unusual)}. See one with --date"
            return replace(last, status="warn", message=message)
        return replace(last, message=f"{message}, finding no problem. On the last: {last.message}")

    def _judged_rows(self, scope: Scope) -> Rows:
        if not self.subject.time:
            raise DvkitError(f"A monitor learns from earlier days. Give {self.subject.name} a time column.")
        rows = scope.rows(self.subject)
        if isinstance(rows.relation.time_column(), Months):
            raise DvkitError(f"A monitor judges days, and {rows.name} is dated by month. Use trend.")
        if rows.window and not (rows.window.by_load_time or self._days_asked_for(scope)):
            return rows
        # Neither all time nor the stretch since the last run can be compared with earlier ones.
        return rows.during(Window.of_day(scope.date, scope.zone))

    def _watched_columns(self, rows: Rows) -> list[Column]:
        relation = rows.relation
        chosen = _matching(rows, self.columns) if self.columns else set(relation.columns)
        chosen -= _matching(rows, self.ignore)
        chosen -= {rows.column(name).name for name in (self.subject.time, self.subject.loaded_at) if name}
        columns = [column for name, column in relation.columns.items() if name in chosen]
        if len(columns) > MAX_COLUMNS:
            raise DvkitError(
                f"{rows.name} has {len(columns):,} columns, and a monitor watches {MAX_COLUMNS:,} at most. "
                "Choose some with columns or ignore."
            )
        return columns

    def _period_starts(self, period: Window, failed: Sequence[date]) -> list[datetime]:
        step = period.length
        periods = ceil(LOOKBACK / step) if step == DAY else periods_of_past(step)
        if self.lookback:
            periods = ceil(self.lookback / step)
        if standing := recent_failures(failed, period):
            # A problem stays open only while its start is read, with enough past to raise its alarm again.
            age = ceil((period.last_day - standing[0]) / step)
            periods += age if age >= periods_open(step) else 0
        span = with_past(period, min(periods, MAX_PERIODS))
        first = span.start.replace(tzinfo=None)
        return [first + step * number for number in range(span.length // step)]

    def _dimensions(self, rows: Rows, histograms: Sequence[Histogram]) -> Sequence[str] | None:
        if self.dimensions:
            return [name if name == HOUR else rows.column(name).name for name in self.dimensions]
        if self.subject.dimensions is not None:
            return self.subject.dimensions
        if self.columns:
            # The categories among a few chosen columns would be too narrow a search.
            return None
        categories = [each for each in histograms if each.binning.aspect is Aspect.VALUE]
        # Where only some can be searched, text tells more than numbers, and few values more than many.
        categories.sort(key=lambda each: (each.binning.columns[0].numeric, len(each.bins)))
        return [*(each.binning.columns[0].name for each in categories), HOUR]

    async def _findings(self, explainer: Explainer, scope: Scope) -> dict[str | None, Finding]:
        """One for each name that has a problem. Of several problems, the newest is told."""
        watch = explainer.watch
        by_name: dict[str, list[Problem]] = {}
        for problem in watch.failing(len(watch.scoring.times) - 1):
            by_name.setdefault(problem.name, []).append(problem)
        findings = await together(*(self._finding(explainer, each, scope) for each in by_name.values()))
        return dict(zip(by_name, findings, strict=True))

    async def _finding(self, explainer: Explainer, problems: Sequence[Problem], scope: Scope) -> Finding:
        problem = problems[-1]
        explanation = await explainer.explain(problem)
        evidence = explanation.evidence
        today = evidence.line[-1]
        details: dict[str, object] = {"columns": explainer.watch.columns_of(problem)}
        finding = Finding("fail", explanation.sentence, details=details, impact=explanation.impact)
        if explanation.is_secret:
            finding = replace(finding, evidence=MaskedEvidence(evidence))
        else:
            details |= {"expected": today.expected, "low": today.low, "high": today.high}
            value = today.actual if evidence.description else today.rows
            finding = replace(finding, value=value, evidence=evidence)

        part = part_of(self, problem.name)
        day = evidence.period.last_day
        if day in scope.memory.accepted_days(part) and scope.memory.is_accepted(part, day, finding):
            return replace(finding, status="pass", message=f"{finding.message}; this was accepted", impact=0)
        times = explainer.watch.scoring.times
        began = times[problems[0].start]
        if began == times[-1]:
            return finding
        details["since"] = began.date() if evidence.period.whole_days else began
        advice = f"If the change is right, run: {scope.accept_command(part.title)}"
        return replace(
            finding, message=f"{finding.message}. It has been off since {details['since']}. {advice}"
        )

    def _all_clear(self, explainer: Explainer, columns: Sequence[Column], changing: set[Column]) -> Finding:
        """Says what was watched, and what could not be."""
        rows = explainer.rows
        evidence = explainer.volume()
        today = evidence.line[-1]
        has_hours = any(signal.family is Family.HOUR for signal in explainer.watch.scoring.signals)
        watched = ["volume", *(["hours"] if has_hours else []), "repeated rows"]
        watched.append(formatting.counted(len(columns), "column"))
        unit = "day" if evidence.period.length == DAY else "period"
        periods = int(np.count_nonzero(explainer.watch.scoring.volume[:-1] > 0))
        sentences = [
            f"Nothing is unusual in the {formatting.counted(today.rows, 'row')} of {rows.name}: "
            f"{formatting.listed(watched)} were held against {formatting.counted(periods, f'earlier {unit}')}"
        ]
        if today.low >= 1:
            loss = formatting.percent(1 - today.low / today.expected)
            sentences.append(f"A loss of more than {loss} of the rows would have shown")
        elif today.expected >= FEW_ROWS:
            sentences.append("The volume varies too much for a loss of rows to show")
        if min(today.rows, today.expected) < FEW_ROWS:
            sentences.append("Among so few rows, only a change in a good part of them can show")
        opaque = [each.name for each in columns if each.kind in ("binary", "other") or each in changing]
        if opaque:
            sentences.append(f"Watched only for empty values: {formatting.listed(opaque)}")
        unreadable = list(rows.relation.origin.unreadable)
        if unreadable:
            sentences.append(f"Not watched, since they cannot be read: {formatting.listed(unreadable)}")
        details = {
            "columns": [column.name for column in columns],
            "periods": periods,
            "expected": today.expected,
            "low": today.low,
            "high": today.high,
        }
        return Finding("pass", ". ".join(sentences), today.rows, details, evidence=evidence)

    def _without_rows(self, watch: Watch, scope: Scope) -> Finding:
        """A table without rows fails in any run, but one in which none meets `where` would not."""
        scoring = watch.scoring
        if scoring.errors[-1, -1] * self.sensitivity >= -1:
            skip = Finding("skip", f"Not judged, since {self.subject.name} has no rows that meet where")
            return self._with_earlier_days(skip, watch, scope)
        message = f"{self.subject.name} has no rows, instead of about {estimate(scoring.expected[-1, -1])}"
        return SplitFinding(
            "fail", "", parts={ROWS: self._dated(Finding("fail", message, 0, impact=1), scope)}
        )

    def _too_little_past(self, period: Window, volume: Floats) -> Finding:
        step = period.length
        needed = least_past(step) + MIN_ERRORS
        filled = np.flatnonzero(volume[:-1] > 0)
        unit = "days" if step == DAY else "periods"
        message = f"{self.subject.name} has too little past to judge by: "
        if len(filled) and len(volume) - filled[0] > 2 * needed:
            message += f"only {len(filled)} of the last {len(volume) - 1} {unit} have rows"
            message += ". For a table that is filled once a week, use window: 7d" if step == DAY else ""
        else:
            message += f"{len(filled)} {unit} with rows, where about {needed} are needed"
            message += ". Lengthen the lookback" if self.lookback and self.lookback < needed * step else ""
        return Finding("skip", message)


async def _read(
    rows: Rows,
    columns: Sequence[Column],
    times: Sequence[datetime],
    reader: SeriesReader,
    failed: Sequence[date],
) -> list[Histogram]:
    period = rows.window
    assert period
    binnings = await choose_binnings(rows, columns)
    try:
        return await read_histograms(
            rows.during(period.with_past(len(times) - 1)), binnings, times, period.length, reader, failed
        )
    except TooManyGroupsError:
        raise DvkitError(
            f"The columns of {rows.name} have too many different values to be watched together. "
            "Choose some with columns or ignore, or give a shorter lookback."
        ) from None


def _matching(rows: Rows, patterns: Sequence[str]) -> set[str]:
    names = set()
    for pattern in patterns:
        if rows.relation.has(pattern) or not set(pattern) & set("*?"):
            names.add(rows.column(pattern).name)
            continue
        found = {name for name in rows.relation.columns if fnmatchcase(name.casefold(), pattern.casefold())}
        if not found:
            raise DvkitError(
                f"No column of {rows.name} matches {pattern}. {suggestion(pattern, rows.relation.columns)}"
            )
        names |= found
    return names


def _sources(rows: Rows) -> dict[str, str]:
    """For each looked-up column, the table's own column from which the lookups lead to it."""
    sources: dict[str, str] = {}
    for step in rows.steps:
        if isinstance(step, Join):
            key = step.child_key[0].name
            sources |= dict.fromkeys(step.provides, sources.get(key, key))
    return sources


def _is_over(watch: Watch, name: str) -> bool:
    """Not so where the period had too few rows to tell."""
    return all(
        problem.end is not None or problem.periods_back for problem in watch.problems if problem.name == name
    )
