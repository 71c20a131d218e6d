import pytest
from hypothesis import given
from hypothesis import strategies as st

from dvkit.checks.base.finding import TROUBLE, WORST_FIRST
from dvkit.reports.notify.alarms import find_news
from dvkit.runs.record import ResultRecord

EMPTY = ResultRecord(name="sales: has rows", kind="has_rows", table="sales", status="fail", message="")


def result(name, status, key=None):
    return ResultRecord(name=name, kind="rule", table="sales", status=status, message="", key=key)


def after(first, second, date="2026-03-12", whole=True):
    return find_news(
        find_news({}, first, "2026-03-11", TROUBLE, True).open_alarms, second, date, TROUBLE, whole
    )


@pytest.mark.parametrize(
    "later",
    [
        {"second": [result("a", "skip")]},
        {"second": [result("a", "pending")]},
        {"second": [result("a", "pass")], "date": "2026-03-10"},
        {"second": [result("b", "pass")], "whole": False},
        {"second": [result("a", "pass"), result("a", "fail")]},
    ],
    ids=["skipped", "pending", "an earlier date", "other checks", "a recheck"],
)
def test_an_alarm_ends_only_on_evidence(later):
    heard = after([result("a", "fail")], **later)
    assert not heard and list(heard.open_alarms) == ["a"]


def test_a_table_that_has_rows_again_has_recovered_but_not_one_that_is_unreachable():
    assert after([EMPTY], [result("a", "pass")]).recovered == ["sales: has rows"]
    assert after([EMPTY], [result("a", "error")]).recovered == []


def test_a_template_that_runs_only_some_checks_still_ends_what_it_disproves():
    broke = ResultRecord(name="The run", kind="run", status="error", message="")
    heard = after([broke, EMPTY, result("a", "error")], [result("a: x", "pass")], whole=False)
    assert sorted(heard.recovered) == ["The run", "a", "sales: has rows"] and not heard.open_alarms


def test_a_day_that_is_no_longer_judged_is_not_said_to_have_recovered():
    rechecked = result("a: 2026-03-10", "fail", key="k")
    assert after([rechecked], [result("a", "pass", key="k")]).recovered == ["a"]


def test_a_removed_check_has_not_recovered():
    heard = after([result("a", "fail")], [result("b", "pass")])
    assert not heard and not heard.open_alarms


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from(WORST_FIRST)), max_size=8))
def test_all_trouble_is_told_and_nothing_twice(runs):
    standing, last_told = {}, {}
    for day, statuses in enumerate(runs):
        results = [result(name, status) for name, status in statuses.items()]
        heard = find_news(standing, results, str(day), TROUBLE, True)
        standing = heard.open_alarms
        last_told |= {each.name: each.status for each in heard.raised}
        last_told |= dict.fromkeys(heard.recovered, "pass")
        assert all(last_told[name] == status for name, status in statuses.items() if status in TROUBLE)
        assert not find_news(standing, results, str(day), TROUBLE, True)
