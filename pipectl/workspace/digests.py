"""Digests of files and folders by content. A file is read again only when its stamp has changed."""

import os
import pickle
import time
from collections.abc import Collection, MutableMapping
from contextlib import suppress
from stat import S_ISDIR, S_ISLNK, S_ISREG, S_IXUSR
from threading import Lock

from blake3 import blake3

from pipectl.workspace.listing import walk, walk_without_following
from pipectl.workspace.paths import Project, holds

LINK = "#link:"
FOLDER = "#folder:"
EXECUTABLE = "+x"  # ends an output's digest: one that has lost the bit is not intact

_QUICK_BYTES = 8 << 20  # more than this is not read on the scheduler's thread
_SEGMENT = 64 << 20  # large files are hashed in segments, side by side
_CHUNK = 1 << 18
_TICK_NS = 20_000_000  # a later write within one tick of the file system's clock would leave the same stamp
_COARSE_TICK_NS = 2_000_000_000

_Known = dict[str, tuple[tuple[int, int, int, int], str]]


class SlowDigest(Exception):
    """Call `Digests.prepare` with this in another thread, then ask again."""

    def __init__(self, path: str, follow: bool) -> None:
        self.path = path
        self.follow = follow


class Digests:
    def __init__(self, project: Project, cache: MutableMapping[str, bytes]) -> None:
        self.abandoned = False
        self._project = project
        self._cache = cache
        self._state = project.canonical(project.root, project.state)
        self._folders: dict[str, _Known] = {}
        self._changed: set[str] = set()
        self._locks: dict[str, Lock] = {}
        self._prepared: dict[str, int] = {}

    def of(self, path: str, follow: bool, without: Collection[str] = (), patient: bool = False) -> str | None:
        """None if there is nothing at `path`. An input's links are followed; an output is the link itself."""
        full = self._project.full(path)
        try:
            info = os.stat(full) if follow else os.lstat(full)
        except (FileNotFoundError, NotADirectoryError):
            return None
        mode, mark = info.st_mode, ""
        if S_ISREG(mode):
            mark = EXECUTABLE if not follow and mode & S_IXUSR else ""
            if digest := self._recall(path, info):
                return digest + mark
        # What keeps changing while it is prepared has to be read here in the end.
        budget = [1 << 62 if patient or self._prepared.get(path, 0) > 1 else _QUICK_BYTES]
        try:
            if S_ISDIR(mode):
                digest = self._folder(path, full, follow, without, budget)
            else:
                digest = self._entry(path, full, info, budget) + mark
        except OverflowError:
            raise SlowDigest(path, follow) from None
        if self._prepared and not patient:
            self._prepared.pop(path, None)
        return digest

    def is_untouched(self, path: str, digest: str | None, since_ns: int, without: Collection[str]) -> bool:
        """Whether an input still has its digest. The time catches an edit that was undone again."""
        try:
            info = os.stat(self._project.full(path))
        except (FileNotFoundError, NotADirectoryError):
            return digest is None
        if S_ISREG(info.st_mode):
            if since_ns < info.st_mtime_ns <= info.st_ctime_ns:
                return False
            if digest and self._recall(path, info) == digest:
                return True
        return self.of(path, True, without) == digest

    def prepare(self, slow: SlowDigest) -> None:
        with self._locks.setdefault(slow.path, Lock()), suppress(OSError):  # the caller meets the error on asking again
            age = time.time_ns() - (changed := os.stat(self._project.full(slow.path)).st_ctime_ns)
            time.sleep(min(max(_tick(changed) - age, 0), _COARSE_TICK_NS) / 1e9)
            self.of(slow.path, slow.follow, patient=True)
        self._prepared[slow.path] = self._prepared.get(slow.path, 0) + 1

    def save(self) -> None:
        while self._changed:
            folder = self._changed.pop()
            self._cache[f"stamps {folder}"] = pickle.dumps(dict(self._folders[folder]), 5)

    def _recall(self, path: str, info: os.stat_result) -> str | None:
        folder, _, name = path.rpartition("/")
        known = self._folders.get(folder)
        if known is None:
            known = {}
            with suppress(Exception):  # absent or damaged, it is only a cache
                known = pickle.loads(self._cache[f"stamps {folder}"])
            known = self._folders.setdefault(folder, known)
        entry = known.get(name)
        if entry and entry[0] == (info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino):
            return entry[1]
        return None

    def _entry(self, path: str, full: str, info: os.stat_result, budget: list[int]) -> str:
        if S_ISLNK(info.st_mode):
            return LINK + blake3(os.fsencode(os.readlink(full))).hexdigest(16)
        if not S_ISREG(info.st_mode):  # reading a pipe or a device could block, or use up what the task is to read
            return f"#{os.urandom(16).hex()}"
        budget[0] -= info.st_size + 2048  # opening a file costs too
        if budget[0] < 0:
            raise OverflowError
        settled = time.time_ns() - info.st_ctime_ns >= _tick(info.st_ctime_ns)
        digest = self._read(full, info.st_size)
        if settled:
            folder, _, name = path.rpartition("/")
            self._folders[folder][name] = ((info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino), digest)
            self._changed.add(folder)
        return digest

    def _folder(self, path: str, full: str, follow: bool, without: Collection[str], budget: list[int]) -> str:
        prefix = "" if path == "." else f"{path}/"
        left_out = [other for other in (self._state, *without) if holds(path, other)]
        lines = []
        for name in walk(full) if follow else walk_without_following(full):
            inner = prefix + name.rstrip("/")
            if "__pycache__/" in name or (left_out and any(_is_or_leads_to(inner, name, other) for other in left_out)):
                continue
            digest = ""
            if name[-1] != "/":
                with suppress(FileNotFoundError):  # a link to nothing
                    info = os.stat(f"{full}/{name}", follow_symlinks=follow)
                    digest = self._recall(inner, info) or self._entry(inner, f"{full}/{name}", info, budget)
            lines.append(f"{name}\0{digest}")
        return FOLDER + blake3(os.fsencode("\0".join(lines))).hexdigest(16)

    def _read(self, full: str, size: int) -> str:
        descriptor = os.open(full, os.O_RDONLY)
        try:
            if size < _CHUNK and len(data := os.read(descriptor, size + 1)) == size:
                return f"#{blake3(data).hexdigest(16)}"
            if size <= _SEGMENT:
                return f"#{self._segment(descriptor, 0).hex()}"
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
                segments = pool.map(lambda start: self._segment(descriptor, start), range(0, size, _SEGMENT))
                return f"#{size:x}:{blake3(b''.join(segments)).hexdigest(16)}"
        finally:
            os.close(descriptor)

    def _segment(self, descriptor: int, start: int) -> bytes:
        # Not mapped: a file that shrinks under a mapping kills the process.
        hashed, buffer, end = blake3(), memoryview(bytearray(_CHUNK)), start + _SEGMENT
        while start < end and (size := os.preadv(descriptor, [buffer[: end - start]], start)):
            if self.abandoned:
                raise InterruptedError
            hashed.update(buffer[:size])
            start += size
        return hashed.digest(16)


def _tick(changed_ns: int) -> int:
    return _TICK_NS if changed_ns % 10_000_000 else _COARSE_TICK_NS


def _is_or_leads_to(inner: str, name: str, other: str) -> bool:
    """Whether the entry is part of `other`, or an empty folder that was made to hold it."""
    return holds(other, inner) or (name[-1] == "/" and holds(inner, other))
