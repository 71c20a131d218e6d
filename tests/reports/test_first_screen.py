"""What a reader of the demo's pages and mails sees: on a phone, on a desk and on paper."""

import email.policy
import re
from datetime import date, timedelta
from html.parser import HTMLParser

import pytest

import dvkit as dv
from dvkit import demo
from dvkit.notify import deliver

RED = date(2026, 3, 11)
GREEN = RED - timedelta(days=1)
# The width of A4 within the page's margins.
PAPER = 688
# Gives whatever reaches past the page, and every word or number that is broken over two lines.
LAYOUT_FAULTS = r"""printing => {
  const faults = [];
  for (const element of document.querySelectorAll("body *")) {
    const scrolls = !printing && element.parentElement.closest(".dv-scroll:not(:has(svg))");
    const overflows = element.getBoundingClientRect().right > innerWidth + 1;
    if (overflows && !scrolls && element.checkVisibility()) faults.push(element.outerHTML.slice(0, 80));
  }
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode;
    if (!node.parentElement.closest("td, th, h1, h3")) continue;
    for (const word of node.data.matchAll(/[a-z]{2,14}|\d[\d,.]*/gi)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (range.getClientRects().length > 1) faults.push(word[0]);
    }
  }
  return faults;
}"""
# What both Outlook for Windows, which lays mail out with Word, and Gmail render.
MAIL_TAGS = "html head meta title body table tr td p h1 h2 b span br a img"
MAIL_STYLES = """margin margin-top padding color background font-family font-size font-weight line-height
    text-align border border-top border-bottom border-left table-layout white-space"""
# Outlook ignores these, and the `width` attributes stand in for them.
MAIL_ENHANCEMENTS = {"max-width", "word-break", "height", "display"}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    suite = demo.build(tmp_path_factory.mktemp("demo"), RED)
    dv.Suite.load(suite).run(GREEN - timedelta(days=1), record=True)
    green = dv.report(suite, GREEN)
    pipeline = dv.report(suite, RED, template="pipeline")
    return {"green": green, "pipeline": pipeline, "red": dv.report(suite, RED)}


@pytest.fixture
def status_page(reports):
    return reports["red"].page.with_name("index.html")


def mail_of(report):
    settings = {"smtp": "smtp://127.0.0.1", "from": "a@example.com", "to": "b@example.com"}
    suite = dv.Suite(name="shop", path=report.page.with_name("mail.yml"), notify={"email": settings})
    assert not deliver(suite, report, dry_run=True).problems
    return email.message_from_bytes(report.page.with_suffix(".eml").read_bytes(), policy=email.policy.default)


def test_the_lost_revenue_comes_first_with_its_line_of_sql(reports):
    lost, *others = dv.Report.load(reports["red"].page).problems
    assert (
        re.fullmatch(r"\d+ orders did not reach sales", lost.title) and "revenue missing" in lost.amounts[0]
    )
    assert (lost.since, lost.owners, len(lost.results)) == (f"{RED} (new)", ["Data engineering"], 2)
    assert "etl/4_fact_sales.sql, line 21" in lost.next_step
    for problem in [lost, *others]:
        assert not problem.cause or problem.cause in reports["red"].results[problem.results[0]].why
    assert any("renamed value: Garden" in problem.cause for problem in others)
    assert others[-1].title == "In orders, delivery has the new value N/A"
    assert all(problem.amounts and problem.owners for problem in others)


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (1280, "screen"), (PAPER, "print")])
def test_nothing_overflows_and_no_word_breaks(reports, status_page, page, width, media):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    for path in [*(report.page for report in reports.values()), status_page]:
        page.goto(path.as_uri())
        if path == status_page:
            page.wait_for_selector(".track")
        if media == "screen":
            page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate(LAYOUT_FAULTS, media == "print") == [], path.name
        assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("name", ["red", "pipeline"])
def test_all_problems_are_on_the_first_screen(reports, page, name):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(reports[name].page.as_uri())
    count = page.locator(".dv-problems tbody tr").count()
    assert (
        page.inner_text("h1").endswith(f"{count} problems.")
        and count == page.locator(".dv-card.dv-problem").count()
    )
    causes = page.locator('[data-label="Cause"]').all_inner_texts()
    assert causes == page.locator(".dv-problem > .dv-why > li:first-child").all_inner_texts()
    table = page.locator(".dv-problems").bounding_box()
    assert table["y"] + table["height"] < 800


def test_a_green_page_shows_each_pass_once_and_the_key_figures_with_charts(reports, page):
    page.goto(reports["green"].page.as_uri())
    text = page.inner_text("main")
    assert all(text.count(result.message) == 1 for result in reports["green"].results)
    assert page.locator(".dv-verified figure").count() >= 5 and "set aside in rejects" in text
    assert "differ" not in text and "Download" not in text


def test_the_map_marks_the_tables_that_inherit_the_loss(reports, page):
    page.goto(reports["pipeline"].page.as_uri())
    assert "Pipeline report" in page.title()
    marked = page.locator("g.affected text:first-of-type").all_text_contents()
    assert sorted(marked) == ["dw.mart_daily_sales", "finance"]


def test_on_a_phone_the_status_page_leads_to_a_days_result_and_back(reports, status_page, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(status_page.as_uri())
    line = page.locator(".calendar tbody tr", has_text="Every order reaches")
    assert re.search(rf"Failing since {RED}\s+\d+ orders missing", line.inner_text())
    assert re.search(r"[\d.]+% unknown", page.inner_text(".calendar"))
    assert re.search(r"\d+% of the rows", page.inner_text(".calendar"))
    days = line.locator(".track a")
    days.nth(-3).click()
    assert re.search(r"2026-03-09: Passed, \d+ orders arrived", line.inner_text())
    on_sparkline = {"x": 10, "y": 32}
    days.nth(-2).click(position=on_sparkline)
    page.wait_for_url(f"**/{reports['green'].page.name}#*")
    assert "Every order reaches" in page.inner_text(":target")
    page.get_by_text("All days").click()
    page.wait_for_url("**/index.html")


def test_the_mail_leads_with_the_same_problems(reports):
    mail = mail_of(reports["red"])
    problems = reports["red"].problems
    body = mail.get_body(["html"]).get_content()
    headlines = re.findall(r"<h2.*?>(.*?)</h2>", body)
    assert mail["Subject"].endswith(f"{len(problems)} problems.")
    assert headlines[0] == problems[0].title and len(headlines) == 2 * len(problems)
    assert not {result.name for result in reports["red"].results} & set(headlines)
    assert body.index(problems[-1].next_step) < body.index("<img")


@pytest.mark.parametrize("name", ["red", "green"])
def test_the_mail_uses_only_what_outlook_and_gmail_support(reports, page, name):
    body = mail_of(reports[name]).get_body(["html"]).get_content()
    elements = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: elements.append((tag, dict(attributes)))
    parser.feed(body)
    styles = ";".join(attributes.get("style", "") for _, attributes in elements)
    images = [attributes for tag, attributes in elements if tag == "img"]

    assert {tag for tag, _ in elements} <= set(MAIL_TAGS.split())
    assert set(re.findall(r"([\w-]+):", styles)) <= set(MAIL_STYLES.split()) | MAIL_ENHANCEMENTS
    assert not re.search(r"\(|flex|grid|\drem", styles)
    assert all(
        tag in ("td", "body") for tag, attributes in elements if "padding" in attributes.get("style", "")
    )
    assert images and all(each["src"].startswith("cid:") and each["width"] and each["alt"] for each in images)
    assert len(body.encode()) < 100_000
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(body)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
