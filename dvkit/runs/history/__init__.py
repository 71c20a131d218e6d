"""What earlier runs found. docs/formats.md gives the format."""

from dvkit.runs.history.history import History

__all__ = ["History"]
