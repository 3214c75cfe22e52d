"""`pipectl run` and `pipectl resume`"""

import re
import shlex
import sys
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from typing import Annotated, Any

from pipectl.cli import common
from pipectl.cli.common import DEFAULT_SPEC, Text, open_options
from pipectl.cli.options import Option
from pipectl.cli.signals import stop_signals
from pipectl.core.events import Listener, Record
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.request import Control, Request, RunResult
from pipectl.spec.model import Spec
from pipectl.views.choice import view_for

Session = Callable[[Spec, Request, Listener, Control], RunResult | None]


def run(
    spec: common.SpecArgument = DEFAULT_SPEC,
    params: common.Params = None,
    targets: common.Targets = None,
    printed: common.Printed = None,
    force: common.Force = None,
    force_all: common.ForceAll = False,
    replaced: common.Replaced = None,
    resuming: Annotated[
        bool, Option("--resume", help="Continue the latest run if it is unfinished and has these parameters.")
    ] = False,
    fail_fast: common.FailFast = False,
    jobs: common.Jobs = None,
    executor: common.Executor = None,
    modules: common.Modules = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    quiet: common.Quiet = False,
    as_json: common.Json = False,
    # For the daemon, which must know a run's ID before it starts, and catches up on earlier days.
    run_id: Annotated[Text, Option("--run-id", hidden=True)] = None,
    today: Annotated[Text, Option("--today", hidden=True)] = None,
) -> None:
    """Run a pipeline, reusing the results that are up to date.

    Results go to standard output. Progress and what the tasks print go to standard error.
    """
    from pipectl.engine import session

    opened, request = open_options(locals() | {"run_id": _checked_id(run_id), "today": _checked_day(today)})
    again = _resume_words(spec, config_file, profile, state_dir)
    _carry_out(partial(session.run, resume_if_unfinished=resuming), opened, request, again, quiet, as_json)


def resume(
    spec: common.SpecArgument = DEFAULT_SPEC,
    run_id: common.RunId = None,
    params: Annotated[
        common.Texts,
        Option("--param", "-p", metavar="NAME=VALUE", help="Give a secret again; also --NAME VALUE."),
    ] = None,
    fail_fast: common.FailFast = False,
    jobs: common.Jobs = None,
    executor: common.Executor = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    quiet: common.Quiet = False,
    as_json: common.Json = False,
) -> None:
    """Continue a run that failed, crashed or was cancelled.

    It keeps that run's parameters, targets and options, and repeats no finished task unless something has changed.
    """
    from pipectl.engine import session

    opened, request = open_options(locals())
    _carry_out(session.resume, opened, request, _resume_words(spec, config_file, profile, state_dir), quiet, as_json)


def _carry_out(
    session: Session, spec: Spec, request: Request, again: Sequence[str], quiet: bool, as_json: bool
) -> None:
    control = Control()
    view = view_for(sys.stderr, quiet, control.signals)
    records = view.keep_records() if as_json else []
    with stop_signals(control.cancel):
        try:
            result = session(spec, request, view, control)
        finally:
            view.close()
    if result is None:
        which = f"run {request.run_id}" if request.run_id else "the latest run that has ended, if any,"
        view.note(f"nothing to resume: {which} has succeeded")
        if as_json:
            _write_document(None, spec.name, "succeeded", {}, [])
        return
    status = _exit_status(result)
    view.conclude(result, _resume_command(again, spec, request, result.run) if status and result.run else None)
    with common.exiting_with(status):
        if as_json:
            _write_document(result.run, result.pipeline, result.status, result._asdict(), records)
        else:
            for value in result.values.values() or ([result.value] if result.has_value else []):
                common.print_value(value)


def _exit_status(result: RunResult) -> int:
    return 0 if result.status == "succeeded" else 128 + result.signal if result.signal else 1


def _write_document(run_id: Text, pipeline: str, status: str, summary: dict[str, Any], records: list[Record]) -> None:
    from pipectl.views.documents import run_document, write_document

    write_document(run_document(run_id, pipeline, status, summary, records), sys.stdout)


def _resume_words(spec: str, config_file: Text, profile: Text, state_dir: Text) -> list[str]:
    """A `resume` with the options that lead to this run's state."""
    options = {"--config": config_file, "--profile": profile, "--state-dir": state_dir}
    return ["pipectl", "resume", spec, *common.option_words(options)]


def _resume_command(words: Sequence[str], spec: Spec, request: Request, run_id: str) -> str:
    secrets = [f"{name}=..." for name, param in spec.params.items() if param.secret and name in request.params]
    return shlex.join([*words, "--run", run_id, *(word for secret in secrets for word in ("-p", secret))])


def _checked_id(run_id: Text) -> Text:
    if run_id is not None and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", run_id, re.ASCII):  # it names files
        raise ProblemError(Problem(f"`{run_id}` cannot be a run's ID", "use letters, digits, `.`, `_` and `-`"))
    return run_id


def _checked_day(text: Text) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise ProblemError(Problem(f"`--today` takes a date, not `{text}`", "as in `--today 2026-01-31`")) from None
