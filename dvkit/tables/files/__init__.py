"""Files and DataFrames as DuckDB tables, read as people save them.

`loading.load` runs the steps for text files and workbooks:

1. `paths` finds the files.
2. `delimited` or `workbooks` reads each into a `grid` of text, and `layout` finds its separator and header.
3. `non_data` and `totals` leave out the rows that are not data.
4. `conversion` stacks the grids and gives each of the `columns` a type, with `numbers` and `dates`.

Parquet files (`parquet`) and DataFrames (`frames`) have types already.
"""

from dvkit.tables.files.arrow_frames import load_arrow
from dvkit.tables.files.frames import load_frame
from dvkit.tables.files.loading import load
from dvkit.tables.files.options import FileOptions
from dvkit.tables.files.paths import paths_of

__all__ = ["FileOptions", "load", "load_arrow", "load_frame", "paths_of"]
