"""A pytest plugin that runs the tests of every engine on a Trino cluster, and no others.

    TRINO_HOME=/path/to/trino-server python -m pytest -p tests.support.trino

It starts a coordinator and a worker on loopback, with the Java of `JAVA_HOME`, of the conda
environment around `TRINO_HOME`, or on the PATH. `DVKIT_TEST_TRINO=trino://user@host:port/memory` names a
running cluster with the `memory` and `tpch` catalogs instead.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import pytest
import sqlalchemy as sa
import trino

from tests.support import databases, extra, servers

JAVA_OPTIONS = [
    "-Xmx3G",
    # Many tiny queries never repay the optimising compiler.
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256M",
    "-XX:+UseParallelGC",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djdk.attach.allowAttachSelf=true",
    "-Dfile.encoding=UTF-8",
]
STARTUP_SECONDS = 300
CATALOGS = ("memory", "tpch")


def connect(url):
    catalog, _, schema = url.database.partition("/")
    return trino.dbapi.connect(url.host, url.port, url.username, catalog=catalog, schema=schema or None)


class Node(servers.Server):
    stop_signal = signal.SIGKILL  # It holds nothing worth a clean stop.

    def begin(self, port, coordinator_port):
        if not (home := os.environ.get("TRINO_HOME")):
            raise RuntimeError("Set TRINO_HOME to the folder that holds Trino's lib and plugin folders.")
        home, self.user = Path(home).resolve(), None
        for name in CATALOGS:
            for folder in ("plugin", "etc/catalog"):
                (self.folder / folder).mkdir(parents=True, exist_ok=True)
            (self.folder / "plugin" / name).symlink_to(home / "plugin" / name)
            (self.folder / f"etc/catalog/{name}.properties").write_text(f"connector.name={name}\n")
        settings = {
            "coordinator": str(port == coordinator_port).lower(),
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://127.0.0.1:{coordinator_port}",
            # Thousands of finished queries would otherwise fill the memory.
            "task.info.max-age": "1m",
            "query.min-expire-age": "30s",
            "query.max-history": 20,
            "node.environment": "test",
            "node.id": self.folder.name,
            **dict.fromkeys(["node.bind-ip", "node.internal-address", "node.external-address"], "127.0.0.1"),
        }
        (self.folder / "etc/config.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        folders = [Path(os.environ.get("JAVA_HOME", home)) / "bin", home.parent.parent / "lib/jvm/bin"]
        java = next((f / "java" for f in folders if (f / "java").exists()), None) or servers.program("java")
        main = ["-cp", home / "lib/*", "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer"]
        process = self.spawn([java, *JAVA_OPTIONS, *main])
        self.pid_file.write_text(str(process.pid))
        return process


class Cluster:
    def __init__(self, folder):
        self.nodes = [Node(folder / "coordinator"), Node(folder / "worker")]

    def start(self):
        ports = [servers.free_port() for _ in self.nodes]
        processes = [node.begin(port, ports[0]) for node, port in zip(self.nodes, ports, strict=True)]
        url, deadline = f"trino://tester@127.0.0.1:{ports[0]}/memory", time.monotonic() + STARTUP_SECONDS
        while time.monotonic() < deadline and all(process.poll() is None for process in processes):
            with suppress(trino.exceptions.Error, trino.exceptions.HttpError):
                active = "select count(*) from system.runtime.nodes where state = 'active'"
                if databases.run(connect(sa.make_url(url)), [active]) == [(len(self.nodes),)]:
                    return url
            time.sleep(2)
        self.stop()
        raise RuntimeError(f"Trino did not start:\n{self.nodes[0].log.read_text()[-3000:]}")

    def stop(self):
        for node in self.nodes:
            node.stop()


class Trino(databases.ServerDatabase):
    """A schema of the memory catalog."""

    engine = "trino"
    types: ClassVar = {
        "float": "double",
        "text": "varchar",
        "blob": "varbinary",
        "timestamp": "timestamp(6)",
        "timestamptz": "timestamp(6) with time zone",
    }
    create_sql = "create schema {}"
    drop_sql = "drop schema {}"

    def __init__(self, path, servers):
        super().__init__(path, servers)
        self.url = f"{self.server}/{self.name}"

    def connect(self):
        return connect(sa.make_url(self.url))

    def connect_to(self, url):
        return connect(url)

    def execute(self, *statements):
        # An SQL client takes the semicolon off, and the driver does not.
        statements = [statement.rstrip().removesuffix(";") for statement in statements]
        try:
            return super().execute(*statements) if statements else []
        except trino.exceptions.TrinoUserError as error:
            if error.error_name in ("NOT_SUPPORTED", "SYNTAX_ERROR", "TYPE_NOT_FOUND"):
                pytest.skip(f"Trino's memory catalog cannot set this test up: {error.message[:80]}")
            raise

    def drop(self):
        listing = (
            f"select table_name, table_type from information_schema.tables where table_schema = '{self.name}'"
        )
        for name, kind in self.execute(listing):
            self.execute(f"drop {kind.split()[-1]} {self.quote(name)}")
        super().drop()

    def literal(self, value, kind):
        spelt = super().literal(value, kind)
        if spelt[0] != "'" and kind.startswith("decimal") and value is not None:
            spelt = f"'{spelt}'"
        return f"cast({spelt} as {self.types.get(kind, kind)})"


databases.ENGINES["trino"] = Trino
servers.SERVERS["trino"] = Cluster


def pytest_configure(config):
    config.addinivalue_line("python_files", "on_trino.py")


def pytest_collection_modifyitems(config, items):
    extra.keep_tests_of("trino", config, items)
