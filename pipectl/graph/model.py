"""A spec wired for one set of parameters."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from pipectl.code.functions import Function
from pipectl.core.problem import Problem
from pipectl.spec.model import Outcome, Spec, Stage

if TYPE_CHECKING:
    from pipectl.graph.draft import Draft


class Edge(NamedTuple):
    """Everything that links a stage to one source, merged."""

    source: str
    on: Outcome = "success"
    result: bool = False  # `needs` or [[edges]]: a change of the source's result is a reason to rerun
    data: bool = False  # an expression or an argument takes something from the source
    files: bool = False  # it reads, or may read, an output of the source
    twin: bool = False  # the source is followed, directly or not, so each item waits only for its twin
    guess: bool = False  # an input could be any path: wait for the source if it runs, but do not ask for it


class Fill(NamedTuple):
    """An argument that `args` does not give, and what fills it."""

    argument: str
    kind: Literal["input", "output", "item", "inputs", "outputs", "stage", "param"]
    name: str  # of the input, output, stage (as declared) or parameter


class Step(NamedTuple):
    """A stage with its place in the graph."""

    stage: Stage
    edges: tuple[Edge, ...]
    function: Function | None  # None unless `call` is known before the run
    fills: tuple[Fill, ...]
    priority: int  # the highest of its own and of all that depend on it
    height: int  # stages on the longest path from here to the end, this one included
    reads: tuple[str, ...]  # absolute patterns for inputs, glob() and read(), as far as they are known
    writes: tuple[str, ...]  # the same for outputs, with a wildcard for whatever depends on the item
    params: frozenset[str] = frozenset()  # the parameters that it cannot do without
    called: "Graph | None" = None  # the pipeline that it calls, wired as far as that can be before the run


class Graph(NamedTuple):
    spec: Spec
    steps: Mapping[str, Step]  # sources before their dependents, `finally` stages last, else as written
    problems: tuple[Problem, ...]  # the spec's own, and those found here
    drafts: Mapping[str, "Draft"] = {}  # the working notes behind `steps`, for wiring a caller
