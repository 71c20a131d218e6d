"""However time is stored, windows, periods and hours come out the same."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import dvkit as dv
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.tables.rows import HOUR

BERLIN = ZoneInfo("Europe/Berlin")
# Every 50 minutes around the night on which the clocks go back.
INSTANTS = [datetime(2025, 10, 10, tzinfo=UTC) + timedelta(minutes=50 * n) for n in range(560)]
LOCAL = [instant.astimezone(BERLIN) for instant in INSTANTS]
WITH_HOURS = {
    "plain": ("timestamp", lambda t: t.replace(tzinfo=None), {}),
    "utc": ("timestamp", lambda t: t.astimezone(UTC).replace(tzinfo=None), {"timezone": "UTC"}),
    "new_york": (
        "timestamp",
        lambda t: f"{t.astimezone(ZoneInfo('America/New_York')):%F %T}",
        {"timezone": "America/New_York"},
    ),
    "iso": ("text", lambda t: f"{t:%FT%T}", {}),
    "iso_offset": ("text", datetime.isoformat, {}),
    "iso_short_offsets": ("text", lambda t: t.isoformat()[: -3 if t.minute == 50 else None], {}),
    "iso_bare_offsets": ("text", lambda t: f"{t:%FT%T%z}", {}),
    "iso_mixed": ("text", lambda t: f"{t.astimezone(UTC):%FT%T}Z" if t.minute == 50 else f"{t:%F %T}", {}),
    "seconds": ("bigint", lambda t: int(t.timestamp()), {}),
    "milliseconds": ("bigint", lambda t: int(t.timestamp() * 1000), {}),
}
DAYS = {
    "real_date": ("date", datetime.date, {}),
    "number": ("int", lambda t: int(f"{t:%Y%m%d}"), {}),
    "digits": ("text", lambda t: f"{t:%Y%m%d}", {}),
    "iso_date": ("text", lambda t: f"{t:%F}", {}),
}


def test_every_way_to_store_time(database, engine):
    ways = WITH_HOURS | DAYS
    if engine != "mariadb":
        ways = ways | {"zoned": ("timestamptz", lambda t: t, {})}
    if engine == "clickhouse":
        ways = {name: way for name, way in ways.items() if way[0] != "timestamp"}
    rows = [[store(moment) for _, store, _ in ways.values()] for moment in LOCAL]
    db = dv.connect(database(t={"columns": {name: way[0] for name, way in ways.items()}, "rows": rows}))
    per_day = Counter(moment.date() for moment in LOCAL)
    hours = Counter((moment.hour,) for moment in LOCAL if moment.day == 26)

    for name, (_, _, fields) in ways.items():
        table = db.table("t", time=name, **fields)
        day = dv.RowCount(table=table).run("2025-10-26", timezone="Europe/Berlin")
        assert (day.value, day.related) == (hours.total(), ()), name
        past = day.ask(day.evidence.timeline(10))
        assert {start.date(): cell.rows for start, cell in past.items()} == {
            d: n for d, n in per_day.items() if 17 <= d.day <= 26
        }, name
        week = dv.RowCount(table=table, window="7d").run("2025-10-27", timezone="Europe/Berlin")
        weeks = [sum(n for d, n in per_day.items() if first <= d.day < first + 7) for first in (14, 21)]
        assert [cell.rows for cell in week.ask(week.evidence.timeline(2)).values()] == weeks, name
        late = dv.RowCount(table=table, window="6h").run(until="2025-10-26T14:00", timezone="Europe/Berlin")
        if name in DAYS:
            assert late.status == "error" and "whole days" in late.message
        else:
            assert late.value == sum(hours[hour,] for hour in range(8, 14)), name
            assert {
                k: c.rows for k, c in day.ask(LevelEvidence(day.evidence.rows).cells([HOUR])).items()
            } == hours, name


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("date", ["2026-03-11", "9999-12-31", "1900-01-01", None]),
        ("int", [20260311, -1, 0, 99991231]),
        ("text", ["2026-03-11", "", "soon", "25/03/2026"]),
    ],
)
def test_placeholders_are_in_no_window(database, kind, values):
    db = dv.connect(database(t={"columns": {"d": kind}, "rows": [[value] for value in values]}))
    result = dv.RowCount(table=db.table("t", time="d", undated="fail")).run("2026-03-11")
    assert result.value == 1
    assert [(each.name, each.status, each.value) for each in result.related] == [
        ("t: rows are dated", "fail", 3)
    ]


@pytest.mark.parametrize(("kind", "value"), [("text", "11/03/2026"), ("int", 46092), ("text", "March 11")])
def test_a_time_that_cannot_be_read_is_named(database, kind, value):
    db = dv.connect(database(t={"columns": {"d": kind}, "rows": [[value]]}))
    result = dv.RowCount(table=db.table("t", time="d")).run("2026-03-11")
    assert result.status == "error" and str(value) in result.message


def test_a_snapshot_is_read_at_the_last_date_only(database):
    url = database(t={"columns": {"id": "int", "d": "date"}, "rows": [[1, "2026-03-10"], [1, "2026-03-11"]]})
    stock = dv.connect(url).table("t", time="d", snapshot=True)
    assert dv.RowCount(table=stock, window="7d").run("2026-03-11").value == 1
    assert dv.Unique(table=stock, key="id").run("2026-03-11").status == "pass"


def test_a_date_as_maximum_takes_in_its_whole_day(database):
    url = database(
        t={"columns": {"at": "timestamp"}, "rows": [["2026-03-11 23:59:59.5"], ["2026-03-12 00:00:00"]]}
    )
    assert dv.Range(table=dv.connect(url)["t"], column="at", max="2026-03-11").run().value == 1


@pytest.mark.parametrize("engine", ["sqlite", "mariadb"])
def test_a_time_that_the_engine_cannot_read_is_undated(database):
    rows = [["2026-03-11T15:00:00Z"], ["2026-03-11T15:00:00+99:00"]]
    table = dv.connect(database(t={"columns": {"at": "text"}, "rows": rows})).table("t", time="at")
    run = dv.Suite(checks=[dv.RowCount(table=table)]).run("2026-03-11")
    assert [(result.kind, result.value) for result in run] == [("dated", 1), ("row_count", 1)]


def test_hourly_runs_miss_no_row_and_find_no_hour_empty_when_the_clocks_go_forward(database):
    rows = [[f"2026-03-29 0{hour}:30:00"] for hour in (0, 1, 3)]
    table = dv.connect(database(t={"columns": {"at": "timestamp"}, "rows": rows})).table("t", time="at")
    check = dv.RowCount(table=table, window="1h")
    ends = (f"2026-03-29T0{hour}:00" for hour in (1, 3, 4))
    assert [check.run(until=end, timezone="Europe/Berlin").value for end in ends] == [1, 1, 1]


@pytest.mark.parametrize("ending", ["", "Z", "+00:00"])
def test_the_last_microsecond_of_a_day_is_in_that_day(database, ending):
    url = database(t={"columns": {"at": "text"}, "rows": [[f"2026-03-11T23:59:59.999999{ending}"]]})
    result = dv.RowCount(table=dv.connect(url).table("t", time="at")).run("2026-03-11")
    assert result.value == 1 and list(result.ask(result.evidence.timeline())) == [datetime(2026, 3, 11)]
