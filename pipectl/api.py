"""`pipectl.run`: a pipeline run from Python."""

import contextvars
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cached_property
from types import ModuleType
from typing import Any, TypeVar

from pipectl.code.functions import Finder
from pipectl.code.locate import is_installed
from pipectl.core.events import FAILED, Record
from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.engine import session
from pipectl.engine.request import Control, Request, RunResult
from pipectl.spec.load import DEFAULT_NAME, load_spec
from pipectl.views.choice import view_for
from pipectl.views.problems import render_problems
from pipectl.views.tally import counted

StrPath = str | os.PathLike[str]
T = TypeVar("T")

_importing = threading.RLock()
_imported: dict[str, tuple[str, ModuleType]] = {}  # the project modules that values have needed, with their folders


class Result:
    """How a run ended. Values are loaded when they are first asked for."""

    def __init__(self, ended: RunResult, records: Sequence[Record], folders: Sequence[str]) -> None:
        self.run = ended.run
        self.status = ended.status
        self.ok = ended.status == "succeeded"
        self.error = ended.error
        self.params = ended.params
        self.seconds = ended.seconds
        self._ended = ended
        self._records = records
        self._folders = folders
        self._values: dict[str | None, Any] = {}

    @property
    def value(self) -> Any:
        """The pipeline's `value`, or None if it has none or the run did not get that far."""
        return self._load(None) if self._ended.has_value else None

    @cached_property
    def tasks(self) -> dict[str, Record]:
        return {record.name: record for record in self._records if record.listed}

    @property
    def failures(self) -> list[Record]:
        return [record for record in self.tasks.values() if record.status == FAILED]

    def __getitem__(self, stage: str) -> Any:
        """The value of a stage. Raises KeyError, with the cause, if it has none."""
        try:
            return self._load(stage)
        except KeyError:
            raise KeyError(self._why_no_value(stage)) from None

    __iter__ = None  # or Python would try result[0], result[1] and so on

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<pipectl.Result {self._ended.pipeline} {self.status}: {counted(self._ended.counts) or 'no tasks'}>"

    def _load(self, stage: str | None) -> Any:
        if stage not in self._values:
            with _importable(self._folders):
                self._values[stage] = self._ended.load(stage)
        return self._values[stage]

    def _why_no_value(self, stage: str) -> str:
        records = {record.name: record for record in self._records if record.name == record.stage}
        if record := records.get(stage):
            return f"stage `{stage}` has no value: {record.status}" + (f": {record.error}" if record.error else "")
        hint = did_you_mean(str(stage), records)
        return f"no stage `{stage}` was part of this run" + (f"; {hint}" if hint else "")


def run(
    spec: StrPath = DEFAULT_NAME,
    *,
    params: Mapping[str, Any] | None = None,
    targets: Iterable[StrPath] | StrPath | None = None,
    modules: Iterable[ModuleType | str] | ModuleType | str | None = None,
    jobs: int | None = None,
    force: Iterable[StrPath] | StrPath | None = None,
    force_all: bool = False,
    fail_fast: bool = False,
    resume: bool = False,
    executor: str | None = None,
    config: StrPath | None = None,
    profile: str | None = None,
    state_dir: StrPath | None = None,
    quiet: bool = False,
) -> Result:
    """Run the pipeline in the file or folder `spec`, as `pipectl run` does with the options of these names.

    A failed run is a Result whose `ok` is false. A bad spec or argument raises ProblemError, and nothing runs.
    KeyboardInterrupt cancels the run, and is raised again once its tasks have ended.
    """
    try:
        if jobs is not None and (type(jobs) is not int or jobs < 1):
            raise ProblemError(Problem(f"`jobs` must be a whole number of at least 1, not {jobs!r}"))
        opened = load_spec(os.fspath(spec), Finder())
        listed: Any = [modules] if isinstance(modules, ModuleType | str) else modules or ()
        located = [_located(module, opened.root) for module in listed]
        folders = list(dict.fromkeys(folder for _, folder in located if folder))
        request = Request(
            params=dict(params or {}),
            targets=_words(targets),
            modules=[name for name, _ in located],
            import_folders=folders,
            shows_objects=False,
            jobs=jobs,
            force=_words(force),
            force_all=force_all,
            fail_fast=fail_fast,
            executor=executor,
            config_file=None if config is None else os.fspath(config),
            profile=profile,
            state_dir=None if state_dir is None else os.fspath(state_dir),
        )
        control = Control()
        view = view_for(sys.stderr, quiet, control.signals)
        records = view.keep_records()

        def carry_out() -> RunResult:
            try:
                ended = session.run(opened, request, view, control, resume_if_unfinished=resume)
            finally:
                view.close()
            view.conclude(ended)
            return ended

        ended = _cancellable(carry_out, control)
    except ProblemError as error:
        if any(problem.file or problem.hint for problem in error.problems):
            error.add_note(f"\n{render_problems(error.problems, colour=False).rstrip()}")
        raise error.with_traceback(None) from None
    return Result(ended, records, [opened.root, *folders])


def _cancellable(work: Callable[[], T], control: Control) -> T:
    """`work` gets a thread of its own, where what the caller's signal handlers raise cannot cut it short."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    # A notebook finds the cell that output belongs to in the context.
    threading.Thread(target=contextvars.copy_context().run, args=(attempt,), name="pipectl").start()
    interruption: BaseException | None = None
    while not outcome.done():
        try:
            wait([outcome], timeout=0.2)  # a signal that came to another thread is handled when this one wakes
        except BaseException as error:
            interruption = error
            control.cancel(signal.SIGINT if isinstance(error, KeyboardInterrupt) else signal.SIGTERM)
    if interruption:
        raise interruption
    return outcome.result()


def _words(given: Iterable[StrPath] | StrPath | None) -> list[str]:
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(each) for each in given or ()]


def _located(module: ModuleType | str, root: str) -> tuple[str, str | None]:
    """The name to import it by, and the folder to import it from if workers would not look there."""
    if isinstance(module, str):
        return module, None
    if not isinstance(module, ModuleType):
        raise ProblemError(Problem(f"`modules` takes modules or their names, not {type(module).__name__} objects"))
    file = getattr(module, "__file__", None)
    if not (file and file.endswith(".py") and os.path.isfile(file)):
        message = f"module `{module.__name__}` has no source file, and tasks run in other processes"
        raise ProblemError(Problem(message, "put its functions in a .py file, and import that"))
    file = os.path.abspath(file)
    name = module.__spec__.name if module.__spec__ else module.__name__
    if is_installed(file):
        return name, None
    path = file.removesuffix(".py").removesuffix("/__init__")
    if not path.endswith("/" + name.replace(".", "/")):  # a script, or a file that was loaded under another name
        name = os.path.basename(path)
    folder = os.path.dirname(path[: len(path) - len(name)])
    return name, None if os.path.samefile(folder, root) else folder


@contextmanager
def _importable(folders: Sequence[str]) -> Iterator[None]:
    """Inside, a value finds the project's classes. Two projects may each have a `steps`."""
    with _importing:
        for name, (folder, module) in _imported.items():
            if folder not in folders and sys.modules.get(name) is module:
                del sys.modules[name]
        before = set(sys.modules)
        added = [folder for folder in folders if folder not in sys.path]
        sys.path += added
        try:
            yield
        finally:
            sys.path[:] = [folder for folder in sys.path if folder not in added]
            for name in sys.modules.keys() - before:
                file = getattr(sys.modules[name], "__file__", None) or ""
                for folder in added:
                    if file.startswith(f"{folder}/") and not is_installed(file):
                        _imported[name] = folder, sys.modules[name]
