"""The project scripts that a command executes, sources or hands to an interpreter."""

import os
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from pipectl.code.locate import is_environment
from pipectl.core.reasons import INPUT, SCRIPT
from pipectl.engine.context import Context
from pipectl.engine.tasks.places import Places
from pipectl.engine.tasks.recipe import Recipe
from pipectl.engine.values import hashed
from pipectl.graph.model import Step
from pipectl.lang import script_names as names
from pipectl.lang.command import Command
from pipectl.lang.shell_programs import SHELLS, program_name
from pipectl.lang.shell_script import scan
from pipectl.lang.usage import Usage, usage_of, variables_of, variables_read
from pipectl.workspace.paths import holds

if TYPE_CHECKING:
    from pipectl.code.index import CodeDigest

_LARGEST_SCANNED = 1 << 20
_LIKE_BASH = ("bash", "sh", "dash", *names.SOURCING)  # the shells whose comments can be told
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def may_use_scripts(context: Context, command: Command, sets_path: bool) -> bool:
    """Most commands name only system programs, and then no task has to look at its words."""
    if command.programs is None or sets_path or names.may_name_code(command.code):
        return True
    places = Places(context, context.project.root, {})
    return any("/" in name or _may_be_code(context, places.program(name)) for name in command.programs)


def code_files(context: Context, step: Step) -> list[str]:
    """What is certainly the stage's code, as far as it can be told without working out any expression."""
    stage = step.stage
    if function := step.function:
        return list(context.code.function(stage.root, function.module, function.name, stage.settings.python).files)
    folder = os.path.join(stage.root, stage.settings.cwd or "")
    return command_files(context, stage.command, folder, {}, guess=False) if stage.command else []


def command_files(context: Context, command: Command, folder: str, env: Mapping[str, str], guess: bool) -> list[str]:
    """The absolute scripts and modules that the command leads to, less what only an expression names."""
    recipe = Recipe()
    ScriptSearch(context, recipe, folder, env, (), guess).add_shell_text(command.without_values)
    scripts = [context.project.full(path) for path in recipe.files or ()]
    return scripts + [file for layer in recipe.layers if layer.code for file in layer.code.files]


class ScriptSearch:
    """Adds scripts to a recipe. With `guess`, so is any file that is named like one: the shell may find a way to it."""

    def __init__(
        self,
        context: Context,
        recipe: Recipe,
        folder: str,
        env: Mapping[str, str],
        outputs: Collection[str],
        guess: bool = True,
    ) -> None:
        self._context = context
        self._recipe = recipe
        self._env = env
        self._outputs = outputs
        self._guess = guess
        self._places = Places(context, folder, env)
        self._suffixes: tuple[str, ...] = names.SUFFIXES
        self._seen: set[str] = set()
        self._written: list[str] = []

    def add_commands(self, usage: Usage) -> None:
        self._places.follow(usage)
        self._written += usage.written
        for words in usage.commands:
            self._add_program(words[0])
            for interpreter, candidates in names.handed_code(words):
                for form, word in candidates:
                    if form == names.TEXT:
                        self.add_shell_text(word)
                    elif form == names.MODULE:
                        self._add_module(word, self._places.python(interpreter))
                    elif self._add(word, interpreter):
                        break
        self._add_mentions(usage.code)
        words = [*usage.words, *self._env.values()]
        words += [word.partition("=")[2] for word in words if "=" in word]
        self._add_guesses(words, unless_input=True)  # or a loop over source files would analyse each

    def add_shell_text(self, text: str) -> None:
        variables, usage = _read_shell(text)
        self._recipe.add_variables(self._context, variables, self._env)
        self.add_commands(usage)

    def _add_program(self, program: str) -> None:
        if "/" in program:
            self._add(program, "")
        elif (found := self._places.program(program)) and _may_be_code(self._context, found):
            self._add(found, "")
        elif program == "make" and self._guess:
            for name in _MAKEFILES:
                self._add(name, program)

    def _add_mentions(self, text: str) -> None:
        suffixes, files, modules = names.mentions(text)
        self._suffixes += suffixes
        self._add_guesses(files)
        for module in modules:
            self._add_module(module, self._places.python(), imported=True)

    def _add_guesses(self, words: list[str], unless_input: bool = False) -> None:
        for word in names.like_code(words, self._suffixes) if self._guess else ():
            for full in self._places.matches(word):
                if self._is_written(full) or (unless_input and self._is_input(self._canonical(full))):
                    continue
                if word.endswith(self._suffixes) or os.access(full, os.X_OK):
                    self._add_path(full, word, "")

    def _add(self, word: str, interpreter: str) -> bool:
        """Whether `word` names a file. With no `interpreter`, the file says which it needs."""
        paths = self._places.matches(word)
        if program_name(interpreter) in names.PYTHONS:
            paths = [f"{full}/__main__.py" if os.path.isdir(full) else full for full in paths]
        return sum(self._add_path(full, word, interpreter) for full in paths) > 0

    def _add_path(self, full: str, word: str, interpreter: str) -> bool:
        context, path = self._context, self._canonical(full)
        if path in self._seen or any(holds(output, path) for output in self._outputs):
            return True
        if path in context.unknowns.files:
            self._recipe.add_unknown(SCRIPT + path, context.unknowns.files[path])
            return True
        if not os.path.isfile(full):
            return False
        self._seen.add(path)
        if _is_entry_point(full):
            self._add_entry_point(full)
        # A relative path is the project's wherever it leads.
        elif (not word.startswith("/") or full.startswith(context.project.prefix)) and not _is_installed(full):
            self._add_file(full, path, interpreter or _interpreter_of(full))
        return True

    def _add_file(self, full: str, path: str, interpreter: str) -> None:
        context, recipe, kind = self._context, self._recipe, program_name(interpreter)
        if kind in names.PYTHONS or full.endswith(".py"):
            # A file that is only named may be loaded by a tool such as pytest, which calls any function in it.
            for code in self._script_digests(full, self._places.python(interpreter), whole=not interpreter):
                recipe.add_code(context, code, tuple(self._env))
            return
        if INPUT + path not in recipe.parts:
            recipe.add_file(context, path, kind=SCRIPT)
        text = _text_of(full)
        if kind not in (*SHELLS, *names.SOURCING):
            recipe.add_variables(context, variables_read(text), self._env)
            self._add_mentions(text)
            return
        if text and kind in _LIKE_BASH and SCRIPT + path in recipe.parts:
            recipe.parts[SCRIPT + path] = hashed(scan(text).meaning)
        if scan(text).names_own_file:  # to find its neighbours
            self._places.enter(os.path.dirname(full))
        self.add_shell_text(text)

    def _add_entry_point(self, full: str) -> None:
        """An environment's programs are not the project's, but one from an editable install starts its code."""
        for code in self._script_digests(full, os.path.join(os.path.dirname(full), "python"), whole=False):
            if len(code.files) > 1:
                self._recipe.add_code(self._context, code, tuple(self._env))

    def _script_digests(self, full: str, python: str, whole: bool) -> Iterator["CodeDigest"]:
        for pythonpath in self._places.pythonpaths:
            yield self._context.code.script(self._places.folders[0], full, python, pythonpath=pythonpath, whole=whole)

    def _add_module(self, module: str, python: str, imported: bool = False) -> None:
        index = self._context.code
        for folder in self._places.folders:
            for pythonpath in self._places.pythonpaths:
                if imported:
                    code = index.function(folder, module, "*", python, pythonpath=pythonpath)
                else:
                    code = index.module_as_script(folder, module, python, pythonpath=pythonpath)
                self._recipe.add_code(self._context, code, tuple(self._env))

    def _canonical(self, full: str) -> str:
        project = self._context.project
        inside = full.removeprefix(project.prefix)
        return project.canonical(project.root, inside if inside != full else os.path.relpath(full, project.root))

    def _is_written(self, full: str) -> bool:
        return any(full in self._places.spellings(word) for word in names.like_code(self._written, self._suffixes))

    def _is_input(self, path: str) -> bool:
        return any(INPUT + path in recipe.parts for recipe in (self._recipe, *self._recipe.layers))


@lru_cache(maxsize=256)
def _read_shell(text: str) -> tuple[frozenset[str], Usage]:
    script = scan(text)
    return variables_of(script), usage_of(script, {})


def _text_of(file: str) -> str:
    """Nothing for a file that is too large to be written by hand, or is not text."""
    with open(file, "rb") as stream:
        if b"\0" in stream.peek() or os.path.getsize(file) > _LARGEST_SCANNED:
            return ""
        content = stream.read()
    return "" if b"\0" in content else os.fsdecode(content)


def _interpreter_of(file: str) -> str:
    """The one that its first line names. With no such line, a shell runs it, unless its name says otherwise."""
    with open(file, "rb") as stream:
        start = stream.read(256)
    if not start.startswith(b"#!"):
        return "sh" if os.path.splitext(file)[1] in ("", ".sh", ".bash") else ""
    words = os.fsdecode(start[2:].partition(b"\n")[0]).split()
    return next((word for word in words if program_name(word) in names.INTERPRETERS), "")


def _is_installed(file: str) -> bool:
    return is_environment(os.path.dirname(os.path.dirname(file)))


@lru_cache(maxsize=256)
def _is_entry_point(file: str) -> bool:
    """Whether it is a program in Python that came with a package."""
    return _is_installed(file) and (text := _text_of(file)).startswith("#!") and "python" in text[:1000]


def _may_be_code(context: Context, program: str | None) -> bool:
    """Whether a program that was found on PATH may be, or start, the project's code."""
    return program is not None and (program.startswith(context.project.prefix) or _is_entry_point(program))
