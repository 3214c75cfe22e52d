"""Claims: what each run is working on right now.

They keep overlapping runs apart, and after a crash they are the journal that says which outputs to put back.
A claim counts only while its run's lock is held, so there is never one to clear by hand.
"""

from collections.abc import Sequence
from itertools import count

from pipectl.store.database import Database, pack, unpack

# The keys of cached tasks, patterns that are read, and outputs, each with the name under which its previous
# version was set aside: "" if there was none, None if it is updated in place.
Claim = tuple[Sequence[bytes], Sequence[str], Sequence[tuple[str, str | None]]]


class Claims:
    def __init__(self, database: Database, run: int) -> None:
        self._database = database
        self._run = run
        self._ids = count((run << 36) + 1)

    def add(self, claim: Claim) -> int:
        identifier = next(self._ids)
        self._database.queue("INSERT INTO claims VALUES (?, ?, ?)", (identifier, self._run, pack(claim)))
        return identifier

    def remove(self, identifier: int) -> None:
        self._database.queue("DELETE FROM claims WHERE id = ?", (identifier,))

    def of_others(self) -> list[tuple[int, Claim]]:
        rows = self._database.query("SELECT run, claim FROM claims WHERE run != ?", (self._run,)).fetchall()
        return [(run, unpack(claim)) for run, claim in rows]


def take_claims(database: Database, run: int) -> list[Claim]:
    """Remove and give the claims of a run that is over."""
    rows = database.query("SELECT claim FROM claims WHERE run = ?", (run,)).fetchall()
    database.queue("DELETE FROM claims WHERE run = ?", (run,))
    return [unpack(claim) for (claim,) in rows]
