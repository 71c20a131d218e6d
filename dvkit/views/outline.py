"""Groups results into problems, each with what followed from it, and orders these by consequence.

Nothing here queries a database.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from dvkit.checks.base.finding import TROUBLE, WORST_FIRST
from dvkit.runs.key_figure import RECONCILIATIONS
from dvkit.runs.result import Result

_MONEY = re.compile(r"amount|amt|revenue|sales|price|cost|profit|margin|turnover|balance|paid|betrag|umsatz")


class Certainty(IntEnum):
    """How sure it is that a failure has made figures wrong. The surest comes first."""

    LOSS = 0
    """Rows or amounts are missing, or differ from their source."""
    BROKEN_RULE = 1
    SURPRISE = 2
    """A figure is unlike its past, which may also be a real change."""


@dataclass(eq=False)
class Item:
    """A result, with those that hang on it."""

    result: Result
    follow_ups: list["Item"] = field(default_factory=list)
    """The checks that ran because this one failed."""
    consequences: list["Item"] = field(default_factory=list)
    """Failures downstream or on the table that it found empty, or errors with the same message."""

    @property
    def why(self) -> list[str]:
        """The result's explanation, the most telling sentence first."""
        sentences = list(self.result.why)
        if self.result.news == "new":
            # What is marked as new need not be called so again.
            needless = {age.sentence for age in self.result.ages if age.kind == "new"}
            sentences = [sentence for sentence in sentences if sentence not in needless]
        shape = self.result.details.get("shape")
        # The kind of fault tells more than its place, but that rows are lost or doubled is in the title.
        if shape and not shape.endswith(" rows"):
            sentences.sort(key=lambda sentence: shape not in sentence)
        return sentences

    def family(self) -> Iterator["Item"]:
        """This item, and then all that hang on it."""
        yield self
        for each in (*self.follow_ups, *self.consequences):
            yield from each.family()


@dataclass(frozen=True)
class Outline:
    """All the results of a run, each in one place."""

    problems: list[Item]
    others: dict[str, list[Result]]
    """The remaining results, by status."""

    def items(self) -> list[Item]:
        """The problems and all that hangs on them. Consequences, which are folded away, come last."""
        items = [item for problem in self.problems for item in problem.family()]
        folded = {each for item in items for each in item.consequences}
        return sorted(items, key=lambda item: item in folded)


def outline_of(worst_first: Sequence[Result], lead: Result | None = None) -> Outline:
    """The outline of these results. `lead` comes first among the problems, even if it passed."""
    items = {each: Item(each) for each in worst_first if each.status in TROUBLE or each.after or each is lead}
    index = _Index(items.values())
    outline = Outline([], {"pending": [], "skip": [], "pass": []})
    for result in worst_first:
        item = items.get(result)
        if not item:
            outline.others[result.status].append(result)
            continue
        trigger = index.by_name.get(result.after)
        cause = None if result is lead else index.cause_of(result)
        # An item never hangs on one that hangs on it.
        if trigger and trigger not in item.family():
            trigger.follow_ups.append(item)
        elif cause and cause not in item.family():
            cause.consequences.append(item)
        elif result.status in TROUBLE or result is lead:
            outline.problems.append(item)
        else:
            outline.others[result.status].append(result)
    outline.problems.sort(key=lambda item: (item.result is not lead, _consequence(item.result)))
    return outline


class _Index:
    """Finds the item on which another hangs. Of several that fit, the first counts."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.by_name: dict[str | None, Item] = {}
        self._errors_by_message: dict[str, Item] = {}
        self._empty_tables: dict[object, Item] = {}
        for item in items:
            result = item.result
            self.by_name.setdefault(result.name, item)
            if result.status == "error" and not result.after:
                self._errors_by_message.setdefault(result.message, item)
            if result.kind == "has_rows":
                self._empty_tables[result.table, result.date] = item

    def cause_of(self, result: Result) -> Item | None:
        """The same error, a failure upstream, or the finding that one of its tables is empty."""
        if result.status == "error":
            return self._errors_by_message.get(result.message)
        if result.upstream in self.by_name:
            return self.by_name[result.upstream]
        if result.status in ("fail", "warn") and result.check:
            for table in result.check.tables:
                if (table.name, result.date) in self._empty_tables:
                    return self._empty_tables[table.name, result.date]
        return None


def certainty_of(result: Result) -> Certainty:
    if result.kind in ("has_rows", *RECONCILIATIONS, "diff", "checksum"):
        return Certainty.LOSS
    if result.check and result.check.learns_from_past:
        return Certainty.SURPRISE
    return Certainty.BROKEN_RULE


def is_money(measure: str) -> bool:
    """Whether a measure's name or expression suggests money. It only decides what is told first."""
    return bool(_MONEY.search(measure.casefold()))


def _consequence(result: Result) -> tuple[int, Certainty, bool, float]:
    """A sort key: the status, then the certainty, then money first, then the part that is affected."""
    totals = result.details.get("totals", {}) if result.kind in RECONCILIATIONS else {}
    measures = [name for name, total in totals.items() if total["gap"]]
    measures.append(str(getattr(result.check, "measure", "")))
    concerns_money = any(map(is_money, measures))
    return WORST_FIRST.index(result.status), certainty_of(result), not concerns_money, -result.impact


def tally(statuses: Iterable[str]) -> dict[str, int]:
    """How often each status occurs, worst first."""
    counts = Counter(statuses)
    return {status: counts[status] for status in WORST_FIRST if counts[status]}
