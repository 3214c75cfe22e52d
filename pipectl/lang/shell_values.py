"""How a value gets into its place in a script: as a variable, set before the script's own text."""

import os
import re
from collections.abc import Callable
from typing import Any

from pipectl.core.problem import TaskError
from pipectl.lang.shell_words import ANSI, BARE, DOUBLE, FILE, INTEGER, SINGLE, WORDS, Slot
from pipectl.lang.text import to_text, to_words

# Bash has had `inherit_errexit` since 4.4; macOS ships 3.2.
STRICT = "set -euo pipefail; shopt -s inherit_errexit 2>/dev/null || :; "

_AROUND = {BARE: ('"', '"'), SINGLE: ("'\"", "\"'"), ANSI: ("'\"", "\"$'")}
_MOST_SHOWN = 20
_LONGEST_SHOWN = 2000


def words_for(slot: Slot, value: Any) -> list[str]:
    """The words that `value` becomes in `slot`: exactly one, unless it is a bare list."""
    words = to_words(value) if slot.need in (WORDS, FILE) else [slot.lead + to_text(value)]
    if slot.need == FILE and len(words) != 1:
        raise TaskError(f"a redirection needs one file, but got {len(words)}", "pick one, by its name or with `[0]`")
    if slot.need == INTEGER:
        if not re.fullmatch(r"[-+]?[0-9]{1,100}", words[0]) or not -(2**63) <= int(words[0]) < 2**63:
            raise TaskError("the shell works with numbers here, so the value must be an integer of at most 64 bits")
        return [str(int(words[0]))]  # bash would read 010 as eight
    if slot.evaluated and any(character in word for word in words for character in "[($`"):
        raise TaskError(
            "the shell evaluates this value (in arithmetic, as a name or after `>&`) and could run part of it",
            "give it a value without `[`, `(`, `$` and backticks",
        )
    return words


def check_passable(text: str) -> None:
    if "\0" in text:
        raise TaskError("a command cannot be given a NUL character", "pass the data in a file")
    if not text.isascii():
        os.fsencode(text)


def bind(name: str, slot: Slot, words: list[str]) -> tuple[str, str]:
    """The assignment that sets the variable `name` to `words`, and the text that stands for it in `slot`."""
    if len(words) == 1:
        # `?` stops a function that was exported to another shell from going on without the value.
        before, after = _AROUND.get(slot.quoting, ("", ""))
        return f"{name}={_quoted(words[0])}; ", f"{before}${{{name}?}}{after}"
    if not words:  # before bash 4.4, `nounset` trips over an empty array
        return f"{name}=; ", f"${{{name}?}}"
    return f"{name}=({' '.join(map(_quoted, words))}); ", f'"${{{name}[@]}}"'


def show(quoting: str, words: list[str], mask: Callable[[str], str]) -> str:
    """`words` as a person would have typed them in that place."""
    from shlex import quote

    shown = [mask(word) for word in words[:_MOST_SHOWN]]
    shown = [word if len(word) <= _LONGEST_SHOWN else f"{word[:_LONGEST_SHOWN]}..." for word in shown]
    if quoting == BARE:
        more = [f"... ({len(words) - len(shown):,} more)"] if len(words) > len(shown) else []
        return " ".join([*map(quote, shown), *more])
    if quoting == SINGLE:
        return shown[0].replace("'", "'\\''")
    special = {ANSI: r"['\\]", DOUBLE: r'["$`\\]'}.get(quoting, r"[$`\\]")
    return re.sub(special, r"\\\g<0>", shown[0])


def _quoted(text: str) -> str:
    """On one line and in ASCII, so that neither line numbers nor the locale are affected."""
    if text.isascii() and text.isprintable() and "'" not in text:
        return f"'{text}'"
    escaped = re.sub(rb"[^ -&(-\[\]-~]", lambda byte: b"\\%03o" % byte[0][0], os.fsencode(text))
    return f"$'{escaped.decode()}'"
