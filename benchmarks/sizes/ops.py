"""Lint, lineage, diff, checksum and mail."""

import atexit
import logging
from contextlib import ExitStack
from datetime import date

import duckdb

from benchmarks.common import DVKIT, command, python
from dvkit.reports import Report
from dvkit.reports.archive import page_path
from dvkit.runs.suite import Suite
from tests.support.listeners import mail_server

TABLE = "create table {} (id int primary key, parent int not null, units int, amount int);\n"
LOAD = """
delete from t{n};
insert into t{n} (id, parent, units, amount)
select a.id, b.parent, sum(a.units), sum(a.amount) / nullif(sum(a.units), 0)
from t{a} as a join t{b} as b on b.id = a.parent
where a.id not in (select id from t0)
group by a.id, b.parent;
"""
STAGE = """s{n} as (
  select p.id, p.parent,
         p.units + coalesce(d.units, 0) as units,
         p.amount / nullif(d.amount, 0) as amount
  from s{before} as p left join t0 as d on d.id = p.parent)"""
ORDERS = """
select i as id, date '2026-01-01' + (i % 365)::int as day, 'shop ' || i % 50 as shop, md5(i::text) as note,
       (i % 9973 / 100 + {})::decimal(12, 2) as amount from range({}) r(i)"""
IN_PYTHON = """
import dvkit as dv
source, target = dv.connect("a.duckdb")["orders"], dv.connect("b.duckdb")["orders"]
result = dv.Diff(source=source, target=target, key="id").run()
assert len(result.rows()) == result.value > 0 and result._repr_mimebundle_()
result.explore().widget.wait()
"""


def pipeline(folder, files):
    """Each file loads one table from two earlier ones."""
    (folder / "etl").mkdir(parents=True)
    for n in range(1, files + 1):
        load = LOAD.format(n=n, a=max(0, n - 1 - n % 20), b=n // 2)
        (folder / "etl" / f"{n:05}.sql").write_text(load)
    tables = "".join(TABLE.format(f"t{n}") for n in range(files + 1))
    (folder / "tables.sql").write_text(tables)
    with duckdb.connect(folder / "dw.duckdb") as database:
        database.execute(f"begin; {tables} commit")
    (folder / "dvkit.yml").write_text("connections: {dw: dw.duckdb}\netl: {dw: etl}")

    def dvkit(*arguments):
        return command(*DVKIT, *arguments, cwd=folder, exits=[0])

    return {
        "lint, command: 200 files": dvkit("lint", "tables.sql", "etl", "--offline", "--strict"),
        "lint, command: 200 files and their database": dvkit("lint", "etl", "--strict"),
        "lineage, command: 200 files": dvkit("lineage"),
        "lineage, page: 200 files": dvkit("lineage", "--html", "map.html"),
    }


def long_statement(folder, lines):
    """A chain of WITH queries, each built on the one before."""
    stages = [STAGE.format(n=n, before=n - 1) for n in range(1, lines // 5)]
    chain = ",\n".join(["with s0 as (select * from t0)", *stages])
    (folder / "long.sql").write_text(f"{TABLE.format('t0')}{chain}\nselect * from s{len(stages)}")
    script = "from dvkit.lint import review; assert not review('long.sql').findings"
    return {"lint, Python: a statement of 500 lines": python(script, cwd=folder)}


def comparisons(folder, rows):
    for name, surcharge in (("a", "0"), ("b", "(i % 100 = 0)::int")):
        with duckdb.connect(folder / f"{name}.duckdb") as database:
            database.execute(f"create table orders as {ORDERS.format(surcharge, rows)}")
    (folder / "checksum.yml").write_text(
        "connections: {a: a.duckdb, same: a.duckdb}\n"
        "checks: [{check: checksum, source: a.orders, target: same.orders}]"
    )
    (folder / "diff.yml").write_text(
        "connections: {a: a.duckdb, b: b.duckdb}\n"
        "checks: [{check: diff, source: a.orders, target: b.orders, key: id}]"
    )
    diff = ["diff", "a.duckdb#orders", "b.duckdb#orders", "--key", "id", "--out", "differences.csv"]
    return {
        "diff, command: 100,000 rows, 1% changed": command(*DVKIT, *diff, cwd=folder, exits=[1]),
        "diff, Python and widget: the same, with causes and rows": python(IN_PYTHON, cwd=folder),
        "diff, report: the same": command(*DVKIT, "report", "diff.yml", cwd=folder, exits=[1]),
        "checksum, command: 100,000 rows": command(*DVKIT, "check", "checksum.yml", cwd=folder, exits=[0]),
    }


def mail(folder, checks):
    """Every second check failed, and each owner has twenty."""
    logging.getLogger("mail.log").setLevel(logging.ERROR)
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    server = until_exit.enter_context(mail_server())
    path, day = folder / "mail.yml", date(2026, 3, 11)
    path.write_text(f"notify:\n  email: {{smtp: '{server.url}', from: a@example.com, to: b@example.com}}")
    results = [
        {"name": f"Rule {n}", "check": "rule", "table": f"t{n // 10}", "status": ("pass", "fail")[n % 2]}
        | {"message": f"{n} rows break it", "owner": [f"owner{n // 20}@example.com"]}
        for n in range(checks)
    ]
    run = {
        "suite": "mail",
        "date": day,
        "status": "fail",
        "verdict": "Half the checks failed.",
        "results": results,
    }
    suite = Suite.load(path)
    Report(suite.name, day, run=run, page=page_path(suite, day)).save("<p>A page</p>" * 20_000, "{}")
    return {"mail, command: 200 checks, 10 owners": command(*DVKIT, "send", path, "--again", exits=[0])}


def cases(folder, size):
    return {
        **pipeline(folder / "pipeline", 200 * size),
        **long_statement(folder, 500 * size),
        **comparisons(folder, 100_000 * size),
        **mail(folder, 200 * size),
    }
