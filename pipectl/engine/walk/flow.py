"""Moves through the graph: which nodes are ready, what each opens into, and what follows when one finishes."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, Protocol

from pipectl.core.data import Pending
from pipectl.core.events import CACHED, CANCELLED, FAILED, RAN, SKIPPED, SUCCEEDED, FailureReport
from pipectl.core.problem import TaskError
from pipectl.engine.context import Context
from pipectl.engine.ledger import Unwritten
from pipectl.engine.node import FAILING_FAST, NO_ITEM, NO_PATHS, Group, Node, Scope
from pipectl.engine.setting import Checked
from pipectl.engine.tasks.blueprint import blueprint_for
from pipectl.engine.tasks.left_out import LeftOut
from pipectl.engine.tasks.names import Busy, Unknown
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import NONE, Gathered, Lost
from pipectl.engine.walk.gate import gate, gate_call, setting_of
from pipectl.engine.walk.gather import gather, literal, status_of, succeeded, value_of
from pipectl.engine.walk.journal import Journal
from pipectl.engine.walk.opening import NoSuchTask, bring_in, open_loop, open_scope
from pipectl.graph.model import Graph
from pipectl.graph.outline import stage_named
from pipectl.workspace.digests import SlowDigest


class Tasks(Protocol):
    """What becomes of the nodes that are tasks: they are run, or only looked at."""

    undecided: str  # the status of a task of which too little is known

    def consider(self, task: Task) -> None: ...
    def conclude_generator(self, node: Node, status: str) -> None: ...
    def wait_for_digest(self, node: Node, slow: SlowDigest) -> None: ...
    def failed(self, node: Node) -> None: ...
    def opened(self, graph: Graph) -> None: ...
    def waits_for_other_run(self, node: Node) -> bool: ...
    def wait_for_run(self, node: Node, run: int) -> None: ...


class Flow:
    tasks: Tasks

    def __init__(self, context: Context, journal: Journal, fail_fast: bool) -> None:
        self.ready: deque[Node] = deque()
        self.root = Group(None)
        self.stopping = 0
        self.has_failed = False
        self.unknown_targets: list[NoSuchTask] = []
        self._context = context
        self._journal = journal
        self._fail_fast = fail_fast

    def begin(self, checked: Checked, replaced: Mapping[str, Any]) -> Scope:
        context = self._context
        scope = Scope(checked.graph, checked.params, context.setting.executor)
        scope.whole = checked.selection.whole
        if folders := context.setting.request.import_folders:
            scope.env = {"PYTHONPATH": ":".join(filter(None, [*folders, context.setting.pythonpath]))}
        open_scope(context, scope, checked.selection, self.root)
        for typed, data in replaced.items():
            if node := scope.nodes.get(stage_named(scope.spec, typed) or ""):
                node.value, node.given = literal(context, data, []), True
                scope.only = {**scope.only, node.name: ()}  # the files that it once made are not leftovers
        self.enter(self.root)
        return scope

    def drain(self, most: int) -> None:
        ready = self.ready
        for _ in range(most):
            if not ready:
                return
            node = ready.popleft()
            try:
                self._advance(node)
            except TaskError as error:
                if isinstance(error, NoSuchTask):
                    self.unknown_targets.append(error)
                if not (node.step.reads and self.tasks.waits_for_other_run(node)):
                    self.fail(node, str(error))
            except OSError as error:
                self.fail(node, self._context.describe(error))
            except SlowDigest as slow:
                self.tasks.wait_for_digest(node, slow)
            except Unknown as unknown:
                self.defer(node, unknown.args[0])
            except Unwritten as unwritten:
                self._wait_for_writer(node, unwritten.writer)
            except LeftOut as left_out:
                self._bring_in(node, left_out.args[0])
            except Busy as busy:
                self.tasks.wait_for_run(node, busy.args[0])
            except Lost as lost:
                self.remake(node, lost.value.maker, lost.cause)

    def enter(self, group: Group) -> None:
        """Set a new group's children going."""
        owner, expect = group.owner, self._journal.expect
        self._context.task_count += len(group.children)
        if group.scope:
            self.tasks.opened(group.scope.graph)
            for child in group.children:
                expect(child.label, 1)
        if owner:
            owner.group = group
            expect(owner.label, -1 if group.scope else len(group.children) - (group.task is None))
            if owner.followers:
                self._release(owner.followers)
                owner.followers = None
            if group.loose:
                self.began(owner)
            if not group.children:
                self.ready.append(owner)
        for child in group.children:
            if not child.waiting:
                self._admit(child)

    def look_ahead(self, node: Node) -> None:
        """While the node runs, work out what can be of the next in line, which shortens each link of a chain."""
        if node.dependents and (following := node.dependents[0]).blueprint is None:
            following.blueprint = blueprint_for(following.scope, following.step)

    def began(self, node: Node) -> None:
        """A node with `wait = false` has started."""
        if node.early:
            self._release(node.early)
            node.early = None

    def finish(
        self,
        node: Node,
        status: str,
        reasons: Sequence[str] = (),
        started: float = 0.0,
        seconds: float = 0.0,
        listed: bool = True,
    ) -> None:
        if reasons and self._context.secrets.texts:
            reasons = self._context.secrets.mask_data(reasons)
        if status not in SUCCEEDED and listed and not node.unknown:
            self._context.unsuccessful.add(node.name)
        label = node.blueprint.label if node.blueprint else node.label
        self._journal.records.append(
            (node.name, label, status, reasons, node.attempts, started, seconds, node.metrics, node.error, listed)
        )
        self.pass_on(node, status)

    def pass_on(self, node: Node, status: str) -> None:
        """Let what waits for the node go on."""
        node.status = status
        if node.dependents:
            dependents, node.dependents = node.dependents, None
            self._release(dependents)
        if node.followers or node.early:
            self._release([*(node.followers or ()), *(node.early or ())])
            node.followers = node.early = None
        if node.remake:
            node.remake = None
            return
        if node.blueprint and not (node.blueprint.loops or node.blueprint.loose or node.group or node.call):
            node.blueprint = None  # a spec of many stages would hold them all
        group = node.parent
        group.unfinished -= 1
        if group.backlog:
            following = group.backlog.popleft()
            following.admitted = True
            self.ready.append(following)
        else:
            group.active -= 1
            if not group.unfinished and group.owner:
                self.ready.append(group.owner)

    def fail(self, node: Node, error: str, report: FailureReport | None = None, **facts: Any) -> None:
        context, stage = self._context, node.step.stage
        node.error = error = context.secrets.mask(error)
        self.tasks.failed(node)
        node.value, node.outputs, node.digests = NONE, NO_PATHS, ()
        node.tolerated = node.tolerated or self._allows_failure(node)
        allowed = node.tolerated or node.parent.tolerant
        if not context.previewing:
            file, line = stage.place.problem("")[2:4]
            report = report or FailureReport("", error, None, None, (), None, False, "", None)
            self._journal.reports.append(report._replace(name=node.name, tolerated=allowed, file=file or "", line=line))
        context.failures.append(
            {"name": node.name, "error": error, "log": report and report.log, "allowed": node.tolerated}
        )
        if not allowed:
            self.has_failed = True
            if self._fail_fast:
                self.stopping = max(self.stopping, FAILING_FAST)
        if node.group and not node.group.task:
            self._journal.expect(node.label, 1)
        self.finish(node, FAILED, **facts)

    def defer(self, node: Node, source: str) -> None:
        """In a plan: too little is known to say more of the node."""
        node.unknown = node.doubtful = True
        node.outputs = NO_PATHS
        if node.blueprint and not node.blueprint.deferred:
            node.blueprint.deferred = True
            self._context.unknowns.add_stage(node.label, node.step.writes, is_opened=False)
        self.finish(node, self.tasks.undecided, (f"it depends on {source}",), listed=node.group is None)

    def remake(self, node: Node, maker: Node | None, cause: str) -> None:
        """Have the maker's value made again, and then come back to the node that needs it."""
        if node.blueprint:
            node.blueprint.forget_values()
        if maker and self._context.previewing:
            self.defer(node, maker.name)
        elif maker and (again := self.repeat(maker, f"{node.name} needs its value, which cannot be loaded: {cause}")):
            node.wait_for(again)
        elif maker and maker.again and maker.again.status == RAN and maker not in node.retried:
            node.retried += (maker,)  # it had taken the value before that was made again
            self.ready.append(node)
        else:
            self.fail(node, f"the value of {maker.name if maker else 'a task'} cannot be loaded: {cause}")

    def repeat(self, node: Node, reason: str) -> Node | None:
        """Run a task that was taken as cached after all. Gives what to wait for, or None if that cannot help."""
        if node.again is None and not node.attempts:
            node.again = node
            if node.group:  # a generator: only its body runs, as a copy, since its calls are under way or done
                node.again = copy(node)
                node.again.original = node
                node.again.group = node.again.dependents = node.again.followers = node.again.early = None
            else:
                self._journal.retract(node.label, CACHED, node.metrics)
            node.again.remake = reason
            self.ready.append(node.again)
        return node.again if node.again and node.again.remake else None

    def may_run(self, node: Node) -> bool:
        return max(node.spared, node.parent.spared) >= self.stopping

    def cancel(self, node: Node, **facts: Any) -> None:
        reason = (
            "another task failed, and --fail-fast was given" if self.stopping == FAILING_FAST else "the run was stopped"
        )
        self.tasks.failed(node)
        node.outputs = NO_PATHS
        self.finish(node, CANCELLED, (reason,), **facts)

    def _advance(self, node: Node) -> None:
        if node.group:
            self._conclude(node, node.group)
            return
        context, blueprint = self._context, node.blueprint
        if node.given:
            if node.step.stage.outputs and not (blueprint := blueprint_for(node.scope, node.step)).loops:
                with suppress(TaskError, Pending):  # they may depend on what is not run
                    Task(context, node, blueprint).find_outputs()
            self.finish(node, CACHED, ("its value was given with --set",))
            return
        verdict = None
        if node.call:
            verdict = gate_call(node)
        elif node.step.edges and (node.item is NO_ITEM or node.twin):
            verdict = gate(context, node)
        if verdict:
            status, node.cause = verdict
            self.finish(node, status, (node.cause,))
            return
        if self.stopping and not self.may_run(node):
            self.cancel(node)
            return
        if blueprint is None:
            blueprint = node.blueprint = blueprint_for(node.scope, node.step)
        if blueprint.loops and node.item is NO_ITEM and not node.call:
            self._open_loop(node)
            return
        task = Task(context, node, blueprint)
        if not (node.call or task.is_wanted()):
            self.finish(node, SKIPPED, ("`when` is false",))
        elif node.step.stage.kind == "pipeline":
            from pipectl.engine.walk.calling import open_pipeline

            task.settle_settings()
            blueprint.loose |= not task.settings.wait
            self.enter(open_pipeline(context, task))
        else:
            self.tasks.consider(task)

    def _wait_for_writer(self, node: Node, writer: Node) -> None:
        if node.blueprint:
            node.blueprint.forget_values()
        node.wait_for(writer)

    def _bring_in(self, reader: Node, stage: str) -> None:
        try:
            added = () if stage in reader.scope.nodes else bring_in(self._context, reader, stage)
        except TaskError as error:
            self.fail(reader, str(error))
            return
        self._context.task_count += len(added)
        for node in added:
            self._journal.expect(node.label, 1)
            if not node.waiting:
                self._admit(node)
        self._wait_for_writer(reader, reader.scope.nodes[stage])

    def _open_loop(self, node: Node) -> None:
        try:
            group = open_loop(self._context, node)
        except TaskError:
            try:
                wanted = setting_of(self._context, node, "when").when
            except TaskError:  # it takes an item to tell
                wanted = True
            if wanted:
                raise
            self.finish(node, SKIPPED, ("`when` is false",))
        else:
            self.enter(group)

    def _conclude(self, node: Node, group: Group) -> None:
        status = status_of(node, group.children, is_loop=group.scope is None)
        if group.task:
            self.tasks.conclude_generator(node, status)
            return
        done = succeeded(group.children)
        gather(self._context, node, done)
        if group.scope is None:
            node.value = Gathered([child.value for child in done])
        elif status in SUCCEEDED:
            node.value = value_of(self._context, group.scope)
        if status == FAILED:
            node.tolerated = node.tolerated or self._allows_failure(node)
        self.finish(node, status, listed=False)

    def _allows_failure(self, node: Node) -> bool:
        if node.call:
            return bool(node.parent.task.settings.allow_failure)
        try:
            return setting_of(self._context, node, "allow_failure").allow_failure
        except (TaskError, Pending):
            return False

    def _release(self, nodes: list[Node]) -> None:
        for node in nodes:
            node.waiting -= 1
            if not node.waiting:
                self._admit(node)

    def _admit(self, node: Node) -> None:
        group = node.parent
        if node.admitted:
            self.ready.append(node)
        elif group.active < group.limit:
            group.active += 1
            node.admitted = True
            self.ready.append(node)
        else:
            group.backlog.append(node)
