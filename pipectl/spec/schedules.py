"""An entry of [schedules] to a Schedule."""

import os
from collections.abc import Mapping
from datetime import date, datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from pipectl.spec.checker import Checker, sound
from pipectl.spec.keys import SCHEDULE
from pipectl.spec.model import Param, Schedule
from pipectl.spec.paramtypes import convert
from pipectl.spec.shapes import Misfit
from pipectl.spec.source import Place


def read_schedule(checker: Checker, name: str, written: object, place: Place, params: Mapping[str, Param]) -> Schedule:
    values = checker.table(written, SCHEDULE, place, f"schedule `{name}`")
    schedule = Schedule(name, place, **sound(values))
    if schedule.cron and schedule.continuous:
        message = f"schedule `{name}` has both `cron` and `continuous`"
        checker.report(place.at("continuous"), message, "remove one of them", on_key=True)
    elif not (values.get("cron") or values.get("continuous")):
        hint = 'add `cron = "0 2 * * *"` or `continuous = true`'
        checker.report(place, f"schedule `{name}` does not say when to run", hint, on_key=True)
    if schedule.cron:
        _check_cron(checker, schedule.cron, place.at("cron"))
    if schedule.timezone:
        _check_timezone(checker, schedule.timezone, place.at("timezone"))
    for key, value in schedule.params.items():
        _check_param(checker, key, value, place.at("params", key), params)
    return schedule._replace(params={key.replace("-", "_"): value for key, value in schedule.params.items()})


def _check_cron(checker: Checker, cron: str, place: Place) -> None:
    try:
        next(CronSim(cron, datetime.now()))
    except CronSimError as error:
        hint = 'the fields are minute, hour, day of the month, month and day of the week, as in "0 2 * * *"'
        checker.report(place, f"this is not a cron expression: {str(error).lower()}", hint)
    except StopIteration:
        checker.report(place, "this time never comes", "check the day and the month")


def _check_timezone(checker: Checker, timezone: str, place: Place) -> None:
    try:
        ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        hint = checker.suggest(timezone, sorted(available_timezones()), 'use a name such as "Europe/Stockholm"')
        checker.report(place, f"no time zone is named `{timezone}`", hint)


def _check_param(checker: Checker, name: str, value: object, place: Place, params: Mapping[str, Param]) -> None:
    if (param := params.get(name.replace("-", "_"))) is None:
        hint = checker.suggest(name, params, "declare it under [params]")
        checker.report(place, f"no parameter is named `{name}`", hint, on_key=True)
        return
    try:
        convert(param, value, os.path.dirname(place.file), date.today())
    except Misfit as misfit:
        problem = place.problem(f"parameter `{name}` {misfit.complaint}", misfit.hint)
        checker.problems.append(problem._replace(source=None) if param.secret else problem)
