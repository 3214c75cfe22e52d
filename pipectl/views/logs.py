"""Tasks' logs on standard output: those that are complete, and those that still grow."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pipectl.core.events import Record
from pipectl.store.database import Database
from pipectl.store.history import HistoryReader, final_records
from pipectl.store.runs import RUNNING, Run, find_run, read_live
from pipectl.store.task_logs import Log, RunLogs
from pipectl.views.annotations import defuse, wants_annotations
from pipectl.views.terminal import DIM, clean_output, one_line, painter

_PIECE = 1 << 16  # bytes read at once, and the longest line that is held back until its end
_POLL_SECONDS = 0.1


def belongs_to(wanted: str, name: str, stage: str) -> bool:
    """Is the task `wanted` itself, or one of its items, inner stages or calls?"""
    return wanted in (name, stage) or name.startswith((f"{wanted}[", f"{wanted}/")) or stage.startswith(f"{wanted}/")


class LogSource:
    """The logs of one run, or of the part of it that is `wanted`."""

    def __init__(self, database: Database, run: Run, wanted: str | None) -> None:
        self.matched = wanted is None  # some task has been met that is wanted
        self.ended = False  # what is wanted has finished
        self.run = run
        self._database = database
        self._wanted = wanted
        self._history = HistoryReader(database, run) if run.status == RUNNING else final_records(database, run)

    def poll(self) -> Iterator[tuple[str, str, Log]]:
        """The name, status and log of each task that has finished since the last poll, then of those that run."""
        run = self.run = find_run(self._database, self.run.number) or self.run._replace(status="gone")
        # Read before the history, so that a task that ends in between is seen in both and not in neither.
        activities = read_live(self._database, run)["running"] if run.ended is None else ()
        running = {name: None for name, stage, *_ in activities if self._is_wanted(name, stage)}
        logs = RunLogs(self._database, run)
        for record, log in logs.find_all(
            self._finished(running) if running or self._wanted is not None else self._history
        ):
            yield record.name, record.status, log
        for name in running:
            if found := logs.find(name, False):
                yield name, run.status, found
        self.ended |= run.status != RUNNING

    def _finished(self, running: dict[str, None]) -> Iterator[Record]:
        for record in self._history:
            if self._is_wanted(record.name, record.stage):
                running.pop(record.name, None)
                self.ended |= record.name == self._wanted
                yield record

    def _is_wanted(self, name: str, stage: str) -> bool:
        wanted = self._wanted is None or belongs_to(self._wanted, name, stage)
        self.matched |= wanted
        return wanted


def log_entries(source: LogSource) -> Iterator[dict[str, Any]]:
    for name, status, (path, run_id) in source.poll():
        with suppress(FileNotFoundError), open(path, "rb") as file:
            yield {"name": name, "status": status, "run": run_id, "log": file.read().decode(errors="replace")}


class LogPrinter:
    """A task that was asked for by name is printed as it is. The lines of any other are marked with its name."""

    def __init__(self, wanted: str | None) -> None:
        self.printed = False
        self.earlier_runs: dict[str, None] = {}
        self._wanted = wanted
        self._offsets: dict[str, int] = {}  # when following: how much of each file has been printed
        self._mark = painter(sys.stdout)(DIM, "%s |") + " "
        self._write = sys.stdout.buffer.write
        self._annotates = wants_annotations()
        self._exact = not (self._annotates or sys.stdout.isatty())

    def show(self, source: LogSource, follow: bool) -> None:
        while True:
            for name, status, (path, run_id) in source.poll():
                if run_id != source.run.id:
                    self.earlier_runs[run_id] = None
                if follow:
                    self._offsets[path] = self._copy(name, path, self._offsets.get(path, 0), status == RUNNING)
                else:
                    self._copy(name, path, 0, False)
            sys.stdout.flush()
            if source.ended or not follow:
                return
            time.sleep(_POLL_SECONDS)

    def _copy(self, name: str, path: str, offset: int, growing: bool) -> int:
        """Print the file from `offset` on, and give the offset that was reached."""
        exact, full = self._exact and name == self._wanted, True
        try:
            descriptor = os.open(path, os.O_RDONLY)  # a file object would cost more than reading most logs does
        except FileNotFoundError:  # gc took it just now
            return offset
        try:
            while full:
                data = os.pread(descriptor, _PIECE, offset)
                full = len(data) == _PIECE
                if not exact and (growing or full):
                    data = data[: data.rfind(b"\n") + 1] or (data if full else b"")
                if data:
                    self._write(data if exact else self._lines(name, data))
                    offset += len(data)
                    self.printed = True
        finally:
            os.close(descriptor)
        return offset

    def _lines(self, name: str, data: bytes) -> bytes:
        text = clean_output(data.decode(errors="replace").removesuffix("\n"))
        if name != self._wanted:
            mark = self._mark % one_line(name)
            text = mark + text.replace("\n", f"\n{mark}")
        return f"{defuse(text) if self._annotates else text}\n".encode()
