"""Gives a `call` stage its function, and the edges and parameters that its arguments stand for."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from pipectl.code.functions import Finder, Function
from pipectl.core.patterns import escape
from pipectl.core.problem import Problem, TaskError
from pipectl.graph.arguments import match_arguments
from pipectl.graph.draft import Draft, Use
from pipectl.graph.files import OutputIndex
from pipectl.graph.model import Edge
from pipectl.graph.outline import link
from pipectl.spec.model import Spec


def find_function(draft: Draft, finder: Finder, index: OutputIndex, made: Callable[[str], bool]) -> Function | None:
    """The stage's function, or None if only the run can tell. Raises TaskError."""
    target = draft.settings.call
    if target is None:
        return None
    foreign = bool(draft.settings.python) or "python" in draft.later
    try:
        function = finder.function(draft.stage.root, target, foreign=foreign)
    except TaskError:
        for folder in _own_path(draft):
            with suppress(TaskError):
                return finder.function(folder, target)
        for file in _module_files(draft.stage.root, target):
            if _is_generated(draft, file, index, made):
                return None
            if os.path.exists(file):
                break
        raise
    return None if index and function.file and _is_generated(draft, function.file, index, made) else function


def bind_arguments(draft: Draft, function: Function, spec: Spec, params: Collection[str]) -> list[Problem]:
    draft.function = function
    draft.fills, faults = match_arguments(draft.stage, function, spec, params)
    for _, kind, name in draft.fills:
        if kind == "stage":
            link(draft.edges, Edge(name, "success", False, True), decided=name in draft.outline.decided)
        elif kind == "param":
            draft.params |= {name}
    return [draft.problem(*fault) for fault in faults]


def _own_path(draft: Draft) -> list[str]:
    """The folders that the stage's PYTHONPATH names in plain text."""
    template = draft.stage.env.get("PYTHONPATH")
    entries = str(template.raw).split(":") if template else ()
    return [os.path.normpath(os.path.join(draft.stage.root, entry)) for entry in entries if "${{" not in entry]


def _is_generated(draft: Draft, file: str, index: OutputIndex, made: Callable[[str], bool]) -> bool:
    """Whether another stage makes the module, in which case `draft` reads it. One that a person wrote is not made."""
    if all(writer is draft for writer, _ in index.holding(file)) or (os.path.exists(file) and not made(file)):
        return False
    draft.reads.append(Use(escape(file), ("call",), "code"))
    return True


def _module_files(root: str, target: str) -> Iterator[str]:
    """Where in the project the module of `target` may be."""
    module = target.partition(":")[0].replace(".", "/")
    for folder in (root, f"{root}/pipelines"):
        for name in (module, module.replace("-", "_")):
            yield f"{folder}/{name}.py"
            yield f"{folder}/{name}/__init__.py"
