"""One TOML file to plain data."""

import os
from typing import Any

import tomli

from pipectl.core.problem import Problem, ProblemError, did_you_mean
from pipectl.spec.source import Place, Source, shown_path

MAX_MEGABYTES = 32
MAX_NESTING = 40

_TOO_DEEP = f"tables and lists are nested more than {MAX_NESTING} deep"


def read_document(file: str) -> tuple[dict[str, Any], Place]:
    """The content of the absolute path `file`, and its top. Raises OSError, or ProblemError for its content."""
    with open(file, "rb") as stream:
        data = stream.read((MAX_MEGABYTES << 20) + 1)
    shown = shown_path(file)
    if len(data) > MAX_MEGABYTES << 20:
        hint = "keep long lists in a data file, and loop over them with `foreach` and `read()`"
        raise ProblemError(Problem(f"the file is larger than {MAX_MEGABYTES} MB", hint, shown))
    try:
        text = data.decode("utf-8-sig")
        content = tomli.loads(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ProblemError(Problem("the file is not UTF-8 text", "save it as UTF-8", shown, line)) from None
    except tomli.TOMLDecodeError as error:
        raise ProblemError(_syntax_problem(error, shown)) from None
    except RecursionError:
        raise ProblemError(Problem(_TOO_DEEP, "flatten them", shown)) from None
    except ValueError:  # Python refuses to parse an integer of thousands of digits
        raise ProblemError(Problem("a number has too many digits", "put it in quotes", shown)) from None
    if is_too_deep(content):
        raise ProblemError(Problem(_TOO_DEEP, "flatten them", shown))
    return content, Place(Source(file, text))


def unreadable(file: str, error: OSError, noun: str, otherwise: str = "correct the path") -> Problem:
    """Words the OSError of `read_document`, with the names nearby."""
    shown = shown_path(file)
    if not isinstance(error, FileNotFoundError):
        return Problem(f"cannot read the {noun} `{shown}`: {(error.strerror or str(error)).lower()}")
    from glob import glob

    folder, name = os.path.split(shown)
    stems = sorted(each.removesuffix(".toml") for each in glob("*.toml", root_dir=os.path.dirname(file)))
    if noun == "spec":
        stems = [stem for stem in stems if stem != "pyproject" and stem.partition(".")[0] != "pipectl"]
    # Stems are compared, since a shared folder and suffix would make any two names look alike.
    near = [stem for stem in stems if did_you_mean(os.path.splitext(name)[0], [stem])] or stems
    names = " or ".join(f"`{os.path.join(folder, stem)}.toml`" for stem in near[:3])
    return Problem(f"there is no {noun} `{shown}`", f"did you mean {names}?" if names else otherwise)


def is_too_deep(value: dict[str, Any] | list[Any]) -> bool:
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
        if not level:
            return False
    return True


def _syntax_problem(error: tomli.TOMLDecodeError, shown: str) -> Problem:
    source = error.doc.split("\n")[error.lineno - 1]
    cause = error.msg[0].lower() + error.msg[1:]
    hint = _syntax_hint(cause, source, source[error.colno - 1 : error.colno])
    return Problem(f"this is not valid TOML: {cause}", hint, shown, error.lineno, error.colno, 1, source)


def _syntax_hint(cause: str, line: str, character: str) -> str | None:
    if character and character in "\u2018\u2019\u201c\u201d":
        return "use straight quotes"
    if line.startswith("```"):
        return "remove the Markdown fences"
    if character.isspace() and character not in " \t":
        return f"replace this invisible character (U+{ord(character):04X}) with a plain space or line break"
    if "\\" in line and ("unescaped" in cause or "hex value" in cause):
        return "double each backslash, or put the text in '...' or '''...''', where backslashes are plain"
    if cause.startswith(("cannot", "duplicate")):
        return "each key and table can be defined only once"
    if cause.startswith("invalid value"):
        return "text needs quotes, and true and false are written in lower case"
    if cause.startswith("expected '='"):
        return "write `key = value`"
    if cause.startswith(("expected newline", "unclosed", "unterminated", "illegal character")):
        return "check the quotes, commas and brackets; text in '''...''' may hold quotes and line breaks"
    return None
