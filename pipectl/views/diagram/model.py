"""What every format draws: stages, what a run would do with each, and edges."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pipectl.core.events import Listener, Record
from pipectl.graph.model import Graph, Step
from pipectl.views.documents import action_of, reasons_of
from pipectl.views.edges import Edges, join_called
from pipectl.views.terminal import one_line

ACTIONS = ("run", "maybe", "cached", "skip")  # a stage is shown as the first that any of its tasks has
_WORDS = {"run": "to run", "maybe": "may run", "cached": "up to date", "skip": "to skip"}


class Node(NamedTuple):
    name: str  # `outer/inner` for a stage of a called pipeline
    parent: str | None
    kind: str
    description: str
    loop: bool
    follows: str | None
    pipeline: str | None
    manual: bool
    final: bool
    action: str | None  # None if the stage would not be part of the run, or no plan was made
    tasks: Mapping[str, int]  # by action
    reasons: Sequence[str]  # of its first task with that action

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def traits(self) -> str:
        holds = {
            f"follows {self.follows}" if self.follows else "loop": self.loop,
            f"calls {self.pipeline or 'a pipeline'}": self.kind == "pipeline",
            "manual": self.manual,
            "finally": self.final,
        }
        return one_line(", ".join(trait for trait in holds if holds[trait]))

    @property
    def outlook(self) -> str:
        """As in `to run`, or for a loop `2 to run, 38 up to date`."""
        if sum(self.tasks.values()) > 1:
            return ", ".join(f"{self.tasks[action]:,} {_WORDS[action]}" for action in ACTIONS if action in self.tasks)
        return _WORDS[self.action] if self.action else ""


class Diagram(NamedTuple):
    pipeline: str
    nodes: Mapping[str, Node]
    edges: Edges  # as the specs have them

    def wires(self) -> Edges:
        """The edges to draw, sources first. They lead through the stages of a called pipeline."""
        return join_called(self.edges, ())

    def children(self) -> dict[str | None, list[Node]]:
        children: dict[str | None, list[Node]] = {}
        for node in self.nodes.values():
            children.setdefault(node.parent, []).append(node)
        return children

    def document(self) -> dict[str, Any]:
        nodes = [
            {"finally" if key == "final" else key: value for key, value in node._asdict().items()}
            for node in self.nodes.values()
        ]
        edges = [{"from": source, "to": name, "on": on} for name in self.edges for source, on in self.edges[name]]
        return {"pipeline": self.pipeline, "nodes": nodes, "edges": edges}


class Outlook(Listener):
    """Hears a plan, and keeps a count and one example for each stage and action."""

    def __init__(self) -> None:
        self.tasks: dict[str, Counter[str]] = {}
        self.examples: dict[tuple[str, str], Sequence[str]] = {}

    def finished(self, records: Sequence[Record]) -> None:
        for record in records:
            if record.listed:
                if (key := (record.stage, action_of(record))) not in self.examples:
                    self.examples[key] = reasons_of(record)
                    self.tasks.setdefault(record.stage, Counter())
                self.tasks[record.stage][key[1]] += 1


def make_diagram(graph: Graph, chosen: Collection[str], outlook: Outlook) -> Diagram:
    nodes: dict[str, Node] = {}
    edges: Edges = {}
    for parent, step, owner in _walk(graph, chosen, None):
        stage, prefix = step.stage, f"{parent}/" if parent else ""
        name = prefix + stage.name
        tasks = dict(outlook.tasks.get(name, {}))
        action = next((each for each in ACTIONS if each in tasks), None)
        nodes[name] = Node(
            name,
            parent,
            stage.kind,
            " ".join(str(stage.description.raw).split()) if stage.description else "",
            stage.loops,
            stage.follows,
            os.path.relpath(step.called.spec.file, stage.root) if step.called else stage.settings.pipeline,
            stage.settings.manual,
            stage.name in owner.spec.finally_,
            action,
            tasks,
            outlook.examples[name, action] if action else (),
        )
        drawn = (edge for edge in step.edges if not edge.guess and (parent or edge.source in chosen))
        edges[name] = [(prefix + edge.source, edge.on) for edge in drawn]
    for node in map(nodes.__getitem__, reversed(list(nodes))):
        if node.parent and node.action:  # a called pipeline is as out of date as its stages are
            caller = nodes[node.parent]
            action = min(node.action, caller.action or node.action, key=ACTIONS.index)
            nodes[caller.name] = caller._replace(action=action)
    return Diagram(graph.spec.name, nodes, edges)


def _walk(graph: Graph, chosen: Collection[str], parent: str | None) -> Iterator[tuple[str | None, Step, Graph]]:
    for name, step in graph.steps.items():
        if name in chosen:
            yield parent, step, graph
            if step.called:
                yield from _walk(step.called, step.called.steps, f"{parent}/{name}" if parent else name)
