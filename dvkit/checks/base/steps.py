"""The steps of a pipeline, and the order in which rows pass through them."""

from collections.abc import Hashable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from dvkit.checks.reconcile import Total, named_measures
from dvkit.models import Model, Names, as_list
from dvkit.tables.table import Table, Tables


class Step(Model):
    """One move of a pipeline: inputs = outputs + rejects, for each invariant."""

    name: str | None = None
    """What results call it; by default its inputs and outputs."""
    inputs: Tables
    """Where the rows come from. Several add up, so leave out dimensions that are only joined."""
    outputs: Tables
    """Where they go. Several add up; a second copy of the same rows is a step of its own."""
    rejects: Tables | None = None
    """Rows that this step sets aside on purpose."""
    invariants: Annotated[dict[str, Total], BeforeValidator(named_measures)] = Field(default={})
    """What must survive, written as a reconciliation's `measures`. Without any, the step is only lineage."""
    grain: Names = ()
    """Balances each of these groups on its own."""

    @property
    def title(self) -> str:
        return self.name or f"{names_of(self.inputs)} to {names_of(self.outputs)}"

    @property
    def written(self) -> tuple[Table, ...]:
        """The tables that the step fills."""
        return (*(self.rejects or ()), *self.outputs)


class StepError(ValueError):
    """An error in the step at this position, by which a suite file can name its line."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(problem)
        self.position = position


def names_of(tables: Sequence[Table]) -> str:
    return " + ".join(table.name for table in tables)


def identity(table: Table) -> Hashable:
    """Equal for two mentions of the same rows."""
    return table.name, table.connection, table.table, table.sql, table.file, id(table.frame), table.where


def in_order(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Each step after those that feed it. Raises `StepError` for steps that cannot be a pipeline."""
    writers = _writers(steps)
    predecessors: dict[int, list[int]] = {}
    for position, step in enumerate(steps):
        predecessors[position] = []
        for table in step.inputs:
            predecessors[position] += writers.get(identity(table), [])
    try:
        return tuple(steps[position] for position in TopologicalSorter(predecessors).static_order())
    except CycleError as error:
        cycle = error.args[1]
        titles = ", which feeds ".join(steps[position].title for position in cycle)
        problem = f"the steps form a cycle: {titles}. Correct the inputs or outputs of one of them."
        raise StepError(max(cycle), problem) from None


def _writers(steps: Sequence[Step]) -> dict[Hashable, list[int]]:
    """For each table, the positions of the steps that fill it. Raises `StepError` for steps that clash."""
    writers: dict[Hashable, list[int]] = {}
    titles = set()
    for position, step in enumerate(steps):
        if step.title in titles:
            raise StepError(position, f"two steps are called {step.title}. Give each a name of its own.")
        titles.add(step.title)
        for table in step.written:
            earlier = writers.setdefault(identity(table), [])
            balancing = [steps[other] for other in earlier if steps[other].invariants]
            if balancing and step.invariants:
                raise StepError(
                    position,
                    f"{balancing[0].title} and {step.title} both fill {table.name}, so neither can balance "
                    "it. Make them one step, or give each its own part of the table with a where.",
                )
            earlier.append(position)
    return writers


Steps = Annotated[tuple[Step, ...], BeforeValidator(as_list), AfterValidator(in_order)]
