"""What history costs a run, and what a backfill saves.

python -m benchmarks.history [--checks N] [--days N]
"""

import argparse
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import duckdb

import dvkit as dv
from benchmarks.common import DVKIT, call, command, race, ratio, work_folder
from dvkit.runs.backfill import backfill

DAY = date(2026, 3, 11)
COLUMNS = 20
BACKFILLED_DAYS = 30


def build(folder, checks):
    """One check in fifty always fails. A second suite adds a trend whose past is in history."""
    columns = ", ".join(f"hash(range, {n}) % 1000 as c{n}" for n in range(COLUMNS))
    with duckdb.connect(folder / "dw.duckdb") as db:
        day = f"date '{DAY}' - (hash(range) % 60)::int as day"
        db.execute(f"create table facts as select {day}, {columns} from range(1000000)")
        db.execute("create table dimension as from facts limit 1000")
    lines = [
        f"name: n{n}, check: range, table: facts, column: c{n % COLUMNS}, max: {1000 + n if n % 50 else 990}"
        for n in range(checks)
    ]
    trend = "name: trend, check: trend, table: dw.dimension"
    for name, listed in {"dvkit.yml": lines, "trend.yml": [trend, *lines]}.items():
        (folder / name).write_text(
            "name: dw\nhistory: ${HISTORY}\ncauses: false\nconnections: {dw: dw.duckdb}\n"
            "tables: {facts: {table: dw.facts, time: day}}\nchecks:\n"
            + "".join(f"  - {{{line}}}\n" for line in listed)
        )


def age(path, days):
    """Copy the one recorded run to each of so many days before."""
    with closing(sqlite3.connect(path)) as db, db:
        (index,) = db.execute(
            "select sql from sqlite_master where name = 'dvkit_results_by_check'"
        ).fetchone()
        db.execute("drop index dvkit_results_by_check")
        for table in ("dvkit_runs", "dvkit_results", "dvkit_memos"):
            shifted = {"date": "date(date, -:back || ' days')", "number": "number - :back"}
            columns = (shifted.get(row[1], row[1]) for row in db.execute(f"pragma table_info({table})"))
            db.executemany(
                f"insert into {table} select {', '.join(columns)} from {table} where date = '{DAY}'",
                [{"back": back} for back in range(days, 0, -1)],
            )
        db.execute(index)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--checks", type=int, default=1000)
    parser.add_argument("--days", type=int, default=3 * 365)
    size = parser.parse_args()
    shutil.rmtree(work_folder("history"))
    folder = work_folder("history")
    build(folder, size.checks)

    def check(history, *options):
        return command(*DVKIT, "check", "--date", DAY, *options, cwd=folder, env={"HISTORY": history})

    def first_run(*options):
        (folder / "new.db").unlink(missing_ok=True)
        return check("new.db", *options)()

    check("old.db", "trend.yml")()
    age(folder / "old.db", size.days)
    contestants = {
        "long history": check("old.db"),
        "none": first_run,
        "not recorded": check("no.db", "--no-record"),
    }
    times = race(contestants, rounds=5)
    ratio(f"{size.checks:,} checks, {size.days:,} days", times, "long history", "none", at_most=1.1)
    ratio("The cost of recording", times, "none", "not recorded")
    # Without a past the trend is skipped, so this also counts the forecast.
    times = race({"long history": check("old.db", "trend.yml"), "none": lambda: first_run("trend.yml")})
    ratio("With a trend of a table without a time", times, "long history", "none")

    facts = dv.connect(folder / "dw.duckdb").table("facts", time="day")
    checks = [dv.Range(table=facts, column=f"c{n}", max=1000) for n in range(COLUMNS)]
    suite = dv.Suite(checks=checks, history=str(folder / "backfill.db"))
    days = [DAY - timedelta(back) for back in reversed(range(BACKFILLED_DAYS))]
    times = race(
        {
            "backfill": call(lambda: list(backfill(suite, days[0], days[-1]))),
            "a run a day": call(lambda: [suite.run(day, record=True) for day in days]),
        }
    )
    ratio(f"{BACKFILLED_DAYS} days", times, "backfill", "a run a day")


if __name__ == "__main__":
    main()
