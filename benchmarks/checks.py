"""Ordinary checks, against Soda Core and hand-written SQL: `python -m benchmarks.checks [SCALE]`."""

import json
import os
import runpy
import sys
import tempfile
from pathlib import Path

import yaml

import dvkit as dv
from benchmarks import rivals
from benchmarks.common import DVKIT, call, command, race, ratio, scratch_databases, tpch

SUITES = Path(__file__).with_name("suites")
GOALS = {"postgresql": 0.5, "duckdb": 0.5}


def contest(title, suite, url, goal, warm_goal=None):
    """Whole processes, and then a warm call from Python. All must fail the same checks."""
    os.environ["BENCH_URL"] = url
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "dvkit.yml").write_text(yaml.safe_dump(suite, default_flow_style=None))
        by_hand, statements = rivals.by_hand(suite, url, folder)
        ours = command(*DVKIT, "check", cwd=folder)
        times = race(
            {"dvkit": ours, "Soda Core": rivals.soda(suite, url, folder), "by hand": by_hand}, rounds=5
        )

        loaded = dv.Suite.load(folder)
        failed = [n for n, result in enumerate(loaded.run()) if result.status != "pass"]
        others = rivals.soda_failures(times["Soda Core"].output), json.loads(times["by hand"].output)
        if any(other != failed for other in others):
            sys.exit(f"{title}: the answers differ: {failed} against {others}")
        ratio(title, times, "dvkit", "Soda Core", at_most=goal)
        ratio(title, times, "dvkit", "by hand")
        ratio(title, times, "dvkit", "Soda Core", of="megabytes")
        failing = runpy.run_path(str(folder / "by_hand.py"))["failing"]
        warm = race({"dvkit": call(loaded.run), "by hand": call(failing, url, statements)}, rounds=5)
        ratio(f"{title}, warm", warm, "dvkit", "by hand", at_most=warm_goal)


def main(scale=1.0):
    with scratch_databases() as databases:
        for engine, goal in GOALS.items():
            for name, far, size in (("orders", "customer", scale), ("lineitem", "supplier", scale / 2)):
                suite = yaml.safe_load((SUITES / f"{name}.yml").read_text())
                contest(f"{name}, {engine}", suite, tpch(databases, engine, [name, far], size), goal, 1.25)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
