"""Generates the suite file's JSON Schema and the reference pages from the models and their docstrings."""

import json
from pathlib import Path

from scripts.reference.pages import pages
from scripts.reference.schema import suite_schema

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
FOLDERS = (DOCS / "checks", DOCS / "reference")
SCHEMA = ROOT / "dvkit" / "suite.schema.json"


def generated() -> dict[Path, str]:
    """Each file with the text that it should have."""
    return {
        SCHEMA: json.dumps(suite_schema(), indent=1, ensure_ascii=False) + "\n",
        **{DOCS / name: text for name, text in pages().items()},
    }
