import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from dvkit.cli.main import cli

SUITE = """
connections: {db: "%s"}
checks:
  - {name: ids, check: not_null, table: db.t, column: id, tags: keys}
  - {name: "values\\e[2J", check: not_null, table: db.t, column: v}
"""
HEAVY = ("pandas", "numpy", "plotly", "pyarrow", "sqlglot", "sqlalchemy", "pydantic", "duckdb")


@pytest.fixture
def folder(databases, tmp_path, monkeypatch):
    url = databases.on("duckdb", t={"columns": {"id": "int", "v": "int"}, "rows": [[1, None]]})
    (tmp_path / "dvkit.yml").write_text(SUITE % url)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def check(*arguments):
    return CliRunner().invoke(cli, ["check", *arguments], catch_exceptions=False)


def loaded(*arguments, exits=0):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
    assert done.returncode == exits, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}.intersection(HEAVY)


def test_the_table_puts_the_worst_first_and_keeps_names_as_text(folder):
    done = check("--json", "out/run.json", "--junit", "out/run.xml")
    assert done.exit_code == 1
    assert [line.split()[0] for line in done.output.splitlines() if line[:1].strip()] == [
        "FAIL",
        "PASS",
        "The",
    ]
    assert "\x1b" not in done.output
    assert json.loads((folder / "out/run.json").read_text())["status"] == "fail"
    assert "<failure" in (folder / "out/run.xml").read_text()


def test_selection(folder):
    assert [check(*how).exit_code for how in (["--tag", "keys"], ["--select", "val*"])] == [0, 1]
    typo = check("--tag", "kyes")
    assert typo.exit_code == 2 and "Did you mean keys?" in typo.output


@pytest.mark.parametrize("target", ["dvkit.yml/run.json", "/dev/full"])
def test_results_are_shown_though_they_cannot_be_written(folder, target):
    done = check("--json", target)
    assert done.exit_code == 2 and "Cannot write" in done.output and "FAIL" in done.output


def test_a_missing_suite_says_how_to_start(tmp_path):
    done = check(str(tmp_path / "none.yml"))
    assert done.exit_code == 2 and "dvkit init" in done.output


def test_nothing_heavy_is_loaded_before_it_is_needed(folder):
    assert not loaded("-c", "import dvkit") and not loaded("-m", "dvkit", "--help")
    (folder / "dvkit.yml").write_text("causes: false" + (folder / "dvkit.yml").read_text())
    assert loaded("-m", "dvkit", "check", exits=1) <= {"pydantic", "duckdb"}


def test_results_do_not_replace_a_suite(folder):
    before = (folder / "dvkit.yml").read_text()
    assert check("--json", "dvkit.yml").exit_code == 2 and (folder / "dvkit.yml").read_text() == before


def test_a_closed_pipe_costs_no_file(folder):
    command = [sys.executable, "-m", "dvkit", "check", "--json", "run.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == check().exit_code and json.loads((folder / "run.json").read_text())
