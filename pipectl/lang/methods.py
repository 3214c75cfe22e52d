"""The methods that an expression may call. None of them changes its object or touches the disk."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from pathlib import PurePosixPath
from string import Formatter
from typing import Any

from pipectl.core.data import FilePath, Opaque, View, safe_path
from pipectl.core.problem import TaskError, did_you_mean
from pipectl.lang.access import as_file_path
from pipectl.lang.budget import OBJECT, STEP
from pipectl.lang.operations import Operations
from pipectl.lang.text import describe, not_plain

_PADDING = {"center", "ljust", "rjust", "zfill"}
_SPLITTING = {"split", "rsplit", "splitlines"}
_SEARCHING = {"count", "endswith", "find", "index", "rfind", "rindex", "startswith"}
_TEXT = {
    *_PADDING,
    *_SPLITTING,
    *_SEARCHING,
    *("capitalize", "casefold", "lower", "swapcase", "title", "upper"),
    *("isalnum", "isalpha", "isascii", "isdecimal", "isdigit", "isidentifier", "islower", "isnumeric"),
    *("isprintable", "isspace", "istitle", "isupper"),
    *("lstrip", "rstrip", "strip", "removeprefix", "removesuffix", "partition", "rpartition"),
    *("expandtabs", "format", "join", "replace"),
}
_PATH = {
    *("with_name", "with_stem", "with_suffix", "joinpath", "relative_to"),
    *("as_posix", "is_absolute", "is_relative_to", "match"),
}
_TIME = {"isoformat", "replace", "strftime"}
_DATE = {*_TIME, "ctime", "isocalendar", "isoweekday", "toordinal", "weekday"}
_SET = {"difference", "intersection", "isdisjoint", "issubset", "issuperset", "symmetric_difference", "union"}

# A subclass comes before its base.
_METHODS: tuple[tuple[type | tuple[type, ...], set[str]], ...] = (
    (FilePath, _TEXT | _PATH),
    (str, _TEXT),
    (Mapping, {"get", "items", "keys", "values"}),
    ((list, tuple), {"count", "index"}),
    ((set, frozenset), _SET),
    (datetime, {*_DATE, "date", "time", "timestamp"}),
    (date, _DATE),
    (time, _TIME),
    (timedelta, {"total_seconds"}),
    (float, {"is_integer"}),
)
METHOD_NAMES = frozenset().union(*(names for _, names in _METHODS))


def call_method(work: Operations, value: Any, name: str, /, *args: Any, **options: Any) -> Any:
    if isinstance(value, (Opaque, View)):
        raise not_plain(value, "call a method of")
    value = as_file_path(value)
    known = next((names for kind, names in _METHODS if isinstance(value, kind)), set())
    if name not in known:
        hint = "write `' '.join(the_list)`" if name == "join" else did_you_mean(name, known)
        raise TaskError(f"{describe(value)} has no method `{name}`", hint)
    work.spend(OBJECT)
    if isinstance(value, Mapping):
        return _table_method(work, value, name, args, options)
    args = tuple(map(work.compared, args))
    options = {key: work.compared(option) for key, option in options.items()}
    if name in _PATH:
        work.spend(OBJECT * (len(value) + work.weigh(args, None)))
        result = getattr(PurePosixPath(value), name)(*args, **options)
        return safe_path(str(result)) if isinstance(result, PurePosixPath) else result
    if isinstance(value, str):
        return _text_method(work, value, name, args, options)
    work.read(value, "compare")
    if name in _SET:
        work.make_list(len(value) + sum(len(work.elements(other)) for other in args), OBJECT)
    elif name == "strftime":
        work.make_text(256 * work.weigh((args, options), None))  # the most that Python lets a format grow
    return getattr(value, name)(*args, **options)


def _table_method(
    work: Operations, table: Mapping[Any, Any], name: str, args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if name == "get":
        return table.get(*map(work.compared, args[:1]), *args[1:], **options)
    work.make_list(len(table), OBJECT)
    return list(getattr(table, name)(*args, **options))


def _text_method(work: Operations, text: str, name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if name == "format":
        work.spend(len(text) * STEP)
        return _Formatter(work).vformat(text, args, options)
    if name == "join" and len(args) == 1:
        pieces = [as_file_path(piece) for piece in work.elements(args[0])]
        for piece in pieces:
            if not isinstance(piece, str):
                hint = "convert each element, as in `','.join(str(x) for x in ...)`"
                raise TaskError(f"`join` needs a list of text, but found {describe(piece)}", hint)
        work.make_text(len(text) * len(pieces) + sum(map(len, pieces)))
        return text.join(pieces)
    given = (*args, *options.values())
    if name in _SEARCHING:
        work.read(text, "search")
    else:
        work.make_text(len(text) + _growth(text, name, given))
    if name in _SPLITTING:
        work.make_list(_most_parts(text, name, args[0] if args else options.get("sep")), OBJECT)
    return getattr(text, name)(*args, **options)


def _growth(text: str, name: str, given: tuple[Any, ...]) -> int:
    """The most that a method can add to the text. Arguments of the wrong type are left for it to refuse."""
    match given:
        case (int(width), *_) if name in _PADDING:
            return max(width, 0)
        case (int(size),) if name == "expandtabs":
            return text.count("\t") * max(size, 0)
        case (str(old), str(new), *_) if name == "replace":
            return text.count(old) * max(len(new) - len(old), 0)
    return 0


def _most_parts(text: str, name: str, separator: Any) -> int:
    if name == "splitlines":
        separator = "\n"
    return text.count(separator) if isinstance(separator, str) else sum(map(text.count, " \t\n"))


class _Formatter(Formatter):
    """`str.format` without its way into attributes."""

    def __init__(self, work: Operations) -> None:
        self.work = work

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        if "." in field_name or "[" in field_name:
            raise TaskError("`format` cannot look inside its arguments", "use an f-string")
        try:
            return super().get_field(field_name, args, kwargs)
        except LookupError:
            raise TaskError(f"`format` was given no value for `{{{field_name}}}`") from None

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        self.work.make_text(self.work.weigh(value, "make text of") if conversion else 0)
        return super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        return self.work.formatted(value, None, format_spec)
