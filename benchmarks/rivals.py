"""The same work as dvkit's, written again for its rivals: Soda Core, datacompy and SQL by hand.

Each check of a suite gets its position as its name, and each contestant reports which positions fail.
"""

import json
import re
import sys
from datetime import date
from importlib.metadata import version

import sqlalchemy as sa
import yaml

from benchmarks.common import command, peer, python, work_folder

SODA = ("soda-core-postgres==3.5.6", "soda-core-duckdb==3.5.6", "setuptools")
JOINED = """ || '|' collate "C" || """
BY_HAND = """
import json, sys
from concurrent.futures import ThreadPoolExecutor

def failing(url, statements):
    if url.startswith("duckdb"):
        import duckdb
        database = duckdb.connect(url.removeprefix("duckdb:///"), read_only=True)
        connect = database.cursor
    else:
        import psycopg
        connect = lambda: psycopg.connect(url, options="-c jit=off", autocommit=True)

    def lane(some):
        with connect() as connection:
            rows = [zip(numbers, connection.execute(sql).fetchone()) for sql, numbers in some]
        return [number for row in rows for number, bad in row if bad]

    first = max(1, len(statements) // 2 if len(statements) > 9 else 1)
    with ThreadPoolExecutor(2) as pool:
        return sorted(n for found in pool.map(lane, [statements[:first], statements[first:]]) for n in found)

if __name__ == "__main__":
    print(json.dumps(failing(sys.argv[1], json.load(open(sys.argv[2])))))
"""
# Both sides are fetched at once, and decimals become floats, which datacompy compares far faster.
DATACOMPY = """
import sys
from concurrent.futures import ThreadPoolExecutor
import connectorx, datacompy, polars as pl

table, key, *urls = sys.argv[1:]

def fetch(url):
    rows = connectorx.read_sql(url, f"select * from {table}", return_type="arrow")
    return pl.from_arrow(rows).cast({pl.Decimal: pl.Float64})

with ThreadPoolExecutor(2) as pool:
    found = datacompy.PolarsCompare(*pool.map(fetch, urls), join_columns=key)
changed = len(found.intersect_rows) - found.count_matching_rows()
print(len(found.df1_unq_rows) + len(found.df2_unq_rows) + changed)
"""
CHECKSUMS = """
import sys
from concurrent.futures import ThreadPoolExecutor
import psycopg

def checksums(url):
    select = "select count(*), sum(hashtextextended(t::text, 0)) from {} t"
    with psycopg.connect(url, autocommit=True) as connection:
        return [connection.execute(select.format(name)).fetchone() for name in sys.argv[3:]]

with ThreadPoolExecutor(2) as pool:
    print(sum(source == target for source, target in zip(*pool.map(checksums, sys.argv[1:3]))))
"""


def checksums(tables, urls):
    """Prints how many of the tables are equal in two PostgreSQL databases, which are asked at once."""
    return python(CHECKSUMS, *urls, *tables)


def datacompy(table, key, urls):
    """Prints how many rows of the table differ between two databases."""
    program = peer("datacompy", "datacompy", "polars", "connectorx", "pyarrow") / "python"
    return command(program, "-c", DATACOMPY, table, key, *(url.replace("+pymysql", "") for url in urls))


def single_checks(suite):
    """The suite's checks, one for each column, with their stored tables' names."""
    for check in suite["checks"]:
        declared = suite.get("tables", {}).get(check["table"], {"table": check["table"]})
        columns = check.get("column")
        for column in columns if isinstance(columns, list) else [columns]:
            yield check | {
                "table": declared["table"].split(".")[1],
                "column": column,
                "time": declared.get("time"),
            }


def literal(value):
    return f"date '{value}'" if isinstance(value, date) else repr(value)


def keys(check):
    return ", ".join(check["key"]) if isinstance(check["key"], list) else check["key"]


def by_hand(suite, url, folder):
    """The contestant that sends `statements_by_hand` through the bare driver, and those statements."""
    statements = statements_by_hand(suite, url)
    (folder / "by_hand.py").write_text(BY_HAND)
    (folder / "by_hand.json").write_text(json.dumps(statements))
    return command(sys.executable, "by_hand.py", url, "by_hand.json", cwd=folder), statements


def statements_by_hand(suite, url):
    """One fused scan, and a statement for each regex, key and reference. It gives verdicts only."""
    fused, single = {}, []
    for number, check in enumerate(single_checks(suite)):
        table, column, kind = check["table"], check["column"], check["check"]
        only = f" filter (where {check['where']})" if "where" in check else ""
        if kind == "pattern":
            regex = f"'^(?:{check['regex']})$'"
            distinct = f"(select distinct {column} from {table} offset 0) d"
            single.append((f"select bool_or(not {column} ~ {regex}) from {distinct}", [number]))
        elif kind == "unique":
            surplus = f"count(*) > count(distinct {keys(check)})"
            if "," in keys(check):
                joined = keys(check) if url.startswith("duckdb") else keys(check).replace(", ", JOINED)
                surplus = f"count(*) > count(distinct ({joined}))"
            single.append((f"select {surplus} from {table}", [number]))
        elif kind == "references":
            parent = (
                f"select 1 from {check['to'].split('.')[1]} p where p.{check['to_key']} = c.{check['key']}"
            )
            single.append((f"select count(*) > 0 from {table} c where not exists ({parent})", [number]))
        else:
            fused.setdefault(table, {})[number] = _verdict(check, only)
    return [(f"select {', '.join(v.values())} from {table}", list(v)) for table, v in fused.items()] + single


def _verdict(check, only):
    column = check["column"]
    match check["check"]:
        case "row_count":
            return f"count(*) not between {check['min']} and {check.get('max', 2**62)}"
        case "not_null":
            return f"count({column}){only} < count(*){only}"
        case "range":
            low, high = literal(check["min"]), literal(check["max"])
            return f"min({column}){only} < {low} or max({column}){only} > {high}"
        case "accepted_values":
            return f"bool_or({column} not in ({', '.join(map(literal, check['values']))})){only}"
        case "rule":
            return f"bool_or(({check['expression']}) is not true)"
        case "metric":
            return f"{check['measure']} < {check['min']}"
        case "freshness":
            return f"max({check['time']}) < current_date - 1"


def soda(suite, url, folder):
    sections = {}
    for number, check in enumerate(single_checks(suite)):
        line, settings = _soda_check(check, number)
        settings |= {"name": f"check {number}"} | ({"filter": check["where"]} if "where" in check else {})
        sections.setdefault(f"checks for {check['table']}", []).append({line: settings})
    address = sa.make_url(url)
    source = {"type": "duckdb", "path": address.database, "read_only": True}
    if not url.startswith("duckdb"):
        source = {"type": "postgres", "schema": "public", **address.translate_connect_args()}
    (folder / "soda.yml").write_text(yaml.safe_dump({"data_source db": source}))
    (folder / "soda_checks.yml").write_text(yaml.safe_dump(sections))
    # Soda pins an old DuckDB, which is slower and cannot open the same file.
    same_duckdb = work_folder("peers") / f"duckdb-{version('duckdb')}.txt"
    same_duckdb.write_text(f"duckdb=={version('duckdb')}")
    scan = [
        peer("soda", *SODA, f"--override={same_duckdb}") / "soda",
        "scan",
        "-d",
        "db",
        "-c",
        "soda.yml",
        "soda_checks.yml",
    ]
    return command(*scan, cwd=folder, exits=(0, 2))


def _soda_check(check, number):
    column, invalid = check["column"], f"invalid_count({check['column']}) = 0"
    match check["check"]:
        case "row_count":
            return f"row_count between {check['min']} and {check.get('max', 10**12)}", {}
        case "not_null":
            return f"missing_count({column}) = 0", {}
        case "unique":
            return f"duplicate_count({keys(check)}) = 0", {}
        case "accepted_values":
            return invalid, {"valid values": list(check["values"])}
        case "pattern":
            return invalid, {"valid regex": f"^(?:{check['regex']})$"}
        case "range" | "rule":
            return _soda_range_or_rule(check, number)
        case "metric":
            return f"{check['measure']} >= {check['min']}", {}
        case "references":
            return (
                f"values in ({check['key']}) must exist in {check['to'].split('.')[1]} ({check['to_key']})",
                {},
            )
        case "freshness":
            return f"freshness({check['time']}) < 1d", {}


def _soda_range_or_rule(check, number):
    """Soda has a check of its own only for a range of numbers."""
    column = check["column"]
    if check["check"] == "range" and not isinstance(check["min"], date):
        return f"invalid_count({column}) = 0", {"valid min": check["min"], "valid max": check["max"]}
    holds = check.get("expression") or f"{column} between {literal(check['min'])} and {literal(check['max'])}"
    only = f" and {check.pop('where')}" if "where" in check else ""
    return f"bad{number} = 0", {f"bad{number} expression": f"count(case when not ({holds}){only} then 1 end)"}


def soda_failures(output):
    return sorted(map(int, re.findall(r"check (\d+) \[FAILED\]", output)))
