"""`dvkit report` and `dvkit demo`, with a real kernel and a real browser."""

import email.policy
import json
import os
import re
import signal
import subprocess
import sys
import time
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import dvkit as dv
from dvkit.cli.report import echo_report
from dvkit.views.shipped import template_path

DAY = "2026-03-11"
SUITE = """
name: Shop <b>
tables:
  sales: {file: sales.csv, time: day, key: id}
checks:
  - {name: Amounts are small, check: range, table: sales, column: amount, max: 10}
  - {name: Total, check: metric, table: sales, measure: sum(amount), min: 1}
"""
RUN = "import dvkit as dv\nrun = dv.Suite.load(suite).run(date)\nrun"


def dvkit(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "dvkit", *map(str, arguments)], capture_output=True, text=True
    )


@pytest.fixture
def suite(tmp_path):
    folder = tmp_path / "a {shop's} folder"
    folder.mkdir()
    (folder / "sales.csv").write_text(
        "id,day,amount\n1,2026-03-10,5.10\n2,2026-03-11,50.10\n3,2026-03-11,1.00\n"
    )
    (folder / "dvkit.yml").write_text(SUITE)
    return folder / "dvkit.yml"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    done = dvkit("demo", tmp_path_factory.mktemp("demo"))
    assert (done.returncode, done.stderr) == (0, "")
    return dv.Report.load(done.stdout.splitlines()[-1])


def template(suite, *cells, parameters=""):
    first = new_code_cell(f"suite = None\ndate = None\n{parameters}", metadata={"tags": ["parameters"]})
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(new_notebook(cells=[first, *cells]), path := suite.with_name("mine.ipynb"))
    return path


def opened(page, path):
    """Gives the list that gathers every complaint and every request for another file."""
    faults = []
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda r: (
            None if r.is_navigation_request() or r.url[:5] in ("data:", "blob:") else faults.append(r.url)
        ),
    )
    page.goto(path.as_uri())
    return faults


def test_the_demo_page_tells_the_five_faults_and_asks_for_nothing(demo, page):
    faults = opened(page, demo.page)
    assert " ".join(page.locator("h1").text_content().split()) == (
        f"The numbers for {demo.date} cannot be trusted yet: 5 problems."
    )
    problems = page.locator(".dv-card.dv-problem").all()
    assert len(problems) == 5
    assert all(problem.locator("figure > svg").first.bounding_box()["height"] > 50 for problem in problems)
    text = page.inner_text("body")
    assert all(cause in text for cause in ("channel = online", "region = North", "payment = instalments"))
    assert not any(unwanted in text for unwanted in ("import ", "SELECT", "could not be drawn", "only some"))
    assert str(demo.notebook) in text and re.search(r"at \d\d:\d\d UTC\+0[12]:00,", text)
    assert faults == [] and demo.page.stat().st_size < 200_000
    assert len(demo.figures) == 6 and (demo.page.parent / "index.html").exists()


def test_the_demo_page_fits_a_phone_and_gives_its_rows(demo, page):
    page.set_viewport_size({"width": 340, "height": 700})
    opened(page, demo.page)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    with page.expect_download() as download:
        page.locator('a[download^="We know"]').click()
    lines = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert (lines[0], len(lines)) == ("order_id,date_key,geography_key,payment", 21)


@pytest.mark.parametrize(
    ("name", "parameters", "status", "charts"),
    [
        ("reconciliation", {"source": "sales", "target": "sales", "by": "channel"}, "pass", 1),
        ("distribution", {}, "fail", 3),
        ("unknown_ratio", {"table": "sales", "column": "geography_key", "tolerance": "20%"}, "pass", 1),
        ("trend", {}, "fail", 3),
    ],
)
def test_a_template_of_one_kind_says_that_it_is_partial(demo, tmp_path, name, parameters, status, charts):
    suite = demo.page.parents[1] / "dvkit.yml"
    report = dv.report(suite, demo.date, template=name, parameters=parameters, out=tmp_path)
    assert (report.error, report.status, report.partial) == (None, status, True)
    assert report.page.name == f"home-garden-shop-{demo.date}-{name}.html"
    assert report.page.read_text().count("<figure") == charts and "only some" in report.page.read_text()
    assert "can be trusted" not in report.page.read_text() and report.ok == bool(report) == (status == "pass")
    assert f"{len(report.left_out)} other checks of the suite were not run" in report.verdict


def test_a_new_check_with_the_title_of_the_suites_own_is_no_all_clear(suite):
    suite.write_text(
        SUITE.partition("  - ")[0]
        + "  - {check: unknown_ratio, table: sales, column: id, unknown: 2, tolerance: 1%}"
    )
    report = dv.report(suite, DAY, template="unknown_ratio", parameters={"table": "sales", "column": "id"})
    assert (report.status, report.partial) == ("pass", True) and "only partly checked" in report.verdict
    assert not dv.Suite.load(suite).past().runs(report.date)


def test_the_mail_of_a_part_is_no_all_clear(suite):
    notify = "notify: {email: {smtp: 'smtp://127.0.0.1:25', from: a@example.com, to: b@example.com}}"
    suite.write_text(SUITE + notify)
    path = template(suite, "import dvkit as dv\ndv.Suite.load(suite).select('Total').run(date)")
    assert dvkit("report", suite, "--date", DAY, "--template", path, "--dry-run").returncode == 0
    (draft,) = suite.parent.rglob("*.eml")
    mail = email.message_from_bytes(draft.read_bytes(), policy=email.policy.default)
    assert mail["Subject"] == (
        f"[PARTIAL] Shop <b>: The numbers for {DAY} were only partly checked: "
        "1 check passed, on sales; 1 other check of the suite was not run."
    )
    assert "Not run: Amounts are small." in mail.get_body(["plain"]).get_content()


def test_a_parameter_arrives_as_the_value_that_it_was(suite):
    value = [
        ((), (1,), ("a", (2.5, None))),
        {1, "it's"},
        frozenset([date(2026, 3, 11)]),
        {(1, 2): datetime(2026, 3, 11, 6, 30), 3: timedelta(hours=-5), "a": Decimal("1.10")},
        [float("inf"), b"\x00", "two\nlines", True, Path("a b")],
    ]
    cells = (
        "import datetime\nfrom decimal import Decimal\nfrom pathlib import *",
        f"inf = float('inf')\nassert given == {value!r}, given",
        RUN,
    )
    path = template(suite, *cells, parameters="given = None")
    assert dv.report(suite, DAY, template=path, parameters={"given": value}).error is None
    with pytest.raises(dv.DvkitError, match="parameter given holds a value of the type object"):
        dv.report(suite, DAY, template=path, parameters={"given": [object()]})


def test_a_report_is_recorded_once_and_its_notebook_reruns_anywhere_without_recording(suite, tmp_path):
    done = dvkit("report", suite, "--date", DAY)
    assert (done.returncode, done.stderr) == (1, "")
    report = dv.Report.latest(loaded := dv.Suite.load(suite))
    assert str(report.page) == done.stdout.splitlines()[-1]
    assert [result["value"] for result in report.run["results"]] == [1, Decimal("51.10")]
    assert "Shop &lt;b&gt;" in report.page.read_text()
    nbformat.validate(nbformat.read(report.notebook, 4))

    suite.with_name("sales.csv").write_text("id,day,amount\n2,2026-03-11,5\n")
    moved = tmp_path / "moved.ipynb"
    moved.write_bytes(report.notebook.read_bytes())
    stock = [sys.executable, "-m", "nbconvert", "--execute", "--to", "html", moved]
    subprocess.run(stock, cwd=tmp_path, check=True, capture_output=True)
    again = moved.with_suffix(".html").read_text()
    assert f"The numbers for {DAY} can be trusted" in again.replace("<time>", "").replace("</time>", "")
    assert sorted(loaded.past().frame()["status"]) == ["fail", "pass"]


def test_a_rerun_replaces_the_report_but_keeps_a_notebook_that_was_edited(suite):
    first = dv.report(suite, DAY)
    first.notebook.write_text("my work")
    os.utime(first.notebook, (time.time() + 1,) * 2)
    assert dv.report(suite, DAY).page == first.page
    assert [path.read_text() for path in first.page.parent.glob("*.edited-*.ipynb")] == ["my work"]


def test_a_suite_with_windows_of_hours_keeps_each_report(suite):
    suite.with_name("sales.csv").write_text("id,day,amount\n1,2026-03-11 07:00,50\n2,2026-03-11 13:00,5\n")
    suite.write_text(SUITE + "window: 6h\n")
    noon, evening = (dv.report(suite, until=f"{DAY}T{hour}:00") for hour in (12, 18))
    assert (noon.status, evening.status) == ("fail", "pass") and noon.page != evening.page
    assert dv.Report.latest(dv.Suite.load(suite)) == evening


def test_a_parameter_that_would_have_no_effect_is_an_error_but_no_failed_day(suite):
    report = dv.report(suite, DAY, template="unknown_ratio", parameters={"table": "sales"})
    assert "give a column too" in report.error
    assert report.page.stem.endswith("unknown_ratio-unfinished"), "the day's own report stays"
    assert not dv.Suite.load(suite).past().runs(report.date)


def test_other_parameters_replace_no_report(suite):
    path = template(suite, "import dvkit as dv; dv.Suite.load(suite).run(date)", parameters="limit = 1")
    first, other, again = (dv.report(suite, DAY, template=path, parameters={"limit": n}) for n in (2, 3, 2))
    assert first.page == again.page != other.page and other.page.is_file()


def test_a_dry_run_writes_the_mail(suite):
    suite.write_text(
        SUITE + "notify: {email: {smtp: 'smtp://127.0.0.1:25', from: a@example.com, to: b@example.com}}"
    )
    done = dvkit("report", suite, "--date", DAY, "--dry-run")
    assert (done.returncode, done.stderr) == (1, "")
    (mail,) = suite.parent.rglob("*.eml")
    assert "Amounts are small" in mail.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--template", "trend", "-p", "tabel", "x"], "no parameter tabel. Did you mean table?"),
        (["--template", "trends"], "Did you mean trend?"),
        (["--template", __file__], "is not a notebook"),
        (["--send"], "notify"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(suite, arguments, message):
    done = dvkit("report", suite, *arguments)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
    assert sorted(path.name for path in suite.parent.iterdir()) == ["dvkit.yml", "sales.csv"]


def test_a_dead_cell_gives_a_page_that_says_so_and_no_secret(suite, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2-secret")
    suite.write_text(SUITE + "connections: {db: 'postgresql://me:${PASSWORD}@127.0.0.1/unused'}\n")
    cells = (
        "import os; print(os.environ['PASSWORD'])",
        "raise KeyError(os.environ['PASSWORD'])",
        "print('never')",
    )
    done = dvkit("report", suite, "--date", DAY, "--template", template(suite, *cells))
    report = dv.Report.load(done.stdout.splitlines()[-1])
    assert done.returncode == 2 and report.error == "Cell 4 of the notebook stopped. KeyError: '***'"
    assert "could not be finished" in report.page.read_text() and "never" not in report.page.read_text()
    assert not any("hunter2" in path.read_text() for path in (report.page, report.notebook, report.data))


def test_a_dead_kernel_keeps_what_was_found_and_never_passes(suite):
    report = dv.report(suite, "2026-03-10", template=template(suite, RUN, "import os; os._exit(1)"))
    assert (report.run["status"], report.exit_status()) == ("pass", 2)
    assert "kernel died in cell 4" in report.page.read_text()
    assert "can be trusted" not in report.page.read_text()


@pytest.mark.parametrize(("tags", "status"), [([], 2), (["no-checks"], 0)])
def test_a_template_that_runs_no_check_is_an_error_unless_it_says_so(suite, tags, status):
    drawing = new_code_cell("print('only a map')", metadata={"tags": tags})
    report = dv.report(suite, DAY, template=template(suite, drawing))
    shown = report.page.read_text()
    assert dv.Report.load(report.page).exit_status() == status and report.exit_status(strict=True)
    assert "only a map" in shown and ("mine ran no check" if status else "were not judged") in shown
    assert not dv.Suite.load(suite).past().runs(report.date)


def test_the_terminal_says_how_many_problems_it_leaves_out(capsys):
    results = [
        {"name": f"Rule {n}", "check": "rule", "status": "fail", "message": "broken"} for n in range(23)
    ]
    run = {"suite": "shop", "date": DAY, "status": "fail", "verdict": "Not yet.", "results": results}
    echo_report(dv.Report("shop", DAY, run=run))
    assert capsys.readouterr().out.splitlines()[19:21] == ["FAIL   Rule 19: broken", "and 3 more on the page"]


def test_the_help_names_every_template():
    names = [path.stem for path in template_path("suite").parent.glob("*.ipynb")]
    told = dvkit("report", "--help").stdout
    assert names and all(name in told for name in names)


def test_a_template_of_ones_own_shows_its_text_and_plotly_figures_offline(suite, page):
    cells = [
        new_markdown_cell("## My *own* part"),
        "print(repr(code), repr(limit), repr(names))",
        "import plotly.graph_objects as go\ngo.Figure(go.Bar(x=['</div>'], y=[3]))",
        "import dvkit as dv\nunseen = dv.Suite.load(suite).checks[0].run(date)",
    ]
    path = template(suite, *cells, parameters="here = %pwd\ncode = None\nlimit = 1  # 0 = none\nnames = []")
    given = ["-p", "code", "007", "-p", "limit", "2.5", "-p", "names", "['a']"]
    done = dvkit("report", suite, "--date", DAY, "--template", path, *given)
    assert done.returncode == 1
    faults = opened(page, Path(done.stdout.splitlines()[-1]))
    page.wait_for_selector(".dv-plotly .bars .point")
    text = page.inner_text("body")
    assert "My own part" in text and "'007' 2.5 ['a']" in text and "Amounts are small" in text
    assert faults == [] and not page.locator("[data-title*=loud], [data-title*=Share]").count()


@pytest.mark.parametrize("engine", ["postgresql"])
def test_ctrl_c_cancels_the_query(suite, database):
    url = database(t={"columns": {"id": "integer"}, "rows": [[1]]})
    check = {"check": "rule", "table": "db.t", "expression": "pg_sleep(60) is not null"}
    suite.write_text(json.dumps({"connections": {"db": url}, "checks": [check]}))
    asleep = "select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()"
    sleepers = dv.connect(url).query(asleep)
    command = [sys.executable, "-m", "dvkit", "report", suite]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while sleepers.head().empty and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == "Interrupted. The running queries were cancelled.\n"
    assert process.returncode == 130
    # The server acts on a cancellation in its own time, but long before the minute is up.
    assert any(sleepers.head().empty or time.sleep(0.1) for _ in range(100))


def test_the_suite_template_runs_under_plain_papermill(suite, tmp_path):
    stock = [sys.executable, "-m", "papermill", template_path("suite"), "out.ipynb", "-p", "suite", suite]
    subprocess.run([*stock, "-r", "date", DAY], cwd=tmp_path, check=True, capture_output=True)
    executed = (tmp_path / "out.ipynb").read_text()
    assert "cannot be trusted" in executed and "image/svg" in executed and "widget-view" not in executed
