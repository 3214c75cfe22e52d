"""The values of a finished run: as data to show, and as Python objects."""

import pickle
from collections.abc import Callable
from threading import RLock
from typing import TYPE_CHECKING, Any

from pipectl.core.events import SUCCEEDED
from pipectl.core.problem import TaskError
from pipectl.engine.context import Context
from pipectl.engine.node import Node, Scope
from pipectl.engine.setting import Checked
from pipectl.engine.values import Literal, Shared, Stored, Value
from pipectl.executors.base import Executor, WorkerKind
from pipectl.executors.reactor import Reactor
from pipectl.graph.outline import stage_named
from pipectl.lang.text import json_ready
from pipectl.worker.protocol import PICKLE_PROTOCOL
from pipectl.worker.values import Shelf

if TYPE_CHECKING:
    from pipectl.worker.protocol import Failure, Outcome

_loading = RLock()


def find_node(scope: Scope, name: str) -> Node | None:
    """A stage, or a task inside one."""
    if stage := stage_named(scope.spec, name):
        return scope.nodes.get(stage)
    candidates = list(scope.nodes.values())
    while candidates:
        node = candidates.pop()
        if node.name == name:
            return node
        if node.group and name.startswith(node.name):
            candidates += node.group.children
    return None


def loader(context: Context, scope: Scope, whole: Value | None) -> Callable[[str | None], Any]:
    def load(name: str | None) -> Any:
        node = find_node(scope, name) if name else None
        value = whole if name is None else node.value if node and node.status in SUCCEEDED else None
        if value is None or isinstance(value, Shared):
            raise KeyError(name)
        with _loading:
            before = getattr(Shelf, "current", context.shelf)  # the caller may itself be a task in a worker
            Shelf.current = context.shelf
            try:
                return pickle.loads(pickle.dumps(value, PICKLE_PROTOCOL))
            finally:
                Shelf.current = before

    return load


def shown(context: Context, value: Value, reactor: Reactor, executor: Callable[[], Executor]) -> Any:
    """Masked and JSON-ready. Raises TaskError and Lost."""
    leaves = list(value.leaves())
    if any(type(leaf) is Stored and leaf.secret and leaf.data is None for leaf in leaves):
        return "***"
    try:
        if not (value.classes or isinstance(value, Shared)):
            data = value.plain(context.shelf)
        elif context.setting.request.shows_objects:
            kinds = (leaf.maker.worker for leaf in leaves if type(leaf) is Stored and leaf.classes and leaf.maker)
            kind = next(filter(None, kinds), WorkerKind(context.project.root))
            data = _Showing(value, kind).run(reactor, executor()).plain(context.shelf)
        else:
            data = value.describe()
        return context.secrets.mask_data(json_ready(data, strict=True))
    except RecursionError:
        raise TaskError("the value holds itself, or nests too deeply to show") from None


def shown_params(context: Context, checked: Checked) -> dict[str, Any]:
    declared = checked.graph.spec.params
    return {
        declared[name].name: "***"
        if declared[name].secret
        else context.secrets.mask_data(json_ready(value, strict=True))
        for name, value in checked.params.items()
    }


class _Showing:
    """A batch of one job, which turns a value into plain data in a worker like the one that made it."""

    expected_seconds = 0.0
    cpus = 1

    def __init__(self, value: Value, kind: WorkerKind) -> None:
        self.kind = kind
        arguments = pickle.dumps({"value": value}, PICKLE_PROTOCOL)
        self.jobs: list[Any] = [(("pipectl.worker.showing", "to_plain"), self.kind.root, (arguments,), ())]
        self._outcome: Outcome | None = None
        self._failure: Failure | None = None
        self._ended = False

    def run(self, reactor: Reactor, executor: Executor) -> Value:
        executor.start(self)  # type: ignore[arg-type]  # a local worker needs no more of a Batch than this
        while not self._ended:
            reactor.turn(0.05)
        if failure := self._failure or (self._outcome and self._outcome[3]):
            raise TaskError(f"the value cannot be shown: {failure[1]}")
        return Stored(self._outcome[1]) if self._outcome and self._outcome[1] else Literal(None, [], "")

    def finished(self, outcome: "Outcome") -> None:
        self._outcome = outcome

    def ended(self, failure: "Failure | None" = None) -> None:
        self._failure, self._ended = failure, True

    def _ignore(self, *_: object) -> None:
        pass

    began = output = progress = revoke = _ignore
