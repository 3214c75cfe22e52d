"""Spec values with `${{ }}` in them."""

import re
from typing import Any

from pipectl.lang.expression import Expression, ExpressionError, parse
from pipectl.lang.text import to_json, to_text

__all__ = ["Template", "split", "to_json", "to_text"]

# A string, or a brace outside one.
_TOKEN = r"""(?s)('''|\"\"\"|'|")(?:\\.|(?!\1)[^\\])*+\1?|[{}]"""


class Template:
    """Any TOML value. A string that is exactly one expression keeps the value's type, at any depth."""

    __slots__ = ("_shape", "expressions", "only", "raw")

    def __init__(self, value: Any) -> None:
        found: list[Expression] = []
        self.raw = value
        self._shape = _shape_of(value, found)
        self.expressions = tuple(found)
        self.only = self._shape if isinstance(self._shape, Expression) else None

    def __repr__(self) -> str:
        return f"Template({self.raw!r})"

    def render(self, names: dict[str, Any]) -> Any:
        return _fill(self._shape, names) if self.expressions else self.raw


def split(text: str) -> tuple[str | Expression, ...]:
    """The literal pieces of `text`, none of them empty, and the expressions between them."""
    pieces: list[str | Expression] = []
    position = 0
    while (start := text.find("${{", position)) >= 0:
        if start > position:
            pieces.append(text[position:start])
        end = _closing_braces(text, start)
        source = text[start + 3 : end].strip()
        if not source:
            hint = "write `${{ '${{' }}` for the characters themselves"
            raise ExpressionError("there is no expression between the braces", hint, text[start : end + 2])
        pieces.append(parse(source))
        position = end + 2
    if position < len(text):
        pieces.append(text[position:])
    return tuple(pieces)


class _Text(tuple[str | Expression, ...]):
    """The pieces of a string that is more than one expression."""

    __slots__ = ()


def _shape_of(value: Any, found: list[Expression]) -> Any:
    if isinstance(value, str):
        if "${{" not in value:
            return value
        pieces = split(value)
        found += [piece for piece in pieces if isinstance(piece, Expression)]
        return pieces[0] if len(pieces) == 1 else _Text(pieces)
    if isinstance(value, list):
        return [_shape_of(element, found) for element in value]
    if isinstance(value, dict):
        return {key: _shape_of(entry, found) for key, entry in value.items()}
    return value


def _fill(shape: Any, names: dict[str, Any]) -> Any:
    kind = type(shape)
    if kind is Expression:
        return shape.evaluate(names)
    if kind is _Text:
        text = ""
        for piece in shape:
            if type(piece) is not str:
                value = piece.evaluate(names)
                try:
                    piece = value if type(value) is str else to_text(value)
                except Exception as error:
                    raise piece.failure(error) from error
            text += piece
        return text
    if kind is list:
        return [_fill(element, names) for element in shape]
    if kind is dict:
        return {key: _fill(entry, names) for key, entry in shape.items()}
    return shape


def _closing_braces(text: str, start: int) -> int:
    """Where the `}}` is that closes the `${{` at `start`. Strings and tables may hold braces of their own."""
    end = text.find("}}", start)
    inside = text[start + 3 : end]
    if end >= 0 and "{" not in inside and "'" not in inside and '"' not in inside:
        return end
    depth = 0
    for token in re.compile(_TOKEN).finditer(text, start + 3):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}" and depth:
            depth -= 1
        elif text.startswith("}}", token.start()):
            return token.start()
    hint = (
        "close every quote and brace inside it, then end it with `}}`; `${{ '${{' }}` gives the characters themselves"
    )
    raise ExpressionError("`${{` is never closed", hint, text[start : start + 60].partition("\n")[0])
