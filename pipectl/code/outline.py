"""A module as a list of top-level statements, each with its digest and what it refers to."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from pipectl.code.disk import short_digest
from pipectl.code.effects import Scope
from pipectl.code.references import Import, References, Use
from pipectl.code.syntax import Definition, canonical, dotted, parse, tests_main


class Statement(NamedTuple):
    """Plain data throughout, so that `marshal` can store it."""

    digest: str
    kind: str = "other"  # or import, function, class, assignment, main (the block for a script)
    binds: tuple[str, ...] = ()
    inert_given: tuple[str, ...] | None = None  # see `Scope.inert_given`
    uses: tuple[Use, ...] = ()
    imports: tuple[Import, ...] = ()
    strings: tuple[str, ...] = ()
    docstring: str = ""  # a function's is digested apart, as it counts only where something can read it

    @property
    def label(self) -> str:
        """The name that a change to it is reported under, if any."""
        return self.binds[0] if self.binds and self.kind not in ("other", "main") else ""


class Outline:
    """Statements, indexed so that the cost of reaching one does not grow with the module."""

    def __init__(self, statements: list[Statement]) -> None:
        self.statements = statements
        self.bindings: dict[str, list[int]] = {}
        self.effects: list[int] = []
        self.imports: list[int] = []
        self.main_blocks: list[int] = []
        self.stars: list[Import] = []
        self.trusting: dict[str, list[int]] = {}  # inert statements, by the standard module that they rely on
        for position, statement in enumerate(statements):
            if statement.kind == "main":
                self.main_blocks.append(position)
                continue
            for name in statement.binds:
                self.bindings.setdefault(name, []).append(position)
            self.stars += [entry for entry in statement.imports if entry[0] == "*"]
            if statement.inert_given is None:
                self.effects.append(position)
            elif statement.kind == "import":
                self.imports.append(position)
            for module in statement.inert_given or ():
                self.trusting.setdefault(module, []).append(position)

    def as_script(self) -> "Outline":
        """The same module when it is run as a program."""
        return Outline([entry._replace(kind="other") if entry.kind == "main" else entry for entry in self.statements])


def read_statements(source: bytes) -> list[Statement]:
    try:
        tree = parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # Another interpreter may still run it, so it counts as code that could do anything.
        words = {word.decode() for word in re.findall(rb"""['"](\w+)['"]""", source)}
        anything: tuple[Use, ...] = (("exec",), True, ""), (("os", "environ"), False, "")
        return [Statement(short_digest(source), uses=anything, imports=(("os", 0, "os", ""),), strings=tuple(words))]
    if ast.get_docstring(tree, clean=False) is not None:
        docstring = tree.body[0]
        assert isinstance(docstring, ast.Expr)
        tree.body[0] = ast.Assign([ast.Name("__doc__", ast.Store())], docstring.value)
    scope = Scope()
    return [_describe(node, scope) for node in _separate(tree.body)]


def _separate(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """`body` with one name to each import, and without what only type checkers see."""
    for node in body:
        match node:
            case ast.Import(names):
                yield from (ast.Import([alias]) for alias in names)
            case ast.ImportFrom(module, names, level):
                yield from (ast.ImportFrom(module, [alias], level) for alias in names)
            case ast.If(test, inside, []) if dotted(test)[-1:] == ("TYPE_CHECKING",) and all(map(_is_import, inside)):
                pass
            case _:
                yield node


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _describe(node: ast.stmt, scope: Scope) -> Statement:
    kind = _kind(node)
    inert_given = () if kind == "import" else scope.inert_given(node)
    docstring = ""
    if isinstance(node, Definition) and inert_given is not None and ast.get_docstring(node, clean=False) is not None:
        docstring = short_digest(canonical(node.body.pop(0)))
    found = References(node)
    return Statement(
        short_digest(canonical(node)),
        kind,
        tuple(scope.bind(node)),
        inert_given,
        tuple(sorted(found.uses)),
        tuple(found.imports),
        tuple(found.strings),
        docstring,
    )


def _kind(node: ast.stmt) -> str:
    match node:
        case ast.ImportFrom("__future__") | ast.ImportFrom(_, [ast.alias("*")]):
            return "other"
        case ast.Import() | ast.ImportFrom():
            return "import"
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return "function"
        case ast.ClassDef():
            return "class"
        case ast.Assign([ast.Name() | ast.Tuple(), *_]) | ast.AnnAssign(ast.Name()):
            return "assignment"
        case ast.If(test, _, []) if tests_main(test):
            return "main"
    return "other"
