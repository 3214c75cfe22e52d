"""Gathers the definitions of a spec, of the specs that it includes and of its modules. The later one wins."""

import os
from collections.abc import Sequence
from typing import Any

from pipectl.code.functions import Finder, InvalidPython
from pipectl.core.problem import ProblemError, TaskError
from pipectl.spec.checker import BROKEN, Checker, sound
from pipectl.spec.document import read_document, unreadable
from pipectl.spec.keys import ACTIONS, PIPELINE, SPEC
from pipectl.spec.source import Place, shown_path, with_shown_path
from pipectl.spec.stages import StageReader, overlay

MAX_INCLUDE_DEPTH = 50


class Scope:
    """What one file gives to its stages: a folder, and its [defaults] over those of the files that include it."""

    def __init__(self, top: Place, written: dict[str, Any], outer: "Scope | None", reader: StageReader) -> None:
        self.root: str = os.path.dirname(top.file)
        self.written: dict[str, Any] = written
        self.places: tuple[Place, ...] = (top.at("defaults"),) if written else ()
        if outer:
            self.written = overlay(_moved(outer.written, outer.root, self.root), written)
            self.places += outer.places
        self.defaults = reader.defaults(self.written, Place(top.source, ("defaults",), self.places))


# A stage's table, its place, its scope, and where it came from if that is not just the file of its place.
Definition = tuple[Any, Place, Scope, str | None]


class Composition:
    def __init__(self, checker: Checker, reader: StageReader, finder: Finder) -> None:
        self._checker = checker
        self._reader = reader
        self._finder = finder
        self._chain: list[str] = []  # the files being read, outermost first
        self._seen: set[str] = set()
        self.files: list[str] = []
        self.params: dict[str, tuple[Any, Place]] = {}
        self.stages: dict[str, Definition] = {}
        self.edges: list[tuple[Any, Place]] = []
        self.finally_: dict[str, Place] = {}
        self.resources: dict[str, float] = {}
        self.replaced: list[str] = []
        self.complete = True  # if not, a name that seems unknown may be in what could not be read

    def add(
        self, content: dict[str, Any], top: Place, outer: Scope | None = None, with_modules: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Merge one file in, and return its checked tables."""
        self.files.append(top.file)
        self._chain.append(os.path.realpath(top.file))
        self._seen.add(self._chain[-1])
        tables = self._checker.table(content, SPEC, top, "a spec")
        header = self._checker.table(sound(tables).get("pipeline", {}), PIPELINE, top.at("pipeline"), "[pipeline]")
        providers = [*map(tables.get, ("pipeline", "params", "stages")), *map(header.get, ("include", "modules"))]
        self.complete &= BROKEN not in providers
        tables, header = sound(tables), sound(header)
        scope = Scope(top, tables.get("defaults", {}), outer, self._reader)
        for index, path in enumerate(header.get("include", ())):
            self._include(path, top.at("pipeline", "include", index), scope)
        for module in with_modules:
            self._add_module(module, top, scope)
        for index, module in enumerate(header.get("modules", ())):
            self._add_module(module, top.at("pipeline", "modules", index), scope)
        for name, written in tables.get("params", {}).items():
            self._add_param(name, written, top.at("params", name))
        for name, written in tables.get("stages", {}).items():
            self._add_stage(name, (written, Place(top.source, ("stages", name), scope.places), scope, None))
        self.edges += [(edge, top.at("edges", index)) for index, edge in enumerate(tables.get("edges", ()))]
        for index, name in enumerate(header.get("finally", ())):
            self.finally_.pop(name, None)
            self.finally_[name] = top.at("pipeline", "finally", index)
        self.resources |= tables.get("resources", {})
        self._chain.pop()
        return tables | {"pipeline": header}

    def _include(self, path: str, place: Place, scope: Scope) -> None:
        if "${{" in path or "\0" in path:
            self._checker.report(place, "`include` takes plain paths", "to choose a spec, use a `pipeline` stage")
            self.complete = False
            return
        file = os.path.normpath(os.path.join(scope.root, path))
        real = os.path.realpath(file)
        if real in self._chain:
            cycle = " -> ".join(map(shown_path, [*self._chain[self._chain.index(real) :], real]))
            self._checker.report(place, f"a spec includes itself: {cycle}", "remove one of these includes")
        elif len(self._chain) > MAX_INCLUDE_DEPTH:
            self._checker.report(place, f"includes are nested more than {MAX_INCLUDE_DEPTH} deep", "flatten them")
            self.complete = False
        elif real not in self._seen:
            try:
                content, top = read_document(file)
            except OSError as error:
                self._checker.report(place, *unreadable(file, error, "spec")[:2])
                self.complete = False
            except ProblemError as error:
                self._checker.problems += error.problems
                self.complete = False
            else:
                self.add(content, top, scope)

    def _add_module(self, module: str, place: Place, scope: Scope) -> None:
        try:
            functions = self._finder.public_functions(scope.root, module)
        except TaskError as error:
            problem = place.problem(error.message, error.hint)
            if isinstance(error, InvalidPython):
                problem = with_shown_path(error.problem)
            elif not place.keys:
                problem = problem._replace(message=f"--with-module: {error.message}", file=None, line=None, column=None)
            self._checker.problems.append(problem)
            self.complete = False
            return
        place = Place(place.source, place.keys, scope.places)
        for function in functions:
            written = {"call": f"{function.module}:{function.name}"}
            if function.doc:
                written["description"] = function.doc.strip().partition("\n")[0].replace("${{", "${{ '${{' }}")
            self._add_stage(function.name, (written, place, scope, f"module `{function.module}`"))

    def _add_param(self, name: str, written: object, place: Place) -> None:
        if name in self.params:
            self._note(f"parameter `{name}`", shown_path(place.file), shown_path(self.params[name][1].file))
        self.params[name] = written, place

    def _add_stage(self, name: str, new: Definition) -> None:
        if name in self.stages:
            written, place, scope, _ = new
            old_written, old_place, old_scope, _ = old = self.stages[name]
            if isinstance(written, dict) and isinstance(old_written, dict) and written.keys().isdisjoint(ACTIONS):
                older = Place(old_place.source, old_place.keys), *old_place.inherits
                configured = overlay(old_written, _moved(written, scope.root, old_scope.root))
                new = configured, Place(place.source, place.keys, older), old_scope, _origin(old)
            elif new[0] != old_written or scope.root != old_scope.root:
                self._note(f"stage `{name}`", _origin(new), _origin(old))
        self.stages[name] = new

    def _note(self, subject: str, new: str, old: str) -> None:
        self.replaced.append(f"{subject} from {new} replaces the one from {old}")


def _origin(definition: Definition) -> str:
    _, place, _, origin = definition
    return origin or shown_path(place.file)


def _moved(table: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """Stage keys that were written in the folder `old`, for a stage whose folder is `new`."""
    if old == new:
        return table
    way_back = os.path.relpath(old, new)

    def move(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: move(entry) for name, entry in value.items()}
        if isinstance(value, list):
            return [move(entry) for entry in value]
        if not isinstance(value, str) or not value or value.startswith("${{") or "://" in value:
            return value
        return "!" + move(value[1:]) if value.startswith("!") else os.path.join(way_back, value)

    paths = ["inputs", "outputs", "cwd", *(["python"] if "/" in str(table.get("python")) else [])]
    return {key: move(value) if key in paths else value for key, value in table.items()}
