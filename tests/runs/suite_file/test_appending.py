"""A kept check is added to its suite file, whatever that file looks like."""

import pytest

import dvkit as dv

TABLES = "# The shop\ntables:\n  t: {file: t.csv}  # daily\n"
CHECK = "{name: Filled, check: not_null, table: t, column: n}"
NAME = "Filled, where city = Köln"
BLOCK = "- name: Filled\n  check: not_null\n  table: t\n  column: n\n  where: |\n    1 = 1\n"
LAYOUTS = {
    "indented": f"{TABLES}checks:\n    # first\n    - {CHECK}  # why\n",
    "not indented": f"{TABLES}checks:\n- {CHECK}\n",
    "no last newline": f"{TABLES}checks:\n  - {CHECK}",
    "checks first": f"checks:  # all\n  - {CHECK}\n\n{TABLES}",
    "in brackets": f"{TABLES}checks: [{CHECK},  # why\n  ]\n",
    "block text": f"checks:\n{BLOCK}\n{TABLES}",
    "document marks": f"---\n{TABLES}checks:\n  - {CHECK}\n...\n",
    "only included": f"{TABLES}include: more.yml\n",
    "empty": f"checks:\n{TABLES}include: more.yml\n",
    "empty brackets": f"{TABLES}checks: []\ninclude: more.yml\n",
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "t.csv").write_text("city,n\nKöln,\nKöln,1\nBonn,\n", "utf-8")
    (tmp_path / "more.yml").write_text(f"checks: [{CHECK}]")
    return tmp_path / "dvkit.yml"


def explored(path):
    return dv.Suite.load(path).run()["Filled"].explore()


def is_one_insertion(before, after):
    shared = next((n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), len(before))
    return after.endswith(before[shared:])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\n")])
def test_the_check_is_added_and_nothing_else_changes(path, layout, encoding, newline):
    path.write_text(LAYOUTS[layout], encoding, newline=newline)
    before = path.read_bytes()
    assert explored(path).narrow(city="Köln").keep().add_to_suite() == path
    assert is_one_insertion(before, path.read_bytes())
    text = path.read_bytes().decode(encoding)
    assert text.count("\n") == text.count(newline)
    assert [(each.name, each.value) for each in dv.Suite.load(path).run()] == [("Filled", 2), (NAME, 1)]


def test_a_comment_stays_with_what_it_describes(path):
    path.write_text(f"checks:\n  - {CHECK}\n    # tolerance: 1\n\n{TABLES}")
    explored(path).narrow(city="Köln").keep().add_to_suite()
    text = path.read_text("utf-8")
    assert f"# tolerance: 1\n  - name: {NAME}" in text and text.endswith(f"'Köln'\n\n{TABLES}")


@pytest.mark.parametrize(
    ("edited", "reason"),
    [
        (f"{TABLES}checks: [{{name: '{NAME}', check: row_count, table: t}}]", "already"),
        (f"{TABLES}checks: [", "line"),
        ("tables: {u: {file: t.csv}}\nchecks:\n- {check: row_count, table: u}\n", "t is neither"),
        (f"{TABLES}defaults: {{severity: warn}}\nchecks: [{CHECK}]", "another severity"),
    ],
)
def test_a_file_that_would_not_load_as_meant_is_left_alone(path, edited, reason):
    path.write_text(LAYOUTS["indented"])
    kept = explored(path).narrow(city="Köln").keep()
    path.write_text(edited, "utf-8")
    with pytest.raises(dv.DvkitError, match=f"(?s)was left as it is.*{reason}"):
        kept.add_to_suite()
    assert path.read_text("utf-8") == edited


def test_a_link_stays_a_link_and_a_private_file_stays_private(path):
    real = path.with_name("real.yml")
    real.write_text(LAYOUTS["indented"])
    real.chmod(0o600)
    path.symlink_to(real)
    explored(path).narrow(city="Köln").keep().add_to_suite()
    assert path.is_symlink() and NAME in real.read_text("utf-8")
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_check_without_a_suite_file_has_nowhere_to_go(path):
    kept = dv.NotNull(table=path.with_name("t.csv"), column="n").run().explore().keep()
    with pytest.raises(dv.DvkitError, match="not from one suite file"):
        kept.add_to_suite()
