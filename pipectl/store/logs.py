"""Each task's output, in a file of its own that exists only if there was any."""

import os
from collections.abc import Callable

from blake3 import blake3

from pipectl.core.secrets import Secrets

_LONGEST_LINE = 1 << 16
_READABLE = bytes(code if code < 128 and chr(code).isalnum() else ord("_") for code in range(256))


def log_folder(state: str, run_id: str) -> str:
    return f"{state}/logs/{run_id}"


def log_name(task: str) -> str:
    readable = task[:60].encode("ascii", "replace").translate(_READABLE).decode()
    return f"{readable}.{blake3(task.encode()).hexdigest(6)}.log"


def log_path(state: str, run_id: str, task: str) -> str:
    return f"{log_folder(state, run_id)}/{log_name(task)}"


class TaskLog:
    """Masks secrets before a byte is stored or shown, however the output is cut into pieces."""

    def __init__(self, path: str, secrets: Secrets, show: Callable[[str], None] | None) -> None:
        self._secrets = secrets
        self._show = show
        self._held = self._line = b""
        try:
            self._file = open(path, "ab")  # noqa: SIM115
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            self._file = open(path, "ab")  # noqa: SIM115
        self.start = self._file.tell()  # earlier attempts come before this

    def write(self, data: bytes) -> None:
        if self._secrets.encoded:
            data, self._held = self._secrets.mask_stream(self._held + data)
        self._emit(data)

    def close(self, unshown: str = "") -> None:
        """`unshown` is added to the file alone."""
        with self._file:
            self._emit(self._secrets.mask_bytes(self._held))
            self._file.write(unshown.encode(errors="backslashreplace"))
        if self._line and self._show:
            self._show(self._line.decode(errors="replace"))

    def _emit(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()
        if self._show:
            lines, newline, self._line = (self._line + data).rpartition(b"\n")
            if len(self._line) > _LONGEST_LINE:
                lines, newline, self._line = lines + newline + self._line, b"\n", b""
            if newline:
                self._show(lines.decode(errors="replace"))


def last_lines(path: str, start: int, count: int = 10) -> list[str]:
    with open(path, "rb") as file:
        file.seek(max(start, file.seek(0, os.SEEK_END) - 4000))
        return file.read().decode(errors="replace").splitlines()[-count:]
