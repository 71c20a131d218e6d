"""Imports a user's module of checks from beside the suite file."""

import sys
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path

_imported_here: set[str] = set()


def import_beside(folder: Path, module: str) -> None:
    """Nothing happens unless the folder holds the module. It is read afresh, so that edits count."""
    package = module.partition(".")[0]
    invalidate_caches()
    if not (spec := package.isidentifier() and PathFinder.find_spec(package, [str(folder)])):
        return
    if package in _imported_here:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
    elif package in sys.modules:
        if spec.origin and getattr(sys.modules[package], "__file__", None) != spec.origin:
            raise ValueError(f"Python already has a module {package}. Give {spec.origin} another name.")
        return
    _imported_here.add(package)
    sys.path.insert(0, str(folder))
    try:
        import_module(module)
    except Exception as error:  # It is the user's code that runs here.
        raise ValueError(f"cannot load {module}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(str(folder))
