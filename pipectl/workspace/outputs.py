"""Outputs that are all or nothing: previous ones wait aside during an attempt, and nothing foreign is destroyed."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from pipectl.workspace.paths import Project


class OutputKeeper:
    def __init__(self, project: Project, run_id: str, say: Callable[[str], None]) -> None:
        self._project = project
        self._run_id = run_id
        self._say = say
        self._aside = os.path.join(project.state, "aside", run_id)
        self._serial = count()

    def name_aside(self, path: str) -> str:
        return f"{next(self._serial)}-{os.path.basename(path)[-50:]}"

    def clear(self, path: str, aside: str | None, is_folder: bool) -> None:
        """Make way for an attempt. `aside` is as in a Claim."""
        full = self._project.full(path)
        if aside:
            if not os.path.isdir(self._aside):
                os.makedirs(self._aside)
            try:
                _rename(full, os.path.join(self._aside, aside))
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                os.rename(full, self._beside(full, aside))  # on another file system, a move would be a copy
        folder = full if is_folder else full.rpartition("/")[0] or "/"
        if not os.access(folder, os.F_OK):
            os.makedirs(folder, exist_ok=True)

    def restore(self, path: str, aside: str | None, is_own: bool = False) -> None:
        """Undo `clear` and whatever an unfinished attempt wrote. Safe to repeat, and at any point of either.

        If the attempt `is_own`, and not that of a crashed run, an empty file that it left is not worth keeping.
        """
        full = self._project.full(path)
        previous = self._find(full, aside) if aside else None
        if aside is None or (aside and not previous):
            return
        with suppress(OSError):
            (os.unlink if is_own and os.path.isfile(full) and not os.lstat(full).st_size else os.rmdir)(full)
        if os.path.lexists(full):
            self._say(f"the unfinished output {path} was moved to {self._keep(full, 'partial', path)}")
        if previous:
            os.makedirs(os.path.dirname(full), exist_ok=True)
            _rename(previous, full)

    def drop(self, path: str, aside: str, made_by_pipectl: bool) -> None:
        """Let go of a previous output, once its successor is recorded."""
        if not (previous := self._find(self._project.full(path), aside)):
            return
        is_folder = os.path.isdir(previous) and not os.path.islink(previous)
        if made_by_pipectl or (is_folder and not os.listdir(previous)):
            with suppress(OSError):  # what cannot be removed is found by `sweep`
                (remove_tree if is_folder else os.unlink)(previous)
        else:
            self._say(f"{path} was edited or not made by pipectl, so it was moved to {self._keep(previous, '', path)}")

    def sweep(self) -> None:
        """Keep whatever is still aside when the run is over: nothing tells any more whose it was."""
        with suppress(FileNotFoundError):
            for name in os.listdir(self._aside):
                kept = self._keep(os.path.join(self._aside, name), "previous", name.partition("-")[2] or name)
                self._say(f"a previous output was left over, and was moved to {kept}")
            os.rmdir(self._aside)

    def _beside(self, full: str, aside: str) -> str:
        return os.path.join(os.path.dirname(full), f".pipectl-{self._run_id}-{aside}")

    def _find(self, full: str, aside: str) -> str | None:
        if os.path.lexists(previous := f"{self._aside}/{aside}") or os.path.lexists(
            previous := self._beside(full, aside)
        ):
            return previous
        return None

    def _keep(self, source: str, kind: str, path: str) -> str:
        inside = [part for part in path.split("/") if part not in ("", "..")]
        for number in count(1):
            folder = os.path.join(
                self._project.state, "kept", self._run_id + (f".{number}" if number > 1 else ""), kind
            )
            target = os.path.join(folder, *inside)
            with suppress(FileExistsError, NotADirectoryError):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                if not os.path.lexists(target):
                    break
        try:
            _rename(source, target)
        except OSError:  # it may be on another file system
            from shutil import move

            move(source, target)
        return self._project.canonical("/", target)


def _rename(source: str, target: str) -> None:
    """To move a folder into another takes the right to write to it, which a read-only output lacks."""
    try:
        os.rename(source, target)
    except PermissionError:
        mode = os.lstat(source).st_mode
        if not stat.S_ISDIR(mode) or mode & stat.S_IWUSR:
            raise
        os.chmod(source, mode | stat.S_IWUSR)
        try:
            os.rename(source, target)
        finally:
            os.chmod(source if os.path.lexists(source) else target, mode)


def remove_tree(folder: str) -> None:
    """Read-only folders too."""
    from shutil import rmtree

    try:
        rmtree(folder)
    except PermissionError:
        os.chmod(folder, stat.S_IRWXU)
        for parent, names, _ in os.walk(folder):
            for inner in (os.path.join(parent, name) for name in names):
                if not os.path.islink(inner):
                    os.chmod(inner, stat.S_IRWXU)
        rmtree(folder)


def remove_stale_bytecode(*sources: str) -> None:
    """Python trusts a .pyc after an edit that keeps the source's size and falls within the same second."""
    wanted = set(sources)
    for folder in {os.path.dirname(source) for source in sources}:
        with suppress(OSError), os.scandir(os.path.join(folder, "__pycache__")) as entries:
            for entry in entries:
                source = os.path.join(folder, f"{entry.name.partition('.')[0]}.py")
                if source in wanted and entry.stat().st_mtime_ns <= os.stat(source).st_ctime_ns:
                    os.unlink(entry.path)
