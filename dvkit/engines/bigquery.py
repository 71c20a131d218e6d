"""BigQuery. Tested on ZetaSQL, Google's own analyzer of its SQL, and not on the service."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from importlib import import_module
from importlib.util import find_spec
from math import ceil
from typing import Any, TypeVar

import sqlalchemy as sa

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import Entry
from dvkit.engines.column import Column
from dvkit.engines.dialect import RE2_WORD_CLASSES, anchored, with_classes
from dvkit.engines.lexer import Lexer

T = TypeVar("T")

TYPES = {
    "FLOAT": "double",
    "NUMERIC": "numeric(38, 9)",
    "TIMESTAMP": "timestamptz",
    "RECORD": "struct",
}
# By words of the service's errors.
CURES = {
    "limit for bytes billed": "Raise the connection's max_bytes_billed, or give the table a time or a where.",
    "partition elimination": (
        "This check reads beyond its window. Say how far back it may read with the table's where, "
        "such as where: day >= '2026-01-01'."
    ),
}
ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "`": "\\`", "\n": "\\n", "\r": "\\r"})
STRINGS = r"""(?P<quotes>'{3}|"{3})(?:[^\\]|\\.)*?(?P=quotes)|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


class BigQuery(AlchemyEngine):
    title = "BigQuery"
    sqlglot = "bigquery"
    extra = "bigquery"
    reflects_keys = False
    bills_bytes = True
    columnar = True
    double = single = "FLOAT64"
    varchar = "STRING"
    # A NUMERIC quotient is rounded to nine digits.
    exact_one = "1e0"
    lexer = Lexer(STRINGS, comment=r"(?:--|#)[^\n]*")

    def create(self) -> sa.Engine:
        # Without that package, the driver would warn in every notebook.
        has_storage = find_spec("google.cloud.bigquery_storage") is not None
        return sa.create_engine(self.url, connect_args={"prefer_bqstorage_client": has_storage})

    def _job_config(self) -> Any:
        options = {}
        if self.timeout_seconds:
            # The driver gives no handle on a running job, so the service keeps the time limit.
            options["job_timeout_ms"] = ceil(self.timeout_seconds * 1000)
        if self.max_bytes_billed:
            options["maximum_bytes_billed"] = int(self.max_bytes_billed)
        return import_module("google.cloud.bigquery").QueryJobConfig(**options)

    def execute(self, connection: Any, sql: str, streaming: bool) -> Any:
        cursor = connection.cursor()
        # The driver turns %% into %, even without parameters.
        cursor.execute(sql.replace("%", "%%"), job_config=self._job_config())
        return cursor

    def error_message(self, error: BaseException) -> str:
        # The driver wraps the service's error, whose own text adds the address and the statement.
        cause = error.args[0] if error.args and isinstance(error.args[0], Exception) else error
        details = getattr(cause, "errors", None)
        said = super().error_message(Exception(details[0].get("message", cause)) if details else cause)
        cures = [cure for words, cure in CURES.items() if words in said]
        return f"{said.rstrip('.')}. {cures[0]}" if cures else said

    def _ask(self, question: Callable[[Any], T]) -> T:
        """What the driver's client answers. It knows more of tables than DB-API or reflection pass on."""

        def ask() -> T:
            with self.running() as connection:
                return question(connection._client)

        return self.within_timeout(ask)

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        def read(client: Any) -> list[Entry]:
            home = client.default_query_job_config and client.default_query_job_config.default_dataset
            own_project = home.project if home else self.url.host or client.project
            project = ".".join(qualifiers[:-1]).lower() or own_project
            if qualifiers:
                wanted = qualifiers[-1].casefold()
                datasets = [d for d in client.list_datasets(project) if d.dataset_id.casefold() == wanted]
            else:
                datasets = [home] if home else client.list_datasets(project)
            return [
                Entry(
                    (table.project, table.dataset_id, table.table_id),
                    default=bool(home)
                    and (table.project, table.dataset_id) == (home.project, home.dataset_id),
                    is_table="VIEW" not in table.table_type,
                )
                for dataset in datasets
                for table in client.list_tables(f"{dataset.project}.{dataset.dataset_id}")
            ]

        return self._ask(read)

    def _table(self, entry: Entry) -> Any:
        return self._ask(lambda client: client.get_table(".".join(entry.path)))

    def not_null_columns(self, entry: Entry) -> set[str]:
        return {field.name for field in self._table(entry).schema if field.mode == "REQUIRED"}

    def view_definition(self, entry: Entry) -> str | None:
        table = self._table(entry)
        definition: str | None = table.view_query or table.mview_query
        return definition

    def describe_stored(self, entry: Entry) -> list[Column]:
        # A query would be refused by a table that requires a filter on its partitions.
        return [self.column(field.name, _type_name(field)) for field in self._table(entry).schema]

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        # A cursor's description would call an array of strings a string.
        sql = f"SELECT * FROM {source} WHERE FALSE LIMIT 0"
        fields = self._ask(lambda client: client.query_and_wait(sql, job_config=self._job_config()).schema)
        return [(field.name, _type_name(field)) for field in fields]

    def alias_beside(self, alias: str, columns: Iterable[str]) -> str:
        # A name that is both the table's and a column's means the whole row, which is never NULL.
        is_taken = any(self.quote(name).casefold() == alias.casefold() for name in columns)
        return self.quote("dv_rows") if is_taken else alias

    def exact(self, column: Column) -> str:
        return self.text_of(column) if column.nested else super().exact(column)

    def text_of(self, column: Column) -> str:
        return f"TO_JSON_STRING({column.sql})" if column.nested else super().text_of(column)

    def quote(self, name: str) -> str:
        return f"`{name.translate(ESCAPES)}`"

    def string(self, value: str) -> str:
        return f"'{value.translate(ESCAPES)}'"

    def literal_for(self, column: Column, value: Any) -> str:
        # A number with a point is a float unless it says otherwise.
        exact = column.kind == "decimal" and value is not None
        return f"BIGNUMERIC '{column.coerce(value):f}'" if exact else super().literal_for(column, value)

    def moment(self, value: date) -> str:
        if not isinstance(value, datetime):
            return super().moment(value)
        return f"{'TIMESTAMP' if value.tzinfo else 'DATETIME'} '{value}'"

    def binary(self, value: bytes) -> str:
        return f"FROM_HEX('{value.hex()}')"

    def exact_text(self, sql: str) -> str:
        return f"COLLATE({sql}, '')"

    def as_number(self, column: Column) -> str:
        # A sum of integers would stop at 64 bits.
        return f"CAST({column.sql} AS NUMERIC)" if column.kind == "integer" else super().as_number(column)

    def is_nan(self, column: Column) -> str | None:
        return f"IS_NAN({column.sql})" if column.kind == "float" else None

    def matches(self, sql: str, regex: str) -> str:
        whole = anchored(with_classes(regex, RE2_WORD_CLASSES), r"\A", r"\z")
        return f"REGEXP_CONTAINS({sql}, {self.string(whole)})"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        return f"SAFE_CAST({sql} AS {'TIMESTAMP' if zoned else 'DATETIME'})"

    def epoch(self, sql: str) -> str:
        return f"UNIX_SECONDS(CAST({sql} AS TIMESTAMP))"

    def hex(self, sql: str) -> str:
        return f"TO_HEX({sql})"

    def digest(self, algorithm: str, sql: str) -> str | None:
        return self.hex(f"{algorithm}({sql})")

    def constant_rows(self, rows: Sequence[str]) -> str:
        return f"SELECT * FROM UNNEST([{', '.join(f'STRUCT({row})' for row in rows)}])"


def _type_name(field: Any) -> str:
    """The type of a field in a table's or a result's schema."""
    name = TYPES.get(field.field_type, field.field_type)
    if field.precision:
        name = f"{field.field_type.lower()}({field.precision}, {field.scale or 0})"
    return f"array<{name}>" if field.mode == "REPEATED" else name
