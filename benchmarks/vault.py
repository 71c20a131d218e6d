"""A vault of hubs, links and satellites against its hand-written SQL plus dvkit's start-up.

python -m benchmarks.vault [--entities 300] [--rows 5000]
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.common import DVKIT, Timing, call, command, race, ratio, scratch_databases

ZERO = "0" * 32
REAL = f"hk not in ('{ZERO}', '{'f' * 32}')"
AUDIT = f"count(*), count(load_date), count(case when {REAL} and trim(record_source) <> '' then 1 end)"
LANES = 4


def family(n, rows):
    """The statements that make two hubs, their link and two satellites; their checks; and those by hand."""
    audit = "timestamp '2026-03-01' + i % 3 * interval '1 day' as load_date, 'crm' as record_source"
    numbers = f"generate_series(1, {rows}) g(i)"
    hubs, link = [f"hub_{n}_{side}" for side in "ab"], f"link_{n}"
    tables, checks, by_hand = {}, [], []
    for hub in hubs:
        sat = hub.replace("hub", "sat")
        tables[hub] = f"md5(i::text) as hk, 'K' || i as id, {audit} from {numbers}"
        tables[sat] = f"md5((i - (i - 1) % 3)::text) as hk, md5(i::text) as diff, {audit} from {numbers}"
        checks += [
            f"{{check: hub, table: db.{hub}, hash_key: hk, business_key: id}}",
            f"{{check: satellite, table: db.{sat}, hash_key: hk, parent: db.{hub}, hash_diff: diff}}",
        ]
        by_hand += [
            f"select {AUDIT}, count(nullif(trim(hk), '')), count(distinct hk), count(distinct id), "
            f"count(case when {REAL} and trim(id) <> '' then 1 end) from {hub}",
            f"select {AUDIT}, count(nullif(trim(hk), '')), count(diff), count(case when tie then 1 end), "
            "count(case when same then 1 end) from (select *, load_date = lag(load_date) over w as tie, "
            f"diff = lag(diff) over w as same from {sat} window w as (partition by hk order by load_date)) s",
            orphans(sat, "hk", hub),
        ]
    tables[link] = (
        f"md5('l' || i) as hk, md5(i::text) as a, md5((1 + i % 50)::text) as b, {audit} from {numbers}"
    )
    pointers = ", ".join(f"{hub[-1]}: {{to: db.{hub}, to_key: hk}}" for hub in hubs)
    checks.append(f"{{check: link, table: db.{link}, hash_key: hk, hubs: {{{pointers}}}}}")
    filled = ", ".join(f"count(nullif(trim({name}), ''))" for name in ("hk", "a", "b"))
    by_hand += [
        f"select {AUDIT}, {filled}, count(distinct hk), count(distinct (a, b)) from {link}",
        *(orphans(link, column, hub) for column, hub in zip("ab", hubs, strict=True)),
    ]
    made = [
        sql
        for name, rest in tables.items()
        for sql in (f"create table {name} as select {rest}", f"analyze {name}")
    ]
    return made, checks, by_hand


def orphans(table, column, hub):
    return f"select count(*) from {table} t where not exists (select 1 from {hub} h where h.hk = t.{column})"


def contest(engine, entities, rows):
    families = [family(n, rows) for n in range(entities // 5)]
    made, checks, by_hand = ([each for some in kind for each in some] for kind in zip(*families, strict=True))
    with scratch_databases() as databases, tempfile.TemporaryDirectory() as folder:
        url = databases.on(engine)
        databases.execute(url, *made)
        suites = {"dvkit": checks, "start-up": ["{check: row_count, table: db.link_0}"]}
        contestants = {}
        for name, some in suites.items():
            path = Path(folder, f"{name}.yml")
            path.write_text("connections:\n  db: ${URL}\nchecks:\n" + "".join(f"  - {x}\n" for x in some))
            contestants[name] = command(*DVKIT, "check", path, "--no-record", env={"URL": url}, exits=(0,))

        def run_by_hand():
            # As many statements side by side as dvkit sends.
            with ThreadPoolExecutor(LANES) as pool:
                list(pool.map(lambda n: databases.execute(url, *by_hand[n::LANES]), range(LANES)))

        times = race(contestants | {"SQL": call(run_by_hand)})
    times["SQL plus start-up"] = Timing(times["SQL"].seconds + times["start-up"].seconds)
    title = f"A vault of {len(checks)} entities of {rows:,} rows on {engine}"
    ratio(title, times, "dvkit", "SQL plus start-up", at_most=1.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=300)
    parser.add_argument("--rows", type=int, default=5000)
    options = parser.parse_args()
    for engine in ("postgresql", "duckdb"):
        contest(engine, options.entities, options.rows)


if __name__ == "__main__":
    main()
