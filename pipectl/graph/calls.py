"""Wires a `pipeline` stage as what the stages inside it read, write and need."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pipectl.core.patterns import escape
from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.graph.draft import Draft, Role, Use
from pipectl.graph.files import OutputIndex
from pipectl.graph.known import LATER, Names, value_of
from pipectl.graph.model import Graph
from pipectl.graph.selection import missing_params, select
from pipectl.spec.model import WHOLE, Spec, params_in
from pipectl.spec.params import bind_params
from pipectl.spec.source import shown_path

if TYPE_CHECKING:
    from pipectl.graph.wiring import Wiring

_KEY = ("pipeline",)
_ADOPTED: dict[Role, Role] = {"declared": "inner", "unset": "guess"}  # the run may give the missing parameter


def wire_call(
    wiring: "Wiring", draft: Draft, caller: Spec, names: Names, later: frozenset[str], index: OutputIndex
) -> list[Problem]:
    """`later` names the caller's parameters that get their values only in the run."""
    if draft.settings.pipeline is None:
        return []
    path = os.path.normpath(os.path.join(draft.stage.root, draft.settings.pipeline))
    if index.holding(path) and path not in caller.files:  # another stage makes it, so it cannot be judged yet
        draft.reads.append(Use(escape(path), _KEY, "code"))
        return []
    problems: list[Problem] = []
    try:
        spec = wiring.load(path)
        if chain := wiring.chain_to(spec):
            message = f"a pipeline calls itself, which is a cycle: {' -> '.join(map(shown_path, chain))}"
            return [draft.problem(_KEY, message, "move the stages that they share to a spec of their own")]
        if limit := wiring.passed_limit():
            return [draft.problem(_KEY, limit, "call one spec from a `foreach` loop")]
        problems += _stray_params(draft, spec)
        params, inner_later = _bind(wiring, draft, spec, names, later)
        draft.called = graph = wiring.wire(spec, params, inner_later)
        problems += graph.problems
        selection = select(graph, (), (), params, spec.root)
    except ProblemError as error:
        return problems + [found if found.file else draft.problem(_KEY, *found[:2]) for found in error.problems]

    _adopt_paths(draft, graph, selection.steps)
    for name in missing_params(graph, selection, inner_later.union(params)):
        if name in caller.params and draft.settings.pass_params:
            draft.params |= {name}
        else:
            message = f"pipeline `{spec.name}` needs the parameter `{spec.params[name].name}`, and nothing gives it"
            hint = f"add `params = {{ {name} = ... }}` to this stage, or give the parameter a default"
            problems.append(draft.problem(_KEY, message, hint))
    return problems


def _stray_params(draft: Draft, spec: Spec) -> Iterator[Problem]:
    for name in draft.stage.params:
        if name.replace("-", "_") not in spec.params and name != WHOLE:
            hint = did_you_mean(name, spec.params) or f"declare it under [params] in {shown_path(spec.file)}"
            place = draft.stage.place.at("params", name)
            yield place.problem(f"pipeline `{spec.name}` has no parameter `{name}`", hint, on_key=True)


def _bind(
    wiring: "Wiring", draft: Draft, spec: Spec, names: Names, caller_later: frozenset[str]
) -> tuple[dict[str, Any], frozenset[str]]:
    """The called pipeline's parameters: the values that are known, and the names of those that come later."""
    passed = names["params"]
    written = {name.replace("-", "_"): value_of(template, names) for name, template in draft.stage.params.items()}
    if WHOLE in written:
        whole = written.pop(WHOLE)
        known = isinstance(whole, dict)
        written = (
            {str(name).replace("-", "_"): whole[name] for name in whole} if known else dict.fromkeys(spec.params, LATER)
        )
    given = {name: value for name, value in written.items() if name in spec.params and value is not LATER}
    later = {name for name, value in written.items() if value is LATER}
    if "pass_params" in draft.later:
        later |= caller_later.union(passed) - given.keys()
    elif draft.settings.pass_params:
        later |= caller_later - given.keys()
    if "pass_params" in draft.later or not draft.settings.pass_params:
        passed = {}
    for name, param in spec.default_order or spec.params.items():
        if param.default and name not in given and name not in passed and later & params_in(param.default.expressions):
            later.add(name)
    params = bind_params(
        spec, given, wiring.config, wiring.environ, given_root=draft.stage.root, today=wiring.today, passed=passed
    )
    return {name: value for name, value in params.items() if name not in later}, frozenset(later & spec.params.keys())


def _adopt_paths(draft: Draft, graph: Graph, selected: Mapping[str, object]) -> None:
    inside = [graph.drafts[name] for name in selected]
    shapes = dict.fromkeys(shape for inner in inside for shape in inner.shapes)
    draft.shapes += tuple(shapes)
    certain = "when" not in draft.later
    # Each only once, or their number would multiply with every level of calls.
    writes = [
        (use.pattern, use.role == "former", certain and use.certain and not inner.conditional)
        for inner in inside
        for use in inner.writes
    ]
    for pattern, is_former, sure in dict.fromkeys(writes):
        draft.writes.append(Use(pattern, _KEY, "former" if is_former else "inner", certain=sure))
    reads = [(use.pattern, use.role, use.excluded) for inner in inside for use in inner.reads]
    for pattern, role, excluded in dict.fromkeys(reads):
        if pattern not in shapes:  # what it makes for itself, it does not need from outside
            use = Use(pattern, _KEY, _ADOPTED.get(role, role))
            use.excluded = excluded
            draft.reads.append(use)
