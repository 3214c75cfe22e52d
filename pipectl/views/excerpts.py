"""The ends of a run's logs, within a budget, so that a report stays small enough to open and to send."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pipectl.core.events import FAILED, Record
from pipectl.store.database import Database
from pipectl.store.runs import Run
from pipectl.store.task_logs import RunLogs
from pipectl.views.overview import log_entry

_BUDGET = 8_000_000
_COST_OF_ONE = 1000  # so that many tiny logs use the budget up too
_MOST_OF_ONE = {True: 200_000, False: 50_000}  # by whether the task failed


def log_excerpts(database: Database, run: Run, records: Sequence[Record]) -> tuple[dict[str, dict[str, Any]], bool]:
    """By task, as `overview.log_entry` gives them, and whether that is every log.

    Failed tasks come first, then the first task of each stage, then the second, and so on.
    """
    places: dict[str, int] = {}

    def urgency(record: Record) -> int:
        places[record.stage] = places.get(record.stage, 0) + 1
        return 0 if record.status == FAILED else places[record.stage]

    excerpts: dict[str, dict[str, Any]] = {}
    left = _BUDGET
    for record, log in RunLogs(database, run).find_all(sorted(records, key=urgency)):
        if left <= 0:
            return excerpts, False
        with suppress(FileNotFoundError):  # gc took it just now
            excerpts[record.name] = log_entry(*log, _MOST_OF_ONE[record.status == FAILED])
            left -= max(len(excerpts[record.name]["text"]), _COST_OF_ONE)
    return excerpts, True
