"""The one way forward from the library's objects to their views."""

from importlib import import_module
from typing import Any


def forward(module: str) -> Any:
    """A module of a later layer, loaded only when a convenience method asks for it."""
    return import_module(f"dvkit.{module}")


class Shown:
    """Displays itself in a notebook."""

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, Any]:
        from dvkit.views.display import bundle

        return bundle(self)
