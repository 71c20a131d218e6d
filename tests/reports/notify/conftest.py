from datetime import date
from itertools import count

import pytest

from dvkit.checks.base.finding import worst
from dvkit.reports import Report
from dvkit.reports.notify import retry
from dvkit.runs.suite import Suite
from tests.support import listeners


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", (0, 0, 0))


@pytest.fixture
def server():
    with listeners.mail_server() as running:
        yield running


@pytest.fixture
def hook():
    with listeners.webhook() as running:
        yield running


@pytest.fixture
def suite(tmp_path):
    """A suite that mails through `smtp` and alarms `urls`. Other keywords are the mail's settings."""

    def make(smtp=None, urls=(), link=None, history="sqlite:///history.db", **email):
        email = {"smtp": smtp, "from": "dvkit@example.com", "to": "data@example.com", **email}
        notify = {"email": email if smtp else None, "urls": urls, "link": link}
        return Suite(name="shop", path=tmp_path / "dvkit.yml", history=history, notify=notify)

    return make


@pytest.fixture
def report(tmp_path):
    """A report whose results are given by name, each as a status or as fields."""
    numbers = count()

    def make(results=None, day=11, page="<p>The page</p>", **fields):
        results = [
            {"name": name, "check": "rule", "table": "sales", "message": f"said of {name}"}
            | ({"status": given} if isinstance(given, str) else given)
            for name, given in (results or {"a": "fail"}).items()
        ]
        status = worst(result["status"] for result in results)
        run = {
            "suite": "shop",
            "date": f"2026-03-{day:02}",
            "status": status,
            "verdict": f"The verdict is {status}.",
            "results": results,
        }
        path = tmp_path / f"shop-2026-03-{day}.html"
        path.write_text(page, "utf-8")
        fields = {"suite": "shop", "run": run, "started": str(next(numbers))} | fields
        return Report(date=date(2026, 3, day), page=path, **fields)

    return make
