"""Keeps a task's outputs off whatever is not theirs, for paths that only the run can tell."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from pipectl.core.problem import TaskError
from pipectl.core.reasons import SCRIPT
from pipectl.engine.context import Context
from pipectl.engine.node import Node
from pipectl.engine.tasks.task import Task
from pipectl.graph.model import Graph, Step
from pipectl.store.checkpoints import how_made
from pipectl.workspace.paths import ancestors, holds

_CODE = "project code"
_CLEARED = "outputs are cleared before each attempt"


class Ownership:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._project = context.project
        self._protected: dict[str, tuple[str, str]] = {}  # real paths and the folders above them
        self._real_folders: dict[str, str] = {}
        self._pending: dict[int, Graph] = {}
        self._users: dict[int, dict[str, list[tuple[str, Step]]]] = {}  # of code, by graph and path
        self._seen: set[object] = set()

    def protect(self, graph: Graph) -> None:
        if id(graph) not in self._seen:
            self._seen.add(id(graph))
            self._pending[id(graph)] = graph

    def register(self, task: Task) -> None:
        """Raises TaskError if another task of this run has one of the outputs, or a part of one."""
        owners, folders, node = self._context.owners, self._context.folders, task.node
        for path in task.outputs:
            if owners.get(path, node) is not node:
                raise TaskError(f"the output {path} is also an output of {owners[path].name}", "give each task its own")
            if path in folders and owners.get(inner := folders[path], node) is not node:
                raise TaskError(f"the output {path} holds {inner}, an output of {owners[inner].name}", _CLEARED)
            parent = path.rpartition("/")[0]
            if parent and (parent not in folders or parent in owners or self._context.nested_outputs):
                for folder in ancestors(path):
                    if owners.get(folder, node) is not node:
                        raise TaskError(
                            f"the output {path} lies in {folder}, an output of {owners[folder].name}", _CLEARED
                        )
                    self._context.nested_outputs |= folder in owners
                for folder in ancestors(path):
                    folders.setdefault(folder, path)
            self._context.nested_outputs |= path in folders
            owners[path] = node

    def release(self, node: Node) -> None:
        """It did not succeed, so its outputs count as missing, and a handler may write the same paths."""
        context = self._context
        for path in (context.project.canonical(node.step.stage.root, path) for path in node.outputs):
            if context.owners.get(path) is node:
                del context.owners[path]
                context.unmade.add(path)

    def check(self, task: Task) -> None:
        """Raises TaskError if clearing the outputs would move something that must stay."""
        self._catch_up(task)
        for path in task.outputs:
            real = self._real(path)
            exists = os.access(real, os.F_OK, follow_symlinks=False)
            is_foreign = exists and not how_made(self._context.database, path)
            file, what = self._protected.get(real) or (is_foreign and self._code_in(real, task.node)) or ("", "")
            if what and (what != _CODE or not how_made(self._context.database, self._project.canonical("/", file))):
                raise TaskError(f"the output {path} {'is' if file == real else 'holds'} {what}", _CLEARED)
            if holds(self._real_state, real):
                raise TaskError(f"the output {path} lies in the state folder", "write somewhere else")
            if task.inputs and not task.settings.in_place and exists:
                for own in self._suspects(task, path, real):
                    if holds(path, own) or any(holds(real, form) for form in self._forms(own)):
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
            if not (_depends_on(graph, step, own) or (file == real and step.edges)):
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
            for form in self._forms(self._project.canonical("/", file)):
                for path in ("/", *ancestors(form)):
                    self._protected.setdefault(path, (form, what))
                self._protected[form] = form, what

    def _real(self, path: str) -> str:
        """With the links on the way resolved, and not the last one: an output that is a link is the link itself."""
        folder, name = os.path.split(self._project.full(path))
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        return os.path.join(self._real_folders[folder], name).rstrip("/") or "/"

    def _forms(self, path: str) -> Iterator[str]:
        yield (real := self._real(path))
        if os.path.islink(real):
            yield os.path.realpath(real)


def _depends_on(graph: Graph, step: Step, stage: str) -> bool:
    """On its results, directly or not. A stage counts as depending on itself."""
    reached, pending = {step.stage.name}, [step]
    while pending and stage not in reached:
        sources = {edge.source for edge in pending.pop().edges if edge.result or edge.data or edge.files} - reached
        reached |= sources
        pending += [graph.steps[source] for source in sources]
    return stage in reached
