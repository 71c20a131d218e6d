"""Generates the suite file's JSON Schema, the type stub and the reference pages from the models."""

import json
from pathlib import Path

from scripts.reference.pages import pages
from scripts.reference.schema import suite_schema
from scripts.reference.stub import stub

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
FOLDERS = (DOCS / "checks", DOCS / "reference")
SCHEMA = ROOT / "dvkit" / "suite.schema.json"
STUB = ROOT / "dvkit" / "__init__.pyi"


def generated() -> dict[Path, str]:
    """Each file with the text that it should have."""
    return {
        SCHEMA: json.dumps(suite_schema(), indent=1, ensure_ascii=False) + "\n",
        STUB: stub(),
        **{DOCS / name: text for name, text in pages().items()},
    }
