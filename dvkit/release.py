"""Reviews a release: compares two schemas, databases or folders table by table, for `dvkit diff`.

It writes a suite with one `diff` into a temporary folder and runs that, since a page is made from a suite's
file. A dbt manifest adds the tables' keys, and the steps by which differences are traced upstream.
"""

import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dvkit.atomic_files import write_file
from dvkit.dbt import DbtManifest
from dvkit.errors import DvkitError
from dvkit.runs.record import RunRecord
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.writing import dump
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.pairing import TablePair, pair_tables

CHECK_NAME = "release"
NOTHING_CHANGED = "No model differs from the earlier manifest, so no table was compared."


@dataclass(frozen=True)
class ReleaseSide:
    """A table or pattern in a database, or the path of a file or folder."""

    name: str
    database: str | None = None
    file_options: Mapping[str, Any] = field(default_factory=dict)


def review(
    source: ReleaseSide,
    target: ReleaseSide,
    fields: Mapping[str, Any],
    settings: Mapping[str, Any],
    dbt: str | None = None,
    state: str | None = None,
    page: str | None = None,
) -> RunRecord:
    """Run the comparison, and write the `page` if one is named.

    `fields` are the check's and `settings` the suite's. `dbt` and `state` lead to the manifests.
    """
    project = _Project.read(dbt, state)
    if project and project.earlier and not project.affected():
        return _without_tables(page)
    connection_names = ("db", "db") if source.database == target.database else ("source", "target")
    check = {"name": CHECK_NAME, "check": "diff", **_filled(fields)}
    databases = {}
    for role, side, connection in zip(("source", "target"), (source, target), connection_names, strict=True):
        check[role] = _table_definition(side, connection)
        if side.database:
            databases[connection] = side.database

    with TemporaryDirectory(prefix="dvkit-") as folder, _connections(databases) as connections:
        path = Path(folder, "release.yml")
        content = {"name": CHECK_NAME, **_filled(settings), "checks": [check]}
        write_file(path, connections + dump(content))
        if project:
            source_table, target_table = Suite.load(path).checks[0].tables
            pairs = pair_tables(source_table, target_table, Catalogue())
            check.update(project.check_fields(pairs))
            write_file(path, connections + dump({**content, "steps": project.steps(pairs)}))
        if page:
            return _report(path, Path(page))
        return Suite.load(path).run().to_record()


def _without_tables(page: str | None) -> RunRecord:
    """A run without results. The page is replaced all the same, so that no earlier one is taken for it."""
    if page:
        write_file(Path(page), f"<!doctype html>\n<title>{CHECK_NAME}</title>\n<p>{NOTHING_CHANGED}</p>\n")
    return RunRecord(suite=CHECK_NAME, date=date.today(), status="skip", verdict=NOTHING_CHANGED)


def _filled(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [], {})}


def _table_definition(side: ReleaseSide, connection: str) -> dict[str, Any]:
    if side.database:
        return {"table": f"{connection}.{side.name}", "allow_empty": True}
    return {
        "file": str(Path(side.name).expanduser().absolute()),
        "allow_empty": True,
        **_filled(side.file_options),
    }


@contextmanager
def _connections(databases: Mapping[str, str]) -> Iterator[str]:
    """The suite's `connections`, as YAML. A URL may hold a password, so it is kept in the environment."""
    variables = {name: f"DVKIT_DIFF_{name.upper()}" for name in databases}
    lines = [f"  {name}: ${{{variable}}}\n" for name, variable in variables.items()]
    try:
        for name, database in databases.items():
            os.environ[variables[name]] = _absolute(database)
        yield "".join(["connections:\n", *lines]) if lines else ""
    finally:
        for variable in variables.values():
            os.environ.pop(variable, None)


def _absolute(database: str) -> str:
    """A database's file or URL, such that it is found from the suite's folder too."""
    scheme, separator, path = database.rpartition(":///")
    is_file = scheme.startswith(("sqlite", "duckdb")) or "://" not in database
    return f"{scheme}{separator}{Path(path).expanduser().absolute()}" if is_file else database


def _report(suite: Path, page: Path) -> RunRecord:
    from dvkit.reports.kernel import started_kernel
    from dvkit.reports.reporting import make_report

    with started_kernel() as kernel:
        made = make_report(kernel, Suite.load(suite), template="release_review", standalone=True)
    if made.error or made.record is None or made.page is None:
        raise DvkitError(made.error or "The page could not be made.")
    write_file(page, made.page.read_text("utf-8"))
    return made.record


@dataclass(frozen=True)
class _Project:
    """What a dbt project says about the compared tables. A `node` is dbt's unique id of a table."""

    manifest: DbtManifest
    earlier: DbtManifest | None

    @classmethod
    def read(cls, dbt: str | None, state: str | None) -> "_Project | None":
        if not dbt:
            if state:
                raise DvkitError("--state needs the new manifest beside it. Name the project with --dbt.")
            return None
        project = cls(DbtManifest(Path(dbt)), DbtManifest(Path(state)) if state else None)
        if project.earlier and project.earlier.path.samefile(project.manifest.path):
            raise DvkitError("--state is the new manifest itself. Give a copy from before the change.")
        return project

    def affected(self) -> dict[str, DbtManifest]:
        """The tables that dbt builds, or built, and that the change reaches, each with its manifest."""
        if not self.earlier:
            return {}
        affected = self.manifest.affected_since(self.earlier)
        manifests = (self.earlier, self.manifest)
        return {node: each for each in manifests for node in each.built if node in affected}

    def check_fields(self, pairs: Mapping[str, TablePair]) -> dict[str, Any]:
        """The tables' keys and, with an earlier manifest, the tables to compare."""
        labels = _labels(self.manifest, pairs)
        if not labels:
            raise DvkitError(f"None of the compared tables is in {self.manifest.path}. Check the patterns.")
        keys = {labels[node]: key for node, key in self.manifest.unique_keys().items() if node in labels}
        if not self.earlier:
            return {"keys": keys}
        only: set[str] = set()
        # A model that was removed or renamed is found under its earlier name.
        earlier_labels = _labels(self.earlier, pairs)
        for node, manifest in self.affected().items():
            found = {each[node] for each in (labels, earlier_labels) if node in each}
            # One that neither side has is named all the same, so that it is reported as not compared.
            only.update(found or [manifest.spelling(node)])
        return {"keys": keys, "only": sorted(map(glob.escape, only))}

    def steps(self, pairs: Mapping[str, TablePair]) -> list[dict[str, Any]]:
        """How the target's tables are made from one another."""
        tables = {}
        for node, label in _labels(self.manifest, pairs).items():
            table = pairs[label].target
            if table and table.connection:
                tables[self.manifest.names[node]] = table.name
        steps = []
        for node, name in self.manifest.names.items():
            inputs = [tables[each] for each in self.manifest.inputs(node) if each in tables]
            if inputs and name in tables:
                steps.append({"inputs": inputs, "outputs": tables[name]})
        return steps


def _labels(manifest: DbtManifest, pairs: Mapping[str, TablePair]) -> dict[str, str]:
    """For each of the manifest's tables that is compared, the label of its pair."""
    by_spelling = {}
    for label, pair in pairs.items():
        for table in pair:
            if table and table.table:
                by_spelling[table.table.casefold()] = label
    spellings = {node: manifest.spelling(node).casefold() for node in manifest.names}
    labels = {node: by_spelling[spelling] for node, spelling in spellings.items() if spelling in by_spelling}

    # The manifest may be of another schema than either side. A source is in the same one for all.
    unclaimed = pairs.keys() - labels.values()
    for node in manifest.built:
        if node in labels:
            continue
        name = spellings[node].rpartition(".")[2]
        found = sorted(label for label in unclaimed if label.rpartition(".")[2].casefold() == name)
        if len(found) > 1:
            raise DvkitError(
                f"{' and '.join(found)} could both be dbt's {manifest.names[node]}. "
                "Compare one schema at a time."
            )
        if found:
            labels[node] = found[0]
    return labels
