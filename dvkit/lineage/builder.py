"""Gathers the lineage from a suite's steps and checks, its databases' views and its SQL files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import worst
from dvkit.checks.base.steps import Step
from dvkit.checks.base.two_tables import TwoTableCheck
from dvkit.checks.pipeline import Pipeline
from dvkit.checks.reconcile import Reconcile
from dvkit.engines.base import Engine, Entry
from dvkit.errors import DvkitError, suggestion
from dvkit.lineage.graph import Lineage, Link, Node, reached
from dvkit.models import as_list
from dvkit.redaction import redact
from dvkit.runs.result import Result
from dvkit.runs.run import Run
from dvkit.runs.suite import Suite
from dvkit.tables.catalogue import Catalogue, short_name
from dvkit.tables.table import Table

if TYPE_CHECKING:
    from dvkit.lint.scripts import Script


def lineage_of(suite: Suite, run: Run | None = None) -> Lineage:
    """The map of all the tables of the suite's connections, with their status in `run`."""
    survey = Survey(suite)
    for result in () if run is None else run:
        for node in (survey.lineage.tables[name] for name in survey.judged_by(result)):
            node.status = worst([result.status, node.status or result.status])
    if run is not None:
        survey.lineage.title += f", {run.date}"
    return survey.lineage


def sides(check: Check) -> tuple[Sequence[Table], Sequence[Table]]:
    """The tables with which a check compares, and those that it judges."""
    sources = len(as_list(check.source)) if isinstance(check, Reconcile | TwoTableCheck) else 0
    return check.tables[:sources], check.tables[sources:]


class Survey:
    """Given `results`, it reads only the views that lead to their tables; otherwise whole databases."""

    def __init__(
        self, suite: Suite, catalogue: Catalogue | None = None, results: Sequence[Result] = ()
    ) -> None:
        self.lineage, self._catalogue = Lineage(suite.name), catalogue or Catalogue()
        self._names: dict[int, tuple[Table, list[str]]] = {}
        self._called: dict[str, list[str]] = {}
        self._maybe_views: dict[str, tuple[Engine, Entry]] = {}
        self._spellings = cache(self._names_in)
        self._steps: dict[int, Step] = {id(step): step for step in suite.steps}
        checks = list(suite.selected_from or suite.checks)
        engines = [connection.engine for connection in suite.connections.values()]
        engines += [table.connection for check in checks for table in check.tables if table.connection]
        with ExitStack() as stack:
            for engine in dict.fromkeys(engines):
                with self._noting():
                    stack.enter_context(engine.held())
                    for entry in () if results else self._catalogue.entries(engine):
                        self._entry(engine, entry)
            self.names(suite.tables.values())
            for check in checks:
                self._check(check)
            for step in self._steps.values():
                self._link(self.names(step.inputs), self.names(step.written), Link(step.title))
            for connection, paths in suite.etl.items():
                for path in paths:
                    with self._noting():
                        self._files(suite, connection, suite.folder / Path(path).expanduser())
            self._views(
                [name for result in results for name in self.judged_by(result)] or self.lineage.tables
            )
        self._note_gaps()

    def names(self, tables: Iterable[Table]) -> list[str]:
        """What the map calls these tables. It adds those that it lacks."""
        found = []
        for table in tables:
            if id(table) not in self._names:
                self._names[id(table)] = table, []
                self._add(*self._names[id(table)])
            found += self._names[id(table)][1]
        return found

    def judged_by(self, result: Result) -> list[str]:
        if result.check and not isinstance(result.check, Pipeline):
            return self.names(sides(result.check)[1])
        return self._called.get(result.table or "", [])

    def _add(self, table: Table, names: list[str]) -> None:
        if table.is_pattern:
            with self._noting():
                names += self.names(self._catalogue.matching(table))
        elif table.connection and table.table:
            names.append(self._stored(table.connection, table.table, must_exist=True))
        else:
            names.append(table.file.name if table.file and not table.declared else table.name)
        for name in () if table.is_pattern else names:
            self.lineage.tables.setdefault(name, Node()).aliases |= {table.name} - {name}
        self._called.setdefault(table.name, names)
        if table.connection and table.sql:
            self._query(table.connection, table.sql, [table.name], Link(f"the query {table.name}"))
        self._link(self.names(each.to for each in table.lookups.values()), names, Link("a lookup", False))
        self._subqueries(table, [table.where, *table.derive.values()], names)

    def _subqueries(self, table: Table, expressions: Iterable[object], names: Sequence[str]) -> None:
        for sql in expressions:
            if table.connection and isinstance(sql, str) and "select" in table.connection.lexer.names(sql):
                query = f"SELECT {table.connection.fragment(sql)}"
                self._query(table.connection, query, names, Link(f"a subquery on {table.name}", False))

    def _stored(self, engine: Engine, spelling: str, must_exist: bool = False) -> str:
        with self._noting() if must_exist else suppress(DvkitError):
            if must_exist or self._catalogue.has(engine, spelling):
                return self._entry(engine, self._catalogue.find(engine, spelling))
        self.lineage.tables.setdefault(name := f"{engine.name}.{spelling.lower()}", Node())
        return name

    def _entry(self, engine: Engine, entry: Entry) -> str:
        name = f"{engine.name}.{short_name(entry)}"
        if name not in self.lineage.tables:
            self.lineage.tables[name] = Node()
            if not entry.is_table:
                self._maybe_views[name] = engine, entry
        return name

    def _link(self, earlier: Sequence[str], later: Sequence[str], link: Link) -> None:
        for pair in ((a, b) for a in earlier for b in later if a != b):
            if link.flows or pair not in self.lineage.links:
                self.lineage.links[pair] = link

    def _check(self, check: Check) -> None:
        # Follow-ups are left out: a table that is looked at only after a failure is not covered.
        for name in self.names([*check.tables, *check.extra_tables]):
            self.lineage.tables[name].checks.add(check.title)
        if isinstance(check, Pipeline):
            self._steps |= {id(step): step for step in check.steps}
            return
        for table in check.tables:
            self._subqueries(
                table, map(vars(check).get, ("where", "expression", "measure")), self.names([table])
            )
        compared, judged = map(self.names, sides(check))
        far = self.names(check.extra_tables)
        self._link(compared, judged + far, Link(check.title))
        self._link([] if compared else far, judged, Link(check.title, flows=False))

    def _files(self, suite: Suite, connection: str, path: Path) -> None:
        from dvkit.lineage.statements import flows
        from dvkit.lint.scripts import read_script, sql_files

        if connection not in suite.connections:
            hint = suggestion(connection, suite.connections)
            raise DvkitError(f"etl: there is no connection {connection}. {hint}")
        engine = suite.connections[connection].engine
        for file in sql_files([path]):
            shown = str(file.relative_to(suite.folder) if file.is_relative_to(suite.folder) else file)
            script = self._parsed(read_script(file), engine, shown)
            for read, written in flows(script, partial(self._named_in_sql, engine)):
                self._link(read, [written], Link(shown))

    def _views(self, ends: Iterable[str]) -> None:
        def unread() -> list[str]:
            leading = reached(ends, self.lineage.neighbours(backward=True))
            return [name for name in leading if name in self._maybe_views]

        while names := unread():
            asked: dict[Engine, dict[Entry, str]] = {}
            for name in names:
                engine, entry = self._maybe_views.pop(name)
                asked.setdefault(engine, {})[entry] = name
            for engine, called in asked.items():
                with self._noting():
                    for entry, sql in engine.view_definitions(list(called)).items():
                        if sql:
                            self._query(
                                engine, sql, [called[entry]], Link(f"the view {called[entry]}"), entry
                            )

    def _query(
        self, engine: Engine, sql: str, names: Sequence[str], link: Link, view: Entry | None = None
    ) -> None:
        from dvkit.lint.scripts import Script
        from dvkit.tables.mentions import tables_read

        schemas = engine.view_schemas(view) if view else ()
        for statement in self._parsed(Script(Path(), sql), engine, link.origin).statements:
            read = [self._named_in_sql(engine, each, schemas) for each in tables_read(statement)]
            self._link(read, names, link)

    def _named_in_sql(self, engine: Engine, name: str, schemas: Sequence[str]) -> str:
        """A bare name means a table of the first of these schemas that has one, else of the default."""
        spellings = (self._spellings(engine, schema).get(name.casefold()) for schema in schemas)
        return self._stored(engine, next(filter(None, spellings), name))

    def _names_in(self, engine: Engine, schema: str) -> dict[str, str]:
        found = {}
        with suppress(DvkitError):  # A search path may name a schema that does not exist.
            for entry in self._catalogue.entries(engine, tuple(schema.split("."))):
                if ".".join(("", *entry.path[:-1])).casefold().endswith(f".{schema}".casefold()):
                    found[entry.name.casefold()] = ".".join(entry.path)
        return found

    def _parsed(self, script: "Script", engine: Engine, origin: str) -> "Script":
        from dvkit.lint.scripts import parse_script

        script = parse_script(script, engine.sqlglot)
        for error in script.errors:
            self._note(f"{origin}, line {error.line}: {error.message}")
        return script

    def _note_gaps(self) -> None:
        tables = self.lineage.tables
        used = {name for pair, link in self.lineage.links.items() if link.flows for name in pair}
        self.lineage.unused_tables = sorted(tables.keys() - used)
        self.lineage.unchecked_steps = [
            step.title
            for step in self._steps.values()
            if not any(tables[name].checks for name in self.names(step.written))
        ]

    def _note(self, problem: str) -> None:
        if (problem := redact(problem)) not in self.lineage.problems:
            self.lineage.problems.append(problem)

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except DvkitError as error:
            self._note(str(error))
