"""The status page in a real browser, and the retention of reports."""

import os
import time
from datetime import UTC, date, datetime, timedelta

import pytest

import dvkit as dv
from dvkit.reports.archive import page_path
from dvkit.reports.status import refresh_status
from dvkit.runs.history.saving import save

HOSTILE = "</script><img src=x onerror=alert(1)> & {{ 1 }}"
FILLED = "name: filled, check: not_null, table: t, column: a"


def file_report(suite, day, age_in_days=0, template="suite"):
    page = page_path(suite, day, template)
    page.parent.mkdir(exist_ok=True)
    for file in map(page.with_suffix, [".html", ".ipynb", ".json"]):
        file.write_text(f"The report of {day}")
        os.utime(file, (time.time() - age_in_days * 86_400,) * 2)
    return page


def save_report(suite, run, template="suite"):
    page = page_path(suite, run.date, template)
    report = dv.Report(suite.name, run.date, template, page, run=run.to_dict(), partial=bool(run.left_out))
    report.save(f"The report of {run.date}", "{}")


def opened(page, suite):
    page.goto(refresh_status(suite).as_uri())
    page.wait_for_selector(".calendar tbody:empty", state="detached")
    return page.locator("body").inner_text()


def test_the_page_shows_the_verdict_the_calendar_the_errors_and_the_reports(project, page):
    project.define(f'name: "{HOSTILE}", check: not_null, table: t, column: a', "check: row_count, table: t")
    for day, data in enumerate([("a,b", "1,1"), ("x,b", "1,1"), ("x,b", "1,1"), ("a,b", ",1", ",2")], 2):
        project.data(*data)
        save_report(project.suite, project.run(day))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    text = opened(page, project.suite)
    assert "(whole table) cannot be trusted yet" in text and "On 2 days, last on 2026-03-04" in text
    assert text.count(HOSTILE) == 3 and not page.locator("img").count() and len(requests) == 1
    days = page.locator(".calendar tbody tr").first.locator(".track a").all()[-4:]
    assert [day.get_attribute("title") for day in days] == [
        "2026-03-02: Passed, 0",
        "2026-03-03: Could not run",
        "2026-03-04: Could not run",
        "2026-03-05: Failed, 2",
    ]
    page.click("a[title^='2026-03-03']")
    assert page.inner_text("body") == "The report of 2026-03-03"


def linked(page, suite, day):
    opened(page, suite)
    return page.get_attribute(f"a[title^='2026-03-{day:02}']", "href")


def test_a_day_opens_only_a_whole_report_that_shows_why_it_has_its_colour(project, page):
    project.define(FILLED, "name: some, check: row_count, table: t")
    project.data("a,b", "1,1")
    save_report(project.suite, project.run(2))
    project.run(2)
    assert linked(page, project.suite, 2) == "./shop-2026-03-02.html", "the rerun found the same"

    project.data("a,b", ",1")
    red = project.run(2)
    save_report(project.suite, project.suite.select("filled").run("2026-03-02"), "trend")
    assert linked(page, project.suite, 2) is None and "Open the report" not in page.inner_text("body")
    save_report(project.suite, red, "pipeline")
    assert linked(page, project.suite, 2) == "./shop-2026-03-02-pipeline.html"

    project.data("a,b", ",1", ",2")
    project.run(2)
    assert linked(page, project.suite, 2) is None, "that report tells of another fault"


def test_a_day_does_not_open_a_report_of_a_fault_that_has_been_mended(project, page):
    project.define(FILLED, "name: other, check: not_null, table: t, column: b")
    project.data("a,b,c", ",,1", "1,1,1")
    save_report(project.suite, project.run(2))
    project.data("a,b,c", ",1,1", "1,1,1")
    project.run(2)
    assert linked(page, project.suite, 2) is None


def test_a_day_that_a_recheck_turned_red_opens_the_later_report(project, page):
    project.define(FILLED + ", recheck: 1d", table="time: d, allow_empty: true")
    project.data("d,a", "2026-03-02,1", "2026-03-03,1")
    for day in (2, 3):
        save_report(project.suite, project.run(day))
    assert linked(page, project.suite, 2) == "./shop-2026-03-02.html"
    project.data("d,a", "2026-03-02,", "2026-03-03,1")
    save_report(project.suite, project.run(3))
    assert linked(page, project.suite, 2) == "./shop-2026-03-03.html"


def test_a_day_on_which_only_some_checks_ran_is_not_green(project, page):
    project.define(FILLED, "name: some, check: row_count, table: t")
    project.data("a,b", ",1")
    project.suite.select("some").run("2026-03-02", record=True)
    text = opened(page, project.suite)
    assert "only partly checked" in text and "can be trusted" not in text
    assert page.get_attribute("a[title='2026-03-02: Partly checked']", "class") == "day skip"


def test_overdue_is_decided_when_the_page_is_viewed(project, page):
    project.data("a", "1")
    project.define(FILLED, head="schedule: 0 7 * * *")
    project.run(2)
    page.clock.install(time=datetime.now(UTC))
    assert "Overdue" not in opened(page, project.suite)
    page.clock.fast_forward("26:00:00")
    assert "Overdue" in page.inner_text("body") and page.title().startswith("Overdue")


def test_a_banner_stands_while_data_is_pending(project, page):
    project.define("check: freshness, table: t, deadline: '09:00'", table="time: d")
    today = project.suite.scope("today").date
    for day, is_waiting in [(today - timedelta(1), True), (today, False)]:
        project.data("d,a", f"{day},1")
        project.suite.run(today, record=True)
        assert (f"Waiting for the data of {today}" in opened(page, project.suite)) == is_waiting


def test_suites_share_a_page_and_a_dead_run_outweighs_an_earlier_pass(project, page):
    project.data("a", "1")
    project.define(FILLED, head="name: first")
    assert "no run has been recorded" in opened(page, project.suite)
    project.run(2)
    project.suite.past().record_failure(date(2026, 3, 2), "The kernel died.")
    assert project.command("status").output.strip().endswith("index.html")
    project.path = project.folder / "other.yml"
    for name in ("before", "second"):
        project.define(FILLED, head=f"name: {name}")
        project.run(2)
        opened(page, project.suite)
    first, second = page.locator("nav p").all_inner_texts()
    assert "could not be checked: The kernel died." in first and "second The numbers in t" in second


def test_an_unreadable_history_does_not_leave_the_last_verdict_up(project):
    project.data("a", "1")
    project.define(FILLED)
    project.run(2)
    index = refresh_status(project.suite)
    (project.folder / ".dvkit/history.db").write_text("no database" * 20)
    assert project.command("status").exit_code == 2
    assert "cannot be read" in index.read_text() and "can be trusted" not in index.read_text()


def test_another_index_is_not_overwritten(project):
    project.define(FILLED)
    index = file_report(project.suite, date(2026, 3, 2)).with_name("index.html")
    index.write_text("mine")
    assert "not made by dvkit" in project.command("status").output and index.read_text() == "mine"


def test_a_thousand_checks_stay_small_and_searchable(project, page):
    project.define(FILLED)
    history = project.suite.past()
    results = [dv.Result("pass", "Fine", n, name=f"check {n}", kind="x", key=str(n)) for n in range(1000)]
    for day in range(1, 8):
        save(history.store, dv.Run("shop", date(2026, 3, day), results, datetime.now(UTC)), whole=True)
    assert "Show more of the 1,000 checks" in opened(page, project.suite)
    assert (project.folder / "reports/index.html").stat().st_size < 50_000
    page.fill("input", "CHECK 999")
    assert page.locator(".calendar summary").all_inner_texts() == ["check 999"]


@pytest.mark.parametrize(
    ("head", "is_deleted"), [("name: shop", False), ("name: shop\nretention: 30d", True)]
)
def test_only_a_retention_deletes_and_only_this_suites_old_reports(project, head, is_deleted):
    project.define(FILLED, head=head)
    suite, long_ago = project.suite, date(2020, 1, 1)
    old = [file_report(suite, long_ago, 40, template) for template in ("suite", "trend")]
    kept = [
        file_report(suite, date.today(), 40),
        file_report(suite, long_ago + timedelta(1)),
        file_report(suite.model_copy(update={"name": "shop two"}), long_ago, 40),
    ]
    refresh_status(suite)
    left = {path.stem for path in old[0].parent.glob("shop*")}
    assert left == {path.stem for path in kept + old * (not is_deleted)}
