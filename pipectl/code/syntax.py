"""Questions about syntax trees. Nothing here recurses, so nesting that Python can parse is no problem."""

import ast
import warnings
from collections.abc import Iterable, Iterator

Definition = ast.FunctionDef | ast.AsyncFunctionDef


def parse(source: bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # the worker that runs the code reports these
        return ast.parse(source)


def same_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """`nodes` and all below them in source order, less comprehension targets and function and class insides."""
    stack = list(nodes)[::-1]
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, ast.comprehension):
            stack += [*node.ifs, node.iter]
        elif not isinstance(node, Definition | ast.ClassDef | ast.Lambda):
            stack.extend(reversed(list(ast.iter_child_nodes(node))))


def tests_main(test: ast.expr) -> bool:
    """Whether `test` is `__name__ == "__main__"`, either way round."""
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
        case ast.Compare(ast.Constant("__main__"), [ast.Eq()], [ast.Name("__name__")]):
            return True
    return False


def dotted(node: ast.AST) -> tuple[str, ...]:
    """`a.b.c` as its three names, or nothing if `node` is any other expression."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return (node.id, *reversed(names)) if isinstance(node, ast.Name) else ()


def bound_name(node: ast.AST) -> str | None:
    """The name that `node` binds in the scope around it, unless it does so by importing."""
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, Definition | ast.ClassDef | ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
        return node.name
    return node.rest if isinstance(node, ast.MatchMapping) else None


def canonical(node: ast.AST) -> bytes:
    """What `node` means, without positions or spelling. Unlike `ast.dump`, it takes any depth."""
    tokens = []
    queue: list[object] = [node]
    for item in queue:
        if isinstance(item, ast.Constant):
            # Python refuses to write a very large integer in decimal.
            tokens.append(hex(item.value) if type(item.value) is int else ascii(item.value))
        elif isinstance(item, ast.AST):
            tokens.append(type(item).__name__)
            for field in item._fields:
                if (value := getattr(item, field, None)) not in (None, []):
                    tokens.append(f".{field}")
                    queue.append(value)
        elif isinstance(item, list):
            tokens.append(f"[{len(item)}")
            queue.extend(item)
        else:
            tokens.append(ascii(item))
    return " ".join(tokens).encode()
