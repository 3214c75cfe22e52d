"""The scheduler's loop: settle what has ended, move on, commit, start what fits, and wait."""

import time
from collections.abc import Callable

from pipectl.core.events import Listener
from pipectl.engine.node import HURRIED, SIGNALLED
from pipectl.engine.request import Control
from pipectl.engine.running.attempts import Attempts
from pipectl.engine.running.dispatch import STOPPED
from pipectl.executors.reactor import Reactor
from pipectl.store.runs import LiveRun

_NODES_A_TURN = 1024  # so that workers are fed while a long loop is being judged
_TELLING_INTERVAL = 0.02
_TOLD_AT_ONCE = 200  # tasks; in a run that small, a task's line comes before what its dependents print
_ACTIVITY_INTERVAL = 0.1
_CACHE_INTERVAL = 10


class Loop:
    def __init__(self, tasks: Attempts, reactor: Reactor, live: LiveRun, listener: Listener, control: Control) -> None:
        self._tasks = tasks
        self._flow = tasks.flow
        self._journal = tasks.journal
        self._dispatcher = tasks.dispatcher
        self._database = tasks.context.database
        self._reactor = reactor
        self._live = live
        self._listener = listener
        self._control = control
        self._stopped = 0  # the level of stopping that has been acted on
        now = time.monotonic()
        self._telling_due = self._activity_due = self._showing_due = now + _TELLING_INTERVAL
        self._caches_due = now + _CACHE_INTERVAL

    def run(self) -> bool:
        """False if the tasks that are left wait for each other."""
        tasks, flow, dispatcher = self._tasks, self._flow, self._dispatcher
        while True:
            if dispatcher.attempts:
                tasks.settler.settle()
            if self._control.signals or flow.stopping:
                self._stop()
            if flow.ready:
                if tasks.context.ledger.owners:  # files that another run could replace
                    tasks.overlap.refresh()
                flow.drain(_NODES_A_TURN)
                if flow.stopping > self._stopped:
                    continue
            if tasks.context.task_count <= _TOLD_AT_ONCE and self._journal.records:
                self.flush()
            dispatcher.dispatch(self._commit)
            busy = flow.ready or dispatcher.attempts
            if not (busy or dispatcher.running or dispatcher.queue or tasks.sleepers or tasks.settler.hashing):
                return not flow.root.unfinished
            now = time.monotonic()
            if now >= self._telling_due:
                self._tell(now)
            self._reactor.turn(0 if busy else _TELLING_INTERVAL if self._journal.records else _ACTIVITY_INTERVAL / 2)

    def flush(self) -> None:
        self._journal.flush(self._commit)

    def abandon(self) -> None:
        """The state cannot be written: end every task, and put back what can be without it."""
        dispatcher = self._dispatcher
        for batch in dispatcher.running:
            batch.abandoned = True
        while dispatcher.running:
            for batch in list(dispatcher.running):
                batch.executor.stop(batch, STOPPED)
            self._reactor.turn(_TELLING_INTERVAL)
        for task, *_ in dispatcher.attempts:
            self._tasks.outputs.restore(task)

    def _commit(self, also: Callable[[], None] | None = None) -> None:
        self._database.commit(also)
        self._tasks.outputs.drop_superseded()

    def _stop(self) -> None:
        flow, signals = self._flow, len(self._control.signals)
        if signals:
            flow.stopping = max(flow.stopping, SIGNALLED if signals == 1 else HURRIED)
        if flow.stopping > self._stopped:
            self._stopped = flow.stopping
            self._dispatcher.cancel_queued()
            self._tasks.sleepers.wake_unspared()
            if flow.stopping == HURRIED:
                self._dispatcher.hurry()
        self._dispatcher.stop_unspared()

    def _tell(self, now: float) -> None:
        self._telling_due = now + _TELLING_INTERVAL
        if self._journal.records:
            self.flush()
        if now < self._activity_due:
            return
        self._activity_due = now + _ACTIVITY_INTERVAL
        running = self._dispatcher.activity()
        self._listener.activity(running)
        if now >= self._caches_due:
            self._caches_due = now + _CACHE_INTERVAL
            self._tasks.context.save_caches()
        if now >= self._showing_due:
            began = time.monotonic()
            self._live.show(dict(self._journal.expected), [tuple(task) for task in running], self._journal.progress())
            self._commit()
            cost = time.monotonic() - began  # it grows with the spec
            self._showing_due = now + max(2 * _ACTIVITY_INTERVAL, 50 * cost)
