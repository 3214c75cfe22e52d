"""Parameter defaults, which may use other parameters and the environment."""

from collections.abc import Mapping
from typing import Any

from pipectl.core.problem import TaskError
from pipectl.lang.budget import Budget
from pipectl.spec.checker import Checker
from pipectl.spec.model import Param, params_in

_MAX_SIZE = 10_000_000


def order_defaults(checker: Checker, params: Mapping[str, Param]) -> tuple[tuple[str, Param], ...]:
    """The parameters, each after those that its default uses, or nothing if no default uses any."""
    uses = {name: _used_params(param, params) for name, param in params.items()}
    if not any(uses.values()):
        return ()
    from graphlib import CycleError, TopologicalSorter

    while True:
        try:
            return tuple((name, params[name]) for name in TopologicalSorter(uses).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            message = f"parameter defaults form a cycle: {' -> '.join(cycle)}"
            checker.report(params[cycle[0]].place.at("default"), message, "give one of them a plain default")
            uses.update({name: [] for name in cycle})


def render_default(param: Param, values: Mapping[str, Any], environ: Mapping[str, str]) -> Any:
    """The default, or None if there is none or it needs something that has no value. Raises TaskError."""
    default = param.default
    if default is None or not default.expressions:
        return default and default.raw
    refs = [ref for expression in default.expressions for ref in expression.refs]
    names = {"params": values, "env": environ}
    try:
        value = default.render(names)
    except TaskError:
        if any(ref[1] not in names[ref[0]] for ref in refs if ref[0] in names and len(ref) > 1):
            return None
        raise
    # Defaults made from each other could otherwise double in size at each step.
    if Budget().weigh(value, None) > _MAX_SIZE:
        raise TaskError(f"it is larger than {_MAX_SIZE // 10**6} MB", "make the value in a stage")
    return value


def _used_params(param: Param, params: Mapping[str, Param]) -> list[str]:
    return sorted(params_in(param.default.expressions) & params.keys()) if param.default else []
