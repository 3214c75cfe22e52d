"""The tasks of a real run: sends them to be run, and settles each attempt as it ends."""

import os
from collections.abc import Callable, Sequence
from itertools import count
from typing import TYPE_CHECKING

from pipectl.core.data import Pending
from pipectl.core.events import RAN, SUCCEEDED, FailureReport, Listener
from pipectl.core.patterns import escape
from pipectl.core.problem import TaskError
from pipectl.engine.batch import Attempt
from pipectl.engine.context import Context
from pipectl.engine.decide import Decider
from pipectl.engine.dispatch import STOPPED, Dispatcher
from pipectl.engine.flow import Flow
from pipectl.engine.gather import summed_metrics
from pipectl.engine.interference import Interference
from pipectl.engine.jobs import make_job
from pipectl.engine.journal import Journal
from pipectl.engine.node import Node
from pipectl.engine.opening import SET_UP_AGAIN
from pipectl.engine.outputs import Outputs
from pipectl.engine.overlap import Overlap
from pipectl.engine.task import Task
from pipectl.engine.values import NONE, Gathered, Stored, Value
from pipectl.executors.base import Site
from pipectl.graph.model import Graph
from pipectl.store.logs import last_lines, log_path
from pipectl.worker.protocol import ABORT, ERROR, LOST, MAKING
from pipectl.workspace.digests import SlowDigest
from pipectl.workspace.outputs import remove_stale_bytecode

if TYPE_CHECKING:
    from pipectl.store.checkpoints import Product
    from pipectl.worker.protocol import Failure, Saved

_LONGEST_RETRY_DELAY = 300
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
        self.asleep: dict[Node, None] = {}  # until a retry is due, a large file is read, or another run is done
        self.hashing = 0  # attempts whose outputs are being read in other threads
        self._reactor = site.reactor
        self._interference = Interference(context)
        self._nonces = (f"#{token}{number:x}" for token in [os.urandom(6).hex()] for number in count())
        self._fresh_bytecode: set[object] = set()
        self._recovery_due = False
        self._looked_again: dict[Node, int] = {}

    def opened(self, graph: Graph) -> None:
        super().opened(graph)
        capacities = self.dispatcher.queue.capacities
        for name, capacity in {**graph.spec.resources, **self.context.setting.config.resources}.items():
            capacities.setdefault(name, capacity)

    def examine(self, task: Task) -> None:
        self.overlap.check_inputs(task)

    def execute(self, task: Task, futures: Sequence[Value]) -> None:
        if task.outputs:
            self.ownership.check(task)
            for path in () if task.settings.in_place else task.outputs:
                self.context.digests.of(path, False)  # a large one is read now, off this thread
        make_job(task, futures)
        if task.blueprint.uses_scripts:
            for layer in task.layers:
                if layer.code and layer.code not in self._fresh_bytecode:
                    self._fresh_bytecode.add(layer.code)
                    for file in layer.code.files:
                        remove_stale_bytecode(file)
        task.version = self.context.version
        self.dispatcher.add(task)

    def wait_for_digest(self, node: Node, slow: SlowDigest) -> None:
        self._reactor.in_thread(lambda: self.context.digests.prepare(slow), self._put_to_sleep(node))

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
        return self.overlap.writer([escape(path) for path in task.outputs]) is not None

    def wake_unspared(self) -> None:
        for node in [node for node in self.asleep if not self.flow.may_run(node)]:
            del self.asleep[node]
            self.flow.ready.append(node)

    def settle(self) -> None:
        attempts = self.dispatcher.attempts[:]
        self.dispatcher.attempts.clear()
        self._interference.forget()
        self.context.forget_tables()
        for attempt in attempts:
            task, outcome, started, log_start = attempt
            failure = outcome[3]
            if self.unused and not (failure and (failure == STOPPED or failure[1].startswith(MAKING))):
                self.use_shared(task.taken)
            if not failure:
                try:
                    self._succeed(attempt)
                    continue
                except SlowDigest as slow:
                    self._read_then_settle(slow, attempt)
                    continue
                except TaskError as error:
                    failure = ERROR, str(error), ""
                except OSError as error:
                    failure = ERROR, self.context.describe(error), ""
            task.node.metrics = outcome[2]
            self._fail(task, failure, started, outcome[0], log_start)

    def conclude_generator(self, node: Node, status: str) -> None:
        assert node.group
        task = node.group.task
        product, own_status, started, seconds = task.body
        if task.outputs and own_status == RAN:
            try:
                if status in SUCCEEDED:
                    result = product[3][1]
                    value = (
                        Stored(product[0])
                        if product[0]
                        else NONE
                        if result is None
                        else node.group.children[result].value
                    )
                    assert type(value) is Stored
                    self._interference.forget()
                    node.digests = self._record(
                        task, None if value is NONE else value.saved, summed_metrics([node, *node.group.children]), None
                    )[1]
            except TaskError as error:
                self.outputs.restore(task)
                self.flow.fail(node, str(error), started=started, seconds=seconds)
                return
            self.outputs.restore(task)
        super().conclude_generator(node, status)

    def _succeed(self, attempt: Attempt) -> None:
        task, (seconds, saved, metrics, _, expansion), started, _ = attempt
        context, node, blueprint = self.context, task.node, task.blueprint
        if saved:
            if task.settings.capture:
                from pipectl.lang.tables import parse_capture

                saved = context.shelf.save(parse_capture(saved[1] or b"", task.settings.capture))
            if saved[3]:
                saved = context.salted_pair(saved[0]), *saved[1:]
        if expansion and task.outputs:  # its calls write them, so it has not succeeded yet
            product: Product = saved, (), metrics, expansion, None, None
        else:
            product = self._record(task, saved, metrics, expansion)
        blueprint.timed += 1
        blueprint.seconds += seconds
        if node.original and node.original.group:
            for child, call in zip(node.original.group.children, expansion[0] if expansion else (), strict=False):
                child.call = call
            if saved and type(node.original.value) is Stored and node.original.value is not NONE:
                self._replace_value(node.original, node.original.value, saved)
            self.flow.pass_on(node, RAN)
            return
        if node.remake and type(node.value) is Stored and node.value is not NONE and not expansion:
            self._replace_value(node, node.value, saved or NONE.saved)
            product = None, *product[1:]
        self.adopt(task, product, RAN, started, seconds)

    def _record(
        self, task: Task, saved: "Saved | None", metrics: "dict[str, float] | None", expansion: object
    ) -> "Product":
        """Raises SlowDigest before it has changed anything."""
        digests = self.outputs.read(task) if task.outputs else ()
        self._interference.check(task)
        nonce = None
        if not (saved or digests):
            # Setting up again is no news to the tasks that have finished with it.
            previous = self.reuse.previous(task) if (task.node.anew or "").startswith(SET_UP_AGAIN) else None
            nonce = previous[4] if previous else next(self._nonces)
        product: Product = saved, digests, metrics, expansion, nonce, task.secret  # type: ignore[assignment]
        self.reuse.save(task, _without_secrets(product) if self.context.secrets.texts else product)
        if digests:
            self.outputs.record(task, digests)
        if task.claim:
            self.outputs.release(task)
        return product

    def _replace_value(self, node: Node, value: Stored, saved: "Saved") -> None:
        """In place, because lists of a loop's values hold it."""
        Stored.__init__(value, saved, node)
        above = node.parent.owner
        while above:
            if type(above.value) is Gathered:
                above.value.summarise()
            above = above.parent.owner

    def _fail(self, task: Task, failure: "Failure", started: float, seconds: float, log_start: int | None) -> None:
        context, node, settings = self.context, task.node, task.settings
        kind, error, detail = failure
        self.outputs.restore(task)
        if failure == STOPPED:
            self.flow.cancel(node, started=started, seconds=seconds)
            return
        if kind == LOST:
            lost = next((value for value in task.taken if type(value) is Stored and value.digest == detail), None)
            node.attempts -= 1
            self.flow.remake(node, lost.maker if lost else node.parent.owner if node.call else None, error)
            return
        if kind != ABORT and node.attempts <= settings.retries and self.flow.may_run(node):
            delay = min(settings.retry_delay * 2 ** min(node.attempts - 1, 30), _LONGEST_RETRY_DELAY)
            context.warn(
                f"{node.name} failed: {error}; attempt {node.attempts + 1} of {settings.retries + 1} in {delay:g}s"
            )
            node.metrics = None
            self._reactor.later(delay, self._put_to_sleep(node))
            return
        log = None if log_start is None else log_path(context.setting.state_dir, context.run_id, node.name)
        lines = last_lines(log, log_start) if log and log_start is not None and not detail else ()
        traceback = context.secrets.mask(detail) or None
        node.tolerated = settings.allow_failure
        shown = context.secrets.mask(error)
        report = FailureReport(node.name, shown, self._shown_command(task), traceback, lines, log, False, "", None)
        if error.startswith("the command exited") and (said := [line.strip() for line in lines if line.strip()]):
            error += f": {said[-1][:200]}"  # an alert has nothing else to quote
        self.flow.fail(node, error, report, reasons=task.reasons, started=started, seconds=seconds)

    def _shown_command(self, task: Task) -> str | None:
        command, mask = task.node.step.stage.command, self.context.secrets.mask
        try:
            return mask(command.display(task.names, mask)) if command else None
        except (TaskError, Pending):  # it reads a file that has changed since
            return None

    def _read_then_settle(self, slow: SlowDigest, attempt: Attempt) -> None:
        def settle_again() -> None:
            self.hashing -= 1
            self.dispatcher.attempts.append(attempt)

        self.hashing += 1
        self._reactor.in_thread(lambda: self.context.digests.prepare(slow), settle_again)

    def _put_to_sleep(self, node: Node) -> Callable[[], None]:
        """Gives what wakes it."""

        def wake() -> None:
            if node in self.asleep:
                del self.asleep[node]
                self.flow.ready.append(node)

        self.asleep[node] = None
        return wake

    def wait_for_run(self, node: Node, run: int) -> None:
        self.overlap.announce_wait(node.name, run)
        if node.blueprint:
            node.blueprint.forget_values()
        if not self._recovery_due:
            self._recovery_due = True
            self._reactor.later(_OTHER_RUN_POLL, self._take_over)
        self._reactor.later(_OTHER_RUN_POLL + len(self.asleep) / 2000, self._put_to_sleep(node))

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
                again.find_outputs()
                if (
                    task.settings.cache == "exists"
                    and not node.anew
                    and self.is_unforced(again)
                    and self.reuse.existing(again)
                ):
                    return False
                again.settle_settings()
                again.write_recipe()
            self.examine(again)
            return again.identity == task.identity and self.find(again, again=True) is None
        except (TaskError, Pending, SlowDigest, OSError):
            return False  # the node meets it again, where it is handled
        finally:
            again.names.clear()


def _without_secrets(product: "Product") -> "Product":
    def stored(saved: "Saved") -> "Saved":
        return ("#secret", None, (), True) if saved[3] else saved

    value, digests, metrics, expansion, nonce, secret = product
    if expansion:
        expansion = [(label, stored(work), taken, after) for label, work, taken, after in expansion[0]], expansion[1]
    return value and Stored(value).saved, digests, metrics, expansion, nonce, secret
