"""The one spelling of a path that the state uses: relative to the project, so that the project can move."""

import os
from collections.abc import Iterator


class Project:
    def __init__(self, root: str, state: str) -> None:
        self.root = root
        self.prefix = root.rstrip("/") + "/"
        self.state = state

    def canonical(self, folder: str, path: str) -> str:
        """The spelling of `path`, which is relative to the absolute `folder`."""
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

    def full(self, canonical: str) -> str:
        if canonical[0] == ".":
            return os.path.normpath(self.prefix + canonical)
        return canonical if canonical[0] == "/" else self.prefix + canonical


def ancestors(canonical: str) -> Iterator[str]:
    while canonical := canonical.rpartition("/")[0]:
        yield canonical


def holds(folder: str, path: str) -> bool:
    """Whether `path` is `folder` or lies in it."""
    return path == folder or path.startswith(f"{folder}/") or (folder == "." and not path.startswith(("/", "../")))
