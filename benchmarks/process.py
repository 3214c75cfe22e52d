"""Time one command as a whole process."""

import contextlib
import os
import signal
import subprocess
import termios
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from benchmarks.model import Sample


class OverLimit(Exception):
    """The command was killed at its time limit."""


def run(
    command: Sequence[str], folder: Path, limit: float, *, terminal: bool = False, watch_memory: bool = False
) -> tuple[int, Sample]:
    """Give the exit status and the cost. What the command prints goes to FOLDER.stdout and FOLDER.stderr."""
    ignored = ("PIPECTL_", "GITHUB_", "MAKEFLAGS", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    with (
        open(f"{folder}.stdout", "wb") as stdout,
        open(f"{folder}.stderr", "wb") as log,
        _terminal(log) if terminal else contextlib.nullcontext(log) as stderr,
        ThreadPoolExecutor(1) as watcher,
    ):
        started = time.perf_counter()
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=env | {"TERM": "xterm-256color"},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        # Popen.wait(timeout) polls, which would blur a short run's time.
        alarm = threading.Timer(limit, _kill_group, [child])
        alarm.start()
        peak = watcher.submit(_peak_memory, child) if watch_memory else None
        try:
            status = child.wait()
            seconds = time.perf_counter() - started
        finally:
            alarm.cancel()
            _kill_group(child)
            child.wait()
    if seconds >= limit:
        raise OverLimit
    return status, Sample(seconds, peak.result() if peak else None)


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _peak_memory(child: subprocess.Popen[bytes]) -> int | None:
    """The process's own high-water mark, on Linux. The figure from wait4 would count its workers too."""
    peak = None
    with contextlib.suppress(OSError):
        while child.returncode is None:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak = int(line.split()[1]) * 1024
            time.sleep(0.02)
    return peak


@contextlib.contextmanager
def _terminal(log: BinaryIO) -> Iterator[int]:
    """A pseudo-terminal whose output is copied to the log."""
    screen, device = os.openpty()
    termios.tcsetwinsize(device, (40, 120))

    def drain() -> None:
        with contextlib.suppress(OSError):  # Linux reports the end as an error
            while chunk := os.read(screen, 1 << 16):
                log.write(chunk)

    reader = threading.Thread(target=drain)
    reader.start()
    try:
        yield device
    finally:
        os.close(device)
        reader.join()
        os.close(screen)
