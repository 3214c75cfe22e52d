"""What a command or a shell script names: its programs, its other words and its variables."""

import re
from typing import NamedTuple

from pipectl.lang.shell_programs import with_wrapped
from pipectl.lang.shell_script import Script
from pipectl.lang.shell_words import NAME, Filled, Word

UNKNOWN = "*"  # stands for a part of a word that only the shell can know, so that the word is a pattern


class Usage(NamedTuple):
    code: str  # the text without its comments
    commands: list[list[str]]  # after a wrapper such as `env`, also the command that it runs
    words: list[str]  # assignments, the lists of `for` and the files after `<` too
    written: list[str]  # the files after `>`


def usage_of(script: Script, filled: Filled) -> Usage:
    def texts(words: list[Word]) -> list[str]:
        return [text for word in words for text in word.expand(filled, UNKNOWN)]

    commands = filter(None, map(texts, with_wrapped(script.commands)))
    return Usage(script.code, list(commands), texts(script.words), texts(script.written))


def variables_of(script: Script) -> frozenset[str]:
    """Also those in quoted text and inline code, which another interpreter may read."""
    text = script.code
    found = script.in_arithmetic | variables_read(text)
    if "$" in text:
        found.update(re.findall(rf"\$\{{?[#!]?({NAME})", text))
    if not text.islower():  # as in `printenv A B` and `docker run -e A`
        found.update(re.findall(r"(?<![\w./-])[A-Z][A-Z0-9_]*(?![\w=])", text))
    return frozenset(filter(str.isidentifier, found))


def variables_read(text: str) -> set[str]:
    """By the idioms of common languages: `os.environ['A']`, `Sys.getenv("A")`, `$ENV{A}`, `[ -v A ]`."""
    if "env" not in text.lower() and "-v" not in text:
        return set()
    return set(re.findall(rf"""(?:(?i:env(?:iron)?)(?:\.get)?'?[ .(\[{{]|\[ -v )[\\'"]*({NAME})""", text))
