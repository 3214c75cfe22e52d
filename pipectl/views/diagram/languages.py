"""The graph in Graphviz's and Mermaid's languages. A user's text is never syntax in either."""

import re
from collections.abc import Iterator
from html import escape

from pipectl.views.diagram.model import Diagram, Node
from pipectl.views.terminal import one_line, shortened

_COLOURS = {  # fill and border
    "run": ("#dcf5e3", "#17803d"),
    "maybe": ("#fdf1d6", "#a85f00"),
    "cached": ("#eef6f8", "#6aa5b5"),
    "skip": ("#f3f4f6", "#b5bcc7"),
    None: ("#ffffff", "#7d8798"),
}
_RED, _GREY, _TEXT = "#cf2230", "#5d6778", "#1c2330"
_DOT_EDGES = {
    "success": "",
    "failure": f' [label=" failure ", style=dashed, color="{_RED}", fontcolor="{_RED}"]',
    "always": ' [label=" always ", style=dotted]',
}
_MERMAID_EDGES = {"success": "-->", "failure": "-. failure .->", "always": "-. always .->"}


def dot_lines(diagram: Diagram) -> Iterator[str]:
    children = diagram.children()

    def inside(parent: str | None, indent: str) -> Iterator[str]:
        for node in children.get(parent, ()):
            if node.name in children:
                yield f"{indent}subgraph {_quoted(f'cluster {node.name}')} {{"
                yield f'{indent}  label=<{_dot_text(node.pipeline or "")}>; style="rounded,dashed"; color="#9aa3b2";'
                yield from inside(node.name, f"{indent}  ")
                yield f"{indent}  {_dot_node(node)}"
                yield f"{indent}}}"
            else:
                yield indent + _dot_node(node)

    yield "digraph pipeline {"
    font = 'fontname="Helvetica,Arial,sans-serif"'
    yield f'  graph [rankdir=LR, pad=0.2, nodesep=0.3, {font}, fontsize=10, fontcolor="{_GREY}", labeljust=l];'
    yield f'  node [shape=box, style="rounded,filled", margin="0.16,0.09", {font}, fontsize=12, fontcolor="{_TEXT}"];'
    yield f'  edge [color="#7d8798", arrowsize=0.7, {font}, fontsize=9, fontcolor="{_GREY}"];'
    yield from inside(None, "  ")
    for name, sources in diagram.wires().items():
        yield from (f"  {_quoted(source)} -> {_quoted(name)}{_DOT_EDGES[on]};" for source, on in sources)
    yield "}"


def mermaid_lines(diagram: Diagram) -> Iterator[str]:
    children = diagram.children()
    ids = {name: f"n{number}" for number, name in enumerate(diagram.nodes)}  # a name may be a keyword, such as `end`

    def inside(parent: str | None, indent: str) -> Iterator[str]:
        for node in children.get(parent, ()):
            label = "<br/>".join([f"<b>{_mermaid_text(node.short_name)}</b>", *map(_mermaid_text, _captions(node))])
            shape = f'[["{label}"]]' if node.loop else f'("{label}")'
            line = ids[node.name] + shape + (f":::{node.action}" if node.action else "")
            if node.name in children:
                yield f'{indent}subgraph in_{ids[node.name]} ["{_mermaid_text(node.pipeline or node.short_name)}"]'
                yield from inside(node.name, f"{indent}  ")
                yield f"{indent}  {line}"
                yield f"{indent}end"
            else:
                yield indent + line

    yield "flowchart LR"
    yield from inside(None, "  ")
    edges = [(source, name, on) for name, sources in diagram.wires().items() for source, on in sources]
    yield from (f"  {ids[source]} {_MERMAID_EDGES[on]} {ids[name]}" for source, name, on in edges)
    if failures := [str(number) for number, edge in enumerate(edges) if edge[2] == "failure"]:
        yield f"  linkStyle {','.join(failures)} stroke:{_RED}"
    for action in dict.fromkeys(node.action for node in diagram.nodes.values() if node.action):
        yield f"  classDef {action} fill:{_COLOURS[action][0]},stroke:{_COLOURS[action][1]},color:{_TEXT}"


def _captions(node: Node) -> list[str]:
    """The lines under a stage's name."""
    from textwrap import wrap

    return [*wrap(shortened(node.description, 120), 32), *filter(None, (node.traits, node.outlook))]


def _dot_node(node: Node) -> str:
    fill, border = _COLOURS[node.action]
    label = f"<b>{_dot_text(node.short_name)}</b>" + "".join(
        f'<br/><font point-size="9" color="{_GREY}">{_dot_text(caption)}</font>' for caption in _captions(node)
    )
    loop = ", peripheries=2" if node.loop else ""
    return f'{_quoted(node.name)} [label=<{label}>, fillcolor="{fill}", color="{border}"{loop}];'


def _quoted(name: str) -> str:
    return f'"{name}"'  # a stage's name has no quote or backslash


def _dot_text(text: str) -> str:
    return escape(one_line(text)).replace("\\", "\\\\")  # Graphviz expands \N and the like


def _mermaid_text(text: str) -> str:
    return re.sub(r"[^\w ,./-]|(?<![^\W_])_|_(?![^\W_])", lambda found: f"#{ord(found[0])};", one_line(text))
