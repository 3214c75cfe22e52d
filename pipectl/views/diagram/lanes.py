"""The graph in a terminal: a row for each stage, and a lane from each stage down to those that wait for it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pipectl.views.diagram.model import Diagram, Node
from pipectl.views.edges import Edges
from pipectl.views.terminal import BOLD, CYAN, DIM, GREEN, RED, YELLOW, Paint, one_line, shortened

_MOST_LANES = 14
_WIDEST = 32
_NAMED_SOURCES = 8
_MARKS = {"run": "●", "maybe": "◐", "cached": "○", "skip": "◌", None: "•"}
_STYLES = {"run": GREEN, "maybe": YELLOW, "cached": CYAN, "skip": DIM, None: ""}
# By the sides that a piece touches: 1 up, 2 down, 4 left, 8 right.
_PIECES = " ╵╷│╴╯╮┤╶╰╭├─┴┬┼"

Row = tuple[str, str, str]  # the line that joins a stage to its sources, and the lanes to its left and right


def terminal_lines(diagram: Diagram, paint: Paint, width: int | None) -> Iterator[str]:
    wires = diagram.wires()
    rows = _lay_out(wires)
    nodes = [diagram.nodes[name] for name in wires]
    lanes = max((len(left) + len(right) for _, left, right in rows or ()), default=0)
    name_width = max((len(node.name) for node in nodes if len(node.name) <= _WIDEST), default=0)
    outlook_width = max((len(node.outlook) for node in nodes if len(node.outlook) <= _WIDEST), default=0)
    for node, (joint, left, right) in zip(nodes, rows or [("", "", "")] * len(nodes), strict=True):
        if joint:
            yield paint(DIM, joint)
        style = _STYLES[node.action]
        cells = [(BOLD, one_line(node.name), name_width), (style, node.outlook, outlook_width)]
        cells += [(each, one_line(text), 0) for each, text in _notes(node, wires[node.name], drawn=bool(rows))]
        line = paint(DIM, left) + paint(style, _MARKS[node.action]) + paint(DIM, right)
        line += " " * (lanes - len(left) - len(right))
        room = (width or 1 << 30) - lanes - 1
        for position, (cell_style, text, least) in enumerate(cells):
            if (text or least) and (position < 2 or room > 12):
                text = text if position < 2 else shortened(text, room - 2)
                line += "  " + paint(cell_style, text) + " " * (least - len(text))
                room -= 2 + max(len(text), least)
        yield line.rstrip()


def _notes(node: Node, sources: Sequence[tuple[str, str]], drawn: bool) -> Iterator[tuple[str, str]]:
    leads = {"failure": (RED, "on failure of"), "always": (YELLOW, "on any outcome of"), "success": ("", "after")}
    for outcome, (style, lead) in leads.items():
        if (names := [name for name, on in sources if on == outcome]) and not (drawn and outcome == "success"):
            more = len(names) - _NAMED_SOURCES
            yield style, f"{lead} {', '.join(names[:_NAMED_SOURCES])}" + (f" and {more:,} more" if more > 0 else "")
    yield "", node.traits and f"[{node.traits}]"
    is_handler = any(on == "failure" for _, on in sources)  # which says why it is skipped
    if node.reasons and (node.action == "run" or (node.action == "skip" and not is_handler)):
        yield DIM, f"({shortened(node.reasons[0], 200)})"
    yield DIM, node.description


def _lay_out(wires: Edges) -> list[Row] | None:
    """None if it would take more lanes than an eye can follow."""
    awaited = Counter(source for sources in wires.values() for source, _ in sources)
    lanes: list[str | None] = [None] * _MOST_LANES
    rows: list[Row] = []
    for name, sources in wires.items():
        above = list(lanes)
        joined = {above.index(source) for source, _ in sources}
        for source, _ in sources:
            awaited[source] -= 1
            if not awaited[source]:
                lanes[above.index(source)] = None
        free = [at for at, holder in enumerate(lanes) if holder is None]
        if not free:
            return None
        own = next((at for at in free if at in joined), free[0])
        lanes[own] = name
        joint = _joint(above, lanes, joined, own) if rows else ""
        passing = "".join("│ " if holder else "  " for holder in lanes)
        rows.append((joint, passing[: 2 * own], passing[2 * own + 1 :].rstrip()))
        if not awaited[name]:
            lanes[own] = None
    return rows


def _joint(above: Sequence[str | None], below: Sequence[str | None], joined: set[int], own: int) -> str:
    first, last = min({own, *joined}), max({own, *joined})
    line = ""
    for at, (upper, lower) in enumerate(zip(above, below, strict=True)):
        if joined and (at in joined or at == own):
            line += _PIECES[(at in joined) + 2 * bool(lower) + 4 * (at > first) + 8 * (at < last)]
        else:  # a lane that only passes is drawn over the joint
            line += "│" if upper else "─" if first < at < last else " "
        line += "─" if first <= at < last else " "
    return line.rstrip()
