"""Keeps a task's outputs off the spec, the code, the state and its own inputs, for paths that only the run can tell."""

import os
from collections.abc import Iterable
from functools import cache

from pipectl.core.problem import TaskError
from pipectl.core.reasons import SCRIPT
from pipectl.engine.context import Context
from pipectl.engine.ledger import CLEARED, depends_on
from pipectl.engine.node import Node
from pipectl.engine.tasks.task import Task
from pipectl.graph.model import Edge, Graph, Step
from pipectl.store.checkpoints import how_made
from pipectl.workspace.paths import ancestors, holds

_CODE = "project code"


class Ownership:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._project = context.project
        self._protected: dict[str, tuple[str, str]] = {}  # real paths and the folders above them
        self._pending: dict[int, Graph] = {}
        self._users: dict[int, dict[str, list[tuple[str, Step]]]] = {}  # of code, by graph and path
        self._seen: set[object] = set()

    def protect(self, graph: Graph) -> None:
        if id(graph) not in self._seen:
            self._seen.add(id(graph))
            self._pending[id(graph)] = graph

    def check(self, task: Task) -> None:
        """Raises TaskError if clearing the outputs would move something that must stay."""
        self._catch_up(task)
        for path in task.outputs:
            real = self._project.real(path)
            exists = os.access(real, os.F_OK, follow_symlinks=False)
            is_foreign = exists and not how_made(self._context.database, path)
            file, what = self._protected.get(real) or (is_foreign and self._code_in(real, task.node)) or ("", "")
            if what and (what != _CODE or not how_made(self._context.database, self._project.canonical("/", file))):
                raise TaskError(f"the output {path} {'is' if file == real else 'holds'} {what}", CLEARED)
            if holds(self._real_state, real):
                raise TaskError(f"the output {path} lies in the state folder", "write somewhere else")
            if task.inputs and not task.settings.in_place and exists:
                for own in self._suspects(task, path, real):
                    if holds(path, own) or any(holds(real, form) for form in self._project.real_forms(own)):
                        message = f"the output {path} {'is' if own == path else 'holds'} its own input {own}"
                        raise TaskError(message, "write to another path, or set `in_place = true`")

    def _suspects(self, task: Task, path: str, real: str) -> Iterable[str]:
        """The inputs that may be the output, or lie in it. Of a plain file, only those with its content can."""
        if not (task.files and os.path.isfile(real)):
            return task.inputs
        digest = self._context.digests.of(path, True)
        return [own for own in task.inputs if task.files.get(own, digest) == digest]

    def _code_in(self, real: str, writer: Node) -> tuple[str, str] | None:
        """Code of any other stage that lies at the path, unless that stage expects the writer to make it."""
        graph = writer.scope.graph
        if id(graph) not in self._users:
            from pipectl.engine.tasks.scripts import code_files

            found = self._users[id(graph)] = {}
            real_path = cache(os.path.realpath)
            for step in graph.steps.values():
                for file in map(real_path, code_files(self._context, step)):
                    for place in (file, *ancestors(file)):
                        found.setdefault(place, []).append((file, step))
        users = self._users[id(graph)].get(real, ())
        own = writer.step.stage.name
        for file, step in users:
            if not (depends_on(graph, step, own, _carries_results) or (file == real and step.edges)):
                return file, _CODE
        return None

    def _catch_up(self, task: Task) -> None:
        if not self._protected:
            self._real_state = os.path.realpath(self._project.state)
            self._add([self._project.root], "the project folder")
            self._add([self._project.state], "the state folder")
            self._add(self._context.setting.config.files, "a config file")
        while self._pending:
            graph = self._pending.popitem()[1]
            self._add(graph.spec.files, "the spec")
            functions = (step.function for step in graph.steps.values())
            self._add({function.file for function in functions if function and function.file}, _CODE)
        for layer in task.layers:
            if layer.code and layer.code not in self._seen:
                self._seen.add(layer.code)
                self._add(layer.code.files, _CODE)
        if scripts := [name.removeprefix(SCRIPT) for name in task.parts if name.startswith(SCRIPT)]:
            self._add(map(self._project.full, scripts), _CODE)

    def _add(self, files: Iterable[str], what: str) -> None:
        for file in files:
            for form in self._project.real_forms(self._project.canonical("/", file)):
                for path in ("/", *ancestors(form)):
                    self._protected.setdefault(path, (form, what))
                self._protected[form] = form, what


def _carries_results(edge: Edge) -> bool:
    return edge.result or edge.data or edge.files
