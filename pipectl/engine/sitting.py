"""One process's turn at a run, from its row in the state to its result. A resumed run has several."""

import time
from collections.abc import Sequence
from typing import Any

from pipectl.core.events import SUCCEEDED, Listener
from pipectl.core.problem import TaskError
from pipectl.engine.context import Context
from pipectl.engine.node import HURRIED, Scope
from pipectl.engine.request import Control, RunResult
from pipectl.engine.results import find_node, loader, shown, shown_params
from pipectl.engine.running.attempts import Attempts
from pipectl.engine.running.loop import Loop
from pipectl.engine.running.recovery import remove_scratch
from pipectl.engine.setting import Checked
from pipectl.engine.tasks.names import Busy
from pipectl.engine.values import Lost, Value
from pipectl.engine.walk.flow import Flow
from pipectl.engine.walk.gather import value_of
from pipectl.engine.walk.journal import Journal
from pipectl.executors.base import Site
from pipectl.executors.reactor import Reactor
from pipectl.graph.model import Step
from pipectl.store.database import pack, unpack
from pipectl.store.runs import LiveRun

_LARGEST_KEPT_VALUE = 1 << 20  # characters of a result that a run's summary holds
_DEADLOCK = "the tasks that are left wait for each other: they read each other's outputs, or make each other's calls"


class Sitting:
    def __init__(
        self, context: Context, live: LiveRun, forced: Sequence[str], listener: Listener, control: Control
    ) -> None:
        self._context = context
        self._live = live
        self._control = control
        self._reactor = reactor = Reactor()
        fail_fast = context.setting.request.fail_fast
        self._journal = Journal(listener, live.record)
        self._flow = Flow(context, self._journal, fail_fast)
        site = Site(reactor, context.shelf.folder, context.scratch, context.secrets.encoded, live.tasks_lock, fail_fast)
        self._tasks = Attempts(context, self._flow, self._journal, forced, site, listener)
        self._loop = Loop(self._tasks, reactor, live, listener, control)
        self._error: str | None = None
        context.status = self._status
        control.wake = lambda: reactor.post(bool)

    @property
    def has_executed(self) -> bool:
        return self._tasks.dispatcher.has_started

    def run(self, checked: Checked, summary: dict[str, Any]) -> RunResult:
        context, began = self._context, time.monotonic()
        request = context.setting.request
        try:
            try:
                scope = self._flow.begin(checked, request.replaced)
                if not self._loop.run():
                    self._error = _DEADLOCK
                elif too_soon := self._tasks.read_too_soon():
                    self._error = context.secrets.mask(too_soon)
                self._tasks.record_unused()
                for target in self._tasks.forces.unmatched() if self._status() == "succeeded" else ():
                    self._error = f"--force names `{target}`, which is no task of this run; `pipectl status` lists them"
                self._loop.flush()
                whole, shown_values = self._values(scope)
            except BaseException:
                self._loop.abandon()
                raise
            finally:
                context.digests.abandoned = True
                self._control.wake = lambda: self._reactor.post(self._hurry)
                failures = self._tasks.dispatcher.close()
        finally:
            self._control.wake = bool
            self._reactor.close()
            remove_scratch(context.scratch)
        if failures:
            self._error = context.secrets.mask(f"a value with `store = false` could not be closed: {failures[0][1]}")
        self._tasks.outputs.sweep()
        context.save_caches()
        counts, status = self._journal.counts(), self._status()
        kept = {name: _bounded(value) for name, value in shown_values.items()}
        summary = summary | self._journal.progress() | {"counts": counts, "error": self._error}
        if summary["stage_seconds"]:
            seconds = earlier_seconds(context) | summary["stage_seconds"]
            context.database.cache[f"seconds {context.setting.key}"] = pack(seconds)
        stored_status = "failed" if status == "succeeded" and context.leaves_out_work else status
        self._live.end(
            stored_status, summary | {"has_value": None in kept, "value": kept.pop(None, None), "values": kept}
        )
        return RunResult(
            run=context.run_id,
            pipeline=scope.spec.name,
            status=status,
            params=summary["params"],
            has_value=None in shown_values,
            value=shown_values.get(None),
            values={name: value for name, value in shown_values.items() if name is not None},
            counts=counts,
            seconds=time.monotonic() - began,
            error=self._error,
            signal=self._control.signals[0] if status == "cancelled" else None,
            load=loader(context, scope, whole),
        )

    def _hurry(self) -> None:
        """A signal while the workers leave their shared values, which may hang."""
        self._flow.stopping = HURRIED
        self._tasks.dispatcher.hurry()

    def _status(self) -> str:
        if self._flow.stopping and self._control.signals:
            return "cancelled"
        return "failed" if self._flow.has_failed or self._error else "succeeded"

    def _values(self, scope: Scope) -> tuple[Value | None, dict[str | None, Any]]:
        """The pipeline's value, and what is to be shown: that under None, and each printed stage's."""
        context = self._context
        whole = None
        shown_values: dict[str | None, Any] = {}
        wanted: dict[str | None, Value | None] = {}
        for name in context.setting.request.printed:
            if (node := find_node(scope, name)) and node.status in SUCCEEDED:
                wanted[name] = node.value
        if scope.spec.value and scope.whole and self._status() == "succeeded":
            wanted[None] = None
        for key, value in wanted.items():
            for is_last_try in (False, True):
                try:
                    value = value_of(context, scope) if key is None else value
                    assert value
                    shown_values[key] = shown(
                        context, value, self._reactor, lambda: self._tasks.dispatcher.executor("local")
                    )
                    whole = value if key is None else whole
                except Lost as lost:
                    if not is_last_try and self._make_again(lost):
                        continue
                    self._error = f"a stored value cannot be loaded: {lost.cause}"
                except MemoryError:
                    self._error = "the value is too large to print; write it to an output file"
                except Busy:
                    self._error = "the pipeline's `value` reads a file that another run is writing; run again"
                except TaskError as error:
                    what = f"the value of {key}" if key else "the pipeline's `value`"
                    self._error = context.secrets.mask(f"{what}: {error}")
                break
        return whole, shown_values

    def _make_again(self, lost: Lost) -> bool:
        maker = lost.value.maker
        if not (maker and self._flow.repeat(maker, f"its stored value cannot be loaded: {lost.cause}")):
            return False
        self._loop.run()
        self._loop.flush()
        return True


def earlier_seconds(context: Context) -> dict[str, float]:
    """Each stage's mean time for a task, as of the last run in which one ran."""
    stored = context.database.cache.get(f"seconds {context.setting.key}")
    return unpack(stored) if stored else {}


def opening_summary(context: Context, checked: Checked) -> dict[str, Any]:
    edges: dict[str, list[tuple[str, str]]] = {}
    pending: list[tuple[str, dict[str, Step]]] = [("", checked.selection.steps)]
    while pending and len(edges) < 100_000:
        prefix, steps = pending.pop()
        for name, step in steps.items():
            edges[prefix + name] = [
                (prefix + edge.source, edge.on) for edge in step.edges if edge.source in steps and not edge.guess
            ]
            if step.called:
                pending.append((f"{prefix}{name}/", dict(step.called.steps)))
    return {"params": shown_params(context, checked), "edges": edges}


def _bounded(value: Any) -> Any:
    text = value if isinstance(value, str) else repr(value)
    return value if len(text) <= _LARGEST_KEPT_VALUE else f"{text[:1000]}... ({len(text):,} characters)"
