"""What all the tasks of one stage have in common, worked out once."""

from typing import TYPE_CHECKING

from pipectl.code.functions import Function
from pipectl.engine.holes import ITEM_HOLE, Hole, holes_of, param_holes, result_hole, value_hole
from pipectl.engine.node import Scope
from pipectl.engine.paths import DeclaredPaths
from pipectl.engine.recipe import Recipe
from pipectl.engine.values import Value, hashed, shorten, spell
from pipectl.graph.model import Fill, Step
from pipectl.graph.outline import stage_named
from pipectl.lang.expression import Expression

if TYPE_CHECKING:
    from pipectl.lang.template import Template

_OF_THE_TASK = ("item", "inputs", "outputs", "task")


class Action:
    """A command, or a function with its arguments. A stage has several only if its `call` is computed."""

    # A loop's items share these, which the first of them works out.
    layer: Recipe | None = None
    layer_taken: list[Value]
    arguments: bytes | None = None
    arguments_taken: list[Value]

    def __init__(self, scope: Scope, step: Step, function: Function | None, fills: tuple[Fill, ...]) -> None:
        stage, spec = step.stage, scope.spec
        self.function = function
        self.fills = fills
        self.twins = {edge.source for edge in step.edges if edge.twin} if stage.follows else ()
        self.moves = "cwd" in stage.computed  # which changes how paths are spelled
        self.common: list[Hole] = []
        self.own: list[Hole] = []  # those that differ from item to item
        self.written: dict[str, str] = {}  # the parts that are plain from the spec
        expressions: list[Expression] = []
        if stage.command:
            self.written["the command"] = hashed(repr(stage.command.raw))
            expressions += stage.command.expressions
        elif function:
            self.written["the function"] = f"{function.module}:{function.name}"
        for kind, templates in (("argument", stage.args), ("variable", stage.env)):
            for name, template in templates.items():
                text = spell(template.raw)
                hidden = template.expressions or kind == "variable"
                self.written[f"{kind} {name}"] = hashed(text) if hidden else shorten(text)
                expressions += template.expressions
        for expression in expressions:
            (self.own if self.varies(expression, scope) else self.common).extend(holes_of(expression, spec))
        for argument, kind, name in fills:
            if kind == "item":
                self.own.append(ITEM_HOLE)
            elif kind == "stage":
                (self.own if name in self.twins else self.common).append(value_hole(name))
            elif kind == "param":
                self.common += param_holes(name, spec)
            else:
                self.written[f"argument {argument}"] = f"{kind} {name}"
        for edge in step.edges:
            if edge.result:
                (self.own if edge.twin else self.common).append(result_hole(edge.source))

    def varies(self, expression: Expression, scope: Scope) -> bool:
        """Whether the items of a loop may see different values."""
        return self.moves or any(
            ref[0] in _OF_THE_TASK
            or (self.twins and ref[0] == "stages" and (len(ref) < 2 or stage_named(scope.spec, ref[1]) in self.twins))
            for ref in expression.refs
        )

    def is_common(self, template: "Template", scope: Scope) -> bool:
        return not any(self.varies(expression, scope) for expression in template.expressions)


class Blueprint:
    uses_scripts: bool | None = None  # not looked into yet
    loose = False  # it has `wait = false`
    announced = deferred = False  # in a plan: what it writes is in the context's `unknown_paths`; in `unopened`
    item_values: list[Value] | tuple[()] = ()  # the handles that its items may hold
    # For choosing the size of a batch.
    timed = 0
    seconds = 0.0

    def __init__(self, scope: Scope, step: Step) -> None:
        stage = step.stage
        self.label = scope.label + stage.name
        self.loops = bool(stage.foreach or stage.follows)
        self.inputs = stage.inputs and DeclaredPaths("inputs", stage.inputs.raw)
        self.outputs = stage.outputs and DeclaredPaths("outputs", stage.outputs.raw)
        self.rank = (-step.priority, -step.height)
        self.actions: dict[Function | None, Action] = {}
        self.action = None
        if stage.kind != "call" or step.function:
            self.action = Action(scope, step, step.function, step.fills)
        templates = (stage.inputs, stage.outputs, stage.command, *stage.args.values(), *stage.env.values())
        self.has_expressions = bool(stage.computed) or any(template and template.expressions for template in templates)

    def forget_values(self) -> None:
        """One of the values that its items share is being made again."""
        for action in filter(None, (self.action, *self.actions.values())):
            action.layer = action.arguments = None
