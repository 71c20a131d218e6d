"""Finds a check's class by its name in YAML: dvkit's own, a plug-in's, or one in a named module."""

import pkgutil
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from dvkit.errors import suggestion

ENTRY_POINTS = "dvkit.checks"


def kind_of(class_name: str) -> str:
    """`NotNull` is `not_null`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", class_name).lower()


def class_name_of(kind: str) -> str:
    """`not_null` is `NotNull`."""
    return "".join(part.capitalize() for part in kind.split("_"))


@cache
def built_in_kinds() -> tuple[str, ...]:
    """The names of the files in `dvkit/checks`, none of which is imported for this."""
    modules = pkgutil.iter_modules([str(Path(__file__).parents[1])])
    return tuple(module.name for module in modules if not module.ispkg)


def check_class(kind: str) -> Any:
    """The class for `not_null`, for an entry point's name, or for `my_module:MyCheck`."""
    if kind in built_in_kinds():
        return getattr(import_module(f"dvkit.checks.{kind}"), class_name_of(kind))
    from importlib.metadata import entry_points

    plugins = {plugin.name: plugin.value for plugin in entry_points(group=ENTRY_POINTS)}
    if kind not in plugins and not re.search(r"[.:]", kind):
        raise ValueError(f"there is no check {kind}. {suggestion(kind, [*built_in_kinds(), *plugins])}")
    try:
        return pkgutil.resolve_name(plugins.get(kind, kind))
    except Exception as error:  # It is the user's code that runs here.
        raise ValueError(f"cannot load the check {kind}: {type(error).__name__}: {error}") from None
