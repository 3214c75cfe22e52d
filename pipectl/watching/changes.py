"""Waits for a source to change, and tells that from the pipeline's own work."""

import os
import time
from collections.abc import Generator
from contextlib import closing

import watchfiles

from pipectl.core.patterns import lies_in
from pipectl.core.problem import Problem, ProblemError
from pipectl.engine.tasks.leftovers import who_made
from pipectl.store.database import open_for_reading
from pipectl.watching.sources import Sources
from pipectl.workspace.paths import Project, ancestors

_QUIET_MS = 50  # an editor's save is several events
_Events = set[tuple[watchfiles.Change, str]]
_Watch = tuple[tuple[str, ...], bool]  # folders, and whether those below them are watched too


class Watcher:
    """Collects changes from the moment that it is made."""

    def __init__(self, sources: Sources) -> None:
        self._streams: dict[_Watch, Generator[_Events, None, None]] = {}
        self._lost_track = False
        self._watched: set[tuple[str, bool]] = set()
        self._folders: set[str] = set()  # those on the way to sources, which may come, go or be swapped
        self._early: _Events = set()
        self.extend(sources)

    def extend(self, sources: Sources) -> None:
        wanted = set()
        for folder, deep in set(sources.folders()):
            for above in (folder, *ancestors(folder)):
                self._folders.add(above)
                if os.path.isdir(above):
                    wanted.add((above, deep and above == folder))
                    if not lies_in(os.path.dirname(above), sources.root):
                        break
        for recursive in (False, True):
            if folders := [folder for folder, deep in wanted - self._watched if deep == recursive]:
                self._open((tuple(folders), recursive))
        self._watched |= wanted

    def close(self) -> None:
        for stream in self._streams.values():
            stream.close()

    def since_start(self, sources: Sources) -> list[str]:
        """Right after a run: the sources that changed while it went on."""
        events = self._early | self._gather()
        self._early = set()
        return self._relevant(events, sources, time.time_ns())

    def wait(self, sources: Sources) -> list[str]:
        idle_since = time.time_ns()
        while not (changed := self._relevant(self._gather(), sources, idle_since, idle=True)):
            pass
        return changed

    def _open(self, watch: _Watch) -> None:
        try:
            self._start(watch, polling=None)
        except UnicodeError:
            message = "cannot watch a folder whose name is not UTF-8"
            raise ProblemError(Problem(message, "rename it, or use `pipectl run`")) from None
        except (OSError, RuntimeError):  # the system's limit on watches, or a folder that has just gone
            self._start(watch, polling=True)

    def _start(self, watch: _Watch, polling: bool | None) -> None:
        stream = self._streams[watch] = watchfiles.watch(
            *filter(os.path.isdir, watch[0]),
            step=_QUIET_MS,
            rust_timeout=1,
            yield_on_timeout=True,
            force_polling=polling,
            recursive=watch[1],
            watch_filter=None,
            ignore_permission_denied=True,
        )
        self._early |= next(stream)  # it starts to watch only when it is asked

    def _gather(self) -> _Events:
        events: _Events = set()
        for watch, stream in list(self._streams.items()):
            try:
                events |= next(stream)
            except (OSError, RuntimeError):  # watchfiles gives up, as for a file whose name is not UTF-8
                self._lost_track = True
                self._open(watch)
        return events

    def _relevant(self, events: _Events, sources: Sources, idle_since: int, idle: bool = False) -> list[str]:
        if self._lost_track:  # so anything may have changed
            self._lost_track = False
            return [sources.root]
        added = {path for change, path in events if change == watchfiles.Change.added}
        deleted = {path for change, path in events if change == watchfiles.Change.deleted}
        changed = []
        for path in {path for _, path in events}:
            if _is_litter(path):
                continue
            try:
                # Polling may tell of the run's own work after it has ended.
                during_run = not idle or os.lstat(path).st_ctime_ns < idle_since
            except OSError:
                if path in added:  # a temporary file
                    continue
                during_run = not idle
            if os.path.isdir(path) and path not in added and path not in deleted:
                continue  # its entries speak for themselves
            if sources.holds(path, during_run) or (path in self._folders and not during_run):
                changed.append(path)
        return sorted(_not_made(changed, sources)) if changed else []


def _is_litter(path: str) -> bool:
    """What editors, Python and git leave beside the files that people edit."""
    name = os.path.basename(path)
    is_backup = name.endswith(("~", ".swp", ".swx", "___jb_tmp___", "___jb_old___")) or name.startswith(".#")
    return is_backup or name == ".DS_Store" or not {"__pycache__", ".git"}.isdisjoint(path.split("/"))


def _not_made(paths: list[str], sources: Sources) -> list[str]:
    """Without the outputs whose names only a run could tell, and the folders that were made for outputs."""
    if not sources.state_dir:
        return paths
    project = Project(sources.root, sources.state_dir)
    with closing(open_for_reading(sources.state_dir)) as database:

        def is_made(path: str) -> bool:
            if os.path.isdir(path) and not os.path.islink(path):
                inside = [os.path.join(path, name) for name in os.listdir(path)]
                if lies_in(project.state, path) or (inside and all(map(is_made, inside))):
                    return True
            name = project.canonical("/", path)
            return who_made(database, name) is not None

        return [path for path in paths if sources.is_updated_in_place(path) or not is_made(path)]
