"""A pytest plugin that runs the tests of every engine on fakesnow, and no others.

    python -m pytest -p tests.support.snowflake

fakesnow takes the place of Snowflake's connector in this process, and translates its SQL for DuckDB.
"""

import os
import uuid
from contextlib import closing
from typing import ClassVar

import fakesnow
import pytest
import snowflake.connector
from fakesnow import info_schema, transforms
from fakesnow.cursor import FakeSnowflakeCursor

from tests.support import databases, extra

LOWER_CASE = "The test expects an unquoted name to be stored in lower case."
GAPS = {
    "test_a_timeout_stops_one_statement_only*": "fakesnow cannot cancel a statement.",
    "test_ctrl_c_cancels_the_queries*": "fakesnow cannot cancel a statement.",
    "test_foreign_keys_lend_dimensions*": "fakesnow does not show a table's foreign keys.",
    "test_readings_of_every_second*": "fakesnow cannot describe a timestamp in whole seconds.",
    "test_the_last_microsecond_of_a_day*": "fakesnow's translation of EPOCH_SECOND rounds up.",
    "test_declarations_decide*unique*": "fakesnow does not show unique constraints.",
    "test_awkward_names_and_values_survive*": "fakesnow cannot create a column with a quote in its name.",
    "test_a_changed_schema_fails_until*": LOWER_CASE,
    "test_steps_checks_views_and_files_make_one_map*": LOWER_CASE,
    "test_failures_fold_under_the_earliest_one_upstream*": LOWER_CASE,
}
VIEWS = """
union all by name
select database_name as table_catalog, schema_name as table_schema, view_name as table_name,
    'VIEW' as table_type
from duckdb_views where database_name = '${catalog}' and schema_name != '_fs_information_schema'
"""


def fetch_by_position(cursor, size=None):
    """fakesnow passes rows through dictionaries, which lose all but one of the columns of a name."""
    start = cursor._arrow_table_fetch_index or 0
    rows = cursor._arrow_table.slice(start, size or cursor.arraysize)
    cursor._arrow_table_fetch_index = start + len(rows)
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))


def mend_fakesnow():
    """Undo three ways in which it departs from Snowflake's manual."""
    FakeSnowflakeCursor.fetchmany = fetch_by_position
    # It would sum decimals and integers as floats.
    transforms.numeric_agg_implicit_cast = lambda expression: expression
    # Its information_schema.tables lacks the views.
    tables = info_schema.SQL_CREATE_INFORMATION_SCHEMA_TABLES_VIEW
    tables.template = tables.template.rstrip("; \n") + VIEWS


class Snowflake(databases.Database):
    types: ClassVar = {"timestamp": "timestamp_ntz", "timestamptz": "timestamp_tz", "blob": "binary"}

    def __init__(self, path, servers):
        self.name = f"test_{uuid.uuid4().hex}"
        # A child process has the real connector, which this sends to a closed port on loopback.
        self.url = f"snowflake://tester:dummy-password@127.0.0.1:9/{self.name}/public?account=test"

    def connect(self):
        return snowflake.connector.connect(database=self.name, schema="public")

    def execute(self, *statements):
        try:
            return super().execute(*statements) if statements else []
        except snowflake.connector.ProgrammingError as error:
            pytest.skip(f"fakesnow cannot set this test up: {error.msg[:80]}")

    def create(self, tables):
        with closing(self.connect()) as connection:
            for name, table in tables.items():
                create, *inserts = self.statements(name, **table)
                self.execute(create)
                # Translating the rows would take longer than most tests.
                for insert in inserts:
                    connection._duck_conn.execute(insert)

    def binary(self, value):
        return f"unhex('{value.hex()}')"


databases.ENGINES["snowflake"] = Snowflake


def pytest_configure(config):
    config.addinivalue_line("python_files", "on_snowflake.py")
    config.addinivalue_line("filterwarnings", "ignore:Arrow output on a DB-API result")
    extra.stay_on_loopback()
    # Else the real connector, in a child process, would ask the metadata servers of three clouds.
    os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
    mend_fakesnow()


@pytest.fixture(autouse=True)
def emulator():
    with fakesnow.patch():
        yield


def pytest_collection_modifyitems(config, items):
    extra.keep_tests_of("snowflake", config, items, GAPS)
