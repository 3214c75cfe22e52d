"""Finding the logs that belong to a run, which for a cached task an earlier run wrote."""

import os
from functools import cached_property

from pipectl.store.database import Database
from pipectl.store.logs import log_folder, log_path
from pipectl.store.runs import Run, find_run


class RunLogs:
    def __init__(self, database: Database, run: Run) -> None:
        self._database = database
        self._run = run
        self._runs: dict[int, Run | None] = {}

    def own(self, task: str) -> str | None:
        """The file of what the task printed in this very run, if it printed anything."""
        path = log_path(self._database.folder, self._run.id, task)
        return path if os.path.exists(path) else None

    def find(self, task: str, cached: bool) -> tuple[str, str] | None:
        """The task's log file, and the ID of the run that wrote it."""
        if path := self.own(task):
            return path, self._run.id
        if cached and (maker := self.maker(task)):
            path = log_path(self._database.folder, maker.id, task)
            if os.path.exists(path):
                return path, maker.id
        return None

    def maker(self, task: str) -> Run | None:
        """The run that made the result which this run reused, if the history still has it."""
        where = "WHERE spec = ? AND task = ? AND run <= ?"
        arguments = (self._run.spec, task, self._run.number)
        numbers = self._database.query(f"SELECT run FROM checkpoints {where}", arguments).fetchall()
        if not (numbers and self._is_newest):
            statement = f"SELECT run FROM earlier_checkpoints {where} ORDER BY run DESC"
            numbers += self._database.query(statement, arguments).fetchall()
        makers = [maker for (number,) in numbers if (maker := self._numbered(number))]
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


def log_names(state: str, run_id: str) -> set[str]:
    try:
        return set(os.listdir(log_folder(state, run_id)))
    except FileNotFoundError:
        return set()
