"""What all the tasks of one stage have in common, worked out once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pipectl.code.functions import Function
from pipectl.engine.node import Scope
from pipectl.engine.tasks.holes import ITEM_HOLE, Hole, holes_of, param_holes, result_hole, value_hole, whole_value
from pipectl.engine.tasks.paths import DeclaredPaths
from pipectl.engine.tasks.recipe import Recipe
from pipectl.engine.values import Value, hashed, shorten, spell
from pipectl.graph.model import Fill, Step
from pipectl.graph.outline import stage_named
from pipectl.lang.expression import Expression
from pipectl.spec.model import WHOLE

if TYPE_CHECKING:
    from pipectl.core.slots import Demand, Rank
    from pipectl.engine.tasks.names import Names
    from pipectl.executors.base import Executor, WorkerKind
    from pipectl.lang.template import Template

# The name of a function's argument, and what gives its value.
Argument = tuple[str, Callable[["Names"], Any]]

_OF_THE_TASK = ("item", "inputs", "outputs", "task")

_ALWAYS_THERE = ("item", "params", "inputs", "outputs")


class Action:
    """A command, or a function with its arguments. A stage has several only if its `call` is computed."""

    # A loop's items share these, which the first of them works out.
    layer: Recipe | None = None
    arguments: bytes | None = None
    arguments_taken: list[Value]
    own_arguments: "list[Argument]"

    def __init__(self, scope: Scope, step: Step, function: Function | None, fills: tuple[Fill, ...]) -> None:
        stage, spec = step.stage, scope.spec
        self.function = function
        self.fills = fills
        self.twins = {edge.source for edge in step.edges if edge.twin} if stage.follows else ()
        self.moves = "cwd" in stage.computed  # which changes how paths are spelled
        self.has_one_code = "python" not in stage.computed and stage.env.keys().isdisjoint(("PYTHONPATH", WHOLE))
        self.common: list[Hole] = []
        self.own: list[Hole] = []  # those that differ from item to item
        self.written: dict[str, str] = {}  # the parts that are plain from the spec
        expressions: list[Expression] = []
        loops = stage.loops
        if stage.command:
            self.written["the command"] = hashed(stage.command.meaning)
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
            (self.own if loops and self.varies(expression, scope) else self.common).extend(holes_of(expression, spec))
        for argument, kind, name in fills:
            if kind == "item":
                self.own.append(ITEM_HOLE)
            elif kind == "stage":
                (self.own if name in self.twins else self.common).append(value_hole(name))
            elif kind == "param":
                self.common += param_holes(name, spec)
            else:
                self.written[f"argument {argument}"] = f"{kind} {name}"
        for edge in sorted(step.edges) if len(step.edges) > 1 else step.edges:  # their order is not stable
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


class Pace:
    """How long a stage's tasks take, in however many calls of its pipeline. It decides the size of a batch."""

    __slots__ = ("count", "seconds")

    def __init__(self) -> None:
        self.count = 0
        self.seconds = 0.0


class Blueprint:
    uses_scripts: bool | None = None  # not looked into yet
    loose = False  # it has `wait = false`
    announced = deferred = False  # in a plan: what it writes is among the unknowns, as opened; as not opened
    item_values: list[Value] | tuple[()] = ()  # the handles that its items may hold
    # Unless they are computed for each task.
    kind: "WorkerKind | None" = None
    placement: "tuple[Executor, Rank, Demand] | None" = None

    def __init__(self, scope: Scope, step: Step) -> None:
        stage = step.stage
        self.label = scope.label + stage.name
        self.loops = stage.loops
        self.inputs = stage.inputs and DeclaredPaths("inputs", stage.inputs.raw)
        self.outputs = stage.outputs and DeclaredPaths("outputs", stage.outputs.raw)
        self.rank = min(-step.priority, scope.rank[0]) if scope.rank[0] else -step.priority, scope.rank[1] - step.height
        self.pace = scope.paces.setdefault(id(stage), Pace()) if scope.caller else Pace()
        self.actions: dict[Function | None, Action] = {}
        self.action = None
        if stage.kind != "call" or step.function:
            self.action = Action(scope, step, step.function, step.fills)
        arguments = [template for template in stage.args.values() if not whole_value(template.only, scope.spec)]
        self.needs_all_names = bool(stage.computed or stage.params or WHOLE in stage.args)
        for template in (stage.inputs, stage.outputs, stage.command, *arguments, *stage.env.values()):
            for expression in template.expressions if template else ():
                if not (expression.path and expression.path[0] in _ALWAYS_THERE):
                    self.needs_all_names = True

    def forget_values(self) -> None:
        """One of the values that its items share is being made again."""
        for action in filter(None, (self.action, *self.actions.values())):
            action.layer = action.arguments = None


def blueprint_for(scope: Scope, step: Step) -> Blueprint:
    """A pipeline that is called for each of many rows has its stages worked out once, and copied."""
    if scope.caller is None:
        return Blueprint(scope, step)
    key = id(step), scope.label, scope.rank
    if key not in scope.originals:
        scope.originals[key] = Blueprint(scope, step), step  # held, so that its id stays its own
    blueprint: Blueprint = _copied(scope.originals[key][0])
    blueprint.action, blueprint.actions = blueprint.action and _copied(blueprint.action), {}
    return blueprint


def _copied(original: Any) -> Any:
    """`copy.copy` takes longer than working it out again would."""
    copy = object.__new__(type(original))
    copy.__dict__ = original.__dict__.copy()
    return copy
