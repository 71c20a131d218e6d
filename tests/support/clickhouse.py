"""A pytest plugin that runs the tests of every engine on ClickHouse, and no others.

    python -m pytest -p tests.support.clickhouse

The engine is chDB, ClickHouse's own build as a library, behind `clickhouse_http.py`.
`DVKIT_TEST_CLICKHOUSE=clickhousedb://user@host:8123/default` names a running server instead.
"""

import re
import signal
import sys
from pathlib import Path
from typing import ClassVar

import clickhouse_connect.dbapi
import pytest

from tests.support import databases, extra, servers

INSTANTS = "ClickHouse has no timestamp without a zone."
BYTES = "ClickHouse has no type for bytes other than String."
GAPS = {
    "*a reference matches instants, whatever their zones*": INSTANTS,
    "*a date is in no zone, and one stated zone shifts no key*": INSTANTS,
    "test_tables_in_different_zones*": INSTANTS,
    "test_hourly_runs_miss_no_row_and_find_no_hour_empty*": INSTANTS,
    "test_freshness_and_gaps*Berlin*": INSTANTS,
    "test_the_hour_that_clocks_skip_is_no_gap*": INSTANTS,
    "test_a_period_and_a_zone*": INSTANTS,
    "test_values_arrive_unharmed*": BYTES,
    "test_binary_hash_keys*": BYTES,
    "test_presets*": BYTES,
}
CANNOT_SET_UP = ("SYNTAX_ERROR", "NOT_IMPLEMENTED", "UNKNOWN_TYPE", "INCORRECT_DATA", "PRIMARY_KEY")


def as_mutation(statement):
    """DELETE and UPDATE as ClickHouse writes them for a table in memory."""
    if not re.match(r"(?i)delete|update", statement):
        return statement
    if " where " not in statement.lower():
        statement += " where true"
    statement = re.sub(r"(?i)^delete from (\S+)", r"alter table \1 delete", statement)
    return re.sub(r"(?i)^update (\S+) set", r"alter table \1 update", statement)


class Server(servers.Server):
    stop_signal = signal.SIGKILL  # It holds nothing worth a clean stop.

    def launch(self, port, password):
        self.user = None
        command = [sys.executable, "-P", Path(__file__).with_name("clickhouse_http.py"), port, self.data]
        return command, f"clickhousedb://default@127.0.0.1:{port}/default"


class ClickHouse(databases.ServerDatabase):
    engine = "clickhouse"
    types: ClassVar = {
        "float": "Float64",
        "timestamp": "DateTime64(6)",
        "timestamptz": "DateTime64(6, 'Europe/Berlin')",
        "date": "Date32",
        "float4": "Float32",
    }
    drop_sql = "drop database {} sync"

    def connect_to(self, url):
        settings = {
            "data_type_default_nullable": 1,
            "default_table_engine": "Memory",
            "date_time_input_format": "best_effort",
            "input_format_null_as_default": 0,
            "mutations_sync": 1,
            "session_timezone": "UTC",
            "max_query_size": 2**24,
        }
        return clickhouse_connect.dbapi.connect(**url.translate_connect_args(), **settings)

    def execute(self, *statements):
        try:
            return super().execute(*map(as_mutation, statements)) if statements else []
        except clickhouse_connect.driver.exceptions.DatabaseError as error:
            if any(code in str(error) for code in CANNOT_SET_UP):
                pytest.skip(f"ClickHouse cannot set this test up: {str(error).split('Exception: ')[-1][:80]}")
            raise

    def statements(self, name, columns, rows=()):
        create, *inserts = super().statements(name, columns, rows)
        # As in real tables, a column without NULLs is not nullable. Its default must not pass for a value.
        for place, (column, kind) in enumerate(columns.items()):
            if rows and all(row[place] is not None for row in rows):
                definition = f"{self.quote(column)} {self.types.get(kind, kind)}"
                create = create.replace(definition, f"{definition} not null")
        return [create, *inserts]

    def quote(self, name):
        return super().quote(name.replace("\\", "\\\\"))

    def text(self, value):
        return super().text(value.replace("\\", "\\\\"))


databases.ENGINES["clickhouse"] = ClickHouse
servers.SERVERS["clickhouse"] = Server


def pytest_configure(config):
    config.addinivalue_line("python_files", "on_clickhouse.py")


def pytest_collection_modifyitems(config, items):
    extra.keep_tests_of("clickhouse", config, items, GAPS)
