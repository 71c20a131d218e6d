"""What is known of a table once it has been studied, and a check that is proposed for it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dvkit.checks.base.check import Check
from dvkit.checks.base.registry import check_class
from dvkit.checks.base.scope import Scope
from dvkit.engines.base import ForeignKey
from dvkit.query.request import Task, together
from dvkit.suggest.keys import find_key
from dvkit.suggest.profile import Profile, profiled
from dvkit.suggest.rhythm import Rhythm, find_rhythm
from dvkit.suggest.sources import Source
from dvkit.tables.table import Table


@dataclass(eq=False)
class Survey:
    source: Source
    profile: Profile
    key: tuple[str, ...] = ()
    rhythm: Rhythm | None = None
    path: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.source.table.name

    @property
    def daily(self) -> Rhythm | None:
        return self.rhythm if self.rhythm and self.rhythm.is_daily else None

    def settings(self) -> dict[str, Any]:
        """What the suite says of the table, beyond where it is."""
        settings: dict[str, Any] = {"key": list(self.key)}
        if daily := self.daily:
            settings |= {"time": daily.column, "allow_empty": daily.days_off}
            settings |= {"undated": daily.has_undated and "ignore"}
        settings["sensitive"] = [each.name for each in self.profile.columns if each.sensitive]
        return {name: value for name, value in settings.items() if value}

    @cached_property
    def table(self) -> Table:
        return self.source.table.replace(**self.settings())


async def survey(source: Source, scope: Scope) -> Survey:
    rows = scope.whole(source.table)
    profile, sample = await profiled(rows)
    if not profile.rows:
        return Survey(source, profile)
    engine, entry = rows.engine, rows.relation.origin.entry
    key, rhythm, foreign_keys = await together(
        find_key(rows, profile, sample),
        find_rhythm(source.table, profile, scope),
        Task(engine, lambda: engine.foreign_keys(entry) if entry else []),
    )
    return Survey(source, profile, key, rhythm, entry.path if entry else (), foreign_keys)


@dataclass(frozen=True, eq=False)
class Suggestion:
    survey: Survey
    kind: str
    fields: dict[str, Any]
    """As the suite file gives them, with a `Survey` for any other table."""
    comment: str = ""
    is_meant: bool = False
    """Whether the rule is plainly meant to hold, so that a few offending rows are faults in the data."""
    is_off: bool = False
    """Whether it is written as a comment."""

    @property
    def is_daily(self) -> bool:
        """Whether the check will read only one day's rows."""
        return bool(self.survey.daily) and "window" not in self.fields

    def definition(self, as_text: bool = True) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: plain(each) for name, each in value.items()}
            if isinstance(value, Survey):
                return value.name if as_text else value.table
            return list(map(plain, value)) if isinstance(value, list) else value

        found: dict[str, Any] = plain({"table": self.survey, **self.fields})
        return found

    def check(self, **changes: Any) -> Check:
        check: Check = check_class(self.kind)(**self.definition(as_text=False) | changes)
        return check
