"""The edges between stages as views have them: by name, with called pipelines laid out flat."""

from collections.abc import Mapping, Sequence

Edges = dict[str, list[tuple[str, str]]]  # for each stage, its sources with the outcome that it awaits


def join_called(stored: Mapping[str, Sequence[tuple[str, str]]], others: Sequence[str]) -> Edges:
    """One flat graph, sources first: a called pipeline's stages come between the caller's sources and the caller."""
    edges: Edges = {name: list(stored.get(name, ())) for name in (*stored, *others)}
    inside: dict[str, list[str]] = {}
    for name in edges:
        if (holder := name.rpartition("/")[0]) in edges:
            inside.setdefault(holder, []).append(name)
    for holder in sorted(inside, key=len):
        used = {source for name in inside[holder] for source, _ in edges[name]}
        for name in inside[holder]:
            edges[name] = edges[name] or edges[holder]
        edges[holder] = [(name, "success") for name in inside[holder] if name not in used]

    ordered: Edges = {}
    met = set()
    waiting = list(reversed(edges))
    while waiting:
        if (name := waiting[-1]) in met:
            ordered.setdefault(waiting.pop(), [edge for edge in edges[name] if edge[0] in ordered])
        else:
            met.add(name)
            waiting += [source for source, _ in reversed(edges[name]) if source in edges and source not in met]
    return ordered


def critical_path(edges: Edges, spans: Mapping[str, tuple[float, float]]) -> list[str]:
    """Back from the stage that ended last, each time through the source that it had to wait for longest."""
    ends: dict[str, float] = {}
    for name, sources in edges.items():
        ends[name] = spans[name][1] if name in spans else max((ends[source] for source, _ in sources), default=0)
    path = []
    candidates = [name for name in reversed(edges) if name in spans]
    while candidates:
        path.append(max(candidates, key=ends.__getitem__))
        candidates = [source for source, _ in edges[path[-1]] if ends[source]]
    return path[::-1]
