"""Nodes that hold no job slot while they wait: for a retry, for a large file to be read, or for another run."""

from collections.abc import Callable

from pipectl.engine.node import Node
from pipectl.engine.walk.flow import Flow


class Sleepers:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._nodes: dict[Node, None] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def add(self, node: Node) -> Callable[[], None]:
        """Gives what wakes it."""
        self._nodes[node] = None
        return lambda: self._wake(node)

    def wake_unspared(self) -> None:
        """The run is stopping, so they are to be cancelled now."""
        for node in [node for node in self._nodes if not self._flow.may_run(node)]:
            self._wake(node)

    def _wake(self, node: Node) -> None:
        if node in self._nodes:
            del self._nodes[node]
            self._flow.ready.append(node)
