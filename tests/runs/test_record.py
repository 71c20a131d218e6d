import json
from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

import dvkit as dv
from dvkit.runs import listener
from dvkit.runs.formats import to_json
from dvkit.runs.record import ResultRecord, RunRecord


@pytest.fixture
def suite(tmp_path):
    frame = pd.DataFrame({"id": [1, 1, 2], "at": pd.to_datetime(["2026-03-11"] * 3)})
    orders = dv.table(frame, name="orders", time="at")
    checks = [dv.Unique(table=orders, key="id", tags="keys"), dv.NotNull(table=orders, column="id")]
    return dv.Suite(checks=checks, timezone="Europe/Berlin", history=f"sqlite:///{tmp_path}/history.db")


def test_a_run_round_trips_through_json(suite):
    run = suite.run("2026-03-11")
    text = run.to_json()
    read = RunRecord.from_dict(json.loads(text, parse_float=Decimal))

    assert json.loads(to_json(read.to_dict())) == json.loads(text)
    assert (read.date, read.status) == (date(2026, 3, 11), "fail")
    assert [(each.kind, each.start, each.end, each.impact) for each in read.results] == [
        (each.kind, each.start, each.end, each.to_record().impact) for each in run
    ]
    assert read.results[1].start.isoformat() == "2026-03-11T00:00:00+01:00"
    assert RunRecord.from_dict(run.to_dict()) == run.to_record()


def test_keys_that_a_saved_result_lacks_get_their_defaults():
    read = ResultRecord.from_dict({"name": "ids", "check": "unique", "status": "pass", "message": "Fine"})
    assert (read.kind, read.whole_table, read.owner, read.impact) == ("unique", False, [], 0)


@pytest.mark.parametrize(("saved", "impact"), [(False, 0), (True, 1), (Decimal("0.1"), 0.1)])
def test_the_impact_is_read_as_a_float_however_a_check_gave_it(saved, impact):
    data = {"name": "ids", "check": "unique", "status": "fail", "message": "Late", "stake": saved}
    assert ResultRecord.from_dict(data).impact == impact


def test_a_listener_hears_each_run_and_decides_only_where_the_caller_did_not(suite, monkeypatch):
    heard = []

    class Recording(listener.RunListener):
        def should_record(self, suite, day):
            return True

        def run_finished(self, suite, run):
            heard.append(run.date)
            return run

    monkeypatch.setattr(listener, "_listener", Recording())
    suite.run("2026-03-10", record=False)
    suite.run("2026-03-11")

    assert heard == [date(2026, 3, 10), date(2026, 3, 11)]
    assert {str(day)[:10] for day in suite.past().frame()["date"]} == {"2026-03-11"}
