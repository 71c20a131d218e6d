"""Suites that get the same name from their files, and share a history."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import dvkit as dv
from tests.runs.history.conftest import Project

FILLED = "name: filled, check: not_null, table: t, column: a"
COUNTED = "name: counted, check: row_count, table: t"


@pytest.fixture
def team(tmp_path):
    """Makes a suite in `TEAM/checks/dvkit.yml`, so that each is called `checks`."""

    def make(name, *checks, rows=("1,", "2,2"), history=tmp_path / "history.db", head=""):
        (tmp_path / name).mkdir()
        project = Project(tmp_path / name / "checks", history)
        project.data("id,a", *rows)
        project.define(*checks, head=head)
        return project

    return make


def is_refused(run):
    last = run.results[-1]
    return last.status == "error" and "name: checks" in last.message


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb"])
def test_another_suite_is_asked_for_a_name_and_deletes_nothing(team, database):
    history = database()
    first = team("sales", FILLED, history=history)
    second = team("stock", COUNTED, history=history)
    first.run(2)
    assert is_refused(second.run(2))
    second.define(COUNTED, head="name: stock")
    assert second.run(2).status == "pass"
    assert (first.stored("name"), second.stored("name")) == ([("filled",)], [("counted",)])


def test_the_same_checks_of_other_files_are_another_suite(team):
    first = team("north", FILLED)
    first.run(2)
    assert is_refused(team("south", FILLED, rows=["1,1"]).run(2))
    assert first.stored("status") == [("fail",)]


def test_the_same_checks_of_another_server_are_another_suite(team, databases):
    def on_own_database(name):
        url = databases.on("postgresql", t={"columns": {"a": "int"}, "rows": [[1]]})
        return team(name, "check: row_count, table: db.t", head=f"connections: {{db: '{url}'}}")

    first = on_own_database("north")
    first.run(2)
    shutil.rmtree(first.folder)
    assert is_refused(on_own_database("south").run(2))


def test_the_same_path_on_another_machine_may_be_another_suite(team, monkeypatch):
    project = team("app", FILLED)
    project.run(2)
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    assert project.run(3)["filled"].change == "still"
    monkeypatch.setattr("socket.gethostname", lambda: "a-third")
    project.define(COUNTED, head="")
    assert is_refused(project.run(3))


def test_two_files_of_one_folder_can_get_the_same_name(project):
    project.data("a", "1")
    project.define(FILLED, head="")
    project.run(2)
    project.path = project.folder / "shop.yml"
    project.define(COUNTED, head="")
    assert "name: shop" in project.run(2).results[-1].message


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_cloned_suite_keeps_its_past(team, tmp_path, carry):
    project = team("sales", FILLED)
    project.run(2)
    carry(tmp_path / "sales", tmp_path / "clone")
    project.path = tmp_path / "clone/checks/dvkit.yml"
    project.define(FILLED, COUNTED, head="")
    assert [result.change for result in project.run(3)] == ["still", None]


def test_a_suite_may_be_rewritten_where_it_is(team):
    project = team("sales", FILLED)
    project.run(2)
    project.define(COUNTED, head="")
    assert project.run(3).status == "pass"


def test_stating_the_name_keeps_the_past(team):
    team("sales", FILLED).run(2)
    named = team("clone", FILLED, rows=["7,", "8,8"], head="name: checks")
    assert named.run(3)["filled"].change == "still"


def test_a_history_from_an_earlier_release_goes_to_the_suite_that_wrote_it(team, tmp_path):
    first = team("sales", FILLED)
    first.run(2)
    with closing(sqlite3.connect(tmp_path / "history.db")) as history, history:
        history.execute("delete from dvkit_notes")
    assert is_refused(team("stock", COUNTED).run(2))
    assert len(dv.Suite.load(first.path).past().frame()) == 1
    assert first.run(3)["filled"].change == "still"
