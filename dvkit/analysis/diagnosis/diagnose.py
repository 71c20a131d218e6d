"""The entry points: `diagnose` explains a failure, and `best_splits` suggests where to look next."""

import math
from collections.abc import Mapping, Sequence

from dvkit.analysis.diagnosis import shape
from dvkit.analysis.diagnosis.cause_search import candidates, explain_without_search, search_causes
from dvkit.analysis.diagnosis.cubes import NEARLY_ALL, Cube
from dvkit.analysis.diagnosis.dimensions import Choice
from dvkit.analysis.diagnosis.reconciliation import diagnose_reconciliation
from dvkit.analysis.diagnosis.remarks import Diagnosis, join_remarks
from dvkit.analysis.diagnosis.survey import MAX_CELLS, survey
from dvkit.analysis.evidence.base import Evidence
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.query.measure import count
from dvkit.query.request import together

__all__ = ["best_splits", "candidates", "diagnose"]


async def diagnose(evidence: Evidence, dimensions: Sequence[str] | None = None) -> Diagnosis:
    """Where the fault lies, what it looks like, and since when.

    It searches the given dimensions, else the table's, else those that the data suggest.
    """
    if not evidence.has_expectation:
        return Diagnosis()
    if isinstance(evidence, ReconcileEvidence):
        return await diagnose_reconciliation(evidence, dimensions)
    if evidence.is_explainable:
        search = await search_causes(evidence, dimensions)
        found_shape = evidence.shape or shape.against_forecast(search.cubes)
        explanation = search.explanation(shape.as_remark(found_shape))
    else:
        explanation = await explain_without_search(evidence)
    return join_remarks(explanation.causes, explanation.remarks)


async def best_splits(evidence: Evidence, sizes: Mapping[str, int]) -> list[str]:
    """Those of the `candidates` that still divide some part of their evidence, the most informative first."""
    if not sizes or not evidence.is_explainable:
        return list(sizes)
    # The rows only bound the number of cells, so they go uncounted where the cells are few anyway.
    rows = MAX_CELLS
    if math.prod(sizes.values()) > MAX_CELLS:
        rows = max(await together(*map(count, evidence.sides)))
    cubes = await survey(Choice(evidence, dict(sizes), rows))
    if evidence.has_expectation:
        return splits_by_deviation(cubes)
    return _splits_by_rows(cubes, list(sizes))


def splits_by_deviation(cubes: Sequence[Cube]) -> list[str]:
    """The dimensions that causes name, and then those over which the deviation is most uneven."""
    causes = cubes[0].causes if cubes else []
    named = [name for cause in causes for name in cause.segment]
    scores = {}
    for cube in cubes:
        for name in cube.names:
            values = len(cube.margin(name))
            if values > 1:
                # Many values are uneven by chance.
                scores[name] = cube.unevenness(name) / values**0.5
    ranked = sorted(scores, key=lambda name: -scores[name])
    return list(dict.fromkeys([*named, *ranked]))


def _splits_by_rows(cubes: Sequence[Cube], names: Sequence[str]) -> list[str]:
    """With nothing to explain, any split will do, but one that leaves nearly all rows together goes last."""
    rows_by_value = {}
    for cube in cubes:
        for name in cube.names:
            rows_by_value[name] = [cell.rows for cell in cube.margin(name).values()]

    def is_lopsided(name: str) -> bool:
        return max(rows_by_value[name]) > NEARLY_ALL * sum(rows_by_value[name])

    dividing = [name for name in names if len(rows_by_value.get(name, ())) > 1]
    return sorted(dividing, key=is_lopsided)
