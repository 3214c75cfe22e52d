"""PIPECTL_HOME, and the small documents and locks that are kept there."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pipectl.core.problem import Problem, ProblemError

FORMAT_VERSION = 1


def home_path(*parts: str) -> str:
    shared = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    home = os.environ.get("PIPECTL_HOME") or os.path.join(shared, "pipectl")
    return os.path.join(os.path.abspath(os.path.expanduser(home)), *parts)


def home_folder(*parts: str) -> str:
    """A folder in the home. If it has to be made, only this user can enter it."""
    os.makedirs(path := home_path(*parts), 0o700, exist_ok=True)
    return path


@contextmanager
def file_faults(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        hint = "check that path's permissions and free space; PIPECTL_HOME says where deployments are kept"
        raise ProblemError(Problem(f"cannot {doing}: {error.strerror or error}{place}", hint)) from None


def check_format(found: int, path: str) -> None:
    if found > FORMAT_VERSION:
        message = f"{path} was written by a newer pipectl (format {found})"
        raise ProblemError(Problem(message, "upgrade pipectl, or set PIPECTL_HOME to another folder"))


def read_json(path: str, *keys: str) -> dict[str, Any] | None:
    """The `keys` of a stored document, or None if there is no such file."""
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        check_format(document["format"], path)
        return {key: document[key] for key in keys}
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise ProblemError(Problem(f"{path} is damaged", "delete that file, and deploy again")) from None


def write_json(path: str, document: dict[str, Any]) -> None:
    """All or nothing. The caller holds a lock that keeps other writers away."""
    with open(f"{path}.new", "w") as file:
        json.dump({"format": FORMAT_VERSION, **document}, file, indent=1)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.new", path)


def open_lock(path: str) -> int:
    return os.open(path, os.O_CREAT | os.O_RDWR | os.O_APPEND, 0o600)


def take_lock(path: str) -> int:
    """It is held until the descriptor, and every copy of it, is closed."""
    fcntl.flock(descriptor := open_lock(path), fcntl.LOCK_EX)
    return descriptor


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: str) -> Iterator[None]:
    with os.fdopen(take_lock(path)):
        yield
