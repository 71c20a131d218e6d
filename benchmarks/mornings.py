"""The days' worth of rows that each morning reads from three years of sales, as PostgreSQL counts them."""

import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from benchmarks.common import DVKIT, command, scratch_databases

ROWS_A_DAY = 1000
DAYS = 3 * 365
FIRST_MORNING = date(2026, 3, 2)
LATER_MORNINGS = 7
SUITE = """
connections: {dw: '${BENCH_URL}'}
recheck: 3d
tables:
  sales: {table: dw.sales, time: day}
checks:
  - {check: trend, table: sales}
  - {check: trend, table: sales, measure: sum(amount), by: region}
  - {check: distribution, table: sales, column: category}
"""
# An index-only scan fetches no row, so its index entries count instead.
ROWS_READ = """
select (select sum(seq_tup_read) from pg_stat_user_tables)
     + (select coalesce(sum(idx_tup_read), 0) from pg_stat_user_indexes)"""
OTHER_SESSIONS = """
select count(*) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"""


def load(database, first, last):
    database.execute(
        "create table sales (day date, region text, category text, amount numeric(9, 2))",
        "select setseed(0.5)",
        f"""insert into sales
        select day, 'region ' || floor(random() * 8), 'category ' || floor(random() * 12), 10 + random() * 90
        from generate_series(date '{first}', '{last}', '1 day') day, generate_series(1, {ROWS_A_DAY})""",
        "create index on sales (day)",
        "vacuum analyze sales",
    )


def rows_read(database):
    """A session reports its counts when it ends."""
    while database.execute(OTHER_SESSIONS)[0][0]:
        time.sleep(0.1)
    return database.execute(ROWS_READ)[0][0]


def days_read(database, folder, day, *options):
    before = rows_read(database)
    env = {"BENCH_URL": database.url}
    command(*DVKIT, "check", "--date", day, *options, cwd=folder, env=env, exits=(0,))()
    return round((rows_read(database) - before) / ROWS_A_DAY)


def show(title, days, goal):
    print(f"  {title}: {days:,}; goal {goal:,}: {'met' if days <= goal else 'MISSED'}", flush=True)


def measure(database, folder):
    (folder / "dvkit.yml").write_text(SUITE)
    mornings = [FIRST_MORNING + timedelta(later) for later in range(LATER_MORNINGS + 1)]
    load(database, FIRST_MORNING - timedelta(DAYS - 1), mornings[-1])
    show("the first morning", days_read(database, folder, mornings[0]), 1300)
    later = [days_read(database, folder, day) for day in mornings[1:]]
    show(f"the most of {LATER_MORNINGS} later mornings", max(later), 40)
    print(f"  with --refresh: {days_read(database, folder, mornings[-1], '--refresh'):,}")
    print(f"  with --no-record: {days_read(database, folder, mornings[-1], '--no-record'):,}")


def main():
    print("Days' worth of rows read")
    with scratch_databases() as databases, tempfile.TemporaryDirectory() as folder:
        measure(databases[databases.on("postgresql")], Path(folder))


if __name__ == "__main__":
    main()
