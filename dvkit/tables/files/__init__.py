"""Files and DataFrames as DuckDB tables, read as people save them."""

from dvkit.tables.files.frames import load_frame
from dvkit.tables.files.loading import load
from dvkit.tables.files.options import FileOptions
from dvkit.tables.files.paths import paths_of

__all__ = ["FileOptions", "load", "load_frame", "paths_of"]
