"""What an expression sees: `stages`, `task`, `run`, glob() and read(), for one node."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from pipectl.core.data import FilePath, PathList, Pending, View, move_paths, safe_path
from pipectl.core.events import CACHED, RAN, SUCCEEDED
from pipectl.core.patterns import escape, split_fixed
from pipectl.core.problem import TaskError, did_you_mean
from pipectl.engine.context import Context
from pipectl.engine.node import NO_ITEM, NO_PATHS, Node, Scope
from pipectl.engine.tasks.leftovers import is_leftover
from pipectl.engine.values import NONE, Value
from pipectl.graph.outline import stage_named
from pipectl.workspace.listing import expand

_STAGE_PARTS = ("value", "outputs", "status", "error", "metrics")
_Found = TypeVar("_Found")


class Unknown(Pending):
    """In a plan: this depends on a task that has to run first. The argument is its name."""


class Busy(Pending):
    """Another run is writing what this reads. The argument is that run's number."""


class Names(dict[str, Any]):
    """Paths are relative to `folder`, which is `root` unless the task has a `cwd`.

    It notes the values and the files that expressions take, because those belong to the task's recipe.
    """

    __slots__ = (
        "attempt",
        "context",
        "cpus",
        "folder",
        "handed",
        "inputs_wait_for",
        "node",
        "own_outputs",
        "patterns",
        "root",
        "scope",
        "seen",
        "taken",
    )

    def __init__(self, context: Context, scope: Scope, node: Node | None) -> None:
        self.context = context
        self.scope = scope
        self.node = node
        self.root = self.folder = node.step.stage.root if node else scope.spec.root
        self.cpus = 1
        self.inputs_wait_for: str | None = None  # in a plan: the task that has to run before `inputs` can be listed
        self.taken: list[Value] = []
        self.seen: list[str] = []  # canonical paths
        self.handed: list[str] = []  # those of `path` parameters
        self.own_outputs: tuple[str, ...] = ()
        self.patterns: tuple[str, ...] = ()  # canonical
        self["params"] = scope.params if self.root == scope.spec.root else self.moved(scope.params, scope.spec.root)
        if node and node.item is not NO_ITEM:
            self["item"] = node.item

    def complete(self) -> "Names":
        """Add what only expressions use."""
        context, scope = self.context, self.scope
        self.attempt = self.node.attempts + 1 if self.node else 1
        self["env"] = {**context.environ, **scope.env} if scope.env else context.environ
        self["stages"], self["task"], self["run"] = _Stages(self), _Task(self), _Run(self)
        self["glob"], self["read"] = self._glob, self._read
        return self

    def move_to(self, folder: str) -> None:
        old, self.folder = self.folder, folder
        for name in ("params", "item", "inputs", "outputs"):
            if name in self:
                self[name] = self.moved(self[name], old)

    def moved(self, value: Any, old: str) -> Any:
        return value if old == self.folder else move_paths(value, old, self.folder, self.context.project.root)

    def source(self, name: str) -> Node | None:
        return self.node.source(name) if self.node else self.scope.nodes.get(name)

    def handle(self, stage: str) -> Value:
        """The stage's value, not loaded."""
        source = self.source(stage)
        if source is None:
            return NONE
        if source.unknown:
            raise Unknown(source.name)
        self.taken.append(source.value)
        self.seen += source.value.files
        return source.value

    def matches(self, pattern: str) -> list[str]:
        """Sorted, and relative to `root` as the pattern is."""
        context, project = self.context, self.context.project
        if context.unknowns.patterns:
            fixed, rest = split_fixed(os.path.normpath(os.path.join(escape(self.root), pattern)))
            folder, start = os.path.split(fixed)
            for place in dict.fromkeys((folder, os.path.realpath(folder))):
                self._wait_for_writers(escape(os.path.join(place, start)) + rest)
        found = self._undisturbed(project.canonical(self.root, pattern), lambda: expand(self.root, pattern))
        node, own = self.node, self.own_outputs
        if not (node and (own or node.step.edges)):
            return found
        canonicals = (project.canonical(self.root, path) for path in found)
        return [
            path
            for path, canonical in zip(found, canonicals, strict=True)
            if canonical not in own
            and (canonical in context.ledger.owners or not is_leftover(context, node, canonical))
        ]

    def _glob(self, pattern: str) -> list[FilePath]:
        paths = [safe_path(path) for path in self.matches(pattern)]
        self.seen += [self.context.project.canonical(self.root, path) for path in paths]
        return self.moved(paths, self.root)  # type: ignore[no-any-return]

    def _read(self, path: str) -> Any:
        full = os.path.normpath(os.path.join(self.folder if isinstance(path, FilePath) else self.root, path))
        self._wait_for_writers(escape(full))
        canonical = self.context.project.canonical("/", full)
        if self.node and is_leftover(self.context, self.node, canonical, by_name=True):
            raise TaskError(f"cannot read {path}: the task that writes it did not succeed")
        return self._undisturbed(escape(canonical), lambda: self.context.read_table(full, str(path)))

    def _undisturbed(self, pattern: str, look: Callable[[], _Found]) -> _Found:
        """Look at files, unless another run is writing them."""
        self.patterns += (pattern,)
        if (run := self.context.other_writer([pattern])) is None:
            found = look()
            if (run := self.context.other_writer([pattern])) is None:
                return found
        raise Busy(run)

    def _wait_for_writers(self, pattern: str) -> None:
        for name in self.context.unknowns.writers_within(pattern):
            if not (self.node and name == self.node.label):
                raise Unknown(name)


class _Stages(View):
    __slots__ = ("_names",)

    def __init__(self, names: Names) -> None:
        self._names = names

    def lookup(self, key: str) -> object:
        spec = self._names.scope.spec
        if not (name := stage_named(spec, key)):
            raise TaskError(f"no stage is named `{key}`", did_you_mean(key, spec.stages))
        return _Stage(self._names, name)


class _Stage(View):
    __slots__ = ("_name", "_names")

    def __init__(self, names: Names, name: str) -> None:
        self._names = names
        self._name = name

    def lookup(self, key: str) -> object:
        names = self._names
        if key == "value":
            return names.handle(self._name).plain(names.context.shelf)
        if key not in _STAGE_PARTS:
            raise TaskError(f"a stage has no `.{key}`", did_you_mean(key, _STAGE_PARTS))
        source = names.source(self._name)
        if source is None:
            return {"status": "skipped", "outputs": NO_PATHS}.get(key)
        if key == "outputs":
            return self._outputs(source)
        if source.unknown:
            raise Unknown(source.name)
        if key == "metrics":
            if source.group and not any(child.status in SUCCEEDED for child in source.group.children):
                return _Uniform(0)  # a sum of nothing
            return dict(source.metrics or {}) if source.status in SUCCEEDED or source.group else _Uniform(None)
        return (
            (RAN if source.ran_before and source.status == CACHED else source.status)
            if key == "status"
            else source.error
        )

    def _outputs(self, source: Node) -> PathList:
        names, root = self._names, source.step.stage.root
        if source.unknown and source.outputs is NO_PATHS:
            raise Unknown(source.name)
        if source.status not in SUCCEEDED and not source.group and not source.unknown:
            declared = source.step.stage.outputs
            return PathList((), dict.fromkeys(declared.raw) if declared and isinstance(declared.raw, dict) else None)
        names.seen += [names.context.project.canonical(root, path) for path in source.outputs]
        return names.moved(source.outputs, root)  # type: ignore[no-any-return]


class _Uniform(dict[str, object]):
    """Metrics that were never reported. The table is empty, and yet any name can be looked up in it."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: str) -> object:
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()


class _Task(View):
    __slots__ = ("_names",)

    def __init__(self, names: Names) -> None:
        self._names = names

    def lookup(self, key: str) -> object:
        node = self._names.node
        if node is None:
            raise TaskError("`task` is not available here")
        name = node.name.removeprefix(node.scope.prefix)  # a pipeline cannot tell that it was called
        return _entry("task", key, {"name": name, "cpus": self._names.cpus, "attempt": self._names.attempt})


class _Run(View):
    __slots__ = ("_names",)

    def __init__(self, names: Names) -> None:
        self._names = names

    def lookup(self, key: str) -> object:
        context, prefix = self._names.context, self._names.scope.prefix
        if context.previewing:
            raise Unknown("the run")
        if key == "id":
            return context.run_id
        inside = [failure for failure in context.failures if failure["name"].startswith(prefix)]
        failures = [
            {"name": failure["name"][len(prefix) :], "error": failure["error"], "log": failure["log"]}
            for failure in inside
        ]
        status = context.status()
        if prefix and status != "cancelled":
            status = "failed" if any(not failure["allowed"] for failure in inside) else "succeeded"
        return _entry("run", key, {"id": context.run_id, "status": status, "failures": failures})


def _entry(table: str, key: str, entries: dict[str, object]) -> object:
    if key not in entries:
        raise TaskError(f"`{table}` has no `.{key}`", did_you_mean(key, entries) or f"it has {', '.join(entries)}")
    return entries[key]
