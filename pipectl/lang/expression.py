"""One `${{ ... }}`: what it refers to, and its value."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pipectl.core.data import Pending, View
from pipectl.core.problem import TaskError
from pipectl.lang.access import VARIABLES, attribute, setting, unavailable
from pipectl.lang.text import not_plain

MAX_LENGTH = 10_000


class ExpressionError(TaskError):
    """An expression cannot be read or has no value. `source` is the text to point at."""

    def __init__(self, message: str, hint: str | None = None, source: str = "") -> None:
        super().__init__(message, hint)
        self.source = source


class Expression:
    """A checked expression.

    `refs` has each variable it uses, with the literal keys that follow, and `("glob",)` or `("read",)` for a call.
    `path` is the only ref when the expression is nothing more. `file_arguments` has the argument of each `glob()` and
    `read()` in pieces: text, an expression, or None for a piece that has no value on its own.
    """

    __slots__ = ("_compiled", "_keys", "_variable", "file_arguments", "path", "refs", "source", "uses_raw")

    def __init__(self, source: str) -> None:
        self.source = source = source.strip()
        self.path: tuple[str, ...] | None = None
        self.refs: frozenset[tuple[str, ...]] = frozenset()
        self.file_arguments: tuple[tuple[str, tuple[str | Expression | None, ...]], ...] = ()
        self.uses_raw = False
        self._compiled: Callable[[dict[str, Any]], Any] | None = None
        if len(source) > MAX_LENGTH:
            message = f"an expression may be at most {MAX_LENGTH:,} characters long"
            raise ExpressionError(message, "move the work to a `call` stage", source[:40])
        parts = tuple(source.split("."))
        if _is_dotted_name(parts):
            self.path, self.refs = parts, frozenset((parts,))
            self._variable, self._keys = parts[0], parts[1:]
        else:
            self._compile()

    def __repr__(self) -> str:
        return f"Expression({self.source!r})"

    def evaluate(self, names: dict[str, Any]) -> Any:
        try:
            if self._compiled:
                return self._compiled(names)
            variable, keys = self._variable, self._keys
            if variable not in names:
                raise unavailable(variable)
            value = names[variable]
            if keys:
                if variable == "params" or variable == "env":
                    value, keys = setting(variable, value, keys[0]), keys[1:]
                for key in keys:
                    value = attribute(value, key)
            if isinstance(value, View):
                raise not_plain(value, "use")
            return value
        except Pending:
            raise
        except Exception as error:
            raise self.failure(error) from error

    def failure(self, error: Exception) -> ExpressionError:
        """`error`, which arose from this expression or its value, worded for the user."""
        hint = None
        if isinstance(error, TaskError):
            cause, hint = error.message, error.hint
        elif isinstance(error, RecursionError):
            cause = "the value is nested too deeply"
        elif isinstance(error, MemoryError):
            cause = "there is not enough memory"
        else:
            cause = str(error)
        shown = " ".join(self.source.split())
        shown = shown if len(shown) <= 80 else f"{shown[:77]}..."
        return ExpressionError(f"in `{shown}`: {cause}", hint, self.source)

    def _compile(self) -> None:
        from pipectl.lang.compiler import Program

        try:
            program = Program(self.source)
        except TaskError as error:
            raise ExpressionError(error.message, error.hint, self.source) from None
        except (SyntaxError, RecursionError) as error:  # limits of Python's own compiler
            raise self.failure(error) from None
        self._compiled, self.path, self.uses_raw = program.run, program.path, program.uses_raw
        self.refs = frozenset(program.refs)
        self.file_arguments = tuple(
            (function, tuple(_piece(text, is_code) for text, is_code in pieces))
            for function, pieces in program.file_arguments
        )


@lru_cache(maxsize=65_536)
def parse(source: str) -> Expression:
    """The same as `Expression(source)`, but shared between all the places that spell it alike."""
    return Expression(source)


def _is_dotted_name(parts: tuple[str, ...]) -> bool:
    """Most expressions are, and need neither `ast` nor `compile`."""
    if parts[0] not in VARIABLES or parts in (("stages",), ("env",), ("params",)):
        return False
    return all(part.isidentifier() and part[0] != "_" for part in parts)


def _piece(text: str | None, is_code: bool) -> str | Expression | None:
    return parse(text) if text and is_code else text
