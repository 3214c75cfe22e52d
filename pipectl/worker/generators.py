"""Generators: `call` makes futures, and a generator's run collects them as tasks for pipectl to schedule."""

from __future__ import annotations

from pipectl.worker.values import Shelf, identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, NoReturn

    from pipectl.worker.protocol import Call, Expansion, Saved

_MOST_CALLS = 1_000_000


class _Call:
    __slots__ = ("after", "position", "work")

    def __init__(self, work: tuple[Callable[..., object], tuple[Any, ...], dict[str, Any]]) -> None:
        self.work = work
        self.after: list[Future] = []
        self.position: int | None = None


class Future:
    """The value that a call will have. Pass it to other calls, whole or as `future["key"]`, or return it."""

    __slots__ = ("_call", "_keys")

    def __init__(self, call: _Call, keys: tuple[object, ...] = ()) -> None:
        self._call = call
        self._keys = keys

    def __getitem__(self, key: object) -> Future:
        return Future(self._call, (*self._keys, key))

    def after(self, *others: Future | list[Future]) -> Future:
        """Start this call only once `others` have succeeded, without taking their values."""
        if self._call.position is not None:
            raise TypeError("this call was already yielded; write `yield call(...).after(other)`")
        self._call.after += _futures_in(others)
        return self

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            "a future has no value inside the generator; pass it to another call(...), which gets the value"
        )

    __bool__ = __iter__ = __str__ = __eq__ = __lt__ = __gt__ = __le__ = __ge__ = __reduce__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __len__ = _refuse
    __hash__ = object.__hash__


def call(function: Callable[..., object], /, *args: object, **kwargs: object) -> Future:
    """Describe a call of `function`. Yield it from a generator stage to make it a task of its own."""
    if not callable(function):
        raise TypeError(f"call() takes a function and then its arguments, as in call(square, 10), not {function!r}")
    if "<" in getattr(function, "__qualname__", ""):
        raise TypeError(f"call() needs a function defined at the top level of a module, not {function.__qualname__}")
    return Future(_Call((function, args, kwargs)))


def expand(generator: Any, refer_to_shared: Callable[[object], object]) -> tuple[Saved | None, Expansion]:
    """Run the generator to its end. Gives its value, if that takes no future, and its calls."""
    collector = _Collector(refer_to_shared)
    yielded = last = None
    while True:
        try:
            yielded = generator.send(yielded if _can_receive(generator) else None)
        except StopIteration as stop:
            return collector.conclude(last if stop.value is None else stop.value)
        try:
            for future in _futures_in(yielded):
                collector.add(future._call)
        except TypeError as error:
            generator.throw(error)  # so that the traceback shows the yield
        last = yielded


def _can_receive(generator: Any) -> bool:
    """Not while it is inside `yield from` a list."""
    while inner := getattr(generator, "gi_yieldfrom", None):
        generator = inner
    return hasattr(generator, "send")


def _futures_in(value: object) -> Iterator[Future]:
    if isinstance(value, Future):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _futures_in(member)
    else:
        raise TypeError(f"expected call(...), not {type(value).__name__}; to give several values, return a list")


class _Collector:
    def __init__(self, refer_to_shared: Callable[[object], object]) -> None:
        self._calls: list[Call] = []
        self._refer_to_shared = refer_to_shared

    def add(self, call: _Call, label: str | None = None) -> int:
        if call.position is None:
            if len(self._calls) >= _MOST_CALLS:
                raise TypeError(f"one generator may make {_MOST_CALLS:,} calls; give each call more of the work")
            after = tuple(self.add(future._call) for future in call.after)
            saved, taken = self._save(call.work)
            function = getattr(call.work[0], "func", call.work[0])  # a partial has no name
            self._calls.append((label or getattr(function, "__name__", type(function).__name__), saved, taken, after))
            call.position = len(self._calls) - 1
        return call.position

    def conclude(self, value: object) -> tuple[Saved | None, Expansion]:
        if isinstance(value, Future) and not value._keys:
            return None, (self._calls, self.add(value._call))
        saved, taken = self._save(value)
        if taken:
            return None, (self._calls, self.add(_Call((identity, (value,), {})), "return"))
        return (None if value is None else saved), (self._calls, None)

    def _save(self, value: object) -> tuple[Saved, tuple[int, ...]]:
        """Futures are numbered within the value, so that its digest does not depend on the calls before it."""
        taken: dict[int, int] = {}

        def refer(part: object) -> object:
            if type(part) is Future:
                return "future", taken.setdefault(self.add(part._call), len(taken)), part._keys
            return self._refer_to_shared(part)

        return Shelf.current.save(value, refer), tuple(taken)
