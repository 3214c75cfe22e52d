"""Fills the arguments of a Python function by name."""

from collections.abc import Collection, Iterator, Mapping

from pipectl.code.functions import Function
from pipectl.core.problem import Problem, TaskError, did_you_mean
from pipectl.graph.draft import Draft
from pipectl.graph.model import Fill
from pipectl.graph.outline import expressions_of, stage_named
from pipectl.lang.expression import Expression
from pipectl.lang.template import Template
from pipectl.spec.model import WHOLE, Spec, Stage, followed
from pipectl.spec.source import Keys, Place

Fault = tuple[Keys, str, str]  # where in the stage, the message and the hint


def fill_arguments(
    stage: Stage, function: Function, spec: Spec, params: Collection[str] | None = None
) -> tuple[Fill, ...]:
    """What fills each argument that `args` does not give. Raises TaskError.

    An argument with a default is left alone if its parameter is not among `params`, those that have a value.
    """
    fills, faults = match_arguments(stage, function, spec, spec.params if params is None else params)
    if faults:
        raise TaskError(*faults[0][1:])
    return fills


def match_arguments(
    stage: Stage, function: Function, spec: Spec, params: Collection[str]
) -> tuple[tuple[Fill, ...], list[Fault]]:
    if function.parameters is None:
        return (), []
    fills = []
    faults = list(_stray_args(stage, function)) if stage.args and not function.open_keywords else []
    for name, required, _ in function.parameters:
        if name in stage.args:
            continue
        fill = _source_of(name, stage, spec)
        if fill and (required or fill.kind != "param" or name in params):
            fills.append(fill)
        elif required and WHOLE not in stage.args:
            message = f"nothing fills the argument `{name}` of `{function.module}:{function.name}`"
            faults.append((("call",), message, _unfilled_hint(name, stage, spec)))
    return tuple(fills), faults


def check_unstored(spec: Spec, drafts: Mapping[str, Draft]) -> Iterator[Problem]:
    """A value that is never saved or sent exists only inside a worker, so only an argument can take it."""
    unstored = {name for name, draft in drafts.items() if not draft.settings.store}
    if not unstored:
        return
    uses: list[tuple[Place, Expression]] = []
    if spec.value:
        uses += [(spec.place.at("pipeline", "value"), expression) for expression in spec.value.expressions]
    for draft in drafts.values():
        if not unstored.isdisjoint(draft.edges):
            stage = draft.stage
            whole = {("args", name) for name, template in stage.args.items() if _is_whole_value(template)}
            uses += [(stage.place.at(*keys), part) for keys, part in expressions_of(stage) if keys not in whole]
    for place, expression in uses:
        for ref in sorted(expression.refs):
            takes_value = ref[0] == "stages" and len(ref) > 1 and ref[2:3] in ((), ("value",))
            if takes_value and (source := stage_named(spec, ref[1])) in unstored:
                yield place.problem(
                    f"`{source}` has `store = false`, so only an argument of a `call` can take its value",
                    f"name an argument `{ref[1]}`, or make an entry of `args` exactly ${{{{ stages.{ref[1]}.value }}}}",
                    text=expression.source.strip(),
                )


def _is_whole_value(template: Template) -> bool:
    path = template.only.path if template.only else None
    return path is not None and len(path) == 3 and path[::2] == ("stages", "value")


def _source_of(name: str, stage: Stage, spec: Spec) -> Fill | None:
    if stage.inputs and (key := _named(stage.inputs).get(name)):
        return Fill(name, "input", key)
    if stage.outputs and (key := _named(stage.outputs).get(name)):
        return Fill(name, "output", key)
    if name == "item" and stage.loops:
        return Fill(name, "item", name)
    if name == "inputs" and stage.inputs:
        return Fill(name, "inputs", name)
    if name == "outputs" and stage.outputs:
        return Fill(name, "outputs", name)
    if (source := spec.aliases.get(name)) and source != stage.name:
        return Fill(name, "stage", source)
    return Fill(name, "param", name) if name in spec.params else None


def _named(paths: Template | None) -> dict[str, str]:
    """The names in a table of paths, by the way an argument spells them."""
    return {key.replace("-", "_"): key for key in paths.raw} if paths and isinstance(paths.raw, dict) else {}


def _stray_args(stage: Stage, function: Function) -> Iterator[Fault]:
    taken = [parameter.name for parameter in function.parameters or ()]
    for name in stage.args:
        if name not in taken and name != WHOLE:
            listed = f"it takes {', '.join(f'`{known}`' for known in taken) or 'none'}"
            message = f"`{function.module}:{function.name}` has no argument `{name}`"
            yield ("args", name), message, did_you_mean(name, taken) or listed


def _unfilled_hint(name: str, stage: Stage, spec: Spec) -> str:
    if name == "item":
        return "only a stage with `foreach` or `follows` has an item"
    if name in ("inputs", "outputs"):
        return f"declare `{name}` for this stage"
    loop = spec.stages[(followed(stage, spec.stages) or [stage.name])[-1]].foreach
    rows = loop.raw if loop and isinstance(loop.raw, list) else [loop.raw] if loop else []
    if any(isinstance(row, dict) and name in row for row in rows):
        return f'take it from the item, with `args = {{ {name} = "${{{{ item.{name} }}}}" }}`'
    others = (alias for alias, declared in spec.aliases.items() if declared != stage.name)
    close = did_you_mean(name, [*_named(stage.inputs), *_named(stage.outputs), *others, *spec.params])
    return close or f"give it in `args`, or name an input, a stage or a parameter `{name}`"
