"""Resolves imports for one digest: project code becomes modules, and installed code becomes versions."""

import os
import sys
from collections.abc import Iterator

from pipectl.code.disk import Evidence, read_bytes, short_digest
from pipectl.code.library import Library
from pipectl.code.locate import Location, find_in, is_built_in, is_installed
from pipectl.code.outline import Outline
from pipectl.code.packages import distributions

_PIPECTL_HOME = __file__.rsplit("/", 3)[0]
_NO_CODE = Outline([])


class Module:
    """A module of the project. `title` is its name in a reason."""

    __slots__ = ("file", "folders", "name", "outline", "package", "title")

    def __init__(self, name: str, location: Location, outline: Outline) -> None:
        self.name = self.title = name
        self.file = location.file
        self.folders = location.folders
        self.package = name if location.folders else name.rpartition(".")[0]
        self.outline = outline


class Importer:
    """`roots` come first on the path. Code may have put any of `added` anywhere on it, so each match there counts."""

    def __init__(self, library: Library, python: str | None, roots: list[str], added: list[str]) -> None:
        self.library = library
        self.evidence = Evidence(library.disk)
        self.versions: dict[str, str] = {}  # parts for everything that is not project code
        self.missing: set[str] = set()  # top-level modules that are nowhere
        self.roots = roots
        self._added = added
        self._interpreter = interpreter = library.interpreter(python)
        self._path = [*roots, *interpreter.path]
        self._found: dict[str, list[Module]] = {}
        self._modules: dict[tuple[object, ...], Module] = {}
        self.versions["Python"] = interpreter.version
        self.evidence.paths.update(interpreter.watched)

    def find(self, name: str) -> list[Module]:
        """The project modules that `name` may mean."""
        if name not in self._found:
            parents: list[Module] | None = None
            prefix = ""
            for part in name.split("."):
                prefix += part
                if prefix not in self._found:
                    self._found[prefix] = self._search(prefix, part, parents)
                parents = self._found[prefix]
                prefix += "."
        return self._found[name]

    def with_parents(self, name: str) -> Iterator[Module]:
        """The project modules that importing `name` loads."""
        while name:
            yield from self.find(name)
            name = name.rpartition(".")[0]

    def is_shadowed(self, standard_module: str) -> bool:
        return bool(self.find(standard_module))

    def script(self, file: str, package: str = "") -> Module:
        self.evidence.paths.add(file)
        module = Module("__main__", Location(file), self.library.outline(file).as_script())
        module.package, module.title = package, self.library.spell(file)
        return module

    def every_module(self) -> Iterator[Module]:
        """All the project code that a computed name could import."""
        linked = [folder for folder in self._interpreter.path if folder != _PIPECTL_HOME]
        added = [folder for folder in self._added if not f"{self.roots[0]}/".startswith(f"{folder.rstrip('/')}/")]
        tops = [(folder, "") for folder in [*self.roots, *added, *linked]]
        tops += [(path, f"{name}/") for name, path in self._interpreter.editable.items() if name != "pipectl"]
        seen = set()
        for top, prefix in tops:
            for file in [] if is_installed(top) else self.sources(top):
                if file not in seen:
                    seen.add(file)
                    path = prefix + file[len(top) + 1 : -len(".py")]
                    folders = (os.path.dirname(file),) if path.endswith("/__init__") else ()
                    yield self._module(path.removesuffix("/__init__").replace("/", "."), Location(file, folders))

    def sources(self, top: str) -> list[str]:
        self.evidence.trees.add(top)
        return self.library.disk.sources(top)

    def count_every_package(self) -> None:
        sites = filter(is_installed, self._interpreter.path)
        names = sorted(name for site in sites for name in distributions(site, self.library.disk))
        self.versions["the set of installed packages"] = short_digest(" ".join(names))

    def _search(self, name: str, last: str, parents: list[Module] | None) -> list[Module]:
        if is_built_in(name) or name in ("pipectl", "__main__", ""):
            return []
        is_standard = name in sys.stdlib_module_names
        if parents is None:
            paths = [self.roots if is_standard else self._path, *([folder] for folder in self._added)]
        else:
            paths = [list(parent.folders) for parent in parents]
        locations = [found for folders in paths if (found := self._look(folders, last))]
        if is_standard:
            locations = [location for location in locations if location.file]
        if (target := self._interpreter.editable.get(name)) and not any(location.file for location in locations):
            locations += filter(None, [self._look([os.path.dirname(target)], os.path.basename(target))])
        if parents is None and not is_standard and not locations:
            self.missing.add(name)
            self.versions[f"package {name}"] = "not installed"
        return [self._module(name, location) for location in locations if self._is_project_code(name, location)]

    def _look(self, folders: list[str], name: str) -> Location | None:
        disk, asked = self.library.disk, self.evidence.imports
        for folder in folders:
            asked.setdefault(folder, set()).add(name)
            if name in disk.listing(folder):
                asked.setdefault(f"{folder}/{name}", set()).add("__init__")
        return find_in(folders, name, disk.listing)

    def _is_project_code(self, name: str, location: Location) -> bool:
        """Also notes the version of whatever installed it."""
        place = location.folders[0] if location.folders else location.file or ""
        site, top = place.rsplit("/", name.count(".") + 1)[0], name.partition(".")[0]
        if site == self.roots[0]:
            return True
        owners = self.library.owners(site).get(top, {})
        if owners:
            self.evidence.paths.add(site)
            self.versions.update({f"package {owner}": version for owner, version in owners.items()})
        if not all(is_installed(os.path.realpath(path)) for path in location.folders or [place]):
            return True
        if location.file and not owners:  # copied in by hand, so only its content can tell a version
            files = self.sources(place) if location.folders else [location.file]
            self.evidence.paths.update(files)
            contents = [short_digest(read_bytes(file) or b"") for file in files if self.library.disk.stamp(file)]
            self.versions[f"package {name}"] = short_digest(" ".join(contents))
        return False

    def _module(self, name: str, location: Location) -> Module:
        key = name, location.file, location.folders
        if key not in self._modules:
            if location.file:
                self.evidence.paths.add(location.file)
            outline = self.library.outline(location.file) if location.file else _NO_CODE
            self._modules[key] = Module(name, location, outline)
        return self._modules[key]
