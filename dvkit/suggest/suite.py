"""Studies tables and drafts a suite for them."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date

from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError
from dvkit.query.request import settled
from dvkit.query.scanner import Scanner
from dvkit.runs.runner import Progress
from dvkit.runs.suite import Suite
from dvkit.suggest import rules
from dvkit.suggest.confirming import Trial
from dvkit.suggest.draft import Draft
from dvkit.suggest.levels import levels
from dvkit.suggest.relations import Relations, completeness, unknown_members, widened
from dvkit.suggest.sources import Sources
from dvkit.suggest.survey import Suggestion, Survey, survey
from dvkit.suggest.vault import Vault

TABLES_IN_MEMORY = 8
MOST_OFFENDING_IN_A_VAULT = 0.5


def draft_suite(sources: Sources, day: date | str | None = None, progress: Progress | None = None) -> Draft:
    """`day` is the last that is fully loaded; by default yesterday."""
    scope = Suite(causes=False).scope(day)
    with ExitStack() as stack:
        for engine in filter(None, {source.table.connection for source in sources.tables}):
            stack.enter_context(engine.held())
        surveys, left_out = _surveyed(sources, scope, progress)
        if not surveys:
            reasons = "".join(f"\n{name}: {why}" for name, why in left_out.items())
            raise DvkitError(f"There is no table or data file with rows to learn from.{reasons}")
        trial = Trial(scope, progress)
        suggestions = trial.on_the_day(_confirmed(surveys, trial))
    order = {each: n for n, each in enumerate(surveys)}
    suggestions.sort(key=lambda each: order[each.survey])
    return Draft(sources, scope.date, suggestions, left_out, trial.faults)


def _surveyed(
    sources: Sources, scope: Scope, progress: Progress | None
) -> tuple[list[Survey], dict[str, str]]:
    surveys, left_out = [], dict(sources.unreadable)
    for start in range(0, len(sources.tables), TABLES_IN_MEMORY):
        some = sources.tables[start : start + TABLES_IN_MEMORY]
        outcomes = Scanner().complete(settled(survey(source, scope) for source in some))
        for source, found in zip(some, outcomes, strict=True):
            if isinstance(found, Exception) or not found.profile.rows:
                left_out[source.table.name] = str(found) if isinstance(found, Exception) else "It is empty."
            else:
                surveys.append(found)
                left_out |= {f"{found.name}.{name}": why for name, why in found.profile.unreadable.items()}
        if progress:
            progress(start + len(some), len(sources.tables))
    return surveys, left_out


def _confirmed(surveys: Sequence[Survey], trial: Trial) -> list[Suggestion]:
    vault = Vault(surveys)
    for entity in vault.entities:
        # A vault takes in only what is new, so a day without rows is no fault. It is checked whole.
        entity.survey.rhythm = None
    entities = trial.first_holding(list(vault.declarations()), at_last=MOST_OFFENDING_IN_A_VAULT)
    declared = {each.survey for each in entities}
    plain = [each for each in surveys if each not in declared]
    relations = Relations(surveys)
    references = trial.first_holding([choices for each in plain for choices in relations.of(each)])
    own: list[Suggestion] = []
    for table in plain:
        pointing = [each for each in references if each.survey is table]
        pointers = {name for each in pointing for name in each.fields["key"]}
        proposed = [
            *rules.identity(table),
            *rules.history(table),
            *rules.volume(table, any(each.fields["to"] is table for each in references)),
            *unknown_members(table, pointing),
            *rules.habits(table, pointers),
            *levels(table, pointers),
        ]
        own += [*(widened(each, references) for each in proposed), *completeness(table, pointing)]
    references = [widened(each, references) for each in references]
    own = trial.first_holding([[each] for each in own])
    guarded = {each.survey for each in own if each.kind == "unique" or each.survey.daily}
    return [*entities, *references, *own, *(rules.ceiling(each) for each in plain if each not in guarded)]
