"""An expression's syntax tree, and what can be read from it without evaluating anything."""

import ast
import keyword
import re
import warnings

from pipectl.core.problem import TaskError
from pipectl.lang.access import VARIABLES

MAX_DEPTH = 100

Piece = tuple[str | None, bool]  # text or source code, None if it has no value alone; and whether it is code

_STRING = r"""(?P<quote>'''|\"\"\"|'|")(?:\\.|(?!(?P=quote))[^\\])*+(?P=quote)?"""
_KEYWORD_MARK = "\u02b9"  # a letter, as far as Python is concerned


def parse_tree(source: str) -> ast.expr:
    """The tree of `source`, within the limit on nesting and free of private names."""
    too_deep = TaskError(f"an expression may nest at most {MAX_DEPTH} levels deep", "move the work to a `call` stage")
    try:
        tree = _parse(source)
    except (RecursionError, MemoryError):
        raise too_deep from None
    except (SyntaxError, ValueError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        if "too many nested" in cause:
            raise too_deep from None
        raise TaskError(f"this is not a valid expression: {cause}", _syntax_hint(source)) from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        for node in level:
            _check(node)
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    raise too_deep


def chain(node: ast.expr, bound: frozenset[str]) -> tuple[str, ...] | None:
    """`("stages", "a", "value")` for `stages.a['value']`; None if `node` is more than a variable and literal keys."""
    match node:
        case ast.Name(name) if name in VARIABLES and name not in bound:
            return (name,)
        case ast.Attribute(value, key) | ast.Subscript(value, ast.Constant(str(key))):
            start = chain(value, bound)
            return (*start, key) if start else None
    return None


def path_pieces(node: ast.expr, bound: frozenset[str]) -> list[Piece]:
    """The parts that the path in `node` is put together from."""
    match node:
        case ast.Constant(str(text)):
            return [(text, False)]
        case ast.JoinedStr(parts):
            return [piece for part in parts for piece in path_pieces(part, bound)]
        case ast.BinOp(left, ast.Add(), right):
            return path_pieces(left, bound) + path_pieces(right, bound)
        case ast.BinOp(left, ast.Div(), right):
            return [*path_pieces(left, bound), ("/", False), *path_pieces(right, bound)]
        case ast.FormattedValue(value, conversion, spec):
            node = value if conversion < 0 and not spec else ast.JoinedStr([node])
    if any(isinstance(inner, ast.Name) and inner.id in bound for inner in ast.walk(node)):
        return [(None, True)]
    try:
        return [(ast.unparse(node), True)]
    except ValueError:  # Python 3.11 cannot write every f-string back
        return [(None, True)]


def _parse(source: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(f"({source}\n)" if _is_enclosable(source) else source, mode="eval").body
        except SyntaxError:
            # A stage or a column may well be called `import` or `class`.
            keys = rf"(?s){_STRING}|(?<=[^\d\s]\.)(?P<key>{'|'.join(keyword.kwlist)})\b"
            marked = re.sub(keys, lambda found: found[0] + (_KEYWORD_MARK if found["key"] else ""), source)
            if marked == source:
                raise
    tree = _parse(marked)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            node.attr = node.attr.removesuffix(_KEYWORD_MARK)
    return tree


def _is_enclosable(source: str) -> bool:
    """Brackets around it let an expression span lines, but must not pair up with its own, as in `a) + (b`."""
    if "\n" not in source:
        return False
    depth = 0
    for character in re.sub(f"(?s){_STRING}|#[^\n]*", "", source):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return False
    return True


def _check(node: ast.AST) -> None:
    match node:
        case ast.Attribute(attr=name) if name.startswith("_"):
            raise TaskError(f"an expression cannot reach `.{name}`", f"for a table's key, write `['{name}']`")
        case ast.Name(name) | ast.arg(name) | ast.keyword(str(name)) if name.startswith("__"):
            raise TaskError(f"an expression cannot use the name `{name}`")
        case ast.comprehension(is_async=1):
            raise TaskError("an expression cannot hold `async for`")


def _syntax_hint(source: str) -> str | None:
    if "&&" in source or "||" in source or re.search("!(?!=)", source):
        return "expressions are Python: write `and`, `or` and `not`"
    if re.search(r"[^=!<>]=[^=]", source):
        return "write `==` to compare"
    return None
