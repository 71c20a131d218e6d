"""Throw-away database servers on loopback.

`python -m tests.support.servers` starts them all and prints the variables that make test runs share them.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import sqlalchemy as sa
from filelock import FileLock

STARTUP_SECONDS = 120


class NotInstalledError(Exception):
    """A program that the tests need is not on this machine."""


def program(name, *more_folders):
    """The path of a program, also where Debian keeps it off an ordinary user's PATH."""
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, more_folders)]))
    if not found:
        raise NotInstalledError(f"{name} is not installed")
    return Path(found).resolve()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """One server with its files in `folder`. A subclass says how to launch it."""

    stop_signal = signal.SIGTERM

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"
        self.log = folder / "log"
        self.pid_file = folder / "pid"
        # Database servers refuse to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None

    def launch(self, port, password):
        """Make the data folder, and return the server's command line and its administrator's URL."""
        raise NotImplementedError

    def start(self):
        """Return the administrator's URL, once the server answers."""
        self.folder.mkdir(exist_ok=True)
        if self.user:
            shutil.chown(self.folder, self.user)
        command, url = self.launch(free_port(), secrets.token_hex(8))
        process = self.spawn(command)
        self.pid_file.write_text(str(process.pid))
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        deadline = time.monotonic() + STARTUP_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(sa.exc.DBAPIError), engine.connect() as connection:
                connection.exec_driver_sql("select 1")
                return url
            time.sleep(0.1)
        self.stop()
        raise RuntimeError(f"{command[0]} did not start:\n{self.log.read_text()}")

    def stop(self):
        with suppress(FileNotFoundError, psutil.NoSuchProcess, psutil.TimeoutExpired):
            process = psutil.Process(int(self.pid_file.read_text()))
            self.pid_file.unlink()
            process.send_signal(self.stop_signal)
            process.wait(10)

    def spawn(self, command):
        with self.log.open("a") as log:
            return psutil.Popen(
                list(map(str, command)),
                cwd=self.folder,
                user=self.user,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def run(self, *command):
        if self.spawn(command).wait():
            raise RuntimeError(f"{command[0]} failed:\n{self.log.read_text()}")


class PostgreSQL(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def launch(self, port, password):
        initdb = program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        password_file = self.folder / "password"
        password_file.write_text(password)
        if self.user:
            shutil.chown(password_file, self.user)
        login = ["--username=tester", "--auth=md5", f"--pwfile={password_file}"]
        # As on most real servers, text does not sort in byte order.
        collation = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        self.run(initdb, "--no-sync", *login, *collation, self.data)
        settings = {
            "port": port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_connections": 300,
            "fsync": "off",
            "synchronous_commit": "off",
            "full_page_writes": "off",
            "wal_level": "minimal",
            "max_wal_senders": 0,
        }
        command = [
            initdb.with_name("postgres"),
            "-D",
            self.data,
            *(f"--{k}={v}" for k, v in settings.items()),
        ]
        return command, f"postgresql://tester:{password}@127.0.0.1:{port}/postgres"


class MariaDB(Server):
    def launch(self, port, password):
        server = program("mariadbd", "/usr/sbin")
        storage = [
            "--no-defaults",
            f"--datadir={self.data}",
            f"--tmpdir={self.folder}",
            "--innodb-log-file-size=32M",
            "--innodb-flush-method=nosync",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-doublewrite=0",
            "--innodb-file-per-table=0",
            "--debug-no-sync",
        ]
        self.run(program("mariadb-install-db"), *storage, "--skip-test-db")
        grants = self.folder / "grants.sql"
        grants.write_text(
            f"grant all on *.* to tester@'127.0.0.1' identified by '{password}' with grant option;"
        )
        if self.user:
            shutil.chown(grants, self.user)
        network = [f"--port={port}", "--bind-address=127.0.0.1", "--skip-name-resolve", "--socket=socket"]
        options = ["--max-connections=300", "--character-set-server=utf8mb4", f"--init-file={grants}"]
        return [
            server,
            *storage,
            *network,
            *options,
        ], f"mysql+pymysql://tester:{password}@127.0.0.1:{port}/mysql"


SERVERS = {"postgresql": PostgreSQL, "mariadb": MariaDB}


def variable(engine):
    """The environment variable that names a running server to use instead of a new one."""
    return f"DVKIT_TEST_{engine.upper()}"


class Servers:
    """Starts each server when it is first asked for. Processes that share `folder` share the servers."""

    def __init__(self, folder=None):
        self.folder = Path(folder or tempfile.mkdtemp(prefix="dvkit-servers-"))
        self.folder.chmod(0o711)

    def url(self, engine):
        """The URL of a user who may create databases."""
        if given := os.environ.get(variable(engine)):
            return given
        url_file = self.folder / f"{engine}.url"
        with FileLock(self.folder / f"{engine}.lock"):
            if not url_file.exists():
                url_file.write_text(SERVERS[engine](self.folder / engine).start())
            return url_file.read_text()

    def close(self):
        """Stop the servers that were started here, and delete their data."""
        for engine, server in SERVERS.items():
            server(self.folder / engine).stop()
        shutil.rmtree(self.folder, ignore_errors=True)


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    servers = Servers()
    try:
        for engine in SERVERS:
            try:
                print(f"export {variable(engine)}={servers.url(engine)}", flush=True)
            except NotInstalledError as reason:
                print(f"# no {engine}: {reason}", flush=True)
        print(f"# Ctrl-C or `kill {os.getpid()}` stops them.", flush=True)
        with suppress(KeyboardInterrupt):
            signal.pause()
    finally:
        servers.close()


if __name__ == "__main__":
    main()
