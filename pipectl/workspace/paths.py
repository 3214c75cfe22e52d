"""The one spelling of a path that the state uses: relative to the project, so that the project can move."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from pipectl.core.data import move_paths


class Project:
    def __init__(self, root: str, state: str) -> None:
        self.root = root
        self.prefix = root.rstrip("/") + "/"
        self.state = state
        self._real_folders: dict[str, str] = {}

    def canonical(self, folder: str, path: str) -> str:
        """The spelling of `path`, which is relative to the absolute `folder`."""
        if "/../" in path and (head := path.rpartition("/../")[0]).strip("./"):
            # The kernel follows a link before it goes up.
            above = os.path.realpath(os.path.join(folder, head, os.pardir))
            return self.canonical(above, path.rpartition("/../")[2] or ".")
        if folder == self.root and path[:1] not in "/.":
            if "/." not in path and "//" not in path and path[-1] != "/":
                return path[:]  # plain text, whatever kind of `str` it was
            path = os.path.normpath(path)
            if path[0] != ".":
                return path
        full = os.path.normpath(os.path.join(folder, path))
        if f"{full}/".startswith(self.prefix):
            return full[len(self.prefix) :] or "."
        return full if path[:1] == "/" else os.path.relpath(full, self.root)

    def portable(self, params: Mapping[str, Any], folder: str) -> dict[str, Any]:
        """With each path that lies in the project made relative to `folder`."""
        return move_paths(dict(params), "/", folder, self.root)  # type: ignore[no-any-return]

    def full(self, canonical: str) -> str:
        if canonical[0] == ".":
            return os.path.normpath(self.prefix + canonical)
        return canonical if canonical[0] == "/" else self.prefix + canonical

    def real(self, canonical: str) -> str:
        """Absolute, with the links on the way resolved, and not the last one: an output that is a link is the link."""
        folder, name = os.path.split(self.full(canonical))
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        return os.path.join(self._real_folders[folder], name).rstrip("/") or "/"

    def real_forms(self, canonical: str) -> Iterator[str]:
        """The real path, and if that is a link, where it leads."""
        yield (real := self.real(canonical))
        if os.path.islink(real):
            yield os.path.realpath(real)


def ancestors(canonical: str) -> Iterator[str]:
    while canonical := canonical.rpartition("/")[0]:
        yield canonical


def holds(folder: str, path: str) -> bool:
    """Whether `path` is `folder` or lies in it."""
    return path == folder or path.startswith(f"{folder}/") or (folder == "." and not path.startswith(("/", "../")))
