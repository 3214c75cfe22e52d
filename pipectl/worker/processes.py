"""Ending processes. Each worker leads a session, so its session's ID finds all that its tasks started."""

from __future__ import annotations

import os
import signal
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import NoReturn

GRACE_SECONDS = 5.0


def end_sessions(sessions: Collection[int], hurry: Callable[[], bool] = bool) -> None:
    _end(lambda: _members(os.getsid, sessions), hurry)


def end_group(group: int) -> None:
    """End what a finished command left running."""
    try:
        os.killpg(group, 0)
    except OSError:
        return
    time.sleep(0.05)  # the likes of `> >(tee log)` are about to finish by themselves
    _end(lambda: _members(os.getpgid, (group,)), bool)


def guard(descriptor: int) -> NoReturn:
    """Follow the list of workers that pipectl sends, and end their sessions when it exits, however it does."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    sessions: set[int] = set()
    with open(descriptor, "rb") as changes:
        for change in map(int, changes):
            if change > 0:
                sessions.add(change)
            else:
                sessions.discard(-change)
    end_sessions(sessions)
    os._exit(0)


def describe_exit(code: int) -> str:
    """A process's end in words. A negative code is a signal."""
    if code >= 0:
        return f"exited with status {code}"
    name = next((number.name for number in signal.Signals if number == -code), f"signal {-code}")
    return f"was killed by {name}" + (" (out of memory?)" if -code == signal.SIGKILL else "")


def _end(find: Callable[[], list[int]], hurry: Callable[[], bool]) -> None:
    """SIGTERM, and SIGKILL for what is left after the grace period. Returns when all are gone."""
    deadline = time.monotonic() + GRACE_SECONDS
    pause = 0.001
    asked = False
    # A process stuck in the kernel outlives SIGKILL, and must not hang the caller.
    while (found := find()) and (now := time.monotonic()) < deadline + GRACE_SECONDS:
        if now >= deadline or hurry():
            _send(found, signal.SIGKILL)
        elif not asked:  # only once: what starts later is the tasks' own cleaning up
            _send(found, signal.SIGTERM)
            _send(found, signal.SIGCONT)
            asked = True
        time.sleep(pause)
        pause = min(pause * 2, 0.05)


def _send(processes: list[int], number: int) -> None:
    for process in processes:
        with suppress(OSError):
            os.kill(process, number)


def _members(identify: Callable[[int], int], wanted: Collection[int]) -> list[int]:
    """The living processes whose session or group is among `wanted`, leaders first."""
    found = []
    try:
        processes = _processes()
    except OSError:  # no descriptor is free; the leaders are known without one
        processes = list(wanted)
    for process in processes:
        with suppress(OSError):
            if identify(process) in wanted and not (sys.platform == "linux" and _is_zombie(process)):
                found.append(process)
    return sorted(found, key=lambda process: process not in wanted)


def _processes() -> list[int]:
    if sys.platform == "linux":
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    else:
        import subprocess

        listing = subprocess.run(["/bin/ps", "-A", "-o", "pid=,stat="], capture_output=True, text=True).stdout
        rows = map(str.split, listing.splitlines())
        return [int(process) for process, state in rows if state[0] != "Z"]


def _is_zombie(process: int) -> bool:
    with open(f"/proc/{process}/stat", "rb") as file:
        return file.read().rpartition(b") ")[2][:1] == b"Z"
