"""Points a loss at a line of SQL: what `lint` finds in the statements between a comparison's two sides."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dvkit.lineage.builder import LineageBuilder, SqlFile, compared_tables
from dvkit.lineage.graph import reachable
from dvkit.runs.result import Result

if TYPE_CHECKING:
    from dvkit.lint import LintFinding

MAX_SUSPECTS = 3
_LOSING = ("inner_join_nullable", "outer_join_undone", "not_in_nullable")
_REPEATING = ("join_not_unique", "append_doubles")
# The rules of `lint` that can account for each shape of fault.
_RULES_BY_SHAPE = {
    "lost rows": _LOSING,
    "doubled rows": _REPEATING,
    "surplus rows": _REPEATING,
    "lost and surplus rows": (*_LOSING, *_REPEATING),
}


class SuspectSearch:
    """Reviews each SQL file at most once, and only if it writes a table on the way of a loss."""

    def __init__(self, builder: LineageBuilder) -> None:
        self._builder = builder
        self._findings: dict[str, list[LintFinding]] = {}

    def annotate(self, result: Result) -> Result:
        """The result, with `suspects` in its details if there are any."""
        rules = _RULES_BY_SHAPE.get(result.details.get("shape", ""))
        if not rules:
            return result
        tables = self._tables_on_the_way(result)
        suspects: list[dict[str, Any]] = []
        for file in self._builder.sql_files:
            lines = _lines_writing(file, tables)
            for finding in self._review(file) if lines else ():
                if finding.rule in rules and finding.line in lines:
                    place = {"file": file.origin, "line": finding.line}
                    suspects.append({**place, "rule": finding.rule, "message": finding.message})
        if not suspects:
            return result
        # A finding about a column that is empty in the lost rows is the likeliest.
        empty = result.details.get("empty", ())
        suspects.sort(key=lambda suspect: not any(name in suspect["message"] for name in empty))
        return replace(result, details=result.details | {"suspects": suspects[:MAX_SUSPECTS]})

    def _tables_on_the_way(self, result: Result) -> set[str]:
        """The targets, and the tables through which rows flow from the sources to them."""
        builder = self._builder
        sources = builder.names(compared_tables(result.check)) if result.check else []
        after_sources = reachable(sources, builder.lineage.neighbours(flows_only=True))
        inputs = builder.lineage.neighbours(backward=True, flows_only=True)
        before_targets = reachable(builder.judged_by(result), inputs)
        return set(after_sources).intersection(before_targets).difference(sources)

    def _review(self, file: SqlFile) -> list["LintFinding"]:
        from dvkit.lint import review

        if file.origin not in self._findings:
            findings = review(file.script.path, connection=file.connection).findings
            self._findings[file.origin] = [finding for finding in findings if finding.status == "fail"]
        return self._findings[file.origin]


def _lines_writing(file: SqlFile, tables: set[str]) -> set[int]:
    """The numbers of the file's lines that belong to statements which write one of the tables."""
    from dvkit.lineage.statements import moves

    prefix = f"{file.connection.engine.name}."
    bare_names = {_bare(name) for name in tables if name.startswith(prefix)}
    lines: set[int] = set()
    for statement in file.script.statements:
        if any(_bare(move.written) in bare_names for move in moves(statement)):
            lines.update(node.meta["line"] for node in statement.walk() if "line" in node.meta)
    return lines


def _bare(name: str) -> str:
    return name.rpartition(".")[2].casefold()
