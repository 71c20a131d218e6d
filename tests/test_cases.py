"""Plays the acceptance cases in cases/ through `dvkit check`, on every engine that can hold them."""

import datetime as dt
import json
import math
import random
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tests.support.databases import ENGINES

RUN_DATE = dt.date(2026, 3, 11)
SEVERITY = ["skip", "pass", "pending", "warn", "fail", "error"]


def placements(case):
    """Each engine holds `a` once; where there is a `b`, it lies on the next engine."""
    if "a" not in case:
        return [{}]
    engines = [engine for engine in ENGINES if engine in case.get("only", ENGINES)]
    if "b" not in case:
        return [{"a": engine} for engine in engines]
    return [{"a": engine, "b": engines[(i + 1) % len(engines)]} for i, engine in enumerate(engines)]


CASES = [
    pytest.param(case, placement, id="-".join([file.stem, case["case"], *placement.values()]))
    for file in sorted(Path(__file__).with_name("cases").glob("*.yml"))
    for case in yaml.safe_load(file.read_text("utf-8"))
    for placement in placements(case)
]


def with_generated_rows(columns, rows=(), generate="[]"):
    names = {
        "day": lambda offset: RUN_DATE + dt.timedelta(days=offset),
        "noise": lambda *seed: random.Random(repr(seed)).gauss(0, 1),
        "math": math,
    }
    return {"columns": columns, "rows": [*rows, *eval(generate, names)]}


def count_rows(database, tables):
    counts = (f"(select count(*) from {database.quote(table)})" for table in tables)
    return database.execute(f"select {', '.join(counts)}")


def refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


def contains(found, wanted):
    """Whether `found` holds all that is `wanted`; further fields and items do no harm."""
    match wanted, found:
        case dict(), dict():
            return all(field in found and contains(found[field], wanted[field]) for field in wanted)
        case list(), list():
            return all(any(contains(item, one) for item in found) for one in wanted)
        case float(), int() | Decimal():
            return math.isclose(found, wanted, rel_tol=1e-6)
    return found == wanted


def assert_says(text, words):
    for word in words:
        assert word.lower() in text.lower()


def assert_result(results, name, wanted):
    parts = [result for result in results if f"{result['name']}:".startswith(f"{name}:")]
    if wanted == "not run":
        assert {part["status"] for part in parts} <= {"skip"}
        return
    assert parts, f"no result is named {name}"
    worst = max(parts, key=lambda part: SEVERITY.index(part["status"]))
    fields = {"status": wanted} if isinstance(wanted, str) else dict(wanted)
    assert_says(worst["message"], fields.pop("says", []))
    assert worst["status"] != fields.pop("not", None), worst
    if (segments := fields.pop("segments", None)) is not None:
        causes = [cause["segment"] for cause in worst.get("causes") or []]
        assert len(causes) == len(segments) and all(segment in causes for segment in segments), causes
    for field, value in fields.items():
        assert contains(worst.get(field), value), f"{field} of {name} should be {value}: {worst}"


@pytest.mark.parametrize(("case", "placement"), CASES)
def test_case(case, placement, databases, tmp_path, monkeypatch):
    from dvkit.cli.main import cli

    urls = {
        side: databases.on(
            engine, **{name: with_generated_rows(**table) for name, table in case[side].items()}
        )
        for side, engine in placement.items()
    }
    rows_before = {side: count_rows(databases[url], case[side]) for side, url in urls.items()}
    suite = yaml.safe_dump({"name": "case", "connections": urls | case.get("connections", {})})
    suite += case.get("suite") or yaml.safe_dump({"checks": case["checks"]})
    given = {"dvkit.yml": suite, **case.get("files", {})}
    folder = tmp_path / "suite"
    folder.mkdir()
    for name, text in given.items():
        (folder / name).write_bytes(text.encode())
    monkeypatch.chdir(folder)

    arguments = ["check", "--date", str(case.get("date", RUN_DATE)), "--json", "-"]
    done = CliRunner().invoke(cli, arguments, env=case.get("env"), catch_exceptions=False)

    assert "Traceback (most recent" not in done.output
    if done.exit_code == 2 and any(field in done.output for field in case.get("or_asks", [])):
        return
    assert done.exit_code == case.get("exit", done.exit_code), done.output
    assert_says(done.output, case.get("says", []))
    written = [path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name not in given]
    for secret in case.get("hides", []):
        assert not any(secret.encode() in content for content in [done.output_bytes, *written])
    assert not [name for name in case.get("absent", []) if (folder / name).exists()]
    if "expect" in case:
        results = json.loads(done.stdout, parse_float=Decimal, parse_constant=refuse)["results"]
        for name, wanted in case["expect"].items():
            assert_result(results, name, wanted)
    assert rows_before == {side: count_rows(databases[url], case[side]) for side, url in urls.items()}
