"""Turns what a stage declares into the patterns that it reads and writes."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from pipectl.core.data import FilePath
from pipectl.core.patterns import UNKNOWN, escape
from pipectl.graph.draft import Draft, Use
from pipectl.graph.known import LATER, Names, items_of, value_of
from pipectl.graph.outline import Pieces
from pipectl.lang.expression import Expression
from pipectl.lang.template import to_text
from pipectl.spec.source import Keys


def trace_paths(draft: Draft, names: Names) -> None:
    """Set what `draft` reads and writes through `inputs`, `outputs`, glob() and read()."""
    outline, root = draft.outline, escape(draft.stage.root)
    items = None
    if outline.loop and outline.loop.foreach:
        draft.count, items = items_of(outline.loop.foreach, names)
    scopes = None if items is None else [{**names, "item": item} for item in items]

    for keys, pieces in outline.outputs:
        shapes = [absolute(root, text) for text in _texts(pieces, names, globbing=False)]
        draft.shapes += tuple(shapes)
        if scopes is not None and _uses_item(pieces):
            shapes = [absolute(root, text) for scope in scopes for text in _texts(pieces, scope, globbing=False)]
        draft.writes += [Use(pattern, keys, certain="when" not in draft.later) for pattern in dict.fromkeys(shapes)]

    excluded = []
    for keys, pieces in outline.inputs:
        for text in _texts_by_item(pieces, names, scopes, globbing=True):
            if text[0] != "!":
                _add_read(draft, absolute(root, text), keys, pieces)
            elif UNKNOWN not in text and not _uses_item(pieces):
                excluded.append(absolute(root, text[1:]))
    if excluded:
        for use in draft.reads:
            use.excluded = tuple(excluded)

    for keys, function, pieces in outline.probes:
        for text in _texts_by_item(pieces, names, scopes, globbing=function == "glob"):
            _add_read(draft, absolute(root, text), keys, pieces)


def absolute(root: str, pattern: str) -> str:
    """`pattern` below the escaped folder `root`, normalised but for a trailing `/`."""
    if pattern[:1] == UNKNOWN:  # which may itself turn out to be absolute
        pattern = f"/{pattern}"
    elif pattern[:1] != "/":
        pattern = f"{root}/{pattern}"
    if "/." not in pattern and "//" not in pattern:
        return pattern
    # Not os.path.normpath, which would drop an unknown part before `..`, and on some versions stops at one.
    names: list[str] = []
    for name in pattern.split("/"):
        if name == "..":
            if names and UNKNOWN not in names[-1]:
                names.pop()
        elif name not in ("", "."):
            names.append(name)
    return os.path.join("/", *names, *[""] * pattern.endswith("/"))


def _add_read(draft: Draft, pattern: str, keys: Keys, pieces: Pieces) -> None:
    if pattern.strip(f"/{UNKNOWN}"):
        draft.reads.append(Use(pattern, keys))
        return
    # Nothing is known of this path. If glob() or another stage gives it, those have made their own edges.
    expressions = [piece for piece in pieces if isinstance(piece, Expression)]
    if (loop := draft.outline.loop) and loop.foreach and _uses_item(pieces):
        expressions += loop.foreach.expressions
    if not any(map(_is_traced, expressions)):
        draft.reads.append(Use(pattern, keys, "guess"))


def _is_traced(expression: Expression) -> bool:
    globs = any(function == "glob" for function, _ in expression.file_arguments)
    return globs or any(ref[0] in ("stages", "inputs", "outputs") for ref in expression.refs)


def _uses_item(pieces: Pieces) -> bool:
    return any(ref[0] == "item" for piece in pieces if isinstance(piece, Expression) for ref in piece.refs)


def _texts_by_item(pieces: Pieces, names: Names, scopes: Sequence[Names] | None, globbing: bool) -> list[str]:
    if scopes is None or not _uses_item(pieces):
        return _texts(pieces, names, globbing)
    return list(dict.fromkeys(text for scope in scopes for text in _texts(pieces, scope, globbing)))


def _texts(pieces: Pieces, names: Names, globbing: bool) -> list[str]:
    """The patterns that one entry gives. Without `globbing`, nothing that is known counts as glob syntax."""
    text = ""
    for piece in pieces:
        if isinstance(piece, str):
            text += piece if globbing else escape(piece)
        elif piece is None or (value := value_of(piece, names)) is LATER:
            text += UNKNOWN
        else:
            wild = globbing and not _uses_item([piece])
            if len(pieces) == 1:
                return [text for entry in _flatten(value) if (text := _spell(entry, wild))]
            text += _spell(value, wild)
    return [text] if text else []


def _spell(value: Any, wild: bool) -> str:
    text = to_text(value)
    if wild and not isinstance(value, FilePath):
        return text
    return escape(text)


def _flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _flatten(entry)
    else:
        yield value
