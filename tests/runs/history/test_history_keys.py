"""Which edits keep a check's past, and which start a new one."""

import pytest

METRIC = "check: metric, table: t, measure: sum(c), min: 100"
TABLE = "time: d, derive: {c: a + 1}"


def keys(project, *checks, table=TABLE, **more):
    project.data("d,a,b", "2026-03-02,1,1", "2026-03-02,,2", "2026-03-03,,2")
    project.define(*checks, table=table, **more)
    return [result.key for result in project.suite.run("2026-03-02")]


@pytest.mark.parametrize(
    ("check", "table", "same"),
    [
        (f"{METRIC}, tolerance: 5%, tags: x, owner: a@example.com, severity: warn, max: 200", TABLE, True),
        (f"{METRIC}, window: 1d", TABLE, True),
        (METRIC, "time: d, derive: {c: a + 1, e: b}, key: b, dimensions: b", True),
        (METRIC, "time: d, derive: {c: a + 2}", False),
        (METRIC, f"{TABLE}, where: b > 0", False),
        (f"{METRIC}, where: b > 0", TABLE, False),
        (f"{METRIC}, window: 7d", TABLE, False),
        (f"{METRIC}, name: other", TABLE, False),
        (METRIC.replace("sum", "max"), TABLE, False),
    ],
)
def test_only_what_changes_the_figure_changes_the_key(project, check, table, same):
    assert (keys(project, METRIC) == keys(project, check, table=table)) == same


def test_an_id_outlasts_a_new_name(project):
    check = "check: not_null, table: t, column: [a, b], id: x, name: "
    assert keys(project, check + "old") == keys(project, check + "new")


def test_checks_of_the_same_default_name_do_not_collide(project):
    checks = [
        "check: not_null, table: t, column: [a, b], tags: first",
        "check: not_null, table: t, column: a, tolerance: 1, tags: second",
        "check: not_null, table: t, column: a, where: b > 1",
    ]
    found = keys(project, *checks)
    assert len(set(found)) == 4
    project.run(2)
    assert project.suite.select(tags="second").run("2026-03-02", record=True)[0].key == found[2]
    assert sorted(project.stored("status")) == [("fail",), ("fail",), ("pass",), ("pass",)]


def test_a_moved_folder_keeps_the_past_of_a_suite_named_after_it(project):
    keys(project, "check: not_null, table: t, column: a", head="")
    project.run(2)
    project.path = project.folder.rename(project.folder.with_name("elsewhere")) / "dvkit.yml"
    assert project.run(3)[0].change == "still"


def test_a_new_address_or_password_keeps_the_key(project, databases):
    def key(url):
        return keys(project, "check: row_count, table: db.t", head=f"connections: {{db: '{url}'}}")

    table = {"columns": {"a": "int"}, "rows": [[1]]}
    assert key(databases.on("postgresql", t=table)) == key(databases.on("sqlite", t=table))
