"""Finding the logs that belong to a run, which for a cached task an earlier run wrote."""

import os
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import islice

from pipectl.core.events import CACHED, Record
from pipectl.store.database import Database
from pipectl.store.logs import log_folder, log_name, log_path
from pipectl.store.runs import Run, find_run

Log = tuple[str, str]  # a file, and the ID of the run that wrote it

_ASKED_SINGLY = 100  # beyond this many tasks, one pass over all the checkpoints and log folders is quicker


class RunLogs:
    def __init__(self, database: Database, run: Run) -> None:
        self._database = database
        self._run = run
        self._numbered = cache(lambda number: find_run(database, number))
        self._listing = cache(self._list_logs)
        self._calls = cache(self._list_calls)

    def find(self, task: str, cached: bool) -> Log | None:
        """The task's log, if it printed anything."""
        if log := self._in_run(self._run, task):
            return log
        if cached and "/" in task and task in self._filings:
            return self._of_call(self._filings[task])
        number = self._makers("AND task = ?", task).get(task) if cached else None
        return self._in_run(maker, task) if number and (maker := self._numbered(number)) else None

    def find_all(self, records: Iterable[Record]) -> Iterator[tuple[Record, Log]]:
        """Those of these finished tasks that have a log."""
        records, own = iter(records), self._run.number
        for record in islice(records, _ASKED_SINGLY):
            if log := self.find(record.name, record.status == CACHED):
                yield record, log
        for record in records:
            name = record.name
            log = self._listed(own, name) if self._listing(own) else None
            if not log and record.status == CACHED:
                filed_as = self._filings.get(name)
                log = self._of_call(filed_as) if filed_as else self._listed(self._all_makers.get(name), name)
            if log:
                yield record, log

    def _in_run(self, run: Run, task: str) -> Log | None:
        path = log_path(self._database.folder, run.id, task)
        return (path, run.id) if os.path.exists(path) else None

    def _listed(self, number: int | None, task: str) -> Log | None:
        if listing := self._listing(number):
            folder, run_id, names = listing
            if (name := log_name(task)) in names:
                return f"{folder}/{name}", run_id
        return None

    def _list_logs(self, number: int | None) -> tuple[str, str, set[str]] | None:
        """A run's log folder, its ID and the files there, unless there are none."""
        if number and (run := self._numbered(number)):
            folder = log_folder(self._database.folder, run.id)
            try:
                return folder, run.id, set(os.listdir(folder))
            except FileNotFoundError:
                pass
        return None

    @cached_property
    def _filings(self) -> dict[str, str]:
        """The names under which this run's generator calls have their checkpoints."""
        return dict(self._database.query("SELECT task, filed_as FROM filings WHERE run = ?", (self._run.number,)))

    def _of_call(self, filed_as: str) -> Log | None:
        """The call may have had another name in the run that made its result."""
        number = self._makers("AND task = ?", filed_as).get(filed_as)
        logs = (self._listed(number, task) for task in self._calls(number).get(filed_as, ()))
        return next(filter(None, logs), None)

    def _list_calls(self, number: int | None) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for task, filed_as in self._database.query("SELECT task, filed_as FROM filings WHERE run = ?", (number,)):
            names.setdefault(filed_as, []).append(task)
        return names

    @cached_property
    def _all_makers(self) -> dict[str, int]:
        return self._makers("")

    def _makers(self, condition: str, *arguments: str) -> dict[str, int]:
        """For each task, the number of the run whose result this run would have reused."""
        where = f"WHERE spec = ? AND run <= ? {condition}"
        values = (self._run.spec, self._run.number, *arguments)
        makers = dict(self._database.query(f"SELECT task, run FROM checkpoints {where}", values))
        if not self._is_newest:
            likelihood = cache(self._likelihood)
            for task, number in self._database.query(f"SELECT task, run FROM earlier_checkpoints {where}", values):
                makers[task] = max(makers.get(task, number), number, key=likelihood)
        return makers

    def _likelihood(self, number: int) -> tuple[bool, bool, int]:
        """History does not say which of several results an older run took. Its parameters are the best witness."""
        maker = self._numbered(number)
        return bool(maker), bool(maker and maker.summary.get("params") == self._run.summary.get("params")), number

    @cached_property
    def _is_newest(self) -> bool:
        statement = "SELECT 1 FROM runs WHERE spec = ? AND number > ?"
        return not self._database.query(statement, (self._run.spec, self._run.number)).fetchone()
