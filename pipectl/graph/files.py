"""Edges from files: who writes what a stage reads."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pipectl.core.patterns import UNKNOWN, covers, lies_in, overlaps, split_fixed
from pipectl.graph.draft import Draft, Use

Writer = tuple[Draft, Use]


class FileLink(NamedTuple):
    """Why one stage may have to wait for another's output."""

    doubt: int  # 0 if it surely must. Of links that would close a cycle, the most doubtful give way
    read: Use
    write: Use


FileLinks = dict[str, dict[str, FileLink]]  # by reader, then writer

GUESS = 4  # the doubt of a link for an input of which nothing is known


class OutputIndex:
    """Outputs by the plain text that they start with, so that a look-up meets only near neighbours."""

    def __init__(self, drafts: Iterable[Draft]) -> None:
        self.plain: dict[str, list[Writer]] = {}  # by path
        self._wild: dict[str, list[Writer]] = {}
        for draft in drafts:
            for use in draft.writes:
                fixed, rest = split_fixed(use.pattern)
                if rest:
                    self._wild.setdefault(fixed, []).append((draft, use))
                else:
                    self.plain.setdefault(fixed.rstrip("/"), []).append((draft, use))
        self._plain_sorted = sorted(self.plain)
        self._wild_sorted = sorted(self._wild)
        self._wild_lengths = sorted(set(map(len, self._wild)))
        self._above: dict[str, list[Writer]] = {"": self.plain.get("", [])}
        self._by_ending: dict[str, tuple[list[str], dict[str, list[Writer]]]] = {}
        self._touching: dict[str, list[Writer]] = {}

    def __bool__(self) -> bool:
        return bool(self.plain or self._wild)

    def folders(self) -> set[str]:
        """The folders that outputs lie in, as far as they are known."""
        return {path.rpartition("/")[0] for path in (*self.plain, *self._wild)}

    def holding(self, path: str) -> list[Writer]:
        """The known outputs that are `path` or hold it."""
        return self.plain.get(path, []) + self._holding_folder(path.rpartition("/")[0])

    def touching(self, pattern: str) -> list[Writer]:
        """The outputs that are, hold, lie in or match `pattern`, or may."""
        if pattern not in self._touching:
            self._touching[pattern] = self._find(pattern)
        return self._touching[pattern]

    def _find(self, pattern: str) -> list[Writer]:
        fixed, rest = split_fixed(pattern)
        if rest:
            found = self._holding_folder(fixed.rpartition("/")[0]).copy()
            name = rest.partition("/")[0]
            if fixed.endswith("/") and UNKNOWN not in name and (ending := re.split(r"[]*?]", name)[-1]):
                unsure = self._ending_with(fixed, ending)
            else:
                unsure = _starting_with(fixed, self._plain_sorted, self.plain)
        else:
            path = fixed.rstrip("/")
            fixed = f"{path}/"
            found = self.holding(path) + _starting_with(fixed, self._plain_sorted, self.plain)
            unsure = []
        if self._wild:
            unsure += _starting_with(fixed, self._wild_sorted, self._wild)
            for length in self._wild_lengths[: bisect_left(self._wild_lengths, len(fixed))]:
                unsure += self._wild.get(fixed[:length], ())
        return found + [writer for writer in unsure if overlaps(pattern, writer[1].pattern)] if unsure else found

    def _ending_with(self, folder: str, ending: str) -> list[Writer]:
        """The known outputs at or below those entries of `folder` whose names have this ending."""
        if folder not in self._by_ending:
            backwards: dict[str, list[Writer]] = {}
            for writer in _starting_with(folder, self._plain_sorted, self.plain):
                name = split_fixed(writer[1].pattern)[0][len(folder) :].partition("/")[0]
                backwards.setdefault(name[::-1], []).append(writer)
            self._by_ending[folder] = sorted(backwards), backwards
        return _starting_with(ending[::-1], *self._by_ending[folder])

    def _holding_folder(self, folder: str) -> list[Writer]:
        found = self._above.get(folder)
        if found is None:
            found, parent = [*self._above[""]], folder
            while parent:
                found += self.plain.get(parent, ())
                parent = parent.rpartition("/")[0]
            self._above[folder] = found
        return found


def file_links(drafts: Mapping[str, Draft], index: OutputIndex) -> FileLinks:
    """For each reader and writer of the same files, the surest link between them."""
    links: FileLinks = {}
    for name, reader in drafts.items():
        found: dict[str, FileLink] = {}
        for read in reader.reads:
            if read.role == "unset":  # it cannot run
                continue
            for writer, write in index.touching(read.pattern):
                # A task in the background may go on until its users are done, so no guess waits for it.
                is_apart = writer is reader or (read.role == "guess" and not writer.settings.wait)
                doubt = None if is_apart else _doubt(read, write)
                source = writer.stage.name
                if doubt is not None and (source not in found or doubt < found[source].doubt):
                    found[source] = FileLink(doubt, read, write)
        if found:
            links[name] = found
    return links


def _doubt(read: Use, write: Use) -> int | None:
    """How doubtful it is that `read` needs `write`, which it touches; None if it does not."""
    if read.role == "guess":
        return GUESS
    path, unknown = split_fixed(write.pattern)
    if read.excluded and any(covers(pattern, path + unknown) for pattern in read.excluded):
        return None
    if write.role == "former":  # a glob has to leave out what gone items made, so it must know the present ones
        return 3 if read.role != "param" and UNKNOWN not in read.pattern and split_fixed(read.pattern)[1] else None
    if read.role == "param":  # only a file counts, so a folder that holds outputs does not
        return 3 if covers(write.pattern, split_fixed(read.pattern)[0]) else None
    if UNKNOWN in read.pattern or read.role == "listed":
        return 2
    if unknown:
        return 1
    fixed, wild = split_fixed(read.pattern)
    return 0 if not wild or covers(read.pattern, path) or lies_in(fixed.rpartition("/")[0], path) else 1


def _starting_with(prefix: str, keys: list[str], table: Mapping[str, list[Writer]]) -> list[Writer]:
    found: list[Writer] = []
    at = bisect_left(keys, prefix)
    while at < len(keys) and keys[at].startswith(prefix):
        found += table[keys[at]]
        at += 1
    return found
