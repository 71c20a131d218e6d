"""Puts a problem into one sentence, and picks the evidence from which its cause can be found."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvkit import formatting
from dvkit.analysis.causes import Cause
from dvkit.analysis.diagnosis.diagnose import diagnose
from dvkit.analysis.evidence.baseline import BaselineSettings
from dvkit.analysis.evidence.trend import estimate
from dvkit.analysis.monitoring.evidence import MonitorEvidence, evidence_of, usual_share
from dvkit.analysis.monitoring.problems import Problem, Watch
from dvkit.analysis.monitoring.signals import Family, Signal
from dvkit.analysis.monitoring.wording import Description, describe, value_text
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.formula import Aggregate, Operation
from dvkit.query.request import together
from dvkit.tables.rows import HOUR, Rows

# The sentence names a segment that accounts for this part of the change.
MAIN_CAUSE = 0.6
# Its share must also have moved this much further than that of all the rows.
MIN_CONCENTRATION = 1.1
# A segment with less than this part of its usual rows is lost.
LOST = 0.2
# From this factor on, the sentence says how many times its usual size a number is.
MIN_FACTOR = 4
# These say more to a reader than a threshold does, and are told unless another error is far larger.
PLAINEST = (Family.EMPTY, Family.NEGATIVE, Family.ZERO)
PREFERENCE = 1.5
# A number in a wrong unit can show first in its round values.
OF_SIZE = (Family.SIZE, Family.FAR_SIZE, Family.FORM)
REPEATS = (Family.DOUBLED, Family.REPEATED)


@dataclass(frozen=True)
class ExplainedProblem:
    sentence: str
    evidence: MonitorEvidence
    impact: float
    """The part of the rows that is affected."""
    is_secret: bool = False
    """Whether it is about the values of a sensitive column, so that none of its figures may be shown."""


@dataclass(frozen=True)
class Explainer:
    watch: Watch
    rows: Rows
    """Those of the judged period, which is the watch's last."""
    settings: BaselineSettings
    dimensions: Sequence[str] | None
    """Where causes are sought; None leaves that to the cause search."""
    seeks_causes: bool

    def volume(self, problem: Problem | None = None) -> MonitorEvidence:
        channel = self.watch.scoring.volume_channel
        evidence = evidence_of(self.watch, self.rows, self.settings, channel, None, problem)
        return self._searching(evidence, problem)

    async def explain(self, problem: Problem) -> ExplainedProblem:
        channel = self._most_telling(problem)
        signal = self.watch.scoring.signal_of(channel)
        if signal and signal.family is Family.RELOADED:
            return self._of_reload(problem, signal)
        if signal:
            explanation = await self._of_share(problem, channel, signal)
        else:
            explanation = await self._of_volume(problem)
        words = set(re.findall(r"\w+", explanation.sentence))
        others = [
            name for name in self.watch.columns_of(problem) if not set(re.findall(r"\w+", name)) <= words
        ]
        if not others:
            return explanation
        return replace(
            explanation, sentence=f"{explanation.sentence}. It also shows in {formatting.listed(others)}"
        )

    def _searching(self, evidence: MonitorEvidence, problem: Problem | None, *barred: str) -> MonitorEvidence:
        """Causes are not sought in columns that have a problem of their own, and so are off anyway."""
        if self.dimensions is None:
            return evidence
        others = [each for each in self.watch.failing(len(self.watch.scores) - 1) if each is not problem]
        changed = {self.watch.source_of(each.name) for each in others} | set(barred)
        return evidence.searching(
            [name for name in self.dimensions if self.watch.source_of(name) not in changed]
        )

    def _most_telling(self, problem: Problem) -> int:
        """Repeated rows say more than the volume, which says more than the mix of values that follows it."""
        scoring = self.watch.scoring

        def rank(channel: int) -> tuple[int, float]:
            signal = scoring.signal_of(channel)
            error = abs(scoring.errors[problem.start, channel])
            if not signal:
                return 2, error
            if signal.family is Family.RELOADED:
                return 4, error
            if signal.family in REPEATS:
                return 3, error
            if signal.family in PLAINEST:
                error *= PREFERENCE
            return int(self.watch.is_beyond_rows(channel, problem.start) or not signal.column), error

        return max(problem.channels, key=rank)

    async def _of_volume(self, problem: Problem) -> ExplainedProblem:
        evidence = self.volume(problem)
        today = evidence.line[-1]
        sentence = f"{self._counted(evidence)}{self._hours(problem)}"
        if cause := await self._main_cause(evidence):
            sentence += f": {_rows_in(cause)}"
        return ExplainedProblem(sentence, evidence, min(abs(today.actual / max(today.expected, 1) - 1), 1))

    def _of_reload(self, problem: Problem, signal: Signal) -> ExplainedProblem:
        evidence = replace(self.volume(problem), is_own_cause=True)
        original = evidence.period.earlier(len(signal.counts) - 1 - signal.subject[problem.start])
        sentence = (
            f"{self.rows.name} seems to hold the rows of {original} again: "
            "their number and the counts in every column are the same"
        )
        return ExplainedProblem(sentence, evidence, 1)

    def _counted(self, evidence: MonitorEvidence) -> str:
        today = evidence.line[-1]
        rows = formatting.counted(today.rows, "row")
        return f"{self.rows.name} has {rows}, instead of about {estimate(today.expected)}"

    def _hours(self, problem: Problem) -> str:
        signals = map(self.watch.scoring.signal_of, problem.channels)
        if not any(signal and signal.family is Family.HOUR for signal in signals):
            return ""
        return f", and the hours of {self.rows.relation.time_column().column.name} are unusual"

    async def _of_share(self, problem: Problem, channel: int, signal: Signal) -> ExplainedProblem:
        rises = bool(self.watch.scoring.errors[problem.start, channel] > 0)
        description = describe(signal, self.rows, problem.start, rises)
        if signal.column and description.is_secret:
            aspect = "size" if signal.column.numeric else "length or form"
            sentence = f"The sensitive values of {signal.column.name} have changed in {aspect}"
            return ExplainedProblem(sentence, self.volume(problem), 1, is_secret=True)

        evidence = evidence_of(self.watch, self.rows, self.settings, channel, description, problem)
        # That late rows lie in late hours explains nothing.
        barred = [HOUR] if signal.family is Family.HOUR else []
        evidence = self._searching(evidence, problem, *barred)
        today = evidence.line[-1]
        impact = 0 if math.isnan(today.miss) else abs(today.miss)

        if signal.family not in REPEATS and not self.watch.is_beyond_rows(channel, problem.start):
            lost = await self._lost_segment(problem, signal)
            if lost:
                return replace(lost, impact=impact)
        if gone := self._values_gone(problem, signal):
            sentence = _share_sentence(description, today.actual, today.expected)
            sentence += f". No row has {formatting.listed(gone, last='or')}"
            return ExplainedProblem(sentence, replace(evidence, is_own_cause=True), impact)
        # Rows that arrive in batches make single hours stand out by chance, so hours are tried last.
        all_day = self._searching(evidence, problem, HOUR)
        cause = await self._main_cause(all_day)
        if cause:
            evidence = all_day
        else:
            cause = await self._main_cause(evidence)
        if cause and not cause.mix and abs(cause.actual - cause.expected) < MIN_CONCENTRATION * impact:
            # The largest segment holds most of a change that is everywhere.
            evidence = replace(evidence, is_own_cause=True)
            cause = None
        sentence = await self._with_segment(evidence, signal, description, cause)
        return ExplainedProblem(sentence, evidence, impact)

    async def _lost_segment(self, problem: Problem, signal: Signal) -> ExplainedProblem | None:
        """A segment that is lost moves the shares of whatever was common in it."""
        volume = self.volume(problem)
        searches = [volume]
        if signal.column and signal.family is Family.VALUE and not signal.counts[-1]:
            gone = {signal.column.name: signal.column.coerce(signal.subject)}
            searches.append(replace(volume, gone=gone))
        for evidence in searches:
            cause = await self._main_cause(evidence, least_share=0)
            if cause and _is_lost(cause):
                return ExplainedProblem(f"{self.rows.name} has {_rows_in(cause)}", evidence, 0)
        return None

    async def _with_segment(
        self, evidence: MonitorEvidence, signal: Signal, description: Description, cause: Cause | None
    ) -> str:
        """The sentence about the segment that holds most of the change, or else about all the rows."""
        if cause and not cause.mix:
            where = f" where {formatting.segment(cause.segment)}"
            sentence = _share_sentence(description, cause.actual, cause.expected, where)
            evidence = evidence.within(cause.segment)
        else:
            where = ""
            sentence = _share_sentence(description, evidence.line[-1].actual, evidence.line[-1].expected)
        if signal.column and signal.column.numeric and signal.family in OF_SIZE:
            size = await self._size(evidence, signal.column)
            if size:
                return f"{signal.column.name} is about {size}{where}"
        return sentence

    def _values_gone(self, problem: Problem, signal: Signal) -> list[str]:
        """The column's other values that have vanished, as when they were renamed or merged."""
        scoring = self.watch.scoring
        gone = []
        for other in map(scoring.signal_of, filter(scoring.has_vanished, problem.channels)):
            if other is None or other is signal or other.histogram is not signal.histogram:
                continue
            if other.column and other.family is Family.VALUE and not other.counts[-1]:
                gone.append(value_text(other.column, other.subject))
        return gone

    async def _main_cause(self, evidence: MonitorEvidence, least_share: float = MAIN_CAUSE) -> Cause | None:
        if not self.seeks_causes:
            return None
        try:
            causes = (await diagnose(evidence)).causes
        except DvkitError:  # The run seeks the causes again, from the same answers, and reports the error.
            return None
        return causes[0] if causes and causes[0].share >= least_share else None

    async def _size(self, evidence: MonitorEvidence, column: Column) -> str | None:
        """`100 times its usual size`, by the geometric mean, which a few large values do not sway."""
        if not self.seeks_causes:
            return None
        engine = self.rows.engine
        size = f"ABS(CAST({engine.as_number(column)} AS {engine.double}))"
        logarithm = f"CASE WHEN {size} > 0 THEN {engine.ln(size)} END"
        mean = Operation("average", Aggregate("sum", logarithm), Aggregate("count", logarithm))
        try:
            today, usual = await together(mean.total(evidence.now.rows), evidence.usual(mean, ()))
        except DvkitError:  # The segment may be one that only the cause search can select.
            return None
        if not (today.is_number and usual) or not math.log(MIN_FACTOR) <= abs(float(today) - usual[()]) < 100:
            return None
        factor = math.exp(abs(float(today) - usual[()]))
        # The usual size varies from day to day, and a wrong unit is a power of ten.
        unit = 10 ** round(math.log10(factor))
        rounded = formatting.number(unit if 1 / 2 < factor / unit < 2 else float(f"{factor:.1g}"))
        return (
            f"{rounded} times its usual size"
            if float(today) > usual[()]
            else f"1/{rounded} of its usual size"
        )


def _rows_in(cause: Cause) -> str:
    rows = formatting.counted(round(cause.actual), "row") if cause.actual else "no rows"
    return f"{rows} where {formatting.segment(cause.segment)}, instead of about {estimate(cause.expected)}"


def _is_lost(cause: Cause) -> bool:
    """A single empty hour is more likely the sign of a shifted clock."""
    return cause.actual < LOST * cause.expected and not isinstance(cause.segment.get(HOUR), int)


def _share_sentence(description: Description, actual: float, expected: float, where: str = "") -> str:
    rows = "different rows" if description.is_of_distinct_rows else "rows"
    share = f"{formatting.percent(actual)} of the {rows}" if actual else "no row"
    return f"{description.clause} in {share}{where}, instead of {usual_share(expected)}"
