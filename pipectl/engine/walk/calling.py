"""Opens a `pipeline` stage into the stages of the spec that it calls."""

import os
from functools import lru_cache
from typing import Any

from pipectl.core.data import absolute_paths
from pipectl.core.problem import ProblemError, TaskError
from pipectl.engine.context import Context
from pipectl.engine.node import Group, Node, Scope
from pipectl.engine.tasks.holes import paths_in
from pipectl.engine.tasks.names import Unknown
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import spell
from pipectl.engine.walk.opening import PATH_PART, open_scope
from pipectl.graph.model import Graph
from pipectl.graph.nesting import MOST_TASKS, too_many
from pipectl.graph.selection import Selection, required_params, select
from pipectl.graph.targets import resolve_target
from pipectl.spec.model import Spec
from pipectl.spec.params import bind_params, outside_values, secret_texts
from pipectl.spec.settings import render_table
from pipectl.spec.source import shown_path
from pipectl.store.database import pack, unpack

_real_path = lru_cache(maxsize=1024)(os.path.realpath)


def open_pipeline(context: Context, task: Task) -> Group:
    node, settings = task.node, task.settings
    try:
        written = render_table("params", node.step.stage.params, task.names)
        given = {name.replace("-", "_"): value for name, value in written.items()}
        graph, params = _wired(context, task, given)
        selection = _selected(node, graph, params)
        problems = [*graph.problems, *required_params(graph, selection, params)]
        if errors := [problem for problem in problems if not problem.warning]:
            raise ProblemError(*errors)
    except ProblemError as error:
        problem = error.problems[0]
        place = f"{problem.file}:{problem.line}: " if problem.file and problem.line else ""
        raise TaskError(place + problem.message, problem.hint) from None
    if len(selection.steps) + context.task_count > MOST_TASKS:
        raise too_many(len(selection.steps) + context.task_count)

    scope = Scope(graph, params, settings.executor or node.scope.executor, node)
    scope.env, scope.recipe = task.env, task.env_recipe(" of the caller") if node.step.stage.env else node.scope.recipe
    # A file counts for the tasks that get its path, even through a parameter that is declared as text.
    scope.files = {
        name: paths for name, paths in node.scope.files.items() if settings.pass_params and name not in given
    }
    for name, value in given.items():
        scope.files[name] = [context.project.canonical(node.step.stage.root, path) for path in paths_in(value)]
    scope.rank = task.rank[0], task.rank[1] + 1
    scope.whole = selection.whole
    group = Group(node)
    group.tolerant |= settings.allow_failure
    group.loose |= not settings.wait
    open_scope(context, scope, selection, group)
    return group


def _wired(context: Context, task: Task, given: dict[str, object]) -> tuple[Graph, dict[str, object]]:
    node, names, setting = task.node, task.names, context.setting
    stage = node.step.stage
    assert task.settings.pipeline
    path = os.path.normpath(os.path.join(stage.root, task.settings.pipeline))
    if writer := context.unknowns.files.get(context.project.canonical("/", path)):
        raise Unknown(writer)
    spec = setting.wiring.load(path)
    _refuse_cycle(node, spec.file)
    passed = names["params"] if task.settings.pass_params else {}
    given, passed = (absolute_paths(dict(values), stage.root) for values in (given, passed))
    if spec.params:
        passed = {**_from_outside(context, spec), **passed}
    params = bind_params(
        spec, given, setting.config, context.environ, given_root=stage.root, today=setting.today, passed=passed
    )
    context.secrets.add(secret_texts(spec, params))
    return setting.wiring.wire(spec, params), params


def _from_outside(context: Context, spec: Spec) -> dict[str, Any]:
    """What variables and config files gave the called spec when the run began, which a resumed run keeps."""
    if spec.file not in context.outside_params:
        key, setting = f"params {context.run_id} {context.project.canonical('/', spec.file)}", context.setting
        stored = context.database.cache.get(key) if context.earlier is not None else None
        values = unpack(stored) if stored else outside_values(spec, setting.config, context.environ, setting.today)
        values = {name: value for name, value in values.items() if not context.secrets.found_in(spell(value))}
        if values and not (stored or context.previewing):
            context.database.cache[key] = pack(values)
        context.outside_params[spec.file] = values if stored else {}
    return context.outside_params[spec.file]


def _refuse_cycle(node: Node, file: str) -> None:
    chain = [file]
    caller: Node | None = node
    while caller:
        chain.append(caller.scope.spec.file)
        if _real_path(chain[-1]) == _real_path(file):
            shown = " -> ".join(map(shown_path, reversed(chain)))
            raise TaskError(f"a pipeline calls itself, which is a cycle: {shown}")
        caller = caller.scope.caller


def _selected(node: Node, graph: Graph, params: dict[str, object]) -> Selection:
    own = f"{node.name[len(node.scope.prefix) :]}/"
    targets = [part[len(own) :] for part in node.only if part.startswith(own)]
    for path in (part[len(PATH_PART) :] for part in node.only if part.startswith(PATH_PART)):
        try:
            resolve_target(graph, path, graph.spec.root)
            targets.append(path)
        except ProblemError:  # another item writes it
            continue
    if node.only and not targets:
        return Selection({}, {}, whole=False)
    return select(graph, targets, (), params, graph.spec.root)
