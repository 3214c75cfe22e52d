"""The result of a loop or a called pipeline, made from those of its children."""

from collections import Counter
from collections.abc import Sequence

from pipectl.core.data import PathList, move_paths
from pipectl.core.events import BLOCKED, CACHED, CANCELLED, FAILED, RAN, SUCCEEDED
from pipectl.engine.context import Context
from pipectl.engine.node import NO_PATHS, Node, Scope
from pipectl.engine.tasks.holes import whole_value
from pipectl.engine.tasks.names import Names
from pipectl.engine.values import NONE, Literal, Stored, Value, hashed, shorten, spell


def status_of(node: Node, children: Sequence[Node], is_loop: bool) -> str:
    """Also gives the node its error. A pipeline does not fail for what it allows to."""
    statuses = {child.status for child in children}
    if FAILED in statuses or BLOCKED in statuses:
        bad = [child for child in children if child.status == FAILED and (is_loop or not child.tolerated)]
        blocked = [child for child in children if child.status == BLOCKED]
        if bad or blocked:
            first, others = (bad or blocked)[0], len(bad or blocked) - 1
            node.cause = first.cause if first.group or not bad else f"{first.name} failed"
            cause = f"{first.name} failed: {first.error}" if bad else f"{first.name} was blocked: {first.cause}"
            node.error = (first.error if bad and first.group else cause) or cause
            node.error += f" (and {others:,} more)" if others else ""
            node.tolerated = is_loop and not blocked and all(child.tolerated for child in bad)
            return FAILED
    if CANCELLED in statuses:
        return CANCELLED
    return CACHED if CACHED in statuses and RAN not in statuses else RAN


def gather(context: Context, node: Node, done: Sequence[Node]) -> None:
    """Outputs, metrics and the stand-in result, from the children that succeeded."""
    root = node.step.stage.root
    paths = PathList()
    digests: list[str] = []
    named: dict[str, list[str]] = {}
    has_nonce = False
    for child in done:
        if child.outputs:
            outputs, inner_root = child.outputs, child.step.stage.root
            if inner_root != root:
                outputs = move_paths(outputs, inner_root, root, context.project.root)
            paths += outputs
            digests += child.digests
            for name, entry in outputs.named.items():
                named.setdefault(name, []).extend(entry if isinstance(entry, list) else [entry])
        if child.nonce:
            has_nonce = True
    declared = node.step.stage.outputs
    paths.named = named or ({name: [] for name in declared.raw} if declared and isinstance(declared.raw, dict) else {})
    node.outputs, node.digests, node.metrics = paths, tuple(digests), summed_metrics(done)
    if context.earlier:
        node.ran_before = any(child.ran_before for child in done)
    if has_nonce or (node.group and node.group.scope):
        final = node.group.scope.spec.finally_ if node.group and node.group.scope else None
        counted = done if final is None else [c for c in done if not (c.step.stage.name in final or c.is_loose)]
        node.nonce = Node.joint_result(counted)
    if context.previewing and any(child.unknown for child in done):
        node.unknown, node.nonce = True, None
        if any(child.doubtful or (child.unknown and child.outputs is NO_PATHS and child.step.writes) for child in done):
            node.outputs = NO_PATHS


def generator_value(node: Node) -> Value:
    assert node.group
    saved, _, _, (_, result), _, _ = node.group.task.body[0]
    if result is not None:
        return node.group.children[result].value  # type: ignore[no-any-return]
    return Stored(saved, node) if saved else NONE


def summed_metrics(nodes: Sequence[Node]) -> dict[str, float] | None:
    sums: Counter[str] = Counter()
    for node in nodes:
        if node.metrics:
            sums.update(node.metrics)
    return dict(sums) or None


def succeeded(children: Sequence[Node]) -> list[Node]:
    return [child for child in children if child.status in SUCCEEDED or child.unknown]


def value_of(context: Context, scope: Scope) -> Value:
    """The pipeline's `value`. Raises TaskError and Pending."""
    template = scope.spec.value
    if template is None or not scope.whole:
        return NONE
    names = Names(context, scope, None).complete()
    if stage := whole_value(template.only, scope.spec):
        return names.handle(stage)
    data = template.render(names)
    if scope.caller and scope.caller.step.stage.root != scope.spec.root:
        data = move_paths(data, scope.spec.root, scope.caller.step.stage.root, context.project.root)
    value = literal(context, data, [value for value in names.taken if value.classes])
    value.files = names.seen
    return value


def literal(context: Context, data: object, taken: list[Value]) -> Literal:
    text = spell(data)
    if context.secrets.found_in(text):
        return Literal(data, taken, hashed(context.secrets.mask(text)), context.salted(text))
    return Literal(data, taken, shorten(text))
