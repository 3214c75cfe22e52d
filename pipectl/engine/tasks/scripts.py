"""The project scripts that a command executes, sources or hands to an interpreter."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from pipectl.code.locate import is_environment
from pipectl.core.reasons import INPUT, SCRIPT
from pipectl.engine.context import Context
from pipectl.engine.tasks.recipe import Recipe
from pipectl.engine.values import hashed
from pipectl.graph.model import Step
from pipectl.lang import script_names as names
from pipectl.lang.command import Command
from pipectl.lang.shell_programs import SHELLS, program_name
from pipectl.lang.shell_script import scan
from pipectl.lang.shell_words import HOLE
from pipectl.lang.usage import UNKNOWN, Usage, usage_of, variables_of, variables_read
from pipectl.workspace.paths import holds

_LARGEST_SCANNED = 1 << 20
_LIKE_BASH = ("bash", "sh", "dash", *names.SOURCING)  # the shells whose comments can be told
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def may_use_scripts(context: Context, command: Command, sets_path: bool) -> bool:
    """Most commands name only system programs, and then no task has to look at its words."""
    if command.programs is None or sets_path or names.may_name_code(command.code):
        return True
    search = context.environ.get("PATH", "")
    return any("/" in name or _own_program(context, search, context.project.root, name) for name in command.programs)


def code_files(context: Context, step: Step) -> list[str]:
    """What is certainly the stage's code, as far as it can be told without working out any expression."""
    recipe, stage = Recipe(), step.stage
    if function := step.function:
        return list(context.code.function(stage.root, function.module, function.name, stage.settings.python).files)
    if stage.command:
        search = ScriptSearch(context, recipe, os.path.join(stage.root, stage.settings.cwd or ""), {}, (), guess=False)
        search.add_shell_text(stage.command.code.replace(HOLE, "${_}"))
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
        self._folders = [folder]  # wherever a `cd` may have led
        self._search = env.get("PATH") or context.environ.get("PATH", "")
        self._pythonpaths: list[str] = []  # each value that the command gives PYTHONPATH
        self._suffixes: tuple[str, ...] = names.SUFFIXES
        self._seen: set[str] = set()
        self._written: set[str] = set()

    def add_commands(self, usage: Usage) -> None:
        self._note_places(usage)
        for words in usage.commands:
            self._add_program(words[0])
            for interpreter, candidates in names.handed_code(words):
                for form, word in candidates:
                    if form == names.TEXT:
                        self.add_shell_text(word)
                    elif form == names.MODULE:
                        self._add_module(word, self._python(interpreter))
                    elif self._add(word, interpreter):
                        break
        self.add_mentions(usage.code)
        for word in (*usage.words, *self._env.values()):
            for name in {word: None, word.partition("=")[2]: None}:
                self._add_guess(name, unless_input=True)  # or a loop over source files would analyse each

    def add_mentions(self, text: str) -> None:
        """What `text` names, in whatever language it is written."""
        tokens = _tokens(text)
        self._suffixes += tuple(filter(None, map(names.SUFFIX_RUN_BY.get, map(program_name, tokens))))
        for token in tokens:
            self._add_guess(token)
        if "import" in text and "python" in text.lower():
            for module in names.imported_modules(text):
                self._add_module(module, self._python(""), imported=True)

    def add_shell_text(self, text: str) -> None:
        variables, usage = _read_shell(text)
        self._recipe.add_variables(self._context, variables, self._env)
        self.add_commands(usage)

    def _note_places(self, usage: Usage) -> None:
        """Follows what changes where things are found. Which command it holds for is not known, so it holds for all."""
        for words in usage.commands:
            if words[0] in ("cd", "pushd") and len(words) > 1:
                self._folders = list(dict.fromkeys([*self._folders, *self._find_folders([words[-1]])]))
            elif program_name(words[0]) in names.PROJECT_MANAGERS:
                self._search_first([".venv/bin"])
        for word in usage.words:
            name, _, value = word.partition("=")
            if word.endswith("/bin/activate"):
                self._search_first([os.path.dirname(word)])
            elif name == "PATH":
                self._search_first(value.split(":"))
            elif name == "PYTHONPATH":
                before = self._pythonpaths[-1:] or [self._env.get(name) or self._context.environ.get(name, "")]
                self._pythonpaths.append(":".join(filter(None, [*self._find_folders(value.split(":")), *before])))
        self._written.update(full for word in usage.written for full in self._places(word))

    def _search_first(self, words: Iterable[str]) -> None:
        self._search = ":".join([*self._find_folders(words), self._search])

    def _places(self, word: str) -> list[str]:
        """An unknown start, as in `"$HERE/lib.sh"`, is taken for any of the known folders."""
        word = word.removeprefix(f"{UNKNOWN}/")
        return [os.path.normpath(os.path.join(folder, word)) for folder in self._folders]

    def _find_folders(self, words: Iterable[str]) -> list[str]:
        places = (place for word in words for place in self._places("." if word == UNKNOWN else word))
        return list(dict.fromkeys(filter(os.path.isdir, places)))

    def _find_files(self, word: str) -> list[str]:
        places = self._places(word)
        if UNKNOWN in word and os.path.basename(word).strip(UNKNOWN):
            from glob import escape, glob

            for pattern in (word, word.removeprefix(f"{UNKNOWN}/")):
                found = (sorted(glob(os.path.join(escape(folder), pattern))) for folder in self._folders)
                places += [os.path.normpath(file) for files in found for file in files]
        return list(dict.fromkeys(places))

    def _add_program(self, program: str) -> None:
        if "/" in program:
            self._add(program, "")
        elif found := _own_program(self._context, self._search, self._folders[0], program):
            self._add(found, "")
        elif program == "make" and self._guess:
            any(self._add(name, program) for name in _MAKEFILES)

    def _add_guess(self, word: str, unless_input: bool = False) -> None:
        if not (self._guess and names.looks_like_code(word, self._suffixes)):
            return
        for full in self._find_files(word):
            if full in self._written or (unless_input and self._is_input(self._canonical(full))):
                continue
            if word.endswith(self._suffixes) or os.access(full, os.X_OK):
                self._add_place(full, word, "")

    def _add(self, word: str, interpreter: str) -> bool:
        """Whether `word` names a file. With no `interpreter`, the file says which it needs."""
        places = self._find_files(word)
        if program_name(interpreter) in names.PYTHONS:
            places = [f"{place}/__main__.py" if os.path.isdir(place) else place for place in places]
        return sum(self._add_place(full, word, interpreter) for full in places) > 0

    def _add_place(self, full: str, word: str, interpreter: str) -> bool:
        context, path = self._context, self._canonical(full)
        if path in self._seen or any(holds(output, path) for output in self._outputs):
            return True
        if path in context.unknown_files:
            self._recipe.add_unknown(SCRIPT + path, context.unknown_files[path])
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
            python = self._python(interpreter)
            for pythonpath in self._each_pythonpath():
                code = context.code.script(self._folders[0], full, python, pythonpath=pythonpath)
                recipe.add_code(context, code, tuple(self._env))
            return
        if INPUT + path not in recipe.parts:
            recipe.add_file(context, path, kind=SCRIPT)
        text = _text_of(full)
        if kind not in (*SHELLS, *names.SOURCING):
            recipe.add_variables(context, variables_read(text), self._env)
            self.add_mentions(text)
            return
        if text and kind in _LIKE_BASH and SCRIPT + path in recipe.parts:
            recipe.parts[SCRIPT + path] = hashed(scan(text).meaning)
        if scan(text).names_own_file and os.path.dirname(full) not in self._folders:
            self._folders.append(os.path.dirname(full))
        self.add_shell_text(text)

    def _add_entry_point(self, full: str) -> None:
        """An environment's programs are not the project's, but one from an editable install starts its code."""
        python = os.path.join(os.path.dirname(full), "python")
        for pythonpath in self._each_pythonpath():
            code = self._context.code.script(self._folders[0], full, python, pythonpath=pythonpath)
            if len(code.files) > 1:
                self._recipe.add_code(self._context, code, tuple(self._env))

    def _add_module(self, module: str, python: str, imported: bool = False) -> None:
        index = self._context.code
        for folder in self._folders:
            for pythonpath in self._each_pythonpath():
                if imported:
                    code = index.function(folder, module, "*", python, pythonpath=pythonpath)
                else:
                    code = index.module_as_script(folder, module, python, pythonpath=pythonpath)
                self._recipe.add_code(self._context, code, tuple(self._env))

    def _each_pythonpath(self) -> list[str | None]:
        return [*dict.fromkeys(self._pythonpaths)] or [self._env.get("PYTHONPATH")]

    def _python(self, interpreter: str) -> str:
        word = interpreter if program_name(interpreter) in names.PYTHONS else "python3"
        if "/" in word:
            places = self._places(word)
            return next(filter(os.path.exists, places), places[0])
        return _which(self._context, self._search, self._folders[0], word) or word

    def _canonical(self, full: str) -> str:
        project = self._context.project
        return project.canonical(project.root, os.path.relpath(full, project.root))

    def _is_input(self, path: str) -> bool:
        return any(INPUT + path in recipe.parts for recipe in (self._recipe, *self._recipe.layers))


_tokens = lru_cache(maxsize=256)(names.tokens)


@lru_cache(maxsize=256)
def _read_shell(text: str) -> tuple[frozenset[str], Usage]:
    script = scan(text)
    return variables_of(script), usage_of(script, {})


def _text_of(file: str) -> str:
    """Nothing for a file that is too large to be written by hand, or is not text."""
    if os.path.getsize(file) > _LARGEST_SCANNED:
        return ""
    with open(file, "rb") as stream:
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


def _own_program(context: Context, search: str, folder: str, program: str) -> str | None:
    """Where `program` is, if it may be or start project code."""
    found = _which(context, search, folder, program)
    return found if found and (found.startswith(context.project.prefix) or _is_entry_point(found)) else None


def _which(context: Context, search: str, folder: str, program: str) -> str | None:
    key = search, folder, program
    if key not in context.programs:
        places = (os.path.normpath(os.path.join(folder, entry, program)) for entry in search.split(":"))
        context.programs[key] = next(
            (path for path in places if os.access(path, os.X_OK) and os.path.isfile(path)), None
        )
    return context.programs[key]
