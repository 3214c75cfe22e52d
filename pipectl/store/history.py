"""A run's records as a stream, so that a million of them are never in memory at once."""

from collections.abc import Iterator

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
        while rows := self._database.query(_NEXT, (self._number, self._position, self._first_sitting)).fetchall():
            self._position = rows[-1][0]
            for _, batch in rows:
                yield from map(Record._make, unpack(batch))
