"""The functions that an expression may call. Each takes the evaluation first, to pay for its work."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any

from pipectl.core.problem import TaskError
from pipectl.lang.access import as_file_path
from pipectl.lang.budget import MAX_ELEMENTS, OBJECT, STEP
from pipectl.lang.operations import Operations
from pipectl.lang.text import Raw, describe, to_json, to_text

Function = Callable[..., Any]


def call_function(work: Operations, name: str, /, *args: Any, **options: Any) -> Any:
    work.spend(STEP)
    try:
        return FUNCTIONS[name](work, *args, **options)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        # The call itself failed, and Python's words for that would count `work` as an argument.
        raise TaskError(f"`{name}()` does not take these arguments") from None


def _file_function(name: str) -> Function:
    """`glob` or `read`, which the caller supplies."""

    def call(work: Operations, path: Any, /) -> Any:
        path = as_file_path(path)
        if not isinstance(path, str):
            raise TaskError(f"`{name}()` needs a path, but got {describe(path)}")
        work.spend(1000)
        result = work.variable(name)(path)
        work.spend(len(result) * STEP if isinstance(result, (list, dict)) else 0)
        return result

    return call


def _dates(work: Operations, start: Any, stop: Any) -> list[date]:
    first, last = _as_date(start), _as_date(stop)
    count = (last - first).days
    work.make_list(count, 2 * OBJECT)
    return [first + timedelta(offset) for offset in range(count)]


def _as_date(value: Any) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    try:
        return date.fromisoformat(value)
    except (TypeError, ValueError):
        got = f"`{value[:40]}`" if isinstance(value, str) else describe(value)
        raise TaskError(f"`dates()` needs dates such as 2024-01-31, but got {got}") from None


def _days(work: Operations, n: Any) -> timedelta:
    if not isinstance(n, (int, float)):
        raise TaskError(f"`days()` needs a number, but got {describe(n)}")
    return timedelta(days=n)


def _writer(write: Callable[[Any], str]) -> Function:
    def call(work: Operations, value: Any, /) -> str:
        work.spend(work.weigh(value, "make text of"))
        text = write(value)
        work.make_text(len(text))
        return text

    return call


def _scalar(function: Function) -> Function:
    def call(work: Operations, *args: Any, **options: Any) -> Any:
        work.read((args, options), "convert")
        result = function(*args, **options)
        if isinstance(result, int):
            work.make_number(result.bit_length())
        return result

    return call


def _round(work: Operations, number: Any, ndigits: Any = None) -> Any:
    if isinstance(ndigits, int):
        work.make_number(abs(ndigits) * 4)  # rounding an integer works out 10**ndigits
    return round(work.signed(number), ndigits)


def _len(work: Operations, value: Any, /) -> int:
    return len(value if isinstance(value, (set, frozenset)) else work.elements(as_file_path(value), 0))


def _range(work: Operations, *bounds: Any) -> list[int]:
    numbers = range(*bounds)
    work.make_list(len(numbers[: MAX_ELEMENTS + 1]), OBJECT)
    return list(numbers)


def _zip(work: Operations, *lists: Any, strict: bool = False) -> list[Any]:
    columns = [work.elements(column) for column in lists]
    work.make_list(min(map(len, columns), default=0), OBJECT)
    return list(zip(*columns, strict=strict))


def _enumerate(work: Operations, values: Any, /, start: int = 0) -> list[Any]:
    return list(enumerate(work.elements(values, 2 * OBJECT), start))


def _ordering(function: Function) -> Function:
    """`sorted`, `min` or `max`."""

    def call(work: Operations, first: Any, /, *others: Any, key: Any = None, **options: Any) -> Any:
        values = work.elements((first, *others) if others else first, 2 * STEP)
        if key is None:
            work.read(values, "compare")
            return function(values, **options)
        return function(values, key=lambda value: work.compared(key(value)), **options)

    return call


def _sum(work: Operations, values: Any, /, start: Any = 0) -> Any:
    values = work.elements(values)
    if isinstance(start, list):  # Python's own would copy the list anew for each part
        return [element for part in (start, *values) for element in work.elements(part, 2 * STEP)]
    if isinstance(start, tuple):
        raise TaskError("`sum()` joins lists, not tuples", "start from `[]`")
    work.read(values, "add up")
    if any(isinstance(value, str) for value in values):
        raise TaskError("`sum()` needs numbers, but found text", "convert with `int()` or `float()`")
    return sum(values, start)


def _dict(work: Operations, pairs: Any = (), /, **entries: Any) -> dict[Any, Any]:
    if isinstance(pairs, dict):
        return {**work.entries(pairs), **entries}
    return {work.compared(key): entry for key, entry in map(work.elements, work.elements(pairs, OBJECT))} | entries


FUNCTIONS: dict[str, Function] = {
    "glob": _file_function("glob"),
    "read": _file_function("read"),
    "dates": _dates,
    "days": _days,
    "json": _writer(to_json),
    "raw": _writer(lambda value: Raw(to_text(value))),
    "str": _writer(str),
    "int": _scalar(int),
    "float": _scalar(float),
    "abs": _scalar(abs),
    "round": _round,
    "bool": lambda work, value, /: bool(work.tested(value)),
    "len": _len,
    "range": _range,
    "zip": _zip,
    "enumerate": _enumerate,
    "sorted": _ordering(sorted),
    "min": _ordering(min),
    "max": _ordering(max),
    "sum": _sum,
    "any": lambda work, values, /: any(map(work.tested, work.elements(values))),
    "all": lambda work, values, /: all(map(work.tested, work.elements(values))),
    "list": lambda work, values=(), /: list(work.elements(values)),
    "reversed": lambda work, values, /: list(work.elements(values))[::-1],
    "set": lambda work, values=(), /: set(map(work.compared, work.elements(values, OBJECT))),
    "dict": _dict,
}
