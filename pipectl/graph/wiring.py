"""A spec and its parameters' values to a Graph."""

import os
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import Any

from pipectl.code.functions import Finder, InvalidPython
from pipectl.core.patterns import escape
from pipectl.core.problem import Problem, TaskError
from pipectl.graph.arguments import check_unstored
from pipectl.graph.demands import check_demands, check_items
from pipectl.graph.draft import Draft, Use
from pipectl.graph.files import OutputIndex, file_links
from pipectl.graph.functions import bind_arguments, find_function
from pipectl.graph.links import Links
from pipectl.graph.model import Graph, Step
from pipectl.graph.nesting import MOST_TASKS
from pipectl.graph.order import arrange
from pipectl.graph.outline import NO_NAMES, outline
from pipectl.graph.ownership import check_ownership
from pipectl.graph.paths import trace_paths
from pipectl.spec.config import Config
from pipectl.spec.load import load_spec
from pipectl.spec.model import Spec, followed
from pipectl.spec.params import secret_texts
from pipectl.spec.source import masked, with_shown_path

_MAX_CALL_DEPTH = 50
_MAX_INNER_CALLS = 10_000


class _Layout:
    """What holds for a spec whatever its parameters are, and the graphs made from it so far."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec  # held so that its id stays its own
        self.real_file = os.path.realpath(spec.file)
        self.outlines = outline(spec)
        self.path_params = {name for name, param in spec.params.items() if param.holds_paths}
        self.deciding = set(self.path_params)
        for found in self.outlines.values() if spec.params else ():
            self.deciding.update(found.deciding_params(spec))
        self.graphs: dict[object, Graph] = {}


class Wiring:
    """Wires the specs of one run, and remembers them.

    `made` tells whether pipectl made a file. A module that it made may be an output; one that a person wrote may not.
    """

    def __init__(
        self,
        finder: Finder,
        config: Config,
        environ: Mapping[str, str],
        project: str,
        state_dir: str,
        today: date,
        made: Callable[[str], bool] = lambda file: False,
    ) -> None:
        self.config = config
        self.environ = environ
        self.today = today
        self._finder = finder
        self._project = project
        self._state_dir = os.path.abspath(state_dir)
        self._made = made
        self._links = Links()
        self._specs: dict[str, Spec] = {}
        self._layouts: dict[int, _Layout] = {}
        self._open: list[_Layout] = []  # the specs being wired, each called by the one before
        self._inner_calls = 0  # wired below the called pipelines of the outermost spec

    def load(self, path: str) -> Spec:
        """The spec at the absolute `path`. Raises ProblemError if it cannot be read."""
        if path not in self._specs:
            self._specs[path] = load_spec(path, self._finder)
        return self._specs[path]

    def wire(self, spec: Spec, params: Mapping[str, Any], later: frozenset[str] = NO_NAMES) -> Graph:
        """`later` names parameters that will have a value, though they have none yet."""
        layout = self._layout(spec)
        # By repr, since 1, 1.0 and True are equal and yet make different paths.
        key = tuple(params), later, repr([params.get(name) for name in layout.deciding])
        if key not in layout.graphs:
            self._inner_calls = self._inner_calls + (len(self._open) > 1) if self._open else 0
            self._open.append(layout)
            try:
                layout.graphs[key] = self._wire(layout, params, later)
            finally:
                self._open.pop()
        return layout.graphs[key]

    def chain_to(self, spec: Spec) -> list[str]:
        """If calling `spec` now would close a cycle, the files along it."""
        files = [layout.real_file for layout in (*self._open, self._layout(spec))]
        return files[files.index(files[-1]) :] if files[-1] in files[:-1] else []

    def passed_limit(self) -> str | None:
        """The limit that one more call would pass, if any."""
        if len(self._open) > _MAX_CALL_DEPTH:
            return f"pipelines call each other more than {_MAX_CALL_DEPTH} deep"
        if len(self._open) > 1 and self._inner_calls >= _MAX_INNER_CALLS:
            return f"called pipelines call others in more than {_MAX_INNER_CALLS:,} different ways"
        return None

    def _layout(self, spec: Spec) -> _Layout:
        if id(spec) not in self._layouts:
            self._layouts[id(spec)] = _Layout(spec)
        return self._layouts[id(spec)]

    def _wire(self, layout: _Layout, params: Mapping[str, Any], later: frozenset[str]) -> Graph:
        spec, names = layout.spec, {"params": params, "env": self.environ}
        problems = list(spec.problems)
        drafts = {name: Draft(found, names) for name, found in layout.outlines.items()}
        for draft in drafts.values():
            if draft.outline.inputs or draft.outline.outputs or draft.outline.probes or draft.outline.loop:
                trace_paths(draft, names, spec)
            if draft.stage.foreach and (draft.count is None or draft.count > MOST_TASKS):
                problems += check_items(draft, names)
            if draft.settings.resources or draft.settings.executor:
                problems += check_demands(draft, spec, self.config)
        index = OutputIndex(drafts.values())

        if callers := [draft for draft in drafts.values() if draft.stage.kind == "pipeline" and not draft.stage.broken]:
            from pipectl.graph.calls import wire_call

            for draft in callers:
                problems += wire_call(self, draft, spec, names, later, index)
            index = OutputIndex(drafts.values())

        valued = later.union(params)
        for draft in drafts.values():
            if draft.stage.kind == "call" and not draft.stage.broken:
                problems += self._bind(draft, spec, valued, index)
            if layout.path_params:
                _read_path_params(draft, layout.path_params, params)
        if index:
            index = self._links.add_other_names(drafts.values(), index)
            for draft in (draft for draft in drafts.values() if draft.guesses):
                from pipectl.graph.sheets import read_ahead

                read_ahead(draft, names, index, self._links, is_outermost=len(self._open) == 1)

        order = arrange(spec, drafts, file_links(drafts, index) if index else {}, problems)
        drafts = {name: drafts[name] for name in order}
        problems += check_unstored(spec, drafts)
        if index:
            problems += check_ownership(drafts, index, self._protected(spec, drafts), self._state_dir, spec.root)
        secrets = secret_texts(spec, params) if problems else []  # a path may be made from one
        shown = dict.fromkeys(masked(problem, secrets) for problem in problems)
        return Graph(spec, _steps(spec, drafts), tuple(shown), drafts)

    def _bind(self, draft: Draft, spec: Spec, valued: frozenset[str], index: OutputIndex) -> list[Problem]:
        try:
            function = find_function(draft, self._finder, index, self._made)
        except InvalidPython as error:
            return [with_shown_path(error.problem)]
        except TaskError as error:
            return [draft.problem(("call",), error.message, error.hint)]
        return bind_arguments(draft, function, spec, valued) if function else []

    def _protected(self, spec: Spec, drafts: Mapping[str, Draft]) -> Iterator[tuple[str, str]]:
        yield self._project, "the project folder"
        yield from ((file, "the spec") for file in spec.files)
        yield from ((file, "a config file") for file in self.config.files)
        modules = {draft.function.file for draft in drafts.values() if draft.function}
        for file in sorted(filter(None, modules)):
            yield file, f"project code ({file.rpartition('/')[2]})"


def _read_path_params(draft: Draft, path_params: set[str], params: Mapping[str, Any]) -> None:
    filled = [(("call",), fill.name) for fill in draft.fills if fill.kind == "param" and fill.name in path_params]
    for keys, name in (*draft.outline.handed, *filled):
        value = params.get(name, [])
        draft.reads += [Use(escape(path), keys, "param") for path in (value if isinstance(value, list) else [value])]


def _steps(spec: Spec, drafts: Mapping[str, Draft]) -> dict[str, Step]:
    priorities = {name: draft.settings.priority for name, draft in drafts.items()}
    heights = dict.fromkeys(drafts, 1)
    for name in reversed(priorities):
        priority, height = priorities[name], heights[name] + 1
        for source in drafts[name].edges:
            if priorities[source] < priority:
                priorities[source] = priority
            if heights[source] < height:
                heights[source] = height
    steps = {}
    for name, draft in drafts.items():
        if draft.stage.follows:
            for source in draft.edges.keys() & followed(draft.stage, spec.stages):
                draft.edges[source] = draft.edges[source]._replace(twin=True)
        reads = tuple([use.pattern for use in draft.reads if use.role not in ("guess", "unset")]) if draft.reads else ()
        steps[name] = Step(
            draft.stage,
            tuple(draft.edges.values()),
            draft.function,
            draft.fills,
            priorities[name],
            heights[name],
            reads,
            draft.shapes,
            draft.params,
            draft.called,
        )
    return steps
