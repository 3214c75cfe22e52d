"""Runs: their rows, their history, and the locks that tell a live one from a crashed one."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pipectl.core.events import Record
from pipectl.core.locks import is_locked
from pipectl.store.database import Database, pack, storable, unpack

RUNNING = "running"
CRASHED = "crashed"
UNFINISHED = ("failed", "cancelled", CRASHED)

_COLUMNS = "number, id, spec, pipeline, root, status, sitting, started, ended, request, summary"


class Run(NamedTuple):
    number: int
    id: str
    spec: str  # the spec's file name; specs in one folder share the state
    pipeline: str
    root: str  # the spec's folder
    status: str
    sitting: int  # 1, and one more for each resume
    started: float
    ended: float | None
    request: dict[str, Any]  # what `resume` repeats
    summary: dict[str, Any]  # for showing: params, value, values, counts, metrics, stage_seconds


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"


def list_runs(database: Database, spec: str) -> Iterator[Run]:
    """Newest first."""
    before = 1 << 62
    # In pages, because a query left open would hold back this connection's view of other runs' commits.
    while page := _select(database, "spec = ? AND number < ? ORDER BY number DESC LIMIT 4", spec, before):
        yield from page
        before = page[-1].number


def latest_ended(database: Database, spec: str) -> tuple[str, str] | None:
    """The ID and status of the last run to start that is not live. It reads no summary, which may be large."""
    before = 1 << 62
    statement = "SELECT number, id, status FROM runs WHERE spec = ? AND number < ? ORDER BY number DESC LIMIT 1"
    while row := database.query(statement, (spec, before)).fetchone():
        before, run_id, status = row
        if status == RUNNING:
            status = _select(database, "number = ?", before)[0].status
        if status != RUNNING:
            return run_id, status
    return None


def find_run(database: Database, run: str | int) -> Run | None:
    return next(iter(_select(database, "number = ?" if isinstance(run, int) else "id = ?", run)), None)


def spec_of(database: Database, number: int) -> str | None:
    row = database.query("SELECT spec FROM runs WHERE number = ?", (number,)).fetchone()
    return str(row[0]) if row else None


def open_runs(database: Database) -> list[Run]:
    """Those that are live, or have crashed and have not been cleaned up after."""
    return _select(database, "status = 'running'")


def read_history(database: Database, run: Run, every_sitting: bool = False) -> dict[str, Record]:
    """The last word on each task, by name."""
    statement = "SELECT records FROM history WHERE run = ? AND sitting >= ? ORDER BY rowid"
    batches = database.query(statement, (run.number, 0 if every_sitting else run.sitting)).fetchall()
    return {record[0]: Record._make(record) for (batch,) in batches for record in unpack(batch)}


def read_live(database: Database, run: Run) -> dict[str, Any]:
    """`expected`, the number of tasks known in each stage, and `running`, a list of Activity as plain tuples."""
    row = database.query("SELECT live FROM runs WHERE number = ?", (run.number,)).fetchone()
    return unpack(row[0]) if row and row[0] else {"expected": {}, "running": []}


def mark_crashed(database: Database, run: Run) -> None:
    database.queue("UPDATE runs SET status = 'crashed' WHERE number = ?", (run.number,))


def tasks_may_be_running(folder: str, run_id: str) -> bool:
    return is_locked(_lock_path(folder, run_id, "tasks"))


def remove_locks(folder: str, run_id: str) -> None:
    for holder in ("pipectl", "tasks"):
        with suppress(FileNotFoundError):
            os.unlink(_lock_path(folder, run_id, holder))


class LiveRun:
    """This process's run. Both of its locks are the kernel's, so a crash frees them.

    One is pipectl's alone, and says that the run is live. The guardian shares the other, which says that
    its tasks may still be running.
    """

    def __init__(self, database: Database, run_id: str) -> None:
        self.id = run_id
        self.number = self.sitting = 0
        self._database = database
        self._locks: list[int] = []

    @property
    def tasks_lock(self) -> int:
        return self._locks[1]

    def begin(self, spec: str, pipeline: str, root: str, request: dict[str, Any], summary: dict[str, Any]) -> bool:
        """Start the run or resume it. False if another process has got there first."""
        database = self._database

        def claim_row() -> None:
            if any(run.id == self.id for run in open_runs(database)):
                return
            os.makedirs(os.path.join(database.folder, "live"), exist_ok=True)
            remove_locks(database.folder, self.id)
            for holder in ("pipectl", "tasks"):
                self._locks.append(os.open(_lock_path(database.folder, self.id, holder), os.O_CREAT | os.O_RDWR, 0o644))
                fcntl.flock(self._locks[-1], fcntl.LOCK_EX)
            relative_root = os.fsencode(os.path.relpath(root, database.folder))
            database.query(
                """INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, 'running', 1, ?, NULL, ?, ?, NULL)
                ON CONFLICT (id) DO UPDATE
                SET status = 'running', sitting = sitting + 1, ended = NULL, live = NULL, root = excluded.root,
                    request = excluded.request, summary = excluded.summary""",
                (self.id, spec, storable(pipeline), relative_root, time.time(), pack(request), pack(summary)),
            )
            self.number, self.sitting = database.query(
                "SELECT number, sitting FROM runs WHERE id = ?", (self.id,)
            ).fetchone()

        database.commit(claim_row)
        return bool(self.number)

    def record(self, records: Sequence[tuple[Any, ...]]) -> None:
        self._database.queue("INSERT INTO history VALUES (?, ?, ?)", (self.number, self.sitting, pack(records)))

    def show(self, expected: dict[str, int], running: list[tuple[Any, ...]], progress: dict[str, Any]) -> None:
        live = pack({"expected": expected, "running": running, **progress})
        self._database.queue("UPDATE runs SET live = ? WHERE number = ?", (live, self.number))

    def end(self, status: str, summary: dict[str, Any]) -> None:
        statement = "UPDATE runs SET status = ?, ended = ?, summary = ? WHERE number = ?"
        self._database.queue(statement, (status, time.time(), pack(summary), self.number))
        self._database.commit()

    def release(self) -> None:
        if self._locks:
            with suppress(OSError):
                remove_locks(self._database.folder, self.id)
        while self._locks:
            os.close(self._locks.pop())


def _select(database: Database, condition: str, *arguments: object) -> list[Run]:
    runs = []
    for row in database.query(f"SELECT {_COLUMNS} FROM runs WHERE {condition}", arguments).fetchall():
        number, run_id, spec, pipeline, root, status, sitting, started, ended, request, summary = row
        if status == RUNNING and not is_locked(_lock_path(database.folder, run_id, "pipectl")):
            # It may have ended well since the row was read.
            status, ended, summary = database.query(
                "SELECT status, ended, summary FROM runs WHERE number = ?", (number,)
            ).fetchone()
            status = CRASHED if status == RUNNING else status
        root = os.path.normpath(os.path.join(database.folder, os.fsdecode(root)))
        runs.append(
            Run(number, run_id, spec, pipeline, root, status, sitting, started, ended, unpack(request), unpack(summary))
        )
    return runs


def _lock_path(folder: str, run_id: str, holder: str) -> str:
    return os.path.join(folder, "live", f"{run_id}.{holder}")
