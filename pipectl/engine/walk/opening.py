"""Opens a node into its children: a spec's stages, a loop's items or a generator's calls."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pipectl.core.events import SKIPPED, SUCCEEDED
from pipectl.core.patterns import escape, touches
from pipectl.core.problem import TaskError, did_you_mean
from pipectl.engine.context import Context
from pipectl.engine.node import SIGNALLED, GeneratedCall, Group, Node, Scope
from pipectl.engine.tasks.holes import paths_in
from pipectl.engine.tasks.names import Names, Unknown
from pipectl.engine.values import Stored, hashed
from pipectl.engine.walk.gate import is_loose, setting_of
from pipectl.engine.walk.items import item_keys, list_items
from pipectl.graph.model import Step
from pipectl.graph.nesting import MOST_TASKS, too_many
from pipectl.graph.selection import Selection, select

if TYPE_CHECKING:
    from pipectl.engine.tasks.task import Task
    from pipectl.worker.protocol import Call

PATH_PART = "path:"
SET_UP_AGAIN = "what it set up was undone by"
DEEPEST_CALL = 20_000
_WINDOW = 2048  # items that are prepared at once, which bounds the memory that a long loop takes
_LONGEST_NAME = 200


class NoSuchTask(TaskError):
    """A target names an item that a loop does not have."""


def no_such_item(stage: str, part: str, keys: Sequence[str]) -> NoSuchTask:
    key = part[len(stage) + 1 :].partition("]/")[0].removesuffix("]")
    listed = f"its items are {', '.join(keys[:10])}{', ...' * (len(keys) > 10)}" if keys else "it has none"
    return NoSuchTask(f"`{stage}` has no item `{key}`", did_you_mean(key, keys[:2000]) or listed)


def open_scope(context: Context, scope: Scope, selection: Selection, group: Group) -> None:
    group.scope, scope.only = scope, dict(selection.only)
    scope.params = context.project.portable(scope.params, scope.spec.root)
    for name, value in scope.params.items():
        if paths := paths_in(value):
            scope.files[name] = [context.project.canonical(scope.spec.root, path) for path in paths]
    nodes, final = scope.nodes, scope.spec.finally_
    scope.is_partial = len(selection.steps) < len(scope.graph.steps)
    _add_stages(context, scope, selection.steps, group)
    for name, parts in selection.only.items():
        nodes[name].only = parts
    before = [node for name, node in nodes.items() if name not in final] if final else []
    for node in (nodes[name] for name in final if name in nodes):
        node.spared = SIGNALLED
        for other in before:
            node.wait_for(other)
        before = [node]
    if context.earlier is not None:
        scope.anew = _repeated_on_resume(context, scope)


def bring_in(context: Context, reader: Node, stage: str) -> list[Node]:
    """Add a stage that was not selected, and what it needs, to the reader's scope. Raises TaskError."""
    scope, nodes = reader.scope, reader.scope.nodes
    given = [name for name, node in nodes.items() if node.given]
    selected = select(scope.graph, [stage], given, scope.params, scope.spec.root).steps
    if any(name in scope.only for name in selected if name not in given):
        message = f"it reads an output of `{stage}`, which needs more of a loop than the targets ask for"
        raise TaskError(message, f"add `-t {stage}`")
    steps = {name: step for name, step in selected.items() if name not in nodes}
    _add_stages(context, scope, steps, nodes[reader.step.stage.name].parent)
    added = [nodes[name] for name in steps]
    finals = () if reader.step.stage.name in scope.spec.finally_ else scope.spec.finally_
    unstarted = [nodes[name] for name in finals if nodes[name].waiting]
    for node in added:
        node.looked_up = True  # the checkpoints of its neighbours were fetched without it
        for final in unstarted:
            final.wait_for(node)
    return added


def _add_stages(context: Context, scope: Scope, steps: Mapping[str, Step], group: Group) -> None:
    nodes = scope.nodes
    for name, step in steps.items():
        node = Node(scope.prefix + name, scope, step, group)
        for edge in step.edges:
            if (source := nodes.get(edge.source)) and not source.status:
                stage = source.step.stage
                if edge.twin:
                    if edge.source == step.stage.follows and not source.group:
                        node.waiting += 1
                        source.followers = [*(source.followers or ()), node]
                elif (not stage.settings.wait or "wait" in stage.computed) and is_loose(edge):
                    if not (source.attempts or source.group):
                        node.waiting += 1
                        source.early = [*(source.early or ()), node]
                else:
                    node.wait_for(source)
        nodes[name] = node
        context.roots[step.stage.root] = None


def open_loop(context: Context, node: Node) -> Group:
    stage, blueprint = node.step.stage, node.blueprint
    assert blueprint
    settings = setting_of(context, node, "max_parallel")
    group = Group(node, settings.max_parallel or max(_WINDOW, 4 * context.setting.jobs))
    if not stage.settings.wait:
        group.loose = blueprint.loose = True
    twins: Sequence[Node] = ()
    if stage.foreach:
        names = Names(context, node.scope, node).complete()
        items = list_items(stage.foreach, names)
        if len(items) + context.task_count > MOST_TASKS:
            raise too_many(len(items) + context.task_count)
        blueprint.item_values = [leaf for value in names.taken if value.classes for leaf in value.leaves()]
        keys = item_keys(items, stage.key, names)
    else:
        leader = node.scope.nodes.get(stage.follows or "")
        if leader and leader.unknown and not leader.group:
            raise Unknown(leader.name)
        if not (leader and leader.group and leader.blueprint):
            raise TaskError(f"it follows `{stage.follows}`, which has no items in this run", "leave out --set for it")
        twins, blueprint.item_values = leader.group.children, leader.blueprint.item_values
        items = [twin.item for twin in twins]
        keys = [twin.name[len(leader.name) + 1 : -1] for twin in twins]
    name, scope, step = node.name, node.scope, node.step
    for position in _asked_for(context, node, items, keys) if node.only else range(len(items)):
        child = Node(f"{name}[{keys[position]}]", scope, step, group)
        child.item = items[position]
        child.blueprint = blueprint
        if twins:
            child.twin = twins[position]
            if stage.root != child.twin.step.stage.root:
                child.item = Names(context, scope, node).moved(child.item, child.twin.step.stage.root)
            if child.twin.status is None:
                child.wait_for(child.twin)
            if group.limit == 1 and child.position:
                child.wait_for(group.children[-2])
        if node.only:
            child.only = _parts_inside(node.only, child.name[len(scope.prefix) :])
    return group


def open_calls(context: Context, node: Node, task: "Task", calls: Sequence["Call"]) -> Group:
    if node.depth >= DEEPEST_CALL:
        raise TaskError(f"generators call each other more than {DEEPEST_CALL:,} deep", "check that the recursion ends")
    if len(calls) + context.task_count > MOST_TASKS:
        raise too_many(len(calls) + context.task_count)
    group = Group(node, max(_WINDOW, 4 * context.setting.jobs))
    group.task = task
    group.tolerant |= task.settings.allow_failure
    group.loose |= not task.settings.wait
    if task.outputs:
        group.anew = f"{node.name} writes its outputs anew"
    prefix = node.name
    if len(prefix) > _LONGEST_NAME and node.depth:
        prefix = f"{stage_task(node).name}/...{hashed(prefix)[1:13]}"
    seen: Counter[str] = Counter()
    for call in map(GeneratedCall._make, calls):
        label = call.label
        seen[label] += 1
        child = Node(f"{prefix}/{label}" + (f"#{seen[label]}" if seen[label] > 1 else ""), node.scope, node.step, group)
        child.call, child.depth, child.blueprint = call, node.depth + 1, node.blueprint
        child.generator = stage_task(node)
        if not task.reusable:  # by content, so that `resume` finds it though the calls before it have changed
            seen[work := Stored(call.work).digest] += 1
            child.filing = hashed(f"{task.filed_as} {work} {seen[work]}")[1:]
        for position in {*call.taken, *call.after}:
            child.wait_for(group.children[position])
    return group


def stage_task(node: Node) -> Node:
    """The stage or item whose generator a call comes from, however deep it is."""
    return node.generator or node


def _parts_inside(parts: Sequence[str], name: str) -> Sequence[str]:
    return () if name in parts else [part for part in parts if part.startswith((f"{name}/", PATH_PART))]


def _asked_for(context: Context, node: Node, items: Sequence[Any], keys: Sequence[str]) -> list[int]:
    stage, blueprint = node.step.stage, node.blueprint
    assert blueprint
    tasks = [f"{stage.name}[{key}]" for key in keys]
    found: set[int] = set()
    for part in node.only:
        if not part.startswith(PATH_PART):
            hits = [position for position, task in enumerate(tasks) if part == task or part.startswith(f"{task}/")]
            if not hits:
                typed = _last_follower_asked(node, part[len(stage.name) :])
                raise no_such_item(typed, typed + part[len(stage.name) :], keys)
        elif not blueprint.outputs:
            hits = list(range(len(items)))
        else:
            names, hits = Names(context, node.scope, node).complete(), []
            try:
                for position, names["item"] in enumerate(items):
                    paths = (
                        os.path.normpath(os.path.join(stage.root, path)) for path in blueprint.outputs.render(names)
                    )
                    if any(touches(escape(path), part[len(PATH_PART) :]) for path in paths):
                        hits.append(position)
            except TaskError:  # its paths depend on its twin, which has not run
                hits = list(range(len(items)))
            if not hits and sum(part in parts for parts in node.scope.only.values()) == 1:
                raise NoSuchTask(f"no item writes {context.project.canonical('/', part[len(PATH_PART) :])}")
        found.update(hits)
    return sorted(found)


def _last_follower_asked(node: Node, item: str) -> str:
    """A stage's item is asked for on behalf of the stages that follow it, and the user named the last of those."""
    stages, typed = node.scope.spec.stages, node.step.stage.name
    for name in node.scope.nodes:
        if stages[name].follows == typed and any(
            part.startswith(name + item) for part in node.scope.only.get(name, ())
        ):
            typed = name
    return typed


def _repeated_on_resume(context: Context, scope: Scope) -> Mapping[str, str]:
    earlier, nodes, final = context.earlier or {}, scope.nodes, scope.spec.finally_
    done = {name for name, node in nodes.items() if node.name in earlier and earlier[node.name].status in SUCCEEDED}
    anew: dict[str, str] = {}
    awaited: set[str] = set()  # by unfinished work
    for name, node in reversed(nodes.items()):
        if name in final:
            anew[name] = "a `finally` stage runs anew"
        elif any(edge.on == "failure" for edge in node.step.edges):
            anew[name] = "a failure handler runs anew"
        elif name in awaited or not (name in done or (node.name in earlier and earlier[node.name].status == SKIPPED)):
            awaited.update(edge.source for edge in node.step.edges)
    for name in done.intersection(final):
        for edge in nodes[name].step.edges:
            if edge.result and edge.source in awaited and edge.source in done:
                anew[edge.source] = f"{SET_UP_AGAIN} {nodes[name].name}"
    return anew
