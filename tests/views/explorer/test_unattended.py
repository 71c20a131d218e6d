import nbformat
import papermill

from tests.support.lab import write_notebook


def test_under_papermill_widgets_give_way_to_static_views(tmp_path):
    (tmp_path / "t.csv").write_text("city,n\nUlm,\nUlm,1\nBonn,\n")
    write_notebook(
        tmp_path / "in.ipynb",
        'import sys, dvkit as dv\nrun = dv.Suite(checks=[dv.NotNull(table="t.csv", column="n")]).run()',
        "run.explore()",
        "run[0].explore()",
        'run[0].explore().narrow(city="Ulm")',
        'assert "anywidget" not in sys.modules',
    )
    papermill.execute_notebook(
        tmp_path / "in.ipynb", tmp_path / "out.ipynb", cwd=tmp_path, progress_bar=False
    )
    shown = [
        output.data for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells for output in cell.outputs
    ]
    assert [set(data) for data in shown] == [{"text/plain", "text/html"}] * 3
    assert all("2 rows" in data["text/html"] for data in shown)
    assert "city = Ulm" in shown[2]["text/html"] and "1 to 1 of 1 row" in shown[2]["text/html"]
