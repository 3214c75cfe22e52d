"""Locks on files. They are the kernel's, so a process that dies frees its own."""

import fcntl


def is_locked(path: str) -> bool:
    """Whether someone holds an exclusive lock on the file. Raises OSError if the file system does not tell."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
