"""Finding the logs that belong to a run, which for a cached task an earlier run wrote."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property

from pipectl.core.events import CACHED, Record
from pipectl.store.database import Database
from pipectl.store.logs import log_folder, log_path
from pipectl.store.runs import Run, find_run

Log = tuple[str, str]  # a file, and the ID of the run that wrote it

_ASKED_SINGLY = 100  # beyond this many tasks, one pass over all the checkpoints is quicker


class RunLogs:
    def __init__(self, database: Database, run: Run) -> None:
        self._database = database
        self._run = run
        self._runs: dict[int, Run | None] = {}
        self._calls: dict[int, dict[str, list[str]]] = {}
        self._listings: dict[str, set[str]] = {}

    def find(self, task: str, cached: bool) -> Log | None:
        """The task's log, if it printed anything."""
        if os.path.exists(path := log_path(self._database.folder, self._run.id, task)):
            return path, self._run.id
        if cached and "/" in task and task in self._filings:
            return self._of_call(self._filings[task])
        if cached and (maker := self._maker(self._makers("AND task = ?", task).get(task, []))):
            path = log_path(self._database.folder, maker.id, task)
            if os.path.exists(path):
                return path, maker.id
        return None

    def find_all(self, records: Iterable[Record]) -> Iterator[tuple[Record, Log]]:
        """Those of these finished tasks that have a log."""
        for position, record in enumerate(records):
            cached = record.status == CACHED
            if position < _ASKED_SINGLY:
                log = self.find(record.name, cached)
            elif (log := self._listed(self._run.id, record.name)) or not cached:
                pass
            elif record.name in self._filings:
                log = self._of_call(self._filings[record.name])
            else:
                maker = self._maker(self._all_makers.get(record.name, []))
                log = maker and self._listed(maker.id, record.name)
            if log:
                yield record, log

    @cached_property
    def _filings(self) -> dict[str, str]:
        """The names under which this run's generator calls have their checkpoints."""
        return dict(self._database.query("SELECT task, filed_as FROM filings WHERE run = ?", (self._run.number,)))

    def _of_call(self, filed_as: str) -> Log | None:
        """The call may have had another name in the run that made its result."""
        if not (maker := self._maker(self._makers("AND task = ?", filed_as).get(filed_as, []))):
            return None
        if maker.number not in self._calls:
            names = self._calls[maker.number] = {}
            for task, name in self._database.query("SELECT task, filed_as FROM filings WHERE run = ?", (maker.number,)):
                names.setdefault(name, []).append(task)
        logs = (self._listed(maker.id, task) for task in self._calls[maker.number].get(filed_as, ()))
        return next(filter(None, logs), None)

    def _listed(self, run_id: str, task: str) -> Log | None:
        if run_id not in self._listings:
            try:
                self._listings[run_id] = set(os.listdir(log_folder(self._database.folder, run_id)))
            except FileNotFoundError:
                self._listings[run_id] = set()
        if not (names := self._listings[run_id]):
            return None
        path = log_path(self._database.folder, run_id, task)
        return (path, run_id) if path.rpartition("/")[2] in names else None

    @cached_property
    def _all_makers(self) -> dict[str, list[int]]:
        return self._makers("")

    def _makers(self, condition: str, *arguments: str) -> dict[str, list[int]]:
        """For each task, the runs whose result this run may have reused."""
        where = f"WHERE spec = ? AND run <= ? {condition}"
        values = (self._run.spec, self._run.number, *arguments)
        latest = self._database.query(f"SELECT task, run FROM checkpoints {where}", values)
        makers = {task: [number] for task, number in latest}
        if not self._is_newest:
            statement = f"SELECT task, run FROM earlier_checkpoints {where} ORDER BY run DESC"
            for task, number in self._database.query(statement, values):
                makers.setdefault(task, []).append(number)
        return makers

    def _maker(self, numbers: list[int]) -> Run | None:
        if len(numbers) == 1:
            return self._numbered(numbers[0])
        makers = [maker for number in sorted(numbers, reverse=True) if (maker := self._numbered(number))]
        # History does not say which of several results an older run took. Its parameters are the best witness.
        params = self._run.summary.get("params")
        return max(makers, key=lambda maker: maker.summary.get("params") == params, default=None)

    @cached_property
    def _is_newest(self) -> bool:
        statement = "SELECT 1 FROM runs WHERE spec = ? AND number > ?"
        return not self._database.query(statement, (self._run.spec, self._run.number)).fetchone()

    def _numbered(self, number: int) -> Run | None:
        if number not in self._runs:
            self._runs[number] = find_run(self._database, number)
        return self._runs[number]
