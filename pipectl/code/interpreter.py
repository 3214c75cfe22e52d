"""What an interpreter can import besides the project, read from its folders without running it."""

import ast
import os
import re
import site
import sys
from contextlib import suppress
from glob import escape, glob

from pipectl.code.disk import Disk, read_bytes


class Interpreter:
    """`python` is a path or a command's name; None is the interpreter that runs pipectl."""

    def __init__(self, python: str | None, disk: Disk) -> None:
        self._disk = disk
        self.watched: list[str] = []  # what follows holds while these paths are unchanged
        self.path: list[str] = []  # package folders, each followed by those that its `.pth` files add
        self.editable: dict[str, str] = {}  # modules that an import hook maps to a folder, or a file less `.py`
        self.version, sites = self._layout(python) if python else _own_layout()
        for folder in dict.fromkeys(sites):
            self._add_site(folder)

    def _read(self, path: str) -> str:
        self.watched.append(path)
        self._disk.stamp(path)
        return os.fsdecode(read_bytes(path) or b"")

    def _layout(self, python: str) -> tuple[str, list[str]]:
        self.watched.append(python)
        prefix = os.path.dirname(os.path.dirname(python))
        lines = (line.partition("=") for line in self._read(f"{prefix}/pyvenv.cfg").splitlines())
        venv = {key.strip(): value.strip() for key, _, value in lines}
        real = os.path.realpath(python)
        base = os.path.dirname(venv.get("home") or os.path.dirname(real))
        libraries = sorted(glob(f"{escape(base)}/lib/python3.*"))
        clues = [venv.get("version", ""), venv.get("version_info", ""), os.path.basename(real)]
        found = re.search(r"3\.\d+", " ".join([*clues, *map(os.path.basename, libraries)]))
        version = found[0] if found else "unknown"
        patterns = [f"{escape(prefix)}/lib*/p*{version}*/site-packages"] if venv else []
        if not venv or venv.get("include-system-site-packages", "").lower() == "true":
            patterns += [
                f"{escape(site.getuserbase())}/lib/python{version}/site-packages",
                f"{escape(base)}/local/lib/python{version}/*-packages",
                f"{escape(base)}/lib/python3/dist-packages",
                f"{escape(base)}/lib*/python{version}/*-packages",
            ]
        return version, [folder for pattern in patterns for folder in sorted(glob(pattern))]

    def _add_site(self, folder: str) -> None:
        self.watched.append(folder)
        self.path.append(folder)
        for name in sorted(self._disk.listing(folder)):
            if name.endswith(".pth"):
                lines = map(str.strip, self._read(f"{folder}/{name}").splitlines())
                added = [line for line in lines if line and not line.startswith(("#", "import ", "import\t"))]
                self.path += [os.path.normpath(os.path.join(folder, line)) for line in added]
            elif name.startswith(("__editable__", "_editable_impl_")) and name.endswith(".py"):
                self._add_hook(self._read(f"{folder}/{name}"))

    def _add_hook(self, source: str) -> None:
        """Reads the table of setuptools' hook, or the calls in that of the `editables` package."""
        with suppress(SyntaxError, TypeError, ValueError):
            if table := re.search(r"^MAPPING\b[^=]*= *(\{.*\})$", source, re.MULTILINE):
                self.editable.update(ast.literal_eval(table[1]))
            for arguments in re.findall(r"\.map_module(\(.*\))$", source, re.MULTILINE):
                module, file = ast.literal_eval(arguments)
                self.editable[module] = file.removesuffix(".py").removesuffix("/__init__")


def _own_layout() -> tuple[str, list[str]]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return f"{sys.version_info[0]}.{sys.version_info[1]}", [*user, *site.getsitepackages()]
