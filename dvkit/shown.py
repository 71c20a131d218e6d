"""The mixin by which tables, checks, suites and results display themselves in a notebook."""

from typing import Any


class Shown:
    """Displays itself in a notebook."""

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, Any]:
        from dvkit.views.display import bundle

        return bundle(self)
