"""Inputs that turn out to be outputs of a stage that the run's targets did not select."""

from collections.abc import Iterator, Sequence

from pipectl.core.data import Pending
from pipectl.core.patterns import UNKNOWN, covers
from pipectl.engine.context import Context
from pipectl.engine.ledger import depends_on
from pipectl.engine.node import Node
from pipectl.engine.tasks.leftovers import stage_of, who_made


class LeftOut(Pending):
    """The argument is the name of the stage that has to run first."""


def check_writers(context: Context, node: Node, inputs: Sequence[str]) -> None:
    """Raises LeftOut, also for a stage that another task has brought in and that has not finished."""
    scope, edges = node.scope, node.step.edges
    if not any(edge.guess or edge.data for edge in edges):  # the graph knew all of its paths
        return
    passed_over = {*scope.spec.finally_, *(edge.source for edge in edges if not edge.guess)}
    for path in inputs:
        for stage in () if path in context.ledger.owners else _writers(context, node, path):
            if stage in passed_over or (stage in scope.nodes and scope.nodes[stage].status):
                continue
            if not depends_on(scope.graph, scope.graph.steps[stage], node.step.stage.name, lambda edge: True):
                raise LeftOut(stage)


def _writers(context: Context, reader: Node, path: str) -> Iterator[str]:
    """A wildcard may match anything, so for one of those it takes the record of who made the file."""
    steps, full = reader.scope.graph.steps, context.project.full(path)
    made = who_made(context.database, path)
    maker = stage_of(made.task, reader.scope) if made else ""
    if maker in steps and any(covers(pattern, full) for pattern in steps[maker].writes):
        yield maker
    for stage in (edge.source for edge in reader.step.edges if edge.guess):
        if any(UNKNOWN not in pattern and covers(pattern, full) for pattern in steps[stage].writes):
            yield stage
