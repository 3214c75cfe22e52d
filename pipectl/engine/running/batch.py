"""Tasks that are handed to one worker together, and what the worker says of them."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from pipectl.core.events import Activity, Listener
from pipectl.core.reasons import INPUT, SCRIPT
from pipectl.core.slots import Demand
from pipectl.engine.context import Context
from pipectl.engine.tasks.recipe import Recipe
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import Shared, Stored
from pipectl.executors.base import Executor
from pipectl.store.logs import TaskLog, log_path
from pipectl.worker.protocol import ABORT, LOST

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure, Outcome

# A task, how its attempt ended, when it started, and where in its log the attempt begins, if it printed anything.
Attempt = tuple[Task, "Outcome", float, int | None]


class Hooks(NamedTuple):
    context: Context
    listener: Listener
    attempts: list[Attempt]  # ended, and not yet settled
    began: Callable[["Batch"], None]
    unstarted: Callable[[list[Task]], None]
    ended: Callable[["Batch"], None]


class Batch:
    def __init__(self, hooks: Hooks, tasks: list[Task], demand: Demand, executor: Executor) -> None:
        pace = tasks[0].blueprint.pace
        self.tasks = tasks
        self.demand = demand
        self.executor = executor
        self.kind = tasks[0].kind
        self.cpus = demand[1] if tasks[0].settings.wait and not tasks[0].node.parent.loose else 0
        self.jobs = [task.job for task in tasks]
        self.expected_seconds = pace.seconds / max(pace.count, 1) * len(tasks)
        self.claim: int | None = None  # for those of its tasks that have no files
        self.stopped_by: Failure | None = None
        self.abandoned = False  # the state cannot be written, so nothing more is
        self._hooks = hooks
        self._position = 0
        self._started = 0.0
        self._log: TaskLog | None = None
        self._log_error: OSError | None = None
        self._progress: tuple[float | None, float | None] = None, None

    @property
    def current(self) -> Task | None:
        return self.tasks[self._position] if self._position < len(self.tasks) else None

    def activity(self) -> Activity | None:
        task = self.current
        return (
            Activity(task.node.name, task.blueprint.label, self._started, *self._progress)
            if task and self._started
            else None
        )

    def began(self) -> None:
        self._started = time.time()
        self._hooks.began(self)

    def output(self, data: bytes) -> None:
        if not (self.abandoned or self._log_error):
            try:
                (self._log or self._open_log()).write(data)
            except OSError as error:
                self._log_error = error

    def progress(self, done: float, total: float | None) -> None:
        self._progress = done, total

    def finished(self, outcome: "Outcome") -> None:
        seconds, _, _, failure, _ = outcome
        start = None
        if (self._log or self._log_error or failure) and not self.abandoned:
            start = self._close_log(failure)
            if error := self._log_error:
                self._log_error, start = None, None
                failure = failure or (ABORT, f"its log could not be written: {error.strerror}", "")
                outcome = seconds, None, None, failure, None
        self._hooks.attempts.append((self.tasks[self._position], outcome, self._started, start))
        self._position += 1
        self._started += seconds
        self._progress = None, None

    def revoke(self) -> None:
        self._give_back(self._position + 1)

    def ended(self, failure: "Failure | None" = None) -> None:
        if failure and self.current:
            self._started = self._started or time.time()
            self.finished((time.time() - self._started, None, None, failure, None))
        self._give_back(self._position)
        self._hooks.ended(self)

    @property
    def uses_files(self) -> bool:
        return any(task.outputs or task.inputs for task in self.tasks) or any(
            name.startswith(INPUT) for recipe in self._recipes() for name in recipe.parts
        )

    @property
    def value_files(self) -> set[str]:
        stored = [value for task in self.tasks for value in task.taken if type(value) is Stored]
        stored += [Stored(task.node.call.work) for task in self.tasks if task.node.call]
        return {value.digest for value in stored if value.data is None}

    @property
    def code_files(self) -> set[str]:
        full = self._hooks.context.project.full
        names = (name for recipe in self._recipes() for name in recipe.parts)
        scripts = {full(name.removeprefix(SCRIPT)) for name in names if name.startswith(SCRIPT)}
        return scripts | {file for recipe in self._recipes() if recipe.code for file in recipe.code.files}

    @property
    def code_parts(self) -> dict[str, str]:
        return {name: mark for recipe in self._recipes() if recipe.code for name, mark in recipe.code.parts.items()}

    @property
    def variables(self) -> set[str]:
        names = (name for recipe in self._recipes() for name in (*recipe.parts, *(recipe.secret or ())))
        return {name.split()[1] for name in names if name.startswith("variable ")}

    def _recipes(self) -> Iterator[Recipe]:
        makers = [value.recipe for task in self.tasks for value in task.taken if type(value) is Shared]
        return iter({recipe: None for owner in (*self.tasks, *makers) for recipe in (owner, *owner.layers)})

    def _give_back(self, first: int) -> None:
        if unstarted := self.tasks[first:]:
            del self.tasks[first:]
            self._hooks.unstarted(unstarted)

    def _close_log(self, failure: "Failure | None") -> int | None:
        """Gives where the attempt begins in the log, if there is one."""
        kind, _, detail = failure or ("", "", "")
        traceback = detail if kind != LOST else ""
        try:
            if log := self._log or (self._open_log() if traceback else None):
                log.close(self._hooks.context.secrets.mask(traceback))
                return log.start
        except OSError as error:
            self._log_error = self._log_error or error
        finally:
            self._log = None
        return None

    def _open_log(self) -> TaskLog:
        context, listener = self._hooks.context, self._hooks.listener
        name = self.tasks[self._position].node.name
        show = partial(listener.output, name) if listener.wants_output else None
        self._log = TaskLog(log_path(context.setting.state_dir, context.run_id, name), context.secrets, show)
        return self._log
