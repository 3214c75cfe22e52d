"""Where a command may find its files, its programs and its Python modules."""

import os
from collections.abc import Iterable, Mapping

from pipectl.engine.context import Context
from pipectl.lang.script_names import PROJECT_MANAGERS, PYTHONS
from pipectl.lang.shell_programs import program_name
from pipectl.lang.usage import UNKNOWN, Usage


class Places:
    """It is not known which commands a `cd` or a `PATH=` holds for, so each only adds to the places."""

    def __init__(self, context: Context, folder: str, env: Mapping[str, str]) -> None:
        self.folders = [folder]
        self._context = context
        self._search = env.get("PATH") or context.environ.get("PATH", "")
        self._first_pythonpath = env.get("PYTHONPATH", context.environ.get("PYTHONPATH", ""))
        self._pythonpaths: list[str] = []

    @property
    def pythonpaths(self) -> list[str]:
        """Each value that Python may be started with."""
        return self._pythonpaths or [self._first_pythonpath]

    def follow(self, usage: Usage) -> None:
        for words in usage.commands:
            if words[0] in ("cd", "pushd") and len(words) > 1:
                self.enter(words[-1])
            elif program_name(words[0]) in PROJECT_MANAGERS:
                self._search = self._prepended([".venv/bin"], self._search)
        for word in usage.words:
            name, _, value = word.partition("=")
            if word.endswith("/bin/activate"):
                self._search = self._prepended([os.path.dirname(word)], self._search)
            elif name == "PATH":
                self._search = self._prepended(value.split(":"), self._search)
            elif name == "PYTHONPATH":
                self._pythonpaths.append(self._prepended(value.split(":"), self.pythonpaths[-1]))

    def enter(self, folder: str) -> None:
        self.folders = list(dict.fromkeys([*self.folders, *filter(os.path.isdir, self.spellings(folder))]))

    def spellings(self, word: str) -> list[str]:
        """The path in each folder. An unknown start, as in `"$HERE/lib.sh"`, is taken for that folder."""
        word = "." if word == UNKNOWN else word.removeprefix(f"{UNKNOWN}/")
        return list(dict.fromkeys(os.path.normpath(os.path.join(folder, word)) for folder in self.folders))

    def matches(self, word: str) -> list[str]:
        """The spellings, and the files that fit what is known of a name."""
        paths = self.spellings(word)
        if UNKNOWN in word and os.path.basename(word).strip(UNKNOWN):
            from glob import escape, glob

            for pattern in dict.fromkeys((word, word.removeprefix(f"{UNKNOWN}/"))):
                for folder in self.folders:
                    paths += sorted(map(os.path.normpath, glob(os.path.join(escape(folder), pattern))))
        return paths

    def program(self, name: str) -> str | None:
        folder, known = self.folders[0], self._context.programs
        key = self._search, folder, name
        if key not in known:
            paths = (os.path.normpath(os.path.join(folder, entry, name)) for entry in self._search.split(":"))
            known[key] = next((path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)), None)
        return known[key]

    def python(self, interpreter: str = "") -> str:
        """The Python that `interpreter` is, or would start."""
        word = interpreter if program_name(interpreter) in PYTHONS else "python3"
        if "/" not in word:
            return self.program(word) or word
        paths = self.spellings(word)
        return next(filter(os.path.exists, paths), paths[0])

    def _prepended(self, words: Iterable[str], search: str) -> str:
        folders = [path for word in words for path in self.spellings(word) if os.path.isdir(path)]
        return ":".join(filter(None, [*folders, search]))
