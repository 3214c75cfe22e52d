"""Turns what a stage declares into the patterns that it reads and writes."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from pipectl.core.data import FilePath
from pipectl.core.patterns import UNKNOWN, escape
from pipectl.core.problem import TaskError
from pipectl.graph.draft import Draft, Use
from pipectl.graph.known import LATER, Names, is_known, items_of, value_of
from pipectl.graph.outline import Pieces, stage_named
from pipectl.lang.expression import Expression
from pipectl.lang.template import to_text
from pipectl.spec.model import Spec


def trace_paths(draft: Draft, names: Names, spec: Spec) -> None:
    """Set what `draft` reads and writes through `inputs`, `outputs`, glob() and read()."""
    outline, root = draft.outline, escape(draft.stage.root)
    items = None
    if outline.loop and outline.loop.foreach:
        draft.count, items = items_of(outline.loop.foreach, names)
    scopes = None if items is None else [{**names, "item": item} for item in items]

    certain = "when" not in draft.later
    for keys, pieces in outline.outputs:
        writes = [Use(absolute(root, text), keys, "declared", None, certain) for text in _written(pieces, names)]
        draft.shapes += tuple([use.pattern for use in writes])
        if scopes is not None and _uses_item(pieces):
            found = [(item, text) for item, scope in enumerate(scopes) for text in _written(pieces, scope)]
            former = [Use(use.pattern, keys, "former", None, False) for use in writes if UNKNOWN in use.pattern]
            writes = [Use(absolute(root, text), keys, "declared", item, certain) for item, text in found] + former
        draft.writes += writes

    excluded: tuple[str, ...] = ()
    for keys, entry in outline.inputs:
        forms = _sketched(entry, scopes[0] if scopes else names)
        for pieces in forms or (entry,):
            for item, text in _texts_by_item(pieces, names, scopes, globbing=not forms):
                if text[0] != "!":
                    _add_read(draft, Use(absolute(root, text), keys, "declared", item), pieces, spec)
                elif UNKNOWN not in text and item is None and not forms:
                    excluded += (absolute(root, text[1:]),)
    for use in draft.reads if excluded else ():
        use.excluded = excluded

    for keys, function, pieces in outline.probes:
        for item, text in _texts_by_item(pieces, names, scopes, globbing=function == "glob"):
            _add_read(draft, Use(absolute(root, text), keys, "declared", item), pieces, spec)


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


def _sketched(pieces: Pieces, names: Names) -> list[Pieces]:
    """The forms of an entry that is one expression, which puts its paths together during the run."""
    if len(pieces) != 1 or not isinstance(only := pieces[0], Expression) or only.path or is_known(only, names):
        return []
    from pipectl.graph.sketches import sketch

    return sketch(only.source)


def _written(pieces: Pieces, names: Names) -> list[str]:
    texts = entry_texts(pieces, names, False)
    if texts != [UNKNOWN]:
        return texts
    forms = [text for form in _sketched(pieces, names) for text in entry_texts(form, names, False)]
    # A form that is a whole path would count as sure to be written, though it may be one of several branches.
    return forms if forms and all(UNKNOWN in text for text in forms) else texts


def _add_read(draft: Draft, read: Use, pieces: Pieces, spec: Spec) -> None:
    if UNKNOWN not in read.pattern or read.pattern.strip(f"/{UNKNOWN}"):
        draft.reads.append(read)
        return
    # Nothing is known of this path.
    expressions = [piece for piece in pieces if isinstance(piece, Expression)]
    if (loop := draft.outline.loop) and loop.foreach and _uses_item(pieces):
        expressions += loop.foreach.expressions
    refs = [ref for expression in expressions for ref in expression.refs]
    if not any(_is_traced(ref, spec) for ref in refs):
        is_unset = None not in pieces and not loop and all(ref[0] in ("params", "env") for ref in refs)
        draft.reads.append(Use(read.pattern, read.keys, "unset" if is_unset else "guess"))
        draft.guesses |= not is_unset


def _is_traced(ref: tuple[str, ...], spec: Spec) -> bool:
    """Whether the paths that come from `ref` have an edge to their writer already."""
    if ref[0] == "stages" and (name := stage_named(spec, ref[1])):
        source = spec.stages[name]  # if it writes nothing, it can only name what others write
        return bool(source.outputs or source.kind == "pipeline" or ref[2:3] == ("outputs",))
    return ref[0] in ("glob", "inputs", "outputs")


def _uses_item(pieces: Pieces) -> bool:
    return any(ref[0] == "item" for piece in pieces if isinstance(piece, Expression) for ref in piece.refs)


def _texts_by_item(
    pieces: Pieces, names: Names, scopes: Sequence[Names] | None, globbing: bool
) -> list[tuple[int | None, str]]:
    if scopes is None or not _uses_item(pieces):
        return [(None, text) for text in entry_texts(pieces, names, globbing)]
    return [(item, text) for item, scope in enumerate(scopes) for text in entry_texts(pieces, scope, globbing)]


def entry_texts(pieces: Pieces, names: Names, globbing: bool) -> list[str]:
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
