"""The `pipeline` check.

It expands into `Stretch` checks. Each is a reconciliation over one step, or over a chain of steps from end to
end. A chain is a set of steps that feed one another and carry the same invariant.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import Field, PrivateAttr

from dvkit import formatting
from dvkit.analysis.evidence.reconcile import ROLES, Role
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.steps import Step, Steps, identity, names_of
from dvkit.checks.reconcile import Reconcile, Total
from dvkit.query.request import settled
from dvkit.tables.table import Table


class Pipeline(Check):
    """Invariants survive every step, and the whole way from the first table to the last.

    It expands into a reconciliation for each step, and one from end to end for each chain of steps that
    share an invariant. When that one fails, it names the first step where the figures part. A suite's
    own `steps` are this check with no other field.

    - check: pipeline
      quick: true
      steps:
        - {inputs: orders, outputs: sales, rejects: rejected, invariants: {revenue: sum(amount)}}
        - {inputs: sales, outputs: finance, invariants: {revenue: sum(amount)}}
    """

    steps: Annotated[Steps, Field(min_length=1)]
    """Each has `inputs` and `outputs`, and may have a `name`, `rejects`, `invariants` and a `grain`."""
    quick: bool = False
    """Reconciles from end to end first, and the steps in between only if that fails."""

    judges_volume = True

    @property
    def tables(self) -> Sequence[Table]:
        return [table for step in self.steps if step.invariants for table in (*step.inputs, *step.outputs)]

    @property
    def extra_tables(self) -> Sequence[Table]:
        return [table for step in self.steps for table in step.rejects or ()]

    @property
    def follow_ups(self) -> Sequence[Check]:
        _, after_failure = self._stretches()
        return [*self._with_full_names(after_failure), *self.on_fail]

    def parts(self, scope: Scope) -> Mapping[str, Check]:
        always, _ = self._stretches()
        return always

    def reconciliations(self) -> list[Check]:
        """All that it expands into, under the names that their results have."""
        always, after_failure = self._stretches()
        return self._with_full_names(after_failure | always)

    async def examine(self, scope: Scope) -> Finding:
        return Finding("skip", "No step has invariants, so there is nothing to reconcile")

    def default_name(self) -> str:
        return "Pipeline"

    def _with_full_names(self, parts: Mapping[str, Check]) -> list[Check]:
        named = []
        for label, part in parts.items():
            names = {"name": f"{self.title}: {label}", "id": self.id and f"{self.id}: {label}"}
            named.append(part.model_copy(update=names))
        return named

    def _stretches(self) -> tuple[dict[str, Check], dict[str, Check]]:
        """The reconciliations that always run, and those that wait for a failure."""
        shared = self.inherited()
        always: dict[str, Check] = {}
        after_failure: dict[str, Check] = {}
        chains = _chains(self.steps)
        for position, step in enumerate(self.steps):
            if not step.invariants:
                continue
            stretch = Stretch.of([step], list(step.invariants), shared)
            covered = {name for chain, names in chains.items() if position in chain for name in names}
            if self.quick and covered.issuperset(step.invariants):
                after_failure[step.title] = stretch
            else:
                always[step.title] = stretch
        for chain, names in chains.items():
            steps = [self.steps[position] for position in chain]
            label = f"{formatting.listed(names)} end to end, up to {names_of(steps[-1].outputs)}"
            # The step that it names has the causes, and more columns in which to look for them.
            always[label] = Stretch.of(steps, names, shared | {"causes": False})
        return always, after_failure


def _chains(steps: Sequence[Step]) -> dict[tuple[int, ...], list[str]]:
    """The longest chains of two or more steps, as positions, each with the invariants that it carries."""
    chains: dict[tuple[int, ...], list[str]] = {}
    for name in dict.fromkeys(name for step in steps for name in step.invariants):
        chain_up_to = _chain_up_to_each_step(steps, name)
        continued: set[int] = set()
        for last, chain in chain_up_to.items():
            continued |= chain - {last}
        for last, chain in chain_up_to.items():
            if len(chain) > 1 and last not in continued:
                chains.setdefault(tuple(sorted(chain)), []).append(name)
    return chains


def _chain_up_to_each_step(steps: Sequence[Step], name: str) -> dict[int, set[int]]:
    """For each step that carries the invariant, its position and those of the steps that pass it on to it."""
    writers: dict[object, int] = {}
    chain_up_to: dict[int, set[int]] = {}
    for position, step in enumerate(steps):
        # What one step may lose has no meaning for the whole way, so a tolerance ends the chain.
        if name not in step.invariants or step.invariants[name].tolerance:
            continue
        fed = [(writers[identity(table)], table) for table in step.inputs if identity(table) in writers]
        chain = {position}
        # Only a table that both steps measure alike cancels out.
        if all(_measure(steps[writer], name, table) == _measure(step, name, table) for writer, table in fed):
            for writer, _ in fed:
                chain |= chain_up_to[writer]
        chain_up_to[position] = chain
        for table in step.written:
            writers[identity(table)] = position
    return chain_up_to


class _Term(NamedTuple):
    """A table in a step's equation."""

    role: Role
    table: Table
    step: Step


def _terms(step: Step) -> list[_Term]:
    sides = zip(ROLES, (step.inputs, step.outputs, step.rejects or ()), strict=True)
    return [_Term(role, table, step) for role, tables in sides for table in tables]


def _remaining_terms(steps: Sequence[Step]) -> list[_Term]:
    """The sum of the steps' equations, in which a table that one writes and another reads cancels out."""
    read = Counter(identity(table) for step in steps for table in step.inputs)
    written = Counter(identity(table) for step in steps for table in step.written)
    remaining = []
    for step in steps:
        for term in _terms(step):
            opposite = written if term.role == "source" else read
            if opposite[identity(term.table)]:
                opposite[identity(term.table)] -= 1
            else:
                remaining.append(term)
    return remaining


def _measure(step: Step, name: str, table: Table) -> str:
    """The step's expression for an invariant on a table, without quotes, spaces or letter case."""
    role = next(term.role for term in _terms(step) if identity(term.table) == identity(table))
    return re.sub(r'[\s"`]', "", step.invariants[name].on(role, table).casefold())


class Stretch(Reconcile):
    """Totals survive one step of a pipeline, or several in a row."""

    _steps: Sequence[Step] = PrivateAttr(())

    @classmethod
    def of(cls, steps: Sequence[Step], names: Sequence[str], shared: dict[str, Any]) -> "Stretch":
        """The reconciliation of these invariants over these steps."""
        terms = _remaining_terms(steps)
        sides: dict[str, Any] = {}
        for role in ROLES:
            sides[role] = [term.table for term in terms if term.role == role] or None
        if len(steps) == 1:
            measures = {name: steps[0].invariants[name] for name in names}
        else:
            measures = {name: _total(name, terms) for name in names}
        common_grain = [column for column in steps[0].grain if all(column in step.grain for step in steps)]
        stretch = cls(**sides, measures=measures, by=tuple(common_grain), **shared)
        stretch._steps = steps
        return stretch

    @property
    def kind(self) -> str:
        return "reconcile"

    @property
    def steps(self) -> Sequence[Step]:
        return self._steps

    async def examine(self, scope: Scope) -> Finding:
        finding = await super().examine(scope)
        details = finding.details | {"steps": [step.title for step in self._steps]}
        if finding.status not in ("fail", "warn") or len(self._steps) < 2:
            return replace(finding, details=details)
        # Reconcile each step alone, to name the first one that is out of balance.
        names = list(dict.fromkeys(row["measure"] for row in finding.sample))
        singles = [Stretch.of([step], names, self.inherited()) for step in self._steps]
        found = await settled([single.examine(replace(scope, check=single)) for single in singles])
        place = "No step is out of balance alone: small gaps add up"
        for step, each in zip(self._steps, found, strict=True):
            if isinstance(each, Exception):
                place = f'The figures hold up to the step "{step.title}", which could not be examined'
                break
            if each.status in ("fail", "warn"):
                place = f'The figures first part at the step "{step.title}"'
                details["first_step"] = step.title
                break
        return replace(finding, message=f"{finding.message}. {place}", details=details)


def _total(name: str, terms: Sequence[_Term]) -> Total:
    """Each table is measured as its own step measures it."""
    measured = [(role, table.name, step.invariants[name].on(role, table)) for role, table, step in terms]
    usual: dict[str, Any] = {role: expression for role, _, expression in measured}
    return Total(**usual, tables={table: sql for role, table, sql in measured if sql != usual[role]})
