"""Serves ZetaSQL on loopback, with as much of BigQuery's REST interface as its driver needs.

    python bigquery_http.py PORT FOLDER

ZetaSQL analyses and evaluates every query. DuckDB only stores the tables: a project is the file
`FOLDER/PROJECT.duckdb`, and a dataset is one of its schemas. Two rules of the service are imitated, roughly:
a query is billed 8 bytes for each cell of the tables that it names, and a table whose comment is a column's
name requires a filter on that column.
"""

import json
import re
import sys
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock
from urllib.parse import unquote, urlsplit

import duckdb
import sqlglot
from sqlglot import exp

from tests.support import zeta

BYTES_IN_A_CELL = 8
TABLES = """
select schema_name, table_name, null, comment from duckdb_tables()
union all select schema_name, view_name, sql, null from duckdb_views() where not internal
"""


class RefusedError(Exception):
    def __init__(self, message, reason="invalidQuery", code=400):
        self.body = {"code": code, "message": message, "errors": [{"reason": reason, "message": message}]}


@dataclass(eq=False)
class Table:
    path: tuple
    view: str | None
    partitioned_by: str | None
    fields: list
    rows: list

    def resource(self):
        return {
            "tableReference": dict(zip(["projectId", "datasetId", "tableId"], self.path, strict=True)),
            "type": "VIEW" if self.view else "TABLE",
            "schema": {"fields": self.fields},
            **({"view": {"query": self.view}} if self.view else {}),
        }


def tables_of(project):
    path = FOLDER / f"{project}.duckdb"
    if not path.exists():
        raise RefusedError(f"Not found: Project {project}", "notFound", 404)
    return read_tables(path, path.stat().st_mtime_ns)


@lru_cache(4)
def read_tables(path, version):
    tables = []
    with closing(duckdb.connect(path, read_only=True)) as connection:
        connection.execute("set timezone = 'UTC'")
        for schema, name, view, comment in connection.execute(TABLES).fetchall():
            quoted = ".".join('"' + part.replace('"', '""') + '"' for part in (schema, name))
            data = connection.execute(f"select * from {quoted}").to_arrow_table()
            required = {c[0] for c in connection.execute(f"describe {quoted}").fetchall() if c[2] == "NO"}
            fields = [zeta.field_of(each.name, each.type, each.name in required) for each in data.schema]
            rows = list(zip(*(column.to_pylist() for column in data.columns), strict=True))
            query = view and sqlglot.parse_one(view, "duckdb").expression.sql("bigquery")
            tables.append(Table((path.stem, schema, name), query, comment, fields, rows))
    return tables


def flattened(sql, project, dataset):
    """The query and its tables by name. The evaluator has rows only for names of one part."""
    named = {}
    projects = {project} | {path.stem for path in FOLDER.glob("*.duckdb") if path.stem in sql}
    for table in (table for each in projects for table in tables_of(each)):
        parts = [f"`?{re.escape(part)}`?" for part in table.path]
        optional = "?" if table.path[0] == project else ""
        pattern = rf"(?<![\w.`])(?:{parts[0]}\.){optional}{parts[1]}\.{parts[2]}(?!\w)"
        is_default = table.path[:2] == (project, dataset)
        name = table.path[2] if is_default else "/".join(table.path)
        sql, mentions = re.subn(pattern, lambda _, name=name: f"`{name}`", sql)
        if mentions or is_default:
            named[name] = table
    return sql, named


def require_partition_filters(sql, tables):
    """Some SELECT around each mention of such a table must filter on its column, or want no rows."""
    if not any(table.partitioned_by for table in tables.values()) or sql.endswith("LIMIT 0"):
        return
    for mention in sqlglot.parse_one(sql, "bigquery").find_all(exp.Table):
        column = mention.name in tables and tables[mention.name].partitioned_by
        select = mention.parent_select
        while column and select and not filters_on(select, column):
            select = select.parent_select
        if column and not select:
            raise RefusedError(
                f"Cannot query over table '{mention.name}' without a filter over column(s) '{column}' "
                "that can be used for partition elimination"
            )


def filters_on(select, name):
    where = select.args.get("where")
    columns = where.find_all(exp.Column) if where else []
    return any(column.name == name and column.parent_select is select for column in columns)


def query(project, request):
    default = request.get("defaultDataset", {})
    sql, tables = flattened(request["query"], default.get("projectId", project), default.get("datasetId"))
    require_partition_filters(sql, tables)
    limit = int(request.get("maximumBytesBilled", 0))
    cells = sum(len(table.rows) * len(table.fields) for name, table in tables.items() if f"`{name}`" in sql)
    if limit and cells * BYTES_IN_A_CELL > limit and not sql.endswith("LIMIT 0"):
        raise RefusedError(f"Query exceeded limit for bytes billed: {limit}.", "bytesBilledLimitExceeded")
    try:
        fields, rows = EVALUATOR.run(sql, tables)
    except zeta.ServerError as error:
        raise RefusedError(error.message) from None
    return {"jobComplete": True, "schema": {"fields": fields}, "rows": rows, "totalRows": str(len(rows))}


def answer(path, body):
    match [unquote(part) for part in path.split("/")[4:]]:
        case [project, "queries"]:
            return query(project, json.loads(body))
        case [project, "datasets"]:
            names = sorted({table.path[1] for table in tables_of(project)})
            return {"datasets": [{"datasetReference": {"projectId": project, "datasetId": n}} for n in names]}
        case [project, "datasets", dataset, "tables"]:
            return {"tables": [table.resource() for table in tables_of(project) if table.path[1] == dataset]}
        case [project, "datasets", dataset, "tables", name]:
            for table in tables_of(project):
                if table.path[1:] == (dataset, name):
                    return table.resource()
    raise RefusedError(f"Not found: {path}", "notFound", 404)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    one_at_a_time = Lock()

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.one_at_a_time:
            try:
                reply = answer(urlsplit(self.path).path, body)
            except RefusedError as error:
                reply = {"error": error.body}
            except Exception as error:  # The driver would retry a dropped connection for minutes.
                reply = {"error": RefusedError(f"The test server failed: {error!r}").body}
        content = json.dumps(reply).encode()
        self.send_response(reply["error"]["code"] if "error" in reply else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = respond  # noqa: N815

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    FOLDER = Path(sys.argv[2])
    EVALUATOR = zeta.Evaluator()
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
