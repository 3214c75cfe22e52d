"""Hands tasks to workers as job slots come free, and stops them."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from pipectl.core.events import Activity, Listener
from pipectl.core.problem import TaskError
from pipectl.core.slots import Demand, Rank, SlotQueue
from pipectl.engine.context import Context
from pipectl.engine.node import Node
from pipectl.engine.running.batch import Attempt, Batch, Hooks
from pipectl.engine.running.outputs import Outputs
from pipectl.engine.running.overlap import Overlap, claim_key
from pipectl.engine.tasks.task import Task
from pipectl.engine.walk.flow import Flow
from pipectl.executors.base import MOST_IN_BACKGROUND, Executor, Site
from pipectl.worker.protocol import ERROR

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure

STOPPED: "Failure" = ("stopped", "cancelled", "")

_LARGEST_BATCH = 500
_BACKGROUND = " in the background"


class Dispatcher:
    is_current: Callable[[Task], bool]  # asked again once the task is claimed, if another run has been at work
    wait_for_run: Callable[[Node, int], None]

    def __init__(
        self, context: Context, flow: Flow, site: Site, listener: Listener, overlap: Overlap, outputs: Outputs
    ) -> None:
        self.attempts: list[Attempt] = []
        self.has_started = False
        self.running: dict[Batch, None] = {}
        self.queue: SlotQueue[Task] = SlotQueue(self._batch_limit, _go_together)
        self._context = context
        self._flow = flow
        self._site = site
        self._listener = listener
        self._overlap = overlap
        self._outputs = outputs
        self._executors: dict[str, Executor | TaskError] = {}
        self._hooks = Hooks(context, listener, self.attempts, self._began, self._unstarted, self._ended)
        self._spent_claims: list[int] = []
        self._jobs = context.setting.jobs

    def executor(self, name: str) -> Executor:
        """Raises TaskError."""
        if name not in self._executors:
            try:
                self._executors[name] = self._open(name)
            except TaskError as error:
                self._executors[name] = error
        if isinstance(found := self._executors[name], TaskError):
            raise TaskError(found.message, found.hint)
        return found

    def add(self, task: Task) -> None:
        """Raises TaskError."""
        task.executor, rank, demand = task.blueprint.placement or self._place(task)
        self.queue.add(task, rank, demand)

    def _place(self, task: Task) -> tuple[Executor, Rank, Demand]:
        node, settings = task.node, task.settings
        pool = settings.executor or node.scope.executor
        resources = tuple(sorted(settings.resources.items())) if settings.resources else ()
        for name, amount in resources:
            if amount > (capacity := self.queue.capacities.get(name, 0)):
                raise TaskError(f"it asks for {amount:g} of the resource `{name}`, whose capacity is {capacity:g}")
        if not settings.wait or node.parent.loose:
            task.blueprint.loose |= not settings.wait
            demand = pool + _BACKGROUND, 1, resources
        else:
            demand = pool, min(settings.cpus, self._jobs) if pool == "local" else settings.cpus, resources
        placement = self.executor(pool), task.rank, demand
        if not node.step.stage.computed:
            task.blueprint.placement = placement
        return placement

    def dispatch(self, commit: Callable[[Callable[[], None] | None], None]) -> None:
        """Nothing starts before all that has finished is committed, and its own claim too."""
        while self._spent_claims:
            self._overlap.claims.remove(self._spent_claims.pop())
        taken = list(self.queue.take(self._slots())) if self.queue else []
        if not taken:
            commit(None)
            return
        batches: list[Batch] = []

        def claim_all() -> None:
            wanted = taken
            while wanted:  # what has to wait for another run leaves its slot to the next
                claimed = [self._claim(demand, tasks) for demand, tasks in wanted]
                batches.extend(filter(None, claimed))
                wanted = list(self.queue.take(self._slots())) if None in claimed else []

        commit(claim_all)
        for batch in batches:
            self._start(batch)
        if len(batches) == 1 and batches[0].tasks:
            self._flow.look_ahead(batches[0].tasks[0].node)

    def stop_unspared(self) -> None:
        flow = self._flow
        for batch in list(self.running):
            if (task := batch.current) and not flow.may_run(task.node):
                batch.executor.stop(batch, STOPPED)

    def cancel_queued(self) -> None:
        for task in self.queue.clear():
            self._requeue(task)

    def activity(self) -> list[Activity]:
        return list(filter(None, map(Batch.activity, self.running)))

    def hurry(self) -> None:
        for executor in self._open_executors():
            executor.hurry()

    def close(self) -> list["Failure"]:
        return [failure for executor in self._open_executors() for failure in executor.close()]

    def _open_executors(self) -> list[Executor]:
        return [executor for executor in self._executors.values() if not isinstance(executor, TaskError)]

    def _open(self, name: str) -> Executor:
        context = self._context
        if name == "local":
            from pipectl.executors.local import LocalExecutor

            return LocalExecutor(self._site, self._jobs, self._stray_output)
        if name not in context.setting.config.executors:
            raise TaskError(f"no executor is named `{name}`", f"add [executors.{name}] to pipectl.toml")
        from pipectl.executors.cluster import open_executor

        return open_executor(name, context.setting.config.executors[name], self._site, context.project, context.note)

    def _stray_output(self, data: bytes) -> None:
        if self._listener.wants_output and data.strip():
            self._listener.output(
                "worker", self._context.secrets.mask_bytes(data).decode(errors="replace").rstrip("\n")
            )

    def _slots(self) -> dict[str, int]:
        slots = {}
        for name, executor in self._executors.items():
            if not isinstance(executor, TaskError):
                slots[name] = executor.slots
                slots[name + _BACKGROUND] = getattr(executor, "background_slots", max(slots[name], MOST_IN_BACKGROUND))
        return slots

    def _batch_limit(self, task: Task) -> int:
        """A task that finishes is recorded a moment later, so only those that are safe to repeat share a trip."""
        pace = task.blueprint.pace
        if not (pace.count and _may_share(task)):
            return 1
        fitting = task.executor.batch_seconds * pace.count / (pace.seconds or 1e-9)
        return max(min(int(fitting), 8 * pace.count, _LARGEST_BATCH), 1)

    def _claim(self, demand: Demand, tasks: list[Task]) -> Batch | None:
        """Runs inside the transaction, when no other run can claim anything."""
        if self._overlap.refresh():
            free = []
            for task in tasks:
                if (run := self._overlap.rival(task)) is None:
                    free.append(task)
                else:
                    self.wait_for_run(task.node, run)
            tasks = free
        if not tasks:
            self.queue.release(demand)
            return None
        batch, keys = Batch(self._hooks, tasks, demand, tasks[0].executor), []
        for task in tasks:
            if task.outputs or task.reads_files or task.names.patterns:
                self._outputs.claim(task)
            elif task.reusable:
                keys.append(claim_key(task))
        if keys:
            batch.claim = self._overlap.claims.add((keys, (), ()))
        return batch

    def _start(self, batch: Batch) -> None:
        version, now, tasks = self._context.version, time.time_ns(), []
        for task in batch.tasks:
            if task.version != version and not self.is_current(task):
                self._outputs.release(task)
                self._flow.ready.append(task.node)
                continue
            task.started_ns = now
            task.node.attempts += 1
            try:
                if task.outputs:
                    self._outputs.clear(task)
                tasks.append(task)
            except OSError as error:
                failure = ERROR, f"could not make way for its outputs: {self._context.describe(error)}", ""
                self.attempts.append((task, (0.0, None, None, failure, None), now / 1e9, None))
        self.running[batch] = None
        if len(tasks) < len(batch.tasks):
            batch.tasks, batch.jobs = tasks, [task.job for task in tasks]
        if tasks:
            reasons = self._context.secrets.mask_data(tasks[0].reasons)
            self._listener.started(tasks[0].node.name, tasks[0].blueprint.label, reasons)
            self.has_started = True
            batch.executor.start(batch)
        else:
            self._ended(batch)

    def _began(self, batch: Batch) -> None:
        task = batch.tasks[0]
        if not task.settings.wait:
            self._flow.began(task.node)
        if limit := task.settings.timeout:
            failure = ERROR, f"it timed out after {limit:g}s", ""

            def stop() -> None:
                if batch in self.running and batch.current:
                    batch.executor.stop(batch, failure)
                    self._site.reactor.later(0.05, stop)

            self._site.reactor.later(limit, stop)

    def _unstarted(self, tasks: list[Task]) -> None:
        for task in tasks:
            task.node.attempts -= 1
            self._outputs.restore(task)
            self._requeue(task)

    def _requeue(self, task: Task) -> None:
        if self._flow.may_run(task.node):
            self.add(task)
        else:
            self._flow.ready.append(task.node)  # where it is cancelled

    def _ended(self, batch: Batch) -> None:
        del self.running[batch]
        self.queue.release(batch.demand)
        if batch.claim is not None:
            self._spent_claims.append(batch.claim)


def _may_share(task: Task) -> bool:
    settings = task.settings
    return task.reusable and settings.wait and not (settings.timeout or settings.in_place)


def _go_together(first: Task, other: Task) -> bool:
    if other.blueprint.pace is not first.blueprint.pace or other.kind != first.kind:
        return False
    if other.blueprint is not first.blueprint and other.node.parent.spared != first.node.parent.spared:
        return False  # a batch is stopped as a whole
    return other.settings is first.settings or _may_share(other)
