"""A pytest plugin that runs MariaDB's tests on a MySQL server instead, and no others.

    MYSQL_HOME=/path/to/mysql python -m pytest -p tests.support.mysql

The two share one engine module, so the tests keep `mariadb` in their names. `MYSQL_HOME` holds
`bin/mysqld`. `DVKIT_TEST_MYSQL` names a running server instead.
"""

import getpass
import os
import re
import subprocess
from pathlib import Path

from tests.support import databases, extra, servers

GAPS = {
    "*a UUID equals its text in capitals-mariadb-*": "MySQL has no UUID type.",
    "test_all_checks_agree?uuid-mariadb-*": "MySQL has no UUID type.",
}
NO_MD5 = "From 9.6 on MySQL has no MD5, so dvkit refuses the hash strategy."
GAPS_WITHOUT_MD5 = {
    "test_all_strategies_agree_with_python?duckdb-mariadb?": NO_MD5,
    "test_all_strategies_agree_with_python?postgresql-mariadb?": NO_MD5,
    "test_all_strategies_agree_with_python?mariadb-mariadb?": NO_MD5,
    "test_own_hashes_see_signs_halves_and_swaps*": NO_MD5,
}


def mysqld():
    if "MYSQL_HOME" not in os.environ:
        raise RuntimeError("Set MYSQL_HOME to the folder that holds bin/mysqld.")
    return Path(os.environ["MYSQL_HOME"], "bin/mysqld").resolve()


def lacks_md5():
    if "DVKIT_TEST_MYSQL" in os.environ:
        return False
    said = subprocess.check_output([mysqld(), "--version"], text=True)
    major, minor = re.search(r"Ver (\d+)\.(\d+)", said).groups()
    return (int(major), int(minor)) >= (9, 6)


class Server(servers.Server):
    def launch(self, port, password):
        server = mysqld()
        # It stays with this user, even root, since another may not be able to read MYSQL_HOME.
        self.user = None
        storage = [
            "--no-defaults",
            f"--user={getpass.getuser()}",
            f"--datadir={self.data}",
            f"--tmpdir={self.folder}",
            "--skip-log-bin",
            "--performance-schema=OFF",
            "--innodb-flush-method=nosync",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-doublewrite=OFF",
            "--innodb-file-per-table=OFF",
        ]
        self.run(server, *storage, "--initialize-insecure")
        grants = self.folder / "grants.sql"
        grants.write_text(
            f"create user tester@'127.0.0.1' identified by '{password}';\n"
            "grant all on *.* to tester@'127.0.0.1' with grant option;\n"
        )
        network = [f"--port={port}", "--bind-address=127.0.0.1", "--socket=socket", "--mysqlx=OFF"]
        options = ["--skip-name-resolve", "--max-connections=300", "--local-infile", f"--init-file={grants}"]
        url = f"mysql+pymysql://tester:{password}@127.0.0.1:{port}/mysql"
        return [server, *storage, *network, *options], url


class MySQL(databases.MariaDB):
    engine = "mysql"
    drop_sql = "drop database {}"

    def connect_to(self, url):
        connection = super().connect_to(url)
        # A connection that was left in a transaction should fail the test, not hang it.
        # And as in MariaDB, a table may hold the date 0000-00-00.
        connection.query("set lock_wait_timeout = 10, sql_mode = 'STRICT_TRANS_TABLES'")
        return connection


databases.ENGINES["mariadb"] = MySQL
servers.SERVERS["mysql"] = Server


def pytest_collection_modifyitems(config, items):
    extra.keep_tests_of("mariadb", config, items, GAPS | GAPS_WITHOUT_MD5 if lacks_md5() else GAPS)
