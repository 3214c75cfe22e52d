"""What pipectl knows about particular commands."""

import re
from functools import lru_cache

from pipectl.lang.shell_words import Word

DECLARING = frozenset({"declare", "typeset", "local", "export", "readonly"})

# Every builtin and keyword of bash: `compgen -b -k`.
SHELL_WORDS = DECLARING | frozenset(
    """. : [ alias bg bind break builtin caller cd command compgen complete compopt continue dirs disown echo enable
    eval exec exit false fc fg getopts hash help history jobs kill let logout mapfile popd printf pushd pwd read
    readarray return set shift shopt source suspend test times trap true type ulimit umask unalias unset wait
    if then else elif fi case esac for select while until do done in function time { } ! [[ ]] coproc""".split()  # noqa: SIM905
)

# Commands that run the rest of their arguments, with those of their options that take a value.
_WRAPPERS = {
    "builtin": (),
    "command": (),
    "env": ("-u", "-C"),
    "exec": ("-a",),
    "nice": ("-n",),
    "nohup": (),
    "setsid": (),
    "stdbuf": ("-i", "-o", "-e"),
    "sudo": ("-u", "-g"),
    "time": ("-f", "-o"),
    "timeout": ("-k", "-s"),
    "xargs": ("-a", "-d", "-I", "-L", "-n", "-P"),
}
SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "fish", "su"})
_EVALUATING = frozenset({"eval", "ssh", "trap", "alias", "compgen", "watch"})
_CODE_OPTIONS = {
    "python": ("-c",),
    "perl": ("-e", "-E", "-ne", "-pe"),
    "ruby": ("-e",),
    "node": ("-e", "-p", "--eval"),
    "Rscript": ("-e",),
    "php": ("-r",),
    "psql": ("-c",),
    "mysql": ("-e",),
}


@lru_cache(maxsize=4096)
def program_name(path: str) -> str:
    """Without its folder and version: `python` for `.venv/bin/python3.12`."""
    name = path.rpartition("/")[2]
    return name.rstrip("0123456789.") or name


def with_wrapped(commands: list[list[Word]]) -> list[list[Word]]:
    """Each command, and after a wrapper such as `env` also the one that it runs."""
    found = []
    for words in commands:
        inner = unwrapped(words)
        found += [words] if inner is words else [words, inner]
    return found


def unwrapped(words: list[Word]) -> list[Word]:
    """The command that is run in the end: `python x.py` for `env A=1 timeout 5 python x.py`."""
    start = 0
    while (wrapper := _program(words[start])) in _WRAPPERS:
        position = start + 1
        while position < len(words) and _is_option_or_setting(words[position]):
            position += 2 if words[position].literal in _WRAPPERS[wrapper] else 1
        position += wrapper == "timeout"  # its time limit
        if position >= len(words):
            break
        start = position
    return words[start:] if start else words


def interpreted(words: list[Word]) -> tuple[str, list[Word]]:
    """The interpreter that this command hands code to, and the words that make up that code."""
    words = unwrapped(words)
    program = _program(words[0])
    if program in _EVALUATING:
        return program, words[1 : 2 if program == "trap" else None]
    if program in ("awk", "gawk"):
        arguments = words[1:]
        while arguments and _start(arguments[0]).startswith("-"):
            if arguments[0].literal == "-f":
                return "", []
            arguments = arguments[2 if arguments[0].literal in ("-v", "-F") else 1 :]
        return program, arguments[:1]
    # Anywhere in the command, to see through `find -exec`, `docker run` and the like.
    interpreter = ""
    for position, word in enumerate(words[:-1]):
        name, option = _program(word), word.literal or ""
        if name in SHELLS or name in _CODE_OPTIONS:
            interpreter = name
        elif option in _CODE_OPTIONS.get(interpreter, ()) or (interpreter in SHELLS and re.fullmatch(r"-\w*c", option)):
            return f"{interpreter} {option}", [words[position + 1]]
        elif not option.startswith("-") and option != "pipefail":
            interpreter = ""  # a script's name; the options that follow are the script's
    return "", []


def reads_code(words: list[Word]) -> str:
    """The interpreter's name, if this command takes its code from standard input."""
    words = unwrapped(words)
    program = _program(words[0])
    options = [word.literal or "" for word in words[1:]]
    from_input = "-" in options[:1] or all(option.startswith("-") for option in options)
    return program if program == "ssh" or (from_input and (program in SHELLS or program in _CODE_OPTIONS)) else ""


def _program(word: Word) -> str:
    return program_name(word.literal or "")


def _is_option_or_setting(word: Word) -> bool:
    return _start(word).startswith("-") or "=" in _start(word)


def _start(word: Word) -> str:
    """Its first piece, if that is text."""
    start = next((part for part in word.parts if part != ""), None)
    return start if isinstance(start, str) else ""
