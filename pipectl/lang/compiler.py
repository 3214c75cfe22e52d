"""Checks an expression and compiles it.

The user's syntax tree is never compiled itself. A new one is built from the kinds of node that are listed here, in
which every step that touches a value is a call to `Operations`, and which has no builtins to reach.
"""

import ast
import re
from typing import Any

from pipectl.core.problem import TaskError, did_you_mean
from pipectl.lang.access import VARIABLES
from pipectl.lang.budget import STEP
from pipectl.lang.functions import FUNCTIONS, call_function
from pipectl.lang.methods import METHOD_NAMES, call_method
from pipectl.lang.operations import Operations
from pipectl.lang.syntax import Piece, chain, parse_tree, path_pieces

_WORK = "<work>"  # no expression can spell these names
_GLOBALS = {"__builtins__": {}, "<function>": call_function, "<method>": call_method}
_SETTINGS = ("params", "env")
_SYMBOLS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
}
_TOML_SPELLINGS = {"true": True, "false": False}


class Program:
    def __init__(self, source: str) -> None:
        self.refs: set[tuple[str, ...]] = set()
        self.file_arguments: list[tuple[str, list[Piece]]] = []
        self.uses_raw = False
        self._source = source
        self._bound: frozenset[str] = frozenset()  # the variables of enclosing comprehensions and lambdas
        tree = parse_tree(source)
        self.path = chain(tree, self._bound)
        function = ast.Expression(_lambda(_WORK, self._build(tree)))
        self._function = eval(compile(ast.fix_missing_locations(function), "<expression>", "eval"), _GLOBALS)

    def run(self, names: dict[str, Any]) -> Any:
        work = Operations(names)
        value = self._function(work)
        work.weigh(value, None)
        return value

    def _build(self, node: ast.expr) -> ast.expr:
        if path := chain(node, self._bound):
            return self._reference(path)
        match node:
            case ast.Constant(str() | int() | float() | None):
                return node
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute(value, name):
                return _operation("attribute", self._build(value), name)
            case ast.Subscript(value, ast.Slice(start, stop, step)):
                bounds = [bound and self._build(bound) for bound in (start, stop, step)]
                return _operation("slice", self._build(value), *bounds)
            case ast.Subscript(value, key):
                return _operation("subscript", self._build(value), self._build(key))
            case ast.BinOp(left, op, right) if type(op) in _SYMBOLS:
                return _operation("binary", _SYMBOLS[type(op)], self._build(left), self._build(right))
            case ast.UnaryOp(op, operand):
                return ast.UnaryOp(op, self._checked("tested" if isinstance(op, ast.Not) else "signed", operand))
            case ast.BoolOp(op, [*tests, last]):
                return ast.BoolOp(op, [*(self._checked("tested", test) for test in tests), self._build(last)])
            case ast.IfExp(test, body, otherwise):
                return ast.IfExp(self._checked("tested", test), self._build(body), self._build(otherwise))
            case ast.Compare():
                return self._comparison(node)
            case ast.List(elements) | ast.Tuple(elements):
                return type(node)(self._elements(elements), ast.Load())
            case ast.Set(elements):
                return _call("<function>", "set", ast.List(self._elements(elements), ast.Load()))
            case ast.Dict(keys, values):
                return ast.Dict(
                    [key and self._checked("compared", key) for key in keys],
                    [self._build(v) if k else self._checked("entries", v) for k, v in zip(keys, values, strict=True)],
                )
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node)
            case ast.JoinedStr(pieces):
                return _operation("joined", *map(self._build, pieces))
            case ast.FormattedValue(value, conversion, spec):
                letter = chr(conversion) if conversion > 0 else None
                return _operation("formatted", self._build(value), letter, self._build(spec) if spec else "")
            case ast.Call(ast.Name(name)) if name not in self._bound:
                return self._function_call(name, node)
            case ast.Call(ast.Attribute(value, name)):
                return self._method_call(value, name, node)
            case ast.Lambda():
                raise TaskError("`lambda` is only for the `key=` of `sorted`, `min` and `max`, with one argument")
        raise TaskError(f"an expression cannot hold `{ast.unparse(node)}`", "move the work to a `call` stage")

    def _checked(self, check: str, node: ast.expr) -> ast.expr:
        return _operation(check, self._build(node))

    def _elements(self, nodes: list[ast.expr]) -> list[ast.expr]:
        return [
            ast.Starred(self._checked("elements", node.value), ast.Load())
            if isinstance(node, ast.Starred)
            else self._build(node)
            for node in nodes
        ]

    def _reference(self, path: tuple[str, ...]) -> ast.expr:
        if path == ("stages",):
            raise TaskError("`stages` must be followed by a stage's name", "write it out, as in `stages.clean.value`")
        self.refs.add(path)
        variable, *keys = path
        if variable not in _SETTINGS:
            built = _operation("variable", variable)
        elif keys:
            built = _operation("setting", variable, keys.pop(0))
        else:
            built = _operation("settings", variable)
        for key in keys:
            built = _operation("attribute", built, key)
        return built

    def _one_setting(self, table: ast.expr, key: ast.expr) -> ast.expr | None:
        """`table`, if it is `params` or `env` and is only asked about the literal `key`."""
        match chain(table, self._bound), key:
            case ((scope,), ast.Constant(str(name))) if scope in _SETTINGS:
                self.refs.add((scope, name))
                return _operation("variable", scope)
        return None

    def _name(self, name: str) -> ast.expr:
        if name in self._bound:
            return ast.Name(name, ast.Load())
        if name in _TOML_SPELLINGS:
            return ast.Constant(_TOML_SPELLINGS[name])
        if name in FUNCTIONS:
            raise TaskError(f"`{name}` is a function", f"call it, as in `{name}(...)`")
        hint = did_you_mean(name, [*VARIABLES, *self._bound, "None"])
        if hyphenated := re.search(rf"\.([\w-]+-{name}\b[\w-]*)", self._source):
            hint = f"`-` subtracts, so spell that name `{hyphenated[1].replace('-', '_')}`"
        raise TaskError(f"unknown name `{name}`", hint or f"write `params.{name}` for a parameter, `'{name}'` for text")

    def _comparison(self, node: ast.Compare) -> ast.expr:
        match node:
            case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [ast.Constant(None | True | False) as constant]):
                same = _operation("identical", self._build(left), constant)
                return same if isinstance(op, ast.Is) else ast.UnaryOp(ast.Not(), same)
        if any(isinstance(op, (ast.Is, ast.IsNot)) for op in node.ops):
            raise TaskError("`is` is only for `None`, `True` and `False`", "use `==`")
        operands = [self._checked("compared", operand) for operand in (node.left, *node.comparators[:-1])]
        last = node.comparators[-1]
        if isinstance(node.ops[-1], (ast.In, ast.NotIn)):
            only_key = self._one_setting(last, node.left) if len(node.ops) == 1 else None
            operands.append(only_key or self._checked("searched", last))
        else:
            operands.append(self._checked("compared", last))
        return ast.Compare(operands[0], node.ops, operands[1:])

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp) -> ast.expr:
        outer, loops = self._bound, []
        results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        for number, loop in enumerate(node.generators, 1):
            each_turn = [*loop.ifs, *(results if loop is node.generators[-1] else [node.generators[number].iter])]
            values = _operation("elements", self._build(loop.iter), _cost(each_turn))
            self._bound |= _loop_variables(loop.target)
            loops.append(ast.comprehension(loop.target, values, [self._checked("tested", t) for t in loop.ifs], 0))
        built: ast.expr
        if isinstance(node, ast.DictComp):
            built = ast.DictComp(self._checked("compared", node.key), self._build(node.value), loops)
        else:
            built = ast.ListComp(self._build(node.elt), loops)
        self._bound = outer
        return _call("<function>", "set", built) if isinstance(node, ast.SetComp) else built

    def _function_call(self, name: str, node: ast.Call) -> ast.expr:
        if name not in FUNCTIONS:
            hint = did_you_mean(name, FUNCTIONS) or "move the work to a `call` stage"
            raise TaskError(f"unknown function `{name}`", hint)
        self.uses_raw |= name == "raw"
        built = _call("<function>", name, *self._elements(node.args))
        built.keywords = self._keywords(node, takes_key=name in ("sorted", "min", "max"))
        if name in ("glob", "read"):
            if len(node.args) != 1 or node.keywords or isinstance(node.args[0], ast.Starred):
                raise TaskError(f"`{name}()` takes one path")
            self.refs.add((name,))
            self.file_arguments.append((name, path_pieces(node.args[0], self._bound)))
        return built

    def _method_call(self, value: ast.expr, name: str, node: ast.Call) -> ast.expr:
        if name not in METHOD_NAMES:
            hint = did_you_mean(name, METHOD_NAMES) or "expressions cannot change values or touch files"
            if name in ("name", "stem", "suffix", "parent"):
                hint = f"write `.{name}` without brackets"
            raise TaskError(f"an expression cannot call `.{name}()`", hint)
        only_key = self._one_setting(value, node.args[0]) if name == "get" and node.args else None
        built = _call("<method>", only_key or self._build(value), name, *self._elements(node.args))
        built.keywords = self._keywords(node, takes_key=False)
        return built

    def _keywords(self, node: ast.Call, takes_key: bool) -> list[ast.keyword]:
        built: dict[str, ast.expr] = {}
        for keyword in node.keywords:
            if keyword.arg is None or keyword.arg in built:
                raise TaskError("each keyword argument must be written out, once")
            build = self._sort_key if takes_key and keyword.arg == "key" else self._build
            built[keyword.arg] = build(keyword.value)
        return [ast.keyword(name, value) for name, value in built.items()]

    def _sort_key(self, node: ast.expr) -> ast.expr:
        argument = ast.Name("<element>", ast.Load())
        match node:
            case ast.Name(name) if name in FUNCTIONS and name not in self._bound:
                variable, body = argument.id, ast.Call(node, [argument], [])
            case ast.Attribute(ast.Name("str"), name):
                variable, body = argument.id, ast.Call(ast.Attribute(argument, name, ast.Load()), [], [])
            case ast.Lambda(ast.arguments([], [ast.arg(variable)], None, [], [], None, [])):
                return self._key_function(variable, node.body)
            case _:
                raise TaskError("`key=` needs a function", "write it as `key=lambda row: row.name`")
        return self._key_function(variable, body)

    def _key_function(self, variable: str, body: ast.expr) -> ast.expr:
        outer = self._bound
        self._bound |= {variable}
        paid = ast.BoolOp(ast.Or(), [_operation("spend", _cost([body])), self._build(body)])
        self._bound = outer
        return _lambda(variable, paid)


def _loop_variables(target: ast.expr) -> set[str]:
    match target:
        case ast.Name(name):
            return {name}
        case ast.Tuple(targets) | ast.List(targets):
            return set().union(*map(_loop_variables, targets))
    raise TaskError(f"a loop variable must be a plain name, not `{ast.unparse(target)}`")


def _cost(nodes: list[ast.expr]) -> int:
    return STEP * (2 + sum(isinstance(inner, ast.expr) for node in nodes for inner in ast.walk(node)))


def _nodes(arguments: tuple[Any, ...]) -> list[ast.expr]:
    return [argument if isinstance(argument, ast.expr) else ast.Constant(argument) for argument in arguments]


def _operation(name: str, *arguments: Any) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(_WORK, ast.Load()), name, ast.Load()), _nodes(arguments), [])


def _call(dispatcher: str, *arguments: Any) -> ast.Call:
    return ast.Call(ast.Name(dispatcher, ast.Load()), [ast.Name(_WORK, ast.Load()), *_nodes(arguments)], [])


def _lambda(variable: str, body: ast.expr) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], [ast.arg(variable)], None, [], [], None, []), body)
