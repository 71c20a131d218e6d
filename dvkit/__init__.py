"""Can I trust today's numbers, and if not, why not?

Start with `connect` or `table`, build a check such as `Reconcile` and `run` it, or `Suite.load` a file.
"""

from importlib import import_module
from typing import Any

# Names load on first use, so that `import dvkit` costs nothing. Checks are found by their files' names.
# Type checkers read `__init__.pyi`, which `make reference` generates from these.
_MODULES = {
    "connect": "tables.connection",
    "Connection": "tables.connection",
    "table": "tables.table",
    "Table": "tables.table",
    "Suite": "runs.suite",
    "Step": "checks.base.steps",
    "Run": "runs.run",
    "Result": "runs.result",
    "Change": "runs.change",
    "report": "reports.reporting",
    "Report": "reports.archive",
    "backtest": "analysis.backtest",
    "explain": "analysis.explain",
    "DvkitError": "errors",
    "ChecksFailed": "errors",
    # For writing one's own check:
    "Check": "checks.base.check",
    "TableCheck": "checks.base.check",
    "ColumnRule": "checks.base.row_rule",
    "Finding": "checks.base.finding",
    "Scope": "checks.base.scope",
    "Evidence": "analysis.evidence.base",
    "TableEvidence": "analysis.evidence.base",
    "FailingRows": "analysis.evidence.failing_rows",
    "Cell": "analysis.evidence.base",
    "count": "checks.base.counting",
    "formula": "query.formula",
    "together": "query.request",
}


def _all_modules() -> dict[str, str]:
    """The module of each public name, the built-in checks included."""
    from dvkit.checks.base.registry import built_in_kinds, class_name_of

    return {class_name_of(kind): f"checks.{kind}" for kind in built_in_kinds()} | _MODULES


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name == "plots":
        return import_module("dvkit.views.plots")
    if name == "__version__":
        from importlib.metadata import version

        return version("dvkit")
    module = _MODULES.get(name) or _all_modules().get(name)
    if not module:
        raise AttributeError(
            f"module 'dvkit' has no attribute {name!r}", name=name, obj=import_module("dvkit")
        )
    return getattr(import_module(f"dvkit.{module}"), name)


def __dir__() -> list[str]:
    return sorted([*_all_modules(), "plots"])
