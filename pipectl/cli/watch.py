"""`pipectl watch`"""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from pipectl.cli import common
from pipectl.cli.common import DEFAULT_SPEC, open_spec, report_problems
from pipectl.cli.run import run
from pipectl.core.problem import ProblemError
from pipectl.engine.request import Request
from pipectl.spec.model import Spec
from pipectl.spec.source import shown_path
from pipectl.views.plain import PlainView
from pipectl.views.terminal import one_line

if TYPE_CHECKING:
    from pipectl.watching.sources import Sources

_MOST_RUNS_IN_A_ROW = 3


def watch(
    spec: common.SpecArgument = DEFAULT_SPEC,
    params: common.Params = None,
    targets: common.Targets = None,
    printed: common.Printed = None,
    replaced: common.Replaced = None,
    fail_fast: common.FailFast = False,
    jobs: common.Jobs = None,
    executor: common.Executor = None,
    modules: common.Modules = None,
    config_file: common.ConfigFile = None,
    profile: common.Profile = None,
    state_dir: common.StateDir = None,
    quiet: common.Quiet = False,
) -> None:
    """Run a pipeline, and again whenever something that it depends on changes.

    It watches the specs, config files, inputs and code of the selected stages, and the project's files that their
    commands name. The pipeline's own outputs never start a run. A change during a run starts the next once that has
    ended. After a failure or a broken spec it goes on watching, until Ctrl-C.
    """
    from pipectl.watching.changes import Watcher

    options = {
        "targets": targets,
        "printed": printed,
        "fail_fast": fail_fast,
        "jobs": jobs,
        "executor": executor,
        "modules": modules,
        "config_file": config_file,
        "profile": profile,
        "state_dir": state_dir,
    }
    survey = _Surveyor(partial(open_spec, spec, params, replaced, **options))
    run_once = partial(run, spec, params, replaced=replaced, quiet=quiet, **options)  # type: ignore[arg-type]
    notes = PlainView(sys.stderr, quiet)
    runs_in_a_row = 0
    while True:
        with closing(Watcher(survey())) as watcher:
            succeeded = _survive(run_once)
            sources = survey()  # the run may have written code, and the spec may have been edited meanwhile
            if not succeeded and sources.state_dir:
                sources.add_modules(sources.root)
            watcher.extend(sources)
            changed = watcher.since_start(sources)
            runs_in_a_row += 1
            if changed and runs_in_a_row >= _MOST_RUNS_IN_A_ROW:
                cause = f"files changed during {runs_in_a_row} runs in a row, lastly {_listed(changed)}"
                notes.note(f"{cause}. If a task writes them, list them in its `outputs`; else save again", warning=True)
                changed = []
            if not changed:
                runs_in_a_row = 0
                notes.note("watching for changes; Ctrl-C ends")
                changed = watcher.wait(sources)
        if not quiet:
            print(file=sys.stderr)
        notes.note(f"{_listed(changed)} changed")


class _Surveyor:
    """Finds the sources. While the spec is broken, those that it had before still count."""

    def __init__(self, opened: Callable[[], tuple[Spec, Request]]) -> None:
        self._opened = opened
        self._last: Sources | None = None

    def __call__(self) -> "Sources":
        from pipectl.watching.sources import Sources, survey

        try:
            sources, complete = survey(*self._opened())
        except ProblemError as error:
            if not (self._last or any(problem.file for problem in error.problems)):
                raise  # no edit can mend a bad command line
            sources, complete = Sources(), False
            sources.add_files(os.path.abspath(problem.file) for problem in error.problems if problem.file)
        if self._last and not complete:
            sources.include(self._last)
        self._last = sources
        return sources


def _survive(run_once: Callable[[], None]) -> bool:
    """Whether the run succeeded."""
    try:
        run_once()
        return True
    except ProblemError as error:
        report_problems(error.problems)
    except common.Exit as ending:
        if ending.status > 128:  # a signal
            raise
    return False


def _listed(paths: list[str]) -> str:
    names = [one_line(shown_path(path)) for path in paths[:3]]
    return ", ".join(names) + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")
