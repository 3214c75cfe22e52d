"""What pipectl and a worker say to each other.

Requests are pickles on a pipe of their own: first the set-up, then one batch of jobs at a time.
Replies are frames on the same pipe as the tasks' output, so that every byte of output falls between
the frames of the task that wrote it. Each frame begins with a random marker and is written atomically.
"""

from __future__ import annotations

import os
import pickle
from select import PIPE_BUF

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any, TypedDict

    class Setup(TypedDict):
        marker: bytes
        values: str  # the folder of saved values
        scratch: str  # a folder that goes when the run ends
        secrets: list[bytes]
        mirror: str  # a prefix for the folders of calls

    # digest, pickle (None if it is in the file named by the digest), the classes and functions that it names
    # beyond plain data, and whether it holds a secret
    Saved = tuple[str, bytes | None, tuple[tuple[str, str], ...], bool]
    # One call of a generator: label, its function and arguments, the calls that it takes, those it only follows.
    Call = tuple[str, Saved, tuple[int, ...], tuple[int, ...]]
    # A generator's calls, and the position of the one that gives its value (None if the value is already known).
    Expansion = tuple[list[Call], int | None]
    Failure = tuple[str, str, str]  # kind, one line, detail
    # seconds, value, metrics, failure, expansion
    Outcome = tuple[float, Saved | None, dict[str, float] | None, Failure | None, Expansion | None]

    # argv, script (one of the two), whether argv stands for a shell command, folder, variables, whether to capture
    CommandJob = tuple[list[str] | None, str | None, bool, str, dict[str, str] | None, bool]
    # (module, name), folder, pickles of arguments, absolute outputs. With no (module, name) it is a generator's call.
    CallJob = tuple[tuple[str, str] | None, str, tuple[bytes, ...], Sequence[str]]

PICKLE_PROTOCOL = 5

# The first member of a reply.
BEGAN = 0  # the lease of the batch has begun; not sent where that goes without saying
FINISHED = 1  # an Outcome
PROGRESS = 2  # done, total
ENDED = 3  # project files imported since the last such reply, with their stamps; the last job's Outcome, if it ran
CLOSED = 4  # a Failure, if leaving the shared values failed
TAINTED = 5  # the Failure of a job that has left threads or processes running, which could still write

# Kinds of failure.
ERROR = "error"
ABORT = "abort"  # not worth a retry
LOST = "lost"  # a value could not be loaded; the detail is its digest
MAKING = "making "  # begins the line of a failure to make a value with `store = false`

_MORE = 0x8000  # in a frame's length: the reply goes on in the next frame


def stamp(path: str) -> tuple[int, int, int, int] | None:
    """What changes whenever the file does."""
    try:
        info = os.stat(path)
    except OSError:
        return None
    return info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino


def send_reply(descriptor: int, marker: bytes, reply: tuple[Any, ...]) -> None:
    data = pickle.dumps(reply, PICKLE_PROTOCOL)
    room = PIPE_BUF - len(marker) - 2
    start = 0
    while len(data) - start > room:
        os.write(descriptor, marker + (room | _MORE).to_bytes(2, "big") + data[start : start + room])
        start += room
    os.write(descriptor, marker + (len(data) - start).to_bytes(2, "big") + data[start:])


class ReplyReader:
    """Separates a worker's stream into its tasks' output (bytes) and its replies (tuples)."""

    def __init__(self) -> None:
        self.marker = b"\0" + os.urandom(11)
        self._unread = b""
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> Iterator[bytes | tuple[Any, ...]]:
        data, marker, position = self._unread + data, self.marker, 0
        while (found := data.find(marker, position)) >= 0:
            if found > position:
                yield data[position:found]
            start = found + len(marker) + 2
            length = int.from_bytes(data[start - 2 : start], "big")
            position = start + (length & ~_MORE)
            if position > len(data):
                self._unread = data[found:]
                return
            if length & _MORE:
                self._pieces.append(data[start:position])
            elif self._pieces:
                pieces, self._pieces = self._pieces, []
                yield pickle.loads(b"".join([*pieces, data[start:position]]))
            else:
                yield pickle.loads(data[start:position])
        if position == len(data):
            self._unread = b""
            return
        tail = range(max(position, len(data) - len(marker)), len(data))
        end = next((index for index in tail if marker.startswith(data[index:])), len(data))
        self._unread = data[end:]
        if end > position:
            yield data[position:end]
