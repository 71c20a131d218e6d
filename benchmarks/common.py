"""What the benchmarks share: fair timing, ratios against goals, TPC-H data and the peers' environments.

with scratch_databases() as databases:
    env = {"BENCH_URL": tpch(databases, "postgresql", ["orders"], scale=1)}
    times = race({"dvkit": command(*DVKIT, "check", env=env), "by hand": command(...)})
ratio("Forty checks", times, "dvkit", "by hand", at_most=1.5)
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.databases import Databases
from tests.support.servers import Servers

WORK = Path(__file__).with_name(".work")
DVKIT = (sys.executable, "-m", "dvkit")
NO_TELEMETRY = {"SODA_CORE_TELEMETRY_ENABLED": "false", "GX_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}

# A process's peak memory starts at its parent's, so a tiny interpreter stands in between.
STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - start, megabytes, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float = 0
    output: str = ""


def work_folder(name):
    """A folder that outlives the run, for data and environments that are slow to make."""
    folder = WORK / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def command(*arguments, cwd=None, env=None, exits=(0, 1)):
    """A contestant that runs a whole process. Any exit status but `exits`, or a crash, stops the race."""

    def run():
        with tempfile.NamedTemporaryFile("r") as figures:
            done = subprocess.run(
                [sys.executable, "-I", "-S", "-c", STOPWATCH, figures.name, *map(str, arguments)],
                cwd=cwd,
                env=environment() | (env or {}),
                capture_output=True,
                text=True,
            )
            if done.returncode not in exits or "Traceback (most recent" in done.stderr:
                raise RuntimeError(f"{arguments} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
            return Timing(*map(float, figures.read().split()), done.stdout)

    return run


def python(script, *arguments, **settings):
    """A contestant that runs a script in a process of its own."""
    return command(sys.executable, "-c", script, *arguments, exits=(0,), **settings)


def call(function, *arguments):
    """A contestant that is a function in this process."""

    def run():
        start = time.perf_counter()
        function(*arguments)
        return Timing(time.perf_counter() - start)

    return run


def environment():
    """Every contestant gets cached bytecode, and a home in which Soda reports no usage."""
    (work_folder("home/.soda") / "config.yml").write_text("send_anonymous_usage_stats: false\n")
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return inherited | NO_TELEMETRY | {"HOME": str(WORK / "home")}


def race(contestants, rounds=3, warm_up=True):
    """Each contestant's median. They take turns, so that a busy moment hits all alike."""
    runs = [{name: run() for name, run in contestants.items()} for _ in range(warm_up + rounds)][warm_up:]
    return {
        name: Timing(
            statistics.median(run[name].seconds for run in runs),
            statistics.median(run[name].megabytes for run in runs),
            runs[-1][name].output,
        )
        for name in contestants
    }


def ratio(title, timings, ours, theirs, *, at_most=None, of="seconds"):
    """Print our `seconds` or `megabytes` divided by theirs, against the goal. Twice as fast is 0.5."""
    mine, other = getattr(timings[ours], of), getattr(timings[theirs], of)
    goal = f"; goal {at_most:.3g}: {'met' if mine <= at_most * other else 'MISSED'}" if at_most else ""
    print(f"{title}: {ours} {mine:.2f} / {theirs} {other:.2f} {of} = {mine / other:.2f}{goal}", flush=True)
    return mine / other


def peer(name, *requirements):
    """The bin folder of a virtual environment that holds only these requirements."""
    folder = work_folder("peers") / name
    installed = folder / "requirements.txt"
    wanted = "\n".join(requirements)
    if not installed.exists() or installed.read_text() != wanted:
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "-p", folder, *requirements], check=True)
        installed.write_text(wanted)
    return folder / "bin"


@contextmanager
def scratch_databases():
    """The tests' database factory; its servers start on first use and all is gone at the end."""
    with (
        tempfile.TemporaryDirectory(dir=work_folder("scratch")) as folder,
        closing(Servers()) as servers,
        closing(Databases(Path(folder), servers)) as databases,
    ):
        yield databases


def tpch_file(table, scale=1):
    """A TPC-H table as a Parquet file."""
    path = work_folder(f"tpch-{scale:g}") / f"{table}.parquet"
    if not path.exists():
        generator = peer("tpchgen", "tpchgen-cli") / "tpchgen-cli"
        subprocess.run(
            [generator, "parquet", "-q", "-s", str(scale), "-T", table, "-o", path.parent], check=True
        )
    return path


def tpch(databases, engine, tables, scale=1):
    """The URL of a new database that holds these TPC-H tables, without indexes."""
    url = databases.on(engine)
    for table in tables:
        load(databases, url, table, f"select * from '{tpch_file(table, scale)}'")
    return url


def load(databases, url, table, query):
    """Bulk-load the rows of a DuckDB query into a new table of a DuckDB, PostgreSQL or MariaDB database."""
    import duckdb

    database = databases[url]
    if url.startswith("duckdb"):
        database.execute(f"create table {table} as {query}")
        return
    rows = duckdb.sql(query)
    portable = {"varchar": "text", "double": "float"}
    kinds = [portable.get(kind, kind) for kind in map(str.lower, map(str, rows.types))]
    database.create({table: {"columns": dict(zip(rows.columns, kinds, strict=True))}})
    with tempfile.NamedTemporaryFile(dir=work_folder("scratch")) as file:
        rows.write_csv(file.name, header=False, na_rep="NULL", use_tmp_file=False)
        if url.startswith("postgresql"):
            statement = f"copy {table} from stdin (format csv, null 'NULL')"
            with database.connect() as connection, connection.cursor().copy(statement) as copy:
                while block := file.read(2**20):
                    copy.write(block)
            database.execute(f"vacuum analyze {table}")
        else:
            csv = """fields terminated by ',' optionally enclosed by '"' escaped by ''"""
            database.execute(
                f"load data local infile '{file.name}' into table {table} {csv}", f"analyze table {table}"
            )
