"""Several projects may be told to use one state folder. The first has it, and each other one gets a folder in it."""

import os

from blake3 import blake3

_OWNER = "project"  # a file that holds the way from the state folder to its project


def own_part(folder: str, root: str) -> str:
    way = os.path.relpath(root, folder)
    inner = os.path.join(folder, "projects", f"{os.path.basename(root)}-{blake3(os.fsencode(way)).hexdigest(6)}")
    owner = _owner(folder)
    # If the owner is gone, this is taken for that project in a new place.
    is_taken = owner not in (None, way) and os.path.isdir(os.path.join(folder, owner or ""))
    return inner if is_taken or os.path.isdir(inner) else folder


def mark_as_own(folder: str, root: str) -> None:
    if _owner(folder) != (way := os.path.relpath(root, folder)):
        with open(os.path.join(folder, _OWNER), "wb") as file:
            file.write(os.fsencode(way))


def _owner(folder: str) -> str | None:
    try:
        with open(os.path.join(folder, _OWNER), "rb") as file:
            return os.fsdecode(file.read()) or None
    except OSError:
        return None
