"""A spec together with what surrounds it: config files, the state folder, parameters and the selection."""

import os
from collections.abc import Mapping
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from pipectl.code.functions import Finder
from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.engine.request import Request
from pipectl.graph.model import Graph
from pipectl.graph.nesting import MOST_TASKS, stage_count, too_many
from pipectl.graph.selection import Selection, required_params, select
from pipectl.graph.targets import resolve_target
from pipectl.graph.wiring import Wiring
from pipectl.spec.config import load_config
from pipectl.spec.load import load_spec
from pipectl.spec.model import Spec
from pipectl.spec.params import bind_params
from pipectl.store.checkpoints import how_made
from pipectl.store.database import open_for_reading, storable
from pipectl.store.sharing import mark_as_own, own_part
from pipectl.workspace.paths import Project


class Checked(NamedTuple):
    """A request that can be carried out."""

    params: dict[str, Any]
    graph: Graph
    selection: Selection
    forced: list[str]  # names of stages and tasks, and "path:" with an absolute output


class Setting:
    def __init__(self, spec: Spec, request: Request) -> None:
        self.finder = Finder(request.import_folders)
        self.spec = load_spec(spec.file, self.finder, request.modules) if request.modules else spec
        self.request = request
        self.environ = dict(os.environ)
        self.today = request.today or date.today()
        self.cwd = self.params_root = os.getcwd()
        # As a worker, which starts in this folder, reads it.
        listed = self.environ.get("PYTHONPATH")
        self.pythonpath = ":".join(map(os.path.abspath, listed.split(":"))) if listed else ""
        self.key = storable(os.path.basename(spec.file))
        try:
            self.config = load_config(self.spec, self.environ, request.config_file, request.profile)
        except ProblemError as error:
            raise ProblemError(*self.spec.problems, *error.problems) from None
        folder = request.state_dir or self.environ.get("PIPECTL_STATE_DIR") or self.config.state_dir
        self.state_dir = os.path.realpath(os.path.expanduser(folder)) if folder else os.path.join(spec.root, ".pipectl")
        if folder and not request.owns_state:
            self.state_dir = own_part(self.state_dir, spec.root)
        self.project = Project(spec.root, self.state_dir)
        self.wiring = Wiring(self.finder, self.config, self.environ, spec.root, self.state_dir, self.today, self._made)

    @cached_property
    def jobs(self) -> int:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.request.jobs or self.config.jobs or usable or 1

    @property
    def executor(self) -> str:
        return self.request.executor or self.config.executor or "local"

    def mark_state_as_own(self) -> None:
        mark_as_own(self.state_dir, self.spec.root)

    def bind(self) -> dict[str, Any]:
        given, environ = self.request.params, self.environ
        return bind_params(self.spec, given, self.config, environ, given_root=self.params_root, today=self.today)

    def wire(self, params: Mapping[str, Any]) -> Graph:
        return self.wiring.wire(self.spec, params)

    def problems(self) -> list[Problem]:
        """Errors and warnings. A parameter without a value is neither: it may be given to the run."""
        return self._examine()[1]

    def check(self) -> Checked:
        """Raises ProblemError with everything that keeps the request from being carried out."""
        checked, problems = self._examine()
        if checked:
            problems += required_params(checked.graph, checked.selection, checked.params)
        if not checked or not all(problem.warning for problem in problems):
            raise ProblemError(*problems)
        return checked

    def _examine(self) -> tuple[Checked | None, list[Problem]]:
        request, problems = self.request, self._unknown_executor()
        try:
            params = self.bind()
        except ProblemError as error:
            return None, [*self.wire({}).problems, *error.problems, *problems]
        graph = self.wire(params)
        problems += graph.problems
        if (count := stage_count(graph)) > MOST_TASKS:
            excess = too_many(count)
            problems.append(self.spec.place.problem(f"with the pipelines that it calls {excess.message}", excess.hint))
        try:
            selection = select(graph, [*request.targets, *request.printed], request.replaced, params, self.cwd)
            forced = [part or name for typed in request.force for name, part in resolve_target(graph, typed, self.cwd)]
        except ProblemError as error:
            return None, [*problems, *error.problems]
        return Checked(params, graph, selection, forced), problems

    def _unknown_executor(self) -> list[Problem]:
        known = ["local", *self.config.executors]
        if self.executor in known:
            return []
        hint = did_you_mean(self.executor, known) or f"add [executors.{self.executor}] to pipectl.toml"
        return [Problem(f"no executor is named `{self.executor}`", hint)]

    def _made(self, file: str) -> bool:
        database = open_for_reading(self.state_dir)
        try:
            return how_made(database, self.project.canonical("/", file)) is not None
        finally:
            database.close()
