"""What the outcomes of a node's sources mean for it."""

from pipectl.core.events import BLOCKED, CANCELLED, FAILED, SKIPPED, SUCCEEDED
from pipectl.engine.context import Context
from pipectl.engine.node import FAILING_FAST, NO_ITEM, SIGNALLED, Node
from pipectl.engine.tasks.names import Names
from pipectl.graph.model import Edge
from pipectl.spec.model import Settings
from pipectl.spec.settings import resolve_settings

Verdict = tuple[str, str]  # a status, and the reason for it

_PRECEDENCE = {BLOCKED: 0, CANCELLED: 1, SKIPPED: 2}


def is_loose(edge: Edge) -> bool:
    """Whether a source with `wait = false` lets the dependent start early."""
    return edge.on == "success" and not (edge.data or edge.files or edge.twin)


def setting_of(context: Context, node: Node, *keys: str) -> Settings:
    """The stage's settings, with only `keys` worked out. Raises TaskError and Pending."""
    stage = node.step.stage
    if stage.computed.keys().isdisjoint(keys):
        return stage.settings
    return resolve_settings(stage, Names(context, node.scope, node).complete(), keys)


def gate(context: Context, node: Node) -> Verdict | None:
    """None if the node may go ahead."""
    is_final = node.spared == SIGNALLED
    verdicts: list[Verdict] = []
    awaited: list[str] = []  # sources whose failure it handles
    handles = False
    for edge in node.step.edges:
        source = node.source(edge.source)
        if edge.twin and node.item is NO_ITEM and source and source.group:
            handles |= edge.on == "failure"  # each item will ask its own twin
            continue
        if edge.twin and node.item is NO_ITEM and edge.source != node.step.stage.follows:
            continue
        status = source.status if source else SKIPPED
        if source and source.doubtful:
            node.doubtful = True
        if edge.on != "success":
            if edge.on == "failure":
                awaited.append(source.name if source else edge.source)
            if status == FAILED:
                handles |= edge.on == "failure"
                node.spared = max(node.spared, FAILING_FAST)
                node.cause = _told(source) if source and edge.on == "failure" else node.cause
        elif not (source and status) or status in SUCCEEDED or edge.guess or (is_final and not edge.twin):
            continue
        elif verdict := _after(context, node, source, edge):
            verdicts.append(verdict)
    if awaited and not handles:
        verdicts.append((SKIPPED, f"{' and '.join(sorted(awaited)[:3])} did not fail"))
    return min(verdicts, key=lambda verdict: _PRECEDENCE[verdict[0]]) if verdicts else None


def gate_call(node: Node) -> Verdict | None:
    assert node.call
    for position in (*node.call.taken, *node.call.after):
        source = node.parent.children[position]
        if source.status not in SUCCEEDED and not source.unknown:
            return (CANCELLED if source.status == CANCELLED else BLOCKED), _told(source)
    return None


def _after(context: Context, node: Node, source: Node, edge: Edge) -> Verdict | None:
    began = source.attempts or source.group
    if source.unknown or (began and source.is_loose and is_loose(edge)):
        return None
    needs_items = edge.twin and node.item is NO_ITEM
    if source.status == SKIPPED:
        excused = not needs_items and setting_of(context, node, "allow_skipped").allow_skipped
        return None if excused else (SKIPPED, _told(source))
    if source.status == CANCELLED:
        return CANCELLED, _told(source)
    if source.status == FAILED and source.tolerated:
        return (SKIPPED, _told(source)) if needs_items else None
    return BLOCKED, _told(source)


def _told(source: Node) -> str:
    if source.cause and (source.status == BLOCKED or source.group):
        return source.cause
    return f"{source.name} {'failed' if source.status == FAILED else f'was {source.status}'}"
