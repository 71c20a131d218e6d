"""`dvkit diff` on TPC-H orders, as a whole process, against datacompy on Polars and reladiff.

python -m benchmarks.diff [--scale 10 --alone] [--cases ten,text_keys]

A case with a goal gets a warm-up and the median of --rounds; any other is run once.
"""

import argparse
import json
import sys

from benchmarks.common import DVKIT, command, load, peer, race, ratio, scratch_databases, tpch_file

MOST_MEGABYTES = 400
KEY = "o_orderkey"
DATACOMPY = """
import sys, datacompy, polars as pl
a, b = (pl.read_database_uri(f"select * from {t}", u) for u, t in zip(sys.argv[1:5:2], sys.argv[2:5:2]))
found = datacompy.PolarsCompare(a, b, join_columns=sys.argv[5])
changed = len(found.intersect_rows) - found.count_matching_rows()
print(len(found.df1_unq_rows) + len(found.df2_unq_rows) + changed)
"""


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
WITH_GOALS = ("ten", "one_percent")


def contestants(source, target, peers):
    found = {"dvkit": command(*DVKIT, "diff", "#".join(source), "#".join(target), "--key", KEY, "--json")}
    plain = [part.replace("+pymysql", "") for part in (*source, *target)]
    if "datacompy" in peers:
        python = peer("datacompy", "datacompy", "polars", "connectorx", "pyarrow") / "python"
        found["datacompy"] = command(python, "-c", DATACOMPY, *plain, KEY)
    if "reladiff" in peers:
        reladiff = peer("reladiff", "reladiff", "psycopg2-binary", "mysql-connector-python") / "reladiff"
        found["reladiff"] = command(reladiff, *plain, "-k", KEY, "-c", "%", "-j", "2", "--stats")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--cases", default=",".join(WITH_GOALS), help=f"all, or some of {', '.join(CASES)}")
    parser.add_argument("--targets", default="postgresql,mariadb")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="without the peers")
    given = parser.parse_args()
    orders = f"with orders as (from '{tpch_file('orders', given.scale)}') "
    with scratch_databases() as databases:
        tables = {}

        def table(engine, query):
            if (engine, query) not in tables:
                tables[engine, query] = url, name = databases.on(engine), "orders"
                load(databases, url, name, orders + query)
                # reladiff seeks ranges of the key.
                if not given.alone:
                    databases.execute(url, f"alter table {name} add primary key ({KEY})")
            return tables[engine, query]

        for case in CASES if given.cases == "all" else given.cases.split(","):
            query, shape = CASES[case]
            has_goal = case in WITH_GOALS
            # reladiff is a rival only where few rows differ; on the other cases it takes up to minutes.
            peers = [] if given.alone else ["datacompy", *["reladiff"] * (case == "ten")]
            for engine in given.targets.split(","):
                sides = table("postgresql", shape.format("from orders")), table(engine, shape.format(query))
                times = race(contestants(*sides, peers), given.rounds if has_goal else 1, warm_up=has_goal)
                ours, title = times["dvkit"], f"Diff, {case}, PostgreSQL to {engine}"
                found = json.loads(ours.output)
                if "datacompy" in times and int(times["datacompy"].output) != found["value"]:
                    sys.exit(f"{title}: dvkit found {found['value']}, datacompy {times['datacompy'].output}")
                verdict = "met" if ours.megabytes < MOST_MEGABYTES else "MISSED"
                print(
                    f"{title}: {found['value']:,} rows by {found['details']['strategy']} "
                    f"in {ours.seconds:.2f} s and {ours.megabytes:.0f} MB; memory goal {verdict}",
                    flush=True,
                )
                for name in peers:
                    ratio(title, times, "dvkit", name, at_most=0.5 if has_goal else None)


if __name__ == "__main__":
    main()
