"""Which words of a command name code, going by their spelling alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from pipectl.lang.shell_programs import SHELLS, program_name
from pipectl.lang.usage import UNKNOWN

# What an interpreter is handed: a file, a Python module's name, or shell text.
FILE, MODULE, TEXT = "file", "module", "text"

SOURCING = ("source", ".")
PYTHONS = ("python", "pypy")
PROJECT_MANAGERS = ("uv", "poetry", "pdm")  # they run a command in `.venv`
_PYTHON_RUNNERS = (*PROJECT_MANAGERS, "spark-submit", "torchrun", "accelerate", "ipython", "coverage")
_OTHERS = ("Rscript", "R", "perl", "ruby", "node", "deno", "julia", "php", "lua", "gnuplot", "snakemake")
_WITH_OPTION = ("awk", "gawk", "sed", "jq", "psql", "make")  # their script follows -f
INTERPRETERS = frozenset((*SHELLS, *SOURCING, *PYTHONS, *_PYTHON_RUNNERS, *_OTHERS, *_WITH_OPTION))

SUFFIXES = (".sh", ".bash", ".py", ".R", ".r", ".Rmd", ".qmd", ".pl", ".rb", ".jl", ".awk", ".mk")
# Commands write such files as often as they run them, so these count only beside a program that can run them.
_SUFFIX_RUN_BY = {
    program: suffix
    for suffix, programs in {
        ".sql": "sqlite duckdb psql mysql mariadb sqlcmd sqlplus bq snowsql spark-sql beeline hive trino "
        "clickhouse clickhouse-client",
        ".js": "node deno bun mongosh",
        ".ipynb": "jupyter papermill quarto",
    }.items()
    for program in programs.split()
}


class Mentions(NamedTuple):
    suffixes: tuple[str, ...]  # those that count because a program that runs such files is named
    files: list[str]  # the names that may be code
    modules: list[str]  # what Python code in the text may import


def may_name_code(text: str) -> bool:
    tokens = _tokens(text)
    runs_code = any(name in INTERPRETERS or name in _SUFFIX_RUN_BY for name in map(program_name, tokens))
    return runs_code or "PATH=" in text or bool(like_code(tokens, SUFFIXES))


@lru_cache(maxsize=256)
def mentions(text: str) -> Mentions:
    """What `text` names, in whatever language it is written."""
    tokens = _tokens(text)
    return Mentions(
        tuple({_SUFFIX_RUN_BY[name] for name in map(program_name, tokens) if name in _SUFFIX_RUN_BY}),
        like_code(tokens, (*SUFFIXES, *_SUFFIX_RUN_BY.values())),
        _imported_modules(text) if "python" in text.lower() else [],
    )


def like_code(words: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    """Those that end like a script, or are spelled like a program: `./align`."""
    return [word for word in words if word.endswith(suffixes) or (word[:2] == "./" and "." not in word[2:])]


def handed_code(words: Sequence[str]) -> Iterator[tuple[str, Iterable[tuple[str, str]]]]:
    """Interpreters, each with what its code may be, as forms and words. The first that exists is the one."""
    if UNKNOWN in words[0] and "-m" in words[1:3]:  # as in `$PYTHON -m steps`
        words = ["python3", *words[1:]]
    # Anywhere in the command, to see through `srun`, `conda run` and the like.
    for position, word in enumerate(words):
        if (name := program_name(word)) in INTERPRETERS and (position == 0 or name not in SOURCING):
            found = _arguments(name, words[position + 1 :])
            if name in _WITH_OPTION:  # these take several
                yield from ((word, [script]) for script in found)
            else:
                yield word, found


def _arguments(interpreter: str, arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    for previous, word in pairwise(["", *arguments]):
        option = previous[-1] if previous[:1] == "-" and previous[1:].isalpha() else ""  # the last of a group
        if interpreter in _WITH_OPTION:
            if option == "f" or previous in ("--file", "--from-file"):
                yield FILE, word
            elif word.startswith(("-f", "--file=")):
                yield FILE, word.removeprefix("-f").removeprefix("--file=")
        elif option == "m" and interpreter in (*PYTHONS, *_PYTHON_RUNNERS):
            yield MODULE, word
            return
        elif option == "c" and interpreter in SHELLS:
            yield TEXT, word
            return
        elif interpreter in _PYTHON_RUNNERS:
            if word.endswith(".py"):
                yield FILE, word
        elif word in ("-", UNKNOWN) or option in (("e", "E") if interpreter in _OTHERS else ("c",)):
            return  # the code is not in a file that is named here, and what follows is data
        elif not word.startswith("-") and option not in ("W", "X"):
            yield FILE, word


def _tokens(text: str) -> list[str]:
    """Whatever may be a file's or a program's name."""
    return list(dict.fromkeys(re.findall(r"[\w./][\w./+-]*", text)))


def _imported_modules(text: str) -> list[str]:
    names = r"[\w.]+(?: +as +\w+)?"
    modules = []
    for package, listed in re.findall(rf"(?:\bfrom +([\w.]+) +)?\bimport +[(\s]*(\*|{names}(?:\s*,\s*{names})*)", text):
        modules += [package, *(f"{package}.{entry.split()[0]}".strip(".*") for entry in listed.split(","))]
    return [module for module in dict.fromkeys(modules) if module]
