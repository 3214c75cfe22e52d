"""Puts stages in order, settles doubtful file edges, and explains cycles. Nothing here recurses."""

from collections.abc import Collection, Mapping

from pipectl.core.problem import Problem
from pipectl.graph.draft import Draft
from pipectl.graph.files import GUESS, FileLinks
from pipectl.graph.model import Edge
from pipectl.graph.outline import expressions_of, link, stage_named
from pipectl.spec.model import Spec
from pipectl.spec.source import Place

_MOST_LINKS_SHOWN = 12


def arrange(spec: Spec, drafts: Mapping[str, Draft], links: FileLinks, problems: list[Problem]) -> list[str]:
    """Turn `links` into edges, and name the stages with sources first. Edges that cannot be kept are dropped."""
    last = {name: place for place, name in enumerate(dict.fromkeys(spec.finally_)) if name in drafts}
    sources = {name: [source for source in draft.edges if source in drafts] for name, draft in drafts.items()}
    doubtful: list[tuple[int, str, str]] = []
    for name, found in links.items():
        for source, file_link in found.items():
            if source in drafts[name].edges:
                continue
            if not file_link.doubt:
                sources[name].append(source)
            elif not _runs_later(source, name, last):
                sources[name].append(source)
                doubtful.append((file_link.doubt, name, source))
    if last:
        problems += _check_finally(spec, drafts, links, sources, last)

    order, closing, cycles = _depth_first(sources)
    if closing and doubtful:
        _settle(sources, doubtful, order, closing)
        order, closing, cycles = _depth_first(sources)
    problems += [_cycle_problem(spec, drafts, links, cycle) for cycle in cycles]
    for name, source in closing:
        sources[name].remove(source)

    for name, draft in drafts.items():
        if name in links or len(draft.edges) != len(sources[name]):
            _keep_edges(draft, sources[name], links)
    return [*(name for name in order if name not in last), *last] if last else order


def _keep_edges(draft: Draft, sources: list[str], links: FileLinks) -> None:
    found, named = links.get(draft.stage.name, {}), draft.edges
    draft.edges = {source: named[source] for source in sources if source in named}
    for source in sources:
        if source not in found:
            continue
        if found[source].doubt < GUESS:
            link(draft.edges, Edge(source, "success", False, False, True), decided=source in draft.outline.decided)
        elif source not in named:
            draft.edges[source] = Edge(source, "always", files=True, guess=True)


def _runs_later(source: str, name: str, last: Mapping[str, int]) -> bool:
    return last.get(source, -1) > last.get(name, -1)


def _depth_first(sources: Mapping[str, list[str]]) -> tuple[list[str], list[tuple[str, str]], list[list[str]]]:
    """The stages with sources first; each edge that closes a cycle; and some of those cycles, with no stage in two."""
    done: dict[str, None] = {}
    closing, cycles = [], []
    for start, direct in sources.items():
        if all(map(done.__contains__, direct)):
            done[start] = None
            continue
        path, depths, pending = [start], {start: 0}, [iter(direct)]
        shown = -1  # the path up to here is part of a cycle that has been noted
        while path:
            source = next(pending[-1], None)
            if source is None:
                pending.pop()
                done[path.pop()] = None
                shown = min(shown, len(path) - 1)
            elif source in done:
                continue
            elif source in depths:
                closing.append((path[-1], source))
                if depths[source] > shown:
                    cycles.append(path[depths[source] :])
                    shown = len(path) - 1
            else:
                depths[source] = len(path)
                path.append(source)
                pending.append(iter(sources[source]))
    return list(done), closing, cycles


def _settle(
    sources: dict[str, list[str]],
    doubtful: list[tuple[int, str, str]],
    order: list[str],
    closing: list[tuple[str, str]],
) -> None:
    """Keep the doubtful edges that close no cycle: the surest first, then those that follow the written order."""
    ends = {name for edge in closing for name in edge}
    places = [place for place, name in enumerate(order) if name in ends]
    tangled = set(order[places[0] : places[-1] + 1])  # every cycle lies between the ends of the closing edges
    written = {name: place for place, name in enumerate(sources)}
    open_edges = [edge for edge in doubtful if edge[1] in tangled and edge[2] in tangled]
    for _, name, source in open_edges:
        sources[name].remove(source)
    for _, name, source in sorted(open_edges, key=lambda edge: (edge[0], written[edge[2]] > written[edge[1]])):
        if not _depends_on(source, name, sources, tangled):
            sources[name].append(source)


def _depends_on(name: str, other: str, sources: Mapping[str, list[str]], among: Collection[str]) -> bool:
    seen, pending = {name}, [name]
    while pending and other not in seen:
        fresh = [source for source in sources[pending.pop()] if source in among and source not in seen]
        seen.update(fresh)
        pending += fresh
    return other in seen


def _check_finally(
    spec: Spec, drafts: Mapping[str, Draft], links: FileLinks, sources: dict[str, list[str]], last: Mapping[str, int]
) -> list[Problem]:
    problems = []
    for name, direct in sources.items():
        for source in [source for source in direct if _runs_later(source, name, last)]:
            direct.remove(source)
            place, reason = _explain(spec, drafts[name], source, links)
            when = "comes later in `finally`" if name in last else "is a `finally` stage and so runs last"
            hint = f"list `{name}` after `{source}` in `finally`, or remove the link"
            problems.append(place.problem(f"`{name}` cannot wait for `{source}`, which {when}: {reason}", hint))
    return problems


def _cycle_problem(spec: Spec, drafts: Mapping[str, Draft], links: FileLinks, cycle: list[str]) -> Problem:
    ring = [*cycle, cycle[0]]
    shown = min(len(cycle), _MOST_LINKS_SHOWN)
    explained = [_explain(spec, drafts[ring[at]], ring[at + 1], links) for at in range(shown)]
    if shown < len(cycle):
        ring[shown:-1] = [f"({len(cycle) - shown} more)"]
    reasons = "; ".join(reason for _, reason in explained)
    return explained[0][0].problem(f"a cycle of stages, {' -> '.join(ring)}: {reasons}", "remove one of these links")


def _explain(spec: Spec, draft: Draft, source: str, links: FileLinks) -> tuple[Place, str]:
    """Where the edge from `source` was written, and what it is in words."""
    stage, name = draft.stage, draft.stage.name
    for key, verb, names in (("needs", "needs", stage.needs), ("after", "comes after", stage.after)):
        if source in names:
            return stage.place.at(key, names.index(source)), f"`{name}` {verb} `{source}`"
    if stage.follows == source:
        return stage.place.at("follows"), f"`{name}` follows `{source}`"
    if source in draft.outline.decided:
        declared = next(edge for edge in spec.edges if (edge.source, edge.target) == (source, name))
        return declared.place, f"an [[edges]] entry leads from `{source}` to `{name}`"
    for keys, expression in expressions_of(stage):
        for ref in sorted(expression.refs):
            if ref[0] == "stages" and len(ref) > 1 and stage_named(spec, ref[1]) == source:
                return stage.place.at(*keys), f"`{name}` uses `{'.'.join(ref[:3])}`"
    for fill in draft.fills:
        if fill.kind == "stage" and fill.name == source:
            return stage.place.at("call"), f"`{name}` takes `{source}` as its argument `{fill.argument}`"
    _, read, write = links[name][source]
    wanted, made = read.shown(spec.root), write.shown(spec.root)
    writes = f", which `{source}` writes" if wanted == made else f", and `{source}` writes `{made}`"
    return stage.place.at(*read.keys), f"`{name}` reads `{wanted}`{writes}"
