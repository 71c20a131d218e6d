"""The base classes of checks, and the helpers that several checks share. Start with `check.py`."""
