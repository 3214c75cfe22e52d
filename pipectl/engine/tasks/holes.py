"""The parts that expressions and filled arguments add to a recipe."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from pipectl.core.data import FilePath, View
from pipectl.engine.tasks.names import Names, Unknown
from pipectl.engine.tasks.recipe import Recipe
from pipectl.engine.values import spell
from pipectl.graph.outline import stage_named
from pipectl.lang.expression import Expression
from pipectl.spec.model import Spec

# A part's name, and what adds it to a recipe.
Hole = tuple[str, Callable[[str, Recipe, Names], None]]


def fill(holes: list[Hole], recipe: Recipe, names: Names) -> None:
    for name, add in holes:
        try:
            add(name, recipe, names)
        except Unknown as unknown:
            recipe.add_unknown(name, unknown.args[0])


def holes_of(expression: Expression, spec: Spec) -> Iterator[Hole]:
    if stage := whole_value(expression, spec):
        yield value_hole(stage)
        return
    refs, path = expression.refs, expression.path
    if all(ref[0] in ("inputs", "outputs") for ref in refs):
        return  # the lists of paths are in the recipe already
    if path and len(path) == 2 and path[0] == "params" and path[1] in spec.params:
        yield from param_holes(path[1], spec)
        return

    name = ".".join(path) if path else f"`{' '.join(expression.source.split())}`"
    if all(_is_ordinary(ref, spec) for ref in refs) or expression.file_arguments:
        salted = any(ref[0] == "env" or _is_secret(ref, spec) for ref in refs)
        yield name, _evaluator(expression, salted)
        for param in sorted({name for ref in refs if ref[0] == "params" for name in ref[1:2] or spec.params}):
            yield from _file_holes(param, spec)
        return
    # The value depends on something that is no reason to rerun, so the recipe gets the other things that it uses.
    for ref in sorted(refs):
        if ref[0] == "params":
            for param in ref[1:2] or spec.params:
                yield from param_holes(param, spec) if param in spec.params else ()
        elif ref[0] == "item":
            yield ITEM_HOLE
        elif ref[0] == "stages" and ref[2:3] == ("value",) and (stage := stage_named(spec, ref[1])):
            yield value_hole(stage)
        elif ref[0] in ("env", "stages", "run"):
            yield ".".join(ref[:3]), _follower(ref[: 3 if ref[0] == "stages" else 2])


def whole_value(expression: Expression | None, spec: Spec) -> str | None:
    """The stage, if the expression is exactly `stages.X.value`."""
    path = expression.path if expression else None
    return stage_named(spec, path[1]) if path and len(path) == 3 and path[::2] == ("stages", "value") else None


def value_hole(stage: str) -> Hole:
    return f"the value of {stage}", lambda name, recipe, names: recipe.add_value(name, names.handle(stage))


def result_hole(stage: str) -> Hole:
    def add(name: str, recipe: Recipe, names: Names) -> None:
        source = names.source(stage)
        if source is None or source.status is None or source.is_loose:
            return
        if source.unknown and not source.nonce:
            raise Unknown(source.name)
        recipe.parts[name] = source.result
        if source.value.private:
            recipe.add_secret(name, source.value.private)

    return f"the result of {stage}", add


def param_holes(param: str, spec: Spec) -> Iterator[Hole]:
    def add(name: str, recipe: Recipe, names: Names) -> None:
        value = names.scope.params.get(param)
        if declared.secret:
            recipe.add_secret(name, names.context.salted(spell(value)))
        else:
            recipe.add(names.context, name, value)

    declared = spec.params[param]
    if declared.significant:
        yield f"parameter {declared.name}", add
        yield from _file_holes(param, spec)


def _file_holes(param: str, spec: Spec) -> Iterator[Hole]:
    def add(name: str, recipe: Recipe, names: Names) -> None:
        names.handed += names.scope.files.get(param, ())

    if param in spec.params and spec.params[param].significant:
        yield f"the files of {param}", add


def paths_in(value: Any) -> list[FilePath]:
    if isinstance(value, FilePath):
        return [value]
    if isinstance(value, list | tuple | dict):
        return [path for entry in (value.values() if isinstance(value, dict) else value) for path in paths_in(entry)]
    return []


ITEM_HOLE: Hole = ("item", lambda name, recipe, names: recipe.add(names.context, name, names["item"]))


def _is_secret(ref: tuple[str, ...], spec: Spec) -> bool:
    return ref[0] == "params" and any(spec.params[name].secret for name in ref[1:2] if name in spec.params)


def _is_ordinary(ref: tuple[str, ...], spec: Spec) -> bool:
    if ref[0] != "params":
        return ref[0] != "task"
    params = [spec.params[name] for name in ref[1:2] or spec.params if name in spec.params]
    return all(param.significant and not param.secret for param in params)


def _evaluator(expression: Expression, salted: bool) -> Callable[[str, Recipe, Names], None]:
    variables = {ref[0] for ref in expression.refs}
    derives_paths = not expression.path and "outputs" not in variables

    def add(name: str, recipe: Recipe, names: Names) -> None:
        if names.inputs_wait_for and ("inputs" in variables):
            raise Unknown(names.inputs_wait_for)
        value = expression.evaluate(names)
        if derives_paths:  # as `item.with_suffix('.idx')` does
            files = (path for path in paths_in(value) if os.path.isfile(os.path.join(names.folder, path)))
            names.handed += [names.context.project.canonical(names.folder, path) for path in files]
        if salted and not names.context.secrets.found_in(text := spell(value)):
            recipe.parts[name] = names.context.salted(text)
        else:
            recipe.add(names.context, name, value)

    return add


def _follower(ref: tuple[str, ...]) -> Callable[[str, Recipe, Names], None]:
    def add(name: str, recipe: Recipe, names: Names) -> None:
        value = names[ref[0]]
        for key in ref[1:]:
            value = value.lookup(key) if isinstance(value, View) else value.get(key)
        recipe.parts[name] = names.context.salted(None if isinstance(value, View) else spell(value))

    return add
