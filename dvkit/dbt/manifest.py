"""The tables of a dbt manifest, and what each is made from."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from dvkit.errors import DvkitError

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
