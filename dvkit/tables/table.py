"""What a user says about a table. Nothing is read until a check runs."""

import os
from calendar import day_name
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, model_validator

from dvkit.engines.base import Engine
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Model, Names, Zone, as_list
from dvkit.shown import Shown
from dvkit.tables.window import Recheck, Span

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
INTERNAL = ("declared", "settings")

# While a suite file is read, this turns its names and mappings into tables.
table_reader: ContextVar[Callable[[Any], Any] | None] = ContextVar("table_reader", default=None)


class Settings(dict[str, Any]):
    """The settings of a suite, which its tables share."""

    tables: Sequence["Table"] = ()
    """All the suite's tables, since a sensitive name need be in only one of them."""


def _as_settings(given: Any) -> Settings:
    return given if isinstance(given, Settings) else Settings(given)


def _valid_days(days: Any) -> Any:
    if isinstance(days, bool):
        return days
    known = [*WEEKDAYS, "holidays"]
    days = tuple(str(day).lower() for day in as_list(days))
    if days in (("yes",), ("true",), ("no",), ("false",)):
        return days[0] in ("yes", "true")
    for day in set(days) - set(known):
        try:
            date.fromisoformat(day)
        except ValueError:
            raise ValueError(f"{day} is no weekday or date. {suggestion(day, known)}") from None
    return days


class Lookup(Model):
    """A left join to a dimension, whose columns can then be used as if they were the table's own."""

    to: "TableLike"
    """The dimension, on the same connection."""
    to_key: str | None = None
    """The far column; by default that table's key, the column of the same name, or its primary key."""
    prefix: str = ""
    """Put before each far column's name."""
    where: str | None = None
    """Picks the far rows, such as the current versions."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        inline_table = isinstance(given, dict) and given.keys() & {"table", "sql", "file"}
        return given if isinstance(given, dict) and not inline_table else {"to": given}


class Table(Model, Shown):
    """A table, query, file or DataFrame to check. Make one with `connection.table` or `dv.table`."""

    name: str
    """What results call it."""
    connection: Engine | None = None
    table: str | None = None
    """`[[database.]schema.]table`."""
    sql: str | None = None
    """A query, in the connection's dialect."""
    file: Path | None = None
    """A CSV, Excel or Parquet file, or a glob."""
    frame: Any = Field(default=None, repr=False, exclude=True)

    time: str | None = None
    """The column that dates each row. With it, checks look at the run's window only."""
    timezone: Zone | None = None
    """The zone of timestamps that carry none; by default the suite's."""
    loaded_at: str | None = None
    """The column that `window: since_last_run` follows."""
    window: Span | None = None
    """By default the suite's."""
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
    allow_empty: Annotated[bool | tuple[str, ...], BeforeValidator(_valid_days)] = False
    """`true`, or the weekdays, dates and `holidays` on which no rows are fine."""
    undated: Literal["warn", "fail", "ignore"] = "warn"
    """What becomes of rows whose time is NULL or a placeholder."""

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
    def _has_one_origin(self) -> Self:
        if sum(origin is not None for origin in (self.table, self.sql, self.file, self.frame)) != 1:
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
        return any(wildcard in (self.table or "") for wildcard in "*?")

    def replace(self, **changes: Any) -> "Table":
        """A copy with some fields changed, such as `where` or `time`."""
        kept = {field: getattr(self, field) for field in self.model_fields_set - {"declared"}}
        return Table(**(kept | changes))

    def head(self, rows: int = 10) -> Any:
        """The first rows, as a DataFrame."""
        from dvkit.query.frames import head

        return head(self, rows)

    def save_snapshot(self, path: str | Path) -> int:
        """Save all the rows, less sensitive columns, as a Parquet file for a later `Diff`, and count them."""
        from dvkit.query.export import snapshot_of

        return snapshot_of(self, path)

    def profile(self) -> Any:
        """The table's shape: fill rates, distinct counts, ranges, top values and formats."""
        from dvkit.query.profile import profile_table

        return profile_table(self)

    def explore(self, measure: str = "count(*)", date: date | str | None = None) -> Any:
        """Drill into any measure with widgets, by day and by segment, before any check exists."""
        from dvkit.views.explorer import explore_table

        return explore_table(self, measure, date)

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


def table(source: Any, **fields: Any) -> Table:
    """A file, a glob or a DataFrame as a table.

    Takes the fields of `Table`: `time`, `key`, `where`, `derive`, `lookups`, and for files `sheet`,
    `header`, `decimal`, `time_format` and `encoding`.
    """
    if hasattr(source, "iloc"):
        frame = source if hasattr(source, "columns") else source.to_frame()
        return Table(**{"name": "frame", "frame": frame, **fields})
    if not isinstance(source, str | os.PathLike):
        raise DvkitError(
            f"dv.table takes a path or a pandas DataFrame. Make one of this {type(source).__name__}"
            + (" with to_pandas()." if hasattr(source, "to_pandas") else ".")
        )
    path = Path(source)
    name = path.stem.strip("*?_-. ") or path.parent.name or "files"
    return Table(**{"name": name, "file": path.expanduser().absolute(), **fields})


def _as_table(given: Any) -> Any:
    if isinstance(given, Table):
        return given
    if reader := table_reader.get():
        return reader(given)
    if isinstance(given, str | os.PathLike) or hasattr(given, "iloc"):
        return table(given)
    raise ValueError('give a table, such as connection.table("orders") or dv.table("orders.csv")')


TableLike = Annotated[Table, BeforeValidator(_as_table), PlainSerializer(lambda t: t.reference())]
Tables = Annotated[
    tuple[TableLike, ...],
    BeforeValidator(as_list),
    PlainSerializer(lambda all: all[0].reference() if len(all) == 1 else [t.reference() for t in all]),
    Field(min_length=1),
]
Lookup.model_rebuild()
Table.model_rebuild()
