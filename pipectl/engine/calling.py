"""Opens a `pipeline` stage into the stages of the spec that it calls."""

import os

from pipectl.core.problem import ProblemError, TaskError
from pipectl.engine.context import Context
from pipectl.engine.holes import fill, holes_of
from pipectl.engine.items import MOST_TASKS, too_many
from pipectl.engine.names import Unknown
from pipectl.engine.node import Group, Node, Scope
from pipectl.engine.opening import PATH_PART, open_scope
from pipectl.engine.recipe import Recipe
from pipectl.engine.task import Task
from pipectl.engine.values import hashed
from pipectl.graph.model import Graph
from pipectl.graph.selection import Selection, required_params, select
from pipectl.graph.targets import resolve_target
from pipectl.spec.params import bind_params, secret_texts
from pipectl.spec.source import shown_path


def open_pipeline(context: Context, task: Task) -> Group:
    node, settings = task.node, task.settings
    try:
        graph, params = _wired(context, task)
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
    scope.env, scope.recipe = task.env, _env_recipe(task) if node.step.stage.env else node.scope.recipe
    scope.whole = selection.whole
    group = Group(node)
    group.tolerant |= settings.allow_failure
    group.loose |= not settings.wait
    open_scope(context, scope, selection, group)
    return group


def _wired(context: Context, task: Task) -> tuple[Graph, dict[str, object]]:
    node, names, setting = task.node, task.names, context.setting
    stage = node.step.stage
    assert task.settings.pipeline
    path = os.path.normpath(os.path.join(stage.root, task.settings.pipeline))
    if writer := context.unknown_files.get(context.project.canonical("/", path)):
        raise Unknown(writer)
    spec = setting.wiring.load(path)
    _refuse_cycle(node, spec.file)
    given = {name: template.render(names) for name, template in stage.params.items()}
    passed = names["params"] if task.settings.pass_params else {}
    params = bind_params(
        spec, given, setting.config, context.environ, given_root=stage.root, today=setting.today, passed=passed
    )
    context.secrets.add(secret_texts(spec, params))
    return setting.wiring.wire(spec, params), params


def _refuse_cycle(node: Node, file: str) -> None:
    chain = [file]
    caller: Node | None = node
    while caller:
        chain.append(caller.scope.spec.file)
        if chain[-1] == file or os.path.samefile(chain[-1], file):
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


def _env_recipe(task: Task) -> Recipe:
    scope, recipe = task.node.scope, Recipe()
    if scope.recipe:
        recipe.add_layer(scope.recipe)
    for name, template in task.node.step.stage.env.items():
        recipe.parts[f"variable {name} of the caller"] = hashed(repr(template.raw))
        for expression in template.expressions:
            holes = [(f"{part} of the caller", add) for part, add in holes_of(expression, scope.spec)]
            fill(holes, recipe, task.names)
    return recipe.sealed()
