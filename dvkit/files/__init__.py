"""Files and DataFrames as DuckDB tables, read as people save them."""

from dvkit.files.frames import load_frame
from dvkit.files.loading import load
from dvkit.files.options import FileOptions
from dvkit.files.paths import paths_of

__all__ = ["FileOptions", "load", "load_frame", "paths_of"]
