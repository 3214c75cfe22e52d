"""A task as a job that a worker can run."""

import os
import pickle
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from pipectl.engine.tasks.blueprint import Action, Argument
from pipectl.engine.tasks.holes import whole_value
from pipectl.engine.tasks.names import Names
from pipectl.engine.tasks.task import Task
from pipectl.engine.values import Stored, Value
from pipectl.executors.base import WorkerKind, interpreter
from pipectl.spec.model import WHOLE
from pipectl.spec.settings import render_table
from pipectl.worker.protocol import PICKLE_PROTOCOL

_COMMANDS = WorkerKind()


def make_job(task: Task, futures: Sequence[Value] = ()) -> None:
    """`futures` are the values that a generator's call takes. Raises TaskError and Lost."""
    names, stage, call = task.names, task.node.step.stage, task.node.call
    if stage.command:
        argv, script = stage.command.render(names)
        from_shell = isinstance(stage.command.raw, str)
        task.job = argv, script, from_shell, names.folder, dict(task.env) or None, bool(task.settings.capture)
        task.kind = _COMMANDS
        return
    task.kind = worker_kind(task)
    if call:
        task.taken = _at_hand(futures)
        digest, data, _, _ = call.work
        task.job = None, names.folder, (pickle.dumps((digest, data, list(futures)), PICKLE_PROTOCOL),), ()
        return
    action = task.action
    assert action and action.function
    if action.arguments is None or not task.blueprint.loops:  # a retry sees another `task.attempt`
        _prepare(action, task)
    arguments = {name: give(names) for name, give in action.own_arguments}
    if WHOLE in stage.args:  # last, so that it wins over what is filled by name
        arguments |= render_table("args", stage.args, names)
    pickles = (action.arguments, pickle.dumps(arguments, PICKLE_PROTOCOL)) if arguments else (action.arguments,)
    task.taken = action.arguments_taken + _at_hand(names.taken) if names.taken else action.arguments_taken
    outputs = list(map(names.context.project.full, task.outputs)) if task.outputs else ()
    task.job = action.function[:2], names.folder, pickles, outputs


def worker_kind(task: Task) -> WorkerKind:
    if task.blueprint.kind and not task.other_roots:
        return task.blueprint.kind
    root, stage = task.names.root, task.node.step.stage
    env = task.env
    if task.other_roots or "PYTHONPATH" in env:
        listed = env.get("PYTHONPATH", task.names.context.setting.pythonpath)
        folders = [os.path.join(root, entry) for entry in (*listed.split(":"), *task.other_roots) if entry]
        env = {**env, "PYTHONPATH": ":".join(dict.fromkeys(folders))}
    kind = WorkerKind(root, interpreter(root, task.settings.python), tuple(env.items()))
    if not (stage.env or stage.computed or task.other_roots):
        task.blueprint.kind = kind
    return kind


def _prepare(action: Action, task: Task) -> None:
    """Pickle the arguments that are the same for every item, and list the others."""
    names, scope, written = task.names, task.node.scope, task.node.step.stage.args
    assert action.function
    loops = task.blueprint.loops
    common: dict[str, Any] = {}
    own: list[Argument] = []
    names.taken = []
    for name, template in () if WHOLE in written else written.items():
        stage = whole_value(template.only, scope.spec)
        give = _filler("stage", stage) if stage else template.render
        if not loops or action.is_common(template, scope):
            common[name] = give(names)
        else:
            own.append((name, give))
    for argument, kind, name in action.fills:
        if not loops or (not action.moves and (kind == "param" or (kind == "stage" and name not in action.twins))):
            common[argument] = _filler(kind, name)(names)
        else:
            own.append((argument, _filler(kind, name)))
    positional = [name for name, _, only in action.function.parameters or () if only]
    if positional:
        common[""] = [name for name in positional if name in common or name in dict(own)]
    action.arguments_taken = _at_hand([*names.taken, *task.blueprint.item_values])
    action.arguments, action.own_arguments = pickle.dumps(common, PICKLE_PROTOCOL), own
    names.taken = []


def _filler(kind: str, name: str) -> Callable[[Names], Any]:
    if kind == "stage":
        return lambda names: names.handle(name)
    if kind == "param":
        return lambda names: names["params"].get(name)
    if kind in ("input", "output"):
        return lambda names: names[f"{kind}s"].named[name]
    return itemgetter(kind)


def _at_hand(values: Sequence[Value]) -> list[Value]:
    leaves = [leaf for value in values for leaf in value.leaves()]
    for leaf in leaves:
        if type(leaf) is Stored and not leaf.data:
            leaf.check()
    return leaves
