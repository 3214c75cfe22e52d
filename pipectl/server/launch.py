"""A job's `pipectl` process, which outlives the daemon that started it.

Its standard input is a locked file that holds its process ID. So any daemon can tell whether it lives, and stop it.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from pipectl.server.catalog import is_deployment
from pipectl.server.home import home_path, is_locked, open_lock, try_lock
from pipectl.server.ledger import Job
from pipectl.server.versions import Deployment

_ANNOUNCE = 'echo $$ >&0 && exec "$@"'
_PATH_VARIABLES = ("PIPECTL_CONFIG_PATH", "PIPECTL_CONFIG_DIR", "PIPECTL_STATE_DIR")


def hold(job: Job) -> int:
    """The job's lock. It is taken before the job is recorded as running, and is handed to the process."""
    with suppress(FileNotFoundError):
        os.unlink(_path(job, "pid"))
    try_lock(lock := open_lock(_path(job, "pid")))
    return lock


def spawn(job: Job, lock: int, secrets: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    if is_deployment(job.source):
        target, folder = f"{job.source}:{job.version}", Deployment(job.source).work
        os.makedirs(folder, exist_ok=True)
    else:
        target, folder = job.source, os.path.dirname(job.source)
    # These come before the spec, after which one of its parameters could take over a flag.
    options = ["resume", f"--run={job.run}"] if job.sitting else ["run", f"--run-id={job.run}"]
    params = []
    if not job.sitting:
        options += [f"--today={job.today}"] if job.today else []
        params = [word for name, text in job.params.items() for word in ("-p", f"{name}={text}")]
    with open(_path(job, "output"), "ab") as output:
        return subprocess.Popen(
            ["/bin/sh", "-c", _ANNOUNCE, "sh", sys.executable, "-P", "-m", "pipectl", *options, target, *params],
            cwd=folder,
            env=_environment(secrets),
            stdin=lock,
            stdout=subprocess.DEVNULL,
            stderr=output,
            start_new_session=True,
        )


def is_alive(job: Job) -> bool:
    return is_locked(_path(job, "pid"))


def stop(job: Job) -> bool:
    """False if the process has not yet said who it is."""
    with suppress(FileNotFoundError, ProcessLookupError), open(_path(job, "pid")) as file:
        if (line := file.readline()).endswith("\n") and is_alive(job):
            os.kill(int(line), signal.SIGTERM)
            return True
    return False


def output_size(job: Job) -> int:
    try:
        return os.path.getsize(_path(job, "output"))
    except FileNotFoundError:
        return 0


def read_output(job: Job, offset: int, most: int) -> bytes:
    try:
        with open(_path(job, "output"), "rb") as file:
            file.seek(offset)
            return file.read(most)
    except FileNotFoundError:
        return b""


def remove_files(job: Job) -> None:
    for kind in ("pid", "output"):
        with suppress(FileNotFoundError):
            os.unlink(_path(job, kind))


def _path(job: Job, kind: str) -> str:
    return home_path("server", "jobs", f"{job.number}-{job.run}.{kind}")


def _environment(secrets: Mapping[str, str]) -> dict[str, str]:
    environ = {name: text for name, text in os.environ.items() if name not in ("PIPECTL_TOKEN", "GITHUB_ACTIONS")}
    # The process has another working folder than the daemon.
    environ |= {
        name: os.path.abspath(os.path.expanduser(environ[name])) for name in _PATH_VARIABLES if environ.get(name)
    }
    # Other users can read a command line, but not an environment.
    environ |= {f"PIPECTL_PARAM_{name.upper()}": text for name, text in secrets.items()}
    return environ | {"PIPECTL_HOME": home_path()}
