"""A click in the explorer on TPC-H lineitem, against the statements that it sends, run on the bare driver.

python -m benchmarks.explorer [--scale 1] [--engine postgresql]
"""

import argparse
import time
from contextlib import closing
from dataclasses import replace

import dvkit as dv
from benchmarks.common import Timing, race, ratio, scratch_databases, tpch
from dvkit.query.scanner import Scanner

DAY = "1997-06-18"
CLICKS = {
    "a bar": lambda explorer: explorer.narrow(l_shipmode="AIR"),
    "a day": lambda explorer: explorer.go_to("1997-06-11"),
    "a heading": lambda explorer: explorer.sort_by("l_extendedprice"),
    "next page": lambda explorer: explorer.turn_to(2),
}


def checks(connection):
    lines = connection.table("lineitem", time="l_shipdate", key=["l_orderkey", "l_linenumber"])
    lines = lines.replace(dimensions=["l_shipmode", "l_shipinstruct", "l_returnflag"])
    rule = "l_shipmode <> 'AIR' or l_quantity < 50"
    return {
        "rule, all rows": dv.Rule(table=lines, expression=rule, window="all"),
        "rule, one day": dv.Rule(table=lines, expression=rule),
        "trend": dv.Trend(table=lines, measure="sum(l_extendedprice)"),
        "reconcile": dv.Reconcile(source=lines, target=lines.replace(where=rule)),
    }


def overheard(engine):
    """The list to which each statement that the engine sends is added."""
    sent, running = [], engine.running

    def heard(sql=""):
        sent.extend(filter(None, [sql]))
        return running(sql)

    engine.running = heard
    return sent


def contestants(result, click, sent, database):
    def clicked():
        explorer = replace(result, scanner=Scanner()).explore()
        widget = explorer.widget
        sent.clear()
        start = time.perf_counter()
        widget.submit(lambda: click(explorer))
        widget.wait()
        seconds, count = time.perf_counter() - start, len(sent)
        assert not any('class="dv-note"' in getattr(part, "html", "") for part in widget.children)
        explorer.back()
        assert len(sent) == count, "going back sent a query"
        return Timing(seconds)

    def bare():
        start = time.perf_counter()
        _fetch(database, sent)
        return Timing(time.perf_counter() - start)

    return {"click": clicked, "its queries": bare}


def _fetch(database, statements):
    with closing(database.connect()) as connection:
        cursor = connection.cursor()
        for sql in statements:
            cursor.execute(sql)
            cursor.fetchall()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is six million rows")
    parser.add_argument("--engine", default="duckdb", choices=["duckdb", "postgresql", "mariadb"])
    options = parser.parse_args()
    with scratch_databases() as databases:
        url = tpch(databases, options.engine, ["lineitem"], options.scale)
        connection = dv.connect(url)
        sent = overheard(connection.engine)
        for kind, check in checks(connection).items():
            result = check.run(DAY)
            for name, click in CLICKS.items():
                if result.window or name != "a day":
                    times = race(contestants(result, click, sent, databases[url]), warm_up=False)
                    if sent:
                        ratio(
                            f"{kind}: {name} ({len(sent)} sent)", times, "click", "its queries", at_most=1.5
                        )
                    else:
                        print(f"{kind}: {name} sends nothing, and takes {times['click'].seconds:.2f} seconds")
    print("Going back sent no query.")


if __name__ == "__main__":
    main()
