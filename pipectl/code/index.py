"""Digests of the code that a function or a script can reach.

A finished digest is cached with the stamps of its files, so an unchanged project costs one `stat` a file, and the
modules that analyse source are not even imported.
"""

import os
import sys
from collections.abc import Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

from pipectl.code.disk import Disk, Entries, Stamp, read_bytes, short_digest, stamp_of, still_holds

if TYPE_CHECKING:
    from pipectl.code.library import Library

# The kind of entry point, the spec's folder, the module or file, the function, the interpreter, and PYTHONPATH.
_Request = tuple[str, str, str, str, str | None, str | None]


class CodeDigest:
    __slots__ = ("_stamps", "_unsettled", "files", "parts", "variables")

    def __init__(
        self,
        parts: Mapping[str, str],
        variables: frozenset[str],
        files: tuple[str, ...],
        stamps: Mapping[str, Stamp],
        unsettled: Mapping[str, str],
    ) -> None:
        self.parts = parts  # each name reads well in "NAME changed"
        self.variables = variables  # the environment variables that the code names
        self.files = files
        self._stamps = stamps
        self._unsettled = unsettled  # content digests of the files that were too new for a stamp to vouch for

    def changed(self) -> bool:
        """Whether a file was written since it was read, or a module that was missing has appeared."""
        return any(stamp_of(path) != stamp for path, stamp in self._stamps.items()) or any(
            short_digest(read_bytes(path) or b"") != content for path, content in self._unsettled.items()
        )


class CodeIndex:
    """In each method, `python` is another interpreter, and `pythonpath` is the task's PYTHONPATH if it sets one."""

    def __init__(self, project: str, cache: MutableMapping[str, bytes]) -> None:
        self._project = os.path.abspath(project)
        self._entries = Entries(cache)
        self.refresh()

    def refresh(self) -> None:
        """Makes the next digests describe the disk as it is now."""
        self._disk = Disk()
        self._library: Library | None = None
        self._digests: dict[_Request, CodeDigest] = {}

    def save(self) -> None:
        self._entries.save()

    def function(
        self,
        root: str,
        module: str,
        name: str,
        python: str | None = None,
        *,
        pythonpath: str | None = None,
        passed: bool = False,
    ) -> CodeDigest:
        """For the function or class `name`. If it is `passed` as a value, its docstring counts too."""
        return self._digest(("value" if passed else "function", root, module, name, python, pythonpath))

    def script(
        self, root: str, path: str, python: str | None = None, *, pythonpath: str | None = None, whole: bool = False
    ) -> CodeDigest:
        """For `python path`. With `whole`, the functions that it does not call count too."""
        return self._digest(("script", root, path, "*" if whole else "", python, pythonpath))

    def module_as_script(
        self, root: str, module: str, python: str | None = None, *, pythonpath: str | None = None
    ) -> CodeDigest:
        """For `python -m module`."""
        return self._digest(("module", root, module, "", python, pythonpath))

    def _digest(self, request: _Request) -> CodeDigest:
        digest = self._digests.get(request)
        if digest is None:
            digest = self._digests[request] = self._recall(request)
        return digest

    def _recall(self, request: _Request) -> CodeDigest:
        kind, root, target, name, python, pythonpath = request
        root = os.path.abspath(root)
        python = python and _find_interpreter(root, python)
        listed = os.environ.get("PYTHONPATH", "") if pythonpath is None else pythonpath
        roots = [root, *(os.path.normpath(os.path.join(root, entry)) for entry in listed.split(":") if listed)]
        if kind == "script":
            target = os.path.normpath(os.path.join(root, target))
            # Python looks beside the file that a link leads to.
            roots.insert(0, os.path.dirname(os.path.realpath(target) if os.path.islink(target) else target))
        roots = list(dict.fromkeys(roots))
        key = kind, self._project, roots, target, name, python or sys.executable
        stored = self._entries.get(*key)
        if not stored or not still_holds(stored[1], self._disk):
            stored = self._analyse(kind, roots, target, name, python)
            self._entries.put(stored, *key)
        if isinstance(stored[0], str):
            return self._digest((*request[:3], stored[0], *request[4:]))
        return CodeDigest(*stored[0])

    def _analyse(self, kind: str, roots: list[str], target: str, name: str, python: str | None) -> tuple[Any, Any]:
        from functools import partial

        from pipectl.code import analysis
        from pipectl.code.library import Library

        library = self._library = self._library or Library(self._project, self._disk, self._entries)
        if kind == "script":
            start = partial(analysis.start_script, target, name)
        elif kind == "module":
            start = partial(analysis.start_module, target)
        elif shared := analysis.redirect(library, python, roots, target, name):
            return shared
        else:
            start = partial(analysis.start_function, target, name, kind == "value")
        return analysis.analyse(library, python, roots, start)


def _find_interpreter(root: str, python: str) -> str:
    if "/" not in python:
        from shutil import which

        python = which(python) or python
    return os.path.normpath(os.path.join(root, os.path.expanduser(python)))
