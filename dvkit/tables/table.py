"""`Table` and `Lookup`: what a user declares about a table. Nothing is read until a check runs.

`catalogue` resolves a `Table` to a `Relation`, which knows its columns.
"""

import os
from calendar import day_name
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self, TypedDict, Unpack
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator, model_validator

from dvkit.engines.base import Engine
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Model, Names, Zone, as_list
from dvkit.shown import Shown
from dvkit.tables.keywords import FunctionWithOptions, lists_options
from dvkit.tables.window import Recheck, Span

if TYPE_CHECKING:
    import pandas as pd

    from dvkit.query.profile import Profile
    from dvkit.runs.change import Change
    from dvkit.tables.period import PeriodLike
    from dvkit.views.explorer.result_explorer import Explorer

WEEKDAYS = [name.lower() for name in day_name]
FILE_FIELDS = (
    "time_format",
    "decimal",
    "header",
    "footer",
    "sheet",
    "encoding",
    "separator",
    "quoting",
    "text",
    "optional",
)
# The fields that dvkit fills in itself.
INTERNAL = ("declared", "settings")

# While a suite file is read, this turns its names and mappings into tables.
table_reader: ContextVar[Callable[[Any], Any] | None] = ContextVar("table_reader", default=None)


class ArrowFrame(Protocol):
    """Any frame that exports Arrow data, as those of Polars, PyArrow and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Settings(dict[str, Any]):
    """The settings of a suite, which its tables share."""

    tables: Sequence["Table"] = ()
    """All the suite's tables, since a sensitive name need be in only one of them."""


def _as_settings(given: Any) -> Settings:
    return given if isinstance(given, Settings) else Settings(given)


def _parse_allow_empty(given: Any) -> bool | tuple[str, ...]:
    if isinstance(given, bool):
        return given
    days = tuple(str(day).lower() for day in as_list(given))
    if days in (("yes",), ("true",)):
        return True
    if days in (("no",), ("false",)):
        return False
    known = [*WEEKDAYS, "holidays"]
    for day in set(days) - set(known):
        try:
            date.fromisoformat(day)
        except ValueError:
            raise ValueError(f"{day} is no weekday or date. {suggestion(day, known)}") from None
    return days


class TableOptions(TypedDict, total=False):
    """The keywords of any table, for type checkers. `Table` explains them, and a test keeps both in step."""

    name: str
    time: str | None
    timezone: str | ZoneInfo | None
    loaded_at: str | None
    window: str | timedelta | None
    recheck: str | timedelta | None
    snapshot: bool
    key: str | Sequence[str]
    where: str | None
    derive: Mapping[str, str]
    lookups: Mapping[str, "Table | Lookup | Mapping[str, Any] | str | Path | pd.DataFrame"]
    dimensions: str | Sequence[str] | None
    sensitive: str | Sequence[str]
    allow_empty: bool | str | date | Sequence[str | date]
    undated: Literal["warn", "fail", "ignore"]
    restated: Literal["warn", "ignore"]


class FileTableOptions(TableOptions, total=False):
    """The keywords of a table that may be a file."""

    time_format: str | None
    decimal: Literal[".", ","] | None
    header: int | None
    footer: int | None
    sheet: int | str | None
    encoding: str | None
    separator: str | None
    quoting: Literal["double", "backslash", "none"] | None
    text: str | Sequence[str]
    optional: str | Sequence[str]


class TableChanges(FileTableOptions, total=False):
    """The keywords of `Table.replace`, which may also change where the rows come from."""

    connection: Engine | None
    table: str | None
    sql: str | None
    file: str | Path | None


class Lookup(Model):
    """A left join to a dimension, whose columns can then be used as if they were the table's own."""

    to: "TableLike"
    """The dimension, on the same connection."""
    to_key: str | None = None
    """The dimension's column; by default its key, the column of the same name, or its primary key."""
    prefix: str = ""
    """Put before the name of each of the dimension's columns."""
    where: str | None = None
    """Picks the dimension's rows, such as the current versions."""

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, given: Any) -> Any:
        """A table alone, by name or inline, stands for `{to: table}`."""
        if isinstance(given, dict) and given.keys().isdisjoint({"table", "sql", "file"}):
            return given
        return {"to": given}


class Table(Model, Shown):
    """A table, query, file or DataFrame to check. Make one with `connection.table` or `dv.table`."""

    model_config = ConfigDict(ignored_types=(FunctionWithOptions,))

    name: str
    """What results call it."""
    connection: Engine | None = None
    """The database that holds `table` or runs `sql`."""
    table: str | None = None
    """`[[database.]schema.]table`."""
    sql: str | None = None
    """A query, in the connection's dialect."""
    file: Path | None = None
    """A CSV, Excel or Parquet file, a glob, or a Delta table's folder."""
    frame: Any = Field(default=None, repr=False, exclude=True)
    """A DataFrame."""

    time: str | None = None
    """The column that dates each row. With it, checks look at the run's window only."""
    timezone: Zone | None = None
    """The zone of timestamps that carry none; by default the suite's."""
    loaded_at: str | None = None
    """The column that `window: since_last_run` follows."""
    window: Span | None = None
    """How much time a run reads: `1d`, `2w`, `6h`, `all`, `since_last_run`, or the `week`, `month`, `quarter`
    or `year` to date. By default the suite's."""
    recheck: Recheck | None = None
    """Judges so many days before again, for facts that arrive late. By default the suite's."""
    snapshot: bool = False
    """Read the window's last date only, as for balances and stock."""
    key: Names = ()
    """The columns that identify a row."""
    where: str | None = None
    """Keeps only these rows, in every check."""
    derive: dict[str, str] = Field(default={})
    """Added columns, as name and SQL."""
    lookups: dict[str, Lookup] = Field(default={})
    """For each column, the dimension that it points at."""
    dimensions: Names | None = None
    """Where to look for causes; by default found from the data."""
    sensitive: Names = ()
    """Columns, or patterns such as `*_name`, whose values are masked everywhere."""
    allow_empty: Annotated[bool | tuple[str, ...], BeforeValidator(_parse_allow_empty)] = False
    """`true`, or the weekdays, dates and `holidays` on which no rows are fine."""
    undated: Literal["warn", "fail", "ignore"] = "warn"
    """What becomes of rows whose time is NULL or a placeholder."""
    restated: Literal["warn", "ignore"] = "warn"
    """Whether a run warns when the stored figures of closed days have changed."""

    time_format: str | None = None
    """How a file writes dates, such as `%d/%m/%Y`."""
    decimal: Literal[".", ","] | None = None
    """A file's decimal mark."""
    header: int | None = None
    """The number of the file's row with the column names; 0 if there is none."""
    footer: int | None = None
    """How many rows at the file's end are not data."""
    sheet: int | str | None = None
    """A workbook's sheet, by name or by number from 1."""
    encoding: str | None = None
    """A text file's encoding, such as `cp1251`."""
    separator: str | None = None
    """The character between the cells of a text file."""
    quoting: Literal["double", "backslash", "none"] | None = None
    """How a text file writes a quote inside a quoted cell, or `none` if quotes are plain text."""
    text: Names = ()
    """A file's columns to keep exactly as written."""
    optional: Names = ()
    """The columns that some files of a glob lack, and that are NULL there."""

    declared: bool = Field(default=False, repr=False, exclude=True)
    """Whether `name` alone finds it in its suite."""
    settings: Annotated[Settings, PlainValidator(_as_settings)] = Field(
        default=Settings(), repr=False, exclude=True
    )
    """Those of its suite, such as the zone and what is sensitive, which hold wherever the table is used."""

    @model_validator(mode="after")
    def _require_consistent_fields(self) -> Self:
        origins = [self.table, self.sql, self.file, self.frame]
        if sum(origin is not None for origin in origins) != 1:
            raise ValueError("a table needs exactly one of table, sql and file")
        if (self.table or self.sql) and not self.connection:
            raise ValueError("sql needs a connection")
        for field in FILE_FIELDS:
            if not self.file and getattr(self, field) not in (None, ()):
                raise ValueError(f"{field} is for files. In a database, convert a column with derive")
        if not self.time and (self.snapshot or self.window not in (None, "all", "since_last_run")):
            raise ValueError("a window or a snapshot needs a time column")
        return self

    @property
    def is_pattern(self) -> bool:
        """Whether `table` is a pattern such as `stg_*`. A name in double quotes is none."""
        name = self.table or ""
        is_quoted = name.startswith('"') and name.endswith('"')
        return not is_quoted and any(wildcard in name for wildcard in "*?")

    def held(self) -> AbstractContextManager[object]:
        """Keeps its database open meanwhile, where opening that for each statement is slow."""
        return self.connection.held() if self.connection else nullcontext()

    @lists_options(TableChanges)
    def replace(self, **changes: Unpack[TableChanges]) -> "Table":
        """A copy with some options changed.

        Example:
            online = orders.replace(where="channel = 'online'")
        """
        kept = {field: getattr(self, field) for field in self.model_fields_set - {"declared"}}
        return build_table(kept, changes)

    def head(self, rows: int = 10) -> "pd.DataFrame":
        """The first rows, as a DataFrame.

        Example:
            orders.head(5)
        """
        from dvkit.query.frames import head

        return head(self, rows)

    def save_snapshot(self, path: str | Path) -> int:
        """Save all the rows, less sensitive columns, as a Parquet file for a later `Diff`, and count them.

        Example:
            orders.save_snapshot("orders_before.parquet")
        """
        from dvkit.query.export import snapshot_of

        return snapshot_of(self, path)

    def profile(self) -> "Profile":
        """The table's shape: fill rates, distinct counts, ranges, top values and formats."""
        from dvkit.query.profile import profile_table

        return profile_table(self)

    def explore(self, measure: str = "count(*)", date: date | str | None = None) -> "Explorer":
        """Drill into any measure with widgets, by day and by segment, before any check exists.

        Example:
            orders.explore("sum(amount)", date="2026-03-11")
        """
        from dvkit.views.explorer import explore_table

        return explore_table(self, measure, date)

    def aggregate(
        self,
        measures: str | Sequence[str] | Mapping[str, str],
        by: str | Sequence[str] = (),
        period: "PeriodLike | None" = None,
        *,
        across: str | None = None,
    ) -> "pd.DataFrame":
        """Measures for each group, as a DataFrame with exact decimals.

        Args:
            measures: Such as `"sum(amount)"`, or several by name.
            by: Columns, and `day`, `week`, `month`, `quarter` or `year`.
            period: Such as `"2026-02"`. By default all rows count.
            across: One more grouping, whose values become the columns, as in a pivot table.

        Example:
            orders.aggregate({"revenue": "sum(amount)"}, by=["week", "channel"], period="2026-02")
        """
        from dvkit.query.aggregation import aggregate_table

        with self.held():
            return aggregate_table(self, measures, by, period, across)

    def compare(
        self,
        measure: str,
        period: "PeriodLike",
        against: "PeriodLike | None" = None,
        *,
        dimensions: str | Sequence[str] | None = None,
    ) -> "Change":
        """How a measure changed between two periods, and which segments account for it.

        Args:
            measure: Such as `"sum(amount)"` or `"avg(amount)"`.
            period: Such as `"2026-W10"`, `"2026-02"` or a pair of dates. `"week"` is the last whole week.
            against: Another period, or `"a year before"`. By default, the period before.
            dimensions: The columns in which to seek causes. By default they are chosen for you.

        Example:
            orders.compare("sum(amount)", "2026-W10")
        """
        from dvkit.runs.change import compare

        with self.held():
            return compare(self, measure, period, against, dimensions)

    def reference(self) -> str | dict[str, Any]:
        """The table as a suite file names it."""
        return self.name if self.declared else self.definition()

    def definition(self) -> str | dict[str, Any]:
        """The table as a suite file defines it."""
        fields = self.model_dump(exclude_defaults=True, exclude={"name", "connection", "frame", *INTERNAL})
        if self.connection and self.table:
            fields["table"] = f"{self.connection.name}.{self.table}"
            if len(fields) == 1:
                return str(fields["table"])
        elif self.connection:
            fields = {"connection": self.connection.name, **fields}
        elif self.frame is not None:
            fields = {"file": f"{self.name}.parquet", **fields}
        return fields

    def __repr__(self) -> str:
        return f"Table({self.name}: {self.definition()})"

    __str__ = __repr__


def build_table(defaults: Mapping[str, Any], options: Mapping[str, Any]) -> Table:
    """A table from a user's options, which are validated here and override the defaults."""
    return Table(**{**defaults, **options})


@lists_options(FileTableOptions)
def table(
    source: "str | os.PathLike[str] | pd.DataFrame | pd.Series[Any] | ArrowFrame",
    **options: Unpack[FileTableOptions],
) -> Table:
    """A CSV, Excel or Parquet file, a glob of them, a Delta table's folder, or a frame as a table.

    A frame is a pandas or Polars DataFrame, an Arrow table or a DuckDB relation.

    Example:
        dv.table("exports/orders_*.csv", time="order_date", key="order_id", decimal=",")
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        name = path.stem.strip("*?_-. ") or path.parent.name or "files"
        return build_table({"name": name, "file": path.expanduser().absolute()}, options)
    return build_table({"name": "frame", "frame": _as_frame(source)}, options)


def is_pandas(source: object) -> bool:
    # isinstance would need pandas, which is slow to import. A DuckDB relation takes any name for a column's.
    return hasattr(type(source), "iloc")


def _is_arrow(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__")


def _as_frame(source: Any) -> Any:
    if is_pandas(source):
        return source if hasattr(source, "columns") else source.to_frame()
    if not _is_arrow(source):
        hint = " with collect()" if hasattr(source, "collect") else ""
        raise DvkitError(
            "dv.table takes a path, a pandas or Polars DataFrame, an Arrow table or a DuckDB relation. "
            f"Make one of this {type(source).__name__}{hint}."
        )
    if hasattr(type(source), "read_all"):
        from dvkit.tables.files.arrow_frames import read_arrow

        # A stream gives its rows only once, and every run needs them.
        return read_arrow(source)
    return source


def _as_table(given: Any) -> Any:
    if isinstance(given, Table):
        return given
    reader = table_reader.get()
    if reader:
        return reader(given)
    if isinstance(given, str | os.PathLike) or is_pandas(given) or _is_arrow(given):
        return table(given)
    raise ValueError('give a table, such as connection.table("orders") or dv.table("orders.csv")')


def _serialize_tables(tables: Sequence[Table]) -> Any:
    references = [each.reference() for each in tables]
    return references[0] if len(references) == 1 else references


# The types of the fields that hold one table, and one or more.
TableLike = Annotated[Table, BeforeValidator(_as_table), PlainSerializer(lambda each: each.reference())]
Tables = Annotated[
    tuple[TableLike, ...], BeforeValidator(as_list), PlainSerializer(_serialize_tables), Field(min_length=1)
]
Lookup.model_rebuild()
Table.model_rebuild()
