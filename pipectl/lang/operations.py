"""The operators of the expression language. Compiled expressions act on values only through these."""

import operator
import re
from collections.abc import Mapping
from typing import Any

from pipectl.core.data import FilePath, Opaque, View
from pipectl.core.problem import TaskError
from pipectl.lang.access import as_file_path, attribute, setting, subscript, unavailable
from pipectl.lang.budget import OBJECT, STEP, Budget
from pipectl.lang.text import COLLECTIONS, describe, in_order, not_plain

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_SEQUENCES = (str, bytes, list, tuple)
_CONVERSIONS = {"s": str, "r": repr, "a": ascii}


class Operations(Budget):
    """One evaluation: its variables, and what is left of its budget."""

    __slots__ = ("names",)

    attribute = staticmethod(attribute)
    identical = staticmethod(operator.is_)

    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__()
        self.names = names

    def variable(self, name: str) -> Any:
        if name not in self.names:
            raise unavailable(name)
        return self.names[name]

    def setting(self, scope: str, name: str) -> Any:
        return setting(scope, self.variable(scope), name)

    def settings(self, scope: str) -> dict[str, Any]:
        """`params` or `env` as a plain table."""
        table = self.variable(scope)
        if type(table) is dict:
            return table
        self.make_list(len(table), OBJECT)
        return dict(table)

    def subscript(self, value: Any, key: Any) -> Any:
        return subscript(value, self.compared(key))

    def slice(self, value: Any, start: Any, stop: Any, step: Any) -> Any:
        if isinstance(value, Mapping):
            raise TaskError("a table cannot be sliced")
        part = subscript(as_file_path(value), slice(start, stop, step))
        self.make_like(part, len(part))
        return part

    def tested(self, value: Any) -> Any:
        if isinstance(value, (Opaque, View)):
            raise not_plain(value, "test")
        return value

    def compared(self, value: Any) -> Any:
        self.read(value, "compare")
        return as_file_path(value)

    def searched(self, value: Any) -> Any:
        """The right side of `in`."""
        return value if isinstance(value, (Mapping, set, frozenset)) else self.compared(value)

    def elements(self, value: Any, each: int = STEP) -> Any:
        """`value` as something to loop over, at a cost of `each` for every turn."""
        if isinstance(value, (Opaque, View)):
            raise not_plain(value, "look inside")
        if not isinstance(value, (str, bytes, dict, *COLLECTIONS)):
            raise TaskError(f"expected a list, but got {describe(value)}")
        self.spend(len(value) * each)
        return in_order(value)

    def entries(self, value: Any) -> Any:
        """The operand of `**` in a table."""
        if not isinstance(value, dict):
            raise TaskError(f"`**` needs a table, but got {describe(value)}")
        self.make_list(len(value), OBJECT)
        return value

    def make_like(self, sequence: Any, length: int) -> None:
        if isinstance(sequence, (str, bytes)):
            self.make_text(length)
        else:
            self.make_list(length)

    def signed(self, value: Any) -> Any:
        """The operand of a unary `-`, `+` or `~`."""
        if isinstance(value, (Opaque, View)):
            raise not_plain(value, "calculate with")
        return value

    def binary(self, symbol: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            if symbol in ("*", "**", "<<"):
                self.make_number(_bits_needed(symbol, left, right))
        else:
            left, right = as_file_path(self.signed(left)), as_file_path(self.signed(right))
            if symbol == "/" and isinstance(left, str) and isinstance(right, FilePath):
                left = FilePath(left)
            self._pay_for(symbol, left, right)
        try:
            result = OPERATORS[symbol](left, right)
        except TypeError:
            if symbol == "%" and isinstance(left, str):
                raise
            mixed = any(isinstance(side, str) for side in (left, right))
            hint = "convert with `int()`, `float()` or `str()`" if mixed else None
            raise TaskError(f"`{symbol}` does not work on {describe(left)} and {describe(right)}", hint) from None
        except OverflowError:
            raise TaskError(f"the result of `{symbol}` is out of range") from None
        if isinstance(result, complex):
            raise TaskError("a negative number has no fractional power")
        return result

    def formatted(self, value: Any, conversion: str | None, spec: str) -> str:
        """One field of an f-string."""
        value = as_file_path(value)
        self.make_text(self.weigh(value, "make text of") + STEP)
        if spec:
            self.make_text(len(spec) + _widths(spec))
        return format(_CONVERSIONS[conversion](value) if conversion else value, spec)

    def joined(self, *pieces: str) -> str:
        """A whole f-string."""
        self.make_text(sum(map(len, pieces)))
        return "".join(pieces)

    def _pay_for(self, symbol: str, left: Any, right: Any) -> None:
        if symbol == "*":
            sequence, times = (right, left) if isinstance(left, int) else (left, right)
            if isinstance(sequence, _SEQUENCES) and isinstance(times, int):
                self.make_like(sequence, len(sequence) * times)
        elif symbol == "%" and isinstance(left, (str, bytes)):
            self._pay_for_percent(str(left), right)
        elif isinstance(left, _SEQUENCES) and isinstance(right, _SEQUENCES):
            self.make_like(left, len(left) + len(right))
        elif isinstance(left, (dict, set, frozenset)) and isinstance(right, (dict, set, frozenset)):
            self.make_list(len(left) + len(right), OBJECT)

    def _pay_for_percent(self, pattern: str, values: Any) -> None:
        self.spend(pattern.count("%") * OBJECT * STEP)
        fields = re.findall(r"%(?:\([^()]*\))?([-+ #\d.*(]*)", pattern.replace("%%", ""))
        if any("*" in field or "(" in field for field in fields):
            raise TaskError("`%` formatting takes only literal widths and plain keys", "use an f-string")
        uses = len(fields) if isinstance(values, dict) else 1
        self.make_text(len(pattern) + sum(map(_widths, fields)) + uses * self.weigh(values, "make text of"))


def _widths(spec: str) -> int:
    """At least as much as the widths and precisions in a format add to its result."""
    return sum(int(digits.lstrip("0")[:12] or 0) for digits in re.findall(r"\d+", spec))


def _bits_needed(symbol: str, left: int, right: int) -> int:
    if symbol == "*":
        return left.bit_length() + right.bit_length()
    if symbol == "<<":
        return left.bit_length() + max(right, 0)
    return max(abs(left) - 1, 0).bit_length() * max(right, 0)
