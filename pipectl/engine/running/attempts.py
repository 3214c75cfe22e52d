"""The tasks of a real run: each is sent to be run, once no other run is in its way."""

from collections.abc import Sequence

from pipectl.core.data import Pending
from pipectl.core.events import RAN, Listener
from pipectl.core.patterns import escape
from pipectl.core.problem import TaskError
from pipectl.engine.context import Context
from pipectl.engine.node import Node
from pipectl.engine.running.dispatch import Dispatcher
from pipectl.engine.running.outputs import Outputs
from pipectl.engine.running.overlap import Overlap
from pipectl.engine.running.settle import Settler
from pipectl.engine.running.sleepers import Sleepers
from pipectl.engine.tasks.blueprint import blueprint_for
from pipectl.engine.tasks.jobs import make_job
from pipectl.engine.tasks.names import Busy
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import Value
from pipectl.engine.walk.decide import Decider
from pipectl.engine.walk.flow import Flow
from pipectl.engine.walk.journal import Journal
from pipectl.executors.base import Site
from pipectl.graph.model import Graph
from pipectl.workspace.digests import SlowDigest
from pipectl.workspace.outputs import remove_stale_bytecode

_OTHER_RUN_POLL = 0.05


class Attempts(Decider):
    def __init__(
        self, context: Context, flow: Flow, journal: Journal, forced: Sequence[str], site: Site, listener: Listener
    ) -> None:
        super().__init__(context, flow, journal, forced)
        self.overlap = Overlap(context)
        self.outputs = Outputs(context, self.overlap.claims)
        self.dispatcher = Dispatcher(context, flow, site, listener, self.overlap, self.outputs)
        self.dispatcher.is_current, self.dispatcher.wait_for_run = self._is_current, self.wait_for_run
        context.other_writer = self.overlap.writer
        self.overlap.refresh()
        self.sleepers = Sleepers(flow)
        self.settler = Settler(self, self.dispatcher.attempts, self.outputs, self.sleepers, site.reactor)
        self._reactor = site.reactor
        self._fresh_bytecode: set[object] = set()
        self._recovery_due = False
        self._looked_again: dict[Node, int] = {}

    def opened(self, graph: Graph) -> None:
        super().opened(graph)
        capacities = self.dispatcher.queue.capacities
        for name, capacity in {**graph.spec.resources, **self.context.setting.config.resources}.items():
            capacities.setdefault(name, capacity)

    def examine(self, task: Task) -> None:
        if task.outputs and (run := self._other_writer(task)) is not None:
            raise Busy(run)  # what is there now may look right, and yet be taken back
        self.overlap.check_inputs(task)

    def execute(self, task: Task, futures: Sequence[Value]) -> None:
        if task.outputs:
            self.ownership.check(task)
            for path in () if task.settings.in_place else task.outputs:
                self.context.digests.of(path, False)  # a large one is read now, off this thread
        make_job(task, futures)
        for layer in task.layers:
            if layer.code and layer.code not in self._fresh_bytecode:  # for the Python processes that it starts
                self._fresh_bytecode.add(layer.code)
                remove_stale_bytecode(*layer.code.files)
        if task.version is None:
            task.version = self.context.version
        self.dispatcher.add(task)

    def wait_for_digest(self, node: Node, slow: SlowDigest) -> None:
        self._reactor.in_thread(lambda: self.context.digests.prepare(slow), self.sleepers.add(node))

    def waits_for_other_run(self, node: Node) -> bool:
        """Whether the node has to look at its files again, because another run is replacing them or just has."""
        context, seen = self.context, self.context.version
        root = escape(context.project.prefix)
        run = self.overlap.writer([pattern.removeprefix(root) for pattern in node.step.reads])
        if run is not None:
            self.wait_for_run(node, run)
        elif context.version != seen and self._looked_again.get(node, 0) < 3:
            self._looked_again[node] = self._looked_again.get(node, 0) + 1
            self.flow.ready.append(node)
        else:
            return False
        return True

    def waits_for_other_writer(self, task: Task) -> bool:
        return self._other_writer(task) is not None

    def _other_writer(self, task: Task) -> int | None:
        return self.overlap.writer([escape(path) for path in task.outputs])

    def conclude_generator(self, node: Node, status: str) -> None:
        assert node.group
        task = node.group.task
        if not (task.outputs and task.body[1] == RAN) or self.settler.settle_generator(node, status):
            super().conclude_generator(node, status)

    def wait_for_run(self, node: Node, run: int) -> None:
        self.overlap.announce_wait(node.name, run)
        if node.blueprint:
            node.blueprint.forget_values()
        if not self._recovery_due:
            self._recovery_due = True
            self._reactor.later(_OTHER_RUN_POLL, self._take_over)
        self._reactor.later(_OTHER_RUN_POLL + len(self.sleepers) / 2000, self.sleepers.add(node))

    def read_too_soon(self) -> str | None:
        """What to say if a task's result is stale, because one of its files was written later in this run."""
        suspects = list(self.context.ledger.read_too_soon.items())
        return next((message for node, message in suspects if not self._is_still_right(node)), None)

    def _is_still_right(self, node: Node) -> bool:
        """A module may have changed only in a part that the task does not reach."""
        task = Task(self.context, node, blueprint_for(node.scope, node.step))
        try:
            if self.resolve_stage(task):
                return True
        except (TaskError, Pending, SlowDigest, OSError):
            return False
        latest = self.context.checkpoints.latest([task.filed_as]).get(task.filed_as)
        return latest is not None and latest[0] == task.identity

    def _take_over(self) -> None:
        self._recovery_due = False
        self.overlap.take_over()

    def _is_current(self, task: Task) -> bool:
        """Now that no other run can touch the task's files, whether it still has to run, and with this recipe."""
        node = task.node
        again = Task(self.context, node, task.blueprint)
        try:
            if node.call:
                self.resolve_call(again)
            else:
                if any(layer.files for layer in task.layers):
                    task.blueprint.forget_values()
                if self.resolve_stage(again):
                    return False
            self.examine(again)
            return again.identity == task.identity and self.find(again, again=True) is None
        except (TaskError, Pending, SlowDigest, OSError):
            return False  # the node meets it again, where it is handled
        finally:
            again.names.clear()
