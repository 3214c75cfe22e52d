"""Finds the function that `module:function` names, and reads its signature from source."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from pipectl.code.locate import Location, absolute_name, find_in, is_built_in, is_installed, list_folder
from pipectl.code.syntax import Definition, dotted, parse, same_scope, tests_main
from pipectl.core.problem import Problem, TaskError, did_you_mean

_MOST_REEXPORTS = 20


class Parameter(NamedTuple):
    name: str
    required: bool
    positional_only: bool


class Function(NamedTuple):
    module: str  # as it can be imported
    name: str  # may be dotted: `Class.method`
    file: str | None  # None for installed code
    parameters: tuple[Parameter, ...] | None  # None when no `def` can be read; without *args and **kwargs
    line: int = 1
    doc: str = ""
    generator: bool = False
    open_keywords: bool = False  # it takes **kwargs


class InvalidPython(TaskError):
    """A module that does not parse. `problem` points into it, and has its absolute path."""

    def __init__(self, file: str, error: SyntaxError | ValueError) -> None:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        super().__init__(f"syntax error in {file}:{line}: {cause}", "correct that line")
        source = (getattr(error, "text", None) or "").partition("\n")[0].rstrip() or None
        column = max(getattr(error, "offset", None) or 1, 1)
        self.problem = Problem(f"this is not valid Python: {cause}", None, file, line, column, 1, source)


class _Module:
    """The names that a module's source binds."""

    __slots__ = ("_tree", "bindings", "file", "name", "package", "stars")

    def __init__(self, name: str, location: Location | None) -> None:
        self.name = name
        self.file = location and location.file
        self.package = name if location and location.folders else name.rpartition(".")[0]
        self.bindings: dict[str, ast.AST] = {}
        self.stars: list[ast.ImportFrom] = []
        self._tree: ast.Module | None = None
        if self.file and self.file.endswith(".py"):
            self._read(self.file)

    def _read(self, file: str) -> None:
        try:
            with open(file, "rb") as stream:
                tree = parse(stream.read())
        except OSError as error:
            raise TaskError(f"cannot read {file}: {error.strerror}") from None
        except (SyntaxError, ValueError) as error:
            raise InvalidPython(file, error) from None
        except (RecursionError, MemoryError):
            return
        for name, node in _bindings(tree.body):
            if name == "*" and isinstance(node, ast.ImportFrom):
                self.stars.append(node)
            elif not _wraps(node, name) or name not in self.bindings:
                self.bindings[name] = node
        self._tree = tree

    def may_hide_names(self) -> bool:
        """Whether it can have names that no top-level statement of its source binds."""
        if self._tree is None or self.stars or "__getattr__" in self.bindings:
            return True
        signs = [("globals",), ("locals",), ("exec",), ("sys", "modules")]
        return any(isinstance(node, ast.Global) or dotted(node) in signs for node in ast.walk(self._tree))


class Finder:
    """Looks functions up, reading each folder and file once."""

    def __init__(self, folders: Iterable[str] = ()) -> None:
        self._path = [*folders, *sys.path[0 if sys.flags.safe_path else 1 :]]
        self.forget()

    def forget(self) -> None:
        self._listing = cache(list_folder)
        self._resolve = cache(self._resolve_module)
        self._import = cache(self._import_module)
        self._functions: dict[tuple[str, str, bool], Function] = {}

    def function(self, root: str, target: str, *, foreign: bool = False) -> Function:
        """The function `target` for a spec in `root`. With `foreign`, another interpreter's packages may hold it."""
        key = root, target, foreign
        if key not in self._functions:
            module, _, name = target.partition(":")
            if not module or not all(part.isidentifier() for part in name.split(".")):
                raise TaskError(f"`{target}` does not name a function", "write it as `module:function`")
            self._functions[key] = self._describe(root, self._resolve(root, module, foreign), name, foreign)
        return self._functions[key]

    def public_functions(self, root: str, module: str) -> list[Function]:
        """The functions that `module` itself defines, in order, less those that start with `_`."""
        found = self._resolve(root, module, False)
        if not (found.file or "").endswith(".py"):
            raise TaskError(f"module `{module}` has no Python source to list functions from", "use `call` stages")
        return [
            self._describe(root, found, name, False)
            for name, node in found.bindings.items()
            if isinstance(node, Definition) and not name.startswith("_")
        ]

    def _resolve_module(self, root: str, module: str, foreign: bool) -> _Module:
        spellings = list(dict.fromkeys([module, module.replace("-", "_")]))
        names = [*spellings, *(f"pipelines.{name}" for name in spellings)]
        for name in names:
            if (location := self._locate([root], name)) and location.file:
                return _Module(name, location)
        if foreign:
            return _Module(spellings[-1], None)
        for name in spellings:
            if installed := self._import(root, name):
                return installed
            # A module that is not a package can still offer submodules, as `os` does with `os.path`.
            parent, _, child = name.rpartition(".")
            holder = self._import(root, parent) if parent and child != "py" else None
            if holder and isinstance(holder.bindings.get(child), ast.Import | ast.ImportFrom):
                return _Module(name, None)
        tried = ", ".join(f"`{name}`" for name in names)
        nearby = [entry.removesuffix(".py") for entry in self._listing(root) if entry.endswith(".py")]
        from_path = module.removesuffix(".py").removeprefix("./").replace("/", ".")
        if from_path != module and self._locate([root], from_path):
            nearby = [from_path]
        raise TaskError(
            f"no module `{module}`: tried {tried} in {root} and {os.path.join(root, 'pipelines')}, "
            f"then the packages installed for {sys.executable}",
            did_you_mean(module, nearby) or f"create {module.replace('.', '/')}.py beside the spec, or install it",
        )

    def _locate(self, folders: list[str], module: str) -> Location | None:
        location: Location | None = Location(None, tuple(folders))
        for part in module.split("."):
            location = location and find_in(location.folders, part, self._listing)
        return location

    def _import_module(self, root: str, module: str) -> _Module | None:
        """What `import module` would give to code in `root`."""
        top, _, rest = module.partition(".")
        if is_built_in(module):
            return _Module(module, None)
        location = self._locate([root, *self._path], module)
        if not location and top.isidentifier() and (hooked := _ask_import_hooks(top)):
            location = self._locate(list(hooked.folders), rest) if rest else hooked
        return _Module(module, location) if location and location.file else None

    def _describe(self, root: str, module: _Module, name: str, foreign: bool) -> Function:
        first, *attributes = name.split(".")
        home, node = self._follow(root, module, first, foreign)
        if node is None and home is module and not module.may_hide_names():
            defined = [known for known, bound in module.bindings.items() if isinstance(bound, Definition)]
            listed = f"it defines {', '.join(defined[:10])}" if defined else f"define it in {module.file}"
            raise TaskError(f"module `{module.name}` has no function `{name}`", did_you_mean(name, defined) or listed)
        for attribute in attributes:
            node = _member(node, attribute) if isinstance(node, ast.ClassDef) else None
        file = _project_file(home) or _project_file(module)
        line = getattr(node, "lineno", 1) if file == home.file else 1
        if not isinstance(node, Definition):
            return Function(module.name, name, file, None, line)
        decorators = {_original_name(home, entry) for entry in node.decorator_list}
        yields = any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in same_scope(node.body))
        return Function(
            module.name,
            name,
            file,
            _parameters(node.args)[1 if "classmethod" in decorators else 0 :],
            line,
            doc=(ast.get_docstring(node, clean=False) or "").strip().partition("\n")[0],
            generator=yields and isinstance(node, ast.FunctionDef) and "contextmanager" not in decorators,
            open_keywords=node.args.kwarg is not None,
        )

    def _follow(self, root: str, module: _Module, name: str, foreign: bool) -> tuple[_Module, ast.AST | None]:
        """The statement that defines `name`, through `from ... import`, and the module that holds it."""

        def source_of(statement: ast.ImportFrom) -> _Module | None:
            imported = absolute_name(module.package, statement.level, statement.module)
            return None if foreign and not self._locate([root], imported) else self._import(root, imported)

        for _ in range(_MOST_REEXPORTS):
            node = module.bindings.get(name)
            if node is None:
                sources = filter(None, map(source_of, reversed(module.stars)))
                source = next((source for source in sources if name in source.bindings), None)
            elif isinstance(node, ast.ImportFrom) and (source := source_of(node)):
                name = _imported_name(node, name)
            else:
                source = None
            if source is None:
                break
            module = source
        return module, node


def _bindings(body: list[ast.stmt]) -> Iterator[tuple[str, ast.AST]]:
    """Each name that `body` binds and the node that binds it, in source order."""
    plain = (statement for statement in body if not _is_main_guard(statement))
    assigned: dict[ast.AST, ast.AST] = {}
    for node in same_scope(plain):
        if isinstance(node, Definition | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (((alias.asname or alias.name).partition(".")[0], node) for alias in node.names)
        elif isinstance(node, ast.Assign):
            assigned[node.targets[0]] = node
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, assigned.get(node, node)


def _imported_name(statement: ast.ImportFrom, bound: str) -> str:
    return next(alias.name for alias in statement.names if (alias.asname or alias.name) == bound)


def _original_name(module: _Module, decorator: ast.expr) -> str:
    name = (dotted(decorator) or ("",))[-1]
    binding = module.bindings.get(name)
    return _imported_name(binding, name) if isinstance(binding, ast.ImportFrom) else name


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and not statement.orelse and tests_main(statement.test)


def _wraps(node: ast.AST, name: str) -> bool:
    """Whether `node` is `name = decorator(name)`."""
    call = node.value if isinstance(node, ast.Assign) else None
    return isinstance(call, ast.Call) and not call.keywords and [getattr(a, "id", None) for a in call.args] == [name]


def _member(owner: ast.ClassDef, name: str) -> ast.AST | None:
    members = dict(_bindings(owner.body))
    if name not in members and not (owner.bases or owner.keywords or owner.decorator_list):
        raise TaskError(f"class `{owner.name}` has no method `{name}`", did_you_mean(name, members))
    return members.get(name)


def _parameters(arguments: ast.arguments) -> tuple[Parameter, ...]:
    positional = [*arguments.posonlyargs, *arguments.args]
    required = len(positional) - len(arguments.defaults)
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return (
        *(Parameter(entry.arg, at < required, at < len(arguments.posonlyargs)) for at, entry in enumerate(positional)),
        *(Parameter(entry.arg, default is None, False) for entry, default in keywords),
    )


def _ask_import_hooks(module: str) -> Location | None:
    """Some editable installs are on no path. Asking for an undotted name imports nothing."""
    for hook in sys.meta_path:
        if "editable" in getattr(hook, "__module__", "") and (spec := hook.find_spec(module, None)):
            return Location(spec.origin, tuple(spec.submodule_search_locations or ()))
    return None


def _project_file(module: _Module) -> str | None:
    return module.file if module.file and not is_installed(module.file) else None
