"""Text, or a value that is typed already, to a parameter's declared type."""

import json
import math
import os
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import Any

from pipectl.core.data import FilePath
from pipectl.lang.template import to_text
from pipectl.spec.document import MAX_NESTING, is_too_deep
from pipectl.spec.durations import parse_duration
from pipectl.spec.model import Param
from pipectl.spec.shapes import Misfit, describe

UNTYPED = "any"  # no type was declared, and the default's is known only once it is worked out
ORDERED = ("int", "float", "date", "datetime", "duration")
BOOLEANS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
DAYS_AGO = {"today": 0, "yesterday": 1}


def convert(param: Param, value: Any, root: str, today: date) -> Any:
    """`value` as the parameter takes it, a relative path starting from `root`. Raises Misfit."""
    value = as_type(param.type, value, root, today, param.secret)
    if param.items:
        value = [as_type(param.items, element, root, today, param.secret, "holds") for element in value]
    if param.choices or param.min is not None or param.max is not None:
        _check_limits(param, value, today)
    return value


def as_type(kind: str, value: Any, root: str, today: date, secret: bool = False, verb: str = "is") -> Any:
    parse, expected = _TYPES[kind]
    if isinstance(value, str) and kind in ("date", "datetime") and (word := value.strip().lower()) in DAYS_AGO:
        value = today - timedelta(DAYS_AGO[word])
    try:
        parsed = parse(value)
    except (ValueError, TypeError, OverflowError, RecursionError):
        found = "something else" if secret else describe(value)
        expected = expected if verb == "is" else f"a list in which each is {expected}"
        hint = "put it in quotes" if kind == "string" and isinstance(value, float) else None
        raise Misfit(f"must be {expected}, but it {verb} {found}", hint) from None
    return FilePath(os.path.abspath(os.path.join(root, parsed))) if kind == "path" else parsed


def type_of(value: object) -> str:
    return _NAMES.get(type(value), UNTYPED)


def _check_limits(param: Param, value: Any, today: date) -> None:
    kind, elements, verb = (param.items, value, "holds") if param.type == "list" else (param.type, [value], "is")

    def typed(limit: Any) -> Any:
        return as_type(kind or UNTYPED, limit, param.root, today)

    for element in elements:
        demand = None
        if param.choices and element not in map(typed, param.choices):
            demand = f"one of {', '.join(f'`{to_text(choice)}`' for choice in param.choices)}"
        elif param.min is not None and is_below(element, typed(param.min)):
            demand = f"at least {to_text(param.min)}"
        elif param.max is not None and is_below(typed(param.max), element):
            demand = f"at most {to_text(param.max)}"
        if demand:
            raise Misfit(
                f"must be {demand}" if param.secret else f"must be {demand}, but it {verb} `{to_text(element)}`"
            )


def is_below(low: Any, high: Any) -> bool:
    if isinstance(low, datetime) and (low.tzinfo is None) != (high.tzinfo is None):
        low, high = low.astimezone(), high.astimezone()  # a time with no offset is local
    return bool(low < high)


def _string(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return str(value)
    if isinstance(value, int | date):  # not a float, whose spelling is lost: 3.10 has become 3.1
        return to_text(value)
    raise TypeError


def _int(value: Any) -> int:
    if isinstance(value, bool) or (not isinstance(value, str) and value != int(value)):
        raise TypeError
    return int(value)


def _float(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(number := float(value)):
        raise TypeError
    return number


def _bool(value: Any) -> bool:
    if (flag := BOOLEANS.get(str(value).strip().lower())) is None:
        raise ValueError
    return flag


def _date(value: Any) -> date:
    return value if type(value) is date else date.fromisoformat(str.strip(value))


def _datetime(value: Any) -> datetime:
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    return datetime.fromisoformat(str.strip(value))


def _path(value: Any) -> str:
    path: str = os.fspath(value)
    if not path or "\0" in path:
        raise ValueError
    return os.path.expanduser(path)


def _list(value: Any) -> Any:
    if isinstance(value, str) and not value.lstrip().startswith("["):
        return [element.strip() for element in value.split(",")] if value.strip() else []
    return _container(list(value) if isinstance(value, list | tuple) else value, list)


def _container(value: Any, kind: type) -> Any:
    value = json.loads(value) if isinstance(value, str) else value
    if not isinstance(value, kind) or is_too_deep(value):  # type: ignore[arg-type]
        raise TypeError
    return value


_DEPTH = f"at most {MAX_NESTING} deep"
_TYPES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "string": (_string, "text"),
    "int": (_int, "a whole number"),
    "float": (_float, "a number such as 1.5"),
    "bool": (_bool, "true or false (or yes/no, on/off, 1/0)"),
    "date": (_date, "a date such as 2024-02-29, `today` or `yesterday`"),
    "datetime": (_datetime, "a date and time such as 2024-02-29T13:30:00"),
    "duration": (parse_duration, "a duration such as 500ms, 90s or 1h30m"),
    "path": (_path, "a path"),
    "list": (_list, f'a list such as a,b,c or the JSON ["a", "b"] ({_DEPTH})'),
    "dict": (lambda value: _container(value, dict), f'a table such as the JSON {{"a": 1}} ({_DEPTH})'),
    UNTYPED: (lambda value: value, "any value"),
}
_NAMES: dict[type, str] = {
    **{kind: kind.__name__ for kind in (int, float, bool, date, datetime, list, dict)},
    str: "string",
    timedelta: "duration",
    FilePath: "path",
}
