"""What is known of a table once it has been studied, and a check that is proposed for it."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from dvkit.checks.base.check import Check
from dvkit.checks.base.registry import check_class
from dvkit.checks.base.scope import Scope
from dvkit.engines.base import ForeignKey
from dvkit.query.profile import Profile, SampleValues, profile_sample
from dvkit.query.request import Task
from dvkit.suggest.cadence import WEEK, LoadCadence, choose_cadence, count_by_day
from dvkit.suggest.keys import KeyCandidate, doubled_keys, key_candidates, own_identifiers
from dvkit.suggest.sources import Source
from dvkit.tables.name_words import has_word
from dvkit.tables.table import Table

KEPT_ROWS = 500


@dataclass(eq=False)
class Survey:
    """What was learned of one table: its columns, its key, and how often it is loaded."""

    source: Source
    profile: Profile
    """Of a sample."""
    sample: SampleValues = field(default_factory=dict)
    """A few of its rows."""
    cadence: LoadCadence | None = None
    key_candidates: list[KeyCandidate] = field(default_factory=list)
    key: tuple[str, ...] = ()
    """The likeliest candidate, until all the rows have decided."""
    path: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    where: str | None = None
    """Set in a copy that stands for only some of the rows."""

    @property
    def name(self) -> str:
        return self.source.table.name

    @property
    def holds_rejects(self) -> bool:
        """Whether it holds rows that a load set aside, of which there may well be none."""
        return has_word(self.name, r"reject\w*|quarantine\w*")

    @property
    def time(self) -> str | None:
        """The column by which checks read it a period at a time."""
        if self.cadence and (self.cadence.period or self.holds_rejects):
            return self.cadence.column
        return None

    @property
    def is_monitored(self) -> bool:
        return bool(self.time) and not self.holds_rejects

    @cached_property
    def identifiers(self) -> list[str]:
        """The single columns that identify a row. Use it only once the key is settled."""
        key = self.key if len(self.key) == 1 else ()
        return list(dict.fromkeys([*key, *own_identifiers(self.profile)]))

    def settings(self) -> dict[str, Any]:
        """What the suite says of the table, beyond where it is."""
        settings: dict[str, Any] = {"key": list(self.key), "time": self.time}
        if self.holds_rejects:
            settings["allow_empty"] = True
        elif self.cadence and self.cadence.period == WEEK:
            settings["window"] = "7d"
        elif self.cadence:
            settings["allow_empty"] = self.cadence.days_off
        settings["where"] = self.where
        settings["sensitive"] = [each.name for each in self.profile.columns if each.sensitive]
        return {name: value for name, value in settings.items() if value}

    @cached_property
    def table(self) -> Table:
        """The table as the suite will have it. Use it only once the key is settled."""
        return self.source.table.replace(**self.settings())

    def reference(self) -> str | dict[str, Any]:
        """How a check in the suite file names it."""
        if self.where:
            return {"name": self.name, **self.source.place, **self.settings()}
        return self.name


async def survey_table(source: Source, scope: Scope) -> Survey:
    """Study a table in two passes: its rows by day, and a sample."""
    rows = scope.whole(source.table)
    total, spreads = await count_by_day(source.table, scope)
    profile, sample = await profile_sample(rows, total)
    survey = Survey(source, profile)
    if not total:
        return survey

    step = profile.sampled // KEPT_ROWS + 1
    survey.sample = {name: values[::step] for name, values in sample.items()}
    files = source.count_files()
    survey.cadence = choose_cadence(survey.name, total, spreads, files, scope)
    engine = rows.engine
    entry = rows.relation.origin.entry
    declared: tuple[str, ...] = ()
    if entry:
        survey.path = entry.path
        declared = await Task(engine, lambda: engine.primary_key(entry))
        survey.foreign_keys = await Task(engine, lambda: engine.foreign_keys(entry))
    if declared:
        survey.key_candidates = [KeyCandidate(declared, max_repeats=1)]
    else:
        survey.key_candidates = key_candidates(profile, sample, survey.is_monitored)
        # Each file of a feed may hold the whole table again, which is no doubled load.
        if files <= 1:
            survey.key_candidates += doubled_keys(profile)
    survey.key = survey.key_candidates[0].columns if survey.key_candidates else ()
    return survey


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A proposed check."""

    survey: Survey
    """The table under which the check is listed."""
    kind: str
    fields: dict[str, Any]
    """As the suite file gives them, with a `Survey` for any table."""
    comment: str = ""
    defect: str = ""
    """What is already wrong with the data, if anything."""

    def tolerating(self, amount: int | Decimal | None, defect: str) -> "Suggestion":
        """The check as one that warns of a known defect, and fails once that exceeds the amount."""
        fields = self.fields | {"warn_above": 0}
        if amount is not None:
            fields["tolerance"] = amount
            # Only a count over all days shows whether the defect grows.
            if self.survey.time:
                fields["window"] = "all"
        comment = "Already broken: it warns, and fails if that grows. Once mended, drop both limits."
        return replace(self, fields=fields, comment=comment, defect=defect)

    def definition(self, as_text: bool = True) -> dict[str, Any]:
        """The check's fields, with tables as the suite file names them or else as objects."""

        def resolved(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: resolved(each) for name, each in value.items()}
            if isinstance(value, list):
                return [resolved(each) for each in value]
            if isinstance(value, Survey):
                return value.reference() if as_text else value.table
            return value

        subject = {} if self.kind == "reconcile" else {"table": self.survey}
        definition: dict[str, Any] = resolved(subject | self.fields)
        return definition

    def check(self, name: str) -> Check:
        check: Check = check_class(self.kind)(**self.definition(as_text=False), name=name)
        return check
