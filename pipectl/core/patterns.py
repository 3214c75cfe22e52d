"""Glob patterns as text: `*`, `?`, `[...]` and `**`, none of which matches a leading dot.

Patterns and paths are normalised, except that a trailing `/` may say that one names a folder.
"""

import re
from collections.abc import Callable
from functools import lru_cache

# Stands for a part of a path that is not known yet. It matches any text, and no real path can hold it.
UNKNOWN = "\0"

_CLASS = r"\[!?+[^/][^\]/]*\]"
_WILDCARD = rf"\*+|\?|\x00+|{_CLASS}"
_STAR = "[^/]*"


def is_pattern(text: str) -> bool:
    """Whether `text` holds glob syntax, escapes included."""
    return "*" in text or "?" in text or UNKNOWN in text or ("[" in text and re.search(_CLASS, text) is not None)


def escape(text: str) -> str:
    """The pattern that matches only `text`."""
    return text.replace("[", "[[]").replace("*", "[*]").replace("?", "[?]")


def split_fixed(pattern: str) -> tuple[str, str]:
    """The plain text that every match starts with, and the pattern from its first wildcard on."""
    return _split_fixed(pattern) if is_pattern(pattern) else (pattern, "")


def show(pattern: str) -> str:
    """`pattern` for a message."""
    return "".join(split_fixed(pattern)).replace(UNKNOWN, "*")


def matches(pattern: str, path: str) -> bool:
    return matcher(pattern.rstrip("/"))(path.rstrip("/"))


@lru_cache(maxsize=4096)
def matcher(pattern: str) -> Callable[[str], bool]:
    """`matches` for one pattern and many paths, none with a trailing `/`."""
    fixed, rest = split_fixed(pattern)
    if not rest:
        return fixed.__eq__
    # Only the wild part is compiled, so patterns that differ in their fixed start share the work.
    fullmatch, start = _compile(rest, starts_name=fixed[-1:] in ("", "/")).fullmatch, len(fixed)
    return lambda path: path.startswith(fixed) and fullmatch(path, start) is not None


def lies_in(path: str, folder: str) -> bool:
    """Whether the plain path is `folder` or is below it."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def covers(pattern: str, path: str) -> bool:
    """Whether `path` matches `pattern` or lies in a match."""
    fixed, rest = split_fixed(pattern)
    if not rest:
        return lies_in(path, fixed)
    match = matcher(pattern.rstrip("/"))
    path = path.rstrip("/")
    while path and path.startswith(fixed):
        if match(path):
            return True
        path = path.rpartition("/")[0]
    return False


def touches(pattern: str, path: str) -> bool:
    """Whether `path` is, holds, lies in or matches `pattern`.

    A name with an extension is taken for a file, unless it ends in `/` or the pattern has such a folder:
    `**/*.csv` touches `build` and `build.old/`, and does not touch `notes.txt`.
    """
    fixed, rest = split_fixed(pattern)
    if lies_in(fixed if not rest else fixed.rpartition("/")[0], path) or covers(pattern, path):
        return True
    if not rest or not path.startswith(fixed):
        return False
    pattern = pattern.rstrip("/")
    # Wherever the pattern can cross into a folder, what comes before is a pattern for that folder.
    for index in range(len(pattern) - len(rest.rstrip("/")), len(pattern)):
        if pattern[index] in ("/", UNKNOWN):
            folder = pattern[: index + 1].rstrip("/")
            if _may_be_folder(path, folder) and matches(folder, path):
                return True
    return False


def overlaps(a: str, b: str) -> bool:
    """Whether a match of one pattern can touch the other. When unsure, the answer is yes."""
    for one, other in ((a, b), (b, a)):
        fixed, rest = split_fixed(one)
        if not rest:
            return touches(other, fixed)
    names_a, names_b = a.rstrip("/").split("/"), b.rstrip("/").split("/")
    for depth, (name_a, name_b) in enumerate(zip(names_a, names_b, strict=False)):
        if _spans(name_a) or _spans(name_b):
            return _starts_agree(name_a, name_b) and (
                _last_names_agree(names_a[-1], names_b[-1])
                or any(_may_be_folder(a, name) for name in _folders(names_b[depth:]))
                or any(_may_be_folder(b, name) for name in _folders(names_a[depth:]))
            )
        if not _names_agree(name_a, name_b):
            return False
    if len(names_a) == len(names_b):
        return True
    return _may_be_folder(a, name_b) if len(names_a) < len(names_b) else _may_be_folder(b, name_a)


@lru_cache(maxsize=4096)
def _split_fixed(pattern: str) -> tuple[str, str]:
    fixed, end = "", 0
    for found in re.finditer(_WILDCARD, pattern):
        fixed += pattern[end : found.start()]
        if found[0] not in ("[[]", "[*]", "[?]"):
            return fixed, pattern[found.start() :]
        fixed += found[0][1]
        end = found.end()
    return fixed + pattern[end:], ""


@lru_cache(maxsize=1024)
def _compile(pattern: str, starts_name: bool) -> re.Pattern[str]:
    names = pattern.split("/")
    source = ""
    for index, name in enumerate(names):
        whole = starts_name or index > 0
        last = index == len(names) - 1
        if whole and name == "**":
            source += r"(?:[^./][^/]*+/)*" + (r"[^./][^/]*" if last else "")
            continue
        if whole and re.match(rf"[*?]|{_CLASS}", name):
            source += r"(?!\.)"
        pieces = enumerate(re.split(f"({_WILDCARD})", name))
        translated = "".join([_translate(piece) if place % 2 else re.escape(piece) for place, piece in pieces])
        first, *starred = translated.split(_STAR)
        # What lies between two stars is taken where it first fits, or many stars would backtrack for ever.
        between = "[^/]*{}" if UNKNOWN in name else "(?>[^/]*?{})"
        source += first + "".join([between.format(part) for part in starred[:-1]])
        source += f"[^/]*{starred[-1]}" if starred else ""
        source += "" if last else "/"
    return re.compile(source, re.DOTALL)


def _translate(wildcard: str) -> str:
    if wildcard[0] != "[":
        return {"*": _STAR, "?": "[^/]", UNKNOWN: ".*"}[wildcard[0]]
    from fnmatch import translate

    return "(?!/)" + translate(wildcard)[:-2]  # less the anchor at its end


def _may_be_folder(path: str, folder_pattern: str) -> bool:
    stem, _, extension = path.rpartition("/")[2].rpartition(".")
    is_file = bool(stem) and extension.isalnum() and not extension.isdigit()
    return not is_file or folder_pattern.endswith(f".{extension}")


def _spans(name: str) -> bool:
    return name == "**" or UNKNOWN in name


def _folders(names: list[str]) -> list[str]:
    """Of the names along a pattern, those that stand for folders."""
    return [*names[:-1], "*"] if _spans(names[-1]) else names[:-1]


def _names_agree(a: str, b: str) -> bool:
    for one, other in ((a, b), (b, a)):
        fixed, rest = split_fixed(one)
        if not rest:
            return matcher(other)(fixed)
    return _starts_agree(a, b) and _ends_agree(a, b)


def _last_names_agree(a: str, b: str) -> bool:
    return _ends_agree(a, b) if _spans(a) or _spans(b) else _names_agree(a, b)


def _starts_agree(a: str, b: str) -> bool:
    a, b = split_fixed(a)[0], split_fixed(b)[0]
    return a.startswith(b) or b.startswith(a)


def _ends_agree(a: str, b: str) -> bool:
    a, b = re.split(_WILDCARD, a)[-1], re.split(_WILDCARD, b)[-1]
    return a.endswith(b) or b.endswith(a)
