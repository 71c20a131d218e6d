"""Turns a dbt project's manifest into a suite: its models as steps, and its built-in tests as checks."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.runs.suite_file.writing import dump, new_suite_path, write_new
from dvkit.suggest.sources import Sources

VERSIONS = ("v11", "v12")
LARGEST_FILE = 1_000_000_000
TABLE_KINDS = ("source", "seed", "snapshot", "model")
Node = dict[str, Any]


class Manifest:
    def __init__(self, path: Path) -> None:
        if path.is_dir():
            path = (
                path / "manifest.json" if (path / "manifest.json").exists() else path / "target/manifest.json"
            )
        self.path, content = path, _read(path)
        self.project: str = content["metadata"].get("project_name") or "dbt"
        self.nodes: dict[str, Node] = dict(sorted((content["nodes"] | content["sources"]).items()))
        stored = {
            key: node
            for key, node in self.nodes.items()
            if node["resource_type"] in TABLE_KINDS and node["config"].get("materialized") != "ephemeral"
        }
        if not stored:
            raise DvkitError(f"{path} has no models, seeds or sources, so there is nothing to import.")
        built = [node for node in stored.values() if node["resource_type"] != "source"] or stored.values()
        self.database: str | None = Counter(node["database"] for node in built).most_common(1)[0][0]
        # An id is KIND.PACKAGE.NAME, and the name holds a source's own name or a model's version.
        short = {key: key.split(".", 2)[2] for key in stored}
        uses = Counter(name.casefold() for name in short.values())
        self.names = {key: name if uses[name.casefold()] == 1 else key for key, name in short.items()}
        """What the suite calls each stored table, by its id."""

    def spelling(self, key: str) -> str:
        """The table's name in the database."""
        node = self.nodes[key]
        database = node["database"] if node["database"] != self.database else None
        parts = database, node["schema"], node.get("identifier") or node.get("alias") or node["name"]
        return ".".join(part.strip('"`') for part in parts if part)

    def inputs(self, key: str) -> list[str]:
        """The stored tables that it reads, also through ephemeral models."""
        reached, waiting = {key: None}, [key]
        for each in waiting:
            new = dict.fromkeys(x for x in parents(self.nodes.get(each, {})) if x not in reached)
            reached |= new
            waiting += [parent for parent in new if parent not in self.names]
        return [self.names[each] for each in reached if each in self.names and each != key]


def parents(node: Node) -> list[str]:
    return list(node.get("depends_on", {}).get("nodes", ()))


def _read(path: Path) -> Any:
    remake = "Run dbt parse in the project, which writes target/manifest.json."
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise DvkitError(f"{path} is larger than {LARGEST_FILE:,} bytes, the limit for a manifest.")
        content = json.loads(path.read_bytes())
        version = re.search(r"/manifest/(\w+)\.json", content["metadata"]["dbt_schema_version"])
    except OSError as error:
        raise DvkitError(f"Cannot read {path}: {error.strerror}. {remake}") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        version = None
    if not version:
        raise DvkitError(f"{path} is not a dbt manifest, or is cut short. {remake}")
    if version[1] not in VERSIONS:
        raise DvkitError(
            f"{path} is a manifest of version {version[1]}, and dvkit reads {' and '.join(VERSIONS)}. "
            "Run dbt parse with a dbt from 1.7 to 1.11, or upgrade dvkit."
        )
    return content


BUILT_IN = ("unique", "not_null", "accepted_values", "relationships")
# For the other two, dbt counts distinct values where dvkit counts rows.
COUNT_ROWS = ("not_null", "relationships")
_COLUMN = re.compile(r'(\w+)|"([^"]+)"|`([^`]+)`|\[([^]]+)]')


class NotImported(Exception):
    """Says why no check would mean just what the test does."""


def check_for(test: Node, manifest: Manifest, connection: str) -> dict[str, Any]:
    about, config = test.get("test_metadata") or {}, test["config"]
    kind, given = about.get("name"), about.get("kwargs", {})
    if not kind:
        raise NotImported("it is a test written in SQL")
    if kind not in BUILT_IN or f"macro.dbt.test_{kind}" not in test["depends_on"]["macros"]:
        raise NotImported(f"{'.'.join(filter(None, [about.get('namespace'), kind]))} is not dbt's own test")
    if re.search(r"\{[{%]|\b(env_)?var\(", str([value for name, value in given.items() if name != "model"])):
        raise NotImported("its arguments hold Jinja, which only dbt can fill in")

    def place(key: str, column: str) -> tuple[Any, str]:
        """The table and the column. dbt also takes an expression for a column, which is derived here."""
        if key not in manifest.names:
            raise NotImported("it reads an ephemeral model, which is not in the database")
        if plain := _COLUMN.fullmatch(column.strip()):
            return manifest.names[key], next(filter(None, plain.groups()))
        table = {"name": manifest.names[key], "table": f"{connection}.{manifest.spelling(key)}"}
        return table | {"derive": {"tested_value": column}}, "tested_value"

    subject = test.get("attached_node") or _meant(given["model"], test, manifest)
    table, column = place(subject, given["column_name"])
    check = {"name": test["name"], "check": kind, "table": table}
    if kind == "relationships":
        to, to_key = place(_meant(given["to"], test, manifest), given["field"])
        check |= {"check": "references", "key": column, "to": to, "to_key": to_key}
    elif kind == "accepted_values":
        check |= _accepted(given, column)
    else:
        check["key" if kind == "unique" else "column"] = column
    tags = test.get("tags")
    extras = {"where": config.get("where"), **_levels(config, kind), "tags": tags}
    return check | {field: value for field, value in extras.items() if value not in (None, [], "")}


def _meant(call: str, test: Node, manifest: Manifest) -> str:
    """Which of the test's tables a `ref(...)` or `source(...)` names."""
    words = set(re.findall(r"[^\s'\",()=]+", call))
    found = [
        key
        for key in dict.fromkeys(parents(test))
        for node in [manifest.nodes[key]]
        if ({"source", node["source_name"]} if "source_name" in node else {"ref"}) | {node["name"]} <= words
    ]
    if len(found) != 1:
        raise NotImported(f"{call} does not name one model or source")
    return found[0]


def _accepted(given: dict[str, Any], column: str) -> dict[str, Any]:
    values = given["values"]
    if not values or not isinstance(values, list) or None in values:
        raise NotImported("its values are not a list of filled values")
    if given.get("quote", True):
        # dbt puts quotes around a value as it stands, so its users double those inside.
        return {
            "column": column,
            "values": [v.replace("''", "'") if isinstance(v, str) else v for v in values],
        }
    if not any(isinstance(value, str) for value in values):
        return {"column": column, "values": values}
    tested = f"({given['column_name']})"
    return {"check": "rule", "expression": f"{tested} is null or {tested} in ({', '.join(map(str, values))})"}


def _levels(config: dict[str, Any], kind: str) -> dict[str, Any]:
    warns = str(config.get("severity")).lower() == "warn"
    warn_above = _accepted_count(config.get("warn_if", "!= 0"))
    tolerance = warn_above if warns else _accepted_count(config.get("error_if", "!= 0"))
    if config.get("fail_calc", "count(*)") != "count(*)" or (tolerance and config.get("limit")):
        raise NotImported("it counts its failures in a way of its own")
    if tolerance and kind not in COUNT_ROWS:
        raise NotImported("its threshold counts distinct values, and a tolerance counts rows")
    return {
        "severity": "warn" if warns else None,
        "tolerance": tolerance or None,
        "warn_above": warn_above if warn_above < tolerance else None,
    }


def _accepted_count(condition: str) -> int:
    if not (found := re.fullmatch(r"(?:!=|<>)0|>(\d+)|>=([1-9]\d*)", condition.replace(" ", ""))):
        raise NotImported(f"its threshold {condition} is no upper limit")
    return int(found[2]) - 1 if found[2] else int(found[1] or 0)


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
        tests = f"{self.checks:,} of {formatting.counted(self.checks + len(self.not_imported), 'test')}"
        return "\n".join(
            [*lines, f"Wrote {formatting.counted(self.tables, 'table')} and {tests} to {self.path}."]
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


__all__ = ["Imported", "import_dbt"]
