"""One diagnosis from the accounts of several measures, in which each sentence says what it is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from dvkit import formatting

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause


@dataclass(frozen=True)
class Age:
    """What one sentence of a diagnosis says of the fault's age, for history to agree with or contradict."""

    sentence: str
    kind: Literal["new", "old"]
    """Whether the fault began in the judged period, or the data show it in earlier ones too."""
    periods: frozenset[datetime] = frozenset()
    """The starts of those that show it."""
    unless: str = ""
    """What would make a new fault show in them."""


@dataclass(frozen=True)
class Remark:
    """Sentences for the reader, and the same for a program."""

    why: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    ages: tuple[Age, ...] = ()


@dataclass(frozen=True)
class Diagnosis(Remark):
    """The causes, with all remarks: where, since when, and what the fault looks like."""

    causes: tuple["Cause", ...] = ()


@dataclass(frozen=True)
class Account:
    """What is known of one figure that is off."""

    causes: Sequence["Cause"] = ()
    where: Remark = field(default_factory=Remark)
    looks: Remark = field(default_factory=Remark)
    since: Remark = field(default_factory=Remark)
    recoded: Sequence[str] = ()
    """The dimensions whose values the sides spell differently."""

    @property
    def remarks(self) -> list[Remark]:
        return [self.where, self.looks, self.since]


def joined(causes: Sequence["Cause"], remarks: Sequence[Remark]) -> Diagnosis:
    """Where remarks give the same detail, the first counts."""
    details: dict[str, Any] = {}
    for remark in remarks:
        for name, value in remark.details.items():
            details.setdefault(name, value)
    why = tuple(sentence for remark in remarks for sentence in remark.why)
    ages = tuple(age for remark in remarks for age in remark.ages)
    return Diagnosis(why, details, ages, tuple(causes))


def of_measures(accounts: Mapping[str, Account], further: Sequence[Remark]) -> Diagnosis:
    """Causes come first, then shapes, then dates. What holds for several measures is said once."""
    stories = {name: joined([], account.remarks) for name, account in accounts.items()}
    differ = len({story.why for story in stories.values()}) > 1
    remarks = []
    for topic in zip(*(account.remarks for account in accounts.values()), strict=True):
        by_measure = dict(zip(accounts, topic, strict=True))
        alike: dict[tuple[str, ...], list[str]] = {}
        for name, remark in by_measure.items():
            alike.setdefault(remark.why, []).append(name)
        for names in alike.values():
            remark = by_measure[names[0]]
            remarks.append(_about(names, remark) if differ else remark)
    if len(accounts) > 1:
        remarks.append(Remark(details={"measures": {name: story.details for name, story in stories.items()}}))
    return joined(_causes(accounts), [*remarks, *further])


def _about(measures: Sequence[str], remark: Remark) -> Remark:
    names = formatting.listed(measures, most=len(measures))
    named = {sentence: f"For {names}, {sentence[0].lower()}{sentence[1:]}" for sentence in remark.why}
    ages = tuple(replace(age, sentence=named[age.sentence]) for age in remark.ages)
    return Remark(tuple(named.values()), remark.details, ages)


def _causes(accounts: Mapping[str, Account]) -> list["Cause"]:
    """Each segment once, with the figures of the first measure in which it is a cause."""
    causes: list[Cause] = []
    for name, account in accounts.items():
        for cause in account.causes:
            known = next((each for each in causes if each.segment == cause.segment), None)
            if known:
                known.measures[name] = cause.share
            else:
                causes.append(replace(cause, measures={name: cause.share}))
    return causes
