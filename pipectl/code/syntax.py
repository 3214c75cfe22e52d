"""Questions about syntax trees. Nothing here recurses, so nesting that Python can parse is no problem."""

import ast
import warnings
from collections.abc import Iterable, Iterator

Definition = ast.FunctionDef | ast.AsyncFunctionDef


def parse(source: bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # the worker that runs the code reports these
        return ast.parse(source)


def same_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """`nodes` and all below them in source order, without the insides of functions and classes."""
    stack = list(nodes)[::-1]
    while stack:
        node = stack.pop()
        yield node
        if not isinstance(node, Definition | ast.ClassDef | ast.Lambda):
            stack.extend(reversed(list(ast.iter_child_nodes(node))))


def tests_main(test: ast.expr) -> bool:
    """Whether `test` is `__name__ == "__main__"`, either way round."""
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
        case ast.Compare(ast.Constant("__main__"), [ast.Eq()], [ast.Name("__name__")]):
            return True
    return False
