"""The parts of a diagnosis, and how they are joined into one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from dvkit import formatting

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause


@dataclass(frozen=True)
class Age:
    """What one sentence of a diagnosis says of the fault's age, for history to confirm or contradict."""

    sentence: str
    kind: Literal["new", "old"]
    """Whether the fault began in the judged period, or the data show it in earlier ones too."""
    periods: frozenset[datetime] = frozenset()
    """The starts of the periods that show it."""
    unless: str = ""
    """What would make a new fault show in those periods."""


@dataclass(frozen=True)
class Remark:
    """Sentences for the reader in `why`, and the same facts for a program in `details`."""

    why: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    ages: tuple[Age, ...] = ()


@dataclass(frozen=True)
class Diagnosis(Remark):
    """The causes, with all remarks: where, what the fault looks like, and since when."""

    causes: tuple["Cause", ...] = ()


@dataclass(frozen=True)
class Explanation:
    """What is known of one measure that is off."""

    causes: Sequence["Cause"] = ()
    where: Remark = field(default_factory=Remark)
    shape: Remark = field(default_factory=Remark)
    since: Remark = field(default_factory=Remark)
    recoded: Sequence[str] = ()
    """The dimensions whose values the sides spell differently."""

    @property
    def remarks(self) -> list[Remark]:
        return [self.where, self.shape, self.since]


def join_remarks(causes: Sequence["Cause"], remarks: Sequence[Remark]) -> Diagnosis:
    """One diagnosis. Where several remarks give the same detail, the first counts."""
    details: dict[str, Any] = {}
    for remark in remarks:
        for name, value in remark.details.items():
            details.setdefault(name, value)
    why = tuple(sentence for remark in remarks for sentence in remark.why)
    ages = tuple(age for remark in remarks for age in remark.ages)
    return Diagnosis(why, details, ages, tuple(causes))


def join_measures(explanations: Mapping[str, Explanation], further: Sequence[Remark]) -> Diagnosis:
    """One diagnosis for several measures: causes first, then shapes, then dates.

    What holds for several measures is said once. Unless all measures agree, each sentence names its own.
    """
    separate = {name: join_remarks([], each.remarks) for name, each in explanations.items()}
    measures_differ = len({diagnosis.why for diagnosis in separate.values()}) > 1
    remarks = []
    for topic in zip(*(each.remarks for each in explanations.values()), strict=True):
        by_measure = dict(zip(explanations, topic, strict=True))
        measures_by_text: dict[tuple[str, ...], list[str]] = {}
        for name, remark in by_measure.items():
            measures_by_text.setdefault(remark.why, []).append(name)
        for names in measures_by_text.values():
            remark = by_measure[names[0]]
            remarks.append(_name_measures(names, remark) if measures_differ else remark)
    if len(explanations) > 1:
        details = {name: diagnosis.details for name, diagnosis in separate.items()}
        remarks.append(Remark(details={"measures": details}))
    return join_remarks(_merge_causes(explanations), [*remarks, *further])


def _name_measures(measures: Sequence[str], remark: Remark) -> Remark:
    """The remark with "For revenue, " before each sentence."""
    names = formatting.listed(measures, most=len(measures))
    reworded = {sentence: f"For {names}, {sentence[0].lower()}{sentence[1:]}" for sentence in remark.why}
    ages = tuple(replace(age, sentence=reworded[age.sentence]) for age in remark.ages)
    return Remark(tuple(reworded.values()), remark.details, ages)


def _merge_causes(explanations: Mapping[str, Explanation]) -> list["Cause"]:
    """Each segment once, with the figures of the first measure in which it is a cause."""
    causes: list[Cause] = []
    for name, explanation in explanations.items():
        for cause in explanation.causes:
            known = next((each for each in causes if each.segment == cause.segment), None)
            if known:
                known.measures[name] = cause.share
            else:
                causes.append(replace(cause, measures={name: cause.share}))
    return causes
