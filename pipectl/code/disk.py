"""One view of the files behind a digest, and the evidence that shows later whether they are still the same."""

import marshal
import os
import sys
import time
from collections.abc import Iterable, MutableMapping
from typing import Any

from pipectl.code.locate import Listing, is_environment, is_installed, list_folder

_FORMAT = f"code/2/{sys.version_info[0]}.{sys.version_info[1]}"  # raise the number with any change to the analysis
_SECOND = 1_000_000_000
_NEVER_SOURCE = ("__pycache__", "node_modules")

Stamp = tuple[int, ...]  # size, mtime, ctime and inode; empty where there is no file


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def read_bytes(path: str) -> bytes | None:
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except OSError:
        return None


def short_digest(data: bytes | str) -> str:
    from blake3 import blake3

    return blake3(data if isinstance(data, bytes) else data.encode(errors="surrogatepass")).hexdigest(10)


class Entries:
    """Plain data in the persistent cache. Writes wait for `save`."""

    def __init__(self, cache: MutableMapping[str, bytes]) -> None:
        self._cache = cache
        self._pending: dict[str, bytes] = {}

    def get(self, *key: object) -> Any:
        name = f"{_FORMAT}{key!a}"
        data = self._pending.get(name) or self._cache.get(name)
        try:
            return marshal.loads(data) if data else None
        except (EOFError, TypeError, ValueError):
            return None

    def put(self, value: Any, *key: object) -> None:
        self._pending[f"{_FORMAT}{key!a}"] = marshal.dumps(value)

    def save(self) -> None:
        self._cache.update(self._pending)
        self._pending.clear()


class Disk:
    """Remembers each answer, so that all digests of a run describe one state of the files."""

    def __init__(self) -> None:
        self._opened = time.time_ns()
        self._stamps: dict[str, Stamp] = {}
        self._listings: dict[str, Listing] = {}
        self._trees: dict[str, list[str]] = {}

    def stamp(self, path: str) -> Stamp:
        stamp = self._stamps.get(path)
        if stamp is None:
            stamp = self._stamps[path] = stamp_of(path)
        return stamp

    def settled_stamp(self, path: str) -> Stamp | None:
        """The stamp, or None if `path` changed so lately that another change might leave the same one."""
        stamp = self.stamp(path)
        if not stamp:
            return stamp
        tick = _SECOND // 20 if stamp[2] % _SECOND else 2 * _SECOND
        return stamp if stamp[2] + tick < self._opened else None

    def listing(self, folder: str) -> Listing:
        if folder not in self._listings:
            self.stamp(folder)  # first, so that it cannot vouch for a later change
            self._listings[folder] = list_folder(folder)
        return self._listings[folder]

    def offers(self, folder: str, names: Iterable[str]) -> list[str]:
        """The entries of `folder` that bear on importing any of `names`."""
        entries = self.listing(folder)
        return [entries[key] for name in names for end in ("", ".py", ".so", ".pyc") if (key := name + end) in entries]

    def sources(self, top: str) -> list[str]:
        """Every Python file under `top`, outside hidden folders and environments."""
        if top not in self._trees:
            found: list[str] = []
            seen = set()
            for folder, children, files in os.walk(top, followlinks=True):
                real = os.path.realpath(folder)
                is_foreign = is_environment(folder) or is_installed(real)
                if real in seen or (folder != top and (is_foreign or f"{top}/".startswith(f"{real}/"))):
                    children.clear()
                    continue
                seen.add(real)
                children[:] = sorted(name for name in children if name[0] != "." and name not in _NEVER_SOURCE)
                found += [f"{folder}/{name}" for name in sorted(files) if name.endswith(".py") and name[0] != "."]
            self._trees[top] = found
        return self._trees[top]


class Evidence:
    """The questions that one digest put to the disk."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self.paths: set[str] = set()  # any change to one of these matters
        self.imports: dict[str, set[str]] = {}  # the names looked for in each folder
        self.trees: set[str] = set()
        self.guesses: dict[str, bool] = {}  # whether each is a folder

    def answers(self) -> tuple[Any, ...]:
        disk = self._disk
        return (
            [(path, disk.settled_stamp(path)) for path in self.paths],
            [
                (folder, disk.settled_stamp(folder), names := list(asked), disk.offers(folder, names))
                for folder, asked in self.imports.items()
            ],
            [(top, disk.sources(top)) for top in self.trees],
            list(self.guesses.items()),
        )


def still_holds(answers: tuple[Any, ...], disk: Disk) -> bool:
    """Whether `disk` gives the same `Evidence.answers`. An output that appears beside the code makes no difference."""
    paths, folders, trees, guesses = answers
    return (
        all(disk.stamp(path) == stamp for path, stamp in paths)
        and all(disk.stamp(at) == stamp or disk.offers(at, names) == offers for at, stamp, names, offers in folders)
        and all(disk.sources(top) == files for top, files in trees)
        and all(os.path.isdir(path) == was_folder for path, was_folder in guesses)
    )
