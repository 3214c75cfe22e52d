"""How a value becomes text."""

import os
from datetime import date, time, timedelta
from pathlib import PurePath
from typing import Any

from pipectl.core.data import Opaque, View
from pipectl.core.problem import TaskError

COLLECTIONS = (list, tuple, set, frozenset)


class Raw(str):
    """Shell code, from `raw()`. Anywhere but in a command it is ordinary text."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def to_text(value: Any) -> str:
    """A list's elements are joined by spaces, a table is JSON, and `None` is nothing."""
    if isinstance(value, str):
        return str(value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float)):
        return str(value)
    if isinstance(value, COLLECTIONS):
        return " ".join(to_words(value))
    if isinstance(value, dict):
        return to_json(value)
    return _scalar_text(value)


def to_words(value: Any) -> list[str]:
    """One text for each element of a list, however nested. Any other value is one word."""
    if not isinstance(value, COLLECTIONS):
        return [to_text(value)]
    words = []
    for element in in_order(value):
        if isinstance(element, str):
            words.append(str(element))
        else:
            words += to_words(element)
    return words


def to_json(value: Any) -> str:
    import json

    return json.dumps(json_ready(value), ensure_ascii=False)


def in_order(values: Any) -> Any:
    """A set's own order differs from one process to the next, which would make results differ too."""
    if not isinstance(values, (set, frozenset)):
        return values
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=repr)


def describe(value: Any) -> str:
    """The kind of a value, for messages."""
    if isinstance(value, Opaque):
        return value.describe()
    kinds = (
        (type(None), "None"),
        (bool, "a bool"),
        ((int, float), "a number"),
        (PurePath, "a path"),
        (str, "text"),
        ((list, tuple), "a list"),
        ((dict, View), "a table"),
        (timedelta, "a duration"),
    )
    return next((words for kind, words in kinds if isinstance(value, kind)), f"a {type(value).__name__}")


def not_plain(value: Any, attempt: str) -> TaskError:
    """The error for doing `attempt` to a value that is not plain data."""
    if isinstance(value, View):
        return TaskError(f"cannot {attempt} a whole stage, task or run", "name one part of it, as in `stages.a.value`")
    hint = "pass it whole to a `call` stage, or return plain data in its place, as `.item()` and `.tolist()` give"
    return TaskError(f"cannot {attempt} {describe(value)}, which is not plain data", hint)


def json_ready(value: Any, strict: bool = False) -> Any:
    """`strict` JSON has no NaN or infinity, so those become text."""
    if isinstance(value, str):
        return str(value)
    if value is None or isinstance(value, (int, float)):
        return str(value) if strict and isinstance(value, float) and value - value != 0 else value
    if isinstance(value, dict):
        return {to_text(key) if key is not None else key: json_ready(entry, strict) for key, entry in value.items()}
    if isinstance(value, COLLECTIONS):
        return [json_ready(element, strict) for element in in_order(value)]
    return _scalar_text(value)


def _scalar_text(value: Any) -> str:
    if isinstance(value, (PurePath, bytes)):
        return os.fsdecode(value)
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, timedelta):
        return _duration_text(value)
    if isinstance(value, (Opaque, View)):
        raise not_plain(value, "make text of")
    return str(value)


def _duration_text(span: timedelta) -> str:
    """In one unit, which a parameter, `sleep` and `timeout` can all read: `90s`, not `1m30s`."""
    for unit, size in (("h", timedelta(hours=1)), ("m", timedelta(minutes=1))):
        if span and not span % size:
            return f"{span // size}{unit}"
    if span.microseconds:
        return f"{span / timedelta(milliseconds=1):.3f}".rstrip("0").rstrip(".") + "ms"
    return f"{span // timedelta(seconds=1)}s"
