"""A pytest plugin that runs the tests of every engine on ZetaSQL through BigQuery's driver, and no others.

    python -m pytest -p tests.support.bigquery

See `bigquery_http.py` for the server. The driver gets its loopback address and anonymous credentials.
"""

import os
import signal
import socket
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import duckdb
import google.auth
import pytest
from google.auth.credentials import AnonymousCredentials

from tests.support import databases, extra, servers

STARTUP_SECONDS = 600
KEYS = "dvkit does not read BigQuery's declared keys."
GAPS = {
    "test_a_timeout_stops_one_statement_only*": "The evaluator cannot cancel a statement.",
    "test_ctrl_c_cancels_the_queries*": "The evaluator cannot cancel a statement.",
    "test_foreign_keys_lend_dimensions*": KEYS,
    "test_declarations_decide*": KEYS,
    "test_awkward_names_and_values_survive*": "BigQuery forbids some of its names.",
    "test_sql_that_reads_the_clock_is_not_stored*": "Its SQL compares a DATETIME with a TIMESTAMP.",
    "test_a_rule_and_a_metric_give_their_rows*": "Its SQL has the operator %, which BigQuery lacks.",
    "test_readings_of_every_second*": "BigQuery's times always have microseconds.",
}

# The evaluator joins by comparing every row with every other, which here would take many minutes.
TOO_LARGE = {"test_many_orphans_among_unlike_keys"}


class Server(servers.Server):
    stop_signal = signal.SIGKILL  # It holds nothing worth a clean stop.

    def start(self):
        """Return the address, with the folder of the projects as its fragment."""
        self.user = None
        self.data.mkdir(parents=True)
        port = servers.free_port()
        root = Path(__file__).parents[2]
        module = ["-m", "tests.support.bigquery_http", port, self.data]
        process = self.spawn(["env", f"PYTHONPATH={root}", sys.executable, *module])
        self.pid_file.write_text(str(process.pid))
        deadline = time.monotonic() + STARTUP_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return f"http://127.0.0.1:{port}#{self.data}"
            time.sleep(0.2)
        self.stop()
        raise RuntimeError(f"ZetaSQL did not start:\n{self.log.read_text()}")


class BigQuery(databases.DuckDB):
    """A project. Tests fill it in DuckDB's SQL, and dvkit reads it in BigQuery's."""

    def __init__(self, path, servers):
        address, _, folder = servers.url("bigquery").partition("#")
        os.environ["BIGQUERY_EMULATOR_HOST"] = address
        self.name = f"test-{uuid.uuid4().hex}"
        self.path = Path(folder) / f"{self.name}.duckdb"
        self.url = f"bigquery://{self.name}/main"

    def execute(self, *statements):
        try:
            return super().execute("set timezone = 'UTC'", *statements)
        except (duckdb.ParserException, duckdb.CatalogException) as error:
            pytest.skip(f"The stand-in for BigQuery cannot set this test up: {str(error)[:80]}")

    def drop(self):
        self.path.unlink()


databases.ENGINES["bigquery"] = BigQuery
servers.SERVERS["bigquery"] = Server


def pytest_configure(config):
    config.addinivalue_line("python_files", "on_bigquery.py")
    extra.stay_on_loopback()
    google.auth.default = lambda *_, **__: (AnonymousCredentials(), "test")
    # A child process finds no such file, and then looks no further for credentials.
    os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(Path(__file__).with_name("no-credentials.json"))
    os.environ["BIGQUERY_EMULATOR_HOST"] = "http://127.0.0.1:9"


def pytest_collection_modifyitems(config, items):
    extra.keep_tests_of("bigquery", config, items, GAPS)
    for item in items:
        if item.originalname in TOO_LARGE:
            item.add_marker(pytest.mark.skip("It has too many rows for ZetaSQL's evaluator."))
