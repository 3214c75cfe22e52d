"""The limits on one evaluation, so that a slip such as `range(10**12)` is refused at once.

Work is counted, not timed, so an expression passes or fails alike on every machine. One unit is about one byte made.
"""

from typing import Any

from pipectl.core.data import Opaque, View
from pipectl.core.problem import TaskError
from pipectl.lang.text import COLLECTIONS, not_plain

MAX_WORK = 300_000_000
MAX_ELEMENTS = 5_000_000
MAX_CHARACTERS = 100_000_000
MAX_BITS = 4096

STEP = 8  # the work of one operation, or of one more reference to an object
OBJECT = 48  # the work of making a small object
_READS_PER_UNIT = 32  # comparing and searching are far cheaper than making
_WORTH_REMEMBERING = 256
_NUMBERS = frozenset({int, float, bool, type(None)})
_WAY_OUT = "move the work to a `call` stage"


class Budget:
    __slots__ = ("_left", "_weights")

    def __init__(self) -> None:
        self._left = MAX_WORK
        self._weights: dict[int, tuple[int, Any]] = {}  # holds the value too, so that its id is not reused

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise TaskError("this is more work than an expression may do", _WAY_OUT)

    def make_text(self, length: int) -> None:
        if length > MAX_CHARACTERS:
            raise TaskError(f"the text would pass the limit of {MAX_CHARACTERS:,} characters", _WAY_OUT)
        self.spend(max(length, 0))

    def make_list(self, length: int, each: int = STEP) -> None:
        if length > MAX_ELEMENTS:
            raise TaskError(f"the list would pass the limit of {MAX_ELEMENTS:,} elements", _WAY_OUT)
        self.spend(max(length, 0) * each)

    def make_number(self, bits: int) -> None:
        if bits > MAX_BITS:
            raise TaskError(f"the number would pass the limit of {MAX_BITS:,} bits", _WAY_OUT)
        self.spend(bits // 8)

    def read(self, value: Any, attempt: str) -> None:
        """Pay for going through all of `value`, which must be plain data."""
        if type(value) not in _NUMBERS:
            self.spend(self.weigh(value, attempt) // _READS_PER_UNIT)

    def weigh(self, value: Any, attempt: str | None) -> int:
        """About how long `value` would be if written out. It may hold an Opaque only where `attempt` is None."""
        if isinstance(value, (str, bytes)):
            return len(value)
        if not isinstance(value, (dict, *COLLECTIONS)):
            if isinstance(value, View) or (attempt and isinstance(value, Opaque)):
                raise not_plain(value, attempt or "use")
            return value.bit_length() // 3 if isinstance(value, int) else STEP
        if known := self._weights.get(id(value)):
            return known[0]
        self.spend(len(value) + STEP)
        elements = [*value, *value.values()] if isinstance(value, dict) else value
        weight = len(elements) * STEP
        for element in elements:
            if type(element) is str:
                weight += len(element)
            elif type(element) not in _NUMBERS:
                weight += self.weigh(element, attempt)
            if weight > MAX_WORK:
                raise TaskError("the value is too large for an expression", _WAY_OUT)
        if weight > _WORTH_REMEMBERING:
            self._weights[id(value)] = weight, value
        return weight
