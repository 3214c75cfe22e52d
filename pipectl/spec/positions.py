"""Where each key and value of a valid TOML text lies. tomli does not say."""

import re
from bisect import bisect_right
from typing import TYPE_CHECKING

import tomli

if TYPE_CHECKING:
    from pipectl.spec.source import Keys

Span = tuple[int, int]

_ONE_LINE_STRING = r""" "(?:[^"\\]|\\.)*+" | '[^']*+' """
_BLANK = re.compile(r"(?:[\s,]++|#[^\n]*+)*+")
_KEY = re.compile(rf"[ \t]* ({_ONE_LINE_STRING} | [\w-]+) [ \t]* (\.?)", re.VERBOSE)
_LONG_STRING = r""" "{3} (?:[^"\\]|\\.|"(?!""))*+ "{3,5} | '{3} .*? '{3,5} """
_BARE_VALUE = r"[\w:.+-]+ (?:[ ]\d[\w:.+-]*)?"  # a space may part a date from its time
_SCALAR = re.compile(f"{_LONG_STRING} | {_ONE_LINE_STRING} | {_BARE_VALUE}", re.VERBOSE | re.DOTALL)


class Positions:
    """Built in one pass, so that any number of problems can be placed at little cost each."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._lines = text.replace("\r\n", "\n").split("\n")
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._keys: dict[Keys, Span] = {}
        self._values: dict[Keys, Span] = {}
        self._lengths: dict[Keys, int] = {}  # of arrays, so far
        self._scan()

    def missing(self, keys: "Keys") -> int:
        """How many of `keys`, from the end, were not written."""
        return next((n for n in range(len(keys)) if keys[: len(keys) - n] in self._keys), len(keys))

    def find(self, keys: "Keys", text: str | None, on_key: bool) -> tuple[int, int, int, str]:
        """The line, column, width and source line of the nearest thing to `keys` that was written."""
        keys = keys[: len(keys) - self.missing(keys)]
        start, end = (None if on_key else self._values.get(keys)) or self._keys.get(keys) or (0, 1)
        if text:
            start, end = self._narrow(start, end, text)
        line = bisect_right(self._line_starts, start)
        column = start - self._line_starts[line - 1]
        source = self._lines[line - 1]
        return line, column + 1, max(1, min(end - start, len(source) - column)), source

    def _narrow(self, start: int, end: int, text: str) -> Span:
        """The part of a value that reads `text`: a whole string if there is one, else in an expression, else any."""
        text = text.strip().partition("\n")[0]
        expression = self._text.find("${{", start, end)
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        searches = [(f'"{escaped}"', start), (f"'{text}'", start)]
        searches += [(form, begin) for begin in (max(start, expression), start) for form in (text, escaped)]
        for form, begin in searches:
            found = self._text.find(form, begin, end)
            while found >= 0 and self._splits_a_word(found, found + len(form)):
                found = self._text.find(form, found + 1, end)
            if found >= 0:
                return found, found + len(form)
        return start, end

    def _splits_a_word(self, *edges: int) -> bool:
        return any(re.fullmatch(r"\w\w", self._text[edge - 1 : edge + 1]) for edge in edges)

    def _scan(self) -> None:
        text = self._text
        table: Keys = ()
        unclosed: list[tuple[Keys, int]] = []  # arrays and inline tables, with their starts
        at = self._skip(0)
        while at < len(text):
            if text[at] in "]}":
                keys, start = unclosed.pop()
                at += 1
                self._set_value(keys, start, at)
            elif text[at] == "[" and not unclosed:
                table, at = self._header(at)
            else:
                keys = unclosed[-1][0] if unclosed else table
                if unclosed and text[unclosed[-1][1]] == "[":
                    keys = self._append(keys)
                else:
                    keys, at = self._dotted_key(keys, at)
                    at = self._skip(at + 1)
                if text[at] in "[{":
                    unclosed.append((keys, at))
                    at += 1
                else:
                    start, at = at, _match(_SCALAR, text, at).end()
                    self._set_value(keys, start, at)
            at = self._skip(at)

    def _skip(self, at: int) -> int:
        return _match(_BLANK, self._text, at).end()

    def _set_value(self, keys: "Keys", start: int, end: int) -> None:
        self._values[keys] = start, end
        self._keys.setdefault(keys, (start, end))  # an array's element has no key of its own

    def _append(self, array: "Keys") -> "Keys":
        index = self._lengths.get(array, 0)
        self._lengths[array] = index + 1
        return *array, index

    def _header(self, start: int) -> tuple["Keys", int]:
        brackets = 2 if self._text.startswith("[[", start) else 1
        keys, at = self._dotted_key((), start + brackets)
        if brackets == 2:
            keys = self._append(keys)
            self._keys[keys] = start, at + brackets
        return keys, at + brackets

    def _dotted_key(self, keys: "Keys", at: int) -> tuple["Keys", int]:
        while True:
            match = _match(_KEY, self._text, at)
            name, dot = match.groups()
            keys += (tomli.loads(f"k={name}")["k"] if name[0] in "\"'" else name,)
            at = match.end()
            self._keys.setdefault(keys, match.span(1))
            if not dot:
                return keys, at
            if keys in self._lengths:  # a header goes through an array of tables by way of its last entry
                keys += (self._lengths[keys] - 1,)


def _match(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    match = pattern.match(text, at)
    assert match, "tomli accepted this text"
    return match
