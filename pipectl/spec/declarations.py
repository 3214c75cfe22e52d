"""An entry of [params] to a Param."""

import os
from datetime import date
from typing import Any

from pipectl.core.problem import did_you_mean
from pipectl.lang.template import Template
from pipectl.spec.checker import BROKEN, Checker, sound
from pipectl.spec.keys import PARAM
from pipectl.spec.model import Param
from pipectl.spec.paramtypes import ORDERED, UNTYPED, as_type, convert, is_below, type_of
from pipectl.spec.shapes import Misfit
from pipectl.spec.source import Place


def read_param(checker: Checker, name: str, written: object, place: Place) -> Param:
    """A faulty declaration gives a parameter that takes anything, so that the fault is reported only once."""
    known_problems = len(checker.problems)
    if isinstance(written, dict) and written and not any(key in PARAM or did_you_mean(key, PARAM) for key in written):
        hint = f"a table as the default is written `{name} = {{ default = {{ ... }} }}`"
        checker.report(place, f"parameter `{name}` has none of the keys of a parameter", hint, on_key=True)
        written = {"default": written}
    elif not isinstance(written, dict):
        written = {"default": written}
    values = checker.table(written, PARAM, place, f"parameter `{name}`")
    if values.get("default", BROKEN) is not BROKEN:
        values["default"] = checker.template(values["default"], place, "default")
    if len(checker.problems) == known_problems:
        param = _typed(name, values, place)
        _check(checker, param)
        if len(checker.problems) == known_problems:
            return param
    default = Template("") if "default" in values else None
    return Param(name, UNTYPED, place, default, secret=bool(sound(values).get("secret")))


def _typed(name: str, values: dict[str, Any], place: Place) -> Param:
    if "choices" in values:
        values["choices"] = tuple(values["choices"])
    if "type" not in values:
        default = values.get("default")
        example = default.raw if default else next(iter(values.get("choices", ())), "")
        values["type"] = "list" if "items" in values else UNTYPED if default and default.only else type_of(example)
        if isinstance(example, list) and len(kinds := set(map(type_of, example))) == 1 and kinds <= {*ORDERED, "bool"}:
            values.setdefault("items", kinds.pop())
    return Param(name, place=place, root=os.path.dirname(place.file), **values)


def _check(checker: Checker, param: Param) -> None:
    place, root, today = param.place, param.root, date.today()
    if param.items and param.type != "list":
        checker.report(place.at("items"), "`items` is for lists", 'add `type = "list"`, or remove it', on_key=True)
        return
    kind = (param.items or UNTYPED) if param.type == "list" else param.type
    bounds = {key: bound for key, bound in (("min", param.min), ("max", param.max)) if bound is not None}
    if bounds and kind not in ORDERED:
        key = next(iter(bounds))
        hint = f"set `{'items' if param.type == 'list' else 'type'}` to one of {', '.join(ORDERED)}"
        checker.report(place.at(key), f"`{key}` is for numbers, dates and durations", hint, on_key=True)
        return
    try:
        for key, bound in bounds.items():
            bounds[key] = as_type(kind, bound, root, today)
        key = "choices"
        for choice in param.choices or ():
            as_type(kind, choice, root, today, verb="holds")
        key = "min"
        if len(bounds) == 2 and is_below(bounds["max"], bounds["min"]):
            raise Misfit("is above its `max`", "swap them")
        key = "default"
        if param.default and not param.default.expressions:
            convert(param, param.default.raw, root, today)
    except Misfit as misfit:
        checker.report(place.at(key), f"the `{key}` of parameter `{param.name}` {misfit.complaint}", misfit.hint)
