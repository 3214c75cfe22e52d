"""The state folder and its SQLite database: opening, the format version, damage and transactions."""

import fcntl
import os
import pickle
import sqlite3
import time
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from typing import Any
from zlib import crc32

from pipectl.core.problem import Problem, ProblemError

FORMAT_VERSION = 1
_FILE = "state.db"
_LARGEST_CHECKED = 2 << 20  # a larger database is not read whole at each start; its damage shows when it is met
_SIGNS_OF_DAMAGE = ("no such table", "no such column", "table ", "Could not decode")

_SCHEMA = """
CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, spec TEXT NOT NULL, pipeline TEXT NOT NULL,
    root BLOB NOT NULL, status TEXT NOT NULL, sitting INTEGER NOT NULL, started REAL NOT NULL, ended REAL,
    request BLOB NOT NULL, summary BLOB NOT NULL, live BLOB
);
CREATE INDEX runs_by_spec ON runs (spec, number);
CREATE INDEX runs_running ON runs (number) WHERE status = 'running';
CREATE TABLE history (run INTEGER NOT NULL, sitting INTEGER NOT NULL, records BLOB NOT NULL);
CREATE INDEX history_by_run ON history (run);
-- These two keep their rowid. Without one, each lookup that passes a large row would read all of it.
CREATE TABLE checkpoints (
    spec TEXT, task TEXT, key BLOB NOT NULL, run INTEGER NOT NULL, product BLOB NOT NULL, recipe BLOB NOT NULL,
    PRIMARY KEY (spec, task)
);
CREATE TABLE earlier_checkpoints (
    spec TEXT, task TEXT, key BLOB, run INTEGER NOT NULL, product BLOB NOT NULL, recipe BLOB NOT NULL,
    PRIMARY KEY (spec, task, key)
);
-- A key longer than 16 bytes serves only to resume one run.
CREATE TRIGGER keep_earlier AFTER UPDATE ON checkpoints WHEN old.key != new.key
AND (length(old.key) = 16 OR (SELECT status FROM runs WHERE number = old.run) != 'succeeded') BEGIN
    DELETE FROM earlier_checkpoints WHERE spec = new.spec AND task = new.task AND key = new.key;
    DELETE FROM earlier_checkpoints WHERE spec = old.spec AND task = old.task AND key = old.key;
    INSERT INTO earlier_checkpoints VALUES (old.spec, old.task, old.key, old.run, old.product, old.recipe);
END;
CREATE TABLE filings (run INTEGER, task TEXT, filed_as TEXT NOT NULL, PRIMARY KEY (run, task)) WITHOUT ROWID;
CREATE TABLE layers (digest TEXT PRIMARY KEY, parts BLOB NOT NULL);
CREATE TABLE made (path BLOB PRIMARY KEY, digest TEXT, task TEXT NOT NULL, run INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE claims (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, claim BLOB NOT NULL);
CREATE TABLE cache (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE salt (salt BLOB NOT NULL);
INSERT INTO salt VALUES (randomblob(32));
"""


class Damaged(sqlite3.DatabaseError):
    pass


def is_damage(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if isinstance(error, sqlite3.OperationalError) and str(error).startswith(_SIGNS_OF_DAMAGE):
        return True
    return isinstance(error, Damaged) or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def pack(data: object) -> bytes:
    return pickle.dumps(data, 5)


def unpack(data: bytes) -> Any:
    try:
        return pickle.loads(data)
    except Exception as error:
        raise Damaged("a record cannot be read") from error


def storable(name: str) -> str:
    """A file's name need not be UTF-8, and SQLite's text must."""
    return name.encode("utf-8", "backslashreplace").decode()


def with_checksum(data: bytes) -> bytes:
    """SQLite does not notice a changed byte in a value. Unpickling ignores the four that this adds."""
    return data + crc32(data).to_bytes(4, "little")


def is_intact(data: bytes) -> bool:
    return type(data) is bytes and crc32(data) == 0x2144DF1C  # as it is for anything that ends in its own CRC


class Database:
    """Writes wait in memory until `commit`, so that many share one transaction."""

    def __init__(self, folder: str, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self.damage: str | None = None  # why it reads as empty, though there is a file
        self.query = connection.execute
        self.cache = _Cache(self)
        row = self.query("SELECT salt FROM salt WHERE typeof(salt) = 'blob' AND length(salt) = 32").fetchone()
        if row is None:
            raise Damaged("its salt is missing")
        self.salt: bytes = row[0]
        self._connection = connection
        self._queued: dict[str, list[tuple[Any, ...]]] = {}

    def queue(self, statement: str, row: tuple[Any, ...]) -> None:
        try:
            self._queued[statement].append(row)
        except KeyError:
            self._queued[statement] = [row]

    def commit(self, also: Callable[[], object] | None = None) -> None:
        """Write what is queued. `also` runs inside the transaction, when no other run can write."""
        if not (self._queued or also):
            return
        self.query("BEGIN IMMEDIATE")
        try:
            self._write_queued()
            if also:
                also()
                self._write_queued()
            self.query("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise

    def outside_changes(self) -> int:
        """A number that changes whenever another process commits."""
        return int(self.query("PRAGMA data_version").fetchone()[0])

    def close(self) -> None:
        self._connection.close()

    def _write_queued(self) -> None:
        queued, self._queued = self._queued, {}
        for statement, rows in queued.items():
            self._connection.executemany(statement, rows)


class _Cache(MutableMapping[str, bytes]):
    """What only saves time, and may be lost."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def __getitem__(self, key: str) -> bytes:
        row = self._database.query("SELECT value FROM cache WHERE key = ?", (os.fsencode(key),)).fetchone()
        if row and is_intact(row[0]):
            return bytes(row[0][:-4])
        raise KeyError(key)

    def __setitem__(self, key: str, value: bytes) -> None:
        self._database.queue("INSERT OR REPLACE INTO cache VALUES (?, ?)", (os.fsencode(key), with_checksum(value)))

    def __delitem__(self, key: str) -> None:
        self._database.queue("DELETE FROM cache WHERE key = ?", (os.fsencode(key),))

    def __iter__(self) -> Iterator[str]:
        return iter([os.fsdecode(key) for (key,) in self._database.query("SELECT key FROM cache")])

    def __len__(self) -> int:
        return int(self._database.query("SELECT count(*) FROM cache").fetchone()[0])


def open_for_reading(folder: str) -> Database:
    """Changes nothing. State that is absent or damaged reads as empty."""
    path, damage = os.path.join(folder, _FILE), None
    if os.path.exists(path):
        # SQLite needs files of its own beside the database, unless told that nothing can be writing.
        frozen = not os.access(folder, os.W_OK) and not os.path.exists(f"{path}-shm")
        try:
            connection = _connect(path, frozen)
            if _version(connection, path):
                connection.execute("PRAGMA query_only = ON")
                return Database(folder, connection)
            connection.close()
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            damage = f"the state in {folder} is damaged ({error}); `pipectl run` sets it aside and starts afresh"
    connection = _connect(":memory:")
    connection.executescript(_SCHEMA)
    database = Database(folder, connection)
    database.damage = damage
    return database


def open_for_writing(folder: str, warn: Callable[[str], None]) -> Database:
    os.makedirs(folder, exist_ok=True)
    guard = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(guard, fcntl.LOCK_EX)  # runs that start together must not both create or rebuild it
        try:
            return _open_or_create(folder)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            warn(set_aside(folder, error))
            return _open_or_create(folder)
    finally:
        os.close(guard)


def set_aside(folder: str, error: BaseException) -> str:
    """Move a damaged database out of the way, and say so."""
    aside = os.path.join(folder, "damaged", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    os.makedirs(aside)
    for name in (_FILE, f"{_FILE}-wal", f"{_FILE}-shm", ".gitignore"):
        with suppress(FileNotFoundError):
            os.rename(os.path.join(folder, name), os.path.join(aside, name))
    return f"the state was damaged ({error}); it was set aside in {aside} and is rebuilt as tasks run"


def _open_or_create(folder: str) -> Database:
    path = os.path.join(folder, _FILE)
    connection = _connect(path)
    try:
        version = _version(connection, path)
        # A power cut may lose the last commits, which only causes a rerun. A killed process loses none.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA wal_autocheckpoint = 10000")
        if not version:
            with suppress(FileExistsError), open(os.path.join(folder, ".gitignore"), "x") as file:
                file.write("*\n")
            connection.execute("PRAGMA page_size = 2048")  # a commit writes whole pages, and most hold one result
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
        return Database(folder, connection)
    except BaseException:
        connection.close()
        raise


def _connect(path: str, frozen: bool = False) -> sqlite3.Connection:
    if frozen:
        from pathlib import Path

        path = f"{Path(path).as_uri()}?immutable=1"
    return sqlite3.connect(path, timeout=120, isolation_level=None, check_same_thread=False, uri=frozen)


def _version(connection: sqlite3.Connection, path: str) -> int:
    """The format version, 0 if the database is new. Refuses a newer one, and finds damage."""
    try:
        # In one statement, since another process may be creating the tables.
        statement = "SELECT user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version"
        version, tables = map(int, connection.execute(statement).fetchone())
        if version > FORMAT_VERSION:
            message = f"the state in {os.path.dirname(path)} was written by a newer pipectl (format {version})"
            raise ProblemError(Problem(message, "upgrade pipectl, or use another folder with --state-dir"))
        if version and os.path.getsize(path) <= _LARGEST_CHECKED:
            verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
            if verdict != "ok":
                raise Damaged(verdict.splitlines()[-1])
        if tables and not version:
            raise Damaged("it has no format version")
    except BaseException:
        connection.close()
        raise
    return version
