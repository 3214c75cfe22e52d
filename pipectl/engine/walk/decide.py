"""Decides whether an earlier result will do. A run, a plan and `accept` differ only in what they do if not."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pipectl.core.data import Pending
from pipectl.core.events import BLOCKED, CACHED, CANCELLED, FAILED, MAYBE, RAN, SUCCEEDED
from pipectl.core.problem import TaskError
from pipectl.engine.context import Context
from pipectl.engine.node import Node
from pipectl.engine.tasks.jobs import make_job, worker_kind
from pipectl.engine.tasks.names import Unknown
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import NONE, Shared, Stored, Value
from pipectl.engine.walk.flow import Flow
from pipectl.engine.walk.forces import Forces
from pipectl.engine.walk.gate import setting_of
from pipectl.engine.walk.gather import generator_value, succeeded, summed_metrics
from pipectl.engine.walk.journal import Journal
from pipectl.engine.walk.opening import open_calls, stage_task
from pipectl.engine.walk.ownership import Ownership
from pipectl.engine.walk.reuse import Reuse
from pipectl.graph.model import Graph
from pipectl.workspace.digests import SlowDigest

if TYPE_CHECKING:
    from pipectl.store.checkpoints import Product
    from pipectl.worker.protocol import Saved


class Decider:
    undecided = MAYBE

    def __init__(self, context: Context, flow: Flow, journal: Journal, forced: Sequence[str]) -> None:
        self.context = context
        self.flow = flow
        self.journal = journal
        self.reuse = Reuse(context)
        self.ownership = Ownership(context)
        self.forces = Forces(context, forced)
        self._first_calls: dict[str, Node] = {}
        self.unused: dict[Value, Node] = {}  # values with `store = false` that no task has taken yet
        flow.tasks = self

    def execute(self, task: Task, futures: Sequence[Value]) -> None:
        """The task has no result that holds."""
        raise NotImplementedError

    def examine(self, task: Task) -> None:
        """Whether the files that the task was judged by can be trusted, though another run has been at work."""

    def opened(self, graph: Graph) -> None:
        self.ownership.protect(graph)

    def waits_for_other_run(self, node: Node) -> bool:
        return False

    def failed(self, node: Node) -> None:
        canonical, root = self.context.project.canonical, node.step.stage.root
        self.context.ledger.release(node, (canonical(root, path) for path in node.outputs))

    def wait_for_run(self, node: Node, run: int) -> None:
        raise NotImplementedError

    def wait_for_digest(self, node: Node, slow: SlowDigest) -> None:
        self.context.digests.prepare(slow)
        self.flow.ready.appendleft(node)

    def waits_for_other_writer(self, task: Task) -> bool:
        """Whether what is at the task's outputs may be another run's unfinished work."""
        return False

    def consider(self, task: Task) -> None:
        node = task.node
        futures: Sequence[Value] = ()
        if node.call:
            futures = self.resolve_call(task)
            if task.reusable and not node.remake and self._joins_equal_call(task):
                return
        elif existing := self.resolve_stage(task):
            self.adopt(task, existing, CACHED)
            return
        elif not task.settings.store:
            self._share(task)
            return
        product = self.find(task)
        if self.context.is_contended:
            self.examine(task)
        if product is None or task.waits_for:
            self.execute(task, futures)
        else:
            self.adopt(task, product, CACHED)

    def resolve_stage(self, task: Task) -> "Product | None":
        """Work out the recipe of a stage or an item. Gives a result instead, if it is enough that outputs exist."""
        if task.blueprint.outputs:
            task.find_outputs()
            self.context.ledger.register(task.node, task.outputs)
            if existing := self._existing(task):
                return existing
        try:
            task.settle_settings()
            task.write_recipe()
        except TaskError:
            if task.names.inputs_wait_for:  # it may have failed only for want of them
                raise Unknown(task.names.inputs_wait_for) from None
            raise
        return None

    def find(self, task: Task, again: bool = False) -> "Product | None":
        if task.reasons and task.settings.cache == "exists":
            return None
        return self.reuse.find(task, self.forces.cover(task), task.node.anew, again)

    def resolve_call(self, task: Task) -> Sequence[Value]:
        node = task.node
        assert node.call
        sources = [node.parent.children[position] for position in node.call.taken]
        if waiting := next((source for source in sources if source.unknown), None):
            raise Unknown(waiting.name)
        futures = [source.value for source in sources]
        task.write_call_recipe(node.parent.task, futures)
        # By content, so that a call is found again wherever it moves to.
        task.filed_as = f"{stage_task(node).name}/{node.call.label}@{node.filing or task.identity.hex()}"
        if not self.context.previewing:
            self.context.checkpoints.note_filing(self.context.run_number, node.name, task.filed_as)
        return futures

    def adopt(self, task: Task, product: "Product", status: str, started: float = 0.0, seconds: float = 0.0) -> None:
        """Give the node its result."""
        node = task.node
        saved, node.digests, metrics, expansion, nonce, _ = product
        if metrics:
            node.metrics = metrics
        if nonce:
            node.nonce = nonce
        if not task.settings.wait:
            task.blueprint.loose = True
        if saved:
            _, _, classes, _ = saved
            if classes:
                node.worker = worker_kind(task)
        if expansion:
            task.body = product, status, started, seconds
            calls, _ = expansion
            self.flow.enter(open_calls(self.context, node, task, calls))
            return
        if saved:
            node.value = _stored(saved, task) if task.outputs else Stored(saved, node)
        task.names.clear()  # it refers to itself
        self.flow.finish(node, status, task.reasons if status == RAN else (), started, seconds)

    def conclude_generator(self, node: Node, status: str) -> None:
        assert node.group
        task, children = node.group.task, node.group.children
        _, own_status, started, seconds = task.body
        if status in SUCCEEDED:
            node.value = generator_value(node)
            if task.outputs and isinstance(node.value, Stored) and node.value is not NONE and not node.value.secret:
                node.value = _stored(node.value.saved, task)
            node.unknown = self.context.previewing and any(child.unknown for child in succeeded(children))
            has_result = node.value is not NONE or task.outputs
            node.nonce = None if has_result else f"{node.nonce}{Node.joint_result(children)}"
            status = RAN if RAN in (own_status, status) and (children or own_status == RAN) else CACHED
        elif status == FAILED:
            node.tolerated = task.settings.allow_failure
        reasons = task.reasons if own_status == RAN else ("some of its calls ran",) if status == RAN else ()
        if self.context.previewing and status == RAN:
            status, reasons = CACHED, ()  # the calls speak for themselves
        task.names.clear()
        self.flow.finish(node, status, reasons, started, seconds)
        node.metrics = summed_metrics([node, *children])  # its record has its own, as its calls' have theirs

    def use_shared(self, values: Iterable[Value]) -> None:
        """A value with `store = false` is made only if a task that runs takes it."""
        for value in values:
            if node := self.unused.pop(value, None):
                self.journal.record_unrun(node, RAN, "a task needs it")

    def record_unused(self) -> None:
        while self.unused:
            self.journal.record_unrun(self.unused.popitem()[1], CACHED, "no task needed it")

    def _share(self, task: Task) -> None:
        node = task.node
        if task.waits_for:
            raise Unknown(task.waits_for)
        make_job(task)
        node.value = value = Shared(task, task.job, task.taken)
        self.unused[value] = node
        self.flow.pass_on(node, CACHED)

    def _existing(self, task: Task) -> "Product | None":
        node, stage = task.node, task.node.step.stage
        if stage.settings.cache != "exists" and "cache" not in stage.computed:
            return None
        if setting_of(self.context, node, "cache").cache != "exists":
            return None
        if node.anew or self.forces.cover(task) or self.waits_for_other_writer(task):
            return None
        product = self.reuse.existing(task)
        if product and (saved := product[0]) and Stored(saved).classes:  # its settings tell which worker can load it
            with suppress(TaskError, Pending):  # they may use inputs that are gone
                task.settle_settings()
        return product

    def _joins_equal_call(self, task: Task) -> bool:
        node = task.node
        first = self._first_calls.setdefault(f"{task.filed_as}{task.secret}", node)
        if first is node:
            return False
        if first.status is None:
            above = node.parent.owner
            while above and above.depth >= first.depth:
                if above is first:
                    raise TaskError(f"it makes the same call as {first.name}, which it is a part of, and so never ends")
                above = above.parent.owner
            node.wait_for(first)
            return True
        node.value, node.nonce, node.unknown = first.value, first.nonce, first.unknown
        status = (
            CACHED
            if first.status in SUCCEEDED or first.unknown
            else CANCELLED
            if first.status == CANCELLED
            else BLOCKED
        )
        task.names.clear()
        self.flow.finish(node, status, (f"the same call as {first.name}",))
        return True


def _stored(saved: "Saved", task: Task) -> Stored:
    """A value that names the task's outputs hands them over, so their content counts for whoever takes it."""
    value = Stored(saved, task.node)
    if not (data := value.data) or any(os.fsencode(os.path.basename(path)) in data for path in task.outputs):
        value.files = task.outputs
    return value
