import re
from base64 import b64encode
from io import BytesIO

import pytest
from PIL import Image

import dvkit as dv
from dvkit.notify import deliver
from dvkit.reports.notify import png
from dvkit.views import chart_spec, figures
from dvkit.views.charts import charts_of
from dvkit.views.style import VERMILION

HOSTILE = '<script>alert(1)</script><img src="x">\r\nBcc: thief@example.com\0 =?utf-8?q?=0ABcc:_x?= \ud800'


@pytest.fixture
def figure(databases):
    rows = [[f"2026-03-{day:02}", None if day == 11 else 1] for day in range(1, 12) for _ in range(5)]
    url = databases.on("sqlite", t={"columns": {"day": "date", "x": "integer"}, "rows": rows})
    result = dv.NotNull(table=dv.connect(url).table("t", time="day"), column="x").run("2026-03-11")
    return chart_spec.to_dict(charts_of([result])[0][0])


def parts(mail):
    return mail.get_body(["plain"]).get_content(), mail.get_body(["html"]).get_content()


def shown(page, mail):
    html = parts(mail)[1]
    for part in mail.walk():
        if part["Content-ID"]:
            data = f"data:image/png;base64,{b64encode(part.get_content()).decode()}"
            html = html.replace(f"cid:{part['Content-ID'].strip('<>')}", data)
    page.set_content(html)
    return page


def test_the_mail_holds_causes_charts_and_the_report_but_no_rows(suite, report, server, figure):
    fields = {"status": "fail", "why": ["All in Köln."], "sample": [{"id": "ROW-17"}], "news": "new"}
    deliver(suite(server.url), report({"a": fields, "b": "skip"}, figures={0: figure}, page="<p>Grüße</p>"))
    (mail,) = server.mails
    assert [part.get_content_type() for part in mail.walk()] == [
        "multipart/mixed",
        "multipart/alternative",
        "text/plain",
        "multipart/related",
        "text/html",
        "image/png",
        "text/html",
    ]
    for body in parts(mail):
        assert (
            "All in Köln." in body and "said of a" in body and "Not judged" in body and "ROW-17" not in body
        )
    assert not re.search(r"<script|<style|<link|<svg|http", parts(mail)[1])
    assert next(mail.iter_attachments()).get_content() == "<p>Grüße</p>"
    assert server.envelopes[0].content.isascii()


def test_a_chart_shows_the_judged_day(figure):
    image = Image.open(BytesIO(png.paint(chart_spec.from_dict(figure)).png)).convert("RGB")
    last_day = image.crop((image.width * 0.9, 0, image.width, image.height))
    assert VERMILION in {"#{:02x}{:02x}{:02x}".format(*colour) for _, colour in last_day.getcolors(10**6)}


def test_a_chart_that_cannot_be_drawn_is_left_out(suite, report, server):
    deliver(suite(server.url), report(figures={0: {"data": [], "layout": {}}}))
    assert "said of a" in parts(server.mails[0])[1]


def test_a_follow_up_stands_behind_its_check(suite, report, server):
    stakes = {"totals": (0.2, None), "which": (0.9, "totals"), "other": (0.5, None)}
    results = {name: {"status": "fail", "stake": s, "after": a} for name, (s, a) in stakes.items()}
    deliver(suite(server.url), report(results))
    assert re.findall(r"said of (\w+)", parts(server.mails[0])[0]) == ["other", "totals", "which"]


def test_a_label_that_the_font_lacks_is_spelt_out_below_the_chart():
    assert png.paint(figures.group_gaps({"Köln": 1, "Київ": -2, "北京": 3}, "")).footnotes == ["北京"]


def test_labels_are_painted_without_the_fonts_of_the_machine():
    first, second = (png.paint(figures.group_gaps({label: 1}, "")).png for label in "äö")
    assert first != second


def test_names_and_values_stay_text_even_on_a_phone(suite, report, server, figure, page):
    fields = {"status": "fail", "message": HOSTILE, "why": [HOSTILE, "x" * 400], "table": HOSTILE}
    figure["title"] = HOSTILE
    deliver(suite(server.url), report({HOSTILE: fields}, suite=HOSTILE, figures={0: figure}))
    (mail,) = server.mails
    assert "Bcc" not in mail and server.recipients == [["data@example.com"]]
    assert "\n" not in mail["Subject"] and "Bcc: thief@example.com" in mail["Subject"]
    page.set_viewport_size({"width": 360, "height": 640})
    shown(page, mail)
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [png.WIDTH * png.SCALE]
    assert page.locator("h2").inner_text().startswith("<script>alert(1)</script>")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_hundreds_of_failures_fit_in_what_gmail_shows(suite, report, server, hook, figure):
    wordy = {"status": "fail", "message": "word " * 1000, "why": ["cause " * 1000] * 20}
    results = {f"check {n} " + "x" * 500: wordy | {"stake": n / 1000} for n in range(600)}
    deliver(suite(server.url, hook.url), report(results, figures=dict.fromkeys(range(570, 600), figure)))
    text, html = parts(server.mails[0])
    assert len(html.encode()) < 100_000 and html.count("<img") == 6
    assert "585 more" in text and text.index("check 599") < text.index("check 598")
    assert "And 595 more." in hook.posts[0]["message"]


def test_one_fault_behind_many_errors_is_told_once(suite, report, server):
    down = {"status": "error", "message": "Cannot connect to dw."}
    deliver(suite(server.url), report({f"check {n}": down for n in range(40)}))
    text = parts(server.mails[0])[0]
    assert text.count("Cannot connect") == 1 and "check 0, check 1 and 38 more" in text


def test_a_chart_is_found_by_its_id_under_a_long_domain(suite, report, server, figure):
    sender = {"from": f"dvkit@{'warehouse-' * 5}team.example.com"}
    deliver(suite(server.url, **sender), report({"a": "fail"}, figures={0: figure}))
    (cid,) = re.findall('src="cid:(.*?)"', parts(server.mails[0])[1])
    assert f"Content-ID: <{cid}>".encode() in server.envelopes[0].content


def test_a_subject_that_just_fits_a_line_does_not_begin_with_a_space(suite, report, server):
    name = "shop " * 8 + "sales"
    deliver(suite(server.url), report(suite=name))
    (mail,) = server.mails
    assert mail["Subject"] == f"[FAIL] {name}: The verdict is fail."
