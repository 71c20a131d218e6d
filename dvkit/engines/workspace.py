"""The one local DuckDB, where files, DataFrames and rows copied from elsewhere are queried."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import cache
from itertools import count
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

import duckdb

from dvkit.atomic_files import scratch_folder
from dvkit.engines.base import QueryError
from dvkit.engines.column import Column
from dvkit.engines.duckdb import DuckDB
from dvkit.engines.lines import define_normal_json

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
BYTES_BEFORE_SPILLING = 200_000_000
# Each thread needs buffers of its own within that limit.
THREADS_WHILE_SPILLING = 2


class Workspace(DuckDB):
    def __init__(self) -> None:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "temp_directory": str(scratch_folder(self)),
        }
        super().__init__("files", duckdb.connect(config=settings))
        self.address = "local files"
        self._numbers = count(1)
        self._limit_lock = Lock()
        self._has_normal_json = False

    def define_normal_json(self) -> None:
        """Only on demand, since a function in Python makes DuckDB import NumPy."""
        with self._lock:
            if not self._has_normal_json:
                define_normal_json(self._database)
                self._has_normal_json = True

    def spilling_early(self, work: Callable[[], T]) -> T:
        """Do the work in little more memory than is in use now, and keep the rest in temporary files.

        Not every step of a query can spill. If one runs out of memory, the work is repeated with all of it.
        """
        with self._limit_lock, closing(self.cursor()) as cursor:
            ((used,),) = cursor.execute("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall()
            settings = "SELECT current_setting('threads'), current_setting('memory_limit')"
            ((threads, limit),) = cursor.execute(settings).fetchall()
            try:
                cursor.execute(f"SET threads = {min(threads, THREADS_WHILE_SPILLING)}")
                cursor.execute(f"SET memory_limit = '{used + BYTES_BEFORE_SPILLING} bytes'")
                return work()
            except (QueryError, duckdb.OutOfMemoryException) as error:
                if "Out of Memory" not in str(error):
                    raise
            finally:
                # RESET would show the old limit, but keep to the new one.
                cursor.execute(f"SET threads = {threads}; SET memory_limit = '{limit}'")
        return work()

    def reserve(self, stem: str, owner: object) -> str:
        """A fresh table name. Whatever gets that name is dropped once its owner is gone."""
        name = f"{stem}_{next(self._numbers)}"
        weakref.finalize(owner, self.drop, name).atexit = False
        return name

    def drop(self, name: str) -> None:
        with closing(self.cursor()) as cursor:
            for kind in ("TABLE", "VIEW"):
                with suppress(duckdb.CatalogException):
                    cursor.execute(f"DROP {kind} IF EXISTS {self.quote(name)}")

    def store(self, name: str, columns: Sequence[Column], batches: Iterable["pa.RecordBatch"]) -> None:
        from dvkit.engines.arrow import schema

        with closing(self.cursor()) as cursor:
            cursor.register("batch", schema(columns).empty_table())
            cursor.execute(f"CREATE TABLE {self.quote(name)} AS FROM batch")
            for batch in batches:
                cursor.register("batch", batch)
                cursor.execute(f"INSERT INTO {self.quote(name)} FROM batch")


_shared_workspace = cache(Workspace)
_lock = Lock()


def workspace() -> Workspace:
    """The process's one workspace, opened on first use."""
    with _lock:
        return _shared_workspace()
