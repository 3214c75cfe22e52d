"""`pipectl logs`"""

import os
import sys
from itertools import chain, islice
from typing import Annotated

import typer

from pipectl.cli import common
from pipectl.cli.common import DEFAULT_SPEC, Text, open_spec
from pipectl.cli.history import find_setting, reading, required_run
from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.engine.setting import Setting
from pipectl.store.database import Database
from pipectl.store.history import HistoryReader
from pipectl.store.runs import Run, list_runs
from pipectl.views.documents import write_document
from pipectl.views.logs import LogPrinter, LogSource, belongs_to, log_entries
from pipectl.views.plain import PlainView

_MOST_COMPARED = 2000
_RUNS_SEARCHED = 20


def logs(
    spec: common.SpecArgument = DEFAULT_SPEC,
    task: Annotated[Text, typer.Argument(metavar="[TASK]", help="A task, or a stage for all of its tasks.")] = None,
    run_id: common.RunId = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the task or the run has ended.")] = False,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    as_json: common.Json = False,
) -> None:
    """Print what a task printed, or what all of them did.

    For a cached task it is the log of the run that made the result. Beside a pipeline.toml, SPEC may be left out.
    """
    if follow and as_json:
        raise ProblemError(Problem("`--json` prints one document, so it cannot follow", "leave out one of the two"))
    if task is None and os.path.isfile(DEFAULT_SPEC) and not _is_spec(spec):
        spec, task = DEFAULT_SPEC, spec
    setting = find_setting(spec, config_file, profile, state_dir)
    notes = PlainView(sys.stderr)
    with reading(setting) as database:
        run = required_run(database, setting, run_id)
        if task is not None and run_id is None and run.ended is not None:
            run = _latest_with(database, run, task, notes)
        source, printer = LogSource(database, run, task), LogPrinter(task)
        if task is not None and follow and run.ended is None and not _may_come(task, run):
            follow = False  # it would wait in vain
        entries = log_entries(source)
        first = list(islice(entries, 1)) if as_json else []
        if not as_json:
            printer.show(source, follow)
        if task is not None and not source.matched and not (source.run.ended is None and _may_come(task, run)):
            raise ProblemError(_unknown_task(database, setting, run, task))
        if as_json:
            write_document({"run": run.id, "pipeline": run.pipeline, "tasks": chain(first, entries)}, sys.stdout)
        elif printer.earlier_runs:
            makers = ", ".join(islice(printer.earlier_runs, 3)) + (
                " and others" if len(printer.earlier_runs) > 3 else ""
            )
            notes.note(f"what was cached was printed in run {makers}")
        elif not printer.printed:
            subject = f"run {run.id}" if task is None else f"`{task}`"
            notes.note(f"{subject} has no output" if source.matched else f"{subject} has not started")


def _is_spec(word: str) -> bool:
    """A stage may well share its name with a file, such as the program that it builds."""
    try:
        return word.endswith(".toml") or bool(open_spec(word)[0].stages)
    except ProblemError:
        return os.path.isfile(os.path.join(word, DEFAULT_SPEC))


def _latest_with(database: Database, latest: Run, task: str, notes: PlainView) -> Run:
    """The newest recent run that had the task, else `latest`."""
    for run in islice(list_runs(database, latest.spec), _RUNS_SEARCHED):
        if any(belongs_to(task, name, stage) for name, stage, *_ in HistoryReader(database, run).plain()):
            if run.id != latest.id:
                notes.note(f"the latest run has no `{task}`, so this is from run {run.id}")
            return run
    return latest


def _may_come(task: str, run: Run) -> bool:
    """Does the name lie in one of the run's stages?"""
    return any(belongs_to(stage, task, "") for stage in run.summary.get("edges", ()))


def _unknown_task(database: Database, setting: Setting, run: Run, task: str) -> Problem:
    names = [record.name for record in islice(HistoryReader(database, run), _MOST_COMPARED)]
    hint = did_you_mean(task, [*names, *run.summary.get("edges", ())]) or "`pipectl status` lists its tasks"
    if task in setting.spec.stages:
        hint = "that run left the stage out; `pipectl runs` lists the others, for `--run`"
    return Problem(f"run {run.id} has no task `{task}`", hint)
