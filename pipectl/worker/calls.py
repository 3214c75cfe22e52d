"""Running a Python function: load its arguments, call it, and save what it gives."""

from __future__ import annotations

import atexit
import faulthandler
import io
import logging
import os
import pathlib
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import partial
from types import AsyncGeneratorType, CoroutineType, GeneratorType

from pipectl.worker.generators import Future, expand
from pipectl.worker.imports import ProjectImports
from pipectl.worker.protocol import ABORT, ERROR, LOST, MAKING
from pipectl.worker.remains import OpenOutputs, restore_logging
from pipectl.worker.shared import SharedValues
from pipectl.worker.task import Abort, Current
from pipectl.worker.values import LostValue, ResolvingUnpickler, Shelf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any, NoReturn

    from pipectl.worker.protocol import CallJob, Expansion, Failure, Outcome, Saved, Setup

_OWN_FRAMES = (os.path.dirname(__file__), "<frozen importlib", os.path.join(os.path.dirname(os.__file__), "importlib"))


class Terminated(BaseException):
    """SIGTERM, raised so that the task's `finally` and `with` blocks run."""


class UnsavedValue(Exception):
    pass


class CallRunner:
    def __init__(self, setup: Setup, root: str) -> None:
        self._shelf = Shelf.current = Shelf(setup["values"], setup["scratch"], setup["secrets"])
        self._shared = SharedValues.current = SharedValues(self._invoke, self._wait)
        self._functions: dict[tuple[str, str], Any] = {}
        self._loop: Any = None
        self._folder = ""
        self._mirror = setup["mirror"]
        sys.modules.setdefault("pathlib._local", pathlib)  # where pickles from Python 3.13 look for Path
        self._log = os.dup(1)
        _send_output_to_log()
        signal.signal(signal.SIGTERM, _terminate)
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        self._imports = ProjectImports(root)
        self._open_outputs = OpenOutputs()
        self._logging = logging.root.handlers[:], logging.root.level  # as imports and shared values have set it up

    def run(self, job: CallJob) -> Outcome:
        started = time.perf_counter()
        saved = failure = expansion = Current.metrics = None
        _, _, _, outputs = job
        streams = sys.stdout, sys.stderr
        self._shared.used.clear()
        try:
            saved, expansion = self._conclude(self._invoke(job))
            if outputs:
                self._open_outputs.settle(outputs, close=not self._shared.used)  # a shared value may own the file
        except Terminated:
            raise
        except BaseException as error:
            kind, line, detail = failure = _describe(error)
            if self._shared.unmade and kind != LOST:
                failure = kind, f"{MAKING}{self._shared.unmade}: {line}", detail
            self._shared.unmade = ""
            try:
                self._shared.drop_used()
            except Exception:
                traceback.print_exc()
        if (logging.root.handlers, logging.root.level) != self._logging:
            restore_logging(*self._logging)
        sys.stdout, sys.stderr = streams
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (ValueError, OSError):  # the task closed them
            self._mend_output()
            _send_output_to_log()
        return time.perf_counter() - started, saved, Current.metrics, failure, expansion

    def has_left_work_running(self) -> bool:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return threading.active_count() > 1
        return True

    def end_batch(self) -> dict[str, Any]:
        self._mend_output()
        loaded, self._imports.loaded = self._imports.loaded, {}
        return loaded

    def close(self) -> Failure | None:
        try:
            self._shared.close()
        except Exception as error:
            return _describe(error)
        return None

    def _mend_output(self) -> None:
        """A task may have closed these descriptors, or pointed them elsewhere."""
        os.dup2(self._log, 1)
        os.dup2(self._log, 2)

    def _invoke(self, job: CallJob) -> object:
        target, folder, pickles, _ = job
        if folder != self._folder:
            os.environ["PWD"] = self._folder = folder
        if self._mirror:
            os.makedirs(folder := self._mirror + folder, exist_ok=True)
        if target is None:
            os.chdir(folder)
            function, args, kwargs = self._load_generated_call(*pickle.loads(pickles[0]))
        else:
            args, kwargs = (), {}
            for data in pickles:
                kwargs.update(pickle.loads(data))
            os.chdir(folder)  # only now: making a shared value moves to its own folder
            if (function := self._functions.get(target)) is None:
                function = self._functions[target] = self._imports.function(*target)
            if "" in kwargs:  # the names of positional-only arguments
                args = [kwargs.pop(name) for name in kwargs.pop("")]
        self._logging = logging.root.handlers[:], logging.root.level
        value = function(*args, **kwargs)
        return self._finish(value) if type(value) is CoroutineType else value

    def _finish(self, coroutine: Any) -> Any:
        """As `asyncio.run` does, it cancels what the coroutine leaves behind, unless a shared client may own that."""
        import asyncio

        before = asyncio.all_tasks(self._loop) if self._loop else set()
        succeeded = False
        try:
            value = self._wait(coroutine)
            succeeded = True
            return value
        finally:
            left = set() if succeeded and self._shared.used else asyncio.all_tasks(self._loop) - before
            for task in left:
                task.cancel()
            if left:
                self._wait(asyncio.gather(*left, return_exceptions=True))

    def _load_generated_call(self, digest: str, data: bytes | None, taken: list[Any]) -> Any:
        def resolve(reference: tuple[str, Any, Any]) -> object:
            kind, which, detail = reference
            if kind == "shared":
                return self._shared.get(which, detail)
            value = taken[which]
            try:
                for key in detail:
                    value = value[key]
            except (LookupError, TypeError) as error:
                misses.append(error)
            return value

        misses: list[Exception] = []  # raised in here, they would pass for a damaged pickle
        work = self._shelf.load(digest, data, partial(ResolvingUnpickler, resolve))
        if misses:
            raise misses[0]
        return work

    def _conclude(self, value: Any) -> tuple[Saved | None, Expansion | None]:
        if value is None:
            return None, None
        if type(value) is GeneratorType:
            return expand(value, self._shared.refer)
        if type(value) is AsyncGeneratorType:
            return expand(self._drive(value), self._shared.refer)
        if type(value) is Future:
            raise UnsavedValue("it returned a `call(...)`; write `yield call(...)`, which makes it a generator")
        try:
            return self._shelf.save(value), None
        except OSError as error:
            raise UnsavedValue(f"its value could not be written to the state folder: {error.strerror}") from None
        except Exception as error:
            raise UnsavedValue(
                f"its value cannot be saved ({error}); return plain data, "
                "or set `store = false` on a stage that makes a connection or a client"
            ) from None

    def _wait(self, awaitable: Any) -> Any:
        if self._loop is None:  # one loop for the worker's life, because shared clients bind to it
            import asyncio

            self._loop = asyncio.new_event_loop()
        return self._loop.run_until_complete(awaitable)

    def _drive(self, generator: Any) -> Generator[Any, Any, None]:
        sent = None
        with suppress(StopAsyncIteration):
            while True:
                sent = yield self._wait(generator.asend(sent))


def _send_output_to_log() -> None:
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            open(descriptor, "wb", closefd=False),  # noqa: SIM115
            encoding="utf-8",
            errors="backslashreplace",
            line_buffering=True,
        )
        for descriptor in (1, 2)
    )
    faulthandler.enable(2)
    # The handler of last resort steps aside when the task sets up logging of its own.
    logging.root.setLevel(logging.INFO)
    logging.lastResort = logging.StreamHandler(sys.stderr)
    logging.lastResort.setFormatter(logging.Formatter(logging.BASIC_FORMAT))


def _terminate(*_: object) -> NoReturn:
    sys.excepthook = _die_of_sigterm
    raise Terminated


def _die_of_sigterm(*_: object) -> None:
    """Once everything has unwound, so that the worker's exit names the signal."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    atexit._run_exitfuncs()
    os.kill(os.getpid(), signal.SIGTERM)


def _describe(error: BaseException) -> Failure:
    if isinstance(error, LostValue):
        return LOST, f"{type(error.__cause__).__name__}: {error.__cause__}", error.args[0]
    if isinstance(error, UnsavedValue):
        return ABORT, str(error), ""
    report = traceback.TracebackException.from_exception(error)
    chain = [report]
    for link in chain:
        frames = [frame for frame in link.stack if not frame.filename.startswith(_OWN_FRAMES)]
        while frames and "/asyncio/" in frames[0].filename:
            del frames[0]
        link.stack[:] = frames
        chain += filter(None, (link.__cause__, link.__context__))
    if isinstance(error, Abort):
        return ABORT, str(report) or "aborted", ""
    line = f"{type(error).__name__}: {report}".removesuffix(": ")
    if isinstance(error, ModuleNotFoundError):
        line += f'; install it for {sys.executable}, or set the stage\'s `python`, as in python = ".venv/bin/python"'
    return ERROR, line, "".join(report.format())
