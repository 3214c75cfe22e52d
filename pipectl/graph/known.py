"""Evaluates what can be evaluated before anything has run."""

import itertools
import math
from typing import Any

from pipectl.core.problem import TaskError
from pipectl.lang.expression import Expression
from pipectl.lang.template import Template

Names = dict[str, Any]  # `params` and `env`, and `item` and `read` where those are known

LATER: Any = object()  # in place of a value that only the run can tell

# A longer loop is wired by the shape of its paths, so that wiring does not repeat the work of expanding it.
_MOST_ITEMS = 200


def is_known(expression: Expression, names: Names) -> bool:
    for ref in expression.refs:
        if ref[0] not in names or (ref[0] == "params" and (len(ref) < 2 or ref[1] not in names["params"])):
            return False
    return True


def value_of(source: Expression | Template, names: Names) -> Any:
    """The value, or LATER. An expression that fails is left to fail its task, which may never be asked for."""
    try:
        if isinstance(source, Expression):
            return source.evaluate(names) if is_known(source, names) else LATER
        return source.render(names) if all(is_known(part, names) for part in source.expressions) else LATER
    except TaskError:
        return LATER


def items_of(foreach: Template, names: Names, most: int = _MOST_ITEMS) -> tuple[int | None, list[Any] | None]:
    """How many items a loop has, and the items themselves if they are few. None for what is not known."""
    value = value_of(foreach, names)
    if isinstance(value, list | tuple | range):
        return len(value), list(value) if len(value) <= most else None
    if not isinstance(value, dict) or not all(isinstance(axis, list | tuple | range) for axis in value.values()):
        return None, None
    count = math.prod(map(len, value.values()))
    if count > most:
        return count, None
    return count, [dict(zip(value, row, strict=True)) for row in itertools.product(*value.values())]
