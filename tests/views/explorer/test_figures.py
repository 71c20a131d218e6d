"""The bars' figures add up along any path of splits, and a kept check says what its view said."""

import random
from datetime import date, datetime, timedelta
from itertools import permutations
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import dvkit as dv

HOUR = "hour of day"
BERLIN = ZoneInfo("Europe/Berlin")
# The clocks changed three days before, so the like periods have another offset.
DAY = date(2026, 4, 1)
SPELLINGS = {
    "local": ("timestamp", lambda at: f"{at:%Y-%m-%d %H:%M:%S}"),
    "text": ("text", lambda at: f"{at:%Y-%m-%dT%H:%M:%S}"),
    "epoch": ("bigint", lambda at: int(at.timestamp())),
    "zoned": ("timestamptz", lambda at: at.isoformat()),
}


def visits(kind, spelt):
    """Nine weeks of counts. On the last day the North has none from 14:00."""
    chance = random.Random(1)
    rows = []
    for back in range(63):
        day = DAY - timedelta(back)
        for hour in (0, 9, 14):
            at = datetime(day.year, day.month, day.day, hour, 30, tzinfo=BERLIN)
            regions = ["South"] if (back, hour) == (0, 14) else ["North", "South"]
            rows += [[spelt(at), region, chance.randint(98, 102)] for region in regions]
    return {"columns": {"seen": kind, "region": "text", "visitors": "int"}, "rows": rows}


def explored(url, **fields):
    check = dv.Trend(table=dv.connect(url).table("t", time="seen"), measure="sum(visitors)", **fields)
    result = check.run(DAY, timezone="Europe/Berlin")
    return result, result.explore()


@pytest.mark.parametrize(
    ("engine", "spelling"),
    [("sqlite", "local"), ("mariadb", "local"), ("postgresql", "zoned"), *(("duckdb", s) for s in SPELLINGS)],
)
def test_segments_add_up_to_their_parent_along_any_path(database, spelling):
    result, explorer = explored(database(t=visits(*SPELLINGS[spelling])))
    chance = random.Random(2)
    for path in permutations(["region", HOUR, "seen"]):
        parent = [result.value, result.details["expected"]]
        for dimension in path:
            bars = explorer.split_by(dimension).bars()[["found", "expected"]]
            assert bars.sum().tolist() == pytest.approx(parent), path
            assert len(bars) <= 3 and bars["expected"].min() > 90, path
            value = chance.choice(list(bars.index))
            parent = bars.loc[value].tolist()
            explorer.narrow({dimension: value})
        explorer.back(len(path))

    for dimension in (HOUR, "seen"):
        worst = explorer.split_by(dimension).bars().index[0]
        regions = explorer.narrow({dimension: worst}).split_by("region").bars()
        assert (regions.index[0], regions["found"].iloc[0]) == ("North", 0)
        assert explorer.failing_days() == [DAY]
        with pytest.raises(dv.DvkitError, match="Go back"):
            explorer.keep()
        explorer.back()


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize(
    ("kind", "spelling"), [("date", "%Y-%m-%d"), ("int", "%Y%m%d"), ("text", "%Y/%m/%d")]
)
def test_a_day_is_held_against_the_like_days(database, kind, spelling):
    result, explorer = explored(database(t=visits(kind, lambda at: at.strftime(spelling))))
    days = explorer.split_by("seen").bars()
    assert days["expected"].tolist() == pytest.approx([result.details["expected"]])
    regions = explorer.narrow(seen=days.index[0]).split_by("region").bars()
    assert regions["expected"].sum() == pytest.approx(result.details["expected"])


def test_the_past_of_a_rule_can_be_narrowed_to_an_hour(database):
    table = dv.connect(database(t=visits(*SPELLINGS["local"]))).table("t", time="seen")
    explorer = dv.Range(table=table, column="visitors", max=0).run(DAY).explore()
    assert len(explorer.narrow({HOUR: 14}).failing_days()) == 28


def test_the_noise_of_floats_is_no_gap(database):
    chance = random.Random(3)
    rows = [[n, "ab"[n % 2], f"{chance.randint(1, 99_999) / 100:.2f}"] for n in range(4000)]
    columns = {"id": "int", "channel": "text"}
    source = {"columns": columns | {"amount": "float"}, "rows": rows}
    target = {"columns": columns | {"amount": "decimal(9,2)"}, "rows": rows[1:]}
    db = dv.connect(database(source=source, target=target))
    result = dv.Reconcile(source=db["source"], target=db["target"], measures={"revenue": "sum(amount)"}).run()
    gaps = result.explore().split_by("channel").bars()["gap"]
    assert gaps.to_dict() == {"a": float(rows[0][2]), "b": 0}


def test_a_kept_value_of_a_distribution_gives_the_verdict_of_its_view():
    chance = random.Random(4)
    rows = [
        (DAY - timedelta(back), category, chance.gauss(1000, 20) - 60 * ((back, category) == (0, "Kitchen")))
        for back in range(90)
        for category in ("Kitchen", "Garden", "Tools")
    ]
    table = dv.table(pd.DataFrame(rows, columns=["day", "category", "amount"]), time="day")
    settings = {"lookback": "70d", "exclude": DAY - timedelta(7), "tags": ["shop"]}
    check = dv.Distribution(table=table, column="category", measure="sum(amount)", **settings)
    explorer = check.run(DAY).explore().narrow(category="Kitchen")
    verdicts = []
    for sensitivity in (0.25, 1, 4):
        kept = explorer.tune(sensitivity).keep().check
        verdicts.append(kept.run(DAY).status)
        assert (verdicts[-1] == "fail") == (DAY in explorer.failing_days())
        assert all(getattr(kept, name) == getattr(check, name) for name in settings)
    assert (verdicts[0], verdicts[-1]) == ("pass", "fail")


def test_a_day_fails_in_the_view_when_any_group_of_the_trend_does():
    chance = random.Random(5)
    halved = {(0, "North", "web"), (9, "South", "web"), (0, "South", "store")}
    rows = [
        (
            DAY - timedelta(back),
            region,
            channel,
            chance.randint(990, 1010) / (1 + ((back, region, channel) in halved)),
        )
        for back in range(90)
        for region in ("North", "South")
        for channel in ("web", "store")
    ]
    table = dv.table(pd.DataFrame(rows, columns=["day", "region", "channel", "amount"]), time="day")
    explorer = dv.Trend(table=table, measure="sum(amount)", by="region").run(DAY).explore()
    assert explorer.failing_days() == [DAY - timedelta(9), DAY]
    for channel, failing in {"web": [DAY - timedelta(9), DAY], "store": [DAY]}.items():
        assert explorer.narrow(channel=channel).failing_days() == failing
        kept = explorer.keep().check
        days = [DAY - timedelta(back) for back in (9, 4, 0)]
        assert [day for day in days if kept.run(day).status == "fail"] == failing
