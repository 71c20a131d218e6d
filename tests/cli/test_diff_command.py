import csv
import json

import pandas as pd
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

import dvkit as dv
from dvkit.cli.main import cli


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("id,note,amount\n1,=1+1,-1.10\n2,b,2\n3,c,3\n")
    (tmp_path / "b.csv").write_text("id;note;amount\n1;@x;-1,11\n2;b;2,00\n4;c;3,00\n")
    return lambda *arguments: CliRunner().invoke(cli, ["diff", *arguments], catch_exceptions=False)


def test_files_are_compared_and_formulas_stay_text(diff, tmp_path):
    done = diff("a.csv", "b.csv", "--key", "id", "--out", "out.csv")
    assert done.exit_code == 1
    assert "1 missing, 1 extra, 1 changed in note and amount" in done.output
    assert "amount: -1.10 -> -1.11" in done.output
    rows = {
        row["id"]: row for row in csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    }
    assert [rows["1"][name] for name in ("note_source", "note_target", "amount_source")] == [
        "'=1+1",
        "'@x",
        "-1.10",
    ]


def test_a_pass_empties_the_file_of_differences(diff):
    assert diff("a.csv", "b.csv", "-k", "id", "--out", "out.parquet").exit_code == 1
    assert len(pd.read_parquet("out.parquet")) == 3
    options = ["--ignore", "no*", "--tolerance", "amount=0.01", "--where", "id < 3", "--out", "out.parquet"]
    assert diff("a.csv", "b.csv", "-k", "id", *options).exit_code == 0
    assert pd.read_parquet("out.parquet").empty


def test_no_input_is_overwritten(diff, tmp_path):
    assert diff("a.csv", "b.csv", "--out", "b.csv").exit_code == 2
    assert diff("a.csv", "old.parquet", "--snapshot").exit_code == 0
    assert diff("b.csv", "old.parquet", "--snapshot").exit_code == 2
    assert diff("old.parquet", "a.csv").exit_code == 0
    assert (tmp_path / "b.csv").read_text().startswith("id;note")


def test_a_database_is_named_with_its_table_and_no_password_is_shown(diff, database):
    url = database(
        t={"columns": {"id": "int", "note": "text", "amount": "decimal(5,2)"}, "rows": [[2, "b", 2]]}
    )
    found, wrong, bare = (
        diff("a.csv", f"{url}#t", "-k", "id", "--json"),
        diff("a.csv", url, "--table", "u"),
        diff(url, "a.csv"),
    )
    assert json.loads(found.stdout)["details"]["missing"] == 2
    assert (wrong.exit_code, bare.exit_code) == (2, 2)
    assert "has no table u" in wrong.output
    assert (sa.make_url(url).password or "no password") not in found.output + wrong.output + bare.output


def test_columns_may_have_the_names_that_the_listing_would_give(diff, tmp_path):
    (tmp_path / "a.csv").write_text("changed,lead,lead_source\n1,a,web\n")
    (tmp_path / "b.csv").write_text("changed,lead,lead_source\n1,b,web\n")
    assert "changed changed = 1  lead: a -> b\n" in diff("a.csv", "b.csv", "-k", "changed").output


def test_nor_is_a_file_that_a_glob_or_a_check_reads(diff, tmp_path):
    (tmp_path / "day-1.csv").write_text(text := "id,v\n1,\n2,5\n")
    assert diff("day-*.csv", "day-*.csv", "--key", "id", "--out", "day-1.csv").exit_code == 2
    with pytest.raises(dv.DvkitError, match="another name"):
        dv.NotNull(table=dv.table("day-1.csv"), column="v").run().save_rows("day-1.csv")
    assert (tmp_path / "day-1.csv").read_text() == text


def test_six_hundred_columns():
    frame = pd.DataFrame({f"c{n}": range(3) for n in range(600)})
    assert dv.Diff(source=frame, target=frame.assign(c599=[0, 1, 7]), key="c0", causes=False).run().value == 1
