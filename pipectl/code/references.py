"""What one top-level statement mentions: global names, imports and strings."""

import ast
import re

from pipectl.code.syntax import Definition, bound_name, dotted, same_scope

# A global name with the attributes taken from it; whether it is called at once; and the
# name that it is called or subscripted with, where that is a literal ("" otherwise).
Use = tuple[tuple[str, ...], bool, str]
# The name bound ("" for none, "*" for all), the number of leading dots, the module, and the attribute taken.
Import = tuple[str, int, str, str]

OWN_NAME = "."  # stands for `__name__` in a Use
CLIMB = "^"  # stands for `.parent` or `dirname` among a statement's strings
FRAME_GLOBALS = ("__globals__", "f_globals")

_LONGEST_STRING = 300
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Locals = frozenset[str]


class References:
    def __init__(self, statement: ast.stmt) -> None:
        self.uses: set[Use] = set()
        self.imports: list[Import] = []
        self.strings: list[str] = []
        self._declared_global: set[str] = set()
        self._pending: list[tuple[ast.AST, _Locals]] = [(statement, frozenset())]
        while self._pending:
            self._visit(*self._pending.pop())
        # Other statements can use a module that a function imports into a global, so it counts as handed over.
        self.uses.update(((name,), False, "") for name, *_ in self.imports if name in self._declared_global)

    def _visit(self, node: ast.AST, local: _Locals) -> None:
        match node:
            case ast.Constant(str(text)):
                if len(text) <= _LONGEST_STRING:
                    self.strings.append(text)
            case ast.Name() | ast.Attribute():
                self._use(node, local)
            case ast.Call(function, arguments, keywords):
                self._call(function, arguments, local)
                self._push([*arguments, *keywords], local)
            case ast.Subscript(value, key):
                if getattr(value, "attr", None) == "parents":
                    depth = key.value if isinstance(key, ast.Constant) and isinstance(key.value, int) else 3
                    self.strings += [CLIMB] * min(depth + 1, 20)
                self._use(value, local, literal=_literal(key))
                self._push([key], local)
            case ast.Compare(key, [ast.In() | ast.NotIn()], [container]):
                self._use(container, local, literal=_literal(key))
                self._push([key], local)
            case ast.Import() | ast.ImportFrom():
                self.imports += imports_of(node)
            case ast.Global(names):
                self._declared_global.update(names)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                self._function(node, local)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._comprehension(node, local)
            case ast.ClassDef():
                # A class body that assigns a name reads the global until then, even inside a function.
                assigned = {bound_name(inner) for inner in same_scope(node.body)}
                self._push(list(ast.iter_child_nodes(node)), local - assigned)
            case _:
                if isinstance(node, ast.arg | ast.AnnAssign) and node.annotation:
                    self._use_quoted(node.annotation, r"[^\W\d][\w.]*")
                self._push(list(ast.iter_child_nodes(node)), local)

    def _push(self, nodes: list[ast.AST], local: _Locals) -> None:
        self._pending += [(node, local) for node in reversed(nodes)]

    def _use(self, node: ast.AST, local: _Locals, called: bool = False, literal: str = "") -> None:
        chain = dotted(node)
        while isinstance(node, ast.Attribute):
            if node.attr in FRAME_GLOBALS:
                self.uses.add(((node.attr,), False, ""))
            elif node.attr in ("parent", "dirname"):
                self.strings.append(CLIMB)
            elif node.attr == "pardir":
                self.strings.append("..")
            node = node.value
        if not chain:
            self._push([node], local)
        elif chain[0] not in local:
            self.uses.add((chain, called, literal))

    def _call(self, function: ast.expr, arguments: list[ast.expr], local: _Locals) -> None:
        if dotted(function) == ("vars",) and arguments:
            return  # only `vars()` means the module
        self._use(function, local, called=True, literal=_literal(arguments[0]) if arguments else "")
        if arguments and getattr(function, "attr", None) in ("query", "eval"):
            self._use_quoted(arguments[0], r"(?<=@)[\w.]+")  # pandas reads `@name` from its caller

    def _use_quoted(self, node: ast.expr, pattern: str) -> None:
        for inner in ast.walk(node):
            if isinstance(inner, ast.Constant) and isinstance(inner.value, str):
                self.uses.update((tuple(name.split(".")), False, "") for name in re.findall(pattern, inner.value))

    def _function(self, node: Definition | ast.Lambda, local: _Locals) -> None:
        body: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
        inside = set(map(id, body))
        self._push([child for child in ast.iter_child_nodes(node) if id(child) not in inside], local)
        own = {entry.arg for entry in ast.iter_child_nodes(node.args) if isinstance(entry, ast.arg)}
        not_own: set[str] = set()
        for inner in same_scope(body):
            if isinstance(inner, ast.Global):
                not_own.update(inner.names)
            elif name := bound_name(inner):
                own.add(name)
        # Imported names are looked up like globals, which is what leads to their modules.
        for inner in ast.walk(node):
            if isinstance(inner, ast.Import | ast.ImportFrom):
                not_own.update(name for name, *_ in imports_of(inner))
        self._push(body, (local | own) - not_own)

    def _comprehension(self, node: _Comprehension, local: _Locals) -> None:
        targets = {bound_name(inner) for loop in node.generators for inner in ast.walk(loop.target)}
        first = node.generators[0]
        rest = [child for child in ast.iter_child_nodes(node) if child is not first]
        self._push([first.iter], local)
        self._push([first.target, *first.ifs, *rest], local.union(filter(None, targets)))


def imports_of(node: ast.Import | ast.ImportFrom) -> list[Import]:
    if isinstance(node, ast.ImportFrom):
        return [(alias.asname or alias.name, node.level, node.module or "", alias.name) for alias in node.names]
    found: list[Import] = []
    for alias in node.names:
        parent, _, child = alias.name.rpartition(".")
        top = alias.name.partition(".")[0]
        if not parent:
            found.append((alias.asname or top, 0, top, ""))
        else:
            found += [("", 0, alias.name, ""), (alias.asname, 0, parent, child) if alias.asname else (top, 0, top, "")]
    return found


def _literal(node: ast.expr) -> str:
    match node:
        case ast.Constant(str(text)) if 0 < len(text) <= _LONGEST_STRING and text[0] != ".":
            return text
        case ast.Name("__name__"):
            return OWN_NAME
    return ""
