"""What a target names: a stage, a task inside one, or an output."""

import os

from pipectl.core.patterns import UNKNOWN, lies_in, show, split_fixed, touches
from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.graph.model import Graph, Step
from pipectl.graph.outline import stage_named

Asked = tuple[str, str | None]  # a stage, and the part of it that is wanted, if not all


def resolve_target(graph: Graph, target: str, cwd: str) -> list[Asked]:
    """Raises ProblemError if `target` names nothing."""
    if name := stage_named(graph.spec, target):
        return [(name, None)]
    paths = [os.path.normpath(os.path.join(folder, target)) for folder in (cwd, graph.spec.root)] if target else []
    for path in paths:
        if found := _writers(graph, path, plain=True):
            return found
    head = target.partition("/")[0].partition("[")[0]
    name, rest = stage_named(graph.spec, head), target[len(head) :]
    if name and _may_hold(graph.steps[name], rest):
        return [(name, name + rest)]
    for path in paths:
        if found := _writers(graph, path, plain=False):
            return found
    raise ProblemError(_unknown_target(graph, target, name, rest))


def unknown_stage(graph: Graph, name: str) -> Problem:
    return Problem(f"no stage is named `{name}`", did_you_mean(name, graph.steps) or _listed(graph))


def _writers(graph: Graph, path: str, plain: bool) -> list[Asked]:
    """The stages that write `path` for sure, if `plain`; else those that may write it."""
    found: list[Asked] = []
    for name, step in graph.steps.items():
        for pattern in step.writes:
            fixed, unknown = split_fixed(pattern)
            if not plain:
                if unknown and _may_write(graph, name, path):
                    found.append((name, f"path:{path}"))
            elif lies_in(fixed.rpartition("/")[0] if unknown else fixed, path) or (
                not unknown and lies_in(path, fixed)
            ):
                found.append((name, f"path:{path}" if step.called and not step.stage.foreach else None))
    return found


def _may_write(graph: Graph, name: str, path: str) -> bool:
    return any(touches(use.pattern, path) for use in graph.drafts[name].writes if use.role != "former")


def _may_hold(step: Step, rest: str) -> bool:
    """Whether the stage's name followed by `rest` can name a task."""
    if rest[0] == "[":
        return step.stage.loops and "]" in rest
    if step.stage.loops:
        return False
    if step.called:
        return stage_named(step.called.spec, rest[1:].partition("/")[0].partition("[")[0]) is not None
    return step.stage.kind != "run" and (step.function is None or step.function.generator)


def _unknown_target(graph: Graph, target: str, stage: str | None, rest: str) -> Problem:
    message = f"no stage, task or output is named `{target}`"
    if stage and rest[0] == "[" and "]" in rest:
        return Problem(message, f"`{stage}` is not a loop, so ask for `{stage}`")
    if stage and rest[0] == "/" and graph.steps[stage].stage.loops:
        return Problem(message, f"`{stage}` is a loop, so name an item, as in `{stage}[KEY]{rest}`")
    names = list(graph.steps)
    for name, step in graph.steps.items():
        names += [show(path).removeprefix(f"{graph.spec.root}/") for path in step.writes if UNKNOWN not in path]
        names += [f"{name}/{inner}" for inner in step.called.steps] if step.called else []
    return Problem(message, did_you_mean(target, names) or _listed(graph))


def _listed(graph: Graph) -> str:
    names = list(graph.steps)
    return f"the stages are {', '.join(names[:20])}{', ...' * (len(names) > 20)}" if names else "it has no stages"
