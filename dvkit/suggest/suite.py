"""Studies tables and drafts a short suite for them.

Each table is read three times: its rows are counted by day (`cadence`), a sample proposes keys and
relations (`keys`, `relations`), and one statement tests those on all the rows (`confirming`). A dated table
then gets a monitor. Tables with the same amounts are compared in `reconciliations`.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack

from dvkit.checks.base.scope import Scope
from dvkit.errors import DvkitError
from dvkit.query.request import settled
from dvkit.query.scanner import Scanner
from dvkit.runs.runner import Progress
from dvkit.suggest.confirming import Counts, Trial, count_violations, key_checks, relation_checks, settle_key
from dvkit.suggest.draft import Draft
from dvkit.suggest.reconciliations import Flow, ReconciliationFinder, amounts_of, sum_of
from dvkit.suggest.relations import RelationFinder
from dvkit.suggest.sources import Sources
from dvkit.suggest.survey import Suggestion, Survey, survey_table
from dvkit.suggest.vault import Vault
from dvkit.tables.name_words import entity_name, has_word, is_key_like

# Each table that is being studied holds its sample in memory.
TABLES_AT_ONCE = 8
# Among fewer rows a day than this, hardly any change in a column's shares stands out from chance.
MIN_ROWS_FOR_SHARES = 5
MAX_TRENDS = 3
_VALIDITY = {"valid_from": "(valid|effective) (from|start)", "valid_to": "(valid|effective) (to|until|end)"}


def draft_suite(
    sources: Sources, scope: Scope, flows: Collection[Flow] = (), progress: Progress | None = None
) -> Draft:
    """Survey the tables and propose checks. The scope's date must be the last that is fully loaded."""
    with ExitStack() as stack:
        for engine in filter(None, {source.table.connection for source in sources.tables}):
            stack.enter_context(engine.held())
        draft = Draft(sources, scope, left_out=dict(sources.unreadable))
        _survey_tables(draft, progress)
        if not draft.surveys:
            reasons = "".join(f"\n{name}: {why}" for name, why in draft.left_out.items())
            raise DvkitError(f"There is no table or data file with rows to learn from.{reasons}")
        _suggest(draft, flows, Trial(scope, progress))
    return draft


def _survey_tables(draft: Draft, progress: Progress | None) -> None:
    tables = draft.sources.tables
    for start in range(0, len(tables), TABLES_AT_ONCE):
        batch = tables[start : start + TABLES_AT_ONCE]
        outcomes = Scanner().complete(settled(survey_table(source, draft.scope) for source in batch))
        for source, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                draft.left_out[source.table.name] = str(outcome)
            elif not outcome.profile.rows:
                draft.left_out[source.table.name] = "It is empty."
            else:
                draft.surveys.append(outcome)
                for column, why in outcome.profile.unreadable.items():
                    draft.left_out[f"{outcome.name}.{column}"] = why
        if progress:
            progress(start + len(batch), len(tables))


def _suggest(draft: Draft, flows: Collection[Flow], trial: Trial) -> None:
    surveys = draft.surveys
    vault = Vault(surveys)
    for entity in vault.entities:
        # A vault takes in only what is new, so a day without rows is no fault. It is checked whole.
        entity.survey.cadence = None

    finder = RelationFinder(surveys)
    relations = {survey: list(finder.candidates(survey)) for survey in surveys}
    jobs = [
        count_violations(survey, [each for choices in relations[survey] for each in choices], trial.scope)
        for survey in surveys
    ]
    counts: dict[Survey, Counts] = {}
    for survey, outcome in zip(surveys, Scanner(trial.progress).complete(settled(jobs)), strict=True):
        if isinstance(outcome, Exception):
            draft.left_out[f"the keys of {survey.name}"] = str(outcome)
            survey.key = ()
        else:
            counts[survey] = outcome
            settle_key(survey, outcome)

    tried = [trial.best_of(variants) for variants in vault.declarations()]
    entities = [suggestion for suggestion in tried if suggestion]
    plain = [survey for survey in surveys if all(survey is not each.survey for each in entities)]
    references = [
        check
        for survey in plain
        if survey in counts
        for choices in relations[survey]
        for check in relation_checks(choices, counts[survey], trial)
    ]
    parents = {check.fields.get("to") for check in references}
    draft.suggestions += entities
    for survey in plain:
        draft.suggestions += _arrival_checks(survey)
        if survey in counts and not survey.holds_rejects:
            draft.suggestions += key_checks(survey, counts[survey], survey in parents)
        version_check = trial.best_of(list(_version_checks(survey)))
        if version_check:
            draft.suggestions.append(version_check)
    draft.suggestions += references
    reconciliations = ReconciliationFinder(plain, flows, trial)
    draft.suggestions += reconciliations.suggestions()
    for name, why in reconciliations.errors.items():
        draft.left_out[f"the totals of {name}"] = why


def _arrival_checks(survey: Survey) -> Sequence[Suggestion]:
    cadence = survey.cadence
    if survey.is_monitored:
        return [Suggestion(survey, "monitor", {}), *_trends(survey)]
    if not cadence or survey.holds_rejects:
        return []
    fields = {"column": cadence.column, "max_age": f"{2 * cadence.longest_wait + 1}d", "severity": "warn"}
    return [Suggestion(survey, "freshness", fields, "Rows come too seldom for a monitor.")]


def _trends(survey: Survey) -> list[Suggestion]:
    """For a table such as a daily summary, whose amounts a monitor cannot judge."""
    cadence = survey.cadence
    if not cadence or cadence.period != 1 or cadence.rows_a_day >= MIN_ROWS_FOR_SHARES:
        return []
    amounts = amounts_of(survey)[:MAX_TRENDS]
    return [Suggestion(survey, "trend", {"measure": sum_of(survey, name)}) for name in amounts]


def _version_checks(survey: Survey) -> Iterator[Suggestion]:
    """For a dimension that keeps versions."""
    names = [each.name for each in survey.profile.columns]
    validity = {end: name for end in _VALIDITY for name in names if has_word(name, _VALIDITY[end])}
    if len(validity) < len(_VALIDITY):
        return
    key = [name for name in survey.key if name != validity["valid_from"]]
    if not key or len(key) == len(survey.key):
        others = [name for name in names if is_key_like(name) and name not in survey.key]
        key = [name for name in others if entity_name(name) == entity_name(survey.name)][:1]
    if key:
        renamed = {end: name for end, name in validity.items() if end != name}
        yield Suggestion(survey, "scd2", {"key": key, **renamed})
