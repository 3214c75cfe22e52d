"""Which stages a run asks for, and which parameters those need."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pipectl.core.problem import Problem, ProblemError, TaskError
from pipectl.graph.known import is_known
from pipectl.graph.model import Edge, Graph, Step
from pipectl.graph.outline import stage_named
from pipectl.graph.targets import resolve_target, unknown_stage
from pipectl.spec.model import Spec, Stage, params_in
from pipectl.spec.params import missing_param, secret_texts
from pipectl.spec.settings import resolve_settings
from pipectl.spec.source import masked


class Selection(NamedTuple):
    steps: dict[str, Step]  # in graph order; edges may come from stages that are left out
    only: dict[str, list[str]]  # for a stage asked for in part: task names, and "path:" with an absolute output
    whole: bool = True  # there were no targets, so the pipeline's value is asked for


def select(
    graph: Graph, targets: Sequence[str], replaced: Collection[str], params: Mapping[str, Any], cwd: str
) -> Selection:
    """Raises ProblemError for a target or a replaced stage that does not exist."""
    steps = dict(graph.steps)
    problems = []
    given = set()
    for typed in replaced:
        if name := stage_named(graph.spec, typed):
            given.add(name)
            steps[name] = steps[name]._replace(edges=(), fills=(), params=frozenset())
        else:
            problems.append(unknown_stage(graph, typed))
    asked: list[tuple[str, str | None]] = []
    for target in targets:
        try:
            asked += resolve_target(graph, target, cwd)
        except ProblemError as error:
            problems += error.problems
    if problems:
        raise ProblemError(*problems)

    manual = {name for name, step in steps.items() if _is_manual(step.stage, graph.spec, params)}
    if not (targets or given or manual):
        return Selection(steps, {})
    if not targets:
        asked = [(name, None) for name in _valued(graph)]
    extras = [] if targets else _default_stages(graph, given, manual)
    needed = _close(steps, [name for name, _ in asked], extras, graph.spec.finally_, manual, given)
    only = _parts(steps, needed, asked)
    return Selection({name: step for name, step in steps.items() if name in needed}, only, not targets)


def required_params(graph: Graph, selection: Selection, params: Mapping[str, Any]) -> list[Problem]:
    """A problem for each parameter that has no value and that the selected stages cannot do without."""
    return [missing_param(graph.spec.params[name]) for name in missing_params(graph, selection, params)]


def missing_params(graph: Graph, selection: Selection, params: Collection[str]) -> list[str]:
    declared = graph.spec.params
    if all(name in params for name in declared):
        return []
    used = {name for step in selection.steps.values() for name in step.params}
    if selection.whole and graph.spec.value:
        used |= params_in(graph.spec.value.expressions)
    # A parameter with a default lacks a value only because of those that the default is made from.
    pending = list(used)
    while pending:
        param = declared.get(name := pending.pop())
        if param and param.default and name not in params:
            pending += params_in(param.default.expressions) - used
            used.update(pending)
    return [name for name, param in declared.items() if name in used and name not in params and not param.default]


def _is_manual(stage: Stage, spec: Spec, params: Mapping[str, Any]) -> bool:
    template = stage.computed.get("manual")
    if template is None:
        return stage.settings.manual
    names = {"params": params, "env": os.environ}
    if not all(ref[0] in names for expression in template.expressions for ref in expression.refs):
        message = "`manual` is decided before the run, so it can use only `params` and `env`"
        raise ProblemError(stage.place.at("manual").problem(message, "use `when` to decide during the run"))
    if not all(is_known(expression, names) for expression in template.expressions):
        return False  # so that the missing parameter is asked for
    try:
        return resolve_settings(stage, names, ["manual"]).manual
    except TaskError as error:
        problem = stage.place.at("manual").problem(error.message, error.hint)
        raise ProblemError(masked(problem, secret_texts(spec, params))) from None


def _valued(graph: Graph) -> list[str]:
    """The stages that the pipeline's value is made from."""
    refs = [ref for expression in graph.spec.value.expressions for ref in expression.refs] if graph.spec.value else []
    return [name for ref in refs if ref[0] == "stages" and len(ref) > 1 and (name := stage_named(graph.spec, ref[1]))]


def _default_stages(graph: Graph, replaced: Collection[str], manual: Collection[str]) -> list[str]:
    """What a run without targets starts from."""
    serves_replaced: set[str] = set()
    serves_others: set[str] = set()
    left_out = set(manual)
    for name, step in reversed(list(graph.steps.items())):
        unused = name in serves_replaced and name not in serves_others and name not in replaced
        sources = [edge.source for edge in step.edges if edge.on != "failure" and not edge.guess]
        if unused:
            left_out.add(name)
        if unused or name in replaced:
            serves_replaced.update(sources)
        elif name not in manual and name not in graph.spec.finally_:
            serves_others.update(sources)
    # A handler with nothing left to handle stays out too, and so does what comes after it.
    idle: set[str] = set()
    for name, step in graph.steps.items():
        handled = [edge.source for edge in step.edges if edge.on == "failure"]
        after_idle = any(edge.source in idle and edge.on == "success" for edge in step.edges)
        if (handled and left_out.issuperset(handled)) or (after_idle and not step.stage.settings.allow_skipped):
            idle.add(name)
            left_out.add(name)
    return [name for name in graph.steps if name not in left_out]


def _close(
    steps: Mapping[str, Step],
    targets: Iterable[str],
    extras: Iterable[str],
    finally_: Collection[str],
    manual: Collection[str],
    replaced: Collection[str],
) -> dict[str, list[Edge]]:
    """Every stage that is needed, with the edges along which it needs others.

    A target needs all of its sources. The `extras`, like the handlers found on the way, do not need those whose
    failure they wait for, and a `finally` stage that nothing else asks for needs only what its `needs` says.
    """
    handlers: dict[str, list[str]] = {}
    for name, step in steps.items():
        for edge in step.edges:
            if edge.on == "failure" and name not in manual and edge.source not in replaced:
                handlers.setdefault(edge.source, []).append(name)
    needed: dict[str, list[Edge]] = {}
    in_full: set[str] = set()
    pending = [(name, False) for name in (*extras, *finally_) if name in steps] + [(name, True) for name in targets]
    while pending:
        name, full = pending.pop()
        if name in in_full or (name in needed and not full):
            continue
        step = steps[name]
        edges = [edge for edge in step.edges if not edge.guess and (full or edge.on != "failure")]
        if full:
            in_full.add(name)
        elif name in finally_:
            edges = [edge for edge in edges if edge.source in step.stage.needs or edge.twin]
        needed[name] = edges
        pending += [(edge.source, True) for edge in edges]
        pending += [(handler, False) for handler in handlers.get(name, ())]
    return needed


def _parts(
    steps: Mapping[str, Step], needed: Mapping[str, list[Edge]], asked: list[tuple[str, str | None]]
) -> dict[str, list[str]]:
    """What is wanted of each stage that is not wanted whole."""
    only: dict[str, list[str]] = {}
    whole = {name for name, part in asked if part is None}
    for name, part in asked:
        if part is not None:
            only.setdefault(name, []).append(part)
    if not only:
        return only
    for name in reversed(list(steps)):
        if name in whole:
            only.pop(name, None)
        keys = [_item_key(steps[name].stage, part) for part in only.get(name, ())]
        for edge in needed.get(name, ()):
            if edge.twin and keys and all(keys):
                only.setdefault(edge.source, []).extend(f"{edge.source}{key}" for key in keys)
            else:
                whole.add(edge.source)
    return {name: list(dict.fromkeys(parts)) for name, parts in only.items()}


def _item_key(stage: Stage, part: str) -> str | None:
    """The `[key]` in a task's name."""
    if not part.startswith(f"{stage.name}["):
        return None
    key = part[len(stage.name) :]
    return key if stage.kind == "run" or "]/" not in key else key[: key.index("]/") + 1]
