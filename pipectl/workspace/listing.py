"""What is on disk: the matches of a glob, and the files below a folder. Links are followed, never in circles."""

import os
from errno import EACCES, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR

from pipectl.core.patterns import matcher, split_fixed

# The folders on the way to one folder, by device and inode.
_Trail = tuple[tuple[int, int], ...]


def expand(root: str, pattern: str) -> list[str]:
    """The sorted matches of `pattern`, spelled as it is: relative to the folder `root`, or absolute.

    As in a shell, a trailing `/` asks for folders only. A folder that cannot be read has no matches if a wildcard
    led to it, and raises PermissionError if the pattern names it.
    """
    names = [name for name in pattern.split("/") if name]
    if not names:
        return ["/"] if pattern else []
    if names[-1] == "**":
        names.append("*")
    last = len(names) - 1
    named = "".join(split_fixed(pattern)[0].rpartition("/")[:2])
    found: set[str] = set()
    # Each folder comes with every position in `names` at which its entries may match, so it is read once.
    pending: list[tuple[str, set[int], _Trail]] = [("/" if pattern[0] == "/" else "", {0}, ())]
    while pending:
        prefix, positions, trail = pending.pop()
        folder = os.path.join(root, prefix)
        if any(names[position] == "**" for position in positions):
            identity = _identity(folder)
            if identity in trail:
                continue
            trail = (*trail, identity)
        entries: list[os.DirEntry[str]] | None = None
        below: dict[str, set[int]] = {}
        for position in _past_double_stars(names, positions):
            fixed, rest = split_fixed(names[position])
            if rest:
                entries = _entries(folder, is_named=prefix == named) if entries is None else entries
                match = matcher(names[position])
                hits = [e.name for e in entries if match(e.name) and (position == last or _is_folder(e))]
            else:
                exists = os.path.lexists if position == last else os.path.isdir
                hits = [fixed] if exists(os.path.join(folder, fixed)) else []
            if position == last:
                found.update([prefix + name for name in hits])
                continue
            for name in hits:
                below.setdefault(name, set()).add(position if names[position] == "**" else position + 1)
        pending += [(f"{prefix}{name}/", onward, trail) for name, onward in below.items()]
    if pattern[-1] == "/":
        return sorted(f"{path}/" for path in found if os.path.isdir(os.path.join(root, path)))
    return sorted(found)


def walk(folder: str) -> list[str]:
    """The sorted relative paths of the files below `folder`, and of its empty folders, which end in `/`.

    A dangling link counts as a file, and a link that leads back up as an empty folder. Raises OSError.
    """
    found = []
    pending: list[tuple[str, _Trail]] = [("", ())]
    while pending:
        prefix, trail = pending.pop()
        path = os.path.join(folder, prefix)
        identity = _identity(path)
        entries = [] if identity in trail else list(os.scandir(path))
        if prefix and not entries:
            found.append(prefix)
        trail = (*trail, identity)
        for entry in entries:
            if _is_folder(entry):
                pending.append((f"{prefix}{entry.name}/", trail))
            else:
                found.append(prefix + entry.name)
    return sorted(found)


def walk_without_following(folder: str) -> list[str]:
    """As `walk`, but every folder is listed, and a link counts as a file."""
    names, pending = [], [""]
    while pending:
        inner = pending.pop()
        with os.scandir(f"{folder}/{inner}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{inner}{entry.name}/")
                    names.append(pending[-1])
                else:
                    names.append(inner + entry.name)
    return sorted(names)


def _past_double_stars(names: list[str], positions: set[int]) -> set[int]:
    """`positions`, and those reached when a `**` stands for no folder at all."""
    reached = set(positions)
    for position in positions:
        while names[position] == "**":
            position += 1
            reached.add(position)
    return reached


def _identity(folder: str) -> tuple[int, int]:
    try:
        status = os.stat(folder)
    except OSError:
        return 0, 0
    return status.st_dev, status.st_ino


def _entries(folder: str, is_named: bool) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError as error:
        if error.errno not in (ENOENT, ENOTDIR, ELOOP, ENAMETOOLONG) and (is_named or error.errno != EACCES):
            raise
        return []


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that points at itself
        return False
