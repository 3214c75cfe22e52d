"""Symbolic links give one file several names, and a reader need not use the same as the writer.

Only the fixed part of a pattern is followed, so the cost does not grow with the number of its matches.
"""

import os
from collections.abc import Collection, Iterator

from pipectl.core.patterns import escape, split_fixed
from pipectl.graph.draft import Draft, Use
from pipectl.graph.files import OutputIndex

# The kernel's own limits.
_MOST_HOPS = 40
_LONGEST_PATH = 4096


class Links:
    """The links on disk. Each path is looked at once."""

    def __init__(self) -> None:
        self._hops: dict[str, str | None] = {"": None}

    def add_other_names(self, drafts: Collection[Draft], index: OutputIndex) -> OutputIndex:
        """Have each stage also read and write the paths that its links lead to. Returns the index of all outputs."""
        if any(self._hop(folder) is not None for folder in index.folders()):
            for draft in drafts:
                names = [(use, name) for use in draft.writes for name in self.names(use.pattern, index)]
                draft.writes += [Use(name, use.keys, use.role, use.item, use.certain) for use, name in names]
            index = OutputIndex(drafts)
        for draft in drafts:
            for use in draft.reads.copy():
                if use.excluded:
                    use.excluded += tuple([name for each in use.excluded for name in self.names(each, index)])
                if use.pattern in index.plain:  # by far the commonest case
                    continue
                for name in self.names(use.pattern, index, is_read=True):
                    draft.reads.append(other := Use(name, use.keys, use.role, use.item))
                    other.excluded = use.excluded
        return index

    def names(self, pattern: str, index: OutputIndex, is_read: bool = False) -> Iterator[str]:
        """`pattern` after each link on its way. Only a read follows the last name: an output is the link itself."""
        fixed, rest = split_fixed(pattern)
        path = fixed.rstrip("/") if is_read and not rest else (fixed if rest else fixed.rstrip("/")).rpartition("/")[0]
        tail = escape(fixed[len(path) :]) + rest
        for _ in range(_MOST_HOPS):
            # A link that is or lies in an output will be replaced, so where it leads now says nothing.
            if (target := self._hop(path)) is None or index.holding(path):
                return
            path = target
            yield escape(path) + tail or "/"

    def _hop(self, path: str) -> str | None:
        """`path` with its first link replaced by the target, which need not exist. None if it has no link."""
        if len(path) > _LONGEST_PATH:
            return None
        unseen = []
        while path not in self._hops:
            unseen.append(path)
            path = path.rpartition("/")[0]
        target = self._hops[path]
        for path in reversed(unseen):
            target = self._hops[path] = _target(path) if target is None else target + path[path.rindex("/") :]
        return target


def _target(path: str) -> str | None:
    try:
        text = os.readlink(path)
    except (OSError, ValueError):
        return None
    return os.path.normpath(os.path.join(os.path.dirname(path), text)).rstrip("/")
