"""What the paths that an expression gives will look like, where only the run can tell them in full."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from pipectl.graph.outline import Pieces
from pipectl.lang.expression import parse
from pipectl.lang.syntax import Piece, chain, parse_tree, path_pieces

_UNKNOWN: Piece = (None, True)
# From the first field to the last.
_FORMAT_FIELD = r"\{.*\}"
_PERCENT_FIELD = r"%.*%[^a-zA-Z]*[a-zA-Z]|%[^a-zA-Z]*[a-zA-Z]"

_Form = tuple[Piece, ...]
# The variables of the enclosing comprehensions, each with the forms of its values.
_Bound = Mapping[str, list[_Form]]


@lru_cache(maxsize=1024)
def sketch(source: str) -> list[Pieces]:
    """Each form that a path may take: for `[f'out/{row.id}.txt' for row in rows]`, `out/`, None and `.txt`."""
    return [
        [parse(text) if text and is_code else text for text, is_code in form] for form in _forms(parse_tree(source), {})
    ]


def _forms(node: ast.expr, bound: _Bound) -> Iterator[_Form]:
    match node:
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts) | ast.Dict(_, parts) | ast.BoolOp(_, parts):
            pass
        case ast.IfExp(_, body, otherwise):
            parts = [body, otherwise]
        case ast.BinOp(left, ast.Add(), right) if _is_list(node):
            parts = [left, right]
        case ast.Starred(whole) | ast.Call(ast.Name("sorted" | "list" | "set"), [whole]):
            parts = [whole]
        case (
            ast.ListComp(element, loops)
            | ast.GeneratorExp(element, loops)
            | ast.SetComp(element, loops)
            | ast.DictComp(_, element, loops)
        ):
            parts = [element]
            for loop in loops:
                bound = {**bound, **_variables(loop, bound)}
        case ast.Name(name) if name in bound:
            yield from bound[name]
            return
        case _:
            yield tuple(_pieces(node, frozenset(bound)))
            return
    for part in parts:
        yield from _forms(part, bound)


def _variables(loop: ast.comprehension, bound: _Bound) -> _Bound:
    if isinstance(loop.target, ast.Name) and _is_list(loop.iter):
        return {loop.target.id: list(dict.fromkeys(_forms(loop.iter, bound)))}
    return {name.id: [(_UNKNOWN,)] for name in ast.walk(loop.target) if isinstance(name, ast.Name)}


def _pieces(node: ast.expr, bound: frozenset[str]) -> list[Piece]:
    match node:
        case ast.Call(ast.Attribute(_, "with_suffix"), [ast.Constant(str(suffix))]):
            return [_UNKNOWN, (suffix, False)]
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "format")):
            ends = re.split(_FORMAT_FIELD, text)
        case ast.BinOp(ast.Constant(str(text)), ast.Mod()):
            ends = re.split(_PERCENT_FIELD, text)
        case _:
            return path_pieces(node, bound)
    return [(ends[0], False), _UNKNOWN, (ends[-1], False)] if len(ends) > 1 else [_UNKNOWN]


def _is_list(node: ast.expr) -> bool:
    """Whether it is plain that `node` is one, so that `+` does not join text."""
    match node:
        case ast.List() | ast.Tuple() | ast.ListComp() | ast.Call(ast.Name("sorted" | "list" | "glob" | "read")):
            return True
        case ast.BinOp(left, ast.Add(), right):
            return _is_list(left) or _is_list(right)
    return (chain(node, frozenset()) or ("",))[-1] in ("inputs", "outputs")
