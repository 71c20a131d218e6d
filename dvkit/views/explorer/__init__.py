"""The explorer: from a result to a day, a segment and its rows, by clicks or by code.

`result_explorer` and `run_explorer` hold the state and the methods that users call. `queries` fetches what
a state shows. `drawing` renders that as HTML, and `widget` and `run_widget` turn clicks into method calls.
`export_check` and `codegen` turn a view into a check. `table_explorer` and `change_explorer` start one
without a check.
"""

from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dvkit.runs.result import Result
    from dvkit.runs.run import Run
    from dvkit.tables.table import Table
    from dvkit.views.explorer.result_explorer import Explorer
    from dvkit.views.explorer.run_explorer import RunExplorer


def explore(subject: "Result | Run") -> "Explorer | RunExplorer":
    from dvkit.runs.run import Run
    from dvkit.views.explorer.run_explorer import RunExplorer

    if isinstance(subject, Run):
        return RunExplorer(subject)
    from dvkit.views.explorer.result_explorer import Explorer

    return Explorer(subject)


def explore_table(table: "Table", measure: str = "count(*)", day: date | str | None = None) -> "Explorer":
    from dvkit.views.explorer.table_explorer import explorer_of

    return explorer_of(table, measure, day)
