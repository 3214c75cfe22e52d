"""What a stage says about other stages, parameters and paths, whatever values the parameters have."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pipectl.graph.model import Edge
from pipectl.lang.expression import Expression
from pipectl.lang.template import split
from pipectl.spec.model import Outcome, Spec, Stage, followed, params_in
from pipectl.spec.source import Keys

Pieces = Sequence[str | Expression | None]  # of one path; None for a part that cannot be evaluated alone

# The settings that shape the graph or are checked with it.
WIRED_SETTINGS = frozenset(
    ("call", "python", "pipeline", "pass_params", "priority", "resources", "executor", "store", "in_place", "when")
)
NO_NAMES: frozenset[str] = frozenset()


class Outline:
    __slots__ = ("decided", "edges", "handed", "inputs", "loop", "outputs", "params", "probes", "stage")

    def __init__(self, stage: Stage, spec: Spec) -> None:
        self.stage = stage
        self.edges: dict[str, Edge] = {}
        self.decided: tuple[str, ...] = ()  # the sources whose outcome an [[edges]] entry has fixed
        self.loop = stage if stage.foreach else None  # the stage whose `foreach` gives the items
        self.params = NO_NAMES
        self.handed: tuple[tuple[Keys, str], ...] = ()  # path parameters used outside `inputs` and `outputs`
        self.probes: tuple[tuple[Keys, str, Pieces], ...] = ()  # the arguments of glob() and read()
        self.inputs = list(_paths(stage.inputs.raw, ("inputs",))) if stage.inputs else ()
        self.outputs = list(_paths(stage.outputs.raw, ("outputs",))) if stage.outputs else ()
        for source in stage.after:
            self.edges[source] = Edge(source)
        for source in stage.needs:
            self.edges[source] = Edge(source, "success", True)
        for keys, expression in expressions_of(stage):
            self._note(keys, expression, spec)

    def _note(self, keys: Keys, expression: Expression, spec: Spec) -> None:
        for kind, pieces in expression.file_arguments:
            self.probes += ((keys, kind, pieces),)
        for ref in expression.refs:
            if len(ref) < 2:
                continue
            if ref[0] == "stages" and (source := stage_named(spec, ref[1])):
                on: Outcome = "always" if ref[2:3] in (("status",), ("error",)) else "success"
                link(self.edges, Edge(source, on, False, True))
            elif ref[0] == "params" and (param := spec.params.get(ref[1])):
                self.params |= {ref[1]}
                if param.holds_paths and keys[0] not in ("inputs", "outputs"):
                    self.handed += ((keys, ref[1]),)

    def deciding_params(self, spec: Spec) -> Iterable[str]:
        """The parameters whose values can change how this stage is wired."""
        stage = self.stage
        if stage.kind == "pipeline":
            return spec.params
        templates = [stage.inputs, stage.outputs, *map(stage.computed.get, WIRED_SETTINGS & stage.computed.keys())]
        if self.loop and (self.inputs or self.outputs or self.probes):
            templates.append(self.loop.foreach)
        expressions = [expression for template in templates if template for expression in template.expressions]
        expressions += [piece for _, _, pieces in self.probes for piece in pieces if isinstance(piece, Expression)]
        return params_in(expressions)


def outline(spec: Spec) -> dict[str, Outline]:
    outlines = {name: Outline(stage, spec) for name, stage in spec.stages.items()}
    for found in outlines.values():
        if found.stage.follows:
            _follow(found, spec)
    for declared in spec.edges:
        if target := outlines.get(declared.target):
            edge = target.edges.get(declared.source) or Edge(declared.source)
            # Two entries that ask for different outcomes are both met by waiting for any.
            differs = declared.source in target.decided and edge.on != declared.on
            target.edges[edge.source] = edge._replace(on="always" if differs else declared.on, result=True)
            target.decided += (edge.source,)
    return outlines


def link(edges: dict[str, Edge], new: Edge, *, decided: bool = False) -> None:
    """Merge `new` into the edge from the same source. Unless the outcome is `decided`, success outranks any."""
    old = edges.get(new.source)
    if old:
        on = old.on if decided or new.on == "always" else new.on
        flags = old.result or new.result, old.data or new.data, old.files or new.files, old.twin or new.twin
        new = Edge(new.source, on, *flags)
    edges[new.source] = new


def stage_named(spec: Spec, name: str) -> str | None:
    """The declared name of the stage that either spelling names."""
    return name if name in spec.stages else spec.aliases.get(name.replace("-", "_"))


def expressions_of(stage: Stage) -> Iterator[tuple[Keys, Expression]]:
    """Every expression in a stage, with the key that holds it."""
    if stage.command:
        for expression in stage.command.expressions:
            yield ("run",), expression
    for key, template in (
        ("inputs", stage.inputs),
        ("outputs", stage.outputs),
        ("foreach", stage.foreach),
        ("key", stage.key),
        ("description", stage.description),
        *stage.computed.items(),
    ):
        if template is not None:
            for expression in template.expressions:
                yield (key,), expression
    if stage.args or stage.params or stage.env:
        for table, templates in (("args", stage.args), ("params", stage.params), ("env", stage.env)):
            for key, template in templates.items():
                for expression in template.expressions:
                    yield (table, key), expression


def _follow(follower: Outline, spec: Spec) -> None:
    if chain := followed(follower.stage, spec.stages):
        link(follower.edges, Edge(chain[0]))
        head = spec.stages[chain[-1]]
        follower.loop = head if head.foreach else None


def _paths(raw: Any, keys: Keys) -> Iterator[tuple[Keys, Pieces]]:
    if isinstance(raw, str):
        yield keys, split(raw) if "${{" in raw else (raw,)
    elif isinstance(raw, list | dict):
        for key, entry in raw.items() if isinstance(raw, dict) else enumerate(raw):
            yield from _paths(entry, (*keys, key))
