"""Where each tool comes from, and how it is asked for two jobs."""

import functools
import shutil
import subprocess
import sys
import venv
from pathlib import Path

WORK = Path(__file__).parent / ".work"
PEERS = ("doit", "luigi", "snakemake", "make", "ninja")

RUN = {
    "pipectl": ("run", "-j", "2"),
    "luigi": ("--module", "flow", "Result", "--local-scheduler", "--workers", "2", "--log-level", "WARNING"),
    "snakemake": ("--cores", "2", "--quiet", "all"),
    "make": ("-j", "2"),
    "ninja": ("-j", "2"),
}

_DOIT_RUNNERS = {"serial": (), "threads": ("-n", "2", "-P", "thread"), "processes": ("-n", "2", "-P", "process")}
DOIT_MODES = {
    f"{runner}, {backend}": ("run", *args, "--backend", backend)
    for runner, args in _DOIT_RUNNERS.items()
    for backend in ("dbm", "json", "sqlite3")
}


class Unavailable(Exception):
    """The tool is not on this machine and could not be installed."""


def time_limit(tool: str) -> int:
    return 60 if tool in ("luigi", "snakemake") else 600


@functools.cache
def command(tool: str) -> list[str]:
    """The words that start a tool. A Python peer is installed on first use."""
    if tool == "python":
        return [sys.executable]
    if tool == "pipectl":
        if not (program := shutil.which(tool, path=Path(sys.executable).parent)):
            raise Unavailable("not installed beside this Python")
        return [program]
    if tool in ("make", "ninja") and (program := shutil.which(tool)):
        return [program]
    if tool == "make":
        raise Unavailable("not on PATH")
    programs = _install(tool)
    # Luigi finds the project's module only if the working folder is on the import path, where `-m` puts it.
    return [str(programs / "python"), "-m", tool] if tool == "luigi" else [str(programs / tool)]


def version(tool: str) -> str:
    asking = [*command(tool), "--version"]
    if tool == "luigi":
        asking = [asking[0], "-c", "from importlib.metadata import version; print(version('luigi'))"]
    first_line = subprocess.run(asking, capture_output=True, text=True).stdout.partition("\n")[0]
    return first_line.rpartition(" ")[2]


def _install(package: str) -> Path:
    programs = WORK / "envs" / package / "bin"
    if not (programs / package).exists():
        print(f"installing {package}", file=sys.stderr)
        venv.create(programs.parent, clear=True, symlinks=True, with_pip=True)
        if subprocess.run([programs / "pip", "install", "--quiet", package], stdout=sys.stderr).returncode:
            raise Unavailable("could not be installed")
    return programs
