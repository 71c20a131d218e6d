import datetime as dt
import re
import subprocess
import sys

import duckdb
import openpyxl
import pandas as pd
import pytest

from dvkit.errors import DvkitError
from dvkit.tables.files import FileOptions, load


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_a_workbook_keeps_its_cell_types(read_path, workbook):
    rows = [
        [],
        [None, "Budget"],
        [None, "day", "code", "rate", "sum", "ok", "note"],
        [None, dt.date(2026, 3, 4), "007", 1.234, 0.1 + 0.2, True, "two\nlines"],
        [None, dt.date(2026, 3, 5), 12, "#N/A", 1000, False, "#N/A"],
        [None, "Total", None, None, 1000.3],
    ]
    path = workbook(Budget=rows)
    expected = [
        ("2026-03-04", "007", "1.234", "0.3", "true", "two\nlines"),
        ("2026-03-05", "12", None, "1000.0", "false", None),
    ]
    assert read_path(path).rows == expected
    assert read_path(path, decimal=",", header=3).rows == expected


def test_an_error_cell_withholds_its_column(read_path, workbook):
    assert "#DIV/0!" in read_path(workbook(a=[["id", "v"], [1, 2], [2, "#DIV/0!"]])).left_out["v"]


def test_the_sheet_is_found_or_asked_for(read_path, workbook):
    march, april = [["id", "v"], [1, 3]], [["id", "v"], [1, 4]]
    assert read_path(workbook(Notes=[["Read this first"]], March=march)).values == ["3"]
    path = workbook(March=march, April=april)
    assert read_path(path, sheet="april").values == read_path(path, sheet=3).values == ["4"]
    with pytest.raises(DvkitError, match=r"March, April.*sheet"):
        read_path(path)
    with pytest.raises(DvkitError, match="Did you mean April"):
        read_path(path, sheet="Apirl")


def test_a_cell_in_the_far_corner_is_refused(read_path, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(DvkitError, match="limit"):
        read_path(tmp_path / "far.xlsx")


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods", "a.parquet", "a.json"])
def test_a_broken_file_is_named(read, name):
    with pytest.raises(DvkitError, match=name):
        read(b"PK\x03\x04 broken", name)


def test_a_glob_joins_by_name_and_types_all_files_together(read_path, tmp_path):
    folder = tmp_path / "Ann's [new] files"
    folder.mkdir()
    (folder / "1.csv").write_text("day,v\n03/04/2026,1\nTotal,1\n")
    (folder / "2.csv").write_text("Title\nV;extra;DAY\n2,5;x;25/04/2026\n")
    (folder / "~$1.csv").write_text("lock")
    loaded = read_path(folder / "*.csv", optional=["Extra"])
    assert loaded.names == ["day", "v", "extra"]
    assert loaded.rows == [("2026-04-03", "1.0", None), ("2026-04-25", "2.5", "x")]
    (folder / "3.csv").write_text("day,v\n26/04/2026,tbd\n")
    assert "3.csv" in read_path(folder / "*.csv").left_out["v"]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_column_that_some_file_lacks_is_withheld_and_not_filled_with_nulls(read_path, tmp_path, kind):
    def write(name, **columns):
        getattr(pd.DataFrame(columns), f"to_{kind}")(tmp_path / f"{name}.{kind}", index=False)

    write("mon", id=[1], amount=[5])
    write("quiet", id=pd.Series([], dtype=int))
    assert read_path(tmp_path / "*").rows == [("1", "5")]
    write("tue", ID=[2], amt=[6])
    loaded = read_path(tmp_path / "*")
    assert (loaded.rows, set(loaded.left_out)) == ([("1",), ("2",)], {"amount", "amt"})
    assert re.search(r"amount is in .*mon.* not in .*tue.*amt instead.*optional", loaded.left_out["amount"])
    assert read_path(tmp_path / "*", optional=["amount"]).values == ["5", None]
    write("wed", other=["x"])
    with pytest.raises(DvkitError, match="no column in common"):
        read_path(tmp_path / "*")


def test_files_with_different_marks_do_not_settle_each_other(read_path, tmp_path):
    (tmp_path / "1.csv").write_text("id,v\n1,1.234\n")
    (tmp_path / "2.csv").write_text("id;v\n2;2,5\n")
    assert "'1.234'" in read_path(tmp_path / "*.csv").left_out["v"]


def test_parquet_is_a_view_of_exactly_the_files_named(read_path, connection, tmp_path):
    pd.DataFrame({"a": [1], "b": ["x"]}).to_parquet(tmp_path / "it's [1].parquet")
    pd.DataFrame({"B": ["y"], "A": [2]}).to_parquet(tmp_path / "it's 1.parquet")
    assert read_path(tmp_path / "it's [1].parquet").rows == [("1", "x")]
    assert read_path(tmp_path / "*.parquet").rows == [("y", "2"), ("x", "1")]
    assert connection.execute("SELECT table_type FROM information_schema.tables").fetchall() == [("VIEW",)]


def test_a_table_may_have_the_name_of_a_working_table(tmp_path):
    (tmp_path / "a.csv").write_text("file,v\nx,1\n")
    with duckdb.connect() as connection:
        for name in ("cells", "grid_0", "cells"):
            load(connection, name, tmp_path / "a.csv", FileOptions())
        assert connection.cursor().execute("FROM cells, grid_0").fetchall() == [("x", 1, "x", 1)]


def test_a_source_that_is_not_there(read_path, tmp_path):
    (tmp_path / "orders.csv").touch()
    for source, says in [
        (tmp_path / "order.csv", "Did you mean orders.csv"),
        (tmp_path / "x" / "*.csv", "No file matches"),
        (tmp_path, "is a folder"),
        (tmp_path.as_uri(), "Only local files"),
    ]:
        with pytest.raises(DvkitError, match=says):
            read_path(source)


def test_a_csv_file_loads_neither_pandas_nor_arrow(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\nx,1\nTotal,1\n")
    script = (
        "import sys; from dvkit.tables.files import FileOptions, load; assert 'duckdb' not in sys.modules;"
        "import duckdb; load(duckdb.connect(), 't', sys.argv[1], FileOptions());"
        "assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"], check=True)


def test_a_glob_leaves_out_nothing_unseen(read_path, tmp_path):
    for name in ("1.csv", "2.CSV"):
        (tmp_path / name).write_text("id,v\n1,2\n")
    assert len(read_path(tmp_path / "*.csv").rows) == 2
    (tmp_path / "3.csv").symlink_to("gone")
    with pytest.raises(DvkitError, match=r"Cannot read .*3.csv"):
        read_path(tmp_path / "*.csv")
    (tmp_path / "gone").write_text("Error: session expired\n")
    with pytest.raises(DvkitError, match="none of the other files' columns"):
        read_path(tmp_path / "*.csv")
