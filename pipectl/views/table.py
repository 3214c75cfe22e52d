"""Aligned columns, for the commands that print what has been stored."""

import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pipectl.views.annotations import defuse, wants_annotations
from pipectl.views.overview import as_text
from pipectl.views.terminal import Paint, cells, is_terminal, number, one_line

Cell = tuple[str, str]  # a style and a text

_WIDEST = 40  # a longer cell pushes the rest of its own row aside
_NARROWEST_LAST = 20


def columns(
    rows: Sequence[Sequence[Cell]], paint: Paint, right: Collection[int] = (), widest: int = _WIDEST
) -> Iterator[str]:
    """Columns that are empty throughout are left out. On a terminal the last one wraps within its own space."""
    texts = [[one_line(text) for _, text in row] for row in rows]
    widths = [max(min(cells(text), widest) for text in column) for column in zip(*texts, strict=True)]
    shown = [index for index, width in enumerate(widths[:-1]) if width]
    indent = sum(widths[index] + 2 for index in shown)
    room = terminal_width()
    for row, text in zip(rows, texts, strict=True):
        line = ""
        for index in shown:
            padding, cell = " " * (widths[index] - cells(text[index])), paint(row[index][0], text[index])
            line += f"{padding}{cell}  " if index in right else f"{cell}{padding}  "
        pieces = [text[-1]]
        if room and room - indent >= _NARROWEST_LAST and indent + len(text[-1]) > room:
            import textwrap

            pieces = textwrap.wrap(text[-1], room - indent, break_on_hyphens=False) or [""]
        yield (line + paint(row[-1][0], pieces[0])).rstrip()
        yield from (" " * indent + paint(row[-1][0], piece) for piece in pieces[1:])


def terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if is_terminal(sys.stdout) else None


def assignments(values: Mapping[str, object], longest: int = 60) -> str:
    """Parameters or metrics, as in `country=Sweden rows=8`."""
    texts = {name: number(value) if isinstance(value, float) else as_text(value) for name, value in values.items()}
    return " ".join(f"{name}={_ends(text, longest)}" for name, text in texts.items())


def _ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def print_lines(lines: Iterable[str]) -> None:
    annotates = wants_annotations()
    sys.stdout.writelines(f"{defuse(line) if annotates else line}\n" for line in lines)
