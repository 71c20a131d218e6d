"""Builds the lineage from a suite's steps and checks, its databases' views and its SQL files.

The SQL parser is slow to import, so it is imported only when there is SQL to read.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import worst
from dvkit.checks.base.steps import Step
from dvkit.checks.base.two_tables import TwoTableCheck
from dvkit.checks.diff import Diff
from dvkit.checks.pipeline import Pipeline
from dvkit.checks.reconcile import Reconcile
from dvkit.engines.base import Engine, Entry
from dvkit.errors import DvkitError, suggestion
from dvkit.lineage.graph import Lineage, Node, TableLink, reachable
from dvkit.models import as_list
from dvkit.redaction import redact
from dvkit.runs.result import Result
from dvkit.runs.run import Run
from dvkit.runs.suite import Suite
from dvkit.tables.catalogue import Catalogue, short_name
from dvkit.tables.connection import Connection
from dvkit.tables.pairing import pair_tables
from dvkit.tables.table import Table

if TYPE_CHECKING:
    from dvkit.lint.scripts import Script


class SqlFile(NamedTuple):
    """One of the suite's `etl` files, parsed."""

    origin: str
    """Its path from the suite's folder."""
    script: "Script"
    connection: Connection


def lineage_of(suite: Suite, run: Run | None = None) -> Lineage:
    """The map of all the tables of the suite's connections, with their status in `run`."""
    builder = LineageBuilder(suite)
    lineage = builder.lineage
    if run is None:
        return lineage
    for result in run:
        for name in builder.judged_by(result):
            node = lineage.tables[name]
            node.status = worst([result.status, node.status or result.status])
    lineage.mark_affected()
    lineage.title += f", {run.date}"
    return lineage


def compared_tables(check: Check) -> Sequence[Table]:
    """The source side of a comparison. Other checks have none."""
    if isinstance(check, Reconcile | TwoTableCheck):
        return check.tables[: len(as_list(check.source))]
    return ()


def judged_tables(check: Check) -> Sequence[Table]:
    """The tables that are at fault if the check fails."""
    return check.tables[len(compared_tables(check)) :]


class LineageBuilder:
    """Builds `lineage`, and then tells which nodes a table or a result stands for.

    Given `results`, it reads only the views that lead to their tables; otherwise whole databases.
    Whatever cannot be read is recorded among the lineage's `problems`.
    """

    def __init__(
        self, suite: Suite, catalogue: Catalogue | None = None, results: Sequence[Result] = ()
    ) -> None:
        self.lineage = Lineage(suite.name)
        self.sql_files: list[SqlFile] = []
        self._suite = suite
        self._catalogue = catalogue or Catalogue()
        # The table is kept beside its nodes so that Python cannot reuse its id.
        self._nodes_by_id: dict[int, tuple[Table, list[str]]] = {}
        self._nodes_by_suite_name: dict[str, list[str]] = {}
        self._unread_views: dict[str, tuple[Engine, Entry]] = {}
        self._tables_in_schema = cache(self._list_schema)
        self._steps: dict[int, Step] = {id(step): step for step in suite.steps}
        self._build(results)

    def names(self, tables: Iterable[Table]) -> list[str]:
        """The names of these tables' nodes, which are added if they are new. A pattern has several."""
        found = []
        for table in tables:
            if id(table) not in self._nodes_by_id:
                self._add_table(table)
            _, names = self._nodes_by_id[id(table)]
            found += names
        return found

    def judged_by(self, result: Result) -> list[str]:
        """The names of the nodes on which the result gives a verdict."""
        if result.check and not isinstance(result.check, Pipeline):
            return self.names(judged_tables(result.check))
        return self._nodes_by_suite_name.get(result.table or "", [])

    def _build(self, results: Sequence[Result]) -> None:
        suite = self._suite
        checks = list(suite.selected_from or suite.checks)
        with ExitStack() as open_connections:
            for engine in _engines(suite, checks):
                with self._recording_problems():
                    open_connections.enter_context(engine.held())
                    if not results:
                        self._add_database(engine)
            self.names(suite.tables.values())
            for check in checks:
                self._add_check(check)
            for step in self._steps.values():
                self._link(self.names(step.inputs), self.names(step.written), TableLink(step.title))
            for connection, paths in suite.etl.items():
                for path in paths:
                    with self._recording_problems():
                        self._add_sql_files(connection, suite.folder / Path(path).expanduser())
            judged = [name for result in results for name in self.judged_by(result)]
            self._add_views_upstream_of(judged or self.lineage.tables)
        self._record_coverage()

    def _add_database(self, engine: Engine) -> None:
        for entry in self._catalogue.entries(engine):
            self._add_entry(engine, entry)

    def _add_table(self, table: Table) -> None:
        # Registered first, because lookups may lead back to this table.
        names: list[str] = []
        self._nodes_by_id[id(table)] = (table, names)
        if table.is_pattern:
            with self._recording_problems():
                names += self.names(self._catalogue.matching(table))
        else:
            names.append(self._add_node(table))
        self._nodes_by_suite_name.setdefault(table.name, names)
        if table.connection and table.sql:
            self._add_query(table.connection, table.sql, [table.name], TableLink(f"the query {table.name}"))
        looked_up = self.names(lookup.to for lookup in table.lookups.values())
        self._link(looked_up, names, TableLink("a lookup", flows=False))
        self._add_subqueries(table, [table.where, *table.derive.values()], names)

    def _add_node(self, table: Table) -> str:
        if table.connection and table.table:
            name = self._add_stored_table(table.connection, table.table, must_exist=True)
        elif table.file and not table.declared:
            name = table.file.name
        else:
            name = table.name
        node = self.lineage.tables.setdefault(name, Node())
        if table.name != name:
            node.aliases.add(table.name)
        return name

    def _add_stored_table(self, engine: Engine, spelling: str, must_exist: bool = False) -> str:
        """A table that the database lacks still gets a node. With `must_exist`, it is a problem too."""
        on_error = self._recording_problems() if must_exist else suppress(DvkitError)
        with on_error:
            if must_exist or self._catalogue.has(engine, spelling):
                return self._add_entry(engine, self._catalogue.find(engine, spelling))
        name = f"{engine.name}.{spelling.lower()}"
        self.lineage.tables.setdefault(name, Node())
        return name

    def _add_entry(self, engine: Engine, entry: Entry) -> str:
        name = f"{engine.name}.{short_name(entry)}"
        if name not in self.lineage.tables:
            self.lineage.tables[name] = Node()
            if not entry.is_table:
                self._unread_views[name] = (engine, entry)
        return name

    def _link(self, upstream: Sequence[str], downstream: Sequence[str], link: TableLink) -> None:
        """Link each table to each. A mere reference never replaces a link that is already there."""
        for start, end in product(upstream, downstream):
            if start != end and (link.flows or (start, end) not in self.lineage.links):
                self.lineage.links[start, end] = link

    def _add_check(self, check: Check) -> None:
        # Follow-ups are left out: a table that is looked at only after a failure is not covered.
        for name in self.names([*check.tables, *check.extra_tables]):
            self.lineage.tables[name].checks.add(check.title)
        if isinstance(check, Pipeline):
            self._steps |= {id(step): step for step in check.steps}
            return
        expressions = [vars(check).get(field) for field in ("where", "expression", "measure")]
        for table in check.tables:
            self._add_subqueries(table, expressions, self.names([table]))
        compared = self.names(compared_tables(check))
        judged = self.names(judged_tables(check))
        related = self.names(check.extra_tables)
        if isinstance(check, Diff) and check.source.is_pattern:
            self._link_pairs(check)
        elif compared:
            self._link(compared, judged + related, TableLink(check.title))
        else:
            self._link(related, judged, TableLink(check.title, flows=False))

    def _link_pairs(self, check: Diff) -> None:
        """In a comparison of many tables, each comes only from its own counterpart."""
        with self._recording_problems():
            for source, target in pair_tables(check.source, check.target, self._catalogue).values():
                if source and target:
                    self._link(self.names([source]), self.names([target]), TableLink(check.title))

    def _add_subqueries(self, table: Table, expressions: Iterable[object], names: Sequence[str]) -> None:
        engine = table.connection
        if not engine:
            return
        link = TableLink(f"a subquery on {table.name}", flows=False)
        for sql in expressions:
            if isinstance(sql, str) and "select" in engine.lexer.names(sql):
                self._add_query(engine, f"SELECT {engine.fragment(sql)}", names, link)

    def _add_sql_files(self, connection: str, path: Path) -> None:
        from dvkit.lineage.statements import flows
        from dvkit.lint.scripts import read_script, sql_files

        suite = self._suite
        if connection not in suite.connections:
            hint = suggestion(connection, suite.connections)
            raise DvkitError(f"etl: there is no connection {connection}. {hint}")
        engine = suite.connections[connection].engine
        for file in sql_files([path]):
            origin = str(file.relative_to(suite.folder) if file.is_relative_to(suite.folder) else file)
            script = self._parse(read_script(file), engine, origin)
            self.sql_files.append(SqlFile(origin, script, suite.connections[connection]))
            for read, written in flows(script, partial(self._resolve, engine)):
                self._link(read, [written], TableLink(origin))

    def _add_views_upstream_of(self, tables: Iterable[str]) -> None:
        """Read views level by level, since each definition may name further views."""
        while True:
            views: dict[Engine, dict[Entry, str]] = {}
            for name in reachable(tables, self.lineage.neighbours(backward=True)):
                if name in self._unread_views:
                    engine, entry = self._unread_views.pop(name)
                    views.setdefault(engine, {})[entry] = name
            if not views:
                return
            for engine, names in views.items():
                with self._recording_problems():
                    self._add_views(engine, names)

    def _add_views(self, engine: Engine, names: dict[Entry, str]) -> None:
        for entry, sql in engine.view_definitions(list(names)).items():
            if sql:
                name = names[entry]
                self._add_query(
                    engine, sql, [name], TableLink(f"the view {name}"), engine.view_schemas(entry)
                )

    def _add_query(
        self, engine: Engine, sql: str, names: Sequence[str], link: TableLink, search_path: Sequence[str] = ()
    ) -> None:
        """Link the tables that the query reads to the nodes of these `names`."""
        from dvkit.lint.scripts import Script
        from dvkit.tables.mentions import tables_read

        for statement in self._parse(Script(Path(), sql), engine, link.origin).statements:
            read = [self._resolve(engine, name, search_path) for name in tables_read(statement)]
            self._link(read, names, link)

    def _resolve(self, engine: Engine, name: str, search_path: Sequence[str]) -> str:
        """The node for a name in SQL. A bare name is sought in these schemas, and then in the default one."""
        for schema in search_path:
            full_name = self._tables_in_schema(engine, schema).get(name.casefold())
            if full_name:
                return self._add_stored_table(engine, full_name)
        return self._add_stored_table(engine, name)

    def _list_schema(self, engine: Engine, schema: str) -> dict[str, str]:
        """The full name of each table in the schema, by its bare name in lower case."""
        full_names = {}
        with suppress(DvkitError):  # A search path may name a schema that does not exist.
            for entry in self._catalogue.entries(engine, tuple(schema.split("."))):
                qualifier = ".".join(entry.path[:-1])
                if f".{qualifier}".casefold().endswith(f".{schema}".casefold()):
                    full_names[entry.name.casefold()] = ".".join(entry.path)
        return full_names

    def _parse(self, script: "Script", engine: Engine, origin: str) -> "Script":
        from dvkit.lint.scripts import parse_script

        script = parse_script(script, engine.sqlglot)
        for error in script.errors:
            self._record_problem(f"{origin}, line {error.line}: {error.message}")
        return script

    def _record_coverage(self) -> None:
        tables = self.lineage.tables
        used: set[str] = set()
        for ends, link in self.lineage.links.items():
            if link.flows:
                used.update(ends)
        self.lineage.unused_tables = sorted(tables.keys() - used)
        for step in self._steps.values():
            if not any(tables[name].checks for name in self.names(step.written)):
                self.lineage.unchecked_steps.append(step.title)

    def _record_problem(self, message: str) -> None:
        problem = redact(message)
        if problem not in self.lineage.problems:
            self.lineage.problems.append(problem)

    @contextmanager
    def _recording_problems(self) -> Iterator[None]:
        try:
            yield
        except DvkitError as error:
            self._record_problem(str(error))


def _engines(suite: Suite, checks: Iterable[Check]) -> list[Engine]:
    """Each database of the suite once, with those that only its checks name."""
    engines = [connection.engine for connection in suite.connections.values()]
    for check in checks:
        engines += [table.connection for table in check.tables if table.connection]
    return list(dict.fromkeys(engines))
