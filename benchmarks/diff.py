"""One `diff` of TPC-H orders through `dvkit check`, as a whole process, against datacompy on Polars.

python -m benchmarks.diff [--scale 10 --alone] [--cases ten,text_keys]

A case with a goal gets a warm-up and the median of --rounds; any other is run once.
"""

import argparse
import json
import sys
import tempfile
from functools import cache
from pathlib import Path

import yaml

from benchmarks import rivals
from benchmarks.common import DVKIT, command, load, race, ratio, scratch_databases, tpch_file

MOST_MEGABYTES = 400
KEY = "o_orderkey"
SMALL_TABLES = 200
SMALL_ROWS = 1000


def repriced(which):
    price = f"cast(if({which}, o_totalprice + 1, o_totalprice) as decimal(15, 2))"
    return f"select * replace ({price} as o_totalprice) from orders"


TEN = f"{KEY} in (select {KEY} from orders order by hash({KEY}) limit 10)"
TEXT_KEYS = f"select * replace (md5({KEY}::text) as {KEY}) from ({{}})"
WIDE = "select *, {} from ({{}}) where {} % 5 = 0".format(
    ", ".join(f"o_custkey + {n} as n{n}, o_clerk || {n} as t{n}" for n in range(25)), KEY
)
# Each case is the target's query, and a shape that both sides take.
CASES = {
    "ten": (repriced(TEN), "{}"),
    "one_percent": (repriced(f"hash({KEY}) % 100 = 0"), "{}"),
    "text_keys": (repriced(TEN), TEXT_KEYS),
    "inserts_and_deletes": (
        f"select * replace (if(hash({KEY}) % 1000 = 0, -{KEY}, {KEY}) as {KEY}) from orders",
        "{}",
    ),
    "wide": (repriced(TEN), WIDE),
    "everywhere": (repriced("true"), "{}"),
    "shuffled": (f"{repriced(TEN)} order by hash({KEY})", "{}"),
}
# The most that dvkit may take, as a share of the rival's time.
GOALS = {"ten": 0.5, "one_percent": 0.5, "everywhere": 1, "many_tables": 3}


def dvkit_check(folder, urls, **fields):
    """Runs a suite with one diff between the connections `a` and `b`, and prints the results as JSON."""
    suite = {
        "connections": {"a": "${BENCH_SOURCE}", "b": "${BENCH_TARGET}"},
        "checks": [{"check": "diff", "causes": False, **fields}],
    }
    Path(folder, "dvkit.yml").write_text(yaml.safe_dump(suite))
    variables = dict(zip(("BENCH_SOURCE", "BENCH_TARGET"), urls, strict=True))
    return command(*DVKIT, "check", "--json", "-", cwd=folder, env=variables)


def one_table(title, urls, goal, options):
    with tempfile.TemporaryDirectory() as folder:
        contestants = {"dvkit": dvkit_check(folder, urls, source="a.orders", target="b.orders", key=KEY)}
        if not options.alone:
            contestants["datacompy"] = rivals.datacompy("orders", KEY, urls)
        times = race(contestants, options.rounds if goal else 1, warm_up=bool(goal))
    ours = times["dvkit"]
    (found,) = json.loads(ours.output)["results"]
    verdict = "met" if ours.megabytes < MOST_MEGABYTES else "MISSED"
    print(
        f"{title}: {found['value']:,} rows by {found['details']['strategy']} "
        f"in {ours.seconds:.2f} s and {ours.megabytes:.0f} MB; memory goal {verdict}",
        flush=True,
    )
    if not options.alone:
        if int(times["datacompy"].output) != found["value"]:
            sys.exit(f"{title}: dvkit found {found['value']}, datacompy {times['datacompy'].output}")
        ratio(title, times, "dvkit", "datacompy", at_most=goal)


def many_tables(databases, orders, rounds):
    """Two databases with the same small tables, each with a primary key, against a checksum by hand."""
    names = [f"t{n}" for n in range(SMALL_TABLES)]
    urls = [databases.on("postgresql"), databases.on("postgresql")]
    for url in urls:
        load(databases, url, "orders", f"{orders} from orders order by {KEY} limit {SMALL_ROWS}")
        for name in names:
            databases.execute(
                url, f"create table {name} as table orders", f"alter table {name} add primary key ({KEY})"
            )
        databases.execute(url, "drop table orders", "vacuum analyze")
    with tempfile.TemporaryDirectory() as folder:
        ours = dvkit_check(folder, urls, source="a.*", target="b.*")
        times = race({"dvkit": ours, "by hand": rivals.checksums(names, urls)}, rounds)
    statuses = [result["status"] for result in json.loads(times["dvkit"].output)["results"]]
    if not statuses.count("pass") == int(times["by hand"].output) == SMALL_TABLES:
        sys.exit("Not all of the small tables were found equal.")
    ratio(f"Diff, {SMALL_TABLES} equal tables", times, "dvkit", "by hand", at_most=GOALS["many_tables"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    every_case = [*CASES, "many_tables"]
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--cases", default=",".join(GOALS), help=f"all, or some of {', '.join(every_case)}")
    parser.add_argument("--targets", default="postgresql,mariadb")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="without datacompy")
    options = parser.parse_args()
    orders = f"with orders as (from '{tpch_file('orders', options.scale)}') "
    with scratch_databases() as databases:

        @cache
        def database(engine, query):
            url = databases.on(engine)
            load(databases, url, "orders", orders + query)
            return url

        for case in every_case if options.cases == "all" else options.cases.split(","):
            if case == "many_tables":
                many_tables(databases, orders, options.rounds)
                continue
            query, shape = CASES[case]
            source = database("postgresql", shape.format("from orders"))
            for engine in options.targets.split(","):
                urls = source, database(engine, shape.format(query))
                one_table(f"Diff, {case}, PostgreSQL to {engine}", urls, GOALS.get(case), options)


if __name__ == "__main__":
    main()
