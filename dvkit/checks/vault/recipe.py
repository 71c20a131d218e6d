"""How a loader turns values into a hash."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, model_serializer, model_validator

from dvkit.engines.base import Engine
from dvkit.errors import suggestion
from dvkit.models import Model

AllNull = Literal["null", "zero", "hash"]
PRESETS: dict[str, dict[str, Any]] = {
    "automate_dv": {},
    "datavault4dbt": {
        "strip": "\t\n\v\r",
        "upper_diffs": False,
        "empty_is_null": False,
        "quote": '"',
        "escapes": {
            "\\": "\\\\",
            '"': "dv4dbt-quote-replacement",
            "^^": "dv4dbt-null-replacement",
            "||": "dv4dbt-concat-replacement",
        },
        "all_null_key": "zero",
        "all_null_diff": "zero",
        "sort_diffs": False,
    },
}


class Recipe(Model):
    """Each value is cast to text, trimmed, escaped, quoted and upper-cased, in that order, then joined."""

    preset: str = "automate_dv"
    """`automate_dv` (0.11) or `datavault4dbt` (2.0). Any field below overrides it."""
    algorithm: Literal["md5", "sha1", "sha256"] = "md5"
    """The hash function."""
    trim: bool = True
    """Whether spaces at both ends go."""
    strip: str = ""
    """Characters that go wherever they stand."""
    empty_is_null: bool = True
    """Whether empty text counts as NULL."""
    escapes: dict[str, str] = Field(default={})
    """Each text with its replacement, applied in this order."""
    quote: str = ""
    """Put around each value but NULL."""
    upper_keys: bool = True
    """Whether the values of a hash key are upper-cased."""
    upper_diffs: bool = True
    """Whether the values of a hash diff are upper-cased."""
    null_as: str = "^^"
    """The placeholder for NULL."""
    delimiter: str = "||"
    """Put between the values."""
    all_null_key: AllNull | None = "null"
    """A key of nothing but NULLs is NULL, the `zero` key, or the `hash` of the placeholders."""
    all_null_diff: AllNull | None = "hash"
    """The same choice for a hash diff."""
    sort_diffs: bool = True
    """Whether the columns of a hash diff are sorted by name."""

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, given: Any) -> Any:
        given = {"preset": given} if isinstance(given, str) else given
        if not isinstance(given, dict):
            return given
        preset = str(given.get("preset", "automate_dv"))
        if preset not in PRESETS:
            raise ValueError(f"there is no preset {preset}. {suggestion(preset, PRESETS)}")
        return PRESETS[preset] | given

    @model_serializer
    def _shortest(self) -> str | dict[str, Any]:
        usual = Recipe(preset=self.preset)
        changed = {field: value for field, value in self if value != getattr(usual, field)}
        return {"preset": self.preset, **changed} if changed else self.preset

    def value(self, engine: Engine, text: str) -> str:
        """The SQL for a text once it is cleaned, which is NULL where the value counts as missing."""
        text = f"TRIM({text})" if self.trim else text
        # Some collations take a space for the empty text.
        return f"CASE WHEN {engine.exact_text(text)} <> '' THEN {text} END" if self.empty_is_null else text

    def joined(self, engine: Engine, values: Sequence[str], is_diff: bool) -> str:
        """The SQL for the text that is hashed."""
        replacements = [*self.escapes.items(), *((character, "") for character in self.strip)]
        upper_case = self.upper_diffs if is_diff else self.upper_keys
        parts = []
        for sql in values:
            for old, new in replacements:
                sql = f"REPLACE({sql}, {engine.string(old)}, {engine.string(new)})"
            if self.quote:
                sql = engine.concat([engine.string(self.quote), sql, engine.string(self.quote)])
            if upper_case:
                sql = f"UPPER({sql})"
            parts += [f"COALESCE({sql}, {engine.string(self.null_as)})", engine.string(self.delimiter)]
        return engine.concat(parts[:-1])
