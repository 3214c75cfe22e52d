"""Inputs that turn out to be outputs of a stage that the run's targets did not select."""

from collections.abc import Sequence

from pipectl.core.data import Pending
from pipectl.core.patterns import UNKNOWN, covers
from pipectl.engine.context import Context
from pipectl.engine.node import Node
from pipectl.store.checkpoints import how_made
from pipectl.workspace.paths import ancestors


class LeftOut(Pending):
    """The argument is the name of the stage that has to run first."""


def check_writers(context: Context, node: Node, inputs: Sequence[str]) -> None:
    """Raises LeftOut, also for a stage that another task has brought in and that has not finished."""
    nodes = node.scope.nodes
    for edge in node.step.edges:
        is_open = edge.guess and not (edge.source in nodes and nodes[edge.source].status)
        if is_open and any(_writes(context, node, edge.source, path) for path in inputs):
            raise LeftOut(edge.source)


def _writes(context: Context, reader: Node, stage: str, path: str) -> bool:
    full = context.project.full(path)
    patterns = [pattern for pattern in reader.scope.graph.steps[stage].writes if covers(pattern, full)]
    if not patterns or any(UNKNOWN not in pattern for pattern in patterns):
        return bool(patterns)
    # A wildcard may match anything, so it takes the record of who made the file.
    made = next(filter(None, (how_made(context.database, place) for place in (path, *ancestors(path)))), None)
    name = reader.scope.prefix + stage
    return made is not None and f"{made.task}/".startswith((f"{name}/", f"{name}["))
