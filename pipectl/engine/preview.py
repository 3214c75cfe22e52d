"""`plan` and `accept`: the walk of a run, in which no task is run."""

import os
from collections.abc import Sequence
from functools import cached_property

from pipectl.core.events import CACHED, MAYBE, RAN, SKIPPED, Listener
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.context import Context
from pipectl.engine.node import Scope
from pipectl.engine.setting import Checked
from pipectl.engine.tasks.names import Unknown
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import Shared, Value
from pipectl.engine.walk.decide import Decider
from pipectl.engine.walk.flow import Flow
from pipectl.engine.walk.journal import Journal
from pipectl.engine.walk.opening import no_such_item
from pipectl.engine.walk.reuse import unmade_value
from pipectl.store.checkpoints import NOT_OURS, how_made, record_made
from pipectl.store.claims import Claims


class _Preview(Decider):
    @cached_property
    def _unfinished(self) -> set[str]:
        """The outputs that a live run is writing, or that a crashed one was."""
        claims = Claims(self.context.database, 0).of_others()
        return {path for _, (_, _, outputs) in claims for path, _ in outputs}

    def waits_for_other_writer(self, task: Task) -> bool:
        unfinished = [path for path in task.outputs if path in self._unfinished]
        task.reasons = [f"output {path} was left unfinished" for path in unfinished]
        return bool(unfinished)


class Planner(_Preview):
    def execute(self, task: Task, futures: Sequence[Value]) -> None:
        context, node, blueprint = self.context, task.node, task.blueprint
        if task.outputs:
            self.ownership.check(task)
        missing = [path for path in task.outputs if not os.path.lexists(context.project.full(path))]
        reasons = task.reasons or [f"output {path} is missing" for path in missing]
        # Once all of its recipe is known, a result from before the latest may fit.
        may_fit = task.waits_for and task.reusable and not missing and not self.forces.cover(task)
        doubtful = node.doubtful or (may_fit and len(context.checkpoints.all_of(task.filed_as)) > 1)
        context.unknowns.add_outputs(node.name, task.outputs)
        if task.outputs and not blueprint.announced:
            blueprint.announced = True
            context.unknowns.add_stage(blueprint.label, node.step.writes, is_opened=True)
        for edge in node.step.edges:
            if edge.data and (source := node.source(edge.source)) and isinstance(source.value, Shared):
                self.use_shared(source.value.leaves())
        node.unknown = True
        blueprint.loose |= not task.settings.wait
        task.names.clear()
        if reasons and not doubtful:
            if node.step.stage.command and not (task.outputs or task.settings.capture):
                node.nonce = f"#{os.urandom(8).hex()}"  # it is sure to give a new result
            self.flow.finish(node, RAN, reasons)
        else:
            self.flow.finish(node, MAYBE, reasons or (f"it depends on {task.waits_for}",))


class _Opener(_Preview):
    """Opens the loops whose items are known before the run, and looks at no task."""

    def consider(self, task: Task) -> None:
        task.names.clear()
        raise Unknown(task.node.name)


class Acceptor(_Preview):
    undecided = SKIPPED

    def execute(self, task: Task, futures: Sequence[Value]) -> None:
        context, node = self.context, task.node
        digests = [context.digests.of(path, False) for path in task.outputs]
        previous = self.reuse.previous(task)
        if not task.reusable:
            refusal = "it runs every time"
        elif task.waits_for:
            refusal = f"it depends on {task.waits_for}, which has to run"
        elif self.waits_for_other_writer(task):
            refusal = "another run is writing its outputs"
        elif None in digests:
            refusal = f"output {task.outputs[digests.index(None)]} is missing"
        elif not previous and not task.outputs:
            refusal = "it has no outputs to accept"
        else:
            value, _, metrics, expansion, nonce, _ = previous or (None, (), None, None, None, None)
            value = value if previous else unmade_value(task, f"#{task.identity.hex()}")
            product = value, tuple(filter(None, digests)), metrics, expansion, nonce, task.secret
            self.reuse.save(task, product)
            for path, digest in zip(task.outputs, digests, strict=True):
                if not (made := how_made(context.database, path)) or made.digest != digest:
                    record_made(context.database, path, NOT_OURS, node.name, 0)
            self.adopt(task, product, RAN)
            return
        node.unknown = True
        self.journal.record_unrun(node, SKIPPED, refusal)
        self.flow.pass_on(node, CACHED)  # its files are taken as they are


def walk(kind: type[_Preview], context: Context, checked: Checked, listener: Listener) -> tuple[_Preview, Scope]:
    context.previewing = True
    journal = Journal(listener, lambda records: None)
    flow = Flow(context, journal, fail_fast=False)
    tasks = kind(context, flow, journal, checked.forced)
    scope = flow.begin(checked, context.setting.request.replaced)
    while flow.ready or journal.records:
        flow.drain(10_000)
        if not flow.ready:
            tasks.record_unused()
        journal.flush(context.database.commit if kind is Acceptor else lambda: None)
    return tasks, scope


def check_targets(context: Context, checked: Checked) -> None:
    """Raises ProblemError for a target that is sure to name no item."""
    tasks, scope = walk(_Opener, context, checked, Listener())
    errors = list(tasks.flow.unknown_targets)
    for part in checked.forced:
        node = scope.nodes.get(part.partition("[")[0])
        if "[" in part and node and node.group and not node.only:
            names = [child.name for child in node.group.children]
            if not any(f"{part}/".startswith(f"{name}/") for name in names):
                errors.append(no_such_item(node.name, part, [name[len(node.name) + 1 : -1] for name in names]))
    if errors:
        raise ProblemError(*(Problem(error.message, error.hint) for error in errors))
