"""Files for `read()`, and a command's output for `capture`, as values."""

import io
import os
import stat
from typing import Any

from pipectl.core.problem import TaskError

MAX_BYTES = 256 * 1024 * 1024
MAX_NESTING = 100

_OUTPUT = "the command's output"


def read_file(path: str, shown: str) -> Any:
    """The file's content, in the form that its suffix implies. Messages call it `shown`."""
    data = _read_bytes(path, shown)
    form = os.path.splitext(path)[1][1:].lower()
    text = _decode(data, shown)
    if form in ("csv", "tsv", "json", "toml"):
        return _parse(text, form, shown)
    lines = _lines(text)
    while lines and not lines[-1].strip():  # editors leave these, and each would become an item
        lines.pop()
    return lines


def parse_capture(data: bytes, how: str) -> Any:
    if how not in ("text", "lines"):
        return _parse(_decode(data, _OUTPUT), how, _OUTPUT)
    text = data.decode("utf-8-sig", "surrogateescape")  # a file name need not be UTF-8, and must survive
    if how == "lines":
        return _lines(text)
    return text.rstrip("\r\n" if text.endswith("\r\n") else "\n")


def _read_bytes(path: str, shown: str) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise TaskError(f"cannot read {shown}: it is not a file", "use `glob()` to list a folder")
        if status.st_size > MAX_BYTES:
            hint = "give it to a stage as one of its `inputs`"
            raise TaskError(f"{shown} is larger than the {MAX_BYTES >> 20} MiB that `read()` takes", hint)
        with open(path, "rb") as file:
            return file.read()
    except (OSError, ValueError) as error:
        raise TaskError(f"cannot read {shown}: {getattr(error, 'strerror', None) or error}") from None


def _decode(data: bytes, shown: str) -> str:
    hint = "save it as UTF-8"
    if b"\0" in data:
        raise TaskError(f"{shown} is not UTF-8 text: it holds NUL bytes, as UTF-16 and binary files do", hint)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TaskError(f"{shown}, line {line}: byte 0x{error.object[error.start]:02x} is not UTF-8", hint) from None


def _lines(text: str) -> list[str]:
    # Not `splitlines`, which also breaks at form feeds and Unicode separators.
    return [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]


def _parse(text: str, form: str, shown: str) -> Any:
    if form in ("csv", "tsv"):
        from pipectl.lang.delimited import parse_table

        return parse_table(text, "," if form == "csv" else "\t", shown)
    too_deep = TaskError(f"{shown} nests more than {MAX_NESTING} levels deep")
    try:
        value = _parse_json(text, shown) if form == "json" else _parse_toml(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise TaskError(f"{shown} is not valid {form.upper()}: {error}") from None
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [entry for entry in level if type(entry) in (dict, list)]
        if not containers:
            return value
        level = [entry for outer in containers for entry in (outer.values() if type(outer) is dict else outer)]
    raise too_deep


def _parse_json(text: str, shown: str) -> Any:
    import json

    if not text.strip():
        raise TaskError(f"{shown} is empty, which is not valid JSON")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{shown}, line {error.lineno}, column {error.colno}"
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        hint = "it must be one value with nothing around it, without comments or trailing commas"
        raise TaskError(f"{place}: not valid JSON: {cause}", hint) from None


def _parse_toml(text: str) -> Any:
    import tomli

    return tomli.loads(text)
