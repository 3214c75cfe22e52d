"""Tells a statement that can only bind names from one that may change anything when its module loads."""

import ast
import builtins

from pipectl.code.references import imports_of
from pipectl.code.syntax import Definition, bound_name, dotted, same_scope

# Calling, subscripting, subclassing or decorating with one of these changes nothing else.
_HARMLESS_MODULES = ("abc.", "dataclasses.", "datetime.", "enum.", "fractions.", "math.", "os.path.", "typing.")
_HARMLESS_NAMES = {
    "builtins": "bool bytes classmethod dict float frozenset int len list max min object property range round set "
    "sorted staticmethod str sum tuple type BaseException Exception KeyError LookupError OSError RuntimeError "
    "TypeError ValueError",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "contextlib": "asynccontextmanager contextmanager",
    "decimal": "Decimal",
    "functools": "cache cached_property lru_cache partial total_ordering",
    "logging": "getLogger",
    "os": "environ environ.get getenv",
    "pathlib": "Path PurePath",
    "re": "compile",
}
_HARMLESS = {f"{module}.{name}" for module, names in _HARMLESS_NAMES.items() for name in names.split()}
# These neither iterate over an argument nor call it, so it may come from anywhere.
_ONLY_READ = ("datetime.", "logging.", "os.", "pathlib.", "re.", "builtins.float", "builtins.int", "builtins.len")
_PATH_METHODS = ("absolute", "joinpath", "resolve", "with_name", "with_suffix")
_ALWAYS_BOUND = {*dir(builtins), "__file__"}
_ACTIVE = ast.Await | ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Starred


class Scope:
    """A module's names as far as its statements have been read."""

    def __init__(self) -> None:
        self._origins: dict[str, str | None] = {}  # the dotted name that each was imported from
        self._has_star = False
        self._trusted: set[str] = set()

    def bind(self, statement: ast.stmt) -> list[str]:
        """Notes and returns the names that `statement` binds."""
        origins: dict[str, str | None] = {}
        for node in same_scope([statement]):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name, level, module, attribute in imports_of(node):
                    certain = node is statement and not level
                    origins[name] = f"{module}.{attribute}".rstrip(".") if certain else None
            elif bound := bound_name(node):
                origins[bound] = None
        self._has_star |= "*" in origins
        self._origins.update(origins)
        return [name for name in origins if name not in ("", "*")]

    def inert_given(self, statement: ast.stmt) -> tuple[str, ...] | None:
        """None for an effect. Otherwise the modules that must be the standard ones for `statement` to be inert."""
        self._trusted = set()
        return tuple(sorted(self._trusted)) if self._is_inert(statement, set()) else None

    def _is_inert(self, statement: ast.stmt, members: set[str]) -> bool:
        match statement:
            case ast.Pass() | ast.Expr(ast.Constant()):
                return True
            case ast.Assign(targets, value):
                return all(_is_plain(target, value) for target in targets) and self._is_quiet(value, members)
            case ast.AnnAssign(ast.Name(), annotation, value):
                return not _calls(annotation) and (value is None or self._is_quiet(value, members))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._is_inert_function(statement, members)
            case ast.ClassDef(_, bases, keywords, body, decorators):
                inner = {name for node in same_scope(body) if (name := bound_name(node))}
                return (
                    not keywords
                    and all(self._is_harmless_wrapper(node, members) for node in [*bases, *decorators])
                    and all(not isinstance(node, ast.ClassDef) and self._is_inert(node, inner) for node in body)
                )
        return False

    def _is_inert_function(self, node: Definition, members: set[str]) -> bool:
        arguments = node.args
        annotations = [entry.annotation for entry in ast.iter_child_nodes(arguments) if isinstance(entry, ast.arg)]
        return (
            all(self._is_harmless_wrapper(decorator, members) for decorator in node.decorator_list)
            and all(self._is_quiet(value, members) for value in [*arguments.defaults, *arguments.kw_defaults] if value)
            and not any(_calls(annotation) for annotation in [*annotations, node.returns] if annotation)
        )

    def _is_harmless_wrapper(self, node: ast.expr, members: set[str]) -> bool:
        if isinstance(node, ast.Call | ast.Subscript):
            return self._is_quiet(node, members)
        chain = dotted(node)
        return self._is_harmless(node) or (chain[1:] in [("setter",), ("deleter",)] and chain[0] in members)

    def _is_harmless(self, node: ast.expr) -> bool:
        match node:
            case ast.Attribute(ast.Constant(str())):
                return True
            case ast.Attribute(ast.Call(), method):
                return method in _PATH_METHODS
        name = self._full_name(node)
        self._trusted.add(name.partition(".")[0])
        return name in _HARMLESS or name.startswith(_HARMLESS_MODULES)

    def _full_name(self, node: ast.expr) -> str:
        """Such as `os.path.join`, however it was imported; "" for a name that the module itself may have bound."""
        chain = dotted(node)
        origin = chain and self._origins.get(chain[0], None if self._has_star else f"builtins.{chain[0]}")
        return ".".join([origin, *chain[1:]]) if origin else ""

    def _is_quiet(self, expression: ast.expr, members: set[str]) -> bool:
        """Whether evaluating `expression` leaves all else as it was."""
        pending: list[ast.AST] = [expression]
        loop_names: set[str | None] = set()
        while pending:
            node = pending.pop()
            match node:
                case ast.Lambda(arguments):
                    pending.append(arguments)
                    continue
                case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                    loop_names.update(map(bound_name, ast.walk(node)))
                    quiet = not any(_is_shared(loop.iter) for loop in node.generators)
                case ast.Name(name):  # reading a name too early fails the import
                    quiet = any(name in known for known in (self._origins, _ALWAYS_BOUND, members, loop_names))
                case ast.Call(function, positional, keywords):
                    given = [*positional, *(keyword.value for keyword in keywords)]
                    only_reads = self._full_name(function).startswith(_ONLY_READ)
                    quiet = self._is_harmless(function) and (only_reads or not any(map(_is_shared, given)))
                case ast.Subscript(value):  # a lookup can add a key to a defaultdict
                    quiet = self._is_harmless(value) or getattr(value, "attr", None) == "parents"
                case _:
                    quiet = not isinstance(node, _ACTIVE)
            if not quiet:
                return False
            pending.extend(ast.iter_child_nodes(node))
        return True


def _is_plain(target: ast.expr, value: ast.expr) -> bool:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return all(isinstance(name, ast.Name) for name in target.elts)
    return isinstance(target, ast.Name)


def _is_shared(node: ast.expr) -> bool:
    """Whether `node` may be an object from elsewhere: an iterator that would be used up, or a function to be called."""
    if isinstance(node, ast.Name):
        return node.id not in _ALWAYS_BOUND
    return isinstance(node, ast.Attribute | ast.BoolOp | ast.IfExp | ast.Lambda)


def _calls(node: ast.expr) -> bool:
    return any(isinstance(inner, ast.Call) for inner in ast.walk(node))
