"""Checkpoints: a recipe and what it produced. Also the record of which files pipectl made."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pipectl.core.reasons import Parts
from pipectl.store.database import Database, pack, unpack

if TYPE_CHECKING:
    from pipectl.worker.protocol import Expansion, Saved

    # The value, the outputs' digests, metrics, a generator's calls, a stand-in result for a task with neither
    # value nor outputs, and the salted digests of the secrets that it used.
    Product = tuple[
        Saved | None, tuple[str, ...], Mapping[str, float] | None, Expansion | None, str | None, Parts | None
    ]

Checkpoint = tuple[bytes, int, bytes]  # the recipe's key, the number of the run that made it, a packed Product

LOOKUP_SIZE = 500
NOT_OURS = "accepted"  # in place of the digest of an output that pipectl must keep, not destroy, when it is replaced
_SAVE = """
    INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (spec, task) DO UPDATE
    SET key = excluded.key, run = excluded.run, product = excluded.product, recipe = excluded.recipe
"""


class Checkpoints:
    """Each task's latest checkpoint is found by its name alone, so a long history does not slow a run."""

    def __init__(self, database: Database, spec: str) -> None:
        self._database = database
        self._spec = spec
        self._layers: dict[str, Parts] = {}
        self._saved_layers: set[str] = set()

    def latest(self, tasks: Sequence[str]) -> dict[str, Checkpoint]:
        statement = (
            f"SELECT task, key, run, product FROM checkpoints WHERE spec = ? AND task IN (?{',?' * (len(tasks) - 1)})"
        )
        return {row[0]: row[1:] for row in self._database.query(statement, (self._spec, *tasks))}

    def earlier(self, task: str, key: bytes) -> tuple[Checkpoint, bytes] | None:
        """A checkpoint that a later one replaced, and its packed recipe."""
        statement = "SELECT run, product, recipe FROM earlier_checkpoints WHERE spec = ? AND task = ? AND key = ?"
        row = self._database.query(statement, (self._spec, task, key)).fetchone()
        return ((key, row[0], row[1]), row[2]) if row else None

    def all_of(self, task: str) -> list[tuple[bytes, bytes]]:
        """The packed product and recipe of each of the task's checkpoints, latest first."""
        rows: list[tuple[bytes, bytes]] = []
        for table in ("checkpoints", "earlier_checkpoints"):
            statement = f"SELECT product, recipe FROM {table} WHERE spec = ? AND task = ? ORDER BY run DESC"
            rows += self._database.query(statement, (self._spec, task))
        return rows

    def latest_recipe(self, task: str) -> Parts:
        statement = "SELECT recipe FROM checkpoints WHERE spec = ? AND task = ?"
        row = self._database.query(statement, (self._spec, task)).fetchone()
        layers, own = unpack(row[0]) if row else ((), {})
        parts: Parts = {}
        for digest in layers:
            if digest not in self._layers:
                row = self._database.query("SELECT parts FROM layers WHERE digest = ?", (digest,)).fetchone()
                self._layers[digest] = unpack(row[0]) if row else {}
            parts |= self._layers[digest]
        return parts | own

    def save(self, task: str, key: bytes, run: int, product: bytes, recipe: bytes) -> None:
        self._database.queue(_SAVE, (self._spec, task, key, run, product, recipe))

    def note_filing(self, run: int, task: str, filed_as: str) -> None:
        """A generator's cached call is filed by its content, so its name alone does not lead to its checkpoint."""
        self._database.queue("INSERT OR REPLACE INTO filings VALUES (?, ?, ?)", (run, task, filed_as))

    def save_layer(self, digest: str, parts: Parts) -> None:
        """Parts that many recipes have in common are stored once."""
        if digest not in self._saved_layers:
            self._saved_layers.add(digest)
            self._database.queue("INSERT OR IGNORE INTO layers VALUES (?, ?)", (digest, pack(parts)))


def record_made(database: Database, path: str, digest: str | None, task: str, run: int) -> None:
    """With no digest: an attempt that works in place has begun on the path, and has not finished."""
    database.queue("INSERT OR REPLACE INTO made VALUES (?, ?, ?, ?)", (os.fsencode(path), digest, task, run))


class Made(NamedTuple):
    digest: str | None  # that the path had then
    task: str
    run: int


def how_made(database: Database, path: str) -> Made | None:
    row = database.query("SELECT digest, task, run FROM made WHERE path = ?", (os.fsencode(path),)).fetchone()
    return Made(*row) if row else None
