"""Turns what a stage declares into the patterns that it reads and writes."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from pipectl.core.data import FilePath
from pipectl.core.patterns import UNKNOWN, escape
from pipectl.core.problem import TaskError
from pipectl.graph.draft import Draft, Use
from pipectl.graph.known import LATER, Names, items_of, value_of
from pipectl.graph.outline import Pieces
from pipectl.lang.expression import Expression
from pipectl.lang.template import to_text


def trace_paths(draft: Draft, names: Names) -> None:
    """Set what `draft` reads and writes through `inputs`, `outputs`, glob() and read()."""
    outline, root = draft.outline, escape(draft.stage.root)
    items = None
    if outline.loop and outline.loop.foreach:
        draft.count, items = items_of(outline.loop.foreach, names)
    scopes = None if items is None else [{**names, "item": item} for item in items]

    certain = "when" not in draft.later
    for keys, pieces in outline.outputs:
        writes = [Use(absolute(root, text), keys, "declared", None, certain) for text in _texts(pieces, names, False)]
        draft.shapes += tuple([use.pattern for use in writes])
        if scopes is not None and _uses_item(pieces):
            found = _texts_by_item(pieces, names, scopes, globbing=False)
            former = [Use(use.pattern, keys, "former", None, False) for use in writes if UNKNOWN in use.pattern]
            writes = [Use(absolute(root, text), keys, "declared", item, certain) for item, text in found] + former
        draft.writes += writes

    excluded: tuple[str, ...] = ()
    for keys, pieces in outline.inputs:
        for item, text in _texts_by_item(pieces, names, scopes, globbing=True):
            if text[0] != "!":
                _add_read(draft, Use(absolute(root, text), keys, "declared", item), pieces)
            elif UNKNOWN not in text and item is None:
                excluded += (absolute(root, text[1:]),)
    for use in draft.reads if excluded else ():
        use.excluded = excluded

    for keys, function, pieces in outline.probes:
        for item, text in _texts_by_item(pieces, names, scopes, globbing=function == "glob"):
            _add_read(draft, Use(absolute(root, text), keys, "declared", item), pieces)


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


def _add_read(draft: Draft, read: Use, pieces: Pieces) -> None:
    if UNKNOWN not in read.pattern or read.pattern.strip(f"/{UNKNOWN}"):
        draft.reads.append(read)
        return
    # Nothing is known of this path. If glob() or another stage gives it, those have made their own edges.
    expressions = [piece for piece in pieces if isinstance(piece, Expression)]
    if (loop := draft.outline.loop) and loop.foreach and _uses_item(pieces):
        expressions += loop.foreach.expressions
    if not any(map(_is_traced, expressions)):
        draft.reads.append(Use(read.pattern, read.keys, "guess"))


def _is_traced(expression: Expression) -> bool:
    globs = any(function == "glob" for function, _ in expression.file_arguments)
    return globs or any(ref[0] in ("stages", "inputs", "outputs") for ref in expression.refs)


def _uses_item(pieces: Pieces) -> bool:
    return any(ref[0] == "item" for piece in pieces if isinstance(piece, Expression) for ref in piece.refs)


def _texts_by_item(
    pieces: Pieces, names: Names, scopes: Sequence[Names] | None, globbing: bool
) -> list[tuple[int | None, str]]:
    if scopes is None or not _uses_item(pieces):
        return [(None, text) for text in _texts(pieces, names, globbing)]
    return [(item, text) for item, scope in enumerate(scopes) for text in _texts(pieces, scope, globbing)]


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
    try:
        text = to_text(value)
    except TaskError:  # the task reports it
        return UNKNOWN
    return text if wild and not isinstance(value, FilePath) else escape(text)


def _flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _flatten(entry)
    else:
        yield value
