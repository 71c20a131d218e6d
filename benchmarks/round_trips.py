"""The round trips that a run waits for in sequence: `python -m benchmarks.round_trips [-v]`.

A proxy on loopback delays the link to PostgreSQL by 50 ms. It gives each reply a depth: one more than the
deepest reply that had reached the client when the request left it. The greatest depth is the length of the
longest chain of waits, whatever ran beside it. Opening a connection counts as a round trip too.
"""

import asyncio
import re
import sys
import tempfile
from pathlib import Path
from threading import Thread

import sqlalchemy as sa
import yaml

from benchmarks.common import DVKIT, command, scratch_databases
from benchmarks.many_tables import CHECKS, ROWS

LATENCY_SECONDS = 0.05
GOAL_OF_RUN = 8
GOAL_OF_HISTORY = 18


class SlowLink:
    """A proxy in front of one server, which counts the depth of the replies."""

    def __init__(self, url, verbose):
        self.depth = 0
        self._server = sa.make_url(url)
        self._verbose = verbose
        loop = asyncio.new_event_loop()
        listener = loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self._port = listener.sockets[0].getsockname()[1]
        Thread(target=loop.run_forever, daemon=True).start()

    def url(self, direct):
        return sa.make_url(direct).set(host="127.0.0.1", port=self._port).render_as_string(False)

    async def _serve(self, from_client, to_client):
        # A list, so that both directions see the depth of this connection's last request.
        asked_at = [self.depth + 1]
        await asyncio.sleep(LATENCY_SECONDS)
        from_server, to_server = await asyncio.open_connection(self._server.host, self._server.port)

        async def requests():
            while data := await from_client.read(2**16):
                asked_at[0] = max(asked_at[0], self.depth)
                if self._verbose:
                    print(asked_at[0] + 1, re.sub(rb"SET [^;]*; |[^ -~]+", b" ", data)[:110].decode())
                to_server.write(data)
            to_server.close()

        def deliver(data, depth):
            self.depth = max(self.depth, depth)
            to_client.write(data)

        async def replies():
            while data := await from_server.read(2**16):
                asyncio.get_running_loop().call_later(LATENCY_SECONDS, deliver, data, asked_at[0] + 1)

        await asyncio.gather(requests(), replies(), return_exceptions=True)


def round_trips(link, suite):
    """Those of a suite's second run, when its history exists."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "dvkit.yml").write_text(yaml.safe_dump(suite))
        for day in ("2026-02-01", "2026-02-02"):
            link.depth = 0
            command(*DVKIT, "check", "--date", day, cwd=folder, exits=(0,))()
        return link.depth


def report(title, count, goal):
    print(f"{title}: {count} round trips in sequence; goal {goal}: {'met' if count <= goal else 'MISSED'}")


def main(verbose=False):
    with scratch_databases() as databases:
        url = databases.on("postgresql")
        databases.execute(url, f"create table t as {ROWS}", "analyze")
        link = SlowLink(url, verbose)
        checks = [{"table": "db.t", **check} for check in CHECKS]
        suite = {"name": "trips", "connections": {"db": link.url(url)}, "checks": checks}
        alone = round_trips(link, suite)
        report("A passing run", alone, GOAL_OF_RUN)
        dated = {"tables": {"t": {"table": "db.t", "time": "day"}}}
        dated["checks"] = [check | {"table": "t"} for check in CHECKS if "min" not in check]
        report("One with statements side by side", round_trips(link, suite | dated), GOAL_OF_RUN)
        history = link.url(databases.on("postgresql"))
        report(
            "A server history adds", round_trips(link, suite | {"history": history}) - alone, GOAL_OF_HISTORY
        )


if __name__ == "__main__":
    main(verbose="-v" in sys.argv)
