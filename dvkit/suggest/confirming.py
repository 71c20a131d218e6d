"""Tries suggestions on all the data, and keeps those that hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dvkit import formatting
from dvkit.checks.base.scope import Scope
from dvkit.runs.result import Result
from dvkit.runs.runner import Progress, run_checks
from dvkit.suggest.rules import allowance
from dvkit.suggest.survey import Suggestion

FEW = 0.05
_LEARNED = ("trend", "distribution")
OF_ONE_DAY = (*_LEARNED, "freshness")


@dataclass
class Trial:
    scope: Scope
    progress: Progress | None = None
    faults: list[str] = field(default_factory=list)
    """What is already wrong with the data, in sentences that hold no value."""

    def first_holding(
        self, choices: Sequence[Sequence[Suggestion]], at_last: float = FEW
    ) -> list[Suggestion]:
        """Of each list the first that holds on all rows, if need be with a tolerance for a few known faults.

        Where none does, the first is still kept if no more than the share `at_last` offends.
        """
        kept: dict[int, Suggestion] = {}
        refuted: dict[int, list[Result]] = {}
        for turn in range(max(map(len, choices), default=0)):
            tried = {n: some[turn] for n, some in enumerate(choices) if turn < len(some) and n not in kept}
            for (n, each), bad in zip(
                tried.items(), self._troubles(list(tried.values()), "all"), strict=True
            ):
                if found := self._tolerating(each, bad, FEW) if bad else each:
                    kept[n] = found
                refuted.setdefault(n, bad)
        for n in sorted(refuted.keys() - kept.keys()):
            if found := self._tolerating(choices[n][0], refuted[n], at_last):
                kept[n] = found
            elif choices[n][0].is_meant:
                self.faults.append(f"{refuted[n][0].message}, so that rule was left out")
        return [kept[n] for n in sorted(kept)]

    def on_the_day(self, suggestions: Sequence[Suggestion]) -> list[Suggestion]:
        """Those that also hold for the last day alone, in the tables that are checked day by day."""
        daily = [each for each in suggestions if each.is_daily]
        troubles = dict(zip(daily, self._troubles(daily, None), strict=True))
        kept = []
        for each in suggestions:
            if not (bad := troubles.get(each)):
                kept.append(each)
                continue
            self.faults.append(f"On {self.scope.date}: {bad[0].message}")
            if each.kind in _LEARNED and bad[0].status != "error":
                excluded = each.fields | {"exclude": [self.scope.date]}
                kept.append(replace(each, fields=excluded, comment="That day was already unusual."))
            else:
                comment = f"It did not hold on {self.scope.date}. Mend the data, and take it in."
                kept.append(replace(each, comment=comment, is_off=True))
        return kept

    def _troubles(self, suggestions: Sequence[Suggestion], window: str | None) -> list[list[Result]]:
        checks = [
            each.check(name=str(n), window=window)
            for n, each in enumerate(suggestions)
            if not (window and each.is_daily and each.kind in OF_ONE_DAY)
        ]
        found: list[list[Result]] = [[] for _ in suggestions]
        for result in run_checks(checks, self.scope, self.progress):
            if result.check and result.status not in ("pass", "skip"):
                found[int(result.name.partition(":")[0])].append(result)
        return found

    def _tolerating(self, suggestion: Suggestion, bad: list[Result], limit: float) -> Suggestion | None:
        most, share = max(each.value or 0 for each in bad), max(each.impact for each in bad)
        if not suggestion.is_meant or any(x.status == "error" for x in bad) or (share > limit and most > 1):
            return None
        # A share of the whole table would hide one day's load in a large one.
        tolerance: Any = allowance(share, suggestion.survey) if suggestion.is_daily else most * 3 // 2
        if not tolerance:
            return None
        self.faults += [each.message for each in bad]
        comment = (
            f"{formatting.counted(most, 'row')} offended from the start. Once mended, drop the tolerance."
        )
        return replace(suggestion, fields=suggestion.fields | {"tolerance": tolerance}, comment=comment)
