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

from pipectl.server.home import open_lock, read_json, try_lock, write_json
from pipectl.server.versions import Deployment, fingerprint
from pipectl.workspace.outputs import remove_stale_bytecode

_SOURCES = (".py", ".toml", ".sh", ".bash", ".sql", ".r", ".pl", ".rb", ".js", ".jl", ".c", ".h", ".yaml", ".yml")

_locks: dict[str, int] = {}  # held until this process ends


def check_out(deployment: Deployment, version: str, wait: bool, say: Callable[[str], None]) -> bool:
    """Hold the work folder at `version`. False if another version is running there, and `wait` is not set."""
    record = os.path.join(deployment.folder, "work.json")
    if deployment.folder not in _locks:
        _locks[deployment.folder] = open_lock(deployment.work_lock)
    lock, told = _locks[deployment.folder], False
    while True:
        if try_lock(lock):
            _update(deployment, version, record, say)
        fcntl.flock(lock, fcntl.LOCK_SH)
        present = (read_json(record, "version") or {}).get("version")
        if present == version:
            return True
        fcntl.flock(lock, fcntl.LOCK_UN)
        if not wait:
            return False
        if present and not told:
            say(f"waiting for the runs of {deployment.name}:{present} to end, because versions share their outputs")
            told = True
        time.sleep(random.uniform(0.05, 0.15))  # two that wait in step would keep each other out


def _update(deployment: Deployment, version: str, record: str, say: Callable[[str], None]) -> None:
    """Safe to repeat after a crash at any point."""
    wanted = deployment.manifest(version).files
    before = read_json(record, "version", "placed") or {"version": None, "placed": {}}
    placed: dict[str, list[str]] = before["placed"]  # for each path, what pipectl may have put there
    found = {path: _found(os.path.join(deployment.work, path)) for path in (*placed, *wanted)}
    stale = [path for path in found if found[path] != wanted.get(path)]
    for path in [path for path in stale if found[path] and found[path] not in placed.get(path, ())]:
        if not (path.lower().endswith(_SOURCES) or os.access(os.path.join(deployment.work, path), os.X_OK)):
            stale.remove(path)  # data that the deployment's own tasks have written, such as a database
            if before["version"] != version and path in wanted:
                say(f"{path} has changed in the deployment, so it stays; delete it there to get this version's")
    if before["version"] == version and not stale:
        return
    for path in wanted.keys() & stale:
        if _found(os.path.join(deployment.files(version), path)) != wanted[path]:
            raise deployment.damaged(version)
    either = {path: [*placed.get(path, ()), wanted.get(path, "")] for path in found}
    write_json(record, {"version": None, "placed": either})

    def keep(path: str) -> None:
        kept = os.path.join(deployment.state, "kept", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}", path)
        os.makedirs(os.path.dirname(kept))
        os.rename(os.path.join(deployment.work, path), kept)
        say(f"{path} was not as it was deployed, so it was moved to {kept}")

    for path in stale:
        if found[path] in placed.get(path, ()):
            _remove(deployment.work, path)
    for path in sorted(wanted.keys() & stale):
        target, parts = os.path.join(deployment.work, path), path.split("/")
        for folder in ("/".join(parts[:end]) for end in range(1, len(parts))):
            if os.path.isfile(full := os.path.join(deployment.work, folder)) or os.path.islink(full):
                keep(folder)
        if os.path.lexists(target):
            keep(path)
        _place(os.path.join(deployment.files(version), path), target, os.path.join(deployment.folder, "incoming"))
    for path in set(stale) - wanted.keys():
        if os.path.isfile(os.path.join(deployment.work, path)) and found[path] not in placed[path]:
            keep(path)
    write_json(record, {"version": version, "placed": {path: [wanted[path]] for path in wanted}})


def _found(path: str) -> str | None:
    return fingerprint(path) if os.path.isfile(path) or os.path.islink(path) else None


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
