"""A task as a job that a worker can run."""

import os
import pickle
from collections.abc import Sequence
from typing import Any

from pipectl.engine.blueprint import Action
from pipectl.engine.holes import whole_value
from pipectl.engine.names import Names
from pipectl.engine.task import Task
from pipectl.engine.values import Lost, Stored, Value
from pipectl.executors.base import WorkerKind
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
    python = task.settings.python
    if python and "/" in python:
        python = os.path.join(names.root, os.path.expanduser(python))
    task.kind = WorkerKind(names.root, python, tuple(task.env.items()) if task.env else ())
    if call:
        task.taken = _at_hand(futures)
        task.job = None, names.folder, (pickle.dumps((*call[1][:2], list(futures)), PICKLE_PROTOCOL),)
        return
    action = task.action
    assert action and action.function
    if action.arguments is None:
        action.arguments, action.arguments_taken = _pickled(action, names, common=True)
        action.arguments_taken += _at_hand(task.blueprint.item_values)
    own, taken = _pickled(action, names, common=False)
    task.taken = action.arguments_taken + taken if taken else action.arguments_taken
    task.job = (action.function.module, action.function.name), names.folder, (action.arguments, own)


def _pickled(action: Action, names: Names, common: bool) -> tuple[bytes, list[Value]]:
    """The arguments that are the same for every item, or the others, and the values among them."""
    assert names.node and action.function
    scope, arguments = names.scope, {}
    names.taken = []
    for name, template in names.node.step.stage.args.items():
        if action.is_common(template, scope) == common:
            stage = whole_value(template.only, scope.spec)
            arguments[name] = names.handle(stage) if stage else template.render(names)
    for argument, kind, name in action.fills:
        if common == (not action.moves and (kind == "param" or (kind == "stage" and name not in action.twins))):
            arguments[argument] = _filling(names, kind, name)
    if common and action.function.parameters:
        given = {*names.node.step.stage.args, *(fill.argument for fill in action.fills)}
        if positional := [name for name, _, only in action.function.parameters if only and name in given]:
            arguments[""] = positional
    return pickle.dumps(arguments, PICKLE_PROTOCOL), _at_hand(names.taken) if names.taken else []


def _filling(names: Names, kind: str, name: str) -> Any:
    if kind == "stage":
        return names.handle(name)
    if kind == "param":
        return names["params"].get(name)
    return names[f"{kind}s"].named[name] if kind in ("input", "output") else names[kind]


def _at_hand(values: Sequence[Value]) -> list[Value]:
    leaves = [leaf for value in values for leaf in value.leaves()]
    for leaf in leaves:
        if type(leaf) is Stored and leaf.secret and leaf.data is None:
            raise Lost(leaf, "it held a secret, so it was not stored")
    return leaves
