"""Checks, tables and suites as Python callables."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dvkit as dv
from dvkit.checks.base.registry import built_in_kinds, check_class
from dvkit.model_help import python_examples

ROOT = Path(__file__).parents[1]
EXAMPLE_CONNECTIONS = ("dw", "mart", "staging")
UNREAD_LIBRARIES = [f"{name}.*" for name in ("IPython", "numpy", "rich", "sqlalchemy", "sqlglot", "psycopg")]


def variables_in(source):
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def test_a_check_shows_its_fields_before_and_after_one_has_been_made():
    class Fresh(dv.NotNull):
        strict: bool = False

    before = str(inspect.signature(Fresh))
    Fresh(table=dv.table("sales.csv"), column="amount")
    assert str(inspect.signature(Fresh)) == before
    assert before.startswith("(*, table, column, strict=False, blank=False, ")


def test_arguments_without_names_get_the_names():
    with pytest.raises(dv.DvkitError, match=r"as in NotNull\(table=\.\.\., column=\.\.\.\)"):
        dv.NotNull("sales", "amount")


@pytest.mark.parametrize("kind", built_in_kinds())
def test_help_has_an_example_and_explains_every_option(kind):
    check = check_class(kind)
    text = inspect.getdoc(check)
    assert f"dv.{check.__name__}(" in text
    options = inspect.signature(check).parameters
    assert not [name for name in options if not re.search(rf"^    {name}( \(required\))?: \S", text, re.M)]


@pytest.mark.parametrize("kind", built_in_kinds())
def test_the_python_examples_make_checks(kind, tmp_path):
    (tmp_path / "empty.db").touch()
    connection = dv.connect(f"sqlite:///{tmp_path / 'empty.db'}")
    for example in python_examples(check_class(kind)):
        names = {name: dv.table(f"{name}.csv") for name in variables_in(example)}
        names |= dict.fromkeys(EXAMPLE_CONNECTIONS, connection)
        assert eval(example, names | {"dv": dv}).kind == kind


def test_help_works_for_a_class_without_a_source_file():
    names = {"dv": dv}
    exec('class Mine(dv.NotNull):\n    """Mine.\n\n    - note: [a\n    """\n    step: int', names)
    assert "step (required)" in names["Mine"].__doc__ and "blank: Whether" in names["Mine"].__doc__


def test_tab_completion_hides_pydantic():
    check = dv.NotNull(table="sales.csv", column="amount")
    for each in (dv.NotNull, check, dv.Table, check.subject, dv.Suite, dv.Step):
        assert not {"model_dump", "model_fields", "copy", "dict", "json"} & set(dir(each))
    assert {"run", "to_yaml", "column"} <= set(dir(check))


def test_making_a_check_builds_no_help():
    program = (
        "import sys, dvkit as dv; assert 'pydantic' not in sys.modules;"
        "dv.Suite(checks=[dv.NotNull(table='a.csv', column='a')]);"
        "assert 'dvkit.model_help' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)


USER_PROGRAM = """
import dvkit as dv

class MultipleOf(dv.ColumnRule):
    step: int

    def offends(self, rows, column):
        return f"{column.sql} % {self.step} <> 0"

    def fault(self):
        return "that is odd"

sales = dv.table("sales.csv", time="day", key="order_id")
check = dv.NotNull(table=sales, column="amount", tolerance="1%")
result: dv.Result = check.run("2026-03-11", timezone="Europe/Berlin")
checks: list[dv.Check] = [check, MultipleOf(table=sales, column="quantity", step=6)]
step = dv.Step(inputs=sales, outputs=[sales], invariants={"revenue": "sum(amount)"})
run: dv.Run = dv.Suite(checks=checks, steps=[step], sensitive="name", retention="90d").run()
suite: dv.Suite = dv.Suite.load("dvkit.yml")
dv.NotNull(table=sales, column="amount", tolerence="1%")  # wrong
dv.NotNull(table=sales)  # wrong
dv.NotNull(table=sales, column="amount", severity="low")  # wrong
dv.NotNul(table=sales, column="amount")  # wrong
dv.Suite(chekcs=[check])  # wrong
MultipleOf(table=sales, column="quantity", stpe=6)  # wrong
check.run(timzone="UTC")  # wrong
result.stauts  # wrong
"""


def test_mypy_accepts_the_documented_calls_and_refuses_slips(tmp_path):
    examples = "\n".join(each for kind in built_in_kinds() for each in python_examples(check_class(kind)))
    tables = variables_in(examples) - {"dv", "sales", *EXAMPLE_CONNECTIONS}
    lines = USER_PROGRAM.splitlines()
    lines += [f"{name} = sales" for name in tables]
    lines += [f"{name} = dv.connect('a.db')" for name in EXAMPLE_CONNECTIONS]
    (tmp_path / "user.py").write_text("\n".join([*lines, examples]), "utf-8")
    # Reading the types of the other libraries would take most of the time.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {ROOT}\nfollow_imports = silent\n[mypy-{','.join(UNREAD_LIBRARIES)}]\n"
        "follow_imports = skip\nfollow_imports_for_stubs = True\n",
        "utf-8",
    )
    command = [sys.executable, "-m", "mypy", "user.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    refused = {int(number) for number in re.findall(r"^user\.py:(\d+): error", output, re.M)}
    assert refused == {number for number, line in enumerate(lines, 1) if line.endswith("# wrong")}, output
