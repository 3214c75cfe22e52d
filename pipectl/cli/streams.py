"""Standard output and error, made safe against a reader that goes away."""

import io
import os
import select
import sys
from typing import Any


class OutputError(Exception):
    """Standard output cannot be written. It is no OSError, so that it is not taken for a fault of some file."""

    def __init__(self, cause: OSError) -> None:
        super().__init__(f"cannot write to standard output: {cause.strerror}")
        self.reader_left = isinstance(cause, BrokenPipeError)


class _Descriptor(io.FileIO):
    """After a first failure it swallows everything. Only standard output tells of that one: a run outlives its view."""

    broken = False

    def write(self, data: Any) -> int:
        try:
            while not self.broken:
                if (written := super().write(data)) is not None:
                    return written
                select.select([], [self], [])  # another program has made the descriptor non-blocking
        except OSError as error:
            self.broken = True
            if self.fileno() == 1:
                raise OutputError(error) from None
        return len(data)


def take_over_streams() -> None:
    # A standard descriptor that is closed would be given to the next file that is opened.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    encoding = sys.stderr.encoding if sys.stderr else "utf-8"
    sys.stdout = io.TextIOWrapper(_buffer(1), "utf-8", "surrogateescape", line_buffering=os.isatty(1))
    sys.stderr = io.TextIOWrapper(_buffer(2), encoding, "backslashreplace", line_buffering=True)


def _buffer(descriptor: int) -> io.BufferedWriter:
    return io.BufferedWriter(_Descriptor(descriptor, "w", closefd=False), 1 << 16)
