from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dvkit.reports.schedule.state import ScheduledJob, ScheduleState, StateFile, advance, next_run
from dvkit.runs.suite_file.schedule import Schedule

BERLIN = ZoneInfo("Europe/Berlin")
# Clocks change at night, at midnight (Santiago, Havana), and by half an hour (Lord Howe).
CHANGES = [
    ("Europe/Berlin", "2026-03-29"),
    ("Europe/Berlin", "2026-10-25"),
    ("America/Santiago", "2026-04-05"),
    ("America/Santiago", "2026-09-06"),
    ("America/Havana", "2026-03-08"),
    ("America/Havana", "2026-11-01"),
    ("Australia/Lord_Howe", "2026-04-05"),
    ("Australia/Lord_Howe", "2026-10-04"),
]


def at(text, zone=BERLIN):
    return datetime.fromisoformat(text).replace(tzinfo=zone).astimezone(UTC)


def watch(cron, start, hours, zone=BERLIN, hourly=False):
    """The jobs of a scheduler that wakes every ten minutes."""
    state, jobs, schedule = ScheduleState(start), [], Schedule(cron=cron)
    for tick in range(hours * 6 + 1):
        now = start + timedelta(minutes=10 * tick)
        state, _ = advance(state, schedule, zone, now, hourly)
        while job := state.due_job(now):
            state = state.without_job(job)
            jobs.append(job)
    return jobs


@pytest.mark.parametrize(
    ("start", "times"),
    [
        ("2026-03-28", ["28 02:30+0100", "29 03:00+0200", "30 02:30+0200"]),
        ("2026-10-24", ["24 02:30+0200", "25 02:30+0200", "26 02:30+0100"]),
    ],
)
def test_a_time_that_is_skipped_or_repeated_runs_once(start, times):
    jobs = watch("30 2 * * *", at(start), 70)
    assert [f"{job.slot.astimezone(BERLIN):%d %H:%M%z}" for job in jobs] == times


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_an_hourly_suite_runs_every_real_hour(day, hours):
    jobs = watch("10 * * * *", at(day), hours, hourly=True)
    assert [job.period(BERLIN)[1].astimezone(UTC) for job in jobs] == [
        at(day) + timedelta(hours=n) for n in range(hours)
    ]


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@settings(max_examples=12)
@given(st.sampled_from([0, 1, 2, 3, 7, 23]), st.sampled_from([0, 15, 30]))
def test_a_daily_suite_checks_every_date_once(zone, day, hour, minute):
    zone, first = ZoneInfo(zone), date.fromisoformat(day) - timedelta(days=2)
    jobs = watch(f"{minute} {hour} * * *", at(str(first), zone) - timedelta(minutes=10), 100, zone)
    assert [job.period(zone)[0] for job in jobs[:4]] == [first + timedelta(days=n - 1) for n in range(4)]


def test_missed_runs_are_caught_up_oldest_first_within_the_bound():
    schedule = Schedule(cron="0 7 * * *", catch_up=3)
    state, too_old = advance(ScheduleState(at("2026-03-01T08:00")), schedule, BERLIN, at("2026-03-06T12:00"))
    assert [job.period(BERLIN)[0].day for job in state.jobs] == [3, 4, 5]
    assert [day.day for day in too_old] == [1, 2]


@pytest.mark.parametrize(("hourly", "hours"), [(False, [23, 1]), (True, [22, 23, 0, 1])])
def test_of_missed_runs_for_the_same_period_only_the_last_is_made(hourly, hours):
    schedule = Schedule(cron="*/20 * * * *")
    state, _ = advance(
        ScheduleState(at("2026-03-01T22:05")), schedule, BERLIN, at("2026-03-02T01:30"), hourly
    )
    assert [job.period(BERLIN)[1].hour for job in state.jobs] == hours


def test_a_clock_set_back_repeats_nothing():
    state, schedule = ScheduleState(at("2026-03-02T07:01")), Schedule(cron="0 7 * * *")
    for now in ("2026-03-02T06:00", "2026-03-02T07:02"):
        state, _ = advance(state, schedule, BERLIN, at(now))
    assert not state.jobs and state.next_time(schedule, BERLIN) == at("2026-03-03T07:00")


@pytest.mark.parametrize(
    ("cron", "minutes"), [("0 7 * * *", [15, 45, 105, 225, 465, 945]), ("@hourly", [15, 45])]
)
def test_a_run_that_broke_is_made_again_at_growing_intervals_until_the_next_is_due(cron, minutes):
    slot = now = at("2026-03-11T07:00")
    found = []
    while now := next_run(
        ScheduledJob(slot, now, slot + timedelta(days=2), runs=len(found) + 1),
        Schedule(cron=cron),
        BERLIN,
        now,
    ):
        found.append((now - slot) / timedelta(minutes=1))
    assert found == minutes


def test_a_state_file_of_the_first_release_is_read(tmp_path):
    file = StateFile(tmp_path / "dvkit.yml")
    assert file.path == tmp_path / ".dvkit" / "schedule" / "dvkit.yml.json"
    file.path.parent.mkdir(parents=True)
    file.path.write_text(
        '{"agenda": {"seen": "2026-03-12T07:00:00Z", "jobs": [{"slot": "2026-03-12T07:00:00Z", '
        '"due": "2026-03-12T07:00:00Z", "give_up": "2026-03-14T07:00:00Z", "run": true, "runs": 1, '
        '"pending": true, "told": "ab", "error": null}]}, "running": null}'
    )
    slot = at("2026-03-12T07:00", UTC)
    job = ScheduledJob(slot, slot, slot + timedelta(days=2), runs=1, pending=True, told="ab")
    assert file.read() == (ScheduleState(slot, (job,)), None)
