"""A pytest plugin that runs the tests of every engine on Spark, and no others.

    python -m pytest -p tests.support.spark

It starts PySpark's own Spark Connect server on loopback, which needs Java 17. With
`SPARK_MASTER='local-cluster[2,1,1024]'` that has two executors. `DVKIT_TEST_SPARK=sc://host:port/` names a
running server instead.
"""

import os
import signal
import socket
import sys
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import ClassVar

import pyspark
import pytest
from pyspark.errors import PySparkException
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession

from tests.support import databases, extra, servers

CANNOT_SET_UP = (
    "PARSE_SYNTAX",
    "UNSUPPORTED_",
    "DATATYPE_MISSING",
    "INVALID_SCHEMA_OR_RELATION_NAME",
    "INVALID_TIMESTAMP_PRECISION",
)
SETTINGS = {
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    # No verdict may depend on it.
    "spark.sql.session.timeZone": "America/Los_Angeles",
    "spark.driver.memory": "3g",
    "spark.log.level": "FATAL",
}
# Many tiny queries never repay what prepares for large ones.
FOR_TINY_TABLES = {
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512M",
    "spark.sql.shuffle.partitions": 1,
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.leafNodeDefaultParallelism": 1,
}


class Server(servers.Server):
    stop_signal = signal.SIGKILL  # It holds nothing worth a clean stop.
    tuning = FOR_TINY_TABLES

    def start(self):
        self.folder.mkdir(exist_ok=True)
        self.user = None
        port = servers.free_port()
        home = Path(pyspark.__file__).parent
        settings = SETTINGS | self.tuning
        settings |= {"spark.connect.grpc.binding.port": port, "spark.local.dir": self.folder}
        environment = ["SPARK_LOCAL_IP=127.0.0.1", f"SPARK_HOME={home}", f"PYSPARK_PYTHON={sys.executable}"]
        command = ["env", *environment, "SPARK_SCALA_VERSION=2.13", home / "bin/spark-submit"]
        command += ["--master", os.environ.get("SPARK_MASTER", "local[2]")]
        for name, value in settings.items():
            command += ["--conf", f"{name}={value}"]
        main = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
        process = self.spawn([*command, *main])
        self.pid_file.write_text(str(process.pid))
        deadline = time.monotonic() + servers.STARTUP_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return f"sc://127.0.0.1:{port}/"
            time.sleep(0.5)
        self.stop()
        raise RuntimeError(f"Spark did not start:\n{self.log.read_text()[-3000:]}")


@cache
def session_at(address):
    session = SparkSession(address)
    # On exit it calls the server, which may be gone, and would try for ten minutes.
    session.client.set_retry_policies([DefaultPolicy(max_retries=1)])
    return session


class Spark(databases.Database):
    """A schema of Parquet tables."""

    types: ClassVar = {
        "float": "double",
        "float4": "float",
        "text": "string",
        "blob": "binary",
        "timestamp": "timestamp_ntz",
        "timestamptz": "timestamp",
    }

    def __init__(self, path, servers):
        self.session = session_at(servers.url("spark"))
        self.name = f"test_{uuid.uuid4().hex}"
        self.url = f"{servers.url('spark')};schema={self.name}"
        self.session.sql(f"create schema {self.name}")

    def execute(self, *statements):
        self.session.sql(f"use {self.name}")
        try:
            frames = [self.session.sql(statement) for statement in statements]
        except PySparkException as error:
            if (error.getCondition() or "").startswith(CANNOT_SET_UP):
                pytest.skip(f"Spark's Parquet tables cannot set this test up: {str(error).strip()[:80]}")
            raise
        return [tuple(row) for row in frames[-1].collect()] if frames else []

    def drop(self):
        self.session.sql(f"drop schema {self.name} cascade")

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    def text(self, value):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("{", "\\{") + "'"

    def literal(self, value, kind):
        return f"cast({super().literal(value, kind)} as {self.types.get(kind, kind)})"


databases.ENGINES["spark"] = Spark
servers.SERVERS["spark"] = Server


def pytest_configure(config):
    config.addinivalue_line("python_files", "on_spark.py")


def pytest_collection_modifyitems(config, items):
    extra.keep_tests_of("spark", config, items)
