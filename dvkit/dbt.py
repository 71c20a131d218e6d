"""Turns a dbt project's manifest into a suite: its models as steps, and its built-in tests as checks.

`import_dbt` writes the file. `DbtManifest` gives the tables and what each is made from, and `_check_for`
translates a test. A test that no check would match exactly is listed with the reason instead.
"""

import json
import re
from collections import Counter, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.runs.suite_file.writing import dump, new_suite_path, write_new
from dvkit.suggest.sources import Sources

VERSIONS = ("v11", "v12")
MAX_MANIFEST_BYTES = 1_000_000_000
TABLE_KINDS = ("source", "seed", "snapshot", "model")
BUILT_IN_TESTS = ("unique", "not_null", "accepted_values", "relationships")
# For the other two, dbt counts distinct values where dvkit counts rows.
TESTS_THAT_COUNT_ROWS = ("not_null", "relationships")
PLAIN_COLUMN = re.compile(r'(\w+)|"([^"]+)"|`([^`]+)`|\[([^]]+)]')
JINJA = re.compile(r"\{[{%]|\b(env_)?var\(")
DERIVED_COLUMN = "tested_value"

Node = dict[str, Any]
"""A model, seed, snapshot, source or test, as the manifest describes it."""


class DbtManifest:
    """The tables of a `manifest.json`, and what each is made from. A `key` is dbt's unique id of a node."""

    def __init__(self, path: Path) -> None:
        self.path = _find_manifest(path)
        content = _read(self.path)
        self.project: str = content["metadata"].get("project_name") or "dbt"
        self.nodes: dict[str, Node] = dict(sorted((content["nodes"] | content["sources"]).items()))
        self._macros: dict[str, Node] = content.get("macros", {})
        stored = {key: node for key, node in self.nodes.items() if _is_stored(node)}
        if not stored:
            raise DvkitError(f"{self.path} has no models, seeds or sources, so there is nothing to import.")
        self.database = _main_database(list(stored.values()))
        self.names = _suite_names(list(stored))
        """What the suite calls each stored table, by its key."""

    def spelling(self, key: str) -> str:
        """The table's name in the database."""
        node = self.nodes[key]
        database = node["database"] if node["database"] != self.database else None
        table = node.get("identifier") or node.get("alias") or node["name"]
        return ".".join(part.strip('"`') for part in (database, node["schema"], table) if part)

    def inputs(self, key: str) -> list[str]:
        """The stored tables that it reads, also through ephemeral models."""
        inputs = []
        seen = {key}
        queue = deque([key])
        while queue:
            for parent in _parents(self.nodes.get(queue.popleft(), {})):
                if parent in seen:
                    continue
                seen.add(parent)
                if parent in self.names:
                    inputs.append(self.names[parent])
                else:
                    queue.append(parent)
        return inputs

    @property
    def built(self) -> list[str]:
        """The keys of the tables that dbt builds, which are all but the sources."""
        return [key for key in self.names if self.nodes[key]["resource_type"] != "source"]

    def unique_keys(self) -> dict[str, list[str]]:
        """By table, the columns of its first test for uniqueness that covers all its rows."""
        keys: dict[str, list[str]] = {}
        for node in self.nodes.values():
            metadata = node.get("test_metadata") or {}
            arguments = metadata.get("kwargs", {})
            tested = node.get("attached_node")
            if tested not in self.names or node["config"].get("where"):
                continue
            if metadata.get("name") == "unique":
                keys.setdefault(tested, [arguments["column_name"].strip('"`')])
            elif metadata.get("name") == "unique_combination_of_columns":
                keys.setdefault(tested, arguments["combination_of_columns"])
        return keys

    def affected_since(self, earlier: "DbtManifest") -> set[str]:
        """The nodes that are new, gone or modified since the earlier manifest, and all downstream of them."""
        keys = self.nodes.keys() | earlier.nodes.keys()
        affected = {key for key in keys if self._definition(key) != earlier._definition(key)}
        while True:
            children = {key for key, node in self.nodes.items() if affected.intersection(_parents(node))}
            if children <= affected:
                return affected
            affected |= children

    def _definition(self, key: str) -> object:
        """What decides a node's rows: its code, its settings, and the macros that it calls, at any depth."""
        node = self.nodes.get(key)
        if node is None:
            return None
        macros = {}
        waiting = list(node.get("depends_on", {}).get("macros", ()))
        while waiting:
            name = waiting.pop()
            if name in self._macros and name not in macros:
                macros[name] = self._macros[name]["macro_sql"]
                waiting += self._macros[name]["depends_on"]["macros"]
        return node.get("checksum"), node.get("identifier"), node.get("unrendered_config"), macros


def _find_manifest(path: Path) -> Path:
    if not path.is_dir():
        return path
    if (path / "manifest.json").exists():
        return path / "manifest.json"
    return path / "target/manifest.json"


def _is_stored(node: Node) -> bool:
    return node["resource_type"] in TABLE_KINDS and node["config"].get("materialized") != "ephemeral"


def _main_database(stored: list[Node]) -> str | None:
    """The database in which dbt builds the most tables, which is the one to connect to."""
    built = [node for node in stored if node["resource_type"] != "source"]
    counts: Counter[str | None] = Counter(node["database"] for node in built or stored)
    database, _ = counts.most_common(1)[0]
    return database


def _suite_names(keys: list[str]) -> dict[str, str]:
    """Each table's own name or, where two share one, its whole key."""
    # A key is KIND.PACKAGE.NAME, and the name holds a source's own name or a model's version.
    short = {key: key.split(".", 2)[2] for key in keys}
    uses = Counter(name.casefold() for name in short.values())
    return {key: name if uses[name.casefold()] == 1 else key for key, name in short.items()}


def _parents(node: Node) -> list[str]:
    return list(node.get("depends_on", {}).get("nodes", ()))


def _read(path: Path) -> Any:
    remake = "Run dbt parse in the project, which writes target/manifest.json."
    try:
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise DvkitError(f"{path} is larger than {MAX_MANIFEST_BYTES:,} bytes, the limit for a manifest.")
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


class NotImportedError(Exception):
    """Says why no check would mean just what the test does."""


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
        tables = formatting.counted(self.tables, "table")
        tests = formatting.counted(self.checks + len(self.not_imported), "test")
        lines.append(f"Wrote {tables} and {self.checks:,} of {tests} to {self.path}.")
        return "\n".join(lines)


def import_dbt(
    project: str | Path = ".", connection: str | None = None, out: str | Path = "dvkit.yml"
) -> Imported:
    """Write a new suite file from a dbt project's folder or its `manifest.json`.

    `connection` is the URL or file of the database that dbt builds. A DuckDB file in the project is found.
    """
    path = new_suite_path(out)
    try:
        manifest = DbtManifest(Path(project))
        sources = Sources(path.parent)
        sources.add(connection or _duckdb_file(manifest))
        if len(sources.connections) != 1:
            raise DvkitError("The connection must be one database: a URL, or a DuckDB or SQLite file.")
        (connection_name,) = sources.connections
        checks, not_imported = _translate_tests(manifest, connection_name)
        text = _suite_text(manifest, sources, checks, not_imported)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise DvkitError(f"The manifest is not as dbt writes it ({error}). Run dbt parse again.") from None
    write_new(path, text)
    return Imported(path, len(manifest.names), len(checks), not_imported, sources.about_secrets())


def _duckdb_file(manifest: DbtManifest) -> str:
    file = manifest.path.absolute().parents[1] / f"{manifest.database}.duckdb"
    if not file.is_file():
        raise DvkitError(
            "A manifest does not say where its database is. Give the URL or file with --connection."
        )
    return str(file)


def _translate_tests(
    manifest: DbtManifest, connection: str
) -> tuple[list[dict[str, Any]], list[tuple[str, str]]]:
    """The checks, and the name of each test that has none, with the reason."""
    checks = []
    not_imported = []
    for node in manifest.nodes.values():
        if node["resource_type"] != "test":
            continue
        try:
            checks.append(_check_for(node, manifest, connection))
        except NotImportedError as reason:
            not_imported.append((node["name"], str(reason)))
    return checks, not_imported


def _suite_text(
    manifest: DbtManifest, sources: Sources, checks: list[dict[str, Any]], not_imported: list[tuple[str, str]]
) -> str:
    (connection,) = sources.connections
    tables = {}
    steps = []
    for key, name in manifest.names.items():
        tables[name] = f"{connection}.{manifest.spelling(key)}"
        inputs = manifest.inputs(key)
        if inputs:
            steps.append({"name": name, "inputs": inputs, "outputs": name})
    blocks = [
        "# Made from a dbt manifest. Give a table a time to check one day of it, and a step invariants\n"
        "# to reconcile it.\n" + dump({"name": manifest.project}),
        sources.connections_block() + "\n",
        dump({"tables": tables}),
        _section("steps", steps),
        _section("checks", checks),
    ]
    if not_imported:
        comments = [_comment(f"Not imported: {name}, since {reason}.") for name, reason in not_imported]
        blocks.append("".join(comments))
    return "\n".join(blocks)


def _section(title: str, items: list[dict[str, Any]]) -> str:
    """A YAML list with one line for each item."""
    lines = [f"  - {dump(item, one_line=True)}" for item in items]
    return f"{title}:\n" + "".join(lines)


def _comment(text: str) -> str:
    """A YAML comment. Line breaks are removed, since what follows one would be read as YAML."""
    return f"# {' '.join(text.split())}\n"


def _check_for(test: Node, manifest: DbtManifest, connection: str) -> dict[str, Any]:
    """The definition of the check that gives the same verdict as one of dbt's built-in tests."""
    kind, arguments = _built_in_test(test)
    config = test["config"]
    tested = test.get("attached_node") or _referenced_key(arguments["model"], test, manifest)
    table, column = _table_and_column(tested, arguments["column_name"], manifest, connection)
    check = {"name": test["name"], "check": kind, "table": table}
    if kind == "relationships":
        parent = _referenced_key(arguments["to"], test, manifest)
        to, to_key = _table_and_column(parent, arguments["field"], manifest, connection)
        check |= {"check": "references", "key": column, "to": to, "to_key": to_key}
    elif kind == "accepted_values":
        check |= _accepted_values(arguments, column)
    elif kind == "unique":
        check["key"] = column
    else:
        check["column"] = column
    options = {"where": config.get("where"), **_thresholds(config, kind), "tags": test.get("tags")}
    return check | {field: value for field, value in options.items() if value not in (None, [], "")}


def _built_in_test(test: Node) -> tuple[str, dict[str, Any]]:
    """The kind of the test and its arguments, provided that it is dbt's own and needs no Jinja."""
    metadata = test.get("test_metadata") or {}
    kind = metadata.get("name")
    if not kind:
        raise NotImportedError("it is a test written in SQL")
    if kind not in BUILT_IN_TESTS or f"macro.dbt.test_{kind}" not in test["depends_on"]["macros"]:
        namespace = metadata.get("namespace")
        full_name = f"{namespace}.{kind}" if namespace else kind
        raise NotImportedError(f"{full_name} is not dbt's own test")
    arguments = metadata.get("kwargs", {})
    # dbt itself writes `model` in Jinja.
    written_by_user = [value for name, value in arguments.items() if name != "model"]
    if JINJA.search(str(written_by_user)):
        raise NotImportedError("its arguments hold Jinja, which only dbt can fill in")
    return kind, arguments


def _table_and_column(key: str, column: str, manifest: DbtManifest, connection: str) -> tuple[Any, str]:
    """As a check names them. dbt also takes an expression for a column, which becomes a derived one."""
    if key not in manifest.names:
        raise NotImportedError("it reads an ephemeral model, which is not in the database")
    plain = PLAIN_COLUMN.fullmatch(column.strip())
    if plain:
        unquoted = next(group for group in plain.groups() if group)
        return manifest.names[key], unquoted
    table = {
        "name": manifest.names[key],
        "table": f"{connection}.{manifest.spelling(key)}",
        "derive": {DERIVED_COLUMN: column},
    }
    return table, DERIVED_COLUMN


def _referenced_key(call: str, test: Node, manifest: DbtManifest) -> str:
    """Which of the test's tables a `ref(...)` or `source(...)` names."""
    words = set(re.findall(r"[^\s'\",()=]+", call))
    found = []
    for key in dict.fromkeys(_parents(test)):
        node = manifest.nodes[key]
        if "source_name" in node:
            expected = {"source", node["source_name"], node["name"]}
        else:
            expected = {"ref", node["name"]}
        if expected <= words:
            found.append(key)
    if len(found) != 1:
        raise NotImportedError(f"{call} does not name one model or source")
    return found[0]


def _accepted_values(arguments: dict[str, Any], column: str) -> dict[str, Any]:
    """The fields of the check for an `accepted_values` test."""
    values = arguments["values"]
    if not values or not isinstance(values, list) or None in values:
        raise NotImportedError("its values are not a list of filled values")
    if arguments.get("quote", True):
        # dbt puts quotes around a value as it stands, so its users double those inside.
        unescaped = [value.replace("''", "'") if isinstance(value, str) else value for value in values]
        return {"column": column, "values": unescaped}
    if not any(isinstance(value, str) for value in values):
        return {"column": column, "values": values}
    # Unquoted text is SQL, which only a rule can hold.
    tested = f"({arguments['column_name']})"
    listed = ", ".join(str(value) for value in values)
    return {"check": "rule", "expression": f"{tested} is null or {tested} in ({listed})"}


def _thresholds(config: dict[str, Any], kind: str) -> dict[str, Any]:
    """dbt's `severity`, `warn_if` and `error_if` as the fields of a check."""
    warns = str(config.get("severity")).lower() == "warn"
    warn_above = _accepted_count(config.get("warn_if", "!= 0"))
    tolerance = warn_above if warns else _accepted_count(config.get("error_if", "!= 0"))
    if config.get("fail_calc", "count(*)") != "count(*)" or (tolerance and config.get("limit")):
        raise NotImportedError("it counts its failures in a way of its own")
    if tolerance and kind not in TESTS_THAT_COUNT_ROWS:
        raise NotImportedError("its threshold counts distinct values, and a tolerance counts rows")
    return {
        "severity": "warn" if warns else None,
        "tolerance": tolerance or None,
        "warn_above": warn_above if warn_above < tolerance else None,
    }


def _accepted_count(condition: str) -> int:
    """The most failures that a condition such as `!= 0`, `> 5` or `>= 5` lets pass."""
    found = re.fullmatch(r"(?:!=|<>)0|>(\d+)|>=([1-9]\d*)", condition.replace(" ", ""))
    if not found:
        raise NotImportedError(f"its threshold {condition} is no upper limit")
    above, at_least = found.groups()
    if at_least:
        return int(at_least) - 1
    return int(above or 0)
