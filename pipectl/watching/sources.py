"""The files that a pipeline depends on and does not write."""

import os
import re
import sqlite3
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from pipectl.core.events import Listener
from pipectl.core.patterns import UNKNOWN, covers, escape, lies_in, split_fixed
from pipectl.core.problem import ProblemError, TaskError
from pipectl.core.reasons import INPUT, SCRIPT
from pipectl.engine.context import Context
from pipectl.engine.request import Request
from pipectl.engine.setting import Setting
from pipectl.engine.tasks.scripts import command_files
from pipectl.graph.draft import Draft
from pipectl.graph.model import Graph
from pipectl.lang.script_names import SUFFIXES
from pipectl.spec.model import Spec
from pipectl.store.checkpoints import Checkpoints
from pipectl.store.database import Database, open_for_reading
from pipectl.workspace.paths import ancestors


class Source(NamedTuple):
    pattern: str  # absolute
    excluded: tuple[str, ...] = ()
    shared: bool = False  # tasks may write it too, so only a change between runs counts


class Sources:
    def __init__(self) -> None:
        self.state_dir: str | None = None
        self.root = "/"
        self._plain: dict[str, set[Source]] = {}
        self._wild: set[Source] = set()
        self._outputs: set[str] = set()
        self._updated: set[str] = set()  # by `in_place` stages

    def add(self, source: Source) -> None:
        fixed, rest = split_fixed(source.pattern)
        folder = fixed.rpartition("/")[0] if rest else fixed.rstrip("/")
        # A change behind a link is reported under the real name.
        for spelling in {folder, os.path.realpath(folder or "/").rstrip("/")}:
            if rest:
                self._wild.add(source._replace(pattern=escape(spelling + fixed[len(folder) :]) + rest))
            else:
                self._plain.setdefault(spelling, set()).add(source)

    def add_files(self, files: Iterable[str]) -> None:
        for file in files:
            self.add(Source(escape(file)))

    def add_modules(self, folder: str) -> None:
        """For a fault that a new module may mend."""
        self.add(Source(f"{escape(folder)}/**/*.py"))

    def add_output(self, pattern: str, in_place: bool) -> None:
        fixed, rest = split_fixed(pattern)
        if not rest:
            (self._updated if in_place else self._outputs).add(fixed.rstrip("/"))

    def include(self, other: "Sources") -> None:
        self.state_dir, self.root = self.state_dir or other.state_dir, other.root
        self._plain = other._plain | self._plain
        self._wild |= other._wild
        self._outputs |= other._outputs
        self._updated |= other._updated

    def is_updated_in_place(self, path: str) -> bool:
        return not self._updated.isdisjoint((path, *ancestors(path)))

    def holds(self, path: str, during_run: bool) -> bool:
        line = (path, *ancestors(path))
        if not self._outputs.isdisjoint(line) or (self.state_dir and lies_in(path, self.state_dir)):
            return False
        if during_run and not self._updated.isdisjoint(line):
            return False
        found = [source for place in line for source in self._plain.get(place, ())]
        found += [source for source in self._wild if covers(source.pattern, path)]
        return any(
            not (during_run and source.shared) and not any(covers(pattern, path) for pattern in source.excluded)
            for source in found
        )

    def folders(self) -> Iterator[tuple[str, bool]]:
        """Each folder in which a source can change, and whether it can also be deeper down. They need not exist."""
        for path in self._plain.keys() - self._outputs:
            yield os.path.dirname(path), False
            if os.path.isdir(path):
                yield path, True
        for source in self._wild:
            fixed, rest = split_fixed(source.pattern)
            deep = "/" in rest or "**" in rest or UNKNOWN in rest or "." not in rest  # a match may be a folder
            yield os.path.dirname(fixed), deep


def survey(spec: Spec, request: Request) -> tuple[Sources, bool]:
    """The sources as far as they can be told, and whether that is all of them."""
    sources = Sources()
    sources.root = spec.root
    sources.add_files(spec.files)
    config_folder = os.path.abspath(os.path.expanduser(os.environ.get("PIPECTL_CONFIG_DIR") or spec.root))
    sources.add_files([os.path.join(config_folder, "pipectl.toml")])
    try:
        setting = Setting(spec, request)
        sources.state_dir = setting.state_dir
        sources.add_files(setting.config.files)
        checked = setting.check()
    except ProblemError as error:
        # The way out may be an edit to a file that is named in a problem, or a new module, spec or config file.
        named = [os.path.abspath(problem.file) for problem in error.problems if problem.file]
        sources.add_files(named)
        for folder in {spec.root, config_folder, *map(os.path.dirname, named)}:
            sources.add(Source(f"{escape(folder)}/*.toml"))
            sources.add_modules(folder)
        return sources, False
    try:
        with closing(open_for_reading(setting.state_dir)) as database:
            context = Context(setting, checked, database, Listener())
            _add_graph(sources, checked.graph, checked.selection.steps, context)
            recorded = _recorded(setting, database, checked.selection.steps)
    except (sqlite3.Error, OSError):  # the run reports it
        sources.state_dir = None
        return sources, False
    sources.add_files(file for file in recorded if not sources.holds(file, True))
    return sources, True


def _recorded(setting: Setting, database: Database, stages: Container[str]) -> set[str]:
    """What tasks were seen to read: inputs and scripts that only a run can name."""
    paths = set()
    checkpoints = Checkpoints(database, setting.key)
    for (task,) in database.query("SELECT task FROM checkpoints WHERE spec = ?", (setting.key,)).fetchall():
        if task.partition("[")[0].partition("/")[0] in stages:
            parts = checkpoints.latest_recipe(task)
            paths.update([part.partition(" ")[2] for part in parts if part.startswith((INPUT, SCRIPT))])
    return set(map(setting.project.full, paths))


def _add_graph(sources: Sources, graph: Graph, stages: Iterable[str], context: Context) -> None:
    sources.add_files(graph.spec.files)
    for draft in map(graph.drafts.__getitem__, stages):
        for use in draft.writes:
            sources.add_output(use.pattern, draft.settings.in_place)
        for use in draft.reads:
            if not use.pattern.startswith(f"/{UNKNOWN}"):
                sources.add(Source(use.pattern, use.excluded))
        with suppress(TaskError, OSError):  # the task reports it
            _add_code(sources, draft, context)
        if draft.called:
            _add_graph(sources, draft.called, draft.called.steps, context)


def _add_code(sources: Sources, draft: Draft, context: Context) -> None:
    """As a run finds it, less what only an expression names."""
    stage, function = draft.stage, draft.function
    env = {name: str(template.raw) for name, template in stage.env.items() if not template.expressions}
    if function and function.file:
        target = stage.root, function.module, function.name, draft.settings.python
        sources.add_files(context.code.function(*target, pythonpath=env.get("PYTHONPATH")).files)
    if not stage.command:
        return
    folder = os.path.join(stage.root, draft.settings.cwd or "")
    # Any file that it names, and a script that is yet to be written.
    for word in set(re.findall(r"[\w./@+-]+", stage.command.without_values)):
        path = os.path.normpath(os.path.join(folder, word))
        if lies_in(path, sources.root) and (word.endswith(SUFFIXES) or os.path.isfile(path)):
            sources.add(Source(escape(path), shared=not (word.endswith(SUFFIXES) or os.access(path, os.X_OK))))
    sources.add_files(command_files(context, stage.command, folder, env, guess=True))
