"""Outlines, interpreters and package lists, each worked out once for a view of the disk."""

import os
from functools import cache

from pipectl.code.disk import Disk, Entries, read_bytes, short_digest
from pipectl.code.interpreter import Interpreter
from pipectl.code.outline import Outline, Statement, read_statements
from pipectl.code.packages import owners_in


class Library:
    def __init__(self, project: str, disk: Disk, entries: Entries) -> None:
        self.disk = disk
        self.contents: dict[str, str] = {}  # the digest of each outlined file's bytes
        self.outline = cache(self._outline)
        self.interpreter = cache(lambda python: Interpreter(python, disk))
        self.owners = cache(lambda folder: owners_in(folder, disk, entries))
        self._project = project
        self._entries = entries

    def spell(self, file: str) -> str:
        """`file` in a way that survives a move of the project."""
        inside = file.removeprefix(f"{self._project}/")
        return inside if inside != file else os.path.relpath(file, self._project)

    def _outline(self, file: str) -> Outline:
        key = "outline", self.spell(file)
        stamp, content, rows = self._entries.get(*key) or (None, "unread", [])
        if stamp != self.disk.stamp(file):
            source = read_bytes(file)
            known, content = content, "" if source is None else short_digest(source)
            if content != known:
                is_opaque = source is None or file.endswith((".so", ".pyc"))
                statements = [Statement(content)] if is_opaque else read_statements(source or b"")
                rows = [tuple(statement) for statement in statements]
            self._entries.put((self.disk.settled_stamp(file), content, rows), *key)
        self.contents[file] = content
        return Outline([Statement._make(row) for row in rows])
