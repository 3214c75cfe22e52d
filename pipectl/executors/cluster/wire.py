"""What pipectl, the link and the agents say to each other. A message is a tuple that begins with its name."""

import os
import pickle
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from pipectl.executors.base import WorkerKind
from pipectl.worker.processes import GRACE_SECONDS
from pipectl.worker.protocol import PICKLE_PROTOCOL

Message = tuple[Any, ...]

PIECE_SIZE = 1 << 20  # of a file on its way, so that signs of life can pass between the pieces
_HEADER_SIZE = 8


class Plan(NamedTuple):
    """What the link and the agents know of the run."""

    settings: dict[str, Any]
    root: str
    values: str
    scratch: str  # this executor's own
    stop_at_failure: bool

    @property
    def contact_seconds(self) -> float:
        """An agent that has had no answer for this long ends its tasks."""
        return float(self.settings.get("contact_timeout", 30))

    @property
    def fence_seconds(self) -> float:
        """How long after the last contact an agent's tasks are certain to have ended."""
        return self.contact_seconds + GRACE_SECONDS + 1


class Order(NamedTuple):
    """A batch on its way to an agent."""

    number: int
    kind: WorkerKind
    jobs: bytes  # pickled, because the link has no need to look
    expected_seconds: float
    cpus: int
    uses_files: bool
    files: list[str]  # code and values, for a worker that cannot see them
    variables: dict[str, str]
    packages: dict[str, str]
    secrets: list[bytes]


def pack(*message: object) -> bytes:
    data = pickle.dumps(message, PICKLE_PROTOCOL)
    return len(data).to_bytes(_HEADER_SIZE, "big") + data


class Unpacker:
    """Finds the messages in a stream, however it was cut."""

    def __init__(self) -> None:
        self._unread = bytearray()

    def feed(self, data: bytes) -> Iterator[Message]:
        unread = self._unread
        unread += data
        while len(unread) >= (end := _HEADER_SIZE + int.from_bytes(unread[:_HEADER_SIZE], "big")):
            message = pickle.loads(unread[_HEADER_SIZE:end])
            del unread[:end]
            yield message


def file_pieces(path: str, name: str) -> Iterator[bytes]:
    """The messages that carry a file. Nothing if it cannot be opened: the task that needs it will say so."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError:
        return
    with file:
        while data := file.read(PIECE_SIZE):
            yield pack("piece", data)
        yield pack("file", name, os.fstat(file.fileno()).st_mode & 0o777)


class Arrival:
    """Collects the pieces of one file at a time, which then appears whole."""

    def __init__(self, path: str) -> None:
        self._path = path

    def add(self, data: bytes) -> None:
        with open(self._path, "ab") as file:
            file.write(data)

    def finish(self, path: str, mode: int) -> None:
        self.add(b"")
        os.chmod(self._path, mode)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.replace(self._path, path)


@cache
def installed_version(name: str, pythonpath: str) -> str | None:
    """As a task with that PYTHONPATH finds it."""
    from importlib import metadata

    found = metadata.distributions(name=name, path=[*filter(None, pythonpath.split(":")), *sys.path])
    return next((distribution.version for distribution in found), None)
