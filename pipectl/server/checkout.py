"""Puts a version's files into the deployment's work folder, among the outputs that every version shares.

Runs share a lock on that folder, and files change only while nobody else holds it. So no run sees a mix of versions.
"""

import fcntl
import os
import random
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import PurePath

from pipectl.server.home import open_lock, read_json, try_lock, write_json
from pipectl.server.versions import Deployment, fingerprint
from pipectl.workspace.outputs import remove_stale_bytecode

_SOURCES = (".py", ".toml", ".sh", ".bash", ".sql", ".r", ".pl", ".rb", ".js", ".jl", ".c", ".h", ".yaml", ".yml")

_lock_for = cache(open_lock)  # one descriptor for each folder, or this process would wait for itself
_held: dict[str, str] = {}  # the version that this process holds of each deployment


def check_out(deployment: Deployment, version: str, wait: bool, say: Callable[[str], None]) -> bool:
    """Hold the work folder at `version` from now on. False if another version runs there, and `wait` is not set."""
    lock, held, told = _lock_for(deployment.work_lock), _held.pop(deployment.name, None), False
    while held != version:
        if try_lock(lock):
            _update(deployment, version, say)
        fcntl.flock(lock, fcntl.LOCK_SH)  # the kernel lets go first, so another version may have come in between
        if (held := _record(deployment)[0]) != version:
            fcntl.flock(lock, fcntl.LOCK_UN)
            if not wait:
                return False
            if held and not told:
                say(f"waiting for the runs of {deployment.name}:{held} to end, because versions share their outputs")
                told = True
            time.sleep(random.uniform(0.05, 0.15))  # two that wait in step would keep each other out
    _held[deployment.name] = version
    return True


def _record(deployment: Deployment) -> tuple[str | None, dict[str, list[str]]]:
    """The version in the work folder, unless a change was cut short; and what pipectl may have put at each path."""
    record = read_json(deployment.work_record, "version", "placed")
    return (record["version"], record["placed"]) if record else (None, {})


def _update(deployment: Deployment, version: str, say: Callable[[str], None]) -> None:
    """Safe to repeat after a crash at any point."""
    work, stored = partial(os.path.join, deployment.work), partial(os.path.join, deployment.files(version))
    wanted = deployment.manifest(version).files
    before, placed = _record(deployment)
    found = {path: _found(work(path)) for path in (*placed, *wanted)}
    differing = {path for path in found if found[path] != wanted.get(path)}
    edited = {path for path in differing if found[path] and found[path] not in placed.get(path, ())}
    data = {path for path in edited if not _is_code(work(path))}  # the deployment's tasks wrote it, as in a database
    for path in sorted(data & wanted.keys()) if before != version else ():
        say(f"{path} has changed in the deployment, so it stays; delete it there to get this version's")
    stale = differing - data
    if before == version and not stale:
        return
    incoming = sorted(stale & wanted.keys())
    if any(_found(stored(path)) != wanted[path] for path in incoming):
        raise deployment.damaged(version)
    either = {path: [*placed.get(path, ()), wanted.get(path, "")] for path in found}
    write_json(deployment.work_record, {"version": None, "placed": either})

    for path in sorted(stale):
        if path in edited:
            _keep(deployment, path, say)
        elif found[path]:
            _remove(deployment.work, path)
    for path in incoming:
        for folder in map(str, reversed(PurePath(path).parents[:-1])):
            if _is_file(work(folder)):
                _keep(deployment, folder, say)
        if os.path.lexists(work(path)):
            _keep(deployment, path, say)
        _place(stored(path), work(path), os.path.join(deployment.folder, "incoming"))
    write_json(deployment.work_record, {"version": version, "placed": {path: [wanted[path]] for path in wanted}})


def _is_code(path: str) -> bool:
    return path.lower().endswith(_SOURCES) or os.access(path, os.X_OK)


def _is_file(path: str) -> bool:
    return os.path.isfile(path) or os.path.islink(path)


def _found(path: str) -> str | None:
    return fingerprint(path) if _is_file(path) else None


def _keep(deployment: Deployment, path: str, say: Callable[[str], None]) -> None:
    kept = os.path.join(deployment.state, "kept", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}", path)
    os.makedirs(os.path.dirname(kept))
    os.rename(os.path.join(deployment.work, path), kept)
    say(f"{path} was not as it was deployed, so it was moved to {kept}")


def _remove(work: str, path: str) -> None:
    os.unlink(os.path.join(work, path))
    with suppress(OSError):  # an empty folder that is left could still be imported, or matched by a glob
        while path := os.path.dirname(path):
            shutil.rmtree(os.path.join(work, path, "__pycache__"), ignore_errors=True)
            os.rmdir(os.path.join(work, path))


def _place(source: str, target: str, temporary: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(temporary)
    shutil.copyfile(source, temporary, follow_symlinks=False)
    if not os.path.islink(source):
        os.chmod(temporary, os.stat(source).st_mode & 0o777 | 0o200)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    os.rename(temporary, target)
    if target.endswith(".py"):
        remove_stale_bytecode(target)
