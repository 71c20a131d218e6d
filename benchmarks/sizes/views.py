"""Trends, distributions, causes, reports, the explorer and the status page."""

from datetime import UTC, date, datetime, timedelta

import duckdb
import yaml

import dvkit as dv
from benchmarks.common import DVKIT, command, python
from dvkit.runs.history.saving import save

DAY = date(2026, 3, 11)
DAYS, ROWS_A_DAY, SHOPS, CHECKS = 200, 2000, 100, 200
TABLES = {name: {"table": f"db.{name}", "time": "day", "key": "id"} for name in ("orders", "sales")}
FAULTS = {
    "reconcile": {"source": "orders", "target": "sales", "measures": ["count(*)", "sum(amount)"]},
    "trend": {"table": "sales", "measure": "sum(amount)"},
    "distribution": {"table": "sales", "column": "category"},
    "unknown_ratio": {"table": "sales", "column": "place"},
}
RUN = f"import dvkit as dv; run = dv.Suite.load('{{}}.yml').run('{DAY}'); "
CLICKS = "x = run[0].explore(); x.widget; x.narrow(channel='channel 1').turn_to(2).back().go_to('2026-03-10')"
ON_A_FRAME = """
import dvkit as dv, numpy as np, pandas as pd
chance, size = np.random.default_rng(0), {size}
"""
BACKTEST = (
    "dv.backtest(pd.Series(chance.poisson(900, 730 * size), pd.date_range('2000', periods=730 * size)))"
)
EXPLAIN = """
cells = pd.DataFrame(chance.integers(0, 12, (20_000 * size, 6)), columns=list('abcdef')).assign(expected=9)
assert dv.explain(cells.assign(actual=chance.poisson(np.where(cells.a == 1, 4, 9))))
"""


def _shop(folder, size):
    """On the last day one channel is lost, one category is renamed and one payment has no place."""
    kinds = {"channel": 3, "payment": 4, "product": 40, "shop": SHOPS * size}
    labels = ", ".join(f"'{name} ' || hash('{name}' || id) % {n} AS {name}" for name, n in kinds.items())
    with duckdb.connect(folder / "db.duckdb") as database:
        database.execute(f"""
            CREATE TABLE orders AS SELECT id, DATE '{DAY}' - (id // {ROWS_A_DAY * size})::INT AS day,
                {labels}, (hash(id) % 9000 / 100)::DECIMAL(9, 2) AS amount
            FROM range({DAYS * ROWS_A_DAY * size}) t(id);
            CREATE TABLE sales AS SELECT *, if(day = '{DAY}' AND payment = 'payment 2', -1, 1) AS place,
                'category ' || greatest(right(product, 1)::INT % 4, (day = '{DAY}')::INT) AS category
            FROM orders WHERE day < '{DAY}' OR channel <> 'channel 1'""")


def _suite(folder, name, checks):
    suite = {"name": name, "connections": {"db": "db.duckdb"}, "tables": TABLES, "checks": checks}
    (folder / f"{name}.yml").write_text(yaml.safe_dump(suite))


def _recorded(folder, checks):
    """Five weeks of history, in which one check in ten has a figure that varies."""
    _suite(folder, "recorded", [{"check": "row_count", "table": "sales"}])
    store = dv.Suite.load(folder / "recorded.yml").past().store
    for back in range(35):
        figures = (0 if n % 10 else hash((n, back)) % 10_000 for n in range(checks))
        results = [
            dv.Result("pass", f"Check {n} found {value}", value, name=f"check {n}", kind="rule", key=str(n))
            for n, value in enumerate(figures)
        ]
        save(store, dv.Run("recorded", DAY - timedelta(back), results, datetime.now(UTC)), whole=True)


def cases(folder, size):
    _shop(folder, size)
    _recorded(folder, CHECKS * size)
    checks = {kind: {"check": kind, **fields} for kind, fields in FAULTS.items()}
    checks["groups"] = checks["trend"] | {"by": "shop"}
    checks["whole"] = checks["reconcile"] | {"window": "all"}
    for name, check in checks.items():
        _suite(folder, name, [check])
    _suite(folder, "faults", [checks[kind] for kind in FAULTS])
    rules = [
        {"check": "range", "table": "sales", "column": "amount", "max": 85 + n / size}
        for n in range(100 * size)
    ]
    _suite(folder, "rules", [rule | {"name": f"rule {n}"} for n, rule in enumerate(rules)])

    def dvkit(name, suite):
        return command(*DVKIT, name, f"{suite}.yml", "--date", DAY, cwd=folder)

    rows, frame = f"{DAYS} days of {ROWS_A_DAY:,} rows", ON_A_FRAME.format(size=size)
    return {
        f"trend with causes, command: {rows}": dvkit("check", "trend"),
        f"trend by group, command: {SHOPS} groups": dvkit("check", "groups"),
        f"distribution with causes, command: {rows}": dvkit("check", "distribution"),
        f"four failures with causes and charts, report: {rows}": dvkit("report", "faults"),
        "many checks, report: 100 rules, of which 5 fail": dvkit("report", "rules"),
        f"a reconciliation's rows, Python: {DAYS * ROWS_A_DAY:,} keys": python(
            RUN.format("whole") + "run[0].rows()", cwd=folder
        ),
        f"reconciliation, widget: {rows}": python(RUN.format("reconcile") + CLICKS, cwd=folder),
        f"trend by group, widget: {SHOPS} groups": python(RUN.format("groups") + CLICKS, cwd=folder),
        "backtest, Python: 730 days": python(frame + BACKTEST, cwd=folder),
        "explain, Python: 20,000 cells": python(frame + EXPLAIN, cwd=folder),
        f"status page, command: {CHECKS} checks": command(*DVKIT, "status", "recorded.yml", cwd=folder),
    }
