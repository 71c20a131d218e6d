"""The demo's own suite finds each planted fault with its cause, and nothing else."""

import datetime as dt
import json

import pytest

from dvkit.demo import build
from dvkit.runs.suite import Suite

LAST_DAY = dt.date(2026, 3, 11)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Suite.load(build(tmp_path_factory.mktemp("demo"), LAST_DAY))


def not_passed(suite, day):
    results = json.loads(suite.run(day).to_json())["results"]
    return {result["name"]: result for result in results if result["status"] != "pass"}


def test_each_fault_fails_its_check_and_names_its_cause(suite):
    failed = not_passed(suite, LAST_DAY)
    unforeseen = failed.pop("Orders look as usual: delivery")
    assert (unforeseen["status"], unforeseen["causes"][0]["segment"]) == ("warn", {"channel": "phone"})
    assert not any(result["upstream"] for result in failed.values())
    assert {result["status"] for result in failed.values()} == {"fail"}
    assert {
        name: [cause["segment"] for cause in result["causes"][:1]] for name, result in failed.items()
    } == {
        "Every order reaches the warehouse": [{"channel": "online"}],
        "Which orders are not in the warehouse, whether lost or set aside": [{"channel": "online"}],
        "We know where our customers are": [{"payment": "instalments"}],
        "Revenue is spread over the categories as usual": [{"product": "Hose reel"}],
        "Store visits are at their usual level": [{"region": "North"}],
    }
    assert failed["Every order reaches the warehouse"]["details"]["shape"] == "lost rows"
    shift = failed["Revenue is spread over the categories as usual"]
    assert "Kitchen" in shift["message"] and "Garden" in shift["message"]
    garden = {"Hose reel", "Planter", "Bird feeder", "Pruning shears"}
    assert {cause["segment"]["product"] for cause in shift["causes"]} == garden


@pytest.mark.parametrize("days_before", [1, 3, 69])
def test_an_ordinary_day_raises_no_alarm(suite, days_before):
    results = not_passed(suite, LAST_DAY - dt.timedelta(days_before))
    assert [result["message"] for result in results.values() if result["status"] != "skip"] == []
