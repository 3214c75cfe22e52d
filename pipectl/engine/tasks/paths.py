"""A task's `inputs` and `outputs`, from what the stage declares to lists of paths."""

import os
from collections.abc import Iterator
from typing import Any

from pipectl.core.data import FilePath, PathList, safe_path
from pipectl.core.patterns import covers, escape, is_pattern, show, split_fixed
from pipectl.core.problem import TaskError
from pipectl.engine.tasks.names import Names
from pipectl.lang.expression import Expression
from pipectl.lang.template import split, to_text
from pipectl.lang.text import describe, in_order

# A path, and whether it is a pattern.
_Entry = tuple[str, bool]
_Pieces = tuple[str | Expression, ...]


class DeclaredPaths:
    def __init__(self, key: str, raw: Any) -> None:
        self._key = key
        self._globbing = key == "inputs"
        # Each name of a table, or None for a list; whether it was written as one path; and its paths in pieces.
        self._groups = [
            (name, isinstance(entry, str), [split(text) if "${{" in text else (text,) for text in _texts(entry)])
            for name, entry in (raw.items() if isinstance(raw, dict) else [(None, raw)])
        ]
        is_one = not isinstance(raw, dict) and len(self._groups[0][2]) == 1
        self._only = self._groups[0][2][0] if is_one else None

    def render(self, names: Names) -> PathList:
        if self._only:  # by far the commonest case, and a loop meets it for each item
            only = self._only[0]
            if len(self._only) > 1 or isinstance(only, str):
                text, wild = self._joined(self._only, names)
                if not wild:
                    return PathList((self._checked(text),))
            elif only.path and type(value := only.evaluate(names)) is FilePath:
                return PathList((self._checked(value),))
        groups: list[tuple[str | None, bool, list[_Entry]]] = []
        wild = False
        for name, single, leaves in self._groups:
            entries: list[_Entry] = []
            for pieces in leaves:
                only = pieces[0]
                if len(pieces) > 1 or isinstance(only, str):
                    entries.append(self._joined(pieces, names))
                    continue
                value = only.evaluate(names)
                if isinstance(value, str):
                    entries.append(self._entry(value, only))
                elif name is None and single and isinstance(value, dict):
                    groups += [(key, isinstance(part, str), self._flat(part, only)) for key, part in value.items()]
                else:
                    single = False
                    entries += self._flat(value, only)
            groups.append((name, single, entries))
        paths = PathList()
        for _, _, entries in groups:
            for text, is_wild in entries:
                wild = wild or is_wild
                paths.append(self._checked(text))
        if wild:
            return _expanded(groups, names)
        if groups and groups[0][0] is not None:
            paths.named = {
                name: safe_path(entries[0][0]) if single else [safe_path(text) for text, _ in entries]
                for name, single, entries in groups
                if name
            }
        return paths

    def _joined(self, pieces: _Pieces, names: Names) -> _Entry:
        text, values = "", []
        for piece in pieces:
            value = piece if isinstance(piece, str) else piece.evaluate(names)
            values.append(value)
            text += value if isinstance(value, str) else to_text(value)
        if not (self._globbing and _may_be_wild(text)):
            return text, False
        pattern = ""
        for piece, value in zip(pieces, values, strict=True):
            written = isinstance(piece, str) or _may_give_patterns(piece, value)
            pattern += to_text(value) if written else escape(to_text(value))
        negated = pattern[0] == "!" and (isinstance(pieces[0], str) or _may_give_patterns(pieces[0], values[0]))
        return (pattern, True) if negated or split_fixed(pattern)[1] else (split_fixed(pattern)[0], False)

    def _entry(self, value: str, source: Expression) -> _Entry:
        return value, self._globbing and _may_be_wild(value) and _may_give_patterns(source, value)

    def _flat(self, value: Any, source: Expression) -> list[_Entry]:
        if isinstance(value, str):
            return [self._entry(value, source)]
        if isinstance(value, list | tuple | set | frozenset | dict):
            members = value.values() if isinstance(value, dict) else in_order(value)
            return [entry for member in members for entry in self._flat(member, source)]
        if value is None:
            return []
        if isinstance(value, os.PathLike):
            return [(os.fspath(value), False)]
        raise source.failure(TaskError(f"`{self._key}` takes paths, not {describe(value)}", "make text with `str()`"))

    def _checked(self, text: str) -> FilePath:
        if not text or "\0" in text:
            raise TaskError(f"a path in `{self._key}` {'holds a NUL character' if text else 'is empty'}")
        if not text.isascii():
            try:
                os.fsencode(text)
            except UnicodeEncodeError as error:
                raise TaskError(f"the path {text!a} has no {error.encoding} spelling", "check it, and LANG") from None
        if "://" in text and text.partition("://")[0].replace("+", "").isalnum():
            raise TaskError(f"`{self._key}` takes local paths, not the URL {text}", "fetch it in a stage of its own")
        return FilePath(f"./{text}" if text[0] == "-" else text)


def _texts(raw: Any) -> Iterator[str]:
    if isinstance(raw, list):
        for entry in raw:
            yield from _texts(entry)
    else:
        yield raw


def _may_be_wild(text: str) -> bool:
    return text[:1] == "!" or is_pattern(text)


def _may_give_patterns(source: Expression, value: Any) -> bool:
    """A parameter may hold a pattern. Items, and what comes from files or from other stages, are names."""
    return not isinstance(value, FilePath) and all(ref[0] in ("params", "env") for ref in source.refs)


def _expanded(groups: list[tuple[str | None, bool, list[_Entry]]], names: Names) -> PathList:
    entries = [entry for _, _, group in groups for entry in group]
    excluded = [os.path.normpath(text[1:]) for text, wild in entries if wild and text[0] == "!"]
    flat: dict[FilePath, None] = {}
    named = {}
    for name, single, group in groups:
        paths: dict[FilePath, None] = {}
        for text, wild in group:
            if wild and text[0] == "!":
                continue
            found = names.matches(text) if wild else [text]
            if not found:
                raise TaskError(f"the input {show(text)} matches no file", "use `glob()` where there may be none")
            for path in found:
                if not any(covers(pattern, os.path.normpath(path)) for pattern in excluded):
                    paths[safe_path(path)] = None
        flat |= paths
        if name is not None:
            named[name] = next(iter(paths)) if single and paths and not group[0][1] else list(paths)
    return PathList(flat, named)
