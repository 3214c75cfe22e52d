"""Which task of this run writes each path, and which has read it. It catches what the graph could not foresee."""

from collections.abc import Callable, Iterable, Sequence

from pipectl.core.data import Pending
from pipectl.core.problem import TaskError
from pipectl.engine.node import SIGNALLED, Node
from pipectl.graph.model import Edge, Graph, Step
from pipectl.workspace.paths import ancestors

CLEARED = "outputs are cleared before each attempt"


class Unwritten(Pending):
    """An input is the output of a task that is under way."""

    def __init__(self, writer: Node) -> None:
        self.writer = writer


class Ledger:
    """Its paths are canonical."""

    def __init__(self) -> None:
        self.owners: dict[str, Node] = {}  # the outputs, each with its task
        self.folders: dict[str, str] = {}  # the folders that hold those, each with one of them
        self.unmade: set[str] = set()  # the outputs of tasks that failed
        self.has_nested = False  # some task has one output inside another
        self.has_folder_outputs = False
        self.read_too_soon: dict[Node, str] = {}  # tasks whose input was written afterwards, each with what to say
        self._readers: dict[str, Node] = {}  # the first of each input that was no task's output then

    def register(self, node: Node, outputs: Sequence[str]) -> None:
        """Raises TaskError if another task has one of the outputs, or a part of one."""
        owners, folders = self.owners, self.folders
        for path in outputs:
            if owners.get(path, node) is not node:
                raise TaskError(f"the output {path} is also an output of {owners[path].name}", "give each task its own")
            if path in folders:
                if owners.get(inner := folders[path], node) is not node:
                    raise TaskError(f"the output {path} holds {inner}, an output of {owners[inner].name}", CLEARED)
                self.has_nested = True
            parent = path.rpartition("/")[0]
            if parent and (parent not in folders or parent in owners or self.has_nested):
                self._register_folders(node, path)
            owners[path] = node
        for written in node.outputs:
            if written[-1] == "/":
                self.has_folder_outputs = True

    def release(self, node: Node, outputs: Iterable[str]) -> None:
        """It did not succeed, so its outputs count as missing, and a handler may write the same paths."""
        for path in outputs:
            if self.owners.get(path) is node:
                del self.owners[path]
                self.unmade.add(path)

    def note_reads(self, node: Node, inputs: Sequence[str]) -> None:
        """Raises Unwritten, as for an item that reads what the item before it writes."""
        if self.read_too_soon:
            self.read_too_soon.pop(node, None)
        for path in inputs:
            if not (writer := self.owners.get(path) or (self.has_folder_outputs and self.owner_above(path))):
                self._readers.setdefault(path, node)
            elif writer.status is None and writer is not node and not writer.is_loose:
                raise Unwritten(writer)

    def note_change(self, writer: Node, paths: Iterable[str]) -> None:
        """The task has given these files new content."""
        for path in paths if self._readers else ():
            for place in (path, *ancestors(path)):
                reader = self._readers.get(place, writer)
                if reader is not writer and (remedy := _remedy(reader, writer, place == path)):
                    self.read_too_soon[reader] = f"{reader.name} read {place} before {writer.name} wrote it; {remedy}"

    def is_unmade(self, path: str) -> bool:
        """Whether the task that was to write the path did not succeed, and no other has taken its place."""
        places = (path, *ancestors(path))
        return not self.unmade.isdisjoint(places) and self.owners.keys().isdisjoint(places)

    def owner_above(self, path: str) -> Node | None:
        return next(filter(None, map(self.owners.get, ancestors(path))), None)

    def _register_folders(self, node: Node, path: str) -> None:
        for folder in filter(self.owners.__contains__, ancestors(path)):
            if (owner := self.owners[folder]) is not node:
                raise TaskError(f"the output {path} lies in {folder}, an output of {owner.name}", CLEARED)
            self.has_nested = True
        for folder in ancestors(path):
            self.folders.setdefault(folder, path)


def depends_on(graph: Graph, step: Step, stage: str, counts: Callable[[Edge], bool]) -> bool:
    """Directly or not, through the edges that count. A stage depends on itself."""
    reached, pending = {step.stage.name}, [step]
    while pending and stage not in reached:
        sources = {edge.source for edge in pending.pop().edges if counts(edge)} - reached
        reached |= sources
        pending += [graph.steps[source] for source in sources]
    return stage in reached


def _is_declared(edge: Edge) -> bool:
    """A file edge that goes against the files can only have come from a wildcard."""
    return edge.result or edge.data or not edge.files


def _remedy(reader: Node, writer: Node, is_same_file: bool) -> str | None:
    """How to put the writer first. None if the spec asks for this order."""
    around_writer = {node.scope: node for node in _with_callers(writer)}
    early = next(node for node in _with_callers(reader) if node.scope in around_writer)
    late = around_writer[early.scope]
    if early.step is late.step:
        return "list the item that writes it first" if is_same_file else None
    if late.spared == SIGNALLED or depends_on(late.scope.graph, late.step, early.step.stage.name, _is_declared):
        return None
    return f'add `needs = ["{late.step.stage.name}"]` to `{early.step.stage.name}`'


def _with_callers(node: Node) -> list[Node]:
    """The node, and the calls of the pipelines that hold it."""
    nodes = [node]
    while caller := nodes[-1].scope.caller:
        nodes.append(caller)
    return nodes
