"""Writes the suite file for a dbt project."""

from dataclasses import dataclass
from pathlib import Path

from dvkit import wording
from dvkit.dbt.manifest import Manifest
from dvkit.dbt.translation import NotImported, check_for
from dvkit.errors import DvkitError
from dvkit.suggest.sources import Sources
from dvkit.suites.writing import dump, new_suite_path, write_new


@dataclass(frozen=True, repr=False)
class Imported:
    """The suite file that was written, and what is not in it."""

    path: Path
    tables: int
    checks: int
    not_imported: list[tuple[str, str]]
    """The name of each other test, and the reason."""
    advice: list[str]
    """What must be done before the suite can run."""

    def __repr__(self) -> str:
        lines = [f"Not imported: {name}, since {reason}." for name, reason in self.not_imported]
        lines += self.advice
        tests = f"{self.checks:,} of {wording.counted(self.checks + len(self.not_imported), 'test')}"
        return "\n".join(
            [*lines, f"Wrote {wording.counted(self.tables, 'table')} and {tests} to {self.path}."]
        )


def import_dbt(
    project: str | Path = ".", connection: str | None = None, out: str | Path = "dvkit.yml"
) -> Imported:
    """Write a new suite file from a dbt project's folder or its `manifest.json`.

    `connection` is the URL or file of the database that dbt builds. A DuckDB file in the project is found.
    """
    path = new_suite_path(out)
    try:
        manifest = Manifest(Path(project))
        sources = Sources(path.parent)
        sources.add(connection or _duckdb_file(manifest))
        if len(sources.connections) != 1:
            raise DvkitError("The connection must be one database: a URL, or a DuckDB or SQLite file.")
        text, checks, not_imported = _suite(manifest, sources)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise DvkitError(f"The manifest is not as dbt writes it ({error}). Run dbt parse again.") from None
    write_new(path, text)
    return Imported(path, len(manifest.names), checks, not_imported, sources.about_secrets())


def _duckdb_file(manifest: Manifest) -> str:
    file = manifest.path.absolute().parents[1] / f"{manifest.database}.duckdb"
    if not file.is_file():
        raise DvkitError(
            "A manifest does not say where its database is. Give the URL or file with --connection."
        )
    return str(file)


def _suite(manifest: Manifest, sources: Sources) -> tuple[str, int, list[tuple[str, str]]]:
    (connection,) = sources.connections
    checks, not_imported = [], []
    for test in (node for node in manifest.nodes.values() if node["resource_type"] == "test"):
        try:
            checks.append(check_for(test, manifest, connection))
        except NotImported as reason:
            not_imported.append((test["name"], str(reason)))
    tables = {name: f"{connection}.{manifest.spelling(key)}" for key, name in manifest.names.items()}
    steps = [
        {"name": name, "inputs": inputs, "outputs": name}
        for key, name in manifest.names.items()
        if (inputs := manifest.inputs(key))
    ]
    blocks = [
        "# Made from a dbt manifest. Give a table a time to check one day of it, and a step invariants\n"
        "# to reconcile it.\n" + dump({"name": manifest.project}),
        sources.connections_block() + "\n",
        dump({"tables": tables}),
        *(
            f"{section}:\n" + "".join(f"  - {dump(item, one_line=True)}" for item in items)
            for section, items in {"steps": steps, "checks": checks}.items()
        ),
        "".join(
            f"# Not imported: {' '.join(f'{name}, since {why}.'.split())}\n" for name, why in not_imported
        ),
    ]
    return "\n".join(filter(None, blocks)), len(checks), not_imported
