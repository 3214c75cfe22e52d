"""Inputs that a table lists, such as a sample sheet's column of files. Only the table says who writes them."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from pipectl.core.patterns import UNKNOWN, escape
from pipectl.graph.draft import Draft, Use
from pipectl.graph.files import OutputIndex
from pipectl.graph.known import Names, items_of
from pipectl.graph.links import Links
from pipectl.graph.nesting import MOST_TASKS
from pipectl.graph.paths import absolute, entry_texts
from pipectl.lang.tables import read_file


def read_ahead(draft: Draft, names: Names, index: OutputIndex, links: Links, is_outermost: bool) -> None:
    """Have `draft` read the outputs that its tables name now. If they will not change, that ends its guesses."""
    if all(writer is draft for writer, _ in index.touching(f"/{UNKNOWN}")):
        return
    guessed = {use.keys for use in draft.reads if use.role == "guess"}
    root, loop = draft.stage.root, draft.outline.loop
    tables: dict[str, Any] = {}

    def read(path: str) -> Any:
        if (file := os.path.normpath(os.path.join(root, path))) not in tables:
            tables[file] = read_file(file, path)
        return tables[file]

    def written(texts: Iterable[str]) -> Iterator[str]:
        for text in texts:
            pattern = absolute(escape(root), text)
            yield from filter(index.touching, (pattern, *links.names(pattern, index, is_read=True)))

    scopes = [names := {**names, "read": read}]
    if loop and loop.foreach and loop.root == root and (items := items_of(loop.foreach, names, MOST_TASKS)[1]):
        scopes = [{**names, "item": item} for item in items]
    settled = set()
    for keys, pieces in draft.outline.inputs:
        if keys in guessed:
            texts = dict.fromkeys(text for scope in scopes for text in entry_texts(pieces, scope, False))
            known = [text for text in texts if UNKNOWN not in text]
            draft.reads += [Use(pattern, keys, "listed") for pattern in written(known)]
            if len(known) == len(texts):
                settled.add(keys)
    # A table may yet be written: by a stage that says so, by one that this waits for, or by a calling pipeline.
    writers = {writer for file in written(map(escape, tables)) for writer, _ in index.touching(file)}
    if is_outermost and not draft.edges and writers <= {draft}:
        draft.reads = [use for use in draft.reads if use.role != "guess" or use.keys not in settled]
