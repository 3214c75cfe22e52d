from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipectl.spec.model import Schedule

cron = pytest.importorskip("pipectl.server.cron")


def schedule(rule, zone="Europe/Stockholm", catch_up="none"):
    return Schedule("s", None, cron=rule, timezone=zone, catch_up=catch_up)


def at(text):
    return datetime.fromisoformat(text).timestamp()


def fired(rule, start, hours, step=600):
    """As the daemon does it, looking every `step` seconds."""
    handled, times = start, []
    for now in range(int(start), int(start) + hours * 3600, step):
        while due := cron.due_time(rule, handled, now):
            times.append(handled := due)
    return times


def test_a_time_that_a_clock_change_skips_fires_just_after_the_gap():
    times = fired(schedule("30 2 * * *"), at("2026-03-28T12:00+01:00"), 48)
    assert times == [at("2026-03-29T03:00+02:00"), at("2026-03-30T02:30+02:00")]


def test_a_time_that_occurs_twice_fires_once():
    times = fired(schedule("30 2 * * *"), at("2026-10-24T12:00+02:00"), 48)
    assert times == [at("2026-10-25T02:30+02:00"), at("2026-10-26T02:30+01:00")]
    assert cron.next_time(schedule("30 2 * * *"), at("2026-10-25T02:10+01:00")) == at("2026-10-26T02:30+01:00")


@pytest.mark.parametrize("start", ["2026-03-29T00:00+01:00", "2026-10-25T00:00+02:00"])
def test_an_hourly_schedule_fires_every_hour_through_a_clock_change(start):
    assert fired(schedule("0 * * * *"), at(start), 6) == [at(start) + 3600 * hour for hour in range(1, 6)]


@given(
    st.sampled_from(["Europe/Stockholm", "America/Santiago", "Australia/Lord_Howe", "America/Havana", "UTC"]),
    st.integers(0, 3),
    st.integers(0, 59),
)
def test_a_daily_time_fires_once_on_every_day_of_a_year(zone, hour, minute):
    rule, time, days = schedule(f"{minute} {hour} * * *", zone), at("2026-01-01T00:00Z"), []
    for _ in range(365):
        days.append(cron.day_of(rule, time := cron.next_time(rule, time)))
    assert days == [days[0] + timedelta(count) for count in range(365)]


@pytest.mark.parametrize(
    ("catch_up", "now", "due"),
    [
        ("all", "2026-05-10T12:00Z", "2026-05-02T02:00Z"),
        ("latest", "2026-05-10T12:00Z", "2026-05-10T02:00Z"),
        ("none", "2026-05-10T12:00Z", None),
        ("none", "2026-05-10T02:00:30Z", "2026-05-10T02:00Z"),
        ("all", "2026-04-01T12:00Z", None),  # the clock was set back
    ],
)
def test_missed_times(catch_up, now, due):
    assert cron.due_time(schedule("0 2 * * *", "UTC", catch_up), at("2026-05-01T02:00Z"), at(now)) == (due and at(due))


def test_the_latest_of_very_many_missed_times():
    rule = schedule("* * * * * *", catch_up="latest")
    assert cron.due_time(rule, at("2000-01-01T00:00Z"), at("2026-05-10T12:00:07.5Z")) == at("2026-05-10T12:00:07Z")


def test_pauses_double_up_to_five_minutes():
    assert [cron.pause_after(failures) for failures in (0, 1, 2, 3, 10, 10**6)] == [0, 1, 2, 4, 300, 300]
