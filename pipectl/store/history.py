"""A run's records as a stream, so that a million of them are never in memory at once."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

from pipectl.core.events import Record
from pipectl.store.database import Database, unpack
from pipectl.store.runs import Run

_NEXT = "SELECT rowid, records FROM history WHERE run = ? AND rowid > ? AND sitting >= ? ORDER BY rowid LIMIT 50"


class HistoryReader:
    """Each time it is iterated, it gives the records that are new since the last time."""

    def __init__(self, database: Database, run: Run, every_sitting: bool = False) -> None:
        self._database = database
        self._number = run.number
        self._first_sitting = 0 if every_sitting else run.sitting
        self._position = 0

    def __iter__(self) -> Iterator[Record]:
        return map(partial(tuple.__new__, Record), self.plain())  # as `_make` does, without a Python call for each

    def plain(self) -> Iterator[tuple[Any, ...]]:
        while rows := self._database.query(_NEXT, (self._number, self._position, self._first_sitting)).fetchall():
            self._position = rows[-1][0]
            for _, batch in rows:
                yield from unpack(batch)


def final_records(database: Database, run: Run) -> Iterator[Record]:
    """The last word on each task: one whose value was lost runs again in the same sitting."""
    names = list(map(itemgetter(0), HistoryReader(database, run).plain()))
    records = islice(HistoryReader(database, run), len(names))
    if len(set(names)) == len(names):
        return records
    last = {name: position for position, name in enumerate(names)}
    return (record for position, record in enumerate(records) if last[record.name] == position)
