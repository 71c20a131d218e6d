import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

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
        return [*self._standing_alone(self._stretches()[1]), *self.on_fail]

    def parts(self, scope: Scope) -> Mapping[str, Check]:
        return self._stretches()[0]

    def reconciliations(self) -> list[Check]:
        """All that it expands into, under the names that their results have."""
        first, later = self._stretches()
        return self._standing_alone(later | first)

    async def examine(self, scope: Scope) -> Finding:
        return Finding("skip", "No step has invariants, so there is nothing to reconcile")

    def default_name(self) -> str:
        return "Pipeline"

    def _standing_alone(self, parts: Mapping[str, Check]) -> list[Check]:
        return [
            part.model_copy(
                update={"name": f"{self.title}: {label}", "id": self.id and f"{self.id}: {label}"}
            )
            for label, part in parts.items()
        ]

    def _stretches(self) -> tuple[dict[str, Check], dict[str, Check]]:
        """The reconciliations that always run, and those that wait for a failure."""
        shared = _shared(self)
        first: dict[str, Check] = {}
        later: dict[str, Check] = {}
        chains = _chains(self.steps)
        covered = {(n, name) for chain, names in chains.items() for n in chain for name in names}
        for n, step in enumerate(self.steps):
            if step.invariants:
                waits = self.quick and all((n, name) in covered for name in step.invariants)
                (later if waits else first)[step.title] = Stretch.of([step], list(step.invariants), shared)
        for chain, names in chains.items():
            steps = [self.steps[n] for n in chain]
            label = f"{formatting.listed(names)} end to end, up to {names_of(steps[-1].outputs)}"
            # The step that it names has the causes, and more columns in which to seek them.
            first[label] = Stretch.of(steps, names, shared | {"causes": False})
        return first, later


def _shared(check: Check) -> dict[str, Any]:
    return check.inherited() | {"tolerance": check.tolerance, "warn_above": check.warn_above}


def _chains(steps: Sequence[Step]) -> dict[tuple[int, ...], list[str]]:
    """Each last step with all the steps that lead to it, and the invariants that they all carry."""
    chains: dict[tuple[int, ...], list[str]] = {}
    for name in dict.fromkeys(name for step in steps for name in step.invariants):
        writers: dict[object, int] = {}
        leading: dict[int, set[int]] = {}
        for n, step in enumerate(steps):
            # What one step may lose has no meaning for the whole way, so a tolerance ends the chain.
            if name in step.invariants and not step.invariants[name].tolerance:
                fed = [(writers[identity(t)], t) for t in step.inputs if identity(t) in writers]
                # Only a table that both steps measure alike cancels out.
                alike = all(_measure(steps[k], name, t) == _measure(step, name, t) for k, t in fed)
                feeders = [k for k, _ in fed if alike]
                leading[n] = {n}.union(*(leading[k] for k in feeders))
                writers |= dict.fromkeys(map(identity, step.written), n)
        passed_on = {k for n, chain in leading.items() for k in chain if k != n}
        for n, chain in leading.items():
            if len(chain) > 1 and n not in passed_on:
                chains.setdefault(tuple(sorted(chain)), []).append(name)
    return chains


def _ends(step: Step) -> list[tuple[Role, Table]]:
    sides = zip(ROLES, (step.inputs, step.outputs, step.rejects or ()), strict=True)
    return [(role, table) for role, tables in sides for table in tables]


def _measure(step: Step, name: str, table: Table) -> str:
    role = next(role for role, each in _ends(step) if identity(each) == identity(table))
    return re.sub(r'[\s"`]', "", step.invariants[name].on(role, table).casefold())


class Stretch(Reconcile):
    """Totals survive one step of a pipeline, or several in a row."""

    _steps: Sequence[Step] = PrivateAttr(())

    @classmethod
    def of(cls, steps: Sequence[Step], names: Sequence[str], shared: dict[str, Any]) -> "Stretch":
        """The sum of the steps' equations, in which the tables in between cancel out."""
        read = Counter(identity(table) for step in steps for table in step.inputs)
        written = Counter(identity(table) for step in steps for table in step.written)
        ends: list[tuple[Role, Table, Step]] = []
        for step in steps:
            for role, table in _ends(step):
                opposite = written if role == "source" else read
                opposite[identity(table)] -= 1
                if opposite[identity(table)] < 0:
                    ends.append((role, table, step))
        roles: dict[str, Any] = {role: [t for its, t, _ in ends if its == role] or None for role in ROLES}
        stretch = cls(
            **roles,
            measures={name: _total(name, ends) if steps[1:] else steps[0].invariants[name] for name in names},
            by=tuple(column for column in steps[0].grain if all(column in step.grain for step in steps)),
            **shared,
        )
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
        if finding.status not in ("fail", "warn") or not self._steps[1:]:
            return replace(finding, details=details)
        names = list(dict.fromkeys(row["measure"] for row in finding.sample))
        singles = [Stretch.of([step], names, _shared(self)) for step in self._steps]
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


def _total(name: str, ends: Sequence[tuple[Role, Table, Step]]) -> Total:
    """Each table is measured as its own step measures it."""
    measured = [(role, table.name, step.invariants[name].on(role, table)) for role, table, step in ends]
    usual: dict[str, Any] = {role: expression for role, _, expression in measured}
    return Total(**usual, tables={table: sql for role, table, sql in measured if sql != usual[role]})
