"""A pool of warm worker processes on this machine."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pipectl.executors.base import Batch, Site, WorkerKind
from pipectl.executors.process import Guardian, WorkerProcess
from pipectl.worker.protocol import ERROR

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure

_SPARE_WORKERS = 4  # idle ones kept beyond one for each slot


class LocalExecutor:
    batch_seconds = 0.03

    def __init__(self, site: Site, slots: int, on_stray_output: Callable[[bytes], None]) -> None:
        self.slots = slots
        self._site = site
        self._on_stray_output = on_stray_output
        self._guardian: Guardian | None = None
        self._workers: list[WorkerProcess] = []  # least recently used first
        self._failures: list[Failure] = []
        self._hurried = False

    def start(self, batch: Batch) -> None:
        try:
            worker = self._idle_worker(batch.kind) or self._new_worker(batch.kind)
        except (OSError, ValueError) as error:
            cause = (
                f"{error.strerror}: {error.filename}".removesuffix(": None") if isinstance(error, OSError) else error
            )
            failure = (ERROR, f"could not start a worker: {cause}", "")
            self._site.reactor.post(lambda: batch.ended(failure))
        else:
            self._workers.append(worker)
            worker.start(batch)

    def stop(self, batch: Batch, failure: "Failure") -> None:
        for worker in self._workers:
            if worker.batch is batch:
                worker.stop(failure)
                return

    def hurry(self) -> None:
        self._hurried = True

    def close(self) -> list["Failure"]:
        for worker in list(self._workers):
            worker.retire()
        while self._workers:
            self._site.reactor.turn(0.05)
            if self._hurried:
                for worker in list(self._workers):
                    worker.stop((ERROR, "cancelled", ""))
        if self._guardian:
            self._guardian.dismiss()
        return self._failures

    def _idle_worker(self, kind: WorkerKind) -> WorkerProcess | None:
        for worker in reversed([worker for worker in self._workers if worker.idle and worker.kind == kind]):
            if worker.is_fresh():
                self._workers.remove(worker)
                return worker
            worker.retire()
        return None

    def _new_worker(self, kind: WorkerKind) -> WorkerProcess:
        idle = [worker for worker in self._workers if worker.idle]
        for worker in idle[: -(self.slots + _SPARE_WORKERS)]:
            worker.retire()
        for folder in (self._site.values, self._site.scratch):
            os.makedirs(folder, exist_ok=True)
        if not self._guardian:
            self._guardian = Guardian(self._site.tasks_lock)
            self._watch_workers()
        worker = WorkerProcess(kind, self._site, self._on_stray_output, self._on_gone, lambda: self._hurried)
        self._guardian.tell(worker.id)
        return worker

    def _watch_workers(self) -> None:
        now = time.monotonic()
        for worker in list(self._workers):
            worker.check(now)
        if self._guardian and self._guardian.is_dead:
            with suppress(OSError):  # it is tried again
                dead, self._guardian = self._guardian, Guardian(self._site.tasks_lock)
                dead.dismiss()
                for worker in self._workers:
                    self._guardian.tell(worker.id)
        self._site.reactor.later(0.05, self._watch_workers)

    def _on_gone(self, worker: WorkerProcess) -> None:
        assert self._guardian
        self._guardian.tell(-worker.id)
        self._workers.remove(worker)
        if worker.closing_failure:
            self._failures.append(worker.closing_failure)
