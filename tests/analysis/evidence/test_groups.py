"""A group is the same on both sides, however each stores it."""

import pandas as pd
import pytest

import dvkit as dv

# Berlin's clocks go back in the middle of these.
INSTANTS = pd.date_range("2026-10-24 22:00", periods=8, freq="30min", tz="UTC")


def stored(zone, plain=False, spelling=None):
    moments = INSTANTS.tz_convert(zone)
    moments = moments.tz_localize(None) if plain else moments
    return {"at": moments.strftime(spelling) if spelling else moments, "zone": zone if plain else None}


def reconciled(source, target, amounts=range(8)):
    sides = [
        dv.table(pd.DataFrame({"at": side["at"], "v": list(values)}), timezone=side["zone"])
        for side, values in ((source, range(8)), (target, amounts))
    ]
    check = dv.Reconcile(source=sides[0], target=sides[1], by="at", measures="sum(v)")
    return check.run(timezone="Europe/Berlin", causes=False)


@pytest.mark.parametrize("source", [stored("UTC"), stored("UTC", plain=True)], ids=["zoned", "plain"])
@pytest.mark.parametrize(
    "target",
    [
        stored("UTC", plain=True),
        stored("America/New_York", plain=True),
        stored("Europe/Berlin", plain=True),
        stored("UTC", plain=True, spelling="%Y-%m-%dT%H:%M:%S.000"),
        stored("Asia/Tokyo", spelling="%Y-%m-%d %H:%M%z"),
    ],
    ids=["utc", "new york", "berlin", "plain text", "text with offset"],
)
def test_equal_instants_are_one_group(source, target):
    assert reconciled(source, target).status == "pass"
    assert reconciled(source, target, [1, 0, *range(2, 8)]).value == 2


def test_the_hour_that_comes_twice_is_two_groups():
    assert reconciled(stored("UTC"), stored("UTC", plain=True), [0, 1, 2, 3, 6, 5, 4, 7]).value == 2


@pytest.mark.parametrize("day", [pd.Timestamp("2026-03-11").date(), 20260311, "2026-03-11"])
def test_a_plain_midnight_meets_its_day(day):
    source = dv.table(pd.DataFrame({"at": [pd.Timestamp("2026-03-11")]}))
    check = dv.Reconcile(source=source, target=dv.table(pd.DataFrame({"at": [day]})), by="at")
    assert check.run(timezone="Europe/Berlin").status == "pass"
