"""The engine's entry points. Each raises ProblemError, before anything runs, for a request that is at fault."""

import shlex
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing

from pipectl.core.events import Listener
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.context import Context
from pipectl.engine.repeat import (
    forces_alike,
    has_same_params,
    joined_request,
    leaves_out_work,
    repeated_setting,
    stored_request,
)
from pipectl.engine.request import Control, Request, RunResult
from pipectl.engine.results import shown_params
from pipectl.engine.running.recovery import recover
from pipectl.engine.setting import Checked, Setting
from pipectl.engine.sitting import Sitting, earlier_seconds, opening_summary
from pipectl.spec.model import Spec
from pipectl.spec.source import shown_path
from pipectl.store.database import Database, is_damage, open_for_reading, open_for_writing, set_aside
from pipectl.store.runs import RUNNING, UNFINISHED, LiveRun, Run, find_run, latest_ended, new_run_id, read_history

_ENDINGS = {"failed": "failed", "cancelled": "was cancelled", "crashed": "crashed"}


def run(
    spec: Spec, request: Request, listener: Listener, control: Control, *, resume_if_unfinished: bool = False
) -> RunResult:
    setting = Setting(spec, request)
    return _carry_out(setting, _check(setting), listener, control, None, resume_if_unfinished)


def resume(spec: Spec, request: Request, listener: Listener, control: Control) -> RunResult | None:
    """None if there is nothing to resume."""
    place = Setting(spec, request)
    with closing(_readable(place)) as database:
        earlier = find_run(database, request.run_id) if request.run_id else _unfinished(database, place.key)
    if database.damage:
        return _ended_early(place, None, database.damage, None)
    if request.run_id and (earlier is None or earlier.spec != place.key):
        raise ProblemError(Problem(f"{place.key} has no run `{request.run_id}`", "`pipectl runs` lists them"))
    if earlier and earlier.status == RUNNING:
        raise _still_running(earlier.id)
    if earlier is None or earlier.status not in UNFINISHED:
        return None
    setting = repeated_setting(spec, earlier, request, place.state_dir)
    return _carry_out(setting, _check(setting), listener, control, earlier, False)


def plan(spec: Spec, request: Request, listener: Listener) -> RunResult:
    return _preview(Setting(spec, request), listener, accepting=False)


def accept(spec: Spec, request: Request, listener: Listener) -> RunResult:
    return _preview(Setting(spec, request), listener, accepting=True)


def _check(setting: Setting) -> Checked:
    checked = setting.check()
    if checked.selection.only or any("[" in part for part in checked.forced):
        from pipectl.engine.preview import check_targets

        with closing(_readable(setting)) as database:
            check_targets(Context(setting, checked, database, Listener()), checked)
    return checked


def _carry_out(
    setting: Setting, checked: Checked, listener: Listener, control: Control, earlier: Run | None, may_resume: bool
) -> RunResult:
    run_id = None
    for is_last_try in (False, True):
        sitting = None
        try:
            with closing(open_for_writing(setting.state_dir, _warning(listener))) as database:
                setting.mark_state_as_own()
                if not _await_crashed_runs(database, listener, control):
                    return _ended_early(setting, None, None, control.signals[0])
                context = Context(setting, checked, database, listener)
                request = stored_request(setting, checked, context.secrets)
                if earlier is None and (latest := _unfinished(database, setting.key)):
                    if may_resume and has_same_params(latest, request):
                        earlier, request = latest, joined_request(latest, request)
                        context.leaves_out_work = leaves_out_work(latest, setting, checked)
                    else:
                        listener.note(_reminder(setting, latest))
                live = LiveRun(database, earlier.id if earlier else setting.request.run_id or new_run_id())
                try:
                    summary = opening_summary(context, checked)
                    if not live.begin(setting.key, setting.spec.name, setting.spec.root, request, summary):
                        raise _still_running(live.id)
                    run_id = live.id
                    context.begin(live.id, live.number, read_history(database, earlier, True) if earlier else None)
                    context.was_forced_alike = earlier is not None and forces_alike(earlier, setting.request)
                    sitting = Sitting(context, live, checked.forced, listener, control)
                    listener.run_started(live.id, setting.spec.name, bool(earlier), earlier_seconds(context))
                    result = sitting.run(checked, summary)
                finally:
                    live.release()
                _trim_history(database, setting, listener)
                return result
        except (sqlite3.Error, OSError) as error:
            if not is_damage(error):
                return _ended_early(setting, run_id, _unwritable(setting, error), None)
            listener.note(set_aside(setting.state_dir, error), True)
            if is_last_try or earlier or (sitting and sitting.has_executed):
                break
    return _ended_early(setting, run_id, "the state turned out to be damaged; run again to rebuild it", None)


def _preview(setting: Setting, listener: Listener, accepting: bool) -> RunResult:
    from pipectl.engine.preview import Acceptor, Planner, walk

    checked, began = _check(setting), time.monotonic()
    try:
        database = open_for_writing(setting.state_dir, _warning(listener)) if accepting else _readable(setting)
        with closing(database):
            if database.damage:
                listener.note(database.damage, True)
            if accepting:
                setting.mark_state_as_own()
                _await_crashed_runs(database, listener, Control())
            context = Context(setting, checked, database, listener)
            journal = walk(Acceptor if accepting else Planner, context, checked, listener)[0].journal
    except (sqlite3.Error, OSError) as error:
        return _ended_early(setting, None, _unwritable(setting, error), None)
    return _ended_early(setting, None, None, None)._replace(
        status="succeeded",
        params=shown_params(context, checked),
        counts=journal.counts(),
        seconds=time.monotonic() - began,
    )


def _readable(setting: Setting) -> Database:
    try:
        return open_for_reading(setting.state_dir)
    except (sqlite3.Error, OSError) as error:
        raise ProblemError(Problem(_unwritable(setting, error))) from None


def _unfinished(database: Database, spec: str) -> Run | None:
    """The latest run, if it did not finish."""
    latest = latest_ended(database, spec)
    return find_run(database, latest[0]) if latest and latest[1] in UNFINISHED else None


def _reminder(setting: Setting, run: Run) -> str:
    spec = shlex.quote(shown_path(setting.spec.file))
    return f"the last run {_ENDINGS[run.status]}; `pipectl resume {spec} --run {run.id}` continues it"


def _await_crashed_runs(database: Database, listener: Listener, control: Control) -> bool:
    """False if a signal came first."""
    told = False
    while lingering := recover(database, _warning(listener)):
        if control.signals:
            return False
        if not told:
            told = True
            listener.note(f"waiting for the tasks of the crashed run {lingering[0].id} to end")
        time.sleep(0.02)
    return True


def _trim_history(database: Database, setting: Setting, listener: Listener) -> None:
    if setting.config.keep_runs:
        from pipectl.store.cleanup import trim_history

        try:
            trim_history(database, setting.key, setting.config.keep_runs)
        except (sqlite3.Error, OSError) as error:
            listener.note(f"old runs could not be dropped: {error}", True)


def _warning(listener: Listener) -> Callable[[str], None]:
    return lambda text: listener.note(text, True)


def _still_running(run_id: str) -> ProblemError:
    return ProblemError(Problem(f"run {run_id} is still running", "wait for it, or watch it with `pipectl status`"))


def _unwritable(setting: Setting, error: BaseException) -> str:
    cause = f"{error.strerror}: {error.filename}".removesuffix(": None") if isinstance(error, OSError) else error
    return f"the state in {setting.state_dir} cannot be used ({cause}); check space and permissions, or use --state-dir"


def _no_value(stage: str | None) -> None:
    raise KeyError(stage)


def _ended_early(setting: Setting, run_id: str | None, error: str | None, signal: int | None) -> RunResult:
    status = "cancelled" if signal else "failed"
    return RunResult(run_id, setting.spec.name, status, {}, False, None, {}, {}, 0.0, error, signal, _no_value)
