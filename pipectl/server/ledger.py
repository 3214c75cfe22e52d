"""What the daemons of one home have been asked to run, and how far each schedule has come.

Every decision is taken inside a transaction here, so a daemon can die at any point, and several can run at once.
"""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from pipectl.core.problem import Problem, ProblemError
from pipectl.server.home import FORMAT_VERSION, check_format, locked
from pipectl.store.runs import new_run_id

QUEUED, RUNNING, REJECTED = "queued", "running", "rejected"
JOBS_KEPT = 1000  # that have ended: of each schedule, and of those submitted to each pipeline
_OPEN = "status IN ('queued', 'running')"


class Job(NamedTuple):
    """One run. Resuming it puts the same job back in the queue."""

    number: int | None
    source: str  # a served spec's absolute path, or a deployment's name
    run: str
    queued: float
    status: str = QUEUED  # then running; then the run's own status, or rejected if it could not begin
    version: str = ""  # empty for whichever is current when it starts
    params: Mapping[str, str] = {}
    secrets: tuple[str, ...] = ()  # their names; the values are only in the memory of `holder`
    holder: str = ""
    key: str | None = None  # the client's idempotency key
    schedule: str | None = None
    due: float | None = None
    today: str | None = None
    sitting: int = 0  # of the run that is to be resumed, or 0
    state_dir: str = ""
    launches: int = 0
    output_start: int = 0  # where this launch's output begins
    stops_asked: int = 0
    stops_sent: int = 0
    ended: float | None = None
    error: str | None = None

    @property
    def is_open(self) -> bool:
        return self.status in (QUEUED, RUNNING)


class Progress(NamedTuple):
    """Of one schedule."""

    rule: str  # an edited rule starts afresh, and does not catch up on times that were never due
    handled: float  # the last time that was fired; for a continuous schedule, when the last run ended
    failures: int = 0  # in a row


_SCHEMA = f"""
CREATE TABLE jobs (number INTEGER PRIMARY KEY AUTOINCREMENT, {", ".join(Job._fields[1:])},
    UNIQUE (run, source), UNIQUE (source, key));
CREATE INDEX jobs_by_status ON jobs (status, queued);
CREATE INDEX jobs_by_age ON jobs (source, queued);
CREATE TABLE schedules (source, name, {", ".join(Progress._fields)}, PRIMARY KEY (source, name));
"""


class Ledger:
    """Safe from any thread."""

    def __init__(self, folder: str) -> None:
        path = os.path.join(folder, "queue.db")
        self._turn = threading.RLock()
        try:
            with locked(f"{path}.lock"):
                self._connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
                check_format(version := self._query("PRAGMA user_version")[0][0], path)
                self._query("PRAGMA journal_mode = WAL")
                self._query("PRAGMA synchronous = FULL")  # a run that was accepted outlives a power cut
                if not version:
                    self._connection.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
        except sqlite3.Error as error:
            hint = "if it is damaged, move it away: that loses the queue and the missed times, but no run's history"
            raise ProblemError(Problem(f"cannot open {path}: {error}", hint)) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._turn:
            self._query("BEGIN IMMEDIATE")
            try:
                yield
                self._query("COMMIT")
            except BaseException:
                self._connection.rollback()
                raise

    def find(self, source: str, run: str) -> Job | None:
        return next(iter(self._jobs("source = ? AND run = ?", source, run)), None)

    def with_key(self, source: str, key: str | None) -> Job | None:
        return next(iter(self._jobs("source = ? AND key = ?", source, key)), None)

    def with_status(self, status: str) -> list[Job]:
        """In the order of the queue."""
        return self._jobs("status = ? ORDER BY queued", status)

    def latest(self, source: str, most: int) -> list[Job]:
        return self._jobs("source = ? ORDER BY queued DESC LIMIT ?", source, most)

    def count(self, status: str) -> int:
        return int(self._query("SELECT count(*) FROM jobs WHERE status = ?", status)[0][0])

    def is_busy(self, source: str, schedule: str) -> bool:
        # The plus keeps SQLite to the index of statuses, as few jobs are open.
        return bool(self._jobs(f"{_OPEN} AND +source = ? AND schedule = ? LIMIT 1", source, schedule))

    def unused_run_id(self) -> str:
        """Inside a transaction. Of the hundreds that a second may bring, two could draw the same."""
        while self._jobs("run = ?", run := new_run_id()):
            pass
        return run

    def save(self, job: Job) -> Job:
        row = job._asdict() | {"params": json.dumps(job.params), "secrets": json.dumps(job.secrets)}
        verb = "INSERT" if job.number is None else "REPLACE"
        statement = f"{verb} INTO jobs VALUES ({', '.join('?' * len(row))}) RETURNING number"
        return job._replace(number=self._query(statement, *row.values())[0][0])

    def drop_old(self, source: str, schedule: str | None) -> list[Job]:
        """Those that ended first go first, so that a slow run is still there when its submitter asks."""
        condition = f"source = ? AND schedule IS ? AND NOT {_OPEN} ORDER BY ended DESC LIMIT -1 OFFSET ?"
        dropped = self._jobs(condition, source, schedule, JOBS_KEPT)
        for job in dropped:
            self._query("DELETE FROM jobs WHERE number = ?", job.number)
        return dropped

    def progress(self, source: str) -> dict[str, Progress]:
        return {row[1]: Progress(*row[2:]) for row in self._query("SELECT * FROM schedules WHERE source = ?", source)}

    def set_progress(self, source: str, schedule: str, progress: Progress | None) -> None:
        if progress:
            self._query("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?, ?)", source, schedule, *progress)
        else:
            self._query("DELETE FROM schedules WHERE source = ? AND name = ?", source, schedule)

    def scheduled_sources(self) -> list[str]:
        return [source for (source,) in self._query("SELECT DISTINCT source FROM schedules")]

    def _jobs(self, condition: str, *arguments: object) -> list[Job]:
        rows = self._query(f"SELECT * FROM jobs WHERE {condition}", *arguments)
        stored: Iterator[Any] = map(Job._make, rows)
        return [job._replace(params=json.loads(job.params), secrets=tuple(json.loads(job.secrets))) for job in stored]

    def _query(self, statement: str, *arguments: object) -> list[Any]:
        with self._turn:
            return self._connection.execute(statement, arguments).fetchall()
