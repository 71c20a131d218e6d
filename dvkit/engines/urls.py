"""From what a user gives, a URL, a file or an open connection, to the engine that serves it."""

import inspect
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from dvkit.engines.base import Engine
from dvkit.errors import DvkitError
from dvkit.redaction import remember, remember_secrets_in

# A URL that begins with `trino` is served by the class `Trino` in `trino.py`, and so on. These are the
# exceptions, each with its module and class.
OTHER_NAMES = {
    "clickhousedb": ("clickhouse", "ClickHouse"),
    "databricks": ("spark", "Databricks"),
    "mariadb": ("mysql", "MySQL"),
    "mssql": ("sqlserver", "SQLServer"),
    "postgres": ("postgresql", "PostgreSQL"),
}
ENTRY_POINTS = "dvkit.engines"
DUCKDB_SUFFIXES = (".duckdb", ".ddb")
SQLITE_SUFFIXES = (".sqlite", ".sqlite3")
SQLITE_HEADER = b"SQLite format 3"


def open_engine(target: Any, name: str | None = None, folder: Path | None = None) -> Engine:
    """Relative paths start at `folder`."""
    folder = folder or Path.cwd()
    if isinstance(target, str):
        remember_secrets_in(target)
        if target.startswith("duckdb:///") or "://" not in target:
            target = Path(target.removeprefix("duckdb:///"))
    if isinstance(target, Path):
        return _file_engine(folder / target.expanduser(), name or target.stem)
    if "duckdb" in sys.modules and isinstance(target, sys.modules["duckdb"].DuckDBPyConnection):
        from dvkit.engines.duckdb import UsersDuckDB

        return UsersDuckDB(name or "duckdb", target)
    if _is_spark(target):
        from dvkit.engines.spark import Spark

        return Spark(name or "spark", target)
    return _alchemy_engine(target, name, folder)


def _is_spark(target: Any) -> bool:
    if isinstance(target, str):
        return target.startswith("sc://")
    # Classic Spark, Spark Connect and Databricks Connect each have a class of this name.
    return any(each.__name__ == "SparkSession" for each in type(target).__mro__)


def _file_engine(path: Path, name: str) -> Engine:
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls"):
        raise DvkitError(f"{path.name} is no database. Read it with dv.table(...), or file: in a suite.")
    if _is_sqlite(path):
        from sqlalchemy import URL

        return _alchemy_engine(URL.create("sqlite", database=str(path)), name, path.parent)
    from dvkit.engines.duckdb import DuckDB

    return DuckDB(name, path)


def _is_sqlite(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in (*DUCKDB_SUFFIXES, *SQLITE_SUFFIXES) or not path.is_file():
        return suffix not in DUCKDB_SUFFIXES
    import subprocess

    # Closing the file here would drop every lock that the user's own connection holds on it.
    peek = f"import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read({len(SQLITE_HEADER)}))"
    header = subprocess.run([sys.executable, "-I", "-S", "-c", peek, path], capture_output=True, check=False)
    return header.stdout in (SQLITE_HEADER, b"")


def _alchemy_engine(target: Any, name: str | None, folder: Path) -> Engine:
    import sqlalchemy as sa

    if not isinstance(target, sa.Engine):
        try:
            target = sa.make_url(target)
        except (sa.exc.ArgumentError, ValueError):
            raise DvkitError(
                "A connection is a URL such as postgresql://user:password@host/database, "
                "a SQLite or DuckDB file, or a SQLAlchemy Engine."
            ) from None
        if "@" in (target.host or ""):
            raise DvkitError("The URL has a second @. In a password, write it as %40 or use a ${VARIABLE}.")
        if target.get_backend_name() == "sqlite" and target.database:
            target = target.set(database=str(folder / target.database))
    url = target.url if isinstance(target, sa.Engine) else target
    remember(url.password or "")
    backend = url.get_backend_name()
    engine: Engine = _engine_class(backend)(name or Path(url.database or backend).stem, target)
    return engine


def _engine_class(backend: str) -> Any:
    """One of dvkit's own engines, else one that a package has registered, else standard SQL."""
    built_in = _built_in_class(backend)
    if built_in:
        return built_in
    from importlib.metadata import entry_points

    from dvkit.engines.alchemy import StandardEngine

    for plugin in entry_points(group=ENTRY_POINTS, name=backend):
        return plugin.load()
    return StandardEngine


def _built_in_class(backend: str) -> Any:
    """The SQLAlchemy engine of that name in this package, or None. No other engine's module is imported."""
    from dvkit.engines.alchemy import AlchemyEngine

    module_name, class_name = OTHER_NAMES.get(backend, (backend, backend))
    modules = [module.name for module in iter_modules([str(Path(__file__).parent)])]
    if module_name not in modules:
        return None
    module = import_module(f"dvkit.engines.{module_name}")
    for name, found in inspect.getmembers(module, inspect.isclass):
        if name.lower() == class_name.lower() and issubclass(found, AlchemyEngine):
            return found
    return None
