"""Serves chDB on loopback, with as much of ClickHouse's HTTP interface as its driver needs.

    python clickhouse_http.py PORT FOLDER

The statement is the request's body, and the settings are its parameters.
chDB picks its own query ids, so the client's goes into `log_comment`, where `KILL QUERY` looks for it.
"""

import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb

PORT = int(sys.argv[1])
FOLDER = sys.argv[2]
NOT_SETTINGS = {"query_id", "session_id", "client_protocol_version", "wait_end_of_query", "query"}


def answer(sql, parameters):
    parameters["log_comment"] = parameters.get("query_id", "")
    sql = sql.replace("KILL QUERY WHERE query_id", "KILL QUERY WHERE Settings['log_comment']")
    with closing(chdb.connect(FOLDER)) as connection:
        connection.query(f"USE {parameters.pop('database', 'default')}")
        settings = [f"{name} = '{value}'" for name, value in parameters.items() if name not in NOT_SETTINGS]
        if settings:
            connection.query(f"SET {', '.join(settings)}")
        form = "Native" if sql.endswith("FORMAT Native") else "TabSeparated"
        return connection.query(sql, form).bytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        parameters = dict(parse_qsl(urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            content = answer(parameters.get("query", "") + body.decode(), parameters)
            self.send_response(200)
        except RuntimeError as error:
            content = str(error).encode()
            self.send_response(500)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


# The engine shuts down with its last connection, so one stays open.
with closing(chdb.connect(FOLDER)):
    ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
