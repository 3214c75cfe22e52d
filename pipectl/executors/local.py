"""A pool of warm worker processes on this machine."""

import os
import resource
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from pipectl.executors.base import MOST_IN_BACKGROUND, Batch, Site, WorkerKind
from pipectl.executors.process import Guardian, WorkerProcess
from pipectl.worker.protocol import ERROR

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure

_SPARE_WORKERS = 4  # idle ones kept beyond one for each slot
_OTHER_DESCRIPTORS = 30


def _room_for_workers(wanted: int) -> int:
    """Each takes three descriptors. The limit on those is raised only if it has to be, as tasks inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 3 * wanted + _OTHER_DESCRIPTORS
    if 0 <= soft < needed:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))
        soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return max((soft - _OTHER_DESCRIPTORS) // 3, 1)
    return wanted


class LocalExecutor:
    batch_seconds = 0.06

    def __init__(self, site: Site, slots: int, on_stray_output: Callable[[bytes], None]) -> None:
        self._most_workers = _room_for_workers(2 * slots + _SPARE_WORKERS + MOST_IN_BACKGROUND)
        self.slots = min(slots, self._most_workers)
        self.background_slots = max(min(max(slots, MOST_IN_BACKGROUND), self._most_workers - self.slots), 1)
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
        excess = max(len(idle) - self.slots - _SPARE_WORKERS, len(self._workers) + 1 - self._most_workers, 0)
        for worker in idle[:excess]:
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
