"""The kinds of value that expressions see beyond Python's own."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


class FilePath(str):
    """A path as text, many times cheaper than `pathlib`. It reaches Python code as a `pathlib.Path`."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return self.rstrip("/").rpartition("/")[2]

    @property
    def stem(self) -> str:
        name = self.name
        dot = name.rfind(".")
        return name[:dot] if 0 < dot < len(name) - 1 else name

    @property
    def suffix(self) -> str:
        return self.name[len(self.stem) :]

    @property
    def parent(self) -> "FilePath":
        return FilePath(os.path.dirname(self.rstrip("/") or self) or ".")

    def __truediv__(self, other: str) -> "FilePath":
        return FilePath(os.path.join(self, other))

    def __reduce__(self) -> tuple[Any, ...]:
        return Path, (str(self),)


class PathList(list[FilePath]):
    """`inputs` or `outputs`: a flat list, whose `named` entries are also reachable as `.NAME` and `['NAME']`."""

    __slots__ = ("named",)

    def __init__(self, paths: Iterable[FilePath] = (), named: Mapping[str, Any] | None = None) -> None:
        self.extend(paths)
        self.named = named or {}

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class View:
    """A read-only table whose entries are worked out on demand, such as `stages`, `stages.X` and `task`."""

    __slots__ = ()

    def lookup(self, key: str) -> object:
        """The entry for `.key` or `['key']`. Raises TaskError if there is none, or a Pending."""
        raise NotImplementedError


class Opaque:
    """A value that is not plain data. Expressions can pass it on whole, alone or in containers, and nothing else."""

    __slots__ = ()

    def describe(self) -> str:
        """For messages, such as "a pandas.DataFrame"."""
        raise NotImplementedError


class Pending(Exception):
    """A value is not there yet. Expressions let this through untouched."""


def move_paths(value: Any, old: str, new: str, project: str) -> Any:
    """`value` with each FilePath in it, so far relative to the folder `old`, made relative to `new`.

    Paths outside `project` become absolute, so that either kind survives a move of the project.
    """
    if type(value) is int or type(value) is str:
        return value
    if isinstance(value, FilePath):
        full = os.path.normpath(os.path.join(old, value))
        inside = f"{full}/".startswith(f"{project.rstrip('/')}/")
        return safe_path(os.path.relpath(full, new) if inside else full)
    if isinstance(value, PathList):
        return PathList(move_paths(list(value), old, new, project), move_paths(value.named, old, new, project))
    if type(value) in (list, tuple):
        return type(value)(move_paths(entry, old, new, project) for entry in value)
    if type(value) is dict:
        return {key: move_paths(entry, old, new, project) for key, entry in value.items()}
    return value


def absolute_paths(value: Any, folder: str) -> Any:
    return move_paths(value, folder, "/", "nowhere")


def safe_path(path: str) -> FilePath:
    """`path` spelled so that no program takes it for an option."""
    return FilePath(f"./{path}" if path[:1] == "-" else path)
