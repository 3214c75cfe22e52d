"""What `.name` and `[key]` may reach. Nothing here hands out an attribute that is not listed."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from pathlib import PurePath, PurePosixPath
from typing import Any

from pipectl.core.data import FilePath, Opaque, PathList, View
from pipectl.core.problem import TaskError, did_you_mean
from pipectl.lang.text import describe, not_plain

VARIABLES = frozenset({"params", "env", "item", "inputs", "outputs", "stages", "task", "run"})

_PATH_PARTS = frozenset({"name", "stem", "suffix", "parent"})
_DAY = ("year", "month", "day")
_CLOCK = ("hour", "minute", "second", "microsecond")
_PROPERTIES: dict[type, tuple[str, ...]] = {
    FilePath: (*_PATH_PARTS, "parts", "suffixes", "parents"),
    date: _DAY,
    datetime: _DAY + _CLOCK,
    time: _CLOCK,
    timedelta: ("days", "seconds", "microseconds"),
    type(date.min.isocalendar()): ("year", "week", "weekday"),
}


def attribute(value: Any, name: str) -> Any:
    """`value.name`, which for a table is the same as `value['name']`."""
    kind = type(value)
    if kind is dict:
        if name in value:
            return value[name]
    elif kind is FilePath and name in _PATH_PARTS:
        return getattr(value, name)
    elif isinstance(value, View):
        return value.lookup(name)
    if isinstance(value, (PathList, Mapping, Opaque)):
        return subscript(value, name)
    value = as_file_path(value)
    properties = _PROPERTIES.get(type(value), ())
    if name not in properties:
        raise _missing(f"{describe(value)} has no `.{name}`", name, value, properties)
    if type(value) is not FilePath or name in _PATH_PARTS:
        return getattr(value, name)
    return [as_file_path(part) for part in getattr(PurePosixPath(value), name)]


def subscript(value: Any, key: Any) -> Any:
    if isinstance(value, Mapping):
        if key in value:
            return value[key]
        raise _missing(f"the table has no key `{key}`", key, value, value)
    if isinstance(value, Opaque):
        raise not_plain(value, "look inside")
    if isinstance(key, str):
        if isinstance(value, View):
            return value.lookup(key)
        if isinstance(value, PathList):
            return _named_path(value, key)
        raise TaskError(f"{describe(value)} has no key `{key}`")
    if not isinstance(value, (list, tuple, str, bytes)):
        raise TaskError(f"{describe(value)} has no numbered elements")
    try:
        return value[key]
    except IndexError:
        raise TaskError(f"there is no element {key} in {describe(value)} of length {len(value)}") from None


def setting(scope: str, table: Any, name: str) -> Any:
    """`params.name` or `env.name`, which deserve better words than any other missing key."""
    try:
        return table[name]
    except KeyError:
        if scope == "env":
            hint = f"set it, or give a default with `env.get('{name}', '...')`"
            raise TaskError(f"the environment variable `{name}` is not set", hint) from None
        for spelling in table:
            if spelling.replace("-", "_") == name:
                return table[spelling]
        raise TaskError(f"no parameter is named `{name}`", did_you_mean(name, table)) from None


def unavailable(name: str) -> TaskError:
    hints = {
        "item": "only a stage with `foreach` or `follows` has one, and not in `foreach` itself",
        "inputs": "it can be used once the task's `inputs` are known, as in `run` or `args`",
        "outputs": "it can be used once the task's `outputs` are known, as in `run` or `args`",
    }
    return TaskError(f"`{name}` is not available here", hints.get(name))


def as_file_path(value: Any) -> Any:
    """Both kinds of path behave alike in an expression."""
    return FilePath(value) if isinstance(value, PurePath) else value


def _named_path(paths: PathList, name: str) -> Any:
    for spelling, entry in paths.named.items():
        if name in (spelling, spelling.replace("-", "_")):
            return entry
    if not paths.named:
        hint = f"take one with `[0].{name}`" if name in _PATH_PARTS else "write them as a table to give them names"
        raise TaskError(f"a list of paths has no `.{name}`", hint)
    raise _missing(f"no path is named `{name}`", name, None, paths.named)


def _missing(message: str, name: Any, value: Any, known: Iterable[Any]) -> TaskError:
    names = [key for key in known if isinstance(key, str)][:1000]
    hint = did_you_mean(str(name)[:100], names)
    if not hint and isinstance(name, str) and callable(getattr(type(value), name, None)):
        hint = f"to call a method, write `.{name}()`"
    if not hint and names:
        hint = "it has " + ", ".join(f"`{key}`" for key in sorted(names)[:10]) + (", ..." if len(names) > 10 else "")
    return TaskError(message, hint)
