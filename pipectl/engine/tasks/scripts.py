"""The project scripts that a command executes, sources or hands to an interpreter."""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from pipectl.core.reasons import INPUT, SCRIPT
from pipectl.engine.context import Context
from pipectl.engine.tasks.recipe import Recipe
from pipectl.graph.model import Step
from pipectl.lang.command import Command, scan_script

_SHELLS = ("bash", "sh", "dash", "zsh", "ksh", "source", ".")
_OTHERS = ("Rscript", "R", "perl", "ruby", "node", "deno", "julia", "php", "lua", "gnuplot", "uv", "snakemake")
_WITH_OPTION = ("awk", "gawk", "sed", "jq", "psql", "make")  # their script follows -f
_INTERPRETERS = frozenset((*_SHELLS, *_OTHERS, *_WITH_OPTION, "python", "pypy"))
_PYTHON_OPTIONS_WITH_VALUE = ("-W", "-X")
_EXTENSION = "(?:sh|bash|py|R|pl|rb|js)"
# A program that a variable names, or that another one starts.
_HIDDEN_PROGRAM = r"""(?m)(?:^|[;&|(]|\b(?:then|do|else|exec)\s)\s*["']?\$|\s-exec(?:dir)?\s|\bparallel\s"""
_LARGEST_SCANNED = 1 << 20


def may_use_scripts(context: Context, command: Command, sets_path: bool) -> bool:
    """Most commands name only system programs, and then no task has to look at its words."""
    if command.programs is None or sets_path or not command.programs.isdisjoint(("find", "parallel")):
        return True
    if any(_kind(word) in _INTERPRETERS for word in re.findall(r"[\w.]+", str(command.raw))):
        return True
    search = context.environ.get("PATH", "")
    return any("/" in name or _on_path(context, search, "", name) for name in command.programs)


def code_files(context: Context, step: Step) -> list[str]:
    """The stage's code, as far as it can be told without working out any expression."""
    recipe, stage = Recipe(), step.stage
    if function := step.function:
        return list(context.code.function(stage.root, function.module, function.name, stage.settings.python).files)
    if stage.command:
        raw = stage.command.raw
        text = re.sub(r"(?s)\$\{\{.*?\}\}", "$_", raw if isinstance(raw, str) else shlex.join(map(str, raw)))
        ScriptSearch(context, recipe, os.path.join(stage.root, stage.settings.cwd or ""), {}, ()).add_shell_text(text)
    scripts = [context.project.full(path) for path in recipe.files or ()]
    return scripts + [file for layer in recipe.layers if layer.code for file in layer.code.files]


class ScriptSearch:
    def __init__(
        self, context: Context, recipe: Recipe, folder: str, env: Mapping[str, str], outputs: Collection[str]
    ) -> None:
        self._context = context
        self._recipe = recipe
        self._folders = [folder]  # wherever a `cd` may have led
        self._env = env
        self._seen = set(outputs)

    def add_commands(self, commands: Sequence[Sequence[str]]) -> None:
        for words in commands:
            program = words[0]
            if program in ("cd", "pushd") and len(words) > 1:
                self._folders.append(os.path.join(self._folders[-1], words[-1]))
            elif "/" in program:
                self._add(program, "", None, executed=True)
            elif found := _on_path(self._context, self._variable("PATH"), self._folders[0], program):
                self._add(found, "", None, executed=True)
            # Anywhere in the command, to see through `srun`, `uv run` and the like.
            for position, word in enumerate(words):
                if (kind := _kind(word)) in _INTERPRETERS and (position == 0 or kind not in (".", "source")):
                    self._add_arguments(kind, word, words[position + 1 :])

    def add_mentions(self, text: str) -> None:
        """Where the words do not tell what is run, whatever the text names counts."""
        if re.search(_HIDDEN_PROGRAM, text):
            for word in dict.fromkeys(re.findall(rf"(?<![\w./-])(?:[\w./-]+\.{_EXTENSION}\b|\./[\w./-]+)", text)):
                is_executable = any(os.access(os.path.join(folder, word), os.X_OK) for folder in self._folders)
                if is_executable or re.search(rf"\.{_EXTENSION}$", word):
                    self._add(word, "", None, executed=True)
        if re.search(r"python[\d.]*\s+(?:-\w+\s+)*(?:-c\b|-\s|<<)", text):
            self._add_imports(text)

    def _add_imports(self, code: str) -> None:
        for package, names in re.findall(r"(?:\bfrom\s+([\w.]+)\s+)?\bimport\s+([\w.]+(?:\s*,\s*[\w.]+)*)", code):
            for name in re.findall(r"[\w.]+", names):
                parts = f"{package}.{name}".strip(".").split(".")
                for depth in range(1, len(parts) + 1):
                    for ending in (".py", "/__init__.py"):
                        self._add("/".join(parts[:depth]) + ending, "python", self._find_python("python3"))

    def _add_arguments(self, kind: str, interpreter: str, arguments: Sequence[str]) -> None:
        python = self._find_python(interpreter) if kind in ("python", "pypy") else None
        for position, word in enumerate(arguments):
            previous = arguments[position - 1] if position else ""
            if kind in _WITH_OPTION:
                if previous in ("-f", "--file", "--from-file"):
                    self._add(word, kind, None)
            elif python and previous == "-m":
                root, pythonpath = self._folders[-1], self._env.get("PYTHONPATH")
                code = self._context.code.module_as_script(root, word, python, pythonpath=pythonpath)
                self._recipe.add_code(self._context, code, tuple(self._env))
                return
            elif re.fullmatch(r"-\w*c", previous) and kind in _SHELLS:
                self.add_shell_text(word)
                return
            elif python and (previous == "-c" or word == "-"):
                return
            elif word[:1] == "-" or previous in _PYTHON_OPTIONS_WITH_VALUE:
                continue
            elif self._add(word, kind, python):
                return

    def _add(self, word: str, kind: str, python: str | None, executed: bool = False) -> bool:
        """Whether `word` names a file."""
        context = self._context
        places = [os.path.normpath(os.path.join(folder, word)) for folder in self._folders]
        found = False
        for full in places:
            path = context.project.canonical(context.project.root, os.path.relpath(full, context.project.root))
            if path in self._seen:
                found = True
            elif path in context.unknown_files:
                self._recipe.add_unknown(SCRIPT + path, context.unknown_files[path])
                found = True
            elif os.path.isfile(full):
                found = True
                self._seen.add(path)
                if _is_project_file(context.project.prefix, full, word):
                    self._add_file(full, path, kind, python, executed)
        return found

    def _add_file(self, full: str, path: str, kind: str, python: str | None, executed: bool) -> None:
        context = self._context
        if executed:
            with open(full, "rb") as file:
                start = file.read(256)
            line = start[2:].partition(b"\n")[0].decode(errors="replace").split() if start[:2] == b"#!" else []
            interpreter = next((word for word in line if _kind(word) in _INTERPRETERS), "")
            kind = _kind(interpreter) if line or b"\0" in start else "sh"
            python = self._find_python(interpreter) if kind in ("python", "pypy") else None
        if python or full.endswith(".py"):
            code = context.code.script(self._folders[0], full, python, pythonpath=self._env.get("PYTHONPATH"))
            self._recipe.add_code(context, code, tuple(self._env))
            return
        if INPUT + path not in self._recipe.parts:
            self._recipe.add_file(context, path, kind=SCRIPT)
        if kind in _SHELLS and os.path.getsize(full) <= _LARGEST_SCANNED:
            with open(full, encoding="utf-8", errors="replace") as file:
                text = file.read()
            self.add_shell_text(text)
            # As in `source "$(dirname "$0")/lib.sh"`, where only the shell knows the start of the path.
            for tail in re.findall(rf"""(?:[)}}"]|\$\w+)/([\w./-]+\.{_EXTENSION})\b""", text):
                self._add(os.path.join(os.path.dirname(full), tail), "", None, executed=True)

    def add_shell_text(self, text: str) -> None:
        variables, commands = _scanned(text)
        self._recipe.add_variables(self._context, variables, self._env)
        self.add_commands(commands)
        self.add_mentions(text)

    def _variable(self, name: str) -> str:
        return self._env.get(name) or self._context.environ.get(name, "")

    def _find_python(self, word: str) -> str:
        if "/" in word:
            return os.path.join(self._folders[-1], word)
        return _which(self._context, self._variable("PATH"), self._folders[0], word) or word


_scanned = lru_cache(maxsize=256)(scan_script)


def _kind(word: str) -> str:
    name = word.rpartition("/")[2]
    return name.rstrip("0123456789.") or name


def _is_project_file(project: str, full: str, word: str) -> bool:
    """A relative path is the project's wherever it leads. An environment's programs are not."""
    in_environment = os.path.exists(os.path.join(os.path.dirname(full), os.pardir, "pyvenv.cfg"))
    return (word[0] != "/" or full.startswith(project)) and not in_environment


def _on_path(context: Context, search: str, folder: str, program: str) -> str | None:
    project = context.project.prefix
    found = _which(context, search, folder or project, program)
    return found if found and found.startswith(project) else None


def _which(context: Context, search: str, folder: str, program: str) -> str | None:
    key = search, folder, program
    if key not in context.programs:
        places = (os.path.normpath(os.path.join(folder, entry, program)) for entry in search.split(":"))
        context.programs[key] = next(
            (path for path in places if os.access(path, os.X_OK) and os.path.isfile(path)), None
        )
    return context.programs[key]
