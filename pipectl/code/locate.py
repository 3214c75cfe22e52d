"""Finds a module's file the way Python's import system would, without importing anything."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping

STANDARD_LIBRARY = os.path.dirname(os.__file__)

# What a folder offers to `import`: "name" for a folder and "name.py" for a source, each to its file name.
# A compiled module appears as "name.so", whatever its tags.
Listing = Mapping[str, str]


class Location:
    """Where a module is. A namespace package has no `file`; only a package has `folders`."""

    __slots__ = ("file", "folders")

    def __init__(self, file: str | None, folders: tuple[str, ...] = ()) -> None:
        self.file = file
        self.folders = folders


def list_folder(folder: str) -> Listing:
    try:
        names = os.listdir(folder)
    except OSError:
        return {}
    return {f"{name.partition('.')[0]}.so" if name.endswith(".so") else name: name for name in names}


def find_in(folders: Iterable[str], name: str, listing: Callable[[str], Listing]) -> Location | None:
    """The module with the undotted `name`. Folders without `__init__.py` count only if nothing else is found."""
    portions = []
    for folder in folders:
        entries = listing(folder)
        package = f"{folder}/{name}"
        is_folder = name in entries and os.path.isdir(package)
        if is_folder and (file := _module_file(package, listing(package), "__init__")):
            return Location(file, (package,))
        if file := _module_file(folder, entries, name):
            return Location(file)
        if is_folder:
            portions.append(package)
    return Location(None, tuple(portions)) if portions else None


def _module_file(folder: str, entries: Listing, name: str) -> str | None:
    file = entries.get(f"{name}.so") or entries.get(f"{name}.py") or entries.get(f"{name}.pyc")
    return file and f"{folder}/{file}"


def absolute_name(package: str, level: int, module: str | None) -> str:
    """The module that `from <level dots><module> import` means inside `package`."""
    if not level:
        return module or ""
    parts = package.split(".") if package else []
    return ".".join([*parts[: max(len(parts) - level + 1, 0)], *([module] if module else [])])


def is_built_in(module: str) -> bool:
    return module in sys.builtin_module_names


def is_environment(folder: str) -> bool:
    """Whether it is a virtual environment or one of conda's."""
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")


def is_installed(path: str) -> bool:
    """Whether `path` belongs to the standard library or to a package folder, wherever its environment lies."""
    path += "/"
    return "/site-packages/" in path or "/dist-packages/" in path or path.startswith(f"{STANDARD_LIBRARY}/")
