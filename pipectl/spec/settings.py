"""The stage keys that hold one value, checked alike whether they were written out or computed."""

from collections.abc import Iterable, Mapping
from typing import Any

from pipectl.core.data import Opaque
from pipectl.core.problem import TaskError
from pipectl.lang.template import Template
from pipectl.spec.keys import ACTIONS, STAGE
from pipectl.spec.model import WHOLE, Settings, Stage
from pipectl.spec.shapes import Misfit, describe


def resolve_settings(stage: Stage, names: dict[str, Any], keys: Iterable[str] | None = None) -> Settings:
    """The stage's settings with its expressions, or just those of `keys`, worked out. None leaves a key unset."""
    computed = stage.computed
    if not computed:
        return stage.settings
    values = {}
    for key in computed if keys is None else filter(computed.__contains__, keys):
        value = computed[key].render(names)
        if key == "when":
            values[key] = _truth(value)
        elif value is not None or key in ACTIONS:
            values[key] = _checked(key, value)
    return stage.settings._replace(**values)


def render_table(key: str, templates: Mapping[str, Template], names: dict[str, Any]) -> dict[str, Any]:
    """The value of `args`, `params` or `env`."""
    table = {}
    for name, template in templates.items():
        value = template.render(names)
        if name != WHOLE:
            table[name] = value
        elif isinstance(value, dict) and all(isinstance(inner, str) for inner in value):
            table |= value
        else:
            raise TaskError(f"`{key}` must give a table of names, but it gives {describe(value)}")
    return table


def _truth(value: object) -> Any:
    if isinstance(value, Opaque):
        raise TaskError(f"`when` cannot tell whether {describe(value)} is true", "have its stage return a plain bool")
    return bool(value)


def _checked(key: str, value: object) -> Any:
    try:
        return STAGE[key].shape.check(value)
    except Misfit as misfit:
        quoted = misfit.hint and misfit.hint.endswith("without quotes")
        hint = "convert the text, as with `int(x)` or `x == 'true'`" if quoted else misfit.hint
        raise TaskError(f"`{key}` {misfit.complaint}", hint) from None
