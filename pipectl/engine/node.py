"""The tree that a run unfolds into: scopes of stages, and the loops, pipelines and generators that they open."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pipectl.core.data import PathList
from pipectl.engine.values import NONE, Value, hashed
from pipectl.graph.model import Graph, Step

if TYPE_CHECKING:
    from pipectl.engine.tasks.blueprint import Blueprint
    from pipectl.executors.base import WorkerKind
    from pipectl.worker.protocol import Saved

NO_ITEM: Any = object()
NO_PATHS = PathList()

# How far a run has been stopped. Failure handlers still run at the first level, and `finally` at the second.
FAILING_FAST, SIGNALLED, HURRIED = 1, 2, 3


class GeneratedCall(NamedTuple):
    """A worker's `Call`, with names."""

    label: str
    work: "Saved"  # the function and its arguments
    taken: tuple[int, ...]  # the positions of the calls whose values it takes
    after: tuple[int, ...]  # and of those that it only follows


class Scope:
    """One spec with one set of parameters: the run's own, or a pipeline that it calls."""

    def __init__(self, graph: Graph, params: Mapping[str, Any], executor: str, caller: "Node | None" = None) -> None:
        self.graph = graph
        self.spec = graph.spec
        self.params = params
        self.executor = executor
        self.caller = caller
        self.prefix = f"{caller.name}/" if caller else ""
        self.label = f"{caller.label}/" if caller else ""
        self.env: Mapping[str, str] = {}  # what the callers add
        self.recipe: Any = None  # a Recipe of that `env`
        self.nodes: dict[str, Node] = {}
        self.files: dict[str, list[str]] = {}  # the canonical paths that each parameter hands over
        self.rank = 0, 0  # its caller's, which carries to the tasks inside
        self.paces: dict[int, Any] = caller.scope.paces if caller else {}  # by stage, for the whole run
        self.originals: dict[object, Any] = caller.scope.originals if caller else {}  # of blueprints, likewise
        self.whole = True  # its value is asked for
        self.is_partial = False  # some of its stages were not selected
        self.only: Mapping[str, Sequence[str]] = {}  # as in a Selection
        self.anew: Mapping[str, str] = {}  # stages that a resumed run repeats, and why


class Node:
    """A stage, an item of one, or a generator's call. It runs as a task, or opens into a Group."""

    # Most nodes keep most of these at their defaults, which then cost neither time nor memory.
    status: str | None = None
    waiting = 0
    dependents: "list[Node] | None" = None
    followers: "list[Node] | None" = None  # they wait until its items are known
    early: "list[Node] | None" = None  # with `wait = false`, they wait only until it starts
    admitted = False  # it counts as one of its group's active children
    spared = 0  # the highest level of stopping at which it still runs
    only: Sequence[str] = ()  # if not empty, the parts of it that are asked for
    group: "Group | None" = None
    blueprint: "Blueprint | None" = None  # shared by all the tasks of a stage

    item: Any = NO_ITEM
    twin: "Node | None" = None
    call: GeneratedCall | None = None
    generator: "Node | None" = None  # of a call: the stage or item that it comes from in the end
    filing = ""  # of a call that is not cached: what tells its checkpoint from those of the others
    depth = 0  # of generators

    value: Value = NONE
    worker: "WorkerKind | None" = None  # if its value is not plain data: one that can load it
    outputs = NO_PATHS  # relative to the stage's folder
    digests: tuple[str, ...] = ()
    nonce: str | None = None  # stands for the result of a task that has no value and no outputs
    metrics: Mapping[str, float] | None = None
    error: str | None = None
    cause: str | None = None  # the failure that it handles, or the one at the root of its being blocked
    tolerated = False
    attempts = 0
    unknown = False  # in a plan: its result is not there yet
    doubtful = False  # in a plan: it may turn out to be skipped
    remake: str | None = None  # why it runs again although it has finished
    again: "Node | None" = None  # what makes its lost value again: itself, or for a generator a copy
    original: "Node | None" = None  # of such a copy
    retried: "tuple[Node, ...]" = ()  # the tasks whose values it has seen made again
    looked_up = False
    ran_before = False  # it is cached because it ran earlier in this run, which is being resumed
    given = False  # its value comes from --set

    def __init__(self, name: str, scope: Scope, step: Step, parent: "Group") -> None:
        self.name = name
        self.scope = scope
        self.step = step
        self.parent = parent
        self.position = len(parent.children)
        parent.children.append(self)
        parent.unfinished += 1

    @property
    def label(self) -> str:
        return self.scope.label + self.step.stage.name

    @property
    def anew(self) -> str | None:
        """Why it runs even if it has a result that holds."""
        return (
            self.remake or self.parent.anew or (self.scope.anew.get(self.step.stage.name) if self.scope.anew else None)
        )

    @property
    def is_loose(self) -> bool:
        """Whether it has `wait = false`."""
        return not self.step.stage.settings.wait or bool(self.blueprint and self.blueprint.loose)

    @property
    def result(self) -> str:
        """What `needs` watches."""
        return self.nonce or hashed("\0".join((self.value.digest, *self.digests, *self.outputs)))

    @staticmethod
    def joint_result(nodes: "Sequence[Node]") -> str:
        return hashed(" ".join([node.result for node in nodes]))

    def source(self, stage: str) -> "Node | None":
        """What a stage's name means here: the twin in a stage that this one follows. None if it is not selected."""
        twin = self.twin
        while twin:
            if twin.step.stage.name == stage:
                return twin
            twin = twin.twin
        return self.scope.nodes.get(stage)

    def wait_for(self, other: "Node") -> None:
        self.waiting += 1
        if other.dependents is None:
            other.dependents = [self]
        else:
            other.dependents.append(self)


class Group:
    """The children of a node, or of the run."""

    def __init__(self, owner: Node | None, limit: int = 1 << 62) -> None:
        above = owner.parent if owner else None
        self.owner = owner
        self.limit = limit  # of children that are under way at once
        self.children: list[Node] = []
        self.backlog: deque[Node] = deque()
        self.active = self.unfinished = 0
        self.scope: Scope | None = None  # for a pipeline
        self.task: Any = None  # for a generator: its own task, and how that ended
        self.fetched: dict[int, int] = {}  # the state's version when a run of children had checkpoints looked up
        # What holds for everything inside.
        self.anew: str | None = owner.anew if owner else None  # why nothing is reused
        self.loose: bool = bool(above and above.loose)  # `wait = false`
        self.tolerant: bool = bool(above and above.tolerant)  # `allow_failure`
        self.spared: int = max(owner.spared, owner.parent.spared) if owner else 0
