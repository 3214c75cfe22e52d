"""What every view needs of a terminal: whether to colour, how to, and how to keep a user's text from steering it."""

import os
import re
from collections.abc import Callable
from typing import TextIO

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "1;31", "32", "33", "36"

Paint = Callable[[str, str], str]

_ESCAPE_SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def painter(stream: TextIO) -> Paint:
    """A function of a style and a text, which colours the text if `stream` is to have colour."""
    return coloured if wants_colour(stream) else uncoloured


def coloured(style: str, text: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and text else text


def uncoloured(style: str, text: str) -> str:
    return text


def one_line(text: str) -> str:
    """A name or a reason, with line breaks and all else that cannot be seen spelled as escapes."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def without_escapes(text: str) -> str:
    return re.sub(_ESCAPE_SEQUENCE, "", text)


def clean_output(text: str) -> str:
    """What a program printed, less its escape sequences and what it wrote over after a carriage return."""
    if text.isprintable() or not re.search(_CONTROL, text):
        return text
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in without_escapes(text).split("\n"))
    return re.sub(_CONTROL, lambda control: ascii(control[0])[1:-1], "\n".join(lines))


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def number(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cells(text: str) -> int:
    """How wide a terminal shows `text`."""
    if _is_narrow(text):
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def cropped(text: str, width: int) -> str:
    if _is_narrow(text):
        return text[:width]
    from rich.cells import set_cell_size

    return text if cells(text) <= width else set_cell_size(text, width)


def _is_narrow(text: str) -> bool:
    """Whether it is plain that each character takes one cell, which spares importing rich's tables."""
    return text.isascii() or not text.strip("━─")
