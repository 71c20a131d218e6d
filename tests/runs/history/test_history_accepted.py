"""A pass that follows `dvkit accept` is not a recovery."""

import pytest

from dvkit.reports.notify.alarms import find_news


def news_of(run, known):
    return find_news(known, run.to_record().results, str(run.date), ["fail"], is_complete=True)


@pytest.fixture
def changed(project):
    """A project whose table lost a column after its first run."""
    project.define("name: shape, check: schema, table: t")
    project.data("a,b", "1,2")
    project.run(1)
    project.data("a", "1")
    return project


@pytest.mark.parametrize(
    ("accepted_day", "is_rerun"), [("2026-03-02", False), ("2026-03-03", False), ("2026-03-03", True)]
)
def test_the_day_after_an_acceptance_is_not_told_as_a_recovery(changed, accepted_day, is_rerun):
    changed.run(2)
    alarms = news_of(changed.run(3), {}).open_alarms
    assert alarms
    changed.suite.past().accept("shape", accepted_day)
    if is_rerun:
        assert changed.run(3)["shape"].change == "accepted"

    run = changed.run(4)
    news = news_of(run, alarms)
    assert run["shape"].status == "pass"
    assert run["shape"].change == "accepted"
    assert not news.recovered and not news.open_alarms
    assert changed.run(5)["shape"].change is None


def test_a_later_failure_that_is_mended_still_recovers(changed):
    changed.run(2)
    changed.suite.past().accept("shape")
    changed.run(3)
    changed.data("c", "1")
    alarms = news_of(changed.run(4), {}).open_alarms
    changed.data("a", "1")
    run = changed.run(5)
    assert run["shape"].change == "recovered"
    assert news_of(run, alarms).recovered == ["shape"]
