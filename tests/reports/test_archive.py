"""`released/` holds a report as the first release saved it. Do not regenerate it."""

import shutil
from dataclasses import replace
from datetime import UTC, date, datetime
from email import message_from_bytes, policy
from pathlib import Path

import pytest

import dvkit as dv
from dvkit.notify import deliver
from dvkit.reports.notify.plotly_charts import from_plotly
from dvkit.views import figures
from dvkit.views.plotly_figure import to_plotly

RELEASED = Path(__file__).parent / "released" / "shop-2026-03-11.json"


@pytest.fixture
def released(tmp_path):
    return dv.Report.load(shutil.copy(RELEASED, tmp_path))


def test_a_report_of_the_first_release_loads(released):
    failed, passed = released.results
    assert (released.date, released.status, released.exit_status()) == (date(2026, 3, 11), "fail", 1)
    assert (failed.kind, failed.value, failed.impact, passed.status) == ("unique", 1, 1 / 3, "pass")
    assert failed.start == datetime(2026, 3, 11, tzinfo=UTC)
    assert released.run["results"][0]["start"] == "2026-03-11T00:00:00+00:00"


def test_a_report_of_the_first_release_is_mailed_with_its_chart(released, tmp_path):
    email = {"smtp": "smtp://127.0.0.1", "from": "a@example.com", "to": "b@example.com"}
    suite = dv.Suite(name="shop", path=tmp_path / "dvkit.yml", notify={"email": email})
    assert not deliver(suite, released, dry_run=True).problems
    mail = message_from_bytes(released.page.with_suffix(".eml").read_bytes(), policy=policy.default)
    assert mail["Subject"].startswith("[FAIL] shop")
    assert "repeating another's id" in mail.get_body(["plain"]).get_content()
    assert "image/png" in [part.get_content_type() for part in mail.walk()]


def test_a_plotly_figure_over_time_is_read_with_its_band_and_its_lines():
    days = [datetime(2026, 3, day) for day in (9, 10, 11)]
    chart = figures.trend(days, [10, 11, 2], "Rows < 5", [10, 10, 10], [7, 8, 9], [12, 13, 14])
    read = from_plotly(to_plotly(chart))
    assert (read.title, read.bands) == (chart.title, chart.bands)
    assert read.series == [replace(series, tooltips=[]) for series in chart.series]
