"""Values with `store = false`, which each worker makes for itself and keeps."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager, AbstractContextManager, ContextDecorator, ExitStack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from pipectl.worker.protocol import CallJob


class SharedValues:
    current: SharedValues

    def __init__(self, invoke: Callable[[CallJob], object], wait: Callable[[Any], object]) -> None:
        self._invoke = invoke
        self._wait = wait
        self._made: dict[str, tuple[object, ExitStack]] = {}
        self._references: dict[int, tuple[str, str, CallJob]] = {}
        self._takers: dict[str, set[str]] = {}  # the shared values that were made from each
        self._making: list[str] = []
        self.used: set[str] = set()  # by the current task
        self.unmade = ""  # the function that failed to make one for it

    def get(self, key: str, job: CallJob) -> object:
        self.used.add(key)
        self._takers.setdefault(key, set()).update(self._making)
        if key not in self._made:
            self._making.append(key)
            try:
                value, exits = self._made[key] = self._enter(self._invoke(job))
            except Exception:
                self.unmade = self.unmade or ":".join(job[0] or ())
                raise
            finally:
                self._making.pop()
            # A number or a short text may be one object with others of its value.
            is_short = isinstance(value, (str, bytes)) and len(value) < 4
            if not (is_short or isinstance(value, (type(None), int)) or (type(value) is tuple and not value)):
                self._references[id(value)] = ("shared", key, job)
                exits.callback(self._references.pop, id(value), None)
        return self._made[key][0]

    def refer(self, value: object) -> object:
        """How to make `value` again, if it is a shared one. This lets a generator hand it to its calls."""
        return self._references.get(id(value))

    def drop_used(self) -> None:
        """A task failed, and may have left what it used in a bad state."""
        self._drop(self.used.union(*(self._takers[key] for key in self.used)))

    def close(self) -> None:
        self._drop(set(self._made))

    def _drop(self, keys: set[str]) -> None:
        with ExitStack() as leaving:
            for key in [key for key in self._made if key in keys]:
                leaving.callback(self._made.pop(key)[1].close)

    def _enter(self, value: Any) -> tuple[object, ExitStack]:
        exits = ExitStack()
        # Only what contextlib's decorators make: a connection is a context manager too, with another meaning.
        if isinstance(value, ContextDecorator) and isinstance(value, AbstractContextManager):
            return exits.enter_context(value), exits
        if isinstance(value, AbstractAsyncContextManager) and type(value).__module__ == "contextlib":
            entered = self._wait(value.__aenter__())
            exits.callback(lambda: self._wait(value.__aexit__(None, None, None)))
            return entered, exits
        return value, exits


def shared_value(key: str, job: CallJob) -> object:
    return SharedValues.current.get(key, job)
