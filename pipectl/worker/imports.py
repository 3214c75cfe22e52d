"""Importing project code: always from its source, and without letting it displace the standard library."""

from __future__ import annotations

import builtins
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader

from pipectl.worker.protocol import stamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STANDARD = os.path.dirname(os.__file__) + os.sep
_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
PROJECT_PACKAGE = "_project"  # holds the project's modules that are named like standard ones


class ProjectImports:
    def __init__(self, root: str) -> None:
        self.loaded: dict[str, Any] = {}  # project files that were imported, with their stamps
        self._root = root + os.sep
        self._namesakes = _standard_namesakes(root)
        self._bypass_bytecode()
        if self._namesakes:
            self._separate_namesakes(root)
        else:
            sys.path.insert(0, root)

    def function(self, module: str, name: str) -> Any:
        found = import_module(f"{PROJECT_PACKAGE}.{module}" if module.partition(".")[0] in self._namesakes else module)
        for part in name.split("."):
            found = getattr(found, part)
        return found

    def _bypass_bytecode(self) -> None:
        """A .pyc passes for fresh after an edit that keeps the source's size and falls in the same second."""
        from_bytecode = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> Any:
            path = loader.path
            if path.startswith((_STANDARD, _OWN)) or "/site-packages/" in path or "/dist-packages/" in path:
                return from_bytecode(loader, name)
            self.loaded[os.path.abspath(path)] = stamp(path)
            return loader.source_to_code(loader.get_data(path), path)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]

    def _separate_namesakes(self, root: str) -> None:
        """Project code that imports `types` gets the project's types.py; all other code gets the standard one."""
        last_standard = max(index for index, folder in enumerate(sys.path) if folder.endswith("lib-dynload"))
        sys.path.insert(last_standard + 1, root)
        package = sys.modules[PROJECT_PACKAGE] = type(sys)(PROJECT_PACKAGE)
        package.__path__ = [root]
        package.__spec__ = ModuleSpec(PROJECT_PACKAGE, None, is_package=True)
        plain_import = builtins.__import__

        def choosing_import(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            top = name.partition(".")[0]
            if not level and top in self._namesakes and globals:
                importer = globals.get("__file__") or ""
                # A module that imports its own name can only mean the standard one.
                own_name = globals.get("__name__") == f"{PROJECT_PACKAGE}.{top}"
                if importer.startswith(self._root) and "/site-packages/" not in importer and not own_name:
                    module = plain_import(f"{PROJECT_PACKAGE}.{name}", globals, locals, fromlist)
                    return module if fromlist else getattr(module, top)
            return plain_import(name, globals, locals, fromlist, level)

        builtins.__import__ = choosing_import


def _standard_namesakes(root: str) -> set[str]:
    standard = getattr(sys, "stdlib_module_names", None) or {name.partition(".")[0] for name in os.listdir(_STANDARD)}
    return {
        stem
        for name in os.listdir(root)
        if (stem := name.removesuffix(".py")) in standard
        and (stem != name or os.path.exists(os.path.join(root, name, "__init__.py")))
    }
