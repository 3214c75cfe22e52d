"""A job's `pipectl` process, which outlives the daemon that started it.

Its standard input is a locked file, where a shell notes its process ID and then its exit status. So any daemon can tell
whether it lives, stop it, and learn how it ended.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from pipectl.core.locks import is_locked
from pipectl.server.catalog import is_deployment
from pipectl.server.home import home_path, take_lock
from pipectl.server.ledger import Job
from pipectl.server.versions import Deployment

# The outer shell's own standard error is shut, or its "Killed" would pass for something that pipectl said.
_WATCH = """exec 3>&2 2>/dev/null
/bin/sh -c 'exec 2>&3 3>&-; echo $$ >&0 && exec "$@"' sh "$@"
echo $? >&0"""
_LAST_WORDS = 1 << 14  # bytes


def hold(job: Job) -> int:
    """The job's lock. It is taken before the job is recorded as running, and is handed to the process."""
    with suppress(FileNotFoundError):
        os.unlink(_path(job, "pid"))
    return take_lock(_path(job, "pid"))


def spawn(job: Job, lock: int, params: Mapping[str, str], secrets: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    if is_deployment(job.source):
        target, folder = f"{job.source}:{job.version}", Deployment(job.source).work
        os.makedirs(folder, exist_ok=True)
    else:
        target, folder = job.source, os.path.dirname(job.source)
    # The options come before the spec, after which one of its parameters could take over a flag.
    if job.sitting:
        words = ["resume", f"--run={job.run}", target]
    else:
        words = ["run", f"--run-id={job.run}", *([f"--today={job.today}"] if job.today else []), target]
        words += [word for name, text in params.items() for word in ("-p", f"{name}={text}")]
    environ = {name: text for name, text in os.environ.items() if name not in ("PIPECTL_TOKEN", "GITHUB_ACTIONS")}
    # Other users can read a command line, but not an environment.
    environ |= {f"PIPECTL_PARAM_{name.upper()}": text for name, text in secrets.items()}
    with open(_path(job, "printed"), "wb") as printed, open(_path(job, "output"), "ab") as output:
        return subprocess.Popen(
            ["/bin/sh", "-c", _WATCH, "sh", sys.executable, "-P", "-m", "pipectl", *words],
            cwd=folder,
            env=environ,
            stdin=lock,
            stdout=printed,
            stderr=output,
            start_new_session=True,
        )


def is_alive(job: Job) -> bool:
    return is_locked(_path(job, "pid"))


def stop(job: Job) -> bool:
    """False if the process has not yet said who it is, or has ended."""
    with suppress(ProcessLookupError):
        if len(noted := _noted(job)) == 1 and is_alive(job):
            os.kill(noted[0], signal.SIGTERM)
            return True
    return False


def exit_status(job: Job) -> int | None:
    """None if it never started, or its shell died with it."""
    return noted[1] if len(noted := _noted(job)) == 2 else None


def output_size(job: Job) -> int:
    try:
        return os.path.getsize(_path(job, "output"))
    except FileNotFoundError:
        return 0


def read_output(job: Job, offset: int, most: int) -> bytes:
    return _read(job, "output", offset, most)


def last_words(job: Job) -> str:
    """The end of the latest launch's output."""
    return _read(job, "output", max(job.output_start, output_size(job) - _LAST_WORDS)).decode(errors="replace")


def printed(job: Job) -> str:
    """The latest launch's standard output."""
    return _read(job, "printed").decode(errors="surrogateescape")


def remove_files(job: Job) -> None:
    for kind in ("pid", "output", "printed"):
        with suppress(FileNotFoundError):
            os.unlink(_path(job, kind))


def _noted(job: Job) -> list[int]:
    return [int(line) for line in _read(job, "pid").split(b"\n")[:-1] if line.isdigit()]


def _read(job: Job, kind: str, offset: int = 0, most: int = -1) -> bytes:
    try:
        with open(_path(job, kind), "rb") as file:
            file.seek(offset)
            return file.read(most)
    except FileNotFoundError:
        return b""


def _path(job: Job, kind: str) -> str:
    return home_path("server", "jobs", f"{job.number}-{job.run}.{kind}")
