"""Some rows of a table: an immutable value that writes its own SQL and runs none.

A check starts from a relation's rows, narrows them with `during`, `where` and `within`, and gets a statement
from `select`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from dvkit.engines.base import Engine
from dvkit.engines.column import Column, FarTime
from dvkit.errors import DvkitError
from dvkit.redaction import concealed
from dvkit.tables.calendar_step import CalendarStep
from dvkit.tables.dry_run import TableRead
from dvkit.tables.equality import Pair
from dvkit.tables.layers import Derived, Join, Step, layered, steps_for
from dvkit.tables.window import Window

if TYPE_CHECKING:
    from dvkit.tables.relation import Relation

HOUR = "hour of day"

Dimension = str | timedelta | CalendarStep
"""A column's name, `HOUR`, or the step of the periods into which the window is cut."""


@dataclass(frozen=True)
class Grouping:
    """A dimension as SQL to group by, and the function that decodes its values."""

    dimension: Dimension
    sql: str
    decode: Callable[[Any], Any] = field(compare=False)


def all_of(conditions: Iterable[str | None]) -> str | None:
    return " AND ".join(filter(None, conditions)) or None


def any_of(conditions: Iterable[str | None]) -> str:
    return f"({' OR '.join(filter(None, conditions)) or '1 = 0'})"


@dataclass(frozen=True)
class Rows:
    """The rows of a relation that meet some conditions."""

    relation: "Relation" = field(compare=False, repr=False)
    engine: Engine
    base: str
    """What follows FROM, before any step."""
    steps: tuple[Step, ...] = ()
    conditions: tuple[str, ...] = ()
    filter: str | None = None
    """A check's own condition. It is kept apart, so that checks with different ones share a scan."""
    period: str | None = None
    """The condition for the window."""
    window: Window | None = field(default=None, compare=False)
    stretches: tuple[Window, ...] = field(default=(), compare=False)
    """The parts of the window to which `during_each` has narrowed the rows."""

    @property
    def name(self) -> str:
        return self.relation.table.name

    def column(self, name: str) -> Column:
        """The column that a user means by this name."""
        return self.relation.column(name)

    def expression(self, sql: str) -> str:
        """A user's SQL, checked and in brackets."""
        return self.relation.expression(sql)

    def columns_in(self, sql: str) -> list[Column]:
        names = self.engine.lexer.names(sql)
        return [column for column in self.relation.columns.values() if column.name.casefold() in names]

    def where(self, *conditions: str | None) -> "Rows":
        """The rows that also meet these conditions, each of which is safe to join with AND."""
        added = tuple(filter(None, conditions))
        return replace(self, conditions=self.conditions + added) if added else self

    def filtered(self, where: str | None) -> "Rows":
        """The rows that meet a user's `where`."""
        return replace(self, filter=all_of([self.filter, self.expression(where)])) if where else self

    def unfiltered(self) -> "Rows":
        return replace(self, filter=None) if self.filter else self

    def during(self, window: Window | None) -> "Rows":
        """The rows of another window, or with None of all time."""
        if not (window or self.window or self.period):
            return self
        period = self.relation.time_column(window.by_load_time).between(window) if window else None
        return replace(self, window=window, period=period)

    def during_each(self, stretches: Sequence[Window]) -> "Rows":
        """The rows of these windows, which come oldest first, without those in between."""
        rows = self.during(replace(stretches[0], end=stretches[-1].end))
        if len(stretches) == 1:
            return rows
        time_column = self.relation.time_column(stretches[0].by_load_time)
        in_any = any_of(f"({time_column.between(stretch)})" for stretch in stretches)
        return replace(rows.where(in_any), stretches=tuple(stretches))

    def adding(self, name: str, sql: str) -> "Rows":
        """With one more column, computed over just these rows, as a window function is."""
        step = Derived(name, sql, self.condition(), self._windows_read())
        return replace(self, steps=(*self.steps, step), conditions=(), filter=None, period=None, window=None)

    def as_written(self, column: Column) -> Column:
        """A file's numbers or dates as the text that the file has. Any other column is returned as it is."""
        if not self.relation.origin.hidden:
            return column
        from dvkit.tables.files.names import AS_WRITTEN

        stored = column.name
        for step in reversed(self.steps):
            if stored in step.provides:
                # A derived column that only renames another keeps its spelling.
                read = self.columns_in(step.sql) if isinstance(step, Derived) else []
                if len(read) != 1 or step.reads.strip('() "').casefold() != read[0].name.casefold():
                    return column
                stored = read[0].name
        written = self.relation.origin.hidden.get(AS_WRITTEN + stored)
        return replace(written, name=column.name, sensitive=column.sensitive) if written else column

    def can_join(self, key: Sequence[Pair], parent: "Rows") -> bool:
        """Whether their database can match these rows with the parent's, at least in part."""
        return self.engine is parent.engine and all(pair.in_database(self.engine, 0) for pair in key)

    def marking(self, name: str, key: Sequence[Pair], parent: "Rows") -> "Rows":
        """With a column that is NULL where the database does not find the key among the parent's rows."""
        join = Join(tuple(key), parent, ((name, "1"),))
        return replace(self, steps=(*self.steps, join))

    def lacking(self, key: Sequence[Pair], parent: "Rows") -> "Rows":
        """An anti-join: the rows whose key, filled or not, the database does not find in the parent."""
        parts = [f"{pair.in_database(self.engine, 1)} AS dv_key{n}" for n, pair in enumerate(key)]
        same = all_of(f"{pair.in_database(self.engine, 0)} = dv_key{n}" for n, pair in enumerate(key))
        return self.where(f"NOT EXISTS (SELECT 1 FROM ({parent.select(parts)}) dv_far WHERE {same})")

    def grouping(self, dimension: Dimension) -> Grouping:
        if isinstance(dimension, str) and dimension != HOUR:
            column = self.relation.columns.get(dimension) or self._text_or_column(dimension)
            sql = self.engine.text_of(column) if column.nested else self.engine.exact(column)
            return Grouping(dimension, sql, column.decode)
        if not self.window:
            raise DvkitError(f"{self.name} is not read by time. Give it a time column and a window.")
        time_column = self.relation.time_column(self.window.by_load_time)
        if isinstance(dimension, CalendarStep):
            return Grouping(dimension, *time_column.one_of(self.window.cut(dimension)))
        if isinstance(dimension, timedelta):
            return Grouping(dimension, *time_column.period(self.window, dimension))
        hour = time_column.hour(self.window)
        if not hour:
            raise DvkitError(f"{self.name} is dated by day, so it has no hours.")
        return Grouping(dimension, hour, int)

    def _text_or_column(self, name: str) -> Column:
        """A column's hidden name stands for the text in which a file or SQLite stores it."""
        from dvkit.tables.files.names import AS_WRITTEN

        if not name.startswith(AS_WRITTEN):
            return self.column(name)
        column = self.as_written(self.relation.columns[name.removeprefix(AS_WRITTEN)])
        return Column(name, self.engine.as_text(column.sql), "text", sensitive=column.sensitive)

    def is_among(self, dimension: str, values: Iterable[Any]) -> str:
        """The condition that a column, or `HOUR`, has one of the values, which may include None."""
        if dimension != HOUR:
            return self.is_one_of(self.relation.columns.get(dimension) or self.column(dimension), values)
        hours = ", ".join(str(int(value)) for value in values)
        return any_of([f"{self.grouping(HOUR).sql} IN ({hours})" if hours else None])

    def is_one_of(self, column: Column, values: Iterable[Any]) -> str:
        """The condition that the column has one of the values, which may include None."""
        values = list(values)
        sql = self.engine.exact(column)
        known = [value for value in values if value is not None]
        if column.zoned:
            times = map(column.coerce, known)
            known = [each if isinstance(each, FarTime) else self.relation.instant(each) for each in times]
        literals = ", ".join(self.engine.literal_for(column, value) for value in known)
        if literals and column.sensitive:
            literals = concealed(literals)
        among = f"{sql} IN ({literals})" if literals else None
        return any_of([among, f"{sql} IS NULL" if None in values else None])

    def within(self, segment: Mapping[str, Any]) -> "Rows":
        """The rows of a segment, such as `{"channel": "online", "salesperson": None}`."""
        return self.where(*(self.is_among(name, [value]) for name, value in segment.items()))

    def condition(self) -> str | None:
        return all_of([self.period, *self.conditions, self.filter])

    def select(
        self,
        columns: Sequence[str],
        *,
        by: Sequence[str] = (),
        having: str | None = None,
        order: Sequence[str] = (),
        limit: int | None = None,
        offset: int = 0,
        distinct: bool = False,
    ) -> str:
        """A SELECT of these rows. The columns and clauses are SQL."""
        if distinct:
            listed, groups = self.engine.without_repeats(columns)
        else:
            listed = ", ".join(columns)
            groups = ", ".join(by)
        clauses = {"WHERE": self.condition(), "GROUP BY": groups, "HAVING": having}
        tail = "".join(f"\n{keyword} {clause}" for keyword, clause in clauses.items() if clause)
        body = self.source(" ".join([listed, tail, *order])) + tail
        if limit is not None:
            return self.engine.page(listed, body, order, limit, offset)
        if order:
            body += f"\nORDER BY {', '.join(order)}"
        return f"SELECT {listed}\nFROM {body}"

    def source(self, sql: str, verified: bool = True) -> str:
        """What follows FROM for this SQL: the table, with the lookups and derived columns that it uses."""
        base = self._base_or_stand_in()
        if not self.steps:
            return base
        steps, wanted = steps_for(self.engine, self.steps, sql)
        for step in steps:
            if verified and isinstance(step, Join):
                step.refuse_repeated_keys()
        origin = self.relation.origin
        names = [*(column.name for column in origin.columns), *origin.hidden]
        return layered(self.engine, base, self.relation.alias, names, steps, wanted)

    def _base_or_stand_in(self) -> str:
        dry_run = self.relation.catalogue.dry_run
        if not dry_run:
            return self.base
        limits = [step.windows for step in self.steps if isinstance(step, Derived)]
        windows = next(filter(None, limits), self._windows_read())
        return dry_run.stand_in(TableRead(self.name, windows, self.base, self.relation.origin.alias))

    def _windows_read(self) -> tuple[Window, ...]:
        if not (self.window and self.period):
            return ()
        return self.stretches or (self.window,)


def require_one_window(sides: Sequence[Rows]) -> None:
    """Tables can only be compared over the same stretch of time."""
    for rows in sides[1:]:
        if rows.window != sides[0].window:
            raise DvkitError(
                f"{_how_it_is_read(sides[0])}, but {_how_it_is_read(rows)}. "
                "Give every side a time and the same window, or set window: all."
            )


def _how_it_is_read(rows: Rows) -> str:
    return f"{rows.name} is read for {rows.window}" if rows.window else f"{rows.name} is read whole"
