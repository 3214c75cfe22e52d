"""A node with its expressions worked out: what it reads and writes, and the recipe that identifies its result."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pipectl.code.functions import Function
from pipectl.core.data import PathList
from pipectl.core.problem import TaskError
from pipectl.core.reasons import INPUT, INPUT_LIST, OUTPUT_LIST
from pipectl.engine.context import Context
from pipectl.engine.node import NO_ITEM, Node
from pipectl.engine.tasks.blueprint import Action, Blueprint
from pipectl.engine.tasks.holes import fill, holes_of, paths_in
from pipectl.engine.tasks.homes import home_of
from pipectl.engine.tasks.left_out import check_writers
from pipectl.engine.tasks.leftovers import is_leftover
from pipectl.engine.tasks.names import Names, Unknown
from pipectl.engine.tasks.recipe import Recipe
from pipectl.engine.values import Stored, Value, hashed
from pipectl.executors.base import interpreter
from pipectl.graph.arguments import fill_arguments
from pipectl.lang.template import to_text
from pipectl.spec.settings import render_table, resolve_settings
from pipectl.worker.imports import PROJECT_PACKAGE
from pipectl.workspace.digests import FOLDER
from pipectl.workspace.paths import holds

if TYPE_CHECKING:
    from pipectl.executors.base import Executor, WorkerKind
    from pipectl.store.checkpoints import Product

# The parts of a generator's recipe that its calls depend on too.
_SURROUNDINGS = (INPUT, "the result of ", "cwd", "python")


class Task(Recipe):
    outputs: tuple[str, ...] = ()  # canonical
    inputs: Sequence[str] = ()
    reusable = False
    identity = b""  # the key of its checkpoint
    reasons: Sequence[str] = ()
    action: Action | None = None
    surroundings: Recipe | None = None  # of a generator
    # Once it is to run.
    job: Any = None
    kind: "WorkerKind"
    executor: "Executor"
    taken: Sequence[Value] = ()
    asides: Sequence[str | None] = ()
    previous: Sequence[tuple[str | None, bool]] = ()  # of each output: its digest, and whether pipectl made that
    claim: int | None = None
    version: int | None = None  # of the state when it was judged
    started_ns = 0
    # Of a generator, while its calls run.
    body: "tuple[Product, str, float, float]"  # what it gave, its status, its start and its seconds

    def __init__(self, context: Context, node: Node, blueprint: Blueprint) -> None:
        self.parts = {}
        self.node = node
        self.blueprint = blueprint
        self.filed_as = node.name
        self.settings = node.step.stage.settings
        self.names = Names(context, node.scope, node)
        self.env: Mapping[str, str] = node.scope.env
        if blueprint.needs_all_names:
            self.names.complete()

    @property
    def rank(self) -> tuple[int, int]:
        """Lower starts first."""
        carried, height = rank = self.blueprint.rank
        if self.settings.priority and "priority" in self.node.step.stage.computed:
            return min(carried, -self.settings.priority) if carried else -self.settings.priority, height
        return rank

    def is_wanted(self) -> bool:
        """What `when` says."""
        stage = self.node.step.stage
        if "when" not in stage.computed:
            return stage.settings.when
        used = {ref[0] for expression in stage.computed["when"].expressions for ref in expression.refs}
        for key, declared in (("outputs", self.blueprint.outputs), ("inputs", self.blueprint.inputs)):
            if declared and key in used:
                self.names[key] = declared.render(self.names)
        return resolve_settings(stage, self.names, ["when"]).when

    def find_outputs(self) -> None:
        names = self.names
        if self.blueprint.outputs:
            self.node.outputs = names["outputs"] = paths = self.blueprint.outputs.render(names)
            canonical = names.context.project.canonical
            self.outputs = names.own_outputs = tuple([canonical(names.root, path) for path in paths])
            self.add(names.context, OUTPUT_LIST, paths.named or paths)

    def settle_settings(self) -> None:
        stage, names = self.node.step.stage, self.names
        context = names.context
        if self.blueprint.inputs:
            try:
                names["inputs"] = paths = self.blueprint.inputs.render(names)
                self.inputs = [context.project.canonical(names.root, path) for path in paths]
                self.parts[INPUT_LIST] = hashed(context.secrets.mask(repr(paths.named or paths)))
            except Unknown as unknown:
                self.add_unknown(INPUT_LIST, unknown.args[0])
                names["inputs"], names.inputs_wait_for = PathList(), unknown.args[0]
        if stage.computed:
            self.settings = resolve_settings(stage, names, stage.computed.keys() - {"when"})
        settings = self.settings
        self.reusable = bool(stage.inputs and stage.outputs) if settings.cache is None else bool(settings.cache)
        if settings.cpus > 1:
            local = (settings.executor or self.node.scope.executor) == "local"
            names.cpus = min(settings.cpus, context.setting.jobs) if local else settings.cpus
        if settings.cwd:
            names.move_to(os.path.realpath(os.path.join(names.root, settings.cwd)))
            self.add(context, "cwd", settings.cwd)
        if settings.capture:
            self.parts["capture"] = settings.capture
        if settings.python:
            self.parts["python"] = settings.python
        if stage.env:
            try:
                own = {name: to_text(value) for name, value in render_table("env", stage.env, names).items()}
            except Unknown:
                own = dict.fromkeys(stage.env, "")  # the recipe notes what it waits for
            self.env = {**self.env, **own}

    def write_recipe(self) -> None:
        node, names = self.node, self.names
        context = names.context
        if names.seen or names.taken:  # so far they only chose paths and settings, which speak for themselves
            names.seen, names.taken = [], []
        self.action = action = self.blueprint.action or self._computed_action()
        if node.item is NO_ITEM:
            self._add_common(self, action)
        else:
            if action.layer is None:
                self._add_common(layer := Recipe(), action)
                self._add_taken(layer, self.blueprint.item_values)
                action.layer = layer.sealed()
            self.add_layer(action.layer)
            if type(node.item) is not int and (handed := paths_in(node.item)):
                declared = names.get("inputs", ())
                names.seen += [context.project.canonical(names.root, path) for path in handed if path not in declared]
        if action.own:
            fill(action.own, self, names)
        if self.inputs:
            self._add_inputs()
        if names.seen or names.handed or names.taken:
            self._add_taken(self)
        if not action.function:
            if self.blueprint.uses_scripts is not False:
                self._add_scripts()
        elif not action.has_one_code:
            self._add_code(self, action.function.module, action.function.name, self.names.root)
        # Scripts, modules and files that are handed over may be outputs too.
        if self.files and len(self.files) > len(self.inputs):
            self._note_reads_of(self)
        for layer in self.layers:
            if not layer.is_noted:
                self._note_reads_of(layer)
                layer.is_noted = True
        self._identify()

    def _note_reads_of(self, recipe: Recipe) -> None:
        """Raises Unwritten."""
        context = self.names.context
        # A folder that is only handed over may as well be where results go.
        paths = [path for path, digest in (recipe.files or {}).items() if not (digest or "").startswith(FOLDER)]
        if recipe.code:
            paths += [file.removeprefix(context.project.prefix) for file in recipe.code.files]
        context.ledger.note_reads(self.node, paths)

    def write_call_recipe(self, generator: "Task", taken: Sequence[Value]) -> None:
        """For one of a generator's calls, which has the stage's settings and none of its outputs."""
        context, call = self.names.context, self.node.call
        assert call
        self.settings, self.env, self.reusable = generator.settings, generator.env, generator.reusable
        self.names.folder = generator.names.folder
        self.surroundings = generator.surroundings = generator.surroundings or generator._surroundings()
        self.add_layer(self.surroundings)
        work = Stored(context.with_safe_digest(call.work))
        self.add_value("the call", work)
        for number, value in enumerate(taken, 1):
            self.add_value(f"future {number}", value)
        self.names.seen += [path for value in taken for path in value.files]
        self._add_taken(self, [work, *taken])
        self._identify()

    def _identify(self) -> None:
        self.identity = self.key()
        if not self.reusable:  # good for resuming this run, and no other
            self.identity += self.names.context.run_number.to_bytes(5, "big")

    def env_recipe(self, whose: str = "") -> Recipe:
        """The stage's `env`, for the tasks that it passes to."""
        scope, recipe = self.node.scope, Recipe()
        if scope.recipe:
            recipe.add_layer(scope.recipe)
        for name, template in self.node.step.stage.env.items():
            recipe.parts[f"variable {name}{whose}"] = hashed(repr(template.raw))
            for expression in template.expressions:
                fill([(part + whose, add) for part, add in holes_of(expression, scope.spec)], recipe, self.names)
        self._add_taken(recipe)
        return recipe.sealed()

    def _surroundings(self) -> Recipe:
        layer = Recipe()
        layer.parts = {name: mark for name, mark in self.flat().items() if name.startswith(_SURROUNDINGS)}
        if not self.outputs:  # else it is the generator that is recorded, once its calls are done
            layer.files = {path: mark for recipe in (self, *self.layers) for path, mark in (recipe.files or {}).items()}
            layer.reads_files = bool(layer.files)
        layer.other_roots = self.other_roots
        if self.env:
            layer.add_layer(self.env_recipe())
        return layer.sealed()

    def _add_common(self, recipe: Recipe, action: Action) -> None:
        scope, command = self.node.scope, self.node.step.stage.command
        recipe.parts |= action.written
        if scope.recipe:
            recipe.add_layer(scope.recipe)
        if command:
            recipe.add_variables(self.names.context, command.variables, self.env)
        if action.function and action.has_one_code:
            self._add_code(recipe, action.function.module, action.function.name, self.names.root)
        if action.common:
            fill(action.common, recipe, self.names)
            self._add_taken(recipe)

    def _add_inputs(self) -> None:
        context, node, outputs = self.names.context, self.node, self.outputs
        if node.scope.is_partial:
            check_writers(context, node, self.inputs)
        ledger, inputs = context.ledger, self.inputs
        ledger.note_reads(node, inputs)
        if self.settings.in_place:
            inputs = [path for path in inputs if not any(holds(output, path) for output in outputs)]
        may_be_left_over = node.step.edges or ledger.unmade
        for path in inputs:
            if may_be_left_over and path not in ledger.owners and is_leftover(context, node, path, by_name=True):
                raise TaskError(f"the input {path} is missing: the task that writes it did not succeed")
            if not self.add_file(context, path, outputs):
                raise TaskError(f"the input {path} is missing")

    def _add_taken(self, recipe: Recipe, values: Sequence[Value] = ()) -> None:
        """The files, and the classes of the values, that expressions have come across since the last call."""
        names = self.names
        context, outputs = names.context, self.outputs
        if names.seen or names.handed:
            declared = set(self.inputs) if recipe is self else ()
            for path in dict.fromkeys((*names.seen, *filter(self._is_data, names.handed))):
                if path not in declared and not any(holds(output, path) for output in outputs):
                    recipe.add_file(context, path, outputs)
        for value in (*names.taken, *values):
            for leaf in value.leaves() if value.classes else ():
                if leaf.classes:
                    self._add_classes(recipe, leaf)
        names.seen, names.handed, names.taken = [], [], []

    def _is_data(self, path: str) -> bool:
        """A folder in a parameter may as well be where results go, or the place of the inputs that are declared."""
        if not os.path.isdir(self.names.context.project.full(path)):
            return True
        return not any(holds(path, other) for other in (".", *self.outputs, *self.inputs))

    def _add_classes(self, recipe: Recipe, value: Value) -> None:
        names = self.names
        for module, name in value.classes:
            module = module.removeprefix(f"{PROJECT_PACKAGE}.")
            root = (
                home_of(module, value, names.root, names.context.roots) if len(names.context.roots) > 1 else names.root
            )
            if root != names.root and root not in recipe.other_roots:
                recipe.other_roots += (root,)
            self._add_code(recipe, module, name, root, passed=True)

    def _add_code(self, recipe: Recipe, module: str, name: str, root: str, passed: bool = False) -> None:
        context, env = self.names.context, self.env
        python = interpreter(self.names.root, self.settings.python)
        pythonpath = env.get("PYTHONPATH", context.setting.pythonpath)
        code = context.code.function(root, module, name, python, pythonpath=pythonpath, passed=passed)
        recipe.add_code(context, code, tuple(env))

    def _add_scripts(self) -> None:
        from pipectl.engine.tasks.scripts import ScriptSearch, may_use_scripts

        context, command = self.names.context, self.node.step.stage.command
        assert command
        if self.blueprint.uses_scripts is None:
            self.blueprint.uses_scripts = may_use_scripts(context, command, "PATH" in self.env)
        if self.blueprint.uses_scripts:
            try:
                words = command.words(self.names)
            except Unknown as unknown:
                self.waits_for = unknown.args[0]
            else:
                ScriptSearch(context, self, self.names.folder, self.env, self.outputs).add_commands(words)

    def _computed_action(self) -> Action:
        """For a function that is named by an expression, or that another stage writes."""
        node, context, target = self.node, self.names.context, self.settings.call
        assert target
        if context.unknowns.patterns:
            sources = (node.source(edge.source) for edge in node.step.edges if edge.files)
            if writer := next((source for source in sources if source and source.unknown), None):
                raise Unknown(writer.name)
        finder = context.setting.finder
        if not self.blueprint.actions:
            finder.forget()
        function: Function = finder.function(self.names.root, target, foreign=bool(self.settings.python))
        if function not in self.blueprint.actions:
            fills = fill_arguments(node.step.stage, function, node.scope.spec, node.scope.params)
            for argument, kind, name in fills:
                if kind == "stage" and not any(edge.source == name for edge in node.step.edges):
                    message = f"the argument `{argument}` takes a stage that this one was not known to depend on"
                    raise TaskError(message, f'add `needs = ["{name}"]`')
            self.blueprint.actions[function] = Action(node.scope, node.step, function, fills)
        return self.blueprint.actions[function]
