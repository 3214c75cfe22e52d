"""Dropping old state, and nothing that a live or resumable run needs."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

from pipectl.core.events import SUCCEEDED
from pipectl.store.database import Database, unpack
from pipectl.store.history import HistoryReader
from pipectl.store.runs import RUNNING, UNFINISHED, find_run, list_runs, open_runs, tasks_may_be_running

_TRASH = "gc-trash"
# The state folder may be one that holds other things, so only what bears pipectl's own kind of name is swept.
_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_VALUE_NAME = re.compile(r"[0-9a-f]{32}")
_VALUE_DIGEST = re.compile(rb"#([0-9a-f]{32})")
_BOTH_TABLES = ("checkpoints", "earlier_checkpoints")


def trim_history(database: Database, spec: str, keep_runs: int) -> None:
    """For the end of a run. It costs one query while the history is short enough."""
    if database.query("SELECT 1 FROM runs WHERE spec = ? LIMIT 1 OFFSET ?", (spec, keep_runs)).fetchone():
        cleanup = Cleanup(database, spec)
        cleanup.apply(lambda: cleanup.drop_runs(keep_runs))


class _Rehearsed(Exception):
    """Rolls a dry run's transaction back."""


class Cleanup:
    """The `drop_` methods are for a function given to `apply`, during which no run can start or record anything."""

    def __init__(
        self, database: Database, spec: str, dry_run: bool = False, remove_tree: Callable[[str], None] = shutil.rmtree
    ) -> None:
        self.dropped: Counter[str] = Counter()  # runs, checkpoints, values and kept
        self.freed = 0  # bytes
        self.live: set[str] = set()  # the IDs of the runs, of any spec, that may be using the state
        self.faults: list[OSError] = []
        self._database = database
        self._spec = spec
        self._dry_run = dry_run
        self._remove_tree = remove_tree
        self._doomed: set[str] = set()

    def apply(self, decide: Callable[[], object]) -> None:
        folder = self._database.folder
        trash = os.path.join(folder, _TRASH)

        def transaction() -> None:
            unfinished = open_runs(self._database)
            self.live = {run.id for run in unfinished if run.status == RUNNING or tasks_may_be_running(folder, run.id)}
            before = self._database_bytes()
            decide()
            self._drop_unreferenced()
            self.freed += max(before - self._database_bytes(), 0)
            if self._dry_run:
                raise _Rehearsed
            # Moving is quick. The slow removal comes afterwards, when it holds no run up.
            for path in self._doomed:
                try:
                    os.makedirs(trash, exist_ok=True)
                    os.rename(path, os.path.join(trash, os.urandom(8).hex()))
                except OSError:  # a full disk, or a folder that is mounted elsewhere
                    self._remove(path)

        try:
            self._database.commit(transaction)
        except _Rehearsed:
            self.freed += sum(map(size_of, self._doomed))
        else:
            for name in _names(trash):
                self._remove(os.path.join(trash, name))

    def drop_runs(self, keep_runs: int) -> None:
        """All but the newest, with their logs and the earlier checkpoints that they made."""
        query = self._database.query
        # A crashed run stays `running` until the next one has put its outputs back.
        statement = """SELECT number, id FROM runs WHERE spec = :spec AND status != 'running' AND number NOT IN
            (SELECT number FROM runs WHERE spec = :spec ORDER BY number DESC LIMIT :keep)
            AND number NOT IN (SELECT run FROM claims)"""
        old = dict(query(statement, {"spec": self._spec, "keep": min(keep_runs, 1 << 62)}).fetchall())
        latest = next((run for run in list_runs(self._database, self._spec) if run.status != RUNNING), None)
        if latest and latest.status in UNFINISHED:
            old.pop(latest.number, None)
        succeeded = "SELECT number FROM runs WHERE spec = ? AND status = 'succeeded'"
        complete = {number for (number,) in query(succeeded, (self._spec,))}
        for number, run_id in old.items():
            query("DELETE FROM runs WHERE number = ?", (number,))
            query("DELETE FROM history WHERE run = ?", (number,))
            self._doom("logs", [run_id])
            self._doom("scratch", [run_id])
        self.dropped["runs"] += len(old)
        if not self.live:
            self._drop_earlier_checkpoints()
            self._drop_unused_calls(complete)

    def drop_stages_but(self, stages: Collection[str]) -> None:
        """The checkpoints of stages that are gone. Those of `--with-module` and of a resumable run count as present."""
        if self.live:
            return
        present = set(stages)
        for run in list_runs(self._database, self._spec):
            if run.request.get("modules") or run.status in UNFINISHED:
                present.update(run.summary.get("edges", ()))
        for table in _BOTH_TABLES:
            tasks = self._database.query(f"SELECT DISTINCT task FROM {table} WHERE spec = ?", (self._spec,))
            for task in [task for (task,) in tasks if task.partition("[")[0].partition("/")[0] not in present]:
                self._delete_checkpoints(table, "task = ?", task)

    def drop_leftovers(self) -> None:
        """The scratch folders of runs that are over, and the logs of runs that the history has lost."""
        statuses = dict(self._database.query("SELECT id, status FROM runs").fetchall())
        folder = self._database.folder
        lost = [name for name in _names(f"{folder}/logs") if name not in statuses and _RUN_ID.fullmatch(name)]
        self._doom("logs", lost)
        self._doom("scratch", [name for name in _names(f"{folder}/scratch") if statuses.get(name, RUNNING) != RUNNING])

    def drop_kept(self) -> None:
        """The files that were set aside for the user, and damaged databases."""
        # A live run also sets files aside in the name of a crashed one.
        busy = tuple(run.id for run in open_runs(self._database)) if self.live else ()
        for part in ("kept", "damaged"):
            folder = os.path.join(self._database.folder, part)
            names = [name for name in _names(folder) if not name.startswith(busy)]
            self.dropped["kept"] += sum(1 for name in names for _ in files_in(os.path.join(folder, name)))
            self._doom(part, names)

    def compact(self) -> None:
        """After `apply`: give the database's free pages back to the file system."""
        if not (self._dry_run or self.live) and self._database.query("PRAGMA freelist_count").fetchone()[0]:
            before = self._database_bytes()
            self._database.query("VACUUM")
            self.freed += max(before - self._database_bytes(), 0)

    def _drop_earlier_checkpoints(self) -> None:
        query = self._database.query
        orphaned = "run NOT IN (SELECT number FROM runs)"
        statement = f"SELECT task, key, run FROM earlier_checkpoints WHERE spec = ? AND {orphaned}"
        if not (candidates := query(statement, (self._spec,)).fetchall()):
            return
        # An unfinished run may have reused an older run's result, and would need it again on `resume`.
        needed_up_to: dict[str, int] = {}
        statement = "SELECT number FROM runs WHERE spec = ? AND status != 'succeeded' ORDER BY number"
        for (number,) in query(statement, (self._spec,)).fetchall():
            if run := find_run(self._database, number):
                records = HistoryReader(self._database, run, every_sitting=True)
                needed_up_to |= {record.name: number for record in records if record.status in SUCCEEDED}
        for task, key, maker in candidates:
            if maker > needed_up_to.get(task, -1):
                self._delete_checkpoints("earlier_checkpoints", "task = ? AND key = ?", task, key)

    def _drop_unused_calls(self, complete: Collection[int]) -> None:
        """A generator's calls are filed by content, so none replaces another. Each run notes those that it used.

        A dropped run's notes stay until a later run, one of the `complete`, has been through the same generator.
        """
        query = self._database.query
        orphaned = "run NOT IN (SELECT number FROM runs)"
        ours = "EXISTS (SELECT 1 FROM checkpoints WHERE spec = ? AND task = filed_as)"
        if not (notes := query(f"SELECT * FROM filings WHERE {orphaned} AND {ours}", (self._spec,)).fetchall()):
            return
        newest = {
            filed_as.rpartition("/")[0]: number
            for number in sorted(complete)
            for (filed_as,) in query("SELECT filed_as FROM filings WHERE run = ?", (number,))
        }
        unused = set()
        for number, task, filed_as in notes:
            if newest.get(filed_as.rpartition("/")[0], 0) > number:
                query("DELETE FROM filings WHERE run = ? AND task = ?", (number, task))
                unused.add(filed_as)
        unused.difference_update(filed_as for (filed_as,) in query("SELECT filed_as FROM filings"))
        for filed_as in unused:
            self._delete_checkpoints("checkpoints", "task = ?", filed_as)

    def _delete_checkpoints(self, table: str, condition: str, *arguments: object) -> None:
        deleted = self._database.query(f"DELETE FROM {table} WHERE spec = ? AND {condition}", (self._spec, *arguments))
        self.dropped["checkpoints"] += deleted.rowcount

    def _drop_unreferenced(self) -> None:
        """Values and layers are shared by every spec, and a live run holds some that nothing records yet."""
        if self.live:
            return
        if values := set(filter(_VALUE_NAME.fullmatch, _names(f"{self._database.folder}/values"))):
            # Searching the bytes also finds a digest inside a generator's pickled calls, and loads nothing.
            values.difference_update(
                name.decode() for product in self._column("product") for name in _VALUE_DIGEST.findall(product)
            )
            self.dropped["values"] += len(values)
            self._doom("values", values)
        if self.dropped["checkpoints"]:
            unfiled = "run NOT IN (SELECT number FROM runs) AND filed_as NOT IN (SELECT task FROM checkpoints)"
            self._database.query(f"DELETE FROM filings WHERE {unfiled}")
            layers = {digest for (digest,) in self._database.query("SELECT digest FROM layers")}
            layers.difference_update(digest for recipe in self._column("recipe") for digest in unpack(recipe)[0])
            for digest in layers:
                self._database.query("DELETE FROM layers WHERE digest = ?", (digest,))

    def _column(self, name: str) -> Iterator[bytes]:
        return (data for table in _BOTH_TABLES for (data,) in self._database.query(f"SELECT {name} FROM {table}"))

    def _doom(self, part: str, names: Iterable[str]) -> None:
        paths = (os.path.join(self._database.folder, part, name) for name in names)
        self._doomed.update(filter(os.path.lexists, paths))

    def _database_bytes(self) -> int:
        pages, free, size = (
            self._database.query(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def _remove(self, path: str) -> None:
        size = size_of(path)
        try:
            if os.path.isdir(path) and not os.path.islink(path):
                self._remove_tree(path)
            else:
                os.unlink(path)
            self.freed += size
        except FileNotFoundError:  # another gc is emptying the same trash
            pass
        except OSError as error:
            self.faults.append(error)


def files_in(path: str) -> Iterator[int]:
    """The size of each file at or below `path`. Links are not followed."""
    waiting = [path]
    while waiting:
        with suppress(OSError):
            if os.path.isdir(path := waiting.pop()) and not os.path.islink(path):
                waiting += (os.path.join(path, name) for name in os.listdir(path))
            else:
                yield os.lstat(path).st_size


def size_of(path: str) -> int:
    return sum(files_in(path))


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
