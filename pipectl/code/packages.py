"""Which installed distributions provide a top-level module, and their versions."""

import os
import re

from pipectl.code.disk import Disk, Entries, read_bytes, short_digest

Owners = dict[str, dict[str, str]]  # module, then distribution, to version


def distributions(folder: str, disk: Disk) -> list[str]:
    return sorted(name for name in disk.listing(folder) if name.endswith((".dist-info", ".egg-info")))


def owners_in(folder: str, disk: Disk, entries: Entries) -> Owners:
    """Every install or removal changes the folder's stamp, so the lists of files are read only after one."""
    stamp, known = entries.get("packages", folder) or (None, None)
    owners: Owners = known or {}
    if stamp != disk.stamp(folder):
        owners = {}
        for info in distributions(folder, disk):
            name, version = _identify(f"{folder}/{info}")
            for module in _modules(f"{folder}/{info}") or [name.replace("-", "_")]:
                owners.setdefault(module, {})[name] = version
        entries.put((disk.settled_stamp(folder), owners), "packages", folder)
    return owners


def _identify(info: str) -> tuple[str, str]:
    name, version, *_ = *os.path.basename(info).rpartition(".")[0].split("-"), ""
    if not version:
        stated = re.search(r"^Version: *(\S+)", _text(f"{info}/METADATA") or _text(f"{info}/PKG-INFO"), re.MULTILINE)
        version = stated[1] if stated else "unknown"
    origin = _text(f"{info}/direct_url.json")
    if origin and '"editable"' not in origin:  # from a folder or a branch, whose code changes under one version
        hashes = re.findall(r"^\w+[/.][^,]*,\w+=[^,]+", _text(f"{info}/RECORD"), re.MULTILINE)
        version += f" ({short_digest(' '.join(sorted(hashes)))[:8]})"
    return re.sub(r"[_.]+", "-", name).lower(), version


def _modules(info: str) -> set[str]:
    recorded = re.findall(r"^(\w+)(?:/|\.py,|\.[^/,]*so,)", _text(f"{info}/RECORD"), re.MULTILINE)
    return {*recorded, *_text(f"{info}/top_level.txt").split()} - {"__pycache__"}


def _text(path: str) -> str:
    return os.fsdecode(read_bytes(path) or b"")
