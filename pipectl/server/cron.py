"""When a schedule is due. Times are seconds since the epoch, which a clock change neither repeats nor skips."""

from datetime import date, datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

from cronsim import CronSim
from tzlocal import get_localzone

from pipectl.spec.model import Schedule

GRACE = 60.0  # a time is not missed until it is this late, so that a restart loses none
_LONGEST_PAUSE = 300.0


def next_time(schedule: Schedule, after: float) -> float | None:
    assert schedule.cron
    times = CronSim(schedule.cron, datetime.fromtimestamp(after, zone_of(schedule)))
    # From within a repeated hour, cronsim offers that hour's first pass, which is over.
    return next((time for time in map(datetime.timestamp, times) if time > after), None)


def due_time(schedule: Schedule, handled: float, now: float) -> float | None:
    """The time to run for at `now`, if every time up to `handled` has been dealt with."""
    if schedule.catch_up == "none":
        handled = max(handled, now - GRACE)
    due = next_time(schedule, handled)
    if due is None or due > now:
        return None
    if schedule.catch_up == "all":
        return due
    end = now  # halve the way to the last time, as a long stop may have missed millions
    while end - due >= 1:
        middle = (due + end) / 2
        later = next_time(schedule, middle)
        due, end = (later, end) if later is not None and later <= now else (due, middle)
    return due


def pause_after(failures: int) -> float:
    """How long a continuous schedule waits after so many runs in a row that did not succeed."""
    return min(2.0 ** min(failures - 1, 30), _LONGEST_PAUSE) if failures else 0.0


def day_of(schedule: Schedule, time: float) -> date:
    return datetime.fromtimestamp(time, zone_of(schedule)).date()


def zone_of(schedule: Schedule) -> tzinfo:
    return ZoneInfo(schedule.timezone) if schedule.timezone else _local_zone()


@cache
def _local_zone() -> tzinfo:
    try:
        return get_localzone()
    except (LookupError, ValueError):  # TZ holds a rule, such as `UTC0`, and not a zone's name
        zone = datetime.now().astimezone().tzinfo
        assert zone
        return zone
